//! Compares a partition's index with its rows, and reports on its state.

use starling_index::segment::Builder;
use starling_index::{Result, RowSet, Source};

use super::build::read_rows;
use super::cache;
use super::pieces::{self, Kind, Piece, Pieces};
use super::reading::{SCAN_WEIGHT, groups, trusted_pieces};
use super::stamp::Stamp;
use crate::definition::Definition;
use crate::pg::relation::Relation;
use crate::pg::snapshot::Snapshot;

/// Some rows, by their number and a hash of all that is indexed of them.
#[derive(Default, PartialEq)]
struct Digest {
    rows: u64,
    hash: u128,
}

impl Digest {
    fn add(&mut self, builder: &Builder) {
        self.rows += u64::from(builder.rows());
        self.hash = self.hash.wrapping_add(builder.digest());
    }
}

/// What is wrong with a partition's index, if anything.
pub fn fault(pieces: &Pieces, partition: &Relation, definition: &Definition) -> Option<String> {
    compare(pieces, partition, definition)
        .unwrap_or_else(|damage| Some(format!("{damage}; reindex mends it")))
}

fn compare(
    pieces: &Pieces,
    partition: &Relation,
    definition: &Definition,
) -> Result<Option<String>> {
    let (snapshot, reader) = (Snapshot::of_statement(), definition.reader(partition.shape())?);
    if Stamp::of(partition, definition).is_none() {
        let causes =
            "its trigger is missing or not set to ALWAYS, or it is not an ordinary logged table";
        return Ok(Some(format!("it is answered from the table, because {causes}")));
    }
    let Some(all) = trusted_pieces(pieces, partition, definition, &snapshot)? else {
        return Ok(Some(
            "it is answered from the table until maintain() has built its index".into(),
        ));
    };

    let (mut in_index, mut cancelled) = (Digest::default(), 0);
    let tombstones: Vec<&Piece> =
        all.iter().filter(|piece| piece.kind == Kind::Tombstones).collect();
    for group in groups(&all) {
        // Not through the cache, which would hide damage to what is stored.
        let segment = pieces::open(&group)?;
        segment.check()?;
        let span = pieces::span(&group);
        if span != segment.span() {
            return Ok(Some("a segment is filed under the wrong times; reindex mends it".into()));
        }
        let mut live = RowSet::all(segment.rows());
        for piece in tombstones.iter().filter(|piece| piece.concerns(span)) {
            piece.tombstones()?.apply(&segment)?.0.into_iter().for_each(|row| live.remove(row));
        }
        cancelled += u64::from(segment.rows() - live.len());
        cache::make_room_to_build(segment.rows());
        let mut builder = Builder::default();
        builder.absorb(&segment, &live)?;
        in_index.add(&builder);
    }
    let mut in_table = Digest::default();
    read_rows(partition, &reader, &snapshot, None, SCAN_WEIGHT, |builder| {
        in_table.add(&builder);
        Ok(())
    })?;

    let unused =
        tombstones.iter().map(|piece| u64::from(piece.rows)).sum::<u64>().abs_diff(cancelled);
    let fault = if in_index.rows != in_table.rows {
        format!("the index has {} rows and the table {}", in_index.rows, in_table.rows)
    } else if in_index != in_table {
        "some rows differ between the index and the table".into()
    } else if unused > 0 {
        format!("{unused} tombstones cancel no row")
    } else {
        return Ok(None);
    };
    Ok(Some(fault + "; reindex mends it"))
}

pub struct Status {
    pub is_built: bool,
    pub segments: i64,
    pub rows: i64,
    pub tombstones: i64,
    pub bytes: i64,
}

/// The partition's stored pieces, in figures.
pub fn status(pieces: &Pieces, partition: &Relation, definition: &Definition) -> Result<Status> {
    let all = pieces.list(partition.oid(), &Snapshot::of_statement())?;
    let rows = |is_wanted: fn(&&Piece) -> bool| {
        all.iter().filter(is_wanted).map(|piece| i64::from(piece.rows)).sum()
    };
    let tombstones = rows(|piece| piece.kind == Kind::Tombstones);
    Ok(Status {
        is_built: Stamp::of(partition, definition).is_some_and(|stamp| stamp.is_on(&all)),
        segments: all.iter().filter(|piece| piece.has_rows()).count() as i64,
        rows: rows(|piece| piece.has_rows()) - tombstones,
        tombstones,
        bytes: all.iter().map(|piece| piece.data.size() as i64).sum(),
    })
}
