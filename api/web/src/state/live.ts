// Live mode: new posts come over an event stream, and the aggregates are asked for again.

import { batch, computed, effect, signal } from "@preact/signals";
import { type Post, routeWithKey } from "../api";
import { queryProblem, results } from "./data";
import { opened } from "./opening";
import { selection } from "./selection";
import { navigate, view } from "./view";

/** A busy stream is drawn in batches, not once a post. */
const DRAW_MS = 400;
const REFRESH_MS = 2000;
const RECONNECT_MS = 3000;
const MAX_ARRIVALS = 40;
/** How long a post stays on top. After that it has its own place in the list, unless it is deleted. */
const ON_TOP_MS = 5000;

export const connected = signal(false);
/** The posts that the stream has lately brought, the latest first. */
export const arrivals = signal<Post[]>([]);
/** The last batch of them. */
export const justArrived = signal<Post[]>([]);

export const postKey = ({ source, id }: Post): string => `${source}/${id}`;

/** Keeps the first of each post. */
export function distinct(posts: Post[]): Post[] {
  const seen = new Set<string>();
  return posts.filter((post) => !seen.has(postKey(post)) && seen.add(postKey(post)));
}

export function toggleLive(): void {
  navigate(view.peek().live ? { live: false } : { live: true, to: null, sort: "time" });
}

function show(posts: Post[]): void {
  batch(() => {
    justArrived.value = posts;
    arrivals.value = distinct([...posts, ...arrivals.peek()]).slice(0, MAX_ARRIVALS);
  });
  setTimeout(() => {
    arrivals.value = arrivals.peek().filter((post) => !posts.includes(post));
  }, ON_TOP_MS);
}

/** Gives the function that stops it. */
function listen(url: string): () => void {
  let waiting: Post[] = [];
  let stream: EventSource;
  const connect = (): void => {
    stream = new EventSource(url);
    stream.addEventListener("post", (event) => waiting.push(JSON.parse(event.data)));
    stream.onopen = stream.onerror = () => {
      connected.value = stream.readyState === EventSource.OPEN;
    };
  };
  connect();
  const timers = [
    setInterval(() => {
      if (waiting.length) show(waiting.slice(-MAX_ARRIVALS).reverse());
      waiting = [];
    }, DRAW_MS),
    // Also when nothing arrives: deletions, and posts outside a chosen cell, send no event.
    setInterval(() => {
      if (!document.hidden) for (const resource of results) resource.refresh();
    }, REFRESH_MS),
    // A browser reconnects a broken stream by itself, but not a refused one.
    setInterval(() => stream.readyState === EventSource.CLOSED && connect(), RECONNECT_MS),
  ];
  return () => {
    stream.close();
    timers.forEach(clearInterval);
    connected.value = false;
    arrivals.value = [];
  };
}

export function followLivePosts(): void {
  const url = computed(
    () =>
      view.value.live &&
      opened.value &&
      !queryProblem.value &&
      routeWithKey("v1/live", { ...selection.value }),
  );
  effect(() => (url.value ? listen(url.value) : undefined));
}
