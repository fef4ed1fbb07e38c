import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { keyWanted } from "./api";
import { Icon, IconButton } from "./controls";
import { MapPanel } from "./map/MapPanel";
import { Count } from "./panels/Count";
import { Export } from "./panels/Export";
import { Filters } from "./panels/Filters";
import { EmptyDatabase, Failure, KeyForm } from "./panels/Notices";
import { Posts } from "./panels/Posts";
import { Ranking } from "./panels/Ranking";
import { SearchBox } from "./panels/SearchBox";
import { failure, loading, queryProblem, settings, summary } from "./state/data";
import { connected, toggleLive } from "./state/live";
import { opened } from "./state/opening";
import { navigate, theme, view } from "./state/view";
import { TimelinePanel } from "./timeline/TimelinePanel";

function Actions(): JSX.Element {
  const exporting = useSignal(false);
  const { live } = view.value;
  const other = theme.value === "dark" ? "light" : "dark";
  return (
    <div class="actions">
      <button
        type="button"
        class={connected.value ? "button live on" : "button live"}
        aria-pressed={live}
        onClick={toggleLive}
      >
        {live && !connected.value ? "Connecting…" : "Live"}
      </button>
      <button
        type="button"
        class="button"
        disabled={queryProblem.value !== null}
        onClick={() => (exporting.value = true)}
      >
        <Icon name="download" /> Export
      </button>
      <IconButton icon="theme" label={`Use ${other} colours`} onClick={() => navigate({ theme: other })} />
      {exporting.value && <Export onClose={() => (exporting.value = false)} />}
    </div>
  );
}

function Waiting(): JSX.Element | null {
  if (summary.answer.value?.count === 0) return <EmptyDatabase />;
  return failure.value ? null : <p class="notice hint">Finding where the posts are…</p>;
}

function Progress(): JSX.Element {
  return <div class="progress" hidden={!loading.value} />;
}

export function App(): JSX.Element {
  const isOpen = opened.value && settings.answer.value !== undefined;
  return (
    <>
      <header class="top">
        <h1>
          <a href="./">
            <img src="assets/icon.svg" alt="" width="28" height="28" /> starling
          </a>
        </h1>
        {isOpen && <SearchBox />}
        {isOpen && <Actions />}
        {isOpen && <Filters />}
        <Progress />
      </header>
      {keyWanted.value && <KeyForm />}
      {!keyWanted.value && failure.value && <Failure problem={failure.value} />}
      {!keyWanted.value && !isOpen && <Waiting />}
      {isOpen && (
        <main hidden={keyWanted.value}>
          <MapPanel />
          <TimelinePanel />
          <aside>
            <Count />
            <Ranking />
            <Posts />
          </aside>
        </main>
      )}
    </>
  );
}
