// The REST API, as far as the page uses it. Paths are relative, so a proxy may add a prefix.

import { signal } from "@preact/signals";
import type { FeatureCollection, Geometry } from "geojson";

export type Box = [west: number, south: number, east: number, north: number];

export interface Filter {
  q?: string;
  bbox?: Box;
  from?: string;
  to?: string;
}

export interface Post {
  source: string;
  id: string;
  created_at: string;
  author: string | null;
  text: string | null;
  lang: string | null;
  lon: number | null;
  lat: number | null;
  geo_source: string | null;
  geo_error_m: number | null;
  sentiment: number | null;
  hashtags: string[] | null;
  mentions: string[] | null;
}

export interface Stats {
  count: number;
  located: number;
  first: string | null;
  last: string | null;
  extent: Box | null;
}

export interface Ranked {
  value: string;
  count: number;
  expected?: number;
  score?: number;
}

export interface Summary extends Stats {
  focus: Box | null;
  sources: Ranked[];
  languages: Ranked[];
}

export interface Heatmap {
  level: number;
  x: number[];
  y: number[];
  count: number[];
  sentiment?: (number | null)[];
}

export interface Bucket {
  bucket: string;
  count: number;
  positive: number;
  negative: number;
}

export interface RegionCount {
  region: string;
  count: number;
  sentiment: number | null;
}

export type Shapes = FeatureCollection<Geometry, { region: string; name: string | null }>;

export interface Problem {
  /** 0 when the server gave no answer. */
  status: number;
  detail: string;
  parameter?: string;
  position?: number;
}

export class ApiError extends Error {
  constructor(readonly problem: Problem) {
    super(problem.detail);
  }
}

/** A GET, or a POST of `body`. */
export interface Call {
  path: string;
  body?: object;
}

export type Parameters = Record<string, string | number | boolean | Box | undefined>;

const KEY_ITEM = "starling-key";

/** Kept for this tab only, and never in the page's URL, which people share. */
export const apiKey = signal(sessionStorage.getItem(KEY_ITEM) ?? "");
export const keyWanted = signal(false);

export function setApiKey(key: string): void {
  sessionStorage.setItem(KEY_ITEM, key);
  keyWanted.value = false;
  apiKey.value = key;
}

export function entries(parameters: Parameters): [string, string][] {
  return Object.entries(parameters).flatMap(([name, value]): [string, string][] =>
    value === undefined || value === "" || value === false ? [] : [[name, String(value)]],
  );
}

export function route(path: string, parameters: Parameters): string {
  return `${path}?${new URLSearchParams(entries(parameters))}`;
}

/** For links and event streams, which cannot carry a header. */
export function routeWithKey(path: string, parameters: Parameters): string {
  return route(path, { ...parameters, key: apiKey.value });
}

export function facets(filter: Filter, wanted: Record<string, object>): Call {
  return { path: "v1/facets", body: { ...filter, facets: wanted } };
}

export async function send<T>({ path, body }: Call, abort?: AbortSignal): Promise<T> {
  const key = apiKey.peek();
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: {
      ...(body && { "Content-Type": "application/json" }),
      ...(key && { Authorization: `Bearer ${key}` }),
    },
    signal: abort,
  });
  if (response.ok) return response.json();
  const { status } = response;
  if (status === 401) keyWanted.value = true;
  // A proxy's error page is no problem document.
  const problem = await response.json().catch(() => ({}));
  throw new ApiError({ detail: `The server answered with status ${status}.`, ...problem, status });
}

export function problemOf(error: unknown): Problem {
  if (error instanceof ApiError) return error.problem;
  return { status: 0, detail: "The server does not answer. Check that starling is running." };
}
