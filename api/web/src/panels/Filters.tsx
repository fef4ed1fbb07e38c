import type { JSX } from "preact";
import type { Ranked } from "../api";
import { Icon, Menu, type Options } from "../controls";
import { formatPlace, languageName } from "../format";
import { areas } from "../map/areas";
import { cellBox } from "../map/grid";
import { summary } from "../state/data";
import { scope } from "../state/selection";
import { navigate, view } from "../state/view";

function options(
  all: string,
  values: Ranked[] = [],
  name: (value: string) => string = String,
): Options<string> {
  return [["", all], ...values.map(({ value }) => [value, name(value)] as const)];
}

function Chip({ text, onRemove }: { text: string; onRemove(): void }): JSX.Element {
  return (
    <button type="button" class="chip" aria-label={`Remove filter ${text}`} onClick={onRemove}>
      <bdi>{text}</bdi>
      <Icon name="close" />
    </button>
  );
}

function chosenAreaName(): string | null {
  const { cell, region } = view.value;
  if (scope.value === "region")
    return areas.value.find((area) => area.properties.region === region)?.properties.name ?? region;
  if (scope.value !== "cell" || !cell) return null;
  const [west, south, east, north] = cellBox(cell);
  return `Cell at ${formatPlace((west + east) / 2, (south + north) / 2)}`;
}

export function Filters(): JSX.Element {
  const { source, lang, sentiment, geo, and } = view.value;
  const { sources, languages } = summary.answer.value ?? {};
  const area = chosenAreaName();
  return (
    <fieldset class="filters" aria-label="Filters">
      <Menu
        label="Source"
        value={source}
        options={options("All sources", sources)}
        onChange={(source) => navigate({ source })}
      />
      <Menu
        label="Language"
        value={lang}
        options={options("All languages", languages, languageName)}
        onChange={(lang) => navigate({ lang })}
      />
      <Menu
        label="Sentiment"
        value={sentiment}
        options={[
          ["", "Any sentiment"],
          ["positive", "Positive"],
          ["neutral", "Neutral"],
          ["negative", "Negative"],
        ]}
        onChange={(sentiment) => navigate({ sentiment })}
      />
      <Menu
        label="Location"
        value={geo}
        options={[
          ["", "Any location"],
          ["exact", "Exact location"],
          ["any", "Has a location"],
          ["none", "No location"],
        ]}
        onChange={(geo) => navigate({ geo })}
      />
      {area && <Chip text={area} onRemove={() => navigate({ cell: null, region: "" })} />}
      {and.map((term) => (
        <Chip
          key={term}
          text={term}
          onRemove={() => navigate({ and: and.filter((other) => other !== term) })}
        />
      ))}
    </fieldset>
  );
}
