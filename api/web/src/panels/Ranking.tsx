import type { JSX } from "preact";
import type { Ranked } from "../api";
import { Segments } from "../controls";
import { formatCount, formatPosts, formatShort } from "../format";
import { fieldTerm, literal } from "../query";
import { ranking, risingPeriod } from "../state/data";
import type { View } from "../state/url";
import { addTerm, navigate, view, zone } from "../state/view";
import { formatInstant } from "../time";

interface Kind {
  name: string;
  label(value: string): string;
  term(value: string): string;
  none: string;
}

const hashtag = (value: string): string => `#${value}`;
const KINDS: Record<View["top"], Kind> = {
  hashtag: { name: "Hashtags", label: hashtag, term: hashtag, none: "These posts have no hashtags." },
  rising: {
    name: "Trending",
    label: hashtag,
    term: hashtag,
    none: "No hashtag stands out. Choose another period on the timeline.",
  },
  word: { name: "Words", label: String, term: literal, none: "These posts have no words." },
  author: {
    name: "Authors",
    label: String,
    term: (name) => fieldTerm("from", name),
    none: "These posts name no authors.",
  },
};
const TABS = Object.entries(KINDS).map(([top, { name }]) => [top as View["top"], name] as const);

/** A score is in standard deviations. Among many hashtags, chance alone gives lower ones. */
const standsOut = ({ score = 0 }: Ranked): boolean => score >= 3;

function Values({ kind, values }: { kind: Kind; values: Ranked[] }): JSX.Element {
  if (!values.length) return <p class="hint">{kind.none}</p>;
  const most = Math.max(...values.map(({ count }) => count));
  return (
    <ol>
      {values.map(({ value, count, expected }) => (
        <li key={value}>
          <button
            type="button"
            style={{ "--share": `${(count / most) * 100}%` }}
            title={`${kind.label(value)}: ${formatPosts(count)}${expected ? `, ${formatCount(Math.round(expected))} expected` : ""}`}
            onClick={() => addTerm(kind.term(value))}
          >
            <bdi>{kind.label(value)}</bdi>{" "}
            <span>{count < 100_000 ? formatCount(count) : formatShort(count)}</span>
          </button>
        </li>
      ))}
    </ol>
  );
}

export function Ranking(): JSX.Element {
  const [latest, period] = [ranking.latest.value, risingPeriod.value];
  return (
    <section class="ranking" aria-label="Top values">
      <Segments label="Rank" value={view.value.top} options={TABS} onChange={(top) => navigate({ top })} />
      <div aria-busy={ranking.loading.value}>
        {latest && (
          <Values
            kind={KINDS[latest.call.top]}
            values={
              latest.call.top === "rising" ? latest.answer.values.filter(standsOut) : latest.answer.values
            }
          />
        )}
        {latest?.call.top === "rising" && period && (
          <p class="hint">From {formatInstant(period.from, zone.value)}, against the time before</p>
        )}
      </div>
    </section>
  );
}
