import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { EVERYWHERE, test } from "./fixtures";

const KEY = "s3cret&key";

test("asks for the key, and exports the selection as a file, SQL and curl", async ({
  page,
  map,
  database,
  serve,
}, info) => {
  const { url } = await serve(database, ["--api-key", KEY]);
  const q = 'island -"Joe\'s $HOME `id` \\\\"';
  await page.goto(`${url}/?at=-17,180,6&from=2022-05-20T12:02Z&${new URLSearchParams({ q })}`);
  for (const key of ["wrong", KEY]) {
    await page.getByLabel("API key").fill(key);
    await page.getByLabel("API key").press("Enter");
    await expect(page.getByText("refused that key")).toBeVisible({ visible: key !== KEY });
  }
  await map.expectCount("5 posts in view");
  expect(page.url()).not.toContain("s3cret");

  await map.button("Export").click();
  await page.getByRole("radio", { name: "JSON Lines" }).check();
  const expected = ["east2", "east3", "east4", "west2", "west3"];
  const idsIn = (path: string): string[] =>
    readFileSync(path, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).id)
      .sort();
  const copy = async (name: string): Promise<string> => {
    await map.button(`Copy as ${name}`).click();
    return page.evaluate(() => navigator.clipboard.readText());
  };

  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Download" }).click();
  expect(idsIn(await (await download).path())).toEqual(expected);

  expect(
    database
      .sql(await copy("SQL"))
      .map((row) => row.split("|")[1])
      .sort(),
  ).toEqual(expected);

  const curl = await copy("curl");
  expect(curl).not.toContain("s3cret");
  mkdirSync(info.outputDir, { recursive: true });
  const env = { PATH: process.env.PATH, STARLING_API_KEY: KEY };
  execFileSync("sh", ["-c", curl], { cwd: info.outputDir, env, stdio: "pipe" });
  expect(idsIn(info.outputPath("posts.jsonl"))).toEqual(expected);
});

test("says when the server is away, and goes on when it is back", async ({ page, map, database, serve }) => {
  const server = await serve(database);
  await page.goto(`${server.url}/?${EVERYWHERE}`);
  await map.expectCount("344 posts in all");
  await server.stop();
  await map.find("tea");
  await expect(page.getByRole("alert")).toContainText("Check that starling is running");
  await expect(map.posts).toHaveCount(0);
  await serve(database, [], new URL(server.url).host);
  await map.button("Try again").click();
  await map.expectCount("24 posts in all");
  await expect(page.getByRole("alert")).toBeHidden();
});

test("works without WebGL, but for the map", async ({ page, map }) => {
  await page.addInitScript(() => {
    const original = HTMLCanvasElement.prototype.getContext;
    Object.assign(HTMLCanvasElement.prototype, {
      getContext(this: HTMLCanvasElement, kind: string) {
        return kind === "2d" ? original.call(this, kind) : null;
      },
    });
  });
  await page.goto("/?q=tea");
  await expect(page.getByRole("alert")).toContainText("needs WebGL 2");
  await map.expectCount("24 posts in all");
});

test("lets a browser keep the page's files until they change", async ({ request }) => {
  const etag = (await request.get("/assets/page.js")).headers().etag ?? "";
  const again = (path: string) => request.get(path, { headers: { "If-None-Match": etag } });
  expect((await again("/assets/page.js")).status()).toBe(304);
  expect((await again("/assets/style.css")).status()).toBe(200);
  expect((await again("/assets/missing.js")).status()).toBe(404);
});
