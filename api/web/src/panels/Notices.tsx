// What the page says when it has no posts to show.

import type { JSX } from "preact";
import { apiKey, type Problem, setApiKey } from "../api";
import { LinkButton } from "../controls";
import { retryFailed } from "../state/resource";
import { clearFilters } from "../state/view";

export function KeyForm(): JSX.Element {
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    setApiKey(String(new FormData(event.target as HTMLFormElement).get("key")).trim());
    retryFailed();
  };
  return (
    <form class="notice" onSubmit={submit}>
      <h2>This server needs an API key</h2>
      <p>
        It is the value of <code>--api-key</code> or <code>STARLING_API_KEY</code> where the server runs. This
        tab keeps it until you close it.
      </p>
      <div class="row">
        <input
          type="password"
          name="key"
          autocomplete="off"
          aria-label="API key"
          required
          pattern=" *[!-~]+ *"
          title="Letters, digits and punctuation of ASCII"
        />
        <button type="submit" class="button primary">
          Open the map
        </button>
      </div>
      {apiKey.value && (
        <p class="error" role="alert">
          The server refused that key.
        </p>
      )}
    </form>
  );
}

export function EmptyDatabase(): JSX.Element {
  return (
    <section class="notice">
      <h2>No posts yet</h2>
      <p>Import files or folders of tweets, Bluesky or Mastodon posts, or any CSV with a time and a text:</p>
      <pre>starling import tweets.jsonl posts.csv</pre>
      <p>Or collect posts as they are written:</p>
      <pre>starling harvest bluesky</pre>
      <p class="hint">
        Both need this server's <code>DATABASE_URL</code>; under <code>starling up</code>, restart it as{" "}
        <code>starling up FILE…</code> instead. The map opens by itself when the first post is stored.
      </p>
    </section>
  );
}

export function Failure({ problem: { status, detail } }: { problem: Problem }): JSX.Element {
  return (
    <p class="failure card" role="alert">
      {detail} {status === 504 && "Zoom in, or choose a shorter period. "}
      {status === 400 ? (
        <LinkButton onClick={clearFilters}>Clear all filters</LinkButton>
      ) : (
        <LinkButton onClick={retryFailed}>Try again</LinkButton>
      )}
    </p>
  );
}
