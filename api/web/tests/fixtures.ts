import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { Database, type Server } from "./servers";

export const BOSTON = "at=42.36,-71.06,7";
export const EVERYWHERE = `${BOSTON}&everywhere=1`;

export class MapPage {
  readonly search: Locator;
  readonly count: Locator;
  readonly posts: Locator;
  readonly canvas: Locator;
  /** Origins that the page may call besides its own. */
  readonly otherOrigins: string[] = [];

  constructor(readonly page: Page) {
    this.search = page.getByRole("searchbox");
    this.count = page.getByRole("region", { name: "Count" });
    this.posts = page.getByRole("article");
    this.canvas = page.getByRole("region", { name: /^Map\. / });
  }

  button(name: string | RegExp): Locator {
    return this.page.getByRole("button", { name, exact: true }).first();
  }

  async choose(menu: string, option: string): Promise<void> {
    await this.page.getByRole("combobox", { name: menu, exact: true }).selectOption(option);
  }

  async find(query: string): Promise<void> {
    await this.search.fill(query);
    await this.search.press("Enter");
  }

  async expectCount(text: string): Promise<void> {
    await expect(this.count.getByRole("status")).toHaveText(text);
  }

  parameter(name: string): string | null {
    return new URL(this.page.url()).searchParams.get(name);
  }

  /** Points `right` pixels from the map's middle, until what is drawn there says `text`. */
  async expectDrawn(text: string, right = 0): Promise<void> {
    await expect(async () => {
      const { x = 0, y = 0, width = 0, height = 0 } = (await this.canvas.boundingBox()) ?? {};
      await this.page.mouse.move(x + width / 2 + right, y + height / 2);
      await expect(this.page.getByRole("tooltip")).toHaveText(text, { timeout: 300 });
    }).toPass({ intervals: [0], timeout: 30_000 });
  }
}

interface TestFixtures {
  map: MapPage;
  /** Starts a server that ends with the test. */
  serve(database: Database, options?: string[], address?: string): Promise<Server>;
}

export const test = base.extend<TestFixtures, { database: Database; server: Server }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern.
  database: [({}, use) => use(Database.withPosts()), { scope: "worker" }],
  server: [
    async ({ database }, use) => {
      const server = await database.serve();
      await use(server);
      await server.stop();
    },
    { scope: "worker" },
  ],
  baseURL: ({ server }, use) => use(server.url),
  serve: async ({ page }, use) => {
    const servers: Server[] = [];
    await use(async (database, options, address) => {
      const server = await database.serve(options, address);
      servers.push(server);
      return server;
    });
    await page.close();
    await Promise.all(servers.map((server) => server.stop()));
  },
  // Every test also fails on an exception, a breach of the policy or a request to another host.
  map: async ({ page }, use) => {
    const map = new MapPage(page);
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(String(error)));
    page.on("console", (message) => {
      if (message.text().includes("Content Security Policy")) faults.push(message.text());
    });
    page.context().on("request", (request) => {
      if (request.isNavigationRequest() || !request.url().startsWith("http")) return;
      const allowed = [new URL(page.url()).origin, ...map.otherOrigins];
      if (!allowed.includes(new URL(request.url()).origin)) faults.push(`request to ${request.url()}`);
    });
    await use(map);
    expect(faults).toEqual([]);
  },
});
