// What the page asks the server. Each part has its own request, so a slow one holds up no other.

import { computed, signal } from "@preact/signals";
import {
  type Bucket,
  type Call,
  type Filter,
  facets,
  type Heatmap,
  type Post,
  type Ranked,
  type RegionCount,
  route,
  type Shapes,
  type Stats,
  type Summary,
} from "../api";
import { cellSide, cover, levelAt } from "../map/grid";
import { type Period, stepFor, toIso } from "../time";
import { Resource } from "./resource";
import { anytime, anywhere, selection, viewport } from "./selection";
import { view, zone } from "./view";

const POSTS_AT_FIRST = 40;
export const MAX_POSTS = 640;
const TOP_VALUES = 12;
/** Cells fetched beyond each edge of the map, so that a short pan uncovers no blank. */
const MARGIN_CELLS = 8;

export const settings = new Resource<{ style: string | null }>(() => ({ path: "assets/settings.json" }));
export const summary = new Resource<Summary>(() => ({ path: "v1/summary" }));
export const layers = new Resource<{ layer: string }[]>(() => ({ path: "v1/layers" }));

/** From the first post to the last. It widens as posts are added. */
export const dataPeriod = signal<Period | null>(null);
export const shownPeriod = computed((): Period | null => {
  const { span, live } = view.value;
  if (span && live) return { from: span.from, to: Math.max(span.to, dataPeriod.value?.to ?? span.to) };
  return span ?? dataPeriod.value;
});

/** Parses the typed query on its own, so that an error's position is one in the search box. */
export const queryCheck = new Resource<unknown>(() => {
  const { q } = view.value;
  return q.trim() ? facets({ q, from: toIso(0), to: toIso(1) }, { count: { type: "count" } }) : null;
});
export const queryProblem = computed(() =>
  queryCheck.problem.value?.status === 400 ? queryCheck.problem.value : null,
);

function onceReady<T, C extends Call = Call>(describe: () => C | null | undefined | false): Resource<T, C> {
  return new Resource(() => (viewport.value !== undefined && !queryProblem.value && describe()) || null);
}

export const heatmap = onceReady<{ cells: Heatmap; located: number }>(() => {
  if (!viewport.value || view.value.layer) return null;
  const { box, zoom } = viewport.value;
  // A view of the world is mostly sea, so it can afford finer cells.
  const level = levelAt(zoom, zoom < 3 ? 5.5 : 7);
  return facets(
    { ...anywhere.value, bbox: cover(box, level, MARGIN_CELLS) },
    {
      cells: { type: "heatmap", level, sentiment: view.value.colour === "sentiment" },
      located: { type: "count" },
    },
  );
});

export const regionCounts = onceReady<{ regions: RegionCount[] }, Call & { layer: string }>(() => {
  const { layer } = view.value;
  return layer !== "" && { ...facets(anywhere.value, { regions: { type: "regions", layer } }), layer };
});

export const regionShapes = onceReady<Shapes, Call & { layer: string }>(() => {
  const { layer } = view.value;
  if (!viewport.value || !layer) return null;
  const { box, zoom } = viewport.value;
  // On a coarse grid, so that most pans need no new shapes.
  const parameters = { bbox: cover(box, levelAt(zoom, 512), 0), tolerance: cellSide(levelAt(zoom, 0.7)) };
  return { path: route(`v1/layers/${encodeURIComponent(layer)}`, parameters), layer };
});

export function timelineCall(
  filter: Filter,
  period: Period,
  tz: string,
): Call & { step: string; tz: string } {
  const step = stepFor(period);
  const during = { from: toIso(period.from), to: toIso(period.to) };
  return { ...facets({ ...filter, ...during }, { buckets: { type: "timeline", step, tz } }), step, tz };
}

export const timeline = onceReady<{ buckets: Bucket[] }, ReturnType<typeof timelineCall>>(
  () => shownPeriod.value && timelineCall(anytime.value, shownPeriod.value, zone.value),
);

export const totals = onceReady<{ all: Stats }>(() =>
  facets(anywhere.value, { all: { type: "stats", authors: false } }),
);

const listIdentity = computed(() => JSON.stringify([selection.value, view.value.sort]));
const lengthened = signal({ list: "", limit: 0 });
export const postLimit = computed(() =>
  lengthened.value.list === listIdentity.value ? lengthened.value.limit : POSTS_AT_FIRST,
);

export function showMorePosts(): void {
  lengthened.value = { list: listIdentity.value, limit: postLimit.value * 2 };
}

export const matches = onceReady<{ count: number; page: { posts: Post[] } }>(() =>
  facets(selection.value, {
    count: { type: "count" },
    page: { type: "posts", sort: view.value.sort, limit: postLimit.value },
  }),
);

/** The period that "rising" compares with the time before it: the chosen one, or the timeline's last eighth. */
export const risingPeriod = computed((): Period | null => {
  if (!shownPeriod.value) return null;
  const { from, to } = shownPeriod.value;
  const end = view.value.to ?? to;
  return { from: view.value.from ?? end - Math.ceil(Math.abs(end - from) / 8), to: end };
});

function topFacet(): object | null {
  const { top } = view.value;
  if (top === "hashtag") return { type: "trending", by: "count" };
  if (top !== "rising") return { type: "top", field: top };
  const period = risingPeriod.value;
  return period && { type: "trending", by: "burst", from: toIso(period.from), to: toIso(period.to) };
}

export const ranking = onceReady<{ values: Ranked[] }, Call & { top: typeof view.value.top }>(() => {
  const facet = topFacet();
  return (
    facet && { ...facets(selection.value, { values: { ...facet, limit: TOP_VALUES } }), top: view.value.top }
  );
});

/** The answers that change when posts are written. */
export const results = [heatmap, regionCounts, timeline, totals, matches, ranking];
const everything = [summary, settings, layers, queryCheck, regionShapes, ...results];

export const loading = computed(() => everything.some((resource) => resource.loading.value));

/** A failure that the search box and the key form do not already show. */
export const failure = computed(() => {
  if (queryProblem.value) return null;
  const problems = everything.map((resource) => resource.problem.value);
  // A bad query fails every request, and only the check knows where.
  return problems.find((problem) => problem && !(problem.status === 400 && queryCheck.loading.value)) ?? null;
});
