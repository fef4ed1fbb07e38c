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
        let mut values = Vec::with_capacity(rows.len());
        let mut reader = self.reader(store);
        while let Some(&row) = rows.first() {
            reader.turn_to(row)?;
            let ColumnReader { first, page, .. } = &reader;
            let on_page = take_below(&mut rows, first + (1 << self.page_bits));
            values.extend(on_page.iter().map(|row| page.get((row - first) as usize) as u32));
        }
        Ok(values)
    }

    /// The values of all `len` rows, which must fit in 32 bits.
    pub fn read_all(&self, store: &Store, len: u32) -> Result<Vec<u32>> {
        let mut values = Vec::with_capacity(len as usize);
        let mut reader = self.reader(store);
        for first in (0..len).step_by(1 << self.page_bits) {
            reader.turn_to(first)?;
            values.extend(reader.page.iter().map(|value| value as u32));
        }
        Ok(values)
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
