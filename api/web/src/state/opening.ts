// Finding where and when the posts are: the first view, and the timeline's ends.

import { batch, effect, signal } from "@preact/signals";
import { type Bucket, type Stats, send } from "../api";
import { bucketEdges, type Period } from "../time";
import { dataPeriod, summary, timelineCall, totals } from "./data";
import { adjust, view, zone } from "./view";

const EMPTY_POLL_MS = 3000;
/** The share of posts at each end of time that may be strays, such as those dated 1970. */
const STRAYS = 0.005;

/** Whether there are posts and the first view is chosen. */
export const opened = signal(false);

function periodOf({ first, last }: Stats): Period | null {
  return first && last ? { from: Date.parse(first), to: Date.parse(last) + 1 } : null;
}

/** The part of `period` that holds nearly all its posts, if that is under a quarter of it. */
async function busyPart(period: Period): Promise<Period | null> {
  const call = timelineCall({}, period, "UTC");
  const { buckets } = await send<{ buckets: Bucket[] }>(call);
  const edges = bucketEdges(buckets, call.step, call.tz);
  let total = 0;
  const running = buckets.map(({ count }) => (total += count));
  const from = edges[running.findIndex((count) => count > total * STRAYS)];
  const to = edges[running.findIndex((count) => count >= total * (1 - STRAYS)) + 1];
  if (from === undefined || to === undefined || (to - from) * 4 > period.to - period.from) return null;
  return (await busyPart({ from, to })) ?? { from, to };
}

async function open({ count, located }: Stats, period: Period): Promise<void> {
  // A link that names a place is somebody's finished view.
  const isNew = !view.peek().at;
  // If the server fails here, the timeline's own request reports it.
  const span = isNew ? await busyPart(period).catch(() => null) : null;
  batch(() => {
    const { everywhere, span: chosen } = view.peek();
    adjust({
      tz: zone.peek(),
      span: chosen ?? span,
      everywhere: everywhere || (isNew && located * 2 < count),
    });
    dataPeriod.value = period;
    opened.value = true;
  });
}

export function openWhereTheDataIs(): void {
  effect(() => {
    const answer = summary.answer.value;
    if (!answer || opened.peek()) return;
    const period = periodOf(answer);
    if (period) {
      void open(answer, period);
      return;
    }
    const timer = setInterval(() => summary.refresh(), EMPTY_POLL_MS);
    return () => clearInterval(timer);
  });
  totals.answer.subscribe((answer) => {
    const [known, seen] = [dataPeriod.peek(), answer && periodOf(answer.all)];
    if (known && seen)
      dataPeriod.value = { from: Math.min(known.from, seen.from), to: Math.max(known.to, seen.to) };
  });
}
