import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { Problem } from "../api";
import { Dialog, Icon, IconButton } from "../controls";
import { queryProblem } from "../state/data";
import { navigate, view } from "../state/view";

const CONTEXT_CHARACTERS = 30;
const EXAMPLES: [query: string, meaning: string][] = [
  ["coffee morning", "Both words, whatever the case or accents"],
  ["coffee OR tea", "Either word"],
  ["coffee -decaf", "One without the other; NOT does the same"],
  ["(rain OR snow) today", "Brackets group"],
  ['"good morning"', "The exact phrase"],
  ["vaccin*", "Words that begin so"],
  ["#music", "A hashtag"],
  ["@nasa", "A mention"],
  ["from:nasa", "An author"],
  ["lang:es sentiment:negative", "Also source:twitter and geo:exact"],
  ["region:countries/BR", "Inside a region"],
];

function Help({ onClose }: { onClose(): void }): JSX.Element {
  const search = (q: string): void => {
    navigate({ q });
    onClose();
  };
  return (
    <Dialog title="How to search" onClose={onClose}>
      <dl class="examples">
        {EXAMPLES.map(([query, meaning]) => (
          <div key={query}>
            <dt>
              <button type="button" onClick={() => search(query)}>
                {query}
              </button>
            </dt>
            <dd>{meaning}</dd>
          </div>
        ))}
      </dl>
      <p class="hint">
        Press <kbd>/</kbd> to search. On the map, arrow keys pan and <kbd>Enter</kbd> chooses the area in the
        middle. On the timeline, arrow keys move the period, and with <kbd>Shift</kbd> resize it. Programs use
        the <a href="docs/">REST API</a>.
      </p>
    </Dialog>
  );
}

function QueryError({ query, problem }: { query: string; problem: Problem }): JSX.Element {
  // The server counts characters, not UTF-16 units.
  const characters = [...query];
  const at = (problem.position ?? 0) - 1;
  const part = (start: number, end: number): string => characters.slice(Math.max(0, start), end).join("");
  return (
    <div id="query-error" class="query-error card" role="alert">
      {at >= 0 && (
        <code>
          {part(at - CONTEXT_CHARACTERS, at)}
          <mark>{part(at, at + 1) || " "}</mark>
          {part(at + 1, at + CONTEXT_CHARACTERS)}
        </code>
      )}
      {problem.detail}
    </div>
  );
}

export function SearchBox(): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  const helping = useSignal(false);
  const [{ q }, problem] = [view.value, queryProblem.value];
  // Only a new query replaces the text, so that a pan keeps what is half typed.
  useLayoutEffect(() => {
    if (input.current) input.current.value = q;
  }, [q]);
  useEffect(() => {
    addEventListener("keydown", (event) => {
      if (
        event.key !== "/" ||
        (event.target as Element).matches("input[type=search], input[type=password], select")
      )
        return;
      event.preventDefault();
      input.current?.focus();
    });
  }, []);
  const submit = (event: Event): void => {
    event.preventDefault();
    navigate({ q: input.current?.value.trim() ?? "" });
  };
  return (
    <search>
      <form onSubmit={submit}>
        <Icon name="search" />
        <input
          ref={input}
          type="search"
          aria-label="Search posts"
          aria-invalid={problem !== null}
          aria-describedby={problem ? "query-error" : undefined}
          placeholder='Search posts: coffee OR tea, "good morning", #music'
          autocomplete="off"
          autocapitalize="off"
          spellcheck={false}
          onInput={(event) => event.currentTarget.value === "" && submit(event)}
        />
        <IconButton icon="help" label="How to search" onClick={() => (helping.value = true)} />
      </form>
      {problem && <QueryError query={q} problem={problem} />}
      {helping.value && <Help onClose={() => (helping.value = false)} />}
    </search>
  );
}
