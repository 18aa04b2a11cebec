//! qtrk's trace files: text with a second file for the frames' info, or binary of version 3.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use crate::qtrk::records::JobResult;

const BINARY_VERSION: i32 = 3;
const LINE_END: &str = if cfg!(windows) { "\r\n" } else { "\n" };

/// One frame as it is written.
pub struct Row {
    pub frame: u32,
    pub time: f64,
    pub info: Vec<f32>,
    pub results: Vec<JobResult>,
}

pub struct TraceFiles {
    pub trace: Option<PathBuf>,
    pub info: Option<PathBuf>,
    /// One for each column of info.
    pub names: Vec<Vec<u8>>,
    pub is_binary: bool,
}

impl TraceFiles {
    /// Deletes both files, and writes a binary trace's header.
    pub fn start(&self, beads: usize) -> io::Result<()> {
        // A device such as /dev/null stays.
        for path in [&self.trace, &self.info].into_iter().flatten().filter(|path| path.is_file()) {
            fs::remove_file(path)?;
        }
        let Some(path) = self.trace.as_ref().filter(|_| self.is_binary) else { return Ok(()) };
        let names: Vec<u8> = self.names.iter().flat_map(|name| name.iter().copied().chain([0])).collect();
        let header = [
            BINARY_VERSION,
            beads as i32,
            self.names.len() as i32,
            (size_of::<[i32; 4]>() + names.len()) as i32,
        ];
        fs::write(path, [header.map(i32::to_le_bytes).as_flattened(), &names].concat())
    }

    /// After a failure both files are as they were, so that the rows can be written again.
    pub fn append(&self, rows: &[Row]) -> io::Result<()> {
        let parts = match self.is_binary {
            true => vec![(&self.trace, binary(rows))],
            false => {
                vec![(&self.trace, text(rows, positions)), (&self.info, text(rows, |row| row.info.clone()))]
            }
        };
        let mut touched = Vec::new();
        let mut append = |path: &Path, bytes: &[u8]| {
            let mut file = File::options().append(true).create(true).open(path)?;
            touched.push((path.to_owned(), file.metadata()?.len()));
            file.write_all(bytes)
        };
        let outcome = parts
            .iter()
            .try_for_each(|(path, bytes)| path.as_ref().map_or(Ok(()), |path| append(path, bytes)));
        if outcome.is_err() {
            for (path, len) in touched {
                // The first error is the one to report.
                _ = File::options().write(true).open(path).and_then(|file| file.set_len(len));
            }
        }
        outcome
    }
}

fn positions(row: &Row) -> Vec<f32> {
    row.results.iter().flat_map(|result| result.position).collect()
}

/// Every field is followed by a tab, the last one too.
fn text(rows: &[Row], values_of: impl Fn(&Row) -> Vec<f32>) -> Vec<u8> {
    let mut text = String::new();
    for row in rows {
        // Writing to a string cannot fail.
        _ = write!(text, "{}\t{:.6}\t", row.frame, row.time);
        values_of(row).iter().for_each(|value| _ = write!(text, "{value:.7}\t"));
        text.push_str(LINE_END);
    }
    text.into_bytes()
}

fn binary(rows: &[Row]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for row in rows {
        bytes.extend(row.frame.to_le_bytes());
        bytes.extend(row.time.to_le_bytes());
        bytes.extend(row.info.iter().chain(&positions(row)).flat_map(|value| value.to_le_bytes()));
        bytes.extend(row.results.iter().flat_map(|result| result.error.to_le_bytes()));
        bytes.extend(row.results.iter().flat_map(|result| result.mean.to_le_bytes()));
    }
    bytes
}
