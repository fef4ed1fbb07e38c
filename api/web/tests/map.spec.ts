import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { expect } from "@playwright/test";
import { BOSTON, test } from "./fixtures";

test("opens where the posts are, and follows pans, Back and the keyboard", async ({ page, map }) => {
  await page.goto("/");
  await expect(map.count).toContainText("344 in all · 5 with no location");
  const [lat = 0, lon = 0] = (map.parameter("at") ?? "").split(",").map(Number);
  expect([lat > 40 && lat < 50, lon > -75 && lon < 3]).toEqual([true, true]);
  // One post of 1971 does not squeeze May 2022 into one bar.
  expect(map.parameter("span")).toMatch(/^2022-0[45].*\/2022-0[56]/);

  await page.goto(`/?${BOSTON}`);
  await map.expectCount("301 posts in view");
  await map.expectDrawn("301 posts");
  await expect(page.getByRole("figure")).toContainText(/Posts per [\d.]+ km cell.*301/);
  await map.canvas.press("Enter");
  await map.expectCount("301 posts in this cell");
  await map.canvas.press("Escape");
  for (let step = 0; step < 4; step++) await map.canvas.press("ArrowUp");
  await map.expectCount("0 posts in view");
  await page.goBack();
  await map.expectCount("301 posts in view");
  expect(map.parameter("at")).toBe("42.36,-71.06,7");
  await page.goBack();
  await map.expectCount("301 posts in this cell");
});

test("draws and picks cells on both sides of the date line", async ({ page, map }) => {
  await page.goto("/?at=-17,180,6");
  await map.expectCount("7 posts in view");
  const halfDegree = (512 * 2 ** 6) / 720;
  await map.expectDrawn("3 posts", -halfDegree);
  await map.expectDrawn("4 posts", halfDegree);
  await page.mouse.down();
  await page.mouse.up();
  await map.expectCount("4 posts in this cell");
  await expect(map.posts).toHaveText(Array(4).fill(/island tea/));
  await map.button(/^Remove filter Cell at 1[67]\.\d+°S 179\.\d+°W$/).click();
  await map.expectCount("7 posts in view");
});

test("colours by sentiment and by region, and owns up to vague posts", async ({ page, map }) => {
  await page.goto("/?at=48.85,2.35,4");
  await page.getByRole("radio", { name: "Sentiment" }).check();
  await map.expectDrawn("10 postssentiment −0.80");
  await map.choose("Areas", "countries");
  await map.expectDrawn("France10 postssentiment −0.80");
  await expect(page.getByRole("figure")).toContainText("Sentiment per region");
  await map.canvas.click();
  await map.expectCount("10 posts in this region");
  await expect(map.button("Remove filter France")).toBeVisible();

  await page.goto("/?at=40.75,-74,11");
  await map.expectCount("20 posts in view");
  await expect(page.getByRole("figure")).toContainText("20 posts too vaguely placed to draw");
});

test("shows the style that --map-style names", async ({ page, map, database, serve }) => {
  const asked: (string | undefined)[] = [];
  const layers = [{ id: "paper", type: "background", paint: { "background-color": "#fed" } }];
  const host = createServer((request, response) => {
    asked.push(request.headers.referer);
    response.writeHead(request.url === "/style.json" ? 200 : 404, { "Access-Control-Allow-Origin": "*" });
    response.end(JSON.stringify({ version: 8, sources: {}, layers }));
  }).unref();
  await new Promise<void>((resolve) => host.listen(0, "127.0.0.1", resolve));
  const origin = `http://127.0.0.1:${(host.address() as AddressInfo).port}`;
  map.otherOrigins.push(origin);

  const { url } = await serve(database, [
    "--map-style",
    `${origin}/style.json`,
    "--map-origin",
    "https://tiles.example/a",
  ]);
  const response = await page.goto(`${url}/?${BOSTON}&q=love`);
  expect(response?.headers()["content-security-policy"]).toContain(
    `connect-src 'self' ${origin} https://tiles.example;`,
  );
  await map.expectDrawn("300 posts");
  expect(asked).toEqual([`${url}/`]);
  await expect(page.getByText("Natural Earth")).toBeHidden();

  await page.goto(`${(await serve(database, ["--map-style", `${origin}/missing.json`])).url}/?${BOSTON}`);
  await expect(page.getByRole("alert")).toContainText("Check --map-style");
  await map.expectDrawn("301 posts");
  host.close();
});

test("fits a phone, in the dark too", async ({ page, map }) => {
  await page.setViewportSize({ width: 360, height: 700 });
  await page.emulateMedia({ colorScheme: "dark" });
  await page.goto(`/?${BOSTON}&from=2022-05-01&to=2022-05-02&and=%23coffee`);
  await map.expectCount("300 posts in view");
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
  await map.button("Use light colours").click();
  await expect(page.locator("html")).toHaveCSS("background-color", "rgb(255, 255, 255)");
  await map.expectDrawn("300 posts");
});
