//! A text file that holds whole rows at every moment.
//!
//! A write that a kill or a full disk cuts short ends on a page of the file. So a row ends wherever a page does:
//! rows are lengthened to fit with zeros after a decimal fraction, and only whole pages are written until the end.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use crate::Result;
use crate::error::ensure;
use crate::io::output::PartialFile;

const PAGE_BYTES: usize = 4096;

#[derive(Debug)]
pub(super) struct RowFile {
    pub partial: PartialFile,
    failed: bool,
    /// Whole pages that are not written yet, then the rows of the open page.
    pending: Vec<u8>,
    /// The places in the open page that can take a zero.
    fraction_ends: Vec<usize>,
}

impl RowFile {
    pub fn create(path: &Path, header: &str) -> Result<Self> {
        let partial = PartialFile::create(path)?;
        Ok(Self { partial, failed: false, pending: header.into(), fraction_ends: Vec::new() })
    }

    /// Adds the row that `format` appends, of at most a quarter of a page. It returns where a fraction ends.
    #[inline]
    pub fn push(&mut self, format: impl FnOnce(&mut Vec<u8>) -> usize) {
        let row_start = self.pending.len();
        let mut fraction_end = format(&mut self.pending);
        let page_end = row_start.next_multiple_of(PAGE_BYTES);
        if self.pending.len() > page_end {
            self.insert_zeros(page_end - row_start);
            fraction_end += page_end - row_start;
        }
        self.fraction_ends.push(fraction_end);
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

    /// Writes the whole pages.
    pub fn flush(&mut self) -> Result<()> {
        let size_bytes = self.pending.len().saturating_sub(1) / PAGE_BYTES * PAGE_BYTES;
        self.write(size_bytes)?;
        self.fraction_ends.iter_mut().for_each(|place| *place -= size_bytes);
        Ok(())
    }

    fn write(&mut self, size_bytes: usize) -> Result<()> {
        ensure!(!self.failed, Io, "an earlier write failed");
        let (pages, is_file) = (&self.pending[..size_bytes], self.partial.paths().is_some());
        let PartialFile { file, keep, .. } = &mut self.partial;
        let written = if is_file { write_pages(file, pages) } else { file.write_all(pages) };
        self.failed = written.is_err();
        *keep = *keep || file.metadata().is_ok_and(|metadata| metadata.len() > 0);
        written?;
        self.pending.drain(..size_bytes);
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        self.fraction_ends.clear();
        self.write(self.pending.len())?;
        self.partial.commit()
    }

    /// Writes what rows it can, and leaves the file unfinished.
    pub fn abandon(&mut self) {
        if !self.fraction_ends.is_empty() {
            self.write(self.pending.len()).ok();
        }
    }
}

/// `write_all`, but a write that stops within a page is taken back at once: the next may end the process.
fn write_pages(file: &mut File, mut pages: &[u8]) -> io::Result<()> {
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
