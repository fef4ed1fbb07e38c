//! Replaces several pieces of a partition with one.
//!
//! A merge holds the partition's merge lock and works under a snapshot taken after it. Writers only
//! insert pieces, so they neither wait for a merge nor conflict with one.

use pgrx::pg_sys::Oid;
use starling_index::policy::{
    MAX_WRITER_MERGE, MIN_SEGMENT_WEIGHT, background_merge, crowded_tier,
};
use starling_index::row::RowBatch;
use starling_index::segment::{Builder, Tombstones};
use starling_index::{Result, RowSet};

use super::pieces::{self, Kind, Piece, Pieces, lock_for_merging};
use super::{cache, pending};
use crate::pg::snapshot::{Snapshot, now};

/// A partition that has had no new piece for this long has its small ones merged.
const IDLE_AFTER_MICROS: i64 = 10_000_000;

/// Maintenance rewrites the segments that hold a deleted row this long after its deletion.
const PURGE_AFTER_MICROS: i64 = 3_600_000_000;

/// Or sooner, when a partition has this many tombstones and they are a twentieth of its rows.
const PURGE_ABOVE: u64 = 1000;

enum Merge<'a> {
    /// The pieces, and the heaviest batch of tombstones that is worth applying to them.
    Rows(Vec<&'a Piece>, u32),
    Tombstones(Vec<&'a Piece>),
}

/// The small merges that keep a partition in few pieces with no maintenance. They never fail the
/// writer: a damaged piece is left for `verify` and `reindex`.
pub fn after_write(pieces: &Pieces, partition: Oid) {
    while step(pieces, partition, |all| Ok(writer_merge(all))) == Ok(true) {}
}

/// Does one merge, and says whether there was one.
pub fn in_background(pieces: &Pieces, partition: Oid) -> Result<bool> {
    step(pieces, partition, |all| {
        let mut rows: Vec<&Piece> = all.iter().filter(|piece| piece.has_rows()).collect();
        rows.sort_by_key(|piece| piece.span.first);
        let is_busy = rows.iter().any(|piece| piece.since > now() - IDLE_AFTER_MICROS);
        match choose(&rows, |weights| background_merge(weights, is_busy)) {
            Some(chosen) => Ok(Some(Merge::Rows(chosen, u32::MAX))),
            None => Ok(purge(all, &rows)?.or_else(|| writer_merge(all))),
        }
    })
}

fn step(
    pieces: &Pieces,
    partition: Oid,
    plan: impl Fn(&[Piece]) -> Result<Option<Merge>>,
) -> Result<bool> {
    // The lock lasts for the transaction, so it is taken only when there seems to be work.
    let snapshot = Snapshot::latest();
    if plan(&pieces.list(partition, &snapshot)?)?.is_none() || !lock_for_merging(partition, false) {
        return Ok(false);
    }
    let snapshot = Snapshot::latest();
    let all = pieces.list(partition, &snapshot)?;
    let (old, new) = match plan(&all)? {
        None => return Ok(false),
        Some(Merge::Tombstones(chosen)) => (chosen.clone(), vec![merge_tombstones(&chosen)?]),
        Some(Merge::Rows(chosen, heaviest)) => {
            let span = pieces::span(&chosen);
            merge_rows(
                chosen,
                all.iter().filter(|piece| piece.concerns(span) && piece.weight <= heaviest),
            )?
        }
    };
    // All that can fail short of an abort is done, so a merge is never left half made.
    old.into_iter().for_each(|piece| pieces.delete(piece));
    new.into_iter()
        .filter(|piece| piece.rows > 0)
        .for_each(|piece| pieces.insert(partition, piece));
    pending::rewrote(partition);
    Ok(true)
}

fn choose<'a>(
    pieces: &[&'a Piece],
    policy: impl Fn(&[u32]) -> Option<Vec<usize>>,
) -> Option<Vec<&'a Piece>> {
    let weights: Vec<u32> = pieces.iter().map(|piece| piece.weight).collect();
    Some(policy(&weights)?.into_iter().map(|place| pieces[place]).collect())
}

fn writer_merge(all: &[Piece]) -> Option<Merge<'_>> {
    let crowded = |is_wanted: fn(&&Piece) -> bool| {
        choose(&all.iter().filter(is_wanted).collect::<Vec<_>>(), |weights| {
            crowded_tier(weights, MAX_WRITER_MERGE)
        })
    };
    match crowded(|piece| piece.has_rows()) {
        Some(chosen) => {
            Some(Merge::Rows(chosen.clone(), chosen.iter().map(|piece| piece.weight).sum()))
        }
        None => crowded(|piece| piece.kind == Kind::Tombstones).map(Merge::Tombstones),
    }
}

/// A piece that has a row whose tombstone is due.
fn purge<'a>(all: &'a [Piece], with_rows: &[&'a Piece]) -> Result<Option<Merge<'a>>> {
    let total = |pieces: &[&Piece]| pieces.iter().map(|piece| u64::from(piece.rows)).sum::<u64>();
    let mut due: Vec<&Piece> = all.iter().filter(|piece| piece.kind == Kind::Tombstones).collect();
    if total(&due) < PURGE_ABOVE.max(total(with_rows) / 20) {
        due.retain(|piece| piece.since < now() - PURGE_AFTER_MICROS);
    }
    for batch in due {
        let tombstones = batch.tombstones()?;
        for &piece in with_rows.iter().filter(|piece| batch.concerns(piece.span)) {
            if !tombstones.apply(&pieces::open(&[piece])?)?.0.is_empty() {
                return Ok(Some(Merge::Rows(vec![piece], u32::MAX)));
            }
        }
    }
    Ok(None)
}

fn merge_tombstones(chosen: &[&Piece]) -> Result<Piece> {
    let mut all = Vec::new();
    for piece in chosen {
        all.extend(piece.tombstones()?.into_vec());
    }
    Ok(Piece::of_tombstones(&Tombstones::new(all)).dating_from(earliest(chosen)))
}

fn earliest(pieces: &[&Piece]) -> i64 {
    pieces.iter().map(|piece| piece.since).fold(now(), i64::min)
}

/// The pieces to delete and to insert: the rows without those that are cancelled, and the
/// tombstones without those that did the cancelling.
fn merge_rows<'a>(
    mut chosen: Vec<&'a Piece>,
    tombstones: impl Iterator<Item = &'a Piece>,
) -> Result<(Vec<&'a Piece>, Vec<Piece>)> {
    let weight: u32 = chosen.iter().map(|piece| piece.weight).sum();
    let since = earliest(&chosen);
    let (plain, segments): (Vec<&Piece>, Vec<&Piece>) =
        chosen.iter().partition(|piece| piece.kind == Kind::Rows);
    if segments.is_empty() && plain.len() > 1 && weight < MIN_SEGMENT_WEIGHT {
        let mut batch = RowBatch::default();
        for piece in plain {
            batch.append(&piece.rows()?);
        }
        return Ok((chosen, vec![Piece::of_plain_rows(&batch).dating_from(since)]));
    }
    cache::make_room_to_build(weight);

    let mut sources = Vec::new();
    for group in segments.chunks(1).chain([plain.as_slice()]).filter(|group| !group.is_empty()) {
        let segment = pieces::open(group)?;
        sources.push((RowSet::all(segment.rows()), segment));
    }
    let mut new = Vec::new();
    for piece in tombstones {
        let mut left = piece.tombstones()?;
        for (live, segment) in &mut sources {
            let cancelled;
            (cancelled, left) = left.apply(segment)?;
            cancelled.into_iter().for_each(|row| live.remove(row));
        }
        if left.len() < piece.rows {
            chosen.push(piece);
            new.push(Piece::of_tombstones(&left).dating_from(piece.since));
        }
    }
    let mut builder = Builder::default();
    for (live, segment) in sources {
        builder.absorb(&segment, &live)?;
    }
    new.push(Piece::of_segment(builder).dating_from(since));
    Ok((chosen, new))
}
