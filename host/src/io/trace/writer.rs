//! Writing a trace as it is tracked.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::row_file::RowFile;
use super::{COLUMNS, CORRECTED_COLUMNS, DIAGNOSTIC_COLUMNS, ERROR_Z_COLUMN, REASON_COLUMN, TraceSettings};
use crate::io::write_atomically;
use crate::tracking::Localization;
use crate::{Error, Result};

const POSITION_DECIMALS: usize = 5;
const QUALITY_DECIMALS: usize = 3;
/// The unit of z can be anything, so it gets this many significant digits.
const Z_DIGITS: usize = 8;
const ERROR_Z_DIGITS: usize = 5;

/// Writes a trace that survives a crash, a kill or a full disk.
///
/// Until [`finish`](Self::finish), the rows go to `PATH.partial`, which always ends with a whole row, and an older
/// trace stays as it is. To that end `quality` has one more trailing zero in some rows.
///
/// ```
/// use beadvox::io::{TraceReader, TraceSettings, TraceWriter};
/// use beadvox::tracking::{Localization, Settings, Status};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("trace.csv");
/// let mut trace = TraceWriter::create(&path, &TraceSettings::new(Settings::new(64, 64)))?;
/// trace.push(0, &[Localization::new(7, [31.5, 30.25, f64::NAN], Status::OK)], None);
/// trace.flush()?;
/// trace.finish()?;
/// assert_eq!(TraceReader::open(&path)?.next().unwrap()?.localization.y, 30.25);
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Debug)]
pub struct TraceWriter {
    path: PathBuf,
    rows: RowFile,
    corrected: bool,
    diagnostics: bool,
}

impl TraceWriter {
    /// Starts a trace, and stores `settings` [beside](TraceSettings::path_beside) it unless it is a pipe.
    pub fn create(path: impl AsRef<Path>, settings: &TraceSettings) -> Result<Self> {
        let path = path.as_ref();
        let (corrected, diagnostics) = (!settings.references.is_empty(), settings.diagnostics);
        let mut columns = COLUMNS.to_vec();
        if corrected {
            columns.extend(CORRECTED_COLUMNS);
        }
        if diagnostics {
            columns.extend(DIAGNOSTIC_COLUMNS.into_iter().chain([ERROR_Z_COLUMN, REASON_COLUMN]));
        }
        let header = columns.join(",") + "\n";
        let rows = RowFile::create(path, &header).map_err(|error| cannot_write(path, error))?;
        let writer = Self { path: path.into(), rows, corrected, diagnostics };
        writer
            .partial_path()
            .map_or(Ok(()), |partial| settings.write(TraceSettings::path_beside(partial)))?;
        Ok(writer)
    }

    /// Where the rows are until the trace is finished, unless they go straight to a pipe or a device.
    pub fn partial_path(&self) -> Option<&Path> {
        self.rows.partial.paths().map(|(partial, _)| partial)
    }

    /// Adds the rows of one frame. `drift` counts only if the settings have references.
    pub fn push(&mut self, frame: u64, localizations: &[Localization], drift: Option<[f64; 3]>) {
        let mut digits = itoa::Buffer::new();
        let frame = digits.format(frame).as_bytes();
        let drift = self.corrected.then(|| drift.unwrap_or([f64::NAN; 3]));
        for localization in localizations {
            let &Localization { x, y, z, bead, status, quality, .. } = localization;
            self.rows.push(|row| {
                row.extend_from_slice(frame);
                push_integer(row, bead);
                push_position(row, [x, y, z]);
                match status.is_ok() {
                    true => row.extend_from_slice(b",ok"),
                    false => write!(row, ",{status}").expect("a vector takes any text"),
                }
                push_fixed(
                    row,
                    if quality.is_nan() { 0.0 } else { quality.clamp(0.0, 1.0).into() },
                    QUALITY_DECIMALS,
                );
                let fraction_end = row.len();
                if let Some([dx, dy, dz]) = drift {
                    push_position(row, [x - dx, y - dy, z - dz]);
                }
                if self.diagnostics {
                    push_diagnostics(row, localization);
                }
                row.push(b'\n');
                fraction_end
            });
        }
    }

    /// Hands the rows to the operating system, but for at most the last 4 KiB. Call it after every few frames.
    pub fn flush(&mut self) -> Result<()> {
        self.rows.flush().map_err(|error| cannot_write(&self.path, error))
    }

    /// Writes the last rows, and puts the trace and its settings in the place of any older ones.
    pub fn finish(mut self) -> Result<()> {
        let settings = self
            .rows
            .partial
            .paths()
            .map(|(partial, target)| [partial, target].map(TraceSettings::path_beside));
        self.rows.finish().map_err(|error| cannot_write(&self.path, error))?;
        settings.map_or(Ok(()), |[from, to]| move_settings(&from, &to))
    }
}

/// A trace that is not finished stays at its partial path with all its rows, if it has any.
impl Drop for TraceWriter {
    fn drop(&mut self) {
        self.rows.abandon();
        if let Some(partial) = self.partial_path().filter(|_| !self.rows.partial.keep) {
            fs::remove_file(TraceSettings::path_beside(partial)).ok();
        }
    }
}

/// Renames the file, unless that would replace a link or a pipe.
fn move_settings(from: &Path, to: &Path) -> Result<()> {
    if fs::symlink_metadata(to).is_ok_and(|older| !older.is_file()) {
        write_atomically(to, |file| Ok(file.write_all(&fs::read(from)?)?))?;
        return fs::remove_file(from).map_err(|cause| cannot_write(to, cause.into()));
    }
    fs::rename(from, to).map_err(|cause| cannot_write(to, cause.into()))
}

fn cannot_write(path: &Path, error: Error) -> Error {
    error.context(format_args!("cannot write {}", path.display()))
}

fn push_integer(row: &mut Vec<u8>, number: u32) {
    row.push(b',');
    row.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

fn push_diagnostics(row: &mut Vec<u8>, localization: &Localization) {
    push_fixed(row, localization.error_px.into(), POSITION_DECIMALS);
    push_fixed(row, localization.z_mismatch.into(), POSITION_DECIMALS);
    push_integer(row, localization.iterations);
    push_in_any_unit(row, localization.error_z.into(), ERROR_Z_DIGITS);
    write!(row, ",{}", localization.reasons).expect("a vector takes any text");
}

#[inline]
fn push_position(row: &mut Vec<u8>, [x, y, z]: [f64; 3]) {
    push_fixed(row, x, POSITION_DECIMALS);
    push_fixed(row, y, POSITION_DECIMALS);
    push_in_any_unit(row, z, Z_DIGITS);
}

/// A comma and the number, with about so many significant digits.
#[inline(always)]
fn push_in_any_unit(row: &mut Vec<u8>, number: f64, digits: usize) {
    match number.abs() {
        size if size < 1e-2 && size > 0.0 => {
            write!(row, ",{number:.*e}", digits - 1).expect("a vector takes any text")
        }
        size => {
            push_fixed(row, number, digits.saturating_sub(1 + (size as u64).max(1).ilog10() as usize).max(1))
        }
    }
}

/// A comma and the number, several times faster than `write!`.
#[inline(always)]
fn push_fixed(row: &mut Vec<u8>, number: f64, decimals: usize) {
    let scaled = number.abs() * 10_u64.pow(decimals as u32) as f64 + 0.5;
    if number.is_nan() {
        return row.extend_from_slice(b",nan");
    } else if scaled >= 1e18 {
        return write!(row, ",{number:e}").expect("a vector takes any text");
    }
    let (mut text, mut start, mut rest) = ([0; 24], 24, scaled as u64);
    let mut prepend = |letter| {
        start -= 1;
        text[start] = letter;
    };
    for place in 0.. {
        prepend(b'0' + (rest % 10) as u8);
        rest /= 10;
        if place + 1 == decimals {
            prepend(b'.');
        } else if place >= decimals && rest == 0 {
            break;
        }
    }
    if number < 0.0 && scaled >= 1.0 {
        prepend(b'-');
    }
    prepend(b',');
    row.extend_from_slice(&text[start..]);
}
