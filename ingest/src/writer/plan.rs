//! Turns events into changes to rows. All waiting for other writers happens while a plan is made;
//! writing it touches only posts whose keys it holds.

use chrono::{DateTime, Utc};
use tokio_postgres::Transaction;

use super::Counts;
use super::enrich::{self, NewRow};
use super::history::{Known, Outcome, Step};
use super::keys::{self, Claimer, Key};
use super::notices::{self, Standing};
use crate::dead_letters;
use crate::post::{Event, Post};
use crate::regions::Tagging;

#[derive(Default)]
pub struct Plan<'a> {
    removals: Vec<(String, String, DateTime<Utc>)>,
    inserts: Vec<NewRow<'a>>,
    edits: Vec<(&'a Post, DateTime<Utc>)>,
    counts: Counts,
}

/// The steps of one post.
type Run<'r, 'k, 'a> = &'r [(Key<'k>, Step<'a>)];

impl<'a> Plan<'a> {
    pub async fn make(
        transaction: &mut Transaction<'_>,
        claimer: &Claimer,
        events: &'a [Event],
    ) -> anyhow::Result<Self> {
        let mut plan = Self::default();
        plan.counts.deleted = notices::apply_to_stored(transaction, events).await?;
        let standing = Standing::load(transaction, events).await?;
        let implied = notices::deletes_by_alias(transaction, events).await?;
        let steps = sorted_steps(events, &implied, &standing, &mut plan.counts);
        let runs: Vec<Run<'_, '_, 'a>> = steps.chunk_by(|a, b| a.0 == b.0).collect();

        let mut outcomes: Vec<_> = runs.iter().map(|run| outcome(run, None)).collect();
        let new_keys: Vec<_> =
            runs.iter().zip(&outcomes).map(|(run, outcome)| (run[0].0, outcome.key)).collect();
        let known = claimer.claim(transaction, &new_keys).await?;
        let changed = revisit(transaction, &runs, known, &mut outcomes).await?;
        let states: Vec<_> =
            changed.iter().map(|&(run, _)| (runs[run][0].0, outcomes[run].key)).collect();
        keys::update(transaction, &states).await?;
        for (run, before) in changed.into_iter().filter(|&(run, _)| outcomes[run].remove) {
            let Key { id, source } = runs[run][0].0;
            plan.removals.push((id.to_owned(), source.to_owned(), before.key.created_at));
        }

        let deleted = steps.iter().filter(|(_, step)| matches!(step, Step::Delete(_)));
        let (ids, sources) = keys::columns(deleted.map(|(key, _)| *key));
        dead_letters::forget_posts(transaction, &ids, &sources).await?;
        outcomes.iter().for_each(|outcome| plan.add(outcome, &standing));
        // In time order, rows fill one partition after another and append to its primary key.
        plan.inserts.sort_by_key(|row| row.created_at);
        Ok(plan)
    }

    fn add(&mut self, outcome: &Outcome<'a>, standing: &Standing) {
        let created_at = outcome.key.created_at;
        if let Some(post) = outcome.insert {
            self.inserts.push(NewRow { post, created_at, scrubbed: standing.scrubs(post) });
        }
        self.edits.extend(outcome.edit.map(|post| (post, created_at)));
        outcome.count(&mut self.counts);
    }

    pub async fn write(
        self,
        transaction: &Transaction<'_>,
        tagging: &Tagging,
    ) -> anyhow::Result<Counts> {
        if !self.removals.is_empty() {
            let (ids, sources, times): (Vec<_>, Vec<_>, Vec<_>) =
                self.removals.into_iter().collect();
            let statement = "DELETE FROM social.posts p
                 USING unnest($1::text[], $2::text[], $3::timestamptz[]) AS gone (id, source, at)
                 WHERE p.created_at = gone.at AND p.id = gone.id AND p.source = gone.source";
            transaction.execute(statement, &[&ids, &sources, &times]).await?;
        }
        enrich::insert(transaction, tagging, &self.inserts).await?;
        if !self.edits.is_empty() {
            edit(transaction, &self.edits).await?;
        }
        Ok(self.counts)
    }
}

/// Corrects the outcomes of the runs whose keys were `known`. Returns those that change anything,
/// locked, with what the database held.
async fn revisit<'a>(
    transaction: &Transaction<'_>,
    runs: &[Run<'_, '_, 'a>],
    mut known: Vec<usize>,
    outcomes: &mut [Outcome<'a>],
) -> anyhow::Result<Vec<(usize, Known)>> {
    let mut changed = Vec::new();
    // Most are plain repeats, which need no lock. The others are read again under one.
    for locking in [false, true] {
        if known.is_empty() {
            break;
        }
        let keys: Vec<Key<'_>> = known.iter().map(|&run| runs[run][0].0).collect();
        if locking {
            keys::lock(transaction, &keys).await?;
        }
        changed = known.into_iter().zip(keys::read(transaction, &keys).await?).collect();
        changed.retain(|&(run, before)| {
            outcomes[run] = outcome(runs[run], Some(before));
            outcomes[run].changes(&before)
        });
        known = changed.iter().map(|&(run, _)| run).collect();
    }
    Ok(changed)
}

fn outcome<'a>(run: Run<'_, '_, 'a>, known: Option<Known>) -> Outcome<'a> {
    Outcome::of(known, run[0].1, run[1..].iter().map(|(_, step)| *step))
}

/// Each post's steps together and in order of arrival, the posts in the order of their locks.
fn sorted_steps<'k, 'a: 'k>(
    events: &'a [Event],
    implied_deletes: &'k [Event],
    standing: &Standing,
    counts: &mut Counts,
) -> Vec<(Key<'k>, Step<'a>)> {
    let now = Utc::now();
    let mut steps = Vec::with_capacity(events.len());
    for event in implied_deletes {
        if let Event::Delete { source, id } = event {
            steps.push((Key { id, source }, Step::Delete(now)));
        }
    }
    for event in events {
        match event {
            Event::Post(post) | Event::Edit(post) => {
                let key = Key { id: &post.id, source: &post.source };
                if standing.removes(post) {
                    steps.push((key, Step::Delete(post.created_at)));
                }
                let is_edit = matches!(event, Event::Edit(_));
                steps.push((key, if is_edit { Step::Edit(post) } else { Step::Post(post) }));
                continue;
            }
            Event::Skip(what) => {
                counts.skip(what.clone());
                continue;
            }
            Event::Reject(_) => continue,
            Event::Delete { source, id } => steps.push((Key { id, source }, Step::Delete(now))),
            Event::Hide { source, id, at } => steps.push((Key { id, source }, Step::Hide(*at))),
            Event::ScrubGeo { .. } | Event::RemoveAuthor { .. } => {}
        }
        counts.notices += 1;
    }
    steps.sort_by_key(|(key, _)| *key);
    steps
}

/// Edits are rare, so the table's own trigger enriches them.
async fn edit(
    transaction: &Transaction<'_>,
    edits: &[(&Post, DateTime<Utc>)],
) -> anyhow::Result<()> {
    let (posts, times): (Vec<&Post>, Vec<DateTime<Utc>>) = edits.iter().copied().unzip();
    let (ids, sources) =
        keys::columns(posts.iter().map(|it| Key { id: &it.id, source: &it.source }));
    let (texts, langs, edited): (Vec<_>, Vec<_>, Vec<_>) =
        posts.iter().map(|post| (&post.text, &post.lang, post.edited_at)).collect();
    let statement = "UPDATE social.posts p
         SET (text, lang, edited_at) = (edit.text, edit.lang, edit.edited_at)
         FROM unnest($1::text[], $2::text[], $3::timestamptz[], $4::text[], $5::text[],
                     $6::timestamptz[]) AS edit (id, source, at, text, lang, edited_at)
         WHERE p.created_at = edit.at AND p.id = edit.id AND p.source = edit.source";
    transaction.execute(statement, &[&ids, &sources, &times, &texts, &langs, &edited]).await?;
    Ok(())
}
