// The cells or regions that the map colours.

import { computed, signal } from "@preact/signals";
import type { Feature, Geometry } from "geojson";
import type { Heatmap, RegionCount, Shapes } from "../api";
import { heatmap, regionCounts, regionShapes } from "../state/data";
import { view } from "../state/view";
import { playing } from "../timeline/bars";
import { cellBox, outline } from "./grid";

/** Keeps a map of single posts from glowing as if it were crowded. */
const LEAST_RATIO = 4;

export interface AreaProperties {
  count: number;
  sentiment?: number;
  /** Of a cell. */
  level?: number;
  x?: number;
  y?: number;
  /** Of a region. */
  region?: string;
  name?: string;
}

export type Area = Feature<Geometry, AreaProperties>;

function cells({ level, x: xs, y: ys, count: counts, sentiment }: Heatmap): Area[] {
  return counts.map((count, index) => {
    const cell = { level, x: xs[index] ?? 0, y: ys[index] ?? 0 };
    const properties = { ...cell, count, sentiment: sentiment?.[index] ?? undefined };
    return { type: "Feature", geometry: outline(cellBox(cell)), properties };
  });
}

function regions(shapes: Shapes, counts: RegionCount[]): Area[] {
  const byCode = new Map(counts.map((row) => [row.region, row]));
  return shapes.features.map(({ geometry, properties: { region, name } }) => {
    const row = byCode.get(region);
    const properties = {
      region,
      name: name ?? region,
      count: row?.count ?? 0,
      sentiment: row?.sentiment ?? undefined,
    };
    return { type: "Feature", geometry, properties };
  });
}

export const areas = computed((): Area[] => {
  if (heatmap.answer.value) return cells(heatmap.answer.value.cells);
  const [shapes, counts] = [regionShapes.latest.value, regionCounts.latest.value];
  return shapes && shapes.call.layer === counts?.call.layer
    ? regions(shapes.answer, counts.answer.regions)
    : [];
});

/** The counts at the ends of the colours. During playback they only widen, so that frames can be compared. */
export const volumeScale = signal({ low: 1, high: LEAST_RATIO });

let isPlayingBack = false;
areas.subscribe((shown) => {
  const counts = Float64Array.from(shown.map(({ properties }) => properties.count).filter(Boolean)).sort();
  // A power of ten that few areas are under. One tiny country should not use up half the colours.
  const low =
    counts.length < 20 ? 1 : 10 ** Math.floor(Math.log10(counts[Math.floor(counts.length / 5)] ?? 1));
  const high = Math.max(counts.at(-1) ?? 0, low * LEAST_RATIO);
  const kept = isPlayingBack && playing.peek() ? volumeScale.peek() : { low, high };
  volumeScale.value = { low: Math.min(low, kept.low), high: Math.max(high, kept.high) };
  isPlayingBack = playing.peek();
});

/** Posts in the heatmap's box that it leaves out, because their place is larger than a cell. */
export const tooVague = computed((): number => {
  const answer = heatmap.answer.value;
  return answer ? answer.cells.count.reduce((rest, count) => rest - count, answer.located) : 0;
});

const chosenRegion = computed(() => view.value.region);
const chosenCell = computed(() => view.value.cell);

export const chosenArea = computed((): Geometry | undefined => {
  if (chosenRegion.value)
    return areas.value.find(({ properties }) => properties.region === chosenRegion.value)?.geometry;
  return chosenCell.value ? outline(cellBox(chosenCell.value)) : undefined;
});
