//! Reading a trace back.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::{COLUMNS, CORRECTED_COLUMNS, DIAGNOSTIC_COLUMNS, ERROR_Z_COLUMN, REASON_COLUMN};
use crate::Result;
use crate::error::{ensure, error};
use crate::tracking::Localization;

const MAX_LINE_BYTES: u64 = 1 << 16;

/// One bead in one frame of a trace.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TraceRow {
    /// The frame's number.
    pub frame: u64,
    /// What the tracker found.
    pub localization: Localization,
    /// x, y and z less the drift, if the trace has them.
    pub corrected: Option<[f64; 3]>,
}

/// The rows of a trace that a [`TraceWriter`](super::TraceWriter) wrote, one at a time. It ends after an error.
///
/// Columns are found by their names, and others are passed over.
#[derive(Debug)]
pub struct TraceReader {
    path: PathBuf,
    file: BufReader<File>,
    line_number: u64,
    line: Vec<u8>,
    headings: Vec<String>,
    failed: bool,
}

impl TraceReader {
    /// Reads the header.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let open = || {
            let file = BufReader::new(File::open(path)?);
            let mut reader = Self {
                path: path.into(),
                file,
                line_number: 0,
                line: Vec::new(),
                headings: Vec::new(),
                failed: false,
            };
            reader.next_line()?;
            let headings: Vec<_> =
                cells(&String::from_utf8_lossy(&reader.line)).map(str::to_lowercase).collect();
            let is_trace = COLUMNS.iter().all(|name| headings.iter().any(|heading| heading == name));
            ensure!(
                is_trace,
                Malformed,
                "this is not a trace: its first line must name the columns {}",
                COLUMNS.join(",")
            );
            Ok(Self { headings, ..reader })
        };
        open().map_err(|error| error.context(path.display()))
    }

    /// Reads on to a line that is not empty, and says whether there is one.
    fn next_line(&mut self) -> Result<bool> {
        loop {
            self.line.clear();
            self.line_number += 1;
            let length = (&mut self.file).take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line)?;
            ensure!(
                (length as u64) < MAX_LINE_BYTES,
                Malformed,
                "the line is longer than {MAX_LINE_BYTES} bytes"
            );
            if length == 0 || !self.line.iter().all(|byte| b", \r\n".contains(byte)) {
                return Ok(length > 0);
            }
        }
    }

    fn parse_row(&self) -> Result<TraceRow> {
        let line = String::from_utf8_lossy(&self.line);
        let row = Cells { headings: &self.headings, cells: cells(&line).collect() };
        let (count, expected) = (row.cells.len(), self.headings.len());
        ensure!(count == expected, Malformed, "it has {count} values, but the header has {expected}");
        let [frame, bead, x, y, z, status, quality] = COLUMNS;
        let [error_px, z_mismatch, iterations] = DIAGNOSTIC_COLUMNS;
        let mut localization =
            Localization::new(row.value(bead)?, row.position([x, y, z])?, row.value(status)?);
        localization.quality = row.value(quality)?;
        if row.has(DIAGNOSTIC_COLUMNS) {
            localization.error_px = row.value(error_px)?;
            localization.z_mismatch = row.value(z_mismatch)?;
            localization.iterations = row.value(iterations)?;
        }
        if row.has([ERROR_Z_COLUMN]) {
            localization.error_z = row.value(ERROR_Z_COLUMN)?;
        }
        if !row.cell(REASON_COLUMN).is_empty() {
            localization.reasons = row.value(REASON_COLUMN)?;
        }
        let corrected = row.has(CORRECTED_COLUMNS).then(|| row.position(CORRECTED_COLUMNS)).transpose()?;
        Ok(TraceRow { frame: row.value(frame)?, localization, corrected })
    }
}

impl Iterator for TraceReader {
    type Item = Result<TraceRow>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        let row =
            self.next_line().and_then(|found| found.then(|| self.parse_row()).transpose()).transpose()?;
        self.failed = row.is_err();
        Some(row.map_err(|error| {
            error.context(format_args!("{}: line {}", self.path.display(), self.line_number))
        }))
    }
}

fn cells(line: &str) -> impl Iterator<Item = &str> {
    line.split(',').map(|cell| cell.trim_matches(['\u{feff}', '"', ' ', '\r', '\n']))
}

struct Cells<'a> {
    headings: &'a [String],
    cells: Vec<&'a str>,
}

impl Cells<'_> {
    fn has<const N: usize>(&self, names: [&str; N]) -> bool {
        names.iter().all(|name| self.headings.iter().any(|heading| heading == name))
    }

    /// Empty if there is no such column.
    fn cell(&self, name: &str) -> &str {
        self.headings.iter().position(|heading| heading == name).map_or("", |column| self.cells[column])
    }

    /// An empty cell, as pandas writes it, is NaN.
    fn value<T: FromStr>(&self, name: &str) -> Result<T> {
        let cell = self.cell(name);
        let text = if cell.is_empty() { "nan" } else { cell };
        text.parse().map_err(|_| error!(Malformed, "{cell:.40?} is not a valid {name}"))
    }

    fn position(&self, [x, y, z]: [&str; 3]) -> Result<[f64; 3]> {
        Ok([self.value(x)?, self.value(y)?, self.value(z)?])
    }
}
