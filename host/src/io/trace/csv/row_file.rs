//! A text file to which rows are added.

use std::io::Write;

use super::text::{Lines, header};
use crate::Result;
use crate::io::output::PartialFile;
use crate::io::trace::batch::RowBatch;

#[derive(Debug)]
pub(in crate::io::trace) struct RowFile {
    pub has_rows: bool,
    /// What is written next: at first the header, and later nothing but room.
    text: Vec<u8>,
    written_bytes: u64,
}

impl RowFile {
    /// For the columns of `batch`.
    pub fn new(batch: &RowBatch) -> Self {
        Self { has_rows: false, text: header(batch), written_bytes: 0 }
    }

    /// Takes the rows out of `batch`, and writes them. If the disk takes only some, a file ends with the last whole one.
    pub fn write(&mut self, batch: &mut RowBatch, partial: &mut PartialFile) -> Result<()> {
        let mut lines = Lines::of(batch);
        (0..batch.len()).for_each(|row| lines.append(row, &mut self.text));
        self.has_rows |= batch.len() > 0;
        batch.truncate(0);
        if let Err(cause) = partial.file.write_all(&self.text) {
            if partial.paths().is_some() {
                // The first error is the one to report.
                self.drop_half_row(partial).ok();
            }
            return Err(cause.into());
        }
        self.written_bytes += self.text.len() as u64;
        self.text.clear();
        Ok(())
    }

    fn drop_half_row(&self, partial: &PartialFile) -> std::io::Result<()> {
        let taken_bytes = partial.file.metadata()?.len().saturating_sub(self.written_bytes);
        let taken = self.text.get(..taken_bytes as usize).unwrap_or(&self.text);
        let whole_bytes = taken.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        partial.file.set_len(self.written_bytes + whole_bytes as u64)
    }
}
