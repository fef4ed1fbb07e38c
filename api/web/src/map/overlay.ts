// What is drawn over the base map, whichever style that has.

import { computed, effect, signal } from "@preact/signals";
import type { Feature, Geometry } from "geojson";
import type {
  ExpressionSpecification,
  GeoJSONSource,
  LayerSpecification,
  Map as MapLibre,
} from "maplibre-gl";
import type { Post } from "../api";
import { palette } from "../colours";
import { view } from "../state/view";
import { areas, chosenArea, volumeScale } from "./areas";
import { ABOVE_CELLS } from "./base-style";

export const AREAS = "starling-areas";
const EDGES = "starling-edges";
const MARKS = "starling-marks";
/** Means of many posts stay near zero, so the colours end well before ±1. */
export const SENTIMENT_END = 0.5;

/** The post under the pointer in the list. */
export const pointedPost = signal<Post | null>(null);

const colour = computed(() => view.value.colour);
const isChoropleth = computed(() => view.value.layer !== "");

function ramp(
  input: ExpressionSpecification,
  low: number,
  high: number,
  colours: string[],
): ExpressionSpecification {
  const stops = colours.flatMap((colour, index) => [
    low + ((high - low) * index) / (colours.length - 1),
    colour,
  ]);
  return ["interpolate", ["linear"], input, ...stops];
}

function paint(map: MapLibre): void {
  const { volume, sentiment, neutral, border } = palette.value;
  const logCount: ExpressionSpecification = ["ln", ["max", 1, ["get", "count"]]];
  const [low, high] = [Math.log(volumeScale.value.low), Math.log(volumeScale.value.high)];
  const bySentiment = colour.value === "sentiment";
  const fill: ExpressionSpecification = bySentiment
    ? [
        "case",
        ["has", "sentiment"],
        ramp(["get", "sentiment"], -SENTIMENT_END, SENTIMENT_END, sentiment),
        neutral,
      ]
    : ramp(logCount, low, high, volume);
  // The mean of a few posts says little, so it is drawn fainter.
  const opacity: ExpressionSpecification = [
    "interpolate",
    ["linear"],
    logCount,
    0,
    bySentiment ? 0.35 : 0.85,
    high / 2,
    isChoropleth.value ? 0.85 : 0.95,
  ];
  map.setPaintProperty(AREAS, "fill-color", fill);
  map.setPaintProperty(AREAS, "fill-opacity", ["case", ["==", ["get", "count"], 0], 0, opacity]);
  map.setPaintProperty(EDGES, "line-color", border);
  map.setLayoutProperty(EDGES, "visibility", isChoropleth.value ? "visible" : "none");
}

function marks(): Feature[] {
  const { lon = null, lat = null } = pointedPost.value ?? {};
  const point: Geometry | undefined =
    lon === null || lat === null ? undefined : { type: "Point", coordinates: [lon, lat] };
  return [chosenArea.value, point].flatMap((geometry) =>
    geometry ? { type: "Feature", geometry, properties: {} } : [],
  );
}

/** Adds the layers to a freshly loaded style, and gives the function that stops updating them. */
export function addOverlay(map: MapLibre): () => void {
  const { ink } = palette.peek();
  const above = map.getStyle().layers.find(({ id, type }) => id === ABOVE_CELLS || type === "symbol")?.id;
  const layers: LayerSpecification[] = [
    { id: AREAS, source: AREAS, type: "fill", paint: { "fill-antialias": false } },
    { id: EDGES, source: AREAS, type: "line", paint: { "line-width": 0.6 } },
    { id: `${MARKS}-line`, source: MARKS, type: "line", paint: { "line-color": ink, "line-width": 2 } },
    {
      id: `${MARKS}-point`,
      source: MARKS,
      type: "circle",
      filter: ["==", ["geometry-type"], "Point"],
      paint: {
        "circle-radius": 9,
        "circle-opacity": 0,
        "circle-stroke-color": ink,
        "circle-stroke-width": 2.5,
      },
    },
  ];
  for (const id of [AREAS, MARKS]) {
    map.addSource(id, { type: "geojson", data: { type: "FeatureCollection", features: [] }, buffer: 8 });
  }
  for (const layer of layers)
    map.addLayer(layer, layer.id === AREAS || layer.id === EDGES ? above : undefined);

  const fill = (source: string, features: Feature[]): void =>
    void map.getSource<GeoJSONSource>(source)?.setData({ type: "FeatureCollection", features });
  const stops = [
    effect(() => paint(map)),
    effect(() => fill(AREAS, areas.value)),
    effect(() => fill(MARKS, marks())),
  ];
  return () => {
    for (const stop of stops) stop();
  };
}
