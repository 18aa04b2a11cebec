//! From Arrow's batches, ours or another program's, to columns.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type, UInt16Type, UInt32Type,
    UInt64Type,
};
use arrow_array::{Array, ArrowPrimitiveType, RecordBatch};
use arrow_ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow_ipc::{Block, root_as_footer};
use arrow_schema::{DataType, Field};

use super::{SETTINGS_KEY, VERSION, VERSION_KEY, describe};
use crate::Result;
use crate::error::{ensure, error};
use crate::io::source::Source;
use crate::io::stored_settings::check_version;
use crate::io::trace::batch::{Column, RowBatch, Values};
use crate::io::trace::input::{Bytes, Decoder, Opened, Wanted, choose_columns};
use crate::io::trace::precision::Precision;
use crate::io::trace::records::{MAX_EXACT_WHOLE, whole};
use crate::tracking::Status;

/// With its padding.
const SIGNATURE: &[u8; 8] = b"ARROW1\0\0";
const MESSAGE_MARK: [u8; 4] = [0xff; 4];
const MAX_PADDING_WORDS: usize = 16;

/// Whether this is Arrow's file form or its stream form.
pub(in crate::io::trace) fn recognises(start: &[u8]) -> bool {
    start.starts_with(SIGNATURE) || start.starts_with(&MESSAGE_MARK)
}

/// Notices the end of a file, which a whole stream does not reach.
struct Watched {
    bytes: Bytes,
    has_ended: bool,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer).inspect(|&count| self.has_ended |= count == 0 && !buffer.is_empty())
    }
}

struct Batches {
    reader: Reader,
    /// For each column of the batch, its place in the file.
    places: Vec<usize>,
    rows: usize,
}

/// How the batches of a file are found.
enum Reader {
    InOrder(StreamReader<Watched>),
    /// polars does not write a stream: its schema is bare, and its dictionaries come last.
    ByFooter(FileReader<BufReader<File>>),
}

impl Reader {
    fn open(mut bytes: Bytes, path: &Path) -> Result<Self> {
        // A stream starts with its first message. A file has the signature before that, padded to the writer's alignment.
        let mut word = [0; 4];
        for place in 0..SIGNATURE.len() / word.len() + MAX_PADDING_WORDS {
            bytes.read_exact(&mut word)?;
            if word != [0; 4] && SIGNATURE.as_chunks().0.get(place) != Some(&word) {
                break;
            }
        }
        if word != MESSAGE_MARK {
            check_footer(path)?;
            return FileReader::try_new_buffered(File::open(path)?, None)
                .map(Self::ByFooter)
                .map_err(describe);
        }
        let bytes = Box::new(io::Cursor::new(word).chain(bytes));
        StreamReader::try_new(Watched { bytes, has_ended: false }, None).map(Self::InOrder).map_err(describe)
    }
}

/// A [`FileReader`] trusts the sizes in the footer.
fn check_footer(path: &Path) -> Result<()> {
    const TRAILER_BYTES: u64 = 10;
    let mut file = Source::open(path)?;
    let file_bytes = file.known_bytes();
    let trailer = file.bytes(file_bytes - TRAILER_BYTES, TRAILER_BYTES, "its footer")?;
    let footer_bytes =
        read_footer_length(trailer.try_into().expect("it has that length")).map_err(describe)? as u64;
    let footer =
        file.bytes((file_bytes - TRAILER_BYTES).saturating_sub(footer_bytes), footer_bytes, "its footer")?;
    let fits = |block: &Block| {
        let sizes = [block.offset(), block.metaDataLength().into(), block.bodyLength()];
        sizes.iter().all(|&size| (0..file_bytes as i64).contains(&size)) && block.metaDataLength() >= 8
    };
    let is_sound = root_as_footer(&footer).is_ok_and(|footer| {
        footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten().all(fits)
    });
    ensure!(is_sound, Malformed, "its footer is damaged");
    Ok(())
}

pub(in crate::io::trace) fn open(bytes: Bytes, path: &Path, wanted: Wanted) -> Result<Opened> {
    let reader = Reader::open(bytes, path)?;
    let schema = match &reader {
        Reader::InOrder(stream) => stream.schema(),
        Reader::ByFooter(file) => file.schema(),
    };
    if let Some(version) = schema.metadata().get(VERSION_KEY) {
        check_version(version.parse().unwrap_or(0), VERSION)?;
    }
    let mut warnings = Vec::new();
    let column = |field: &Field| match field.data_type() {
        DataType::Float32 => Column::new(field.name(), Some(Precision::Single)),
        other if other.is_integer() || *other == DataType::Float64 => {
            Column::new(field.name(), Some(Precision::Exact))
        }
        other if is_text(other) => Column::new(field.name(), None),
        other => {
            warnings
                .push(format!("the column {:.40?} is left out, since it has the type {other}", field.name()));
            Column::new("", None)
        }
    };
    let (batch, places) = choose_columns(schema.fields().iter().map(AsRef::as_ref).map(column), wanted)?;
    let mut opened = Opened::new(batch, Batches { reader, places, rows: 0 });
    opened.settings = schema.metadata().get(SETTINGS_KEY).cloned();
    opened.warnings = warnings;
    Ok(opened)
}

fn is_text(data_type: &DataType) -> bool {
    let is_plain_text =
        |data_type: &_| matches!(data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View);
    if let DataType::Dictionary(_, values) = data_type {
        is_plain_text(values)
    } else {
        is_plain_text(data_type)
    }
}

impl Decoder for Batches {
    fn append(&mut self, batch: &mut RowBatch, warnings: &mut Vec<String>) -> Result<bool> {
        let (next, is_cut_short) = match &mut self.reader {
            Reader::InOrder(stream) => (stream.next(), stream.get_ref().has_ended),
            Reader::ByFooter(file) => (file.next(), false),
        };
        match next {
            Some(Ok(rows)) => self.push(&rows, batch, warnings).map(|()| true),
            _ if is_cut_short => {
                warnings.push(format!("it is unfinished; its whole batches hold {} rows", self.rows));
                Ok(false)
            }
            Some(Err(cause)) => Err(describe(cause).context(format_args!("after row {}", self.rows))),
            None => Ok(false),
        }
    }
}

impl Batches {
    fn push(&mut self, rows: &RecordBatch, batch: &mut RowBatch, warnings: &mut Vec<String>) -> Result<()> {
        for (Column { name, values }, &place) in batch.columns.iter_mut().zip(&self.places) {
            let array = rows.column(place).as_ref();
            if matches!(values, Values::Numbers(..)) && is_beyond_f64(array) {
                let warning =
                    format!("the column {name:.40?} has whole numbers beyond 2⁵³, which are rounded");
                warnings.extend((!warnings.contains(&warning)).then_some(warning));
            }
            let pushed = match values {
                Values::Whole(to) => numbers(array).and_then(|numbers| {
                    numbers.into_iter().try_for_each(|number| whole(number).map(|it| to.push(it)))
                }),
                Values::Numbers(_, to) => numbers(array).map(|numbers| to.extend(numbers)),
                Values::Statuses(to) => texts(array).and_then(|texts| {
                    let parse = |text: &str| if text == "ok" { Some(Status::OK) } else { text.parse().ok() };
                    texts.into_iter().try_for_each(|text| parse(text).map(|status| to.push(status)))
                }),
                // pandas takes a column of empty cells for numbers.
                Values::Texts(to) => {
                    to.extend(texts(array).unwrap_or(vec![""; array.len()]).into_iter().map(String::from));
                    Some(())
                }
            };
            pushed
                .ok_or_else(|| error!(Malformed, "a value after row {} is not a valid {name}", self.rows))?;
        }
        self.rows += rows.num_rows();
        Ok(())
    }
}

fn is_beyond_f64(array: &dyn Array) -> bool {
    let signed = array.as_primitive_opt::<Int64Type>().into_iter().flatten().flatten().map(i64::unsigned_abs);
    let unsigned = array.as_primitive_opt::<UInt64Type>().into_iter().flatten().flatten();
    signed.chain(unsigned).any(|size| size > MAX_EXACT_WHOLE)
}

/// With NaN for what is null.
fn numbers(array: &dyn Array) -> Option<Vec<f64>> {
    fn of<T: ArrowPrimitiveType>(array: &dyn Array, widen: impl Fn(T::Native) -> f64) -> Option<Vec<f64>> {
        Some(array.as_primitive_opt::<T>()?.iter().map(|value| value.map_or(f64::NAN, &widen)).collect())
    }
    of::<Float64Type>(array, f64::from)
        .or_else(|| of::<Int64Type>(array, |value| value as f64))
        .or_else(|| of::<UInt64Type>(array, |value| value as f64))
        .or_else(|| of::<Float32Type>(array, f64::from))
        .or_else(|| of::<Int32Type>(array, f64::from))
        .or_else(|| of::<UInt32Type>(array, f64::from))
        .or_else(|| of::<Int16Type>(array, f64::from))
        .or_else(|| of::<UInt16Type>(array, f64::from))
        .or_else(|| of::<Int8Type>(array, f64::from))
        .or_else(|| of::<UInt8Type>(array, f64::from))
}

/// With an empty text for what is null.
fn texts(array: &dyn Array) -> Option<Vec<&str>> {
    if let Some(dictionary) = array.as_any_dictionary_opt() {
        let words = texts(dictionary.values())?;
        let word = |key: f64| whole(key).and_then(|key| words.get(key as usize).copied()).unwrap_or_default();
        return Some(numbers(dictionary.keys())?.into_iter().map(word).collect());
    }
    (array.as_string_opt::<i32>().map(|texts| texts.iter().map(Option::unwrap_or_default).collect()))
        .or_else(|| {
            array.as_string_opt::<i64>().map(|texts| texts.iter().map(Option::unwrap_or_default).collect())
        })
        .or_else(|| {
            array.as_string_view_opt().map(|texts| texts.iter().map(Option::unwrap_or_default).collect())
        })
}
