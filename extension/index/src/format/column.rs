//! One integer for each row, packed page by page.

use serde::{Deserialize, Serialize};

use super::{Keep, Packed, Section, SectionWriter, Store, StoreWriter, Window};
use crate::Result;
use crate::row_set::take_below;

#[derive(Debug, Serialize, Deserialize)]
pub struct Column {
    section: Section,
    page_bits: u8,
}

impl Column {
    /// A column that is kept is scanned, so its pages are large; another is probed for few rows.
    pub fn write(values: impl Iterator<Item = u64>, keep: Keep, store: &mut StoreWriter) -> Column {
        let page_bits = if keep == Keep::Yes { 14 } else { 9 };
        let (mut values, mut page) = (values.peekable(), Vec::new());
        let mut section = SectionWriter::default();
        while values.peek().is_some() {
            page.clear();
            page.extend(values.by_ref().take(1 << page_bits));
            section.chunk(|out| Packed::write(page.iter().copied(), out));
        }
        Column { section: store.add(section, keep), page_bits }
    }

    pub fn reader<'a>(&self, store: &'a Store) -> ColumnReader<'a> {
        let (section, page_bits) = (self.section, self.page_bits);
        ColumnReader {
            store,
            section,
            page_bits,
            window: Window::default(),
            first: 0,
            page: Packed::default(),
        }
    }

    /// The values of `rows`, which ascend. The column's values must fit in 32 bits.
    pub fn gather(&self, store: &Store, mut rows: &[u32]) -> Result<Vec<u32>> {
        let (mut values, mut reader) = (vec![0; rows.len()], self.reader(store));
        while let Some(&row) = rows.first() {
            reader.turn_to(row)?;
            let done = values.len() - rows.len();
            let on_page = take_below(&mut rows, reader.first + (1 << self.page_bits));
            reader.page.gather(on_page, reader.first, &mut values[done..]);
        }
        Ok(values)
    }

    /// The values of all `len` rows, which must fit in 32 bits.
    pub fn read_all(&self, store: &Store, len: u32) -> Result<Vec<u32>> {
        let (mut values, mut reader) = (vec![0; len as usize], self.reader(store));
        for (page, values) in (0..).zip(values.chunks_mut(1 << self.page_bits)) {
            reader.turn_to(page << self.page_bits)?;
            reader.page.unpack(values);
        }
        Ok(values)
    }

    /// Lists, for each of `rows`, the numbers from its value up to that of the next row, each with
    /// the row's place in `rows`. Ranges are mostly short, and no branch depends on their length.
    pub fn expand(&self, store: &Store, rows: &[u32]) -> Result<(Vec<u32>, Vec<u32>)> {
        const UNROLLED: usize = 4;
        let starts = self.gather(store, rows)?;
        let ends = self.gather(store, &rows.iter().map(|row| row + 1).collect::<Vec<_>>())?;
        let total = starts.iter().zip(&ends).map(|(start, end)| (end - start) as usize).sum();
        let (mut places, mut numbers, mut len) =
            (vec![0; total + UNROLLED], vec![0; total + UNROLLED], 0);
        for (place, (mut start, end)) in (0..).zip(starts.into_iter().zip(ends)) {
            loop {
                places[len..len + UNROLLED].fill(place);
                numbers[len..len + UNROLLED].copy_from_slice(&[
                    start,
                    start + 1,
                    start + 2,
                    start + 3,
                ]);
                len += UNROLLED.min((end - start) as usize);
                start += UNROLLED as u32;
                if start >= end {
                    break;
                }
            }
        }
        places.truncate(total);
        numbers.truncate(total);
        Ok((places, numbers))
    }
}

pub struct ColumnReader<'a> {
    store: &'a Store,
    section: Section,
    page_bits: u8,
    window: Window,
    first: u32,
    page: Packed,
}

impl ColumnReader<'_> {
    #[inline]
    pub fn get(&mut self, row: u32) -> Result<u64> {
        if row.wrapping_sub(self.first) as usize >= self.page.len() {
            self.turn_to(row)?;
        }
        Ok(self.page.get((row - self.first) as usize))
    }

    fn turn_to(&mut self, row: u32) -> Result<()> {
        let page = row >> self.page_bits;
        self.page = Packed::read(&mut self.store.chunk_through(
            self.section,
            page as usize,
            &mut self.window,
        )?);
        self.first = page << self.page_bits;
        Ok(())
    }
}
