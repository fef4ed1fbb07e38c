import { expect } from "@playwright/test";
import { EVERYWHERE, test } from "./fixtures";

test("searches, filters and restores it all from the URL", async ({ page, map }) => {
  await page.goto(`/?${EVERYWHERE}`);
  await map.expectCount("344 posts in all");
  await expect(map.posts).toHaveCount(40);
  await map.button("Show more").click();
  await expect(map.posts).toHaveCount(80);

  await page.keyboard.press("/");
  await page.keyboard.type("coffee OR pluie\n");
  await map.expectCount("318 posts in all");
  // Each menu applies to both sides of the OR.
  for (const [menu, option, count] of [
    ["Source", "mastodon", 5],
    ["Language", "French", 10],
    ["Sentiment", "Positive", 300],
    ["Location", "Exact location", 313],
  ] as const) {
    await map.choose(menu, option);
    await map.expectCount(`${count} posts in all`);
    await page.goBack();
    await map.expectCount("318 posts in all");
  }
  await map.button("5 with no location").click();
  await expect(map.posts).toHaveText(Array(5).fill(/coffee from nowhere.*no location/));
  await page.reload();
  await map.expectCount("5 posts in all");
  await expect(map.search).toHaveValue("coffee OR pluie");

  await map.find("unheardof");
  await map.button("clear all filters").click();
  await map.expectCount("344 posts in all");
  await expect(map.search).toHaveValue("");
});

test("turns hashtags, words, authors and mentions into filters", async ({ page, map }) => {
  await page.goto(`/?${EVERYWHERE}`);
  const top = page.getByRole("region", { name: "Top values" });
  for (const [tab, entry, term, count] of [
    ["Words", "island 7", "island", 7],
    ["Authors", "o'brien 20", 'from:"o\'brien"', 20],
    ["Hashtags", "#Coffee 300", "#Coffee", 300],
  ] as const) {
    await top.getByRole("radio", { name: tab }).check();
    await top.getByRole("button", { name: entry }).click();
    await map.expectCount(`${count} posts in all`);
    await map.button(`Remove filter ${term}`).click();
  }
  await map.choose("Order", "Oldest first");
  await expect(map.posts.first()).toContainText("a wrong clock");
  await map.button("@grace").click();
  await map.expectCount("300 posts in all");

  await page.goto(`/?${EVERYWHERE}&top=rising&from=2022-05-10&to=2022-05-16`);
  await expect(top.getByRole("listitem").first()).toHaveText("#pluie 10");
});

test("points at a query's error, and every example of the help runs", async ({ page, map }) => {
  await page.goto(`/?${EVERYWHERE}&lang=en`);
  // In the brackets that join it to the language, this would parse.
  await map.find("🙂 tea) OR (coffee");
  await expect(page.getByRole("alert").locator("mark")).toHaveText(")");
  await expect(map.search).toHaveAttribute("aria-invalid", "true");
  await expect(map.posts).toHaveCount(0);

  await map.button("How to search").click();
  const examples = await page.getByRole("dialog").getByRole("term").allTextContents();
  expect(examples.length).toBeGreaterThan(5);
  for (const q of examples) await expect(await page.request.get("/v1/count", { params: { q } }), q).toBeOK();
  await map.button("coffee OR tea").click();
  await map.expectCount("332 posts in all");
  await expect(page.getByRole("alert")).toBeHidden();
});

test("shows markup as text, and survives a mangled URL", async ({ page, map }) => {
  const response = await page.goto(
    "/?q=markup&top=author&everywhere=1&at=x&tz=Mars&from=soon&cell=9/9&span=/&sort=",
  );
  expect(response?.headers()["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self'; /);
  await expect(map.posts.locator("p")).toHaveText(
    'markup <img src=x onerror="document.title=1"> <script>document.title=2</script> &amp; <a href="/docs">#link</a>',
  );
  await map.posts.getByRole("button", { name: '<b>"Bold" \\ name</b>' }).click();
  await map.choose("Source", "<i>feed</i>");
  await map.choose("Language", "<u>");
  await map.search.clear();
  await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
  await map.expectCount("1 post in all");
  await expect(page.locator(":is(aside, fieldset) :is(img, script, a, b, i, u)")).toHaveCount(0);
  await expect(page).toHaveTitle("starling");
});

test("cancels the requests of a query that is replaced", async ({ page, map }) => {
  await page.goto(`/?${EVERYWHERE}`);
  await map.expectCount("344 posts in all");
  const [held, cancelled] = [new Set(), new Set()];
  await page.route("**/v1/facets", (route) =>
    route.request().postDataJSON().q === "coffee" ? held.add(route.request()) : route.continue(),
  );
  page.on("requestfailed", (request) => cancelled.add(request));
  await map.find("coffee");
  await expect(map.count.getByRole("status")).toHaveAttribute("aria-busy", "true");
  await map.find("tea");
  await map.expectCount("24 posts in all");
  expect(held.size).toBeGreaterThan(0);
  await expect.poll(() => [...held].filter((request) => !cancelled.has(request)).length).toBe(0);
});
