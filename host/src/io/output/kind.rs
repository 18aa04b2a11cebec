//! An output replaces only a file of its own kind.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::Destination;
use crate::Result;
use crate::error::ensure;
use crate::io::{TraceReader, TraceSettings, VolumeFormat, z_table};

/// So much of an older file tells its kind.
const START_BYTES: u64 = 64;

/// What a file holds.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cli"), expect(dead_code))]
pub(crate) enum OutputKind {
    /// A CSV file with these headings, first or after that of a stack's images.
    Table(&'static str),
    Picture,
    Settings,
    Trace,
    /// A trace that may be in qtrk's text format, which looks like any other table of bare numbers.
    TraceOrNumbers,
    Volume,
    ZTable,
}

impl OutputKind {
    pub const ROI_LIST: Self = Self::Table("bead,left,top");

    /// Fails if this kind of output to `path` would replace other data.
    pub fn protect_older(self, path: &Path) -> Result<()> {
        let Ok(Destination::File(older)) = Destination::of(path) else { return Ok(()) };
        ensure!(
            !older.is_file() || self.may_replace(&older),
            InvalidSetting,
            "{} holds data of another kind than this output; choose another name, or delete it",
            path.display()
        );
        Ok(())
    }

    fn may_replace(self, older: &Path) -> bool {
        let mut start = Vec::new();
        let is_read =
            File::open(older).and_then(|file| file.take(START_BYTES).read_to_end(&mut start)).is_ok();
        let is_unfinished = older.extension().is_some_and(|it| it.to_string_lossy().starts_with("partial"));
        match self {
            _ if is_unfinished || !is_read => false,
            _ if start.is_empty() => true,
            Self::Table(headings) => {
                start.strip_prefix(b"image,").unwrap_or(&start).starts_with(headings.as_bytes())
            }
            Self::Picture => start.starts_with(b"\x89PNG"),
            Self::ZTable => start.starts_with(z_table::MAGIC),
            Self::Trace if start.iter().all(|byte| b"0123456789+-.,eENnAa \t\r\n".contains(byte)) => false,
            Self::Trace | Self::TraceOrNumbers => TraceReader::open(older).is_ok(),
            Self::Volume => {
                VolumeFormat::of_path(older).is_ok() && !TraceSettings::path_beside(older).is_file()
            }
            // Their name is ours.
            Self::Settings => true,
        }
    }

    /// Outputs of this kind.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub fn at<'a>(self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<(Self, &'a PathBuf)> {
        paths.into_iter().map(|path| (self, path)).collect()
    }
}
