//! `/v1/live`: new posts as server-sent events.
//!
//! Each poll asks for the rows written by transactions that the poll before could not yet see all
//! of: those from its snapshot's `xmin` on. That misses no late commit, and the repeats that it
//! brings are dropped here.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::database::Database;
use crate::facets::{self, Answers, Request};
use crate::filter::{Filter, Selection};
use crate::params::Params;
use crate::problem::Problem;
use crate::server::App;
use crate::sql_error;

pub const RESUME_HEADER: &str = "last-event-id";

const MAX_STREAMS: usize = 256;
const INTERVAL: Duration = Duration::from_millis(400);
const MAX_POSTS_A_POLL: u32 = 1000;

const POLL: &str = "SELECT json_build_object('horizon', horizon, 'answers', starling.facets(
        'social.posts', $1 || jsonb_build_object('written_since', coalesce($2, horizon))))::text
    FROM CAST(pg_snapshot_xmin(pg_current_snapshot())::text AS bigint) AS horizon";

#[derive(Clone)]
pub struct LiveStreams {
    places: Arc<Semaphore>,
    stop: CancellationToken,
}

impl LiveStreams {
    pub fn new(stop: CancellationToken) -> Self {
        Self { places: Arc::new(Semaphore::new(MAX_STREAMS)), stop }
    }

    pub fn open(&self) -> usize {
        MAX_STREAMS - self.places.available_permits()
    }
}

struct Feed {
    database: Database,
    selection: Selection,
    /// Every transaction before this one has been seen.
    horizon: Option<i64>,
    /// The source and id of the posts that the next poll may bring again.
    seen: HashSet<(String, String)>,
    /// How many posts the last poll had no room for, if the next one covers them too.
    skipped: u64,
    _place: OwnedSemaphorePermit,
}

#[derive(Deserialize)]
struct Poll {
    horizon: i64,
    answers: Answers,
}

impl Feed {
    async fn poll(&mut self) -> Result<Vec<Event>, Problem> {
        let mut request = Request::new(&self.selection);
        let count = request.add(facets::count());
        let page = request.add(facets::search("time", MAX_POSTS_A_POLL));
        let statement = sqlx::query_scalar(POLL).bind(request.into_json()).bind(self.horizon);
        let text = self.database.fetch(statement).await;
        let has_area = self.selection.area.is_some();
        let poll: Poll =
            facets::parse(&text.map_err(|error| sql_error::explain(error, has_area))?)?;
        let posts = poll.answers.get(&page)?.posts;

        // A client that resumes from this id is sent this poll's posts again, so it misses none.
        let since = self.horizon.unwrap_or(poll.horizon);
        let mut events = Vec::new();
        let mut seen = HashSet::new();
        for post in posts.iter().rev() {
            let key = (post.source.clone(), post.id.clone());
            if !self.seen.contains(&key) {
                events.push(event("post", post).id(since.to_string()));
            }
            seen.insert(key);
        }
        let skipped = poll.answers.get(&count)?.saturating_sub(posts.len() as u64);
        if skipped > self.skipped {
            events.push(event("overflow", &json!({"skipped": skipped - self.skipped})));
        }
        self.skipped = if since == poll.horizon { skipped } else { 0 };
        (self.horizon, self.seen) = (Some(poll.horizon), seen);
        Ok(events)
    }
}

fn event(name: &str, data: &impl Serialize) -> Event {
    Event::default().event(name).json_data(data).expect("the data is plain JSON")
}

/// New posts as they are stored
#[utoipa::path(get, path = "/v1/live", tag = "v1", params(Filter), responses(
    (status = OK, description = "Events `post`, `overflow` and `problem`, without end", content_type = "text/event-stream"),
))]
pub async fn live(
    State(app): State<App>,
    headers: HeaderMap,
    params: Params,
) -> Result<impl IntoResponse, Problem> {
    let selection = params.finish::<Filter>()?.selection()?;
    let LiveStreams { places, stop } = app.live_streams;
    let _place = places.try_acquire_owned().map_err(|_| {
        Problem::unavailable(format!("{MAX_STREAMS} live streams are open already"))
    })?;
    let horizon = headers
        .get(RESUME_HEADER)
        .and_then(|id| id.to_str().ok()?.parse().ok())
        .filter(|id: &i64| *id > 0);
    let seen = HashSet::new();
    let mut feed = Feed { database: app.database, selection, horizon, seen, skipped: 0, _place };

    // The first poll comes before the headers, so that a bad query gets its 400.
    let missed = feed.poll().await?;
    let mut opening = vec![Event::default().comment("live")];
    if horizon.is_some() {
        opening.extend(missed);
    } else if let Some(start) = feed.horizon {
        opening.push(Event::default().id(start.to_string()));
    }
    let following = stream::unfold(Some(feed), |feed| async {
        let mut feed = feed?;
        tokio::time::sleep(INTERVAL).await;
        Some(match feed.poll().await {
            Ok(events) => (stream::iter(events), Some(feed)),
            Err(problem) => (stream::iter(vec![event("problem", &problem)]), None),
        })
    });
    let events =
        stream::iter(opening).chain(following.flatten()).take_until(stop.cancelled_owned());
    Ok(Sse::new(events.map(Ok::<Event, Infallible>)).keep_alive(KeepAlive::default()))
}
