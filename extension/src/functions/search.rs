//! `search`: the table's own rows, fetched from the addresses that the index gives.

use foldhash::HashMap;
use pgrx::pg_sys::{self, Datum, Oid};
use starling_index::aggregate::{Hit, MAX_ROWS, Search, Sort, row_limit, run_one};
use starling_index::filter::Filter;
use starling_index::{Error, Result};

use super::options;
use crate::needs::Needs;
use crate::pg::call::{Call, Reply, export};
use crate::pg::geometry::Spatial;
use crate::pg::relation::Relation;
use crate::pg::scan::{fetch, form_tuple};
use crate::pg::snapshot::Snapshot;
use crate::store::reading::IndexedTable;

export!(search);

/// Turns hits into rows of the searched table's type.
pub struct Fetcher {
    table: Oid,
    /// For each partition, where it has each of the table's columns.
    places: HashMap<u32, Vec<Option<usize>>>,
}

impl Fetcher {
    pub fn new(table: Oid) -> Fetcher {
        Fetcher { table, places: HashMap::default() }
    }

    pub fn row(&mut self, hit: Hit) -> Result<Datum> {
        let (table, partition) = (Relation::open(self.table), Relation::open(hit.partition.into()));
        if !partition.is_heap() {
            return Err(Error::Invalid(format!(
                "search cannot fetch rows from {}, which is not an ordinary table",
                partition.name()
            )));
        }
        let shape = table.shape();
        let places = self.places.entry(hit.partition).or_insert_with(|| {
            (0..shape.len())
                .map(|place| Some(partition.shape().column(&shape.name_at(place)?)?.place))
                .collect()
        });
        let row = fetch(&partition, hit.address, &Snapshot::of_statement(), |tuple| {
            let columns: Vec<Option<Datum>> =
                places.iter().map(|place| tuple.datum((*place)?)).collect();
            // SAFETY: a newly formed tuple is a value of its row type, once its TOAST is inlined.
            unsafe { pg_sys::HeapTupleHeaderGetDatum((*form_tuple(shape, &columns)).t_data) }
        });
        row.ok_or(Error::Corrupt("it names a row that the table does not have"))
    }
}

/// A search that is returned page by page.
struct Results {
    filter: Filter,
    sort: Sort,
    needs: Needs,
    fetcher: Fetcher,
    page: std::vec::IntoIter<Hit>,
    after: Option<Hit>,
    /// Rows that later pages may still give.
    wanted: usize,
}

impl Results {
    fn start(call: &Call) -> Result<Results> {
        // SAFETY: a plain catalog look-up, which gives the invalid OID for a type with no table.
        let table = unsafe { pg_sys::get_typ_typrelid(call.argument_type(0)) };
        if table == Oid::INVALID {
            return Err(Error::Invalid(
                "the first argument must have a table's row type, as NULL::social.posts does"
                    .into(),
            ));
        }
        let filter = options::filter(call)?;
        let near = call
            .argument(6)
            .map(|near| Spatial::declared(near.type_oid).point(near))
            .transpose()?
            .flatten();
        let (sort, needs) = options::sort(&call.required(4, "sort")?.text(), near, &filter)?;
        let wanted = match call.get::<i32>(5).map_or(i64::MAX, i64::from) {
            many @ 0.. if matches!(sort, Sort::Newest | Sort::Oldest) => many as usize,
            max_rows => row_limit(max_rows)?,
        };
        let needs = needs.and_filter(&filter);
        let mut results = Results {
            filter,
            sort,
            needs,
            fetcher: Fetcher::new(table),
            page: Default::default(),
            after: None,
            wanted,
        };
        results.turn_page()?;
        Ok(results)
    }

    fn turn_page(&mut self) -> Result<()> {
        let (table, size) = (
            IndexedTable::open(self.fetcher.table, self.needs.clone())?,
            self.wanted.min(MAX_ROWS),
        );
        let hits = run_one(
            &table,
            &self.filter,
            Search::new(&table, &self.filter, self.sort, size, self.after)?,
        )?
        .finish();
        self.wanted = if hits.len() < size { 0 } else { self.wanted - size };
        self.after = hits.last().copied();
        self.page = hits.into_iter();
        Ok(())
    }

    fn next_row(&mut self) -> Reply {
        if self.page.len() == 0 && self.wanted > 0 {
            self.turn_page()?;
        }
        self.page.next().map(|hit| self.fetcher.row(hit)).transpose()
    }
}

fn search(call: &Call) -> Reply {
    call.stream(|| Results::start(call), Results::next_row)
}
