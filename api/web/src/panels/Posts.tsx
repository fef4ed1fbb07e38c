import type { ComponentChild, JSX } from "preact";
import type { Post } from "../api";
import { Icon, LinkButton, Menu } from "../controls";
import { formatDistance, formatPlace, formatScore, languageName } from "../format";
import { showBox } from "../map/controller";
import { pointedPost } from "../map/overlay";
import { fieldTerm } from "../query";
import { MAX_POSTS, matches, postLimit, queryProblem, showMorePosts, totals } from "../state/data";
import { arrivals, distinct, postKey } from "../state/live";
import { addTerm, clearFilters, navigate, view, zone } from "../state/view";
import { formatInstant } from "../time";

/** Where `starling.sentiment_label` parts neutral from the others. */
const NEUTRAL_WITHIN = 0.25;

/** The text, with the hashtags and mentions that the server found in it as buttons. */
function withTerms({ text, hashtags, mentions }: Post): ComponentChild[] {
  const terms = [...(hashtags ?? []).map((tag) => `#${tag}`), ...(mentions ?? []).map((name) => `@${name}`)];
  const known = new Set(terms.map((term) => term.toLowerCase()));
  return (text ?? "")
    .split(/([#@][\p{L}\p{N}\p{M}_]+)/u)
    .map((part) =>
      known.has(part.toLowerCase()) ? <LinkButton onClick={() => addTerm(part)}>{part}</LinkButton> : part,
    );
}

function Place({ post: { lon, lat, geo_error_m } }: { post: Post }): JSX.Element {
  if (lon === null || lat === null) return <span>no location</span>;
  return (
    <button type="button" title="Show on the map" onClick={() => showBox([lon, lat, lon, lat])}>
      <Icon name="place" />
      {formatPlace(lon, lat)}
      {geo_error_m ? ` ± ${formatDistance(geo_error_m)}` : ""}
    </button>
  );
}

function Score({ score }: { score: number }): JSX.Element {
  const label = Math.abs(score) < NEUTRAL_WITHIN ? "neutral" : score > 0 ? "positive" : "negative";
  return (
    <button
      type="button"
      class={label}
      title={`Sentiment: ${label}`}
      onClick={() => navigate({ sentiment: label })}
    >
      {formatScore(score)}
    </button>
  );
}

function PostCard({ post, isNew }: { post: Post; isNew: boolean }): JSX.Element {
  const { author, source, lang, sentiment, created_at } = post;
  return (
    <article
      class={isNew ? "new" : undefined}
      onPointerEnter={() => (pointedPost.value = post)}
      onPointerLeave={() => (pointedPost.value = null)}
    >
      <header>
        {author && (
          <button type="button" title="Only this author" onClick={() => addTerm(fieldTerm("from", author))}>
            <bdi>{author}</bdi>
          </button>
        )}
        <time dateTime={created_at}>{formatInstant(Date.parse(created_at), zone.value)}</time>
      </header>
      <p dir="auto">{withTerms(post)}</p>
      <footer>
        {sentiment !== null && <Score score={sentiment} />}
        <Place post={post} />
        <span>{lang ? `${source} · ${languageName(lang)}` : source}</span>
      </footer>
    </article>
  );
}

function Nothing(): JSX.Element {
  const all = totals.answer.value?.all;
  if (!all?.count) {
    return (
      <p class="hint">
        No post matches. Try fewer words or a longer period, or{" "}
        <LinkButton onClick={clearFilters}>clear all filters</LinkButton>.
      </p>
    );
  }
  const widen = (): void => {
    navigate({ cell: null, region: "", ...(!all.extent && { everywhere: true }) });
    if (all.extent) showBox(all.extent);
  };
  return (
    <p class="hint">
      No match is here. <LinkButton onClick={widen}>Show those elsewhere</LinkButton>
    </p>
  );
}

export function Posts(): JSX.Element {
  const answer = matches.answer.value;
  const arrived = new Set(arrivals.value.map(postKey));
  const posts = distinct([...arrivals.value, ...(answer?.page.posts ?? [])]);
  const hasMore = answer && answer.count > answer.page.posts.length;
  return (
    <section class="posts" aria-label="Posts">
      <header>
        <h2>Posts</h2>
        <Menu
          label="Order"
          value={view.value.sort}
          options={[
            ["time", "Newest first"],
            ["oldest", "Oldest first"],
            ["score", "Best match first"],
          ]}
          onChange={(sort) => navigate({ sort })}
        />
      </header>
      <div class="post-list" aria-busy={matches.loading.value}>
        {posts.map((post) => (
          <PostCard key={postKey(post)} post={post} isNew={arrived.has(postKey(post))} />
        ))}
        {queryProblem.value && <p class="hint">Correct the query to see its posts.</p>}
        {!answer && matches.loading.value && <p class="hint">Searching…</p>}
        {answer && !posts.length && <Nothing />}
        {hasMore && (
          <p class="hint">
            {postLimit.value < MAX_POSTS ? (
              <LinkButton onClick={showMorePosts}>Show more</LinkButton>
            ) : (
              "Narrow the selection, or export it, to read the rest."
            )}
          </p>
        )}
      </div>
    </section>
  );
}
