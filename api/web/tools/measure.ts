// Measures how long a pan and a new query wait for their data.
//
// Usage: npm run measure -- URL [WORD…]     (with STARLING_API_KEY set if the server wants a key)
//
// Chromium works the real page, and the requests of each action are recorded but not sent. They are
// then sent together, as the page sends them, with the browser closed: a map drawn in software would
// take the server's cores. So the server sees each request for the first time when it is timed.

import { chromium, type Page } from "@playwright/test";
import { chromiumOptions } from "./chromium";

const TARGET_MS = 100;
const ROUNDS = 11;
const PANS = [
  "ArrowRight",
  "ArrowDown",
  "ArrowLeft",
  "ArrowLeft",
  "ArrowUp",
  "ArrowUp",
  "ArrowRight",
  "ArrowRight",
  "ArrowRight",
  "ArrowDown",
  "ArrowDown",
];

/** The bodies that one action posts to /v1/facets. */
type Action = string[];

const [url, ...chosenWords] = process.argv.slice(2);
if (!url) throw new Error("usage: npm run measure -- URL [WORD…]");
const base = url.replace(/\/?$/, "/");
const key = process.env.STARLING_API_KEY;
const authorization: Record<string, string> = key ? { Authorization: `Bearer ${key}` } : {};

async function call<T>(path: string, body?: string): Promise<T> {
  const headers = { ...authorization, "Content-Type": "application/json" };
  const response = await fetch(base + path, { method: body ? "POST" : "GET", body, headers });
  if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
  return response.json();
}

async function recordActions(page: Page, words: string[]): Promise<Record<string, Action[]>> {
  await page.goto(base);
  await page.getByRole("article").first().waitFor({ timeout: 120_000 });
  let bodies: Action = [];
  await page.route("**/v1/facets", (route) => void bodies.push(route.request().postData() ?? ""));
  const record = async (act: () => Promise<void>): Promise<Action> => {
    bodies = [];
    // A pan needs no request when the whole world is in view before and after it.
    await Promise.all([page.waitForRequest("**/v1/facets", { timeout: 3000 }).catch(() => null), act()]);
    await page.waitForTimeout(250);
    return bodies;
  };
  const search = (query: string) =>
    record(async () => {
      await page.getByRole("searchbox").fill(query);
      await page.getByRole("searchbox").press("Enter");
    });
  const pan = (arrow: string) => record(() => page.locator(".maplibregl-canvas").press(arrow));
  const each = async (inputs: string[], act: (input: string) => Promise<Action>): Promise<Action[]> => {
    const actions: Action[] = [];
    for (const input of inputs) actions.push(await act(input));
    return actions.filter((action) => action.length > 0);
  };
  return {
    "Pan, no query": await each(PANS, pan),
    "New query": await each(words, search),
    [`Pan, query ${words.at(-1)}`]: await each(PANS, pan),
  };
}

/** Milliseconds until each part's answer is read, by the types of its facets. */
async function time(action: Action): Promise<Record<string, number>> {
  const start = performance.now();
  const parts = action.map(async (body) => {
    await call("v1/facets", body);
    const facets = Object.values<{ type: string }>(JSON.parse(body).facets);
    return [facets.map(({ type }) => type).join(" + "), performance.now() - start] as const;
  });
  return { ...Object.fromEntries(await Promise.all(parts)), all: performance.now() - start };
}

const median = (values: number[]): number => values.sort((a, b) => a - b)[values.length >> 1] ?? NaN;

// By default the commonest words, which are the slowest, with the very commonest last.
const words = chosenWords.length
  ? chosenWords
  : (await call<{ value: string }[]>(`v1/top?field=word&limit=${ROUNDS}`))
      .map(({ value }) => value)
      .reverse();
const browser = await chromium.launch(chromiumOptions());
const page = await browser.newPage({
  viewport: { width: 1440, height: 900 },
  reducedMotion: "reduce",
  extraHTTPHeaders: authorization,
});
const recorded = await recordActions(page, words).finally(() => browser.close());

console.log(
  `${await call<number>("v1/count")} posts; milliseconds until the data is there; target ${TARGET_MS}`,
);
for (const [name, actions] of Object.entries(recorded)) {
  const timings: Record<string, number>[] = [];
  for (const action of actions) timings.push(await time(action));
  const of = (part: string): number[] => timings.flatMap((timing) => timing[part] ?? []);
  const { all: _, ...parts } = timings[0] ?? {};
  const detail = Object.keys(parts).map((part) => `${part} ${median(of(part)).toFixed(0)}`);
  console.log(
    `${name}: median ${median(of("all")).toFixed(0)}, slowest ${Math.max(...of("all")).toFixed(0)} of ${actions.length} (${detail.join(", ")})`,
  );
  if (!actions.length || median(of("all")) > TARGET_MS) process.exitCode = 1;
}
