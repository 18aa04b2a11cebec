//! qtrk's text traces. They have no header, and a tab after every value.
//!
//! A line has the frame, the time, and x, y and z of each bead. In the file `NAME_motors.txt`, a line has the frame, the
//! time and the info.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::grouping::for_each_record;
use super::{Record, columns, status_in};
use crate::error::{ensure, error};
use crate::io::trace::batch::{RowBatch, Values};
use crate::io::trace::input::{Decoder, Input, Opened};
use crate::io::trace::name;
use crate::io::trace::precision::Precision;
use crate::io::trace::records::{NumberStyle, Records, Text, whole};
use crate::io::{Destination, protect_input, write_atomically};
use crate::tracking::{Localization, Status};
use crate::{Error, Result};

const MAX_LINE_BYTES: u64 = 64 << 20;
/// The frame and the time.
const LEADING_VALUES: usize = 2;
const TIME_DECIMALS: usize = 6;
const DECIMALS: usize = 7;

pub(in crate::io::trace) fn info_path(trace: &Path) -> PathBuf {
    let mut name = trace.file_stem().unwrap_or_default().to_owned();
    name.push("_motors.txt");
    trace.with_file_name(name)
}

pub(in crate::io::trace) fn recognises_text(text: &Text) -> bool {
    let sample = text.sample('\t');
    let style = NumberStyle::of(&sample);
    let is_numbers =
        |cells: &[String]| cells.iter().all(|cell| !cell.is_empty() && style.parse(cell).is_some());
    sample.first().and_then(|cells| cells.get(..LEADING_VALUES + 3)).is_some_and(is_numbers)
}

/// Lines with equally many numbers.
struct Lines {
    records: Records,
    style: NumberStyle,
    width: usize,
    /// Whether the current row is still to be read.
    has_row: bool,
}

impl Lines {
    fn open(text: Text) -> Result<Self> {
        let style = NumberStyle::of(&text.sample('\t'));
        let mut records = text.into_records('\t', MAX_LINE_BYTES);
        let has_row = records.advance()?;
        Ok(Self { width: records.filled_len().max(LEADING_VALUES), records, style, has_row })
    }

    /// The frame and the other numbers of the next line, if it is whole.
    fn next(&mut self, warnings: &mut Vec<String>) -> Result<Option<(u64, Vec<f64>)>> {
        if !std::mem::take(&mut self.has_row) && !self.records.advance()? {
            return Ok(None);
        }
        let (records, width) = (&self.records, self.width);
        if !records.is_ended && records.len() <= width {
            warnings.push(records.cut_short());
            return Ok(None);
        }
        if records.filled_len() != width {
            let count = records.filled_len();
            return Err(records.error(format_args!("it has {count} values, but the first line has {width}")));
        }
        let number = |place| {
            let cell = records.cell(place);
            self.style.parse(&cell).ok_or_else(|| records.error(format_args!("{cell:.40?} is not a number")))
        };
        let frame =
            whole(number(0)?).ok_or_else(|| records.error("it does not start with a frame's number"))?;
        Ok(Some((frame, (1..width).map(number).collect::<Result<_>>()?)))
    }
}

struct FrameLines {
    positions: Lines,
    info: Option<Lines>,
    info_path: PathBuf,
    info_columns: usize,
}

pub(in crate::io::trace) fn open_text(text: Text, path: &Path) -> Result<Opened> {
    let positions = Lines::open(text)?;
    let count = positions.width - LEADING_VALUES;
    ensure!(
        count.is_multiple_of(3),
        Malformed,
        "this is not a trace: it has no header, nor x, y and z of each bead after the frame and the time"
    );
    let info_path = info_path(path);
    let open_info = || Lines::open(Text::open(Box::new(File::open(&info_path)?))?);
    let info = info_path
        .is_file()
        .then(open_info)
        .transpose()
        .map_err(|error| error.context(info_path.display()))?;
    let info_columns = info.as_ref().map_or(0, |info| info.width - LEADING_VALUES);
    let batch = columns(count / 3, &vec![String::new(); info_columns], &[], Precision::Exact)?;
    Ok(Opened::new(batch, FrameLines { positions, info, info_path, info_columns }))
}

impl FrameLines {
    fn info_of(&mut self, frame: u64, warnings: &mut Vec<String>) -> Result<Vec<f64>> {
        if let Some(lines) = &mut self.info {
            if let Some((own_frame, mut numbers)) = lines.next(&mut Vec::new())? {
                ensure!(
                    own_frame == frame,
                    Malformed,
                    "it has frame {own_frame} where the trace has {frame}"
                );
                return Ok(numbers.split_off(1));
            }
            warnings.push(format!("{} ends before frame {frame}", self.info_path.display()));
            self.info = None;
        }
        Ok(vec![f64::NAN; self.info_columns])
    }
}

impl Decoder for FrameLines {
    fn append(&mut self, batch: &mut RowBatch, warnings: &mut Vec<String>) -> Result<bool> {
        let Some((frame, numbers)) = self.positions.next(warnings)? else { return Ok(false) };
        let info = self.info_of(frame, warnings).map_err(|error| error.context(self.info_path.display()))?;
        let positions = numbers[1..].as_chunks().0.to_vec();
        Record { frame, time: numbers[0], info, positions, ..Record::default() }.push_to(batch);
        Ok(true)
    }
}

/// Writes the trace to `file`, and its info beside `path`.
pub(in crate::io::trace) fn write_text(input: &mut Input, file: &mut dyn Write, path: &Path) -> Result<()> {
    let batch = &input.batch;
    let z_precision = match batch.place_of(name::POSITION[2]).map(|place| &batch.columns[place].values) {
        Some(Values::Numbers(precision, _)) => *precision,
        _ => Precision::Exact,
    };
    let may_have_info = batch.columns.iter().any(|column| name::known(&column.name).is_none());
    let (mut blanked_rows, mut flagged_rows) = (0, 0);
    let mut write = |input: &mut Input, info_file: &mut dyn Write| {
        for_each_record(input, &[], |_, record| {
            let start = format!("{}\t{:.TIME_DECIMALS$}\t", record.frame, record.time);
            file.write_all(start.as_bytes())?;
            for (&position, &flags) in record.positions.iter().zip(&record.error_flags) {
                let status = status_in(flags.into());
                blanked_rows += usize::from(status.is_some());
                flagged_rows += usize::from(status.is_none() && flags != 0);
                let trusted = Localization::new(0, position, status.unwrap_or(Status::OK)).trusted();
                let [x, y, z] =
                    std::array::from_fn(|axis| if trusted[axis] { position[axis] } else { f64::NAN });
                write!(file, "{x:.DECIMALS$}\t{y:.DECIMALS$}\t{}\t", with_enough_digits(z, z_precision))?;
            }
            info_file.write_all(start.as_bytes())?;
            for &value in &record.info {
                write!(info_file, "{}\t", with_enough_digits(value, Precision::Exact))?;
            }
            Ok(file.write_all(b"\r\n").and(info_file.write_all(b"\r\n"))?)
        })
    };
    let info_path = info_path(path);
    match Destination::of(path)? {
        // An older file of info would pass for that of this trace.
        Destination::File(_) if may_have_info || info_path.exists() => {
            protect_input(&input.path, &info_path)?;
            protect_input(self::info_path(&input.path), &info_path)?;
            ensure!(
                path.exists() || !info_path.exists(),
                InvalidSetting,
                "{} is not that of an older trace, and would be replaced; choose another name",
                info_path.display()
            );
            write_atomically(&info_path, |info_file| write(input, info_file))?
        }
        _ if may_have_info => return Err(no_place_for_info()),
        _ => write(input, &mut std::io::sink())?,
    }
    let warning = format!(
        "qtrk's text has no statuses, so {blanked_rows} flagged rows have NaN for what is not trusted"
    );
    input.warnings.extend((blanked_rows > 0).then_some(warning));
    let warning = format!(
        "qtrk's text has no error flags, so {flagged_rows} rows that qtrk flagged look like the others"
    );
    input.warnings.extend((flagged_rows > 0).then_some(warning));
    Ok(())
}

fn no_place_for_info() -> Error {
    error!(InvalidSetting, "the frames' values go into a second file, so the output must be a file too")
}

/// With qtrk's decimals, or with more if the number has more.
fn with_enough_digits(number: f64, precision: Precision) -> String {
    let text = format!("{number:.*}", precision.decimals(number).unwrap_or(0).max(DECIMALS));
    let is_enough = precision != Precision::Exact || text.parse() == Ok(number);
    if is_enough { text } else { number.to_string() }
}
