import { DateTime } from "luxon";
import type { JSX } from "preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { palette } from "../colours";
import { IconButton, LinkButton, Menu } from "../controls";
import { shownPeriod, timeline } from "../state/data";
import { localZone, navigate, view, zone } from "../state/view";
import { inZone, stepName } from "../time";
import { Brush } from "./Brush";
import { bars, pause, play, playing } from "./bars";
import { chartData, createChart } from "./chart";

const ZONES = [...new Set([localZone, "UTC", ...Intl.supportedValuesOf("timeZone")])].map(
  (name) => [name, name.replaceAll("_", " ")] as const,
);

function Chart(): JSX.Element {
  const element = useRef<HTMLDivElement>(null);
  const [colours, tz] = [palette.value, zone.value];
  useEffect(() => {
    const box = element.current;
    if (!box) return undefined;
    const chart = createChart(box, colours, tz);
    const stopDrawing = bars.subscribe((shown) => chart.setData(chartData(shown)));
    const resizes = new ResizeObserver(() =>
      chart.setSize({ width: box.clientWidth, height: box.clientHeight }),
    );
    resizes.observe(box);
    return () => {
      resizes.disconnect();
      stopDrawing();
      chart.destroy();
    };
  }, [colours, tz]);
  return <div ref={element} class="chart" />;
}

function TimeInput({ end, label }: { end: "from" | "to"; label: string }): JSX.Element {
  const instant = view.value[end];
  // With no limit set, it shows that end of the timeline, as something to edit.
  const time = inZone(instant ?? shownPeriod.value?.[end] ?? 0, zone.value);
  const seconds = instant !== null && time.second ? ":ss" : "";
  const commit = (input: HTMLInputElement): void => {
    const typed = DateTime.fromISO(input.value, { zone: zone.value });
    // A year is complete, and absurd, after its first digit.
    if (typed.year < 1000 || input.validity.badInput) return;
    navigate({ [end]: typed.isValid ? typed.toMillis() : null }, end);
  };
  return (
    <label class={instant === null ? "time unset" : "time"}>
      {label}
      <input
        type="datetime-local"
        max="9999-12-31T23:59"
        value={time.toFormat(`yyyy-MM-dd'T'HH:mm${seconds}`)}
        onChange={(event) => commit(event.currentTarget)}
      />
    </label>
  );
}

function PeriodActions(): JSX.Element {
  const { from, to, span } = view.value;
  const shown = shownPeriod.value;
  const chosen = shown && { from: from ?? shown.from, to: to ?? shown.to };
  const isNarrower =
    chosen && chosen.from < chosen.to && (chosen.from !== shown.from || chosen.to !== shown.to);
  return (
    <span class="period-actions">
      {(from !== null || to !== null) && (
        <LinkButton onClick={() => navigate({ from: null, to: null })}>Clear period</LinkButton>
      )}
      {isNarrower && <LinkButton onClick={() => navigate({ span: chosen })}>Zoom to period</LinkButton>}
      {span && <LinkButton onClick={() => navigate({ span: null })}>Show all time</LinkButton>}
    </span>
  );
}

function Key(): JSX.Element {
  const { step } = bars.value;
  return (
    <p class="key">
      <span>{step && `Posts per ${stepName(step)}`}</span>
      <span class="positive">positive</span>
      <span class="neutral">other</span>
      <span class="negative">negative</span>
    </p>
  );
}

export function TimelinePanel(): JSX.Element {
  const tz = zone.value;
  // Some 400 options, which a pan should not render again.
  const zones = useMemo(
    () => <Menu label="Time zone" value={tz} options={ZONES} onChange={(tz) => navigate({ tz })} />,
    [tz],
  );
  return (
    <section class="timeline" aria-label="Timeline">
      <div class="timeline-controls">
        <IconButton
          icon={playing.value ? "pause" : "play"}
          label={playing.value ? "Pause" : "Play through time"}
          onClick={playing.value ? pause : play}
        />
        <TimeInput end="from" label="From" />
        <TimeInput end="to" label="Until" />
        {zones}
      </div>
      <div class="plot" aria-busy={timeline.loading.value}>
        <Chart />
        {bars.value.buckets.length > 0 && <Brush />}
      </div>
      <footer>
        <PeriodActions />
        <Key />
      </footer>
    </section>
  );
}
