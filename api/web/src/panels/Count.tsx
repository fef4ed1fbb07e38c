import type { JSX } from "preact";
import { Checkbox, LinkButton } from "../controls";
import { formatCount } from "../format";
import { matches, totals } from "../state/data";
import { scope, viewport } from "../state/selection";
import { navigate, view } from "../state/view";

const WHERE = { viewport: "in view", cell: "in this cell", region: "in this region", everywhere: "in all" };

function Elsewhere(): JSX.Element | null {
  const all = totals.answer.value?.all;
  if (!all?.count) return null;
  const unlocated = all.count - all.located;
  return (
    <>
      {scope.value !== "everywhere" && `${formatCount(all.count)} in all · `}
      {unlocated > 0 ? (
        <LinkButton onClick={() => navigate({ geo: "none" })}>
          {formatCount(unlocated)} with no location
        </LinkButton>
      ) : (
        "every match has a location"
      )}
    </>
  );
}

export function Count(): JSX.Element {
  const count = matches.answer.value?.count;
  const { everywhere, geo } = view.value;
  const canLimit =
    viewport.value && geo !== "none" && (scope.value === "viewport" || scope.value === "everywhere");
  return (
    <section class="count" aria-label="Count">
      <output aria-busy={matches.loading.value} aria-live={view.value.live ? "off" : "polite"}>
        <strong>{count === undefined ? "–" : formatCount(count)}</strong> {count === 1 ? "post" : "posts"}{" "}
        {WHERE[scope.value]}
      </output>
      {canLimit && (
        <Checkbox
          label="Follow map"
          checked={!everywhere}
          onChange={(follow) => navigate({ everywhere: !follow })}
        />
      )}
      <p aria-busy={totals.loading.value}>
        <Elsewhere />
      </p>
    </section>
  );
}
