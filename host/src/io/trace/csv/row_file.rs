//! A text file that holds whole rows at every moment.
//!
//! A write that a kill or a full disk cuts short ends on a page of the file. So a row ends wherever a page does:
//! rows are lengthened to fit with zeros after a decimal fraction, and only whole pages are written until the end.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

use super::text::{Lines, header};
use crate::Result;
use crate::io::output::PartialFile;
use crate::io::trace::batch::Batch;

const PAGE_BYTES: usize = 4096;

#[derive(Debug)]
pub(in crate::io::trace) struct RowFile {
    pub has_rows: bool,
    /// Whole pages that are not written yet, then the rows of the open page.
    pending: Vec<u8>,
    /// The places in the open page that can take a zero.
    fraction_ends: Vec<usize>,
}

impl RowFile {
    /// For the columns of `batch`, which has a quality with decimals, and rows of less than half a page.
    pub fn new(batch: &Batch) -> Self {
        Self { has_rows: false, pending: header(batch), fraction_ends: Vec::new() }
    }

    /// Takes the rows out of `batch`, and writes the whole pages.
    pub fn write_pages(&mut self, batch: &mut Batch, partial: &mut PartialFile) -> Result<()> {
        self.take_rows(batch);
        let size_bytes = self.pending.len().saturating_sub(1) / PAGE_BYTES * PAGE_BYTES;
        self.write(size_bytes, partial)?;
        self.fraction_ends.retain(|&place| place > size_bytes);
        self.fraction_ends.iter_mut().for_each(|place| *place -= size_bytes);
        Ok(())
    }

    /// Likewise, with the open page. Nothing can follow it.
    pub fn write_rest(&mut self, batch: &mut Batch, partial: &mut PartialFile) -> Result<()> {
        self.take_rows(batch);
        self.write(self.pending.len(), partial)
    }

    fn take_rows(&mut self, batch: &mut Batch) {
        let mut lines = Lines::of(batch);
        for row in 0..batch.len() {
            let row_start = self.pending.len();
            let mut fraction_end = lines.append(row, &mut self.pending);
            let page_end = row_start.next_multiple_of(PAGE_BYTES);
            // Only a header that fills most of a page leaves no row to lengthen.
            if self.pending.len() > page_end && !self.fraction_ends.is_empty() {
                self.insert_zeros(page_end - row_start);
                fraction_end += page_end - row_start;
            }
            self.fraction_ends.push(fraction_end);
            self.has_rows = true;
        }
        batch.truncate(0);
    }

    /// Closes the open page by spreading `count` zeros over its last rows.
    fn insert_zeros(&mut self, mut count: usize) {
        let mut end = self.pending.len();
        self.pending.resize(end + count, 0);
        while let Some(place) = self.fraction_ends.pop() {
            let here = count.div_ceil(self.fraction_ends.len() + 1);
            self.pending.copy_within(place..end, place + count);
            self.pending[place + count - here..place + count].fill(b'0');
            (count, end) = (count - here, place);
        }
    }

    fn write(&mut self, size_bytes: usize, partial: &mut PartialFile) -> Result<()> {
        let pages = &self.pending[..size_bytes];
        if partial.paths().is_some() {
            write_untorn(&mut partial.file, pages)
        } else {
            partial.file.write_all(pages)
        }?;
        self.pending.drain(..size_bytes);
        Ok(())
    }
}

/// `write_all`, but a write that stops within a page is taken back at once: the next may end the process.
fn write_untorn(file: &mut File, mut pages: &[u8]) -> io::Result<()> {
    while !pages.is_empty() {
        let written = match file.write(pages) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
            written => written?,
        };
        let torn = if written < pages.len() { written % PAGE_BYTES } else { 0 };
        if torn > 0 {
            let end = file.seek(SeekFrom::Current(-(torn as i64)))?;
            file.set_len(end)?;
        }
        if written == torn {
            return Err(io::Error::new(
                io::ErrorKind::StorageFull,
                "the disk is full, or the file may not grow",
            ));
        }
        pages = &pages[written - torn..];
    }
    Ok(())
}
