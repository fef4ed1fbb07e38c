import { expect } from "@playwright/test";
import { BOSTON, EVERYWHERE, test } from "./fixtures";
import { Database } from "./servers";

/** A hundred days, so a bar is a day and a hundredth of the width. */
const SPAN = "span=2022-05-01/2022-08-09";

test("brushes by pointer, keyboard and typing, in the chosen zone", async ({ page, map }) => {
  await page.goto(`/?${EVERYWHERE}&${SPAN}`);
  const brush = page.getByRole("slider");
  const { width = 0 } = (await brush.boundingBox()) ?? {};
  const day = (index: number) => ({ x: ((index + 0.5) * width) / 100, y: 30 });
  await brush.dragTo(brush, { sourcePosition: day(4), targetPosition: day(9) });
  await map.expectCount("30 posts in all");
  await expect(brush).toHaveAttribute("aria-valuetext", "5 May 2022 – 10 May 2022");
  await brush.press("Shift+ArrowLeft");
  await map.expectCount("20 posts in all");
  await brush.press("ArrowRight");
  await map.expectCount("10 posts in all");
  await brush.press("Escape");
  await map.expectCount("344 posts in all");

  // 02:00 UTC on 5 May is the evening before in New York.
  await map.choose("Time zone", "America/New_York");
  await page.getByLabel("From", { exact: true }).fill("2022-05-04T00:00");
  await page.getByLabel("Until").fill("2022-05-05T00:00");
  await map.expectCount("20 posts in all");
  expect(map.parameter("from")).toBe("2022-05-04T04:00:00Z");
  await expect(map.posts.first()).toContainText("4 May 2022, 22:20");
  await map.button("Zoom to period").click();
  await expect(page.getByText("Posts per 15 minutes")).toBeVisible();
});

test("plays through the periods that hold posts, as one step of the history", async ({ page, map }) => {
  await page.goto(`/?${EVERYWHERE}&${SPAN}&q=coffee&from=2022-05-01&to=2022-05-02`);
  await map.expectCount("300 posts in all");
  await page.getByRole("slider").waitFor();
  const starts = new Set<string | null>();
  page.on("framenavigated", () => starts.add(map.parameter("from")));
  await map.button("Play through time").click();
  await map.expectCount("5 posts in all");
  await expect(map.button("Play through time")).toBeVisible();
  expect([...starts]).toEqual(["2022-05-20T00:00:00Z", "2022-05-30T00:00:00Z"]);
  await page.goBack();
  await map.expectCount("300 posts in all");
});

test("tells an empty database how to import, then opens and goes live", async ({ page, map, serve }) => {
  const database = Database.empty();
  const insert = (text: string, time = "now()"): unknown =>
    database.sql(`INSERT INTO social.posts (source, id, created_at, text, geom)
      VALUES ('test', '${text}', ${time}, '${text}', ST_Point(-71.06, 42.36, 4326))`);
  await page.goto(`${(await serve(database)).url}/?${BOSTON}&q=coffee`);
  await expect(page.getByText("starling import")).toBeVisible();
  insert("first coffee", "now() - interval '1 hour'");
  await map.expectCount("1 post in view");

  const listening = page.waitForResponse(/v1\/live/);
  await map.button("Live").click();
  await listening;
  insert("some tea");
  insert("second <b>coffee</b>");
  await expect(page.locator("article.new p")).toHaveText("second <b>coffee</b>");
  await map.expectCount("2 posts in view");
  await expect(map.posts).toHaveCount(2);
  await map.expectDrawn("2 posts");
  // The timeline has grown past the first post's second.
  await expect
    .poll(async () => Number(await page.getByRole("slider").getAttribute("aria-valuemax")))
    .toBeGreaterThan(1);

  database.sql("DELETE FROM social.posts WHERE text LIKE 'second%'");
  await expect(map.posts).toHaveText([/first coffee/]);
});
