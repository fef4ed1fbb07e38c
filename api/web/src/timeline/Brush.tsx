import { useSignal } from "@preact/signals";
import type { JSX, TargetedPointerEvent } from "preact";
import { formatCount, formatPosts } from "../format";
import { navigate, view, zone } from "../state/view";
import { formatPeriod } from "../time";
import { bars, brush, brushed, pause, type Range, slide } from "./bars";
import { INSET } from "./chart";

const HANDLE_PIXELS = 6;
const BOX = Object.fromEntries(Object.entries(INSET).map(([side, pixels]) => [side, `${pixels}px`]));

type PointerAt = TargetedPointerEvent<HTMLElement>;
/** Gives the range for the bucket that the pointer has reached. */
type Drag = (bucket: number) => Range;

/** How far along the timeline an instant lies, from 0 to 1. */
function share(instant: number): number {
  const { edges } = bars.value;
  const [first = 0, last = 1] = [edges[0], edges.at(-1)];
  return Math.max(0, Math.min(1, (instant - first) / (last - first)));
}

const edgeShare = (index: number): number => share(bars.value.edges[index] ?? 0);

function pointerShare({ clientX, currentTarget }: PointerAt): number {
  const { left, width } = currentTarget.getBoundingClientRect();
  return (clientX - left) / width;
}

function bucketAt(event: PointerAt): number {
  const place = pointerShare(event);
  return Math.max(
    0,
    bars.value.buckets.findLastIndex((_, index) => edgeShare(index) <= place),
  );
}

/** A drag moves an end of the chosen period, or all of it, or draws a new one. */
function startDrag(event: PointerAt): Drag {
  const [grabbed, range] = [bucketAt(event), brushed.value];
  const stretch =
    (anchor: number): Drag =>
    (bucket) => ({ start: Math.min(anchor, bucket), end: Math.max(anchor, bucket) + 1 });
  const isNear = (edge: number): boolean =>
    Math.abs(edgeShare(edge) - pointerShare(event)) * event.currentTarget.clientWidth < HANDLE_PIXELS;
  if (!range) return stretch(grabbed);
  if (isNear(range.end)) return stretch(range.start);
  if (isNear(range.start)) return stretch(range.end - 1);
  return grabbed >= range.start && grabbed < range.end
    ? (bucket) => slide(range, bucket - grabbed)
    : stretch(grabbed);
}

function onKeyDown(event: KeyboardEvent): void {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.key === "Escape") navigate({ from: null, to: null });
  if (!by) return;
  event.preventDefault();
  pause();
  const [range, count] = [brushed.value, bars.value.buckets.length];
  if (!range) brush(slide({ start: 0, end: 1 }, by < 0 ? count : 0), "brush");
  else if (!event.shiftKey) brush(slide(range, by), "brush");
  else brush({ ...range, end: Math.max(range.start + 1, Math.min(count, range.end + by)) }, "brush");
}

function describe({ start, end }: Range): string {
  const { edges } = bars.value;
  return formatPeriod({ from: edges[start] ?? 0, to: edges[end] ?? 0 }, zone.value);
}

function BucketTip({ index }: { index: number }): JSX.Element | null {
  const bucket = bars.value.buckets[index];
  if (!bucket) return null;
  const place = `${edgeShare(index) * 100}%`;
  return (
    <div class="bucket-tip card" style={{ left: place, translate: `-${place}` }}>
      <b>{describe({ start: index, end: index + 1 })}</b>
      {formatPosts(bucket.count)}: {formatCount(bucket.positive)} positive, {formatCount(bucket.negative)}{" "}
      negative
    </div>
  );
}

/** Chooses a period by pointer or keyboard. It lies over the chart. */
export function Brush(): JSX.Element {
  const drag = useSignal<Drag | null>(null);
  const pointed = useSignal<number | null>(null);
  const draft = drag.value && pointed.value !== null ? drag.value(pointed.value) : null;
  const { from, to } = view.value;
  const [left, right] = draft
    ? [edgeShare(draft.start), edgeShare(draft.end)]
    : [share(from ?? -Infinity), share(to ?? Infinity)];
  const leave = (): void => {
    drag.value = pointed.value = null;
  };
  return (
    <div
      class="brush"
      style={BOX}
      role="slider"
      tabIndex={0}
      aria-label="Period. Arrow keys move it, with Shift they resize it, and Escape clears it."
      aria-valuemin={0}
      aria-valuemax={bars.value.buckets.length}
      aria-valuenow={brushed.value?.start ?? 0}
      aria-valuetext={brushed.value ? describe(brushed.value) : "All time"}
      onKeyDown={onKeyDown}
      onPointerDown={(event) => {
        if (event.button !== 0) return;
        pause();
        event.currentTarget.setPointerCapture(event.pointerId);
        pointed.value = bucketAt(event);
        drag.value = startDrag(event);
      }}
      onPointerMove={(event) => {
        pointed.value = bucketAt(event);
      }}
      onPointerUp={(event) => {
        if (drag.value) brush(drag.value(bucketAt(event)));
        leave();
      }}
      onPointerLeave={leave}
      onPointerCancel={leave}
    >
      {(draft || brushed.value) && (
        <div class="shade">
          <div class="window" style={{ left: `${left * 100}%`, width: `${(right - left) * 100}%` }} />
        </div>
      )}
      {pointed.value !== null && <BucketTip index={pointed.value} />}
    </div>
  );
}
