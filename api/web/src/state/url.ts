// Everything that the user chooses, and how it is written in the URL.

import { IANAZone } from "luxon";
import { type Period, toIso } from "../time";

export interface Camera {
  lat: number;
  lon: number;
  zoom: number;
}

export interface Cell {
  level: number;
  x: number;
  y: number;
}

interface Field<T> {
  /** Gives the default for a value that is absent or makes no sense. */
  read(values: string[]): T;
  write(value: T): string[];
}

const text: Field<string> = { read: ([value = ""]) => value, write: (value) => (value ? [value] : []) };
const list: Field<string[]> = { read: (values) => values.filter(Boolean), write: (values) => values };
const flag: Field<boolean> = { read: ([value]) => value === "1", write: (value) => (value ? ["1"] : []) };

/** The first option is the default. */
function choice<const T extends string>(...options: [T, ...T[]]): Field<T> {
  return {
    read: ([value]) => options.find((option) => option === value) ?? options[0],
    write: (value) => (value === options[0] ? [] : [value]),
  };
}

function optional<T>(parse: (text: string) => T | null, print: (value: T) => string): Field<T | null> {
  return {
    read: ([value]) => (value ? parse(value) : null),
    write: (value) => (value === null ? [] : [print(value)]),
  };
}

function parseInstant(text: string): number | null {
  const instant = Date.parse(text);
  return Number.isNaN(instant) ? null : instant;
}

function parsePeriod(text: string): Period | null {
  const [from = null, to = null] = text.split("/").map(parseInstant);
  return from !== null && to !== null && from < to ? { from, to } : null;
}

function parseCamera(text: string): Camera | null {
  const [lat = NaN, lon = NaN, zoom = NaN] = text.split(",").map(Number);
  return Math.abs(lat) <= 90 && Number.isFinite(lon + zoom) ? { lat, lon, zoom } : null;
}

function parseCell(text: string): Cell | null {
  const [level = NaN, x = NaN, y = NaN] = text.split("/").map(Number);
  const onGrid = [level, x, y].every((part) => Number.isInteger(part) && part >= 0);
  return onGrid && level <= 30 && Math.max(x, y) < 2 ** level ? { level, x, y } : null;
}

const FIELDS = {
  q: text,
  /** Terms added by a click. */
  and: list,
  source: text,
  lang: text,
  sentiment: choice("", "positive", "neutral", "negative"),
  geo: choice("", "exact", "any", "none"),
  from: optional(parseInstant, toIso),
  to: optional(parseInstant, toIso),
  /** What the timeline shows. It filters nothing. */
  span: optional(parsePeriod, ({ from, to }) => `${toIso(from)}/${toIso(to)}`),
  tz: optional((zone) => (IANAZone.isValidZone(zone) ? zone : null), String),
  at: optional(parseCamera, ({ lat, lon, zoom }) => `${lat},${lon},${zoom}`),
  everywhere: flag,
  layer: text,
  colour: choice("volume", "sentiment"),
  cell: optional(parseCell, ({ level, x, y }) => `${level}/${x}/${y}`),
  region: text,
  top: choice("hashtag", "rising", "word", "author"),
  sort: choice("time", "oldest", "score"),
  live: flag,
  theme: choice("", "light", "dark"),
};

export type View = { [Name in keyof typeof FIELDS]: ReturnType<(typeof FIELDS)[Name]["read"]> };

const fields = Object.entries(FIELDS) as [keyof View, Field<unknown>][];

export function readView(search: string): View {
  const parameters = new URLSearchParams(search);
  return Object.fromEntries(
    fields.map(([name, field]) => [name, field.read(parameters.getAll(name))]),
  ) as View;
}

export function writeView(view: View): string {
  const pairs = fields.flatMap(([name, field]) => field.write(view[name]).map((value) => [name, value]));
  // These three are legal as they are, and make times and places readable.
  return `?${new URLSearchParams(pairs)}`.replace(/%2C|%2F|%3A/g, decodeURIComponent);
}
