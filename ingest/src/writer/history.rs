//! What a run of events does to one post. Nothing here touches the database.
//!
//! The rules make order and repetition harmless: a delete is final, the latest version wins, and
//! a hide yields only to a later version.

use chrono::{DateTime, Utc};

use super::Counts;
use crate::post::Post;

type Time = DateTime<Utc>;

/// A row of `social.post_keys`, less the key itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KeyState {
    pub created_at: Time,
    pub hidden_at: Option<Time>,
    pub deleted: bool,
}

/// The version of a post that `social.posts` holds.
#[derive(Clone, Copy)]
pub struct Version {
    pub edited_at: Option<Time>,
}

/// What the database holds on a post.
#[derive(Clone, Copy)]
pub struct Known {
    pub key: KeyState,
    pub row: Option<Version>,
}

#[derive(Clone, Copy)]
pub enum Step<'a> {
    Post(&'a Post),
    Edit(&'a Post),
    Hide(Time),
    /// The time stands in for that of a post that was never seen.
    Delete(Time),
}

/// The changes to make, in this order: remove the stored row, insert one, edit it.
pub struct Outcome<'a> {
    pub key: KeyState,
    pub remove: bool,
    pub insert: Option<&'a Post>,
    pub edit: Option<&'a Post>,
    row: Option<Version>,
    stored: u32,
    duplicate: u32,
    edited: u32,
    deleted: u32,
    withdrawn: u32,
}

impl<'a> Outcome<'a> {
    /// `first` and `rest` are the post's steps, in order of arrival.
    pub fn of(known: Option<Known>, first: Step<'a>, rest: impl Iterator<Item = Step<'a>>) -> Self {
        let created_at = match first {
            Step::Post(post) | Step::Edit(post) => post.created_at,
            Step::Hide(at) | Step::Delete(at) => at,
        };
        let new_key = KeyState { created_at, hidden_at: None, deleted: false };
        let mut outcome = Self {
            key: known.map_or(new_key, |known| known.key),
            row: known.and_then(|known| known.row),
            remove: false,
            insert: None,
            edit: None,
            stored: 0,
            duplicate: 0,
            edited: 0,
            deleted: 0,
            withdrawn: 0,
        };
        std::iter::once(first).chain(rest).for_each(|step| outcome.take(step));
        outcome
    }

    fn take(&mut self, step: Step<'a>) {
        match (step, self.row) {
            (Step::Post(post) | Step::Edit(post), None) => self.arrive(post),
            (Step::Edit(post), Some(row)) if post.edited_at > row.edited_at => {
                self.edit = Some(post);
                self.row = Some(Version { edited_at: post.edited_at });
                self.edited += 1;
            }
            (Step::Post(_) | Step::Edit(_), Some(_)) => self.duplicate += 1,
            (Step::Hide(at), row) => {
                self.key.hidden_at = self.key.hidden_at.max(Some(at));
                if row.is_some_and(|row| row.edited_at <= Some(at)) {
                    self.withdraw();
                }
            }
            (Step::Delete(_), row) => {
                self.key.deleted = true;
                if row.is_some() {
                    self.withdraw();
                }
            }
        }
    }

    fn arrive(&mut self, post: &'a Post) {
        if self.key.deleted {
            self.withdrawn += 1;
            return;
        }
        let hidden_at = self.key.hidden_at;
        // The version that undoes a hide may carry its own time in place of the post's.
        self.key.created_at = match hidden_at {
            Some(_) => self.key.created_at.min(post.created_at),
            None => post.created_at,
        };
        if hidden_at.is_some() && post.edited_at <= hidden_at {
            self.withdrawn += 1;
            return;
        }
        self.insert = Some(post);
        self.row = Some(Version { edited_at: post.edited_at });
        self.stored += 1;
    }

    fn withdraw(&mut self) {
        self.remove |= self.insert.take().is_none();
        self.edit = None;
        self.row = None;
        self.deleted += 1;
    }

    pub fn changes(&self, known: &Known) -> bool {
        self.key != known.key || self.remove || self.insert.is_some() || self.edit.is_some()
    }

    pub fn count(&self, counts: &mut Counts) {
        counts.stored += u64::from(self.stored);
        counts.duplicate += u64::from(self.duplicate);
        counts.edited += u64::from(self.edited);
        counts.deleted += u64::from(self.deleted);
        for _ in 0..self.withdrawn {
            counts.skip("deleted or hidden post".into());
        }
    }
}
