// Draws the buckets as bars, stacked by sentiment.

import uPlot from "uplot";
import type { Palette } from "../colours";
import { formatShort } from "../format";
import type { Bars } from "./bars";

/** Where the plot lies inside the chart's element, in pixels. The brush covers the same box. */
export const INSET = { top: 6, right: 14, bottom: 22, left: 46 };
const FONT = "11px Inter, system-ui, sans-serif";

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
// uPlot's table: the least tick distance, its format, then those for a new year, month and day.
const TICK_FORMATS = [
  [365 * DAY, "{YYYY}", null, null, null, null, null, null, 0],
  [28 * DAY, "{MMM}", "{MMM} {YYYY}", null, null, null, null, null, 0],
  [DAY, "{D} {MMM}", "{D} {MMM} {YYYY}", null, null, null, null, null, 0],
  [HOUR, "{HH}:{mm}", "{D} {MMM} {HH}:{mm}", null, "{D} {MMM}", null, null, null, 0],
  [MINUTE, "{HH}:{mm}", "{D} {MMM} {HH}:{mm}", null, "{D} {MMM}", null, null, null, 0],
  [SECOND / 1000, "{HH}:{mm}:{ss}", null, null, null, null, null, null, 0],
];

export function chartData({ buckets, edges }: Bars): uPlot.AlignedData {
  // Each series is painted over the one before. The last edge only ends the axis.
  return [
    edges,
    [...buckets.map(({ count }) => count), null],
    [...buckets.map(({ count, positive }) => count - positive), null],
    [...buckets.map(({ negative }) => negative), null],
  ];
}

export function createChart(element: HTMLElement, colours: Palette, zone: string): uPlot {
  const paths = uPlot.paths.bars?.({ size: [0.82, Infinity], align: 1 });
  const series = [colours.sentiment[4], colours.neutral, colours.sentiment[0]].map(
    (fill): uPlot.Series => ({ fill, paths, width: 0, points: { show: false } }),
  );
  const axis: uPlot.Axis = { stroke: colours.axis, font: FONT, ticks: { show: false }, gap: 4 };
  const options: uPlot.Options = {
    width: element.clientWidth,
    height: element.clientHeight,
    ms: 1,
    tzDate: (instant) => uPlot.tzDate(new Date(instant), zone),
    padding: [INSET.top, INSET.right, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    scales: { y: { range: (_chart, _least, most) => [0, Math.max(most ?? 0, 1)] } },
    series: [{}, ...series],
    axes: [
      { ...axis, size: INSET.bottom, space: 80, grid: { show: false }, values: TICK_FORMATS },
      {
        ...axis,
        size: INSET.left,
        space: 24,
        incrs: Array.from({ length: 12 }, (_, power) => [1, 2, 5].map((digit) => digit * 10 ** power)).flat(),
        grid: { stroke: colours.grid, width: 1 },
        values: (_chart, ticks) => ticks.map(formatShort),
      },
    ],
  };
  return new uPlot(options, [[], [], [], []], element);
}
