//! A trace of any format, batch by batch.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufReader, Cursor, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::batch::{Column, RowBatch, Values};
use super::records::Text;
use super::{arrow, csv, name, qtrk};
use crate::error::ensure;
use crate::io::limits::MAX_TRACE_COLUMNS;
use crate::{Error, Result};

/// A batch is full at so many rows, or at so many values.
pub(super) const BATCH_ROWS: usize = 1 << 16;
const BATCH_VALUES: usize = 1 << 20;
/// The format is told from this much.
const SIGNATURE_BYTES: u64 = 16;

/// The content of a file or a pipe.
pub(super) type Bytes = Box<dyn Read + Send + Sync>;

/// How a format gives its rows.
pub(super) trait Decoder: Send + Sync {
    /// Adds some rows, and says whether more may follow. After an error, the last row may lack values.
    fn append(&mut self, batch: &mut RowBatch, warnings: &mut Vec<String>) -> Result<bool>;
}

/// The columns to read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    All,
    /// Those of a [`TraceRow`](super::TraceRow). A format may give more.
    Known,
}

/// A file whose header has been read.
pub(super) struct Opened {
    /// The columns, without rows.
    batch: RowBatch,
    decoder: Box<dyn Decoder>,
    pub warnings: Vec<String>,
    /// The settings, as JSON, if the file has them inside.
    pub settings: Option<String>,
}

impl Opened {
    pub fn new(batch: RowBatch, decoder: impl Decoder + 'static) -> Self {
        Self { batch, decoder: Box::new(decoder), warnings: Vec::new(), settings: None }
    }
}

/// The wanted ones among a file's columns, and their places in it. One without a name, such as pandas' index, never is.
pub(super) fn choose_columns(
    columns: impl Iterator<Item = Column>,
    wanted: Wanted,
) -> Result<(RowBatch, Vec<usize>)> {
    let mut columns: Vec<_> = columns.collect();
    for place in 0..columns.len() {
        let meant = name::corrected(&columns[place].name)
            .filter(|_| matches!(columns[place].values, Values::Numbers(..)));
        if let Some(name) = meant.filter(|name| columns.iter().all(|column| column.name != *name)) {
            columns[place].name = name.into();
        }
    }
    let is_wanted = |column: &Column| match wanted {
        Wanted::All => !column.name.is_empty(),
        Wanted::Known => column.name != name::TIME && name::known(&column.name).is_some(),
    };
    let (mut batch, mut places) = (RowBatch { columns: Vec::new() }, Vec::new());
    for (place, column) in columns.into_iter().enumerate().filter(|(_, column)| is_wanted(column)) {
        ensure!(
            places.len() < MAX_TRACE_COLUMNS,
            LimitExceeded,
            "a trace can have at most {MAX_TRACE_COLUMNS} columns"
        );
        ensure!(
            batch.place_of(&column.name).is_none(),
            Malformed,
            "two columns are named {:.40?}",
            column.name
        );
        batch.columns.push(column);
        places.push(place);
    }
    let is_trace = name::REQUIRED.iter().all(|name| batch.place_of(name).is_some());
    ensure!(
        is_trace,
        Malformed,
        "this is not a trace: it must have the columns {}",
        name::REQUIRED.join(",")
    );
    Ok((batch, places))
}

/// Which rows to read.
#[derive(Clone, Debug, Default)]
pub(super) struct Pick {
    pub beads: Option<BTreeSet<u64>>,
    pub frames: Option<Range<u64>>,
}

impl Pick {
    fn has(&self, frame: u64, bead: u64) -> bool {
        self.frames.as_ref().is_none_or(|frames| frames.contains(&frame))
            && self.beads.as_ref().is_none_or(|beads| beads.contains(&bead))
    }
}

pub(super) struct Input {
    pub path: PathBuf,
    /// The current rows.
    pub batch: RowBatch,
    pub warnings: Vec<String>,
    pub settings: Option<String>,
    pub pick: Pick,
    /// The rows so far, and those of the picked beads that they have.
    pub rows: u64,
    pub picked_beads: BTreeSet<u64>,
    /// `None` once the file has ended.
    decoder: Option<Box<dyn Decoder>>,
    /// Comes after the rows before it.
    failure: Option<Error>,
}

impl Input {
    pub fn open(path: &Path, wanted: Wanted) -> Result<Self> {
        let Opened { batch, decoder, warnings, settings } =
            open_format(path, wanted).map_err(|error| error.context(path.display()))?;
        Ok(Self {
            path: path.into(),
            batch,
            warnings,
            settings,
            pick: Pick::default(),
            rows: 0,
            picked_beads: BTreeSet::new(),
            decoder: Some(decoder),
            failure: None,
        })
    }

    /// Puts the next rows into the batch, and says whether there are any.
    pub fn advance(&mut self) -> Result<bool> {
        self.batch.truncate(0);
        let full_rows = BATCH_ROWS.min(BATCH_VALUES / self.batch.columns.len());
        while let Some(decoder) = self.decoder.as_mut().filter(|_| self.batch.len() < full_rows) {
            let first = self.batch.len();
            match decoder.append(&mut self.batch, &mut self.warnings) {
                Ok(true) => {}
                Ok(false) => self.decoder = None,
                Err(error) => (self.decoder, self.failure) = (None, Some(error.context(self.path.display()))),
            }
            self.batch.truncate(self.batch.len());
            self.keep_picked(first);
        }
        self.rows += self.batch.len() as u64;
        if self.batch.len() > 0 { Ok(true) } else { self.failure.take().map_or(Ok(false), Err) }
    }

    fn keep_picked(&mut self, first: usize) {
        if self.pick.beads.is_some() || self.pick.frames.is_some() {
            let rows = self.batch.frames()[first..].iter().zip(&self.batch.beads()[first..]);
            let kept: Vec<_> = rows.map(|(&frame, &bead)| self.pick.has(frame, bead)).collect();
            self.batch.retain_from(first, &kept);
        }
        if self.pick.beads.is_some() {
            self.picked_beads.extend(&self.batch.beads()[first..]);
        }
    }
}

fn open_format(path: &Path, wanted: Wanted) -> Result<Opened> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    let mut start = Vec::new();
    file.by_ref().take(SIGNATURE_BYTES).read_to_end(&mut start)?;
    let bytes: Bytes = Box::new(Cursor::new(start.clone()).chain(file));
    if arrow::recognises(&start) {
        return arrow::open(bytes, path, wanted);
    }
    ensure!(
        !start.starts_with(b"PAR1"),
        Unsupported,
        "this is Parquet; save the trace as Arrow, also called Feather, or as CSV"
    );
    if start.contains(&0) && encoding_rs::Encoding::for_bom(&start).is_none() {
        return qtrk::open_binary(bytes);
    }
    let text = Text::open(bytes)?;
    if qtrk::recognises_text(&text) { qtrk::open_text(text, path) } else { csv::open(text, wanted) }
}
