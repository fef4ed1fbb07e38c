// The style of the bundled Natural Earth tiles. It names no glyphs, so labels use the browser's fonts.

import type { LayerSpecification, StyleSpecification, SymbolLayerSpecification } from "maplibre-gl";
import type { Palette } from "../colours";

export const BASE_MAX_ZOOM = 4;
/** The first layer that is drawn over the heatmap. */
export const ABOVE_CELLS = "starling-borders";

export function baseStyle(colours: Palette, assets: string): StyleSpecification {
  const from = (id: string) => ({ id, source: "base", "source-layer": id });
  const labels = (
    id: string,
    colour: string,
    layout: SymbolLayerSpecification["layout"],
  ): SymbolLayerSpecification => ({
    ...from(id),
    type: "symbol",
    filter: ["<=", ["get", "zoom"], ["zoom"]],
    layout: {
      "text-field": ["get", "name"],
      "text-font": ["Inter", "Helvetica Neue", "Segoe UI", "Roboto", "Arial"],
      "symbol-sort-key": ["get", "rank"],
      "text-padding": 8,
      ...layout,
    },
    paint: { "text-color": colour, "text-halo-color": colours.land, "text-halo-width": 1.2 },
  });
  const layers: LayerSpecification[] = [
    { id: "water", type: "background", paint: { "background-color": colours.water } },
    { ...from("land"), type: "fill", paint: { "fill-color": colours.land } },
    { ...from("states"), type: "line", minzoom: 2, paint: { "line-color": colours.state } },
    { ...from("lakes"), type: "fill", paint: { "fill-color": colours.water } },
    {
      ...from("borders"),
      id: ABOVE_CELLS,
      type: "line",
      paint: { "line-color": colours.border, "line-width": 0.7 },
    },
    // Anchored beside the point, to leave the busiest cell in sight.
    labels("cities", colours.city, { "text-size": 11.5, "text-anchor": "bottom", "text-offset": [0, -0.6] }),
    {
      ...labels("countries", colours.country, {
        "text-size": 10,
        "text-transform": "uppercase",
        "text-letter-spacing": 0.08,
        "text-max-width": 7,
      }),
      minzoom: 2,
      maxzoom: 7,
    },
  ];
  const tiles = [`${assets}base/{z}-{x}-{y}.mvt`];
  const attribution = '<a href="assets/licences.txt">Natural Earth · licences</a>';
  return {
    version: 8,
    sources: { base: { type: "vector", tiles, maxzoom: BASE_MAX_ZOOM, attribution } },
    layers,
  };
}
