// Which posts the view means. Each part of the page leaves out the filter that it is the control for.

import { computed, signal } from "@preact/signals";
import type { Filter } from "../api";
import { cellInterior, normalise, roundAt, type Viewport } from "../map/grid";
import { allOf, fieldTerm } from "../query";
import { toIso } from "../time";
import { view } from "./view";

/** Undefined until the map is up, and null when this browser cannot show one. */
export const viewport = signal<Viewport | null | undefined>(undefined);

function query(...more: string[]): string | undefined {
  const { q, and, source, lang, sentiment, geo } = view.value;
  const menus = Object.entries({ source, lang, sentiment, geo }).filter(([, value]) => value);
  return allOf(q, [...and, ...menus.map(([field, value]) => fieldTerm(field, value)), ...more]) || undefined;
}

const period = computed((): Filter => {
  const { from, to } = view.value;
  return { from: from === null ? undefined : toIso(from), to: to === null ? undefined : toIso(to) };
});

export const scope = computed(() => {
  const { cell, layer, region, everywhere, geo } = view.value;
  if (geo === "none") return "everywhere";
  if (layer && region) return "region";
  if (!layer && cell) return "cell";
  return everywhere || viewport.value === null ? "everywhere" : "viewport";
});

/** The selection in every place: what the map draws. */
export const anywhere = computed((): Filter => ({ q: query(), ...period.value }));

/** The selection at all times: what the timeline draws. */
export const anytime = computed((): Filter => {
  const { cell, layer, region } = view.value;
  if (scope.value === "region") return { q: query(fieldTerm("region", `${layer}/${region}`)) };
  if (scope.value === "cell" && cell) return { q: query(), bbox: cellInterior(cell) };
  if (scope.value !== "viewport" || !viewport.value) return { q: query() };
  const { box, zoom } = viewport.value;
  const [west = 0, south = 0, east = 0, north = 0] = normalise(box).map((degrees) => roundAt(zoom, degrees));
  return { q: query(), bbox: [west, south, east, north] };
});

export const selection = computed((): Filter => ({ ...anytime.value, ...period.value }));
