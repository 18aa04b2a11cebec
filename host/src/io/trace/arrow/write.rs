//! From columns to Arrow's batches.

use std::collections::HashMap;
use std::fmt;
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_array::{
    ArrayRef, Float32Array, Float64Array, Int8Array, Int8DictionaryArray, Int64Array, RecordBatch,
    StringArray,
};
use arrow_ipc::writer::{FileWriter, IpcWriteOptions};
use arrow_ipc::{CompressionType, MetadataVersion};
use arrow_schema::{Field, Schema};

use super::{SETTINGS_KEY, VERSION, VERSION_KEY, describe};
use crate::Result;
use crate::error::ensure;
use crate::io::TraceSettings;
use crate::io::trace::batch::{Column, RowBatch, Values};
use crate::io::trace::input::{BATCH_ROWS, Input};
use crate::io::trace::precision::Precision;
use crate::tracking::Status;

/// A slow run writes a batch this often, so that a kill loses no more.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const ALIGNMENT_BYTES: usize = 8;

/// Encodes a file a batch at a time.
pub(in crate::io::trace) struct BatchFile {
    pub has_rows: bool,
    /// Its vector holds what is not written yet.
    encoder: FileWriter<Vec<u8>>,
    statuses: Statuses,
    last_write: Instant,
}

impl BatchFile {
    /// For the columns of `batch`, which has no rows yet.
    pub fn new(batch: &RowBatch, settings: Option<&TraceSettings>) -> Result<Self> {
        let statuses = Statuses::new();
        let field = |column: &Column| {
            Ok(Field::new(&column.name, array_of(column, &statuses)?.data_type().clone(), false))
        };
        let fields: Vec<_> = batch.columns.iter().map(field).collect::<Result<_>>()?;
        let mut metadata = HashMap::from([(VERSION_KEY.to_owned(), VERSION.to_string())]);
        if let Some(settings) = settings {
            metadata.insert(SETTINGS_KEY.into(), settings.to_json()?);
        }
        let encoder = IpcWriteOptions::try_new(ALIGNMENT_BYTES, false, MetadataVersion::V5)
            .and_then(|options| options.try_with_compression(Some(CompressionType::LZ4_FRAME)))
            .and_then(|options| {
                FileWriter::try_new_with_options(
                    Vec::new(),
                    &Schema::new_with_metadata(fields, metadata),
                    options,
                )
            });
        Ok(Self {
            has_rows: false,
            encoder: encoder.map_err(describe)?,
            statuses,
            last_write: Instant::now(),
        })
    }

    pub fn is_due(&self, batch: &RowBatch) -> bool {
        batch.len() >= BATCH_ROWS || self.last_write.elapsed() >= LONGEST_WAIT
    }

    /// Takes the rows out of `batch`, and writes them.
    pub fn write(&mut self, batch: &mut RowBatch, file: &mut dyn Write) -> Result<()> {
        if batch.len() == 0 {
            return Ok(());
        }
        let arrays =
            batch.columns.iter().map(|column| array_of(column, &self.statuses)).collect::<Result<_>>()?;
        let rows = RecordBatch::try_new(self.encoder.schema().clone(), arrays).map_err(describe)?;
        self.encoder.write(&rows).map_err(describe)?;
        batch.truncate(0);
        self.has_rows = true;
        self.last_write = Instant::now();
        self.drain(file)
    }

    pub fn finish(&mut self, file: &mut dyn Write) -> Result<()> {
        self.encoder.finish().map_err(describe)?;
        self.drain(file)
    }

    fn drain(&mut self, file: &mut dyn Write) -> Result<()> {
        file.write_all(self.encoder.get_ref())?;
        self.encoder.get_mut().clear();
        Ok(())
    }
}

impl fmt::Debug for BatchFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BatchFile({} columns)", self.encoder.schema().fields().len())
    }
}

fn array_of(Column { name, values }: &Column, statuses: &Statuses) -> Result<ArrayRef> {
    Ok(match values {
        // Signed, since analysis subtracts them.
        Values::Whole(values) => {
            ensure!(
                values.iter().all(|&value| value <= i64::MAX as u64),
                LimitExceeded,
                "a {name} exceeds 2⁶³"
            );
            Arc::new(Int64Array::from_iter_values(values.iter().map(|&value| value as i64)))
        }
        Values::Numbers(Precision::Single, values) => {
            Arc::new(Float32Array::from_iter_values(values.iter().map(|&value| value as f32)))
        }
        Values::Numbers(precision, values) => Arc::new(Float64Array::from_iter_values(
            values.iter().map(|&value| precision.rounded_in_binary(value)),
        )),
        Values::Statuses(values) => {
            let keys = Int8Array::from_iter_values(values.iter().map(|&status| statuses.key_of(status)));
            Arc::new(Int8DictionaryArray::try_new(keys, statuses.names.clone()).map_err(describe)?)
        }
        Values::Texts(values) => {
            let size_bytes: usize = values.iter().map(String::len).sum();
            ensure!(
                size_bytes <= i32::MAX as usize,
                LimitExceeded,
                "a batch has over 2 GiB of text in {name}"
            );
            Arc::new(StringArray::from_iter_values(values))
        }
    })
}

/// Every status that a tracker can give. A file has one dictionary, so it must be complete from the start.
struct Statuses {
    all: Vec<Status>,
    names: ArrayRef,
}

impl Statuses {
    const ALONE: [Status; 2] = [Status::LOST, Status::INVALID_PIXELS];

    fn new() -> Self {
        let mut all = vec![Status::OK];
        for problem in Status::problems().filter(|problem| !Self::ALONE.contains(problem)) {
            all.extend(all.clone().into_iter().map(|status| status | problem));
        }
        all.extend(Self::ALONE);
        let names = Arc::new(StringArray::from_iter_values(all.iter().map(Status::to_string)));
        Self { all, names }
    }

    fn key_of(&self, status: Status) -> i8 {
        let status = Self::ALONE.into_iter().find(|&alone| status.has(alone)).unwrap_or(status);
        self.all.iter().position(|&listed| listed == status).expect("every status is listed") as i8
    }
}

pub(in crate::io::trace) fn write(
    input: &mut Input,
    settings: Option<&TraceSettings>,
    file: &mut dyn Write,
) -> Result<()> {
    let mut batches = BatchFile::new(&input.batch, settings)?;
    while input.advance()? {
        batches.write(&mut input.batch, file)?;
    }
    batches.finish(file)
}
