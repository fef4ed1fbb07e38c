// The heatmap's grid: squares of 360 / 2^level degrees, counted from longitude and latitude −180.

import type { Polygon } from "geojson";
import type { Box } from "../api";
import type { Cell } from "../state/url";

/** What the map shows. Its longitudes run on past ±180 where it shows the date line. */
export interface Viewport {
  box: Box;
  zoom: number;
}

const TILE_PIXELS = 512;
const METRES_PER_DEGREE = 111_320;
/** Far below the precision of any location, and far above that of a double. */
const HAIR = 1e-10;

export const cellSide = (level: number): number => 360 / 2 ** level;
export const cellMetres = (level: number): number => cellSide(level) * METRES_PER_DEGREE;
/** The level whose cells are about `pixels` wide on the screen. */
export const levelAt = (zoom: number, pixels: number): number =>
  Math.max(0, Math.round(zoom + Math.log2(TILE_PIXELS / pixels)));

export function cellBox({ level, x, y }: Cell): Box {
  const side = cellSide(level);
  return [-180 + x * side, -180 + y * side, -180 + (x + 1) * side, -180 + (y + 1) * side];
}

/** A box holds its edges, but a point on an edge belongs to the cell west or north of it. */
export function cellInterior(cell: Cell): Box {
  const [west, south, east, north] = cellBox(cell);
  return normalise([west > -180 ? west + HAIR : west, south, east, north < 90 ? north - HAIR : north]);
}

export function outline([west, south, east, north]: Box): Polygon {
  const ring = [
    [west, south],
    [east, south],
    [east, north],
    [west, north],
    [west, south],
  ];
  return { type: "Polygon", coordinates: [ring] };
}

/** Brings a box into the world's range. West of the result exceeds east when it crosses the date line. */
export function normalise([west, south, east, north]: Box): Box {
  const latitude = (lat: number): number => Math.max(-90, Math.min(90, lat));
  if (east - west >= 360) return [-180, latitude(south), 180, latitude(north)];
  return [
    west - 360 * Math.floor((west + 180) / 360),
    latitude(south),
    east - 360 * Math.ceil((east - 180) / 360),
    latitude(north),
  ];
}

/** The whole cells that cover a box, and `margin` more on each side. */
export function cover([west, south, east, north]: Box, level: number, margin: number): Box {
  const side = cellSide(level);
  const down = (degrees: number): number => (Math.floor((degrees + 180) / side) - margin) * side - 180;
  const up = (degrees: number): number => (Math.ceil((degrees + 180) / side) + margin) * side - 180;
  return normalise([down(west), down(south), up(east), up(north)]);
}

/** Rounds to a fraction of a pixel, for URLs and commands that people read. */
export function roundAt(zoom: number, degrees: number): number {
  return Number(degrees.toFixed(Math.max(1, Math.ceil(zoom * Math.log10(2) + 1))));
}
