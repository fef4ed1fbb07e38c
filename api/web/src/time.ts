// Instants are milliseconds since 1970 throughout the page.

import { DateTime, Duration, Settings } from "luxon";

Settings.defaultLocale = "en";

/** `to` is excluded. */
export interface Period {
  from: number;
  to: number;
}

const MAX_BUCKETS = 170;
const STEPS = "PT1S PT5S PT15S PT1M PT5M PT15M PT1H PT3H PT6H PT12H P1D P1W P1M P3M P1Y P10Y".split(" ");
const LONGEST_STEP = "P100Y";

export function toIso(instant: number): string {
  return new Date(instant).toISOString().replace(".000Z", "Z");
}

export function inZone(instant: number, zone: string): DateTime {
  return DateTime.fromMillis(instant, { zone });
}

/** The finest bucket that keeps the bars readable, in ISO 8601. */
export function stepFor({ from, to }: Period): string {
  return STEPS.find((step) => (to - from) / Duration.fromISO(step).toMillis() <= MAX_BUCKETS) ?? LONGEST_STEP;
}

export function stepName(step: string): string {
  return Duration.fromISO(step).toHuman().replace(/^1 /, "");
}

/** The start of every bucket, then the end of the last. */
export function bucketEdges(buckets: { bucket: string }[], step: string, zone: string): number[] {
  const starts = buckets.map(({ bucket }) => Date.parse(bucket));
  const last = starts.at(-1);
  return last === undefined ? [] : [...starts, inZone(last, zone).plus(Duration.fromISO(step)).toMillis()];
}

export function formatInstant(instant: number, zone: string): string {
  return inZone(instant, zone).toFormat("d LLL yyyy, HH:mm");
}

export function formatPeriod({ from, to }: Period, zone: string): string {
  const [start, end] = [inZone(from, zone), inZone(to, zone)];
  const wholeDays = [start, end].every((time) => +time === +time.startOf("day"));
  const day = "d LLL yyyy";
  if (wholeDays)
    return [...new Set([start, end.minus({ days: 1 })].map((time) => time.toFormat(day)))].join(" – ");
  const clock = start.second || end.second ? "HH:mm:ss" : "HH:mm";
  return `${start.toFormat(`${day}, ${clock}`)} – ${end.toFormat(end.hasSame(start, "day") ? clock : `${day}, ${clock}`)}`;
}
