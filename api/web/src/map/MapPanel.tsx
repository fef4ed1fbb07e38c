import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { palette } from "../colours";
import { Menu, Segments } from "../controls";
import { formatDistance, formatPosts, formatScore, formatShort } from "../format";
import { heatmap, layers, settings, summary } from "../state/data";
import { navigate, view } from "../state/view";
import { areas, tooVague, volumeScale } from "./areas";
import { hovered, mapProblem, startMap } from "./controller";
import { cellMetres } from "./grid";
import { SENTIMENT_END } from "./overlay";

/** Labels with their place along the colours, from 0 to 1. */
type Ticks = [label: string, place: number][];

const SENTIMENT_TICKS: Ticks = [
  [formatScore(-SENTIMENT_END), 0],
  ["0", 0.5],
  [formatScore(SENTIMENT_END), 1],
];

function volumeTicks(): Ticks {
  const { low, high } = volumeScale.value;
  const decades = Math.log10(high / low);
  const every = Math.ceil(decades / 4);
  const ticks: Ticks = [[`${low > 1 ? "≤" : ""}${formatShort(low)}`, 0]];
  for (let power = every; power < decades * 0.78; power += every)
    ticks.push([formatShort(low * 10 ** power), power / decades]);
  return [...ticks, [formatShort(high), 1]];
}

function Legend(): JSX.Element | null {
  if (!areas.value.length && !tooVague.value) return null;
  const { colour } = view.value;
  const level = heatmap.answer.value?.cells.level;
  const unit = level === undefined ? "region" : `${formatDistance(cellMetres(level))} cell`;
  return (
    <figure class="legend card" aria-label="Legend">
      <figcaption>
        {colour === "volume" ? "Posts" : "Sentiment"} per {unit}
      </figcaption>
      <div
        class="ramp"
        style={{ background: `linear-gradient(to right, ${palette.value[colour].join()})` }}
      />
      <div class="ticks">
        {(colour === "volume" ? volumeTicks() : SENTIMENT_TICKS).map(([label, place]) => (
          <span key={label} style={{ left: `${place * 100}%`, translate: `${place * -100}%` }}>
            {label}
          </span>
        ))}
      </div>
      {colour === "sentiment" && <p>The mean; fainter for few posts</p>}
      {tooVague.value > 0 && <p>{formatPosts(tooVague.value)} too vaguely placed to draw</p>}
    </figure>
  );
}

function Tooltip(): JSX.Element | null {
  if (!hovered.value) return null;
  const { x, y, area } = hovered.value;
  return (
    <div class="tooltip card" role="tooltip" style={{ left: `${x}px`, top: `${y}px` }}>
      {area.name && <b>{area.name}</b>}
      <span>{formatPosts(area.count)}</span>
      {area.sentiment !== undefined && <span>sentiment {formatScore(area.sentiment)}</span>}
    </div>
  );
}

function MapControls(): JSX.Element {
  const { colour, layer } = view.value;
  const regionLayers = (layers.answer.value ?? []).map(({ layer }) => [layer, `By ${layer}`] as const);
  return (
    <div class="map-controls">
      <Segments
        label="Colour by"
        value={colour}
        options={[
          ["volume", "Volume"],
          ["sentiment", "Sentiment"],
        ]}
        onChange={(colour) => navigate({ colour })}
      />
      <Menu
        label="Areas"
        value={layer}
        options={[["", "Grid cells"], ...regionLayers]}
        onChange={(layer) => navigate({ layer, cell: null, region: "" })}
      />
    </div>
  );
}

export function MapPanel(): JSX.Element {
  const container = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const [focus = null, style = null] = [summary.answer.peek()?.focus, settings.answer.peek()?.style];
    if (container.current) startMap(container.current, focus, style);
  }, []);
  return (
    <section class="map" aria-label="Map of matches">
      <MapControls />
      <div ref={container} class="map-canvas" />
      <Legend />
      <Tooltip />
      {mapProblem.value && (
        <p class="map-problem card" role="alert">
          {mapProblem.value}
        </p>
      )}
    </section>
  );
}
