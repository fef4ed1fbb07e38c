// The timeline's buckets, and the brush and playback that move over them.

import { computed, signal } from "@preact/signals";
import type { Bucket } from "../api";
import { loading, timeline } from "../state/data";
import { navigate, view } from "../state/view";
import { bucketEdges } from "../time";

const FRAME_MS = 500;
const FRAMES = 40;

export interface Bars {
  buckets: Bucket[];
  /** One more than there are buckets. */
  edges: number[];
  step: string;
}

/** Buckets `start` up to, and without, `end`. */
export interface Range {
  start: number;
  end: number;
}

export const bars = computed((): Bars => {
  if (!timeline.latest.value) return { buckets: [], edges: [], step: "" };
  const { call, answer } = timeline.latest.value;
  return { buckets: answer.buckets, edges: bucketEdges(answer.buckets, call.step, call.tz), step: call.step };
});

/** The buckets that the chosen period touches. */
export const brushed = computed((): Range | null => {
  const { from, to } = view.value;
  const { edges } = bars.value;
  if (from === null && to === null) return null;
  const start = Math.max(
    0,
    edges.findLastIndex((edge) => edge <= (from ?? -Infinity)),
  );
  const end = Math.min(edges.length - 1, edges.findLastIndex((edge) => edge < (to ?? Infinity)) + 1);
  return start < end ? { start, end } : null;
});

export function brush({ start, end }: Range, gesture?: string): void {
  const { edges } = bars.peek();
  navigate({ from: edges[start] ?? null, to: edges[end] ?? null }, gesture);
}

export function slide({ start, end }: Range, by: number): Range {
  const shift = Math.max(-start, Math.min(bars.peek().buckets.length - end, by));
  return { start: start + shift, end: end + shift };
}

export const playing = signal(false);
let timer: ReturnType<typeof setInterval> | undefined;

export function pause(): void {
  clearInterval(timer);
  playing.value = false;
}

/** The first window of `width` buckets from `start` on that holds a post. */
function nextWindow(start: number, width: number): Range | null {
  const { buckets } = bars.peek();
  const busy = buckets.findIndex(({ count }, index) => index >= start && count > 0);
  if (busy < 0) return null;
  return slide({ start: 0, end: width }, busy < start + width ? start : busy);
}

/** Slides the chosen period, or a short one, to the timeline's end. */
export function play(): void {
  const count = bars.peek().buckets.length;
  const stride = Math.ceil(count / FRAMES);
  const chosen = brushed.peek();
  const width = chosen && chosen.end - chosen.start < count ? chosen.end - chosen.start : stride;
  const show = (range: Range | null): void => (range ? brush(range, "play") : pause());
  navigate({ live: false });
  playing.value = true;
  timer = setInterval(() => {
    // A slow server slows the playback, and no frame is dropped.
    if (loading.peek()) return;
    const range = brushed.peek();
    const isLast = !range || range.end >= bars.peek().buckets.length;
    show(
      isLast
        ? null
        : nextWindow(range.start + Math.min(stride, range.end - range.start), range.end - range.start),
    );
  }, FRAME_MS);
  show(nextWindow(chosen && chosen.end < count ? chosen.start : 0, width));
}

addEventListener("popstate", pause);
