//! Writing a trace as it is tracked.

use std::fs;
use std::path::{Path, PathBuf};

use super::arrow::BatchFile;
use super::csv::RowFile;
use super::layout::{ColumnLayout, PushedFrame};
use super::{TraceFormat, TraceSettings};
use crate::io::output::PartialFile;
use crate::io::write_atomically;
use crate::tracking::Localization;
use crate::{Error, Result};

/// Writes a trace that survives a crash, a kill or a full disk: in Arrow if its
/// [name says so](TraceFormat::of_path), and otherwise as CSV.
///
/// Until [`finish`](Self::finish), the rows go to `PATH.partial`, and an older trace stays as it is. A
/// [`TraceReader`](super::TraceReader) gets all the whole rows of that file, or in Arrow all its whole batches.
///
/// ```
/// use beadvox::io::{TraceReader, TraceSettings, TraceWriter};
/// use beadvox::tracking::{Localization, Settings, Status};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("trace.arrow");
/// let mut settings = TraceSettings::new(Settings::new(64, 64));
/// settings.pixel_size_nm = Some([100.0; 2]);
/// settings.frame_columns = vec!["time_s".into(), "magnet_mm".into()];
/// let mut trace = TraceWriter::create(&path, &settings)?;
/// let rows = [Localization::new(7, [31.5, 30.25, f64::NAN], Status::OK)];
/// trace.push_with_values(0, &rows, None, &[0.002, 1.5]);
/// trace.flush()?;
/// trace.finish()?;
///
/// let row = TraceReader::open(&path)?.next().unwrap()?;
/// assert_eq!((row.position_nm.unwrap()[1], row.time_s), (3025.0, Some(0.002)));
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Debug)]
pub struct TraceWriter {
    path: PathBuf,
    /// Holds the rows that are not yet encoded.
    layout: ColumnLayout,
    partial: PartialFile,
    encoding: Encoding,
    is_writable: bool,
}

#[derive(Debug)]
enum Encoding {
    Csv(RowFile),
    Arrow(Box<BatchFile>),
}

impl TraceWriter {
    /// Starts a trace, and stores `settings` [beside](TraceSettings::path_beside) it unless it is a pipe.
    ///
    /// # Errors
    /// If the pixel size or the frame rate is not positive, if two columns would have one name, or if the file cannot
    /// be made or would replace one that is no trace.
    pub fn create(path: impl AsRef<Path>, settings: &TraceSettings) -> Result<Self> {
        let path = path.as_ref();
        let layout = ColumnLayout::new(settings)?;
        let encoding = match TraceFormat::of_path(path) {
            TraceFormat::Arrow => Encoding::Arrow(Box::new(BatchFile::new(&layout.batch, Some(settings))?)),
            TraceFormat::Csv | TraceFormat::QtrkBinary | TraceFormat::QtrkText => {
                Encoding::Csv(RowFile::new(&layout.batch))
            }
        };
        crate::io::OutputKind::Trace.protect_older(path)?;
        let partial = PartialFile::create(path).map_err(|error| cannot_write(path, error))?;
        let writer = Self { path: path.into(), layout, partial, encoding, is_writable: true };
        writer
            .partial_path()
            .map_or(Ok(()), |partial| settings.write(TraceSettings::path_beside(partial)))?;
        Ok(writer)
    }

    /// Where the rows are until the trace is finished, unless they go straight to a pipe or a device.
    pub fn partial_path(&self) -> Option<&Path> {
        self.partial.paths().map(|(partial, _)| partial)
    }

    /// Adds the rows of one frame. `drift` counts only if the settings have references.
    pub fn push(&mut self, frame: u64, localizations: &[Localization], drift: Option<[f64; 3]>) {
        self.push_with_values(frame, localizations, drift, &[]);
    }

    /// Like [`push`](Self::push). `values` has one for each of the settings'
    /// [`frame_columns`](TraceSettings::frame_columns), and one that is lacking is NaN.
    pub fn push_with_values(
        &mut self,
        frame: u64,
        localizations: &[Localization],
        drift: Option<[f64; 3]>,
        values: &[f64],
    ) {
        self.layout.push(PushedFrame { frame, localizations, drift: drift.unwrap_or([f64::NAN; 3]), values });
    }

    /// Hands the rows to the operating system. Call it after every few frames.
    ///
    /// CSV holds nothing back. Arrow waits until it has 65,536 rows, or for two seconds.
    pub fn flush(&mut self) -> Result<()> {
        self.write(|encoding, layout, partial| match encoding {
            Encoding::Csv(rows) if layout.batch.len() > 0 => rows.write(&mut layout.batch, partial),
            Encoding::Arrow(batches) if batches.is_due(&layout.batch) => {
                batches.write(&mut layout.batch, &mut partial.file)
            }
            Encoding::Csv(_) | Encoding::Arrow(_) => Ok(()),
        })
    }

    /// Writes the last rows, and puts the trace and its settings in the place of any older ones.
    pub fn finish(mut self) -> Result<()> {
        let settings =
            self.partial.paths().map(|(partial, target)| [partial, target].map(TraceSettings::path_beside));
        self.write_all_rows()?;
        self.is_writable = false;
        self.partial.commit().map_err(|error| cannot_write(&self.path, error))?;
        settings.map_or(Ok(()), |[from, to]| move_settings(&from, &to))
    }

    fn write_all_rows(&mut self) -> Result<()> {
        self.write(|encoding, layout, partial| match encoding {
            Encoding::Csv(rows) => rows.write(&mut layout.batch, partial),
            Encoding::Arrow(batches) => {
                batches.write(&mut layout.batch, &mut partial.file)?;
                batches.finish(&mut partial.file)
            }
        })
    }

    /// After a failure nothing more is written, since it would leave a hole.
    fn write(
        &mut self,
        write: impl FnOnce(&mut Encoding, &mut ColumnLayout, &mut PartialFile) -> Result<()>,
    ) -> Result<()> {
        let written = if self.is_writable {
            write(&mut self.encoding, &mut self.layout, &mut self.partial)
        } else {
            Err(crate::error::error!(Io, "an earlier write failed"))
        };
        self.is_writable = written.is_ok();
        self.partial.keep =
            self.partial.keep || self.partial.file.metadata().is_ok_and(|file| file.len() > 0);
        written.map_err(|error| cannot_write(&self.path, error))
    }
}

/// A trace that is not finished stays at its partial path with all its rows, if it has any.
impl Drop for TraceWriter {
    fn drop(&mut self) {
        let has_encoded_rows = match &self.encoding {
            Encoding::Csv(rows) => rows.has_rows,
            Encoding::Arrow(batches) => batches.has_rows,
        };
        if has_encoded_rows || self.layout.batch.len() > 0 {
            self.write_all_rows().ok();
        }
        if let Some(partial) = self.partial_path().filter(|_| !self.partial.keep) {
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
