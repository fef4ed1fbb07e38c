// The view, kept in step with the browser's history.

import { computed, signal } from "@preact/signals";
import { readView, type View, writeView } from "./url";

const current = signal(readView(location.search));
export const view = computed(() => current.value);

export const localZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const zone = computed(() => view.value.tz ?? localZone);

const darkQuery = matchMedia("(prefers-color-scheme: dark)");
const systemDark = signal(darkQuery.matches);
darkQuery.addEventListener("change", () => {
  systemDark.value = darkQuery.matches;
});
export const theme = computed(() => view.value.theme || (systemDark.value ? "dark" : "light"));

let lastGesture: string | undefined;

addEventListener("popstate", () => {
  lastGesture = undefined;
  current.value = readView(location.search);
});

function commit(changes: Partial<View>, method: "pushState" | "replaceState"): boolean {
  const next = { ...current.peek(), ...changes };
  if (writeView(next) === writeView(current.peek())) return false;
  history[method](null, "", writeView(next));
  current.value = next;
  return true;
}

/** A step that Back undoes. A run of one `gesture`, such as panning, is one step. */
export function navigate(changes: Partial<View>, gesture?: string): void {
  if (commit(changes, gesture && gesture === lastGesture ? "replaceState" : "pushState"))
    lastGesture = gesture;
}

/** A change that the page makes by itself, which Back passes over. */
export function adjust(changes: Partial<View>): void {
  commit(changes, "replaceState");
}

export function addTerm(term: string): void {
  navigate({ and: [...new Set([...view.peek().and, term])] });
}

export function clearFilters(): void {
  const { q, and, source, lang, sentiment, geo, from, to, cell, region } = readView("");
  navigate({ q, and, source, lang, sentiment, geo, from, to, cell, region });
}
