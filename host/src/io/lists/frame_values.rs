//! Tables with values for each frame, such as time stamps or the magnet's position.

use std::path::Path;

use crate::Result;
use crate::error::{ensure, error};
use crate::io::Recording;
use crate::io::limits::{MAX_FRAME_COLUMNS, MAX_LIST_VALUES};
use crate::io::table::{BRACKETS, Row, Table, is_missing, looks_numeric};
use crate::unit::{in_seconds, seconds_in};

const FRAME: [&str; 5] = ["frame", "framenumber", "framenr", "frameindex", "image"];
const TIME: [&str; 5] = ["time", "t", "timestamp", "elapsedtime", "elapsed"];

/// Named values for the frames of a recording, which a [`TraceWriter`](crate::io::TraceWriter) adds to their rows.
#[derive(Clone, Debug, PartialEq)]
pub struct FrameValues {
    names: Vec<String>,
    /// Rising.
    frames: Vec<u64>,
    has_frame_column: bool,
    /// Frame after frame.
    values: Vec<f64>,
    warnings: Vec<String>,
}

impl FrameValues {
    /// Reads a table with a header. A column `frame` gives each row's frame; without one, the rows count from 0.
    ///
    /// A time with its unit, such as `Time (ms)`, becomes `time_s`. The other columns keep their headings, and an empty
    /// cell is NaN. Any separator, decimal commas, titles, comments and empty rows are understood.
    ///
    /// # Errors
    /// If the table has no header or no values, or names a frame twice; and for what is ambiguous, with its line.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let is_header = |row: &Row| {
            row.column(&FRAME).is_some() || row.cells.iter().any(|cell| time_unit(cell).is_some())
        };
        let table = Table::text_of(path).and_then(|text| Table::parse(&text, 1, MAX_LIST_VALUES, is_header));
        table.and_then(|table| Self::from_table(&table)).map_err(|error| error.context(path.display()))
    }

    fn from_table(table: &Table) -> Result<Self> {
        let header =
            table.header.as_ref().ok_or_else(|| error!(Malformed, "a header must name the columns"))?;
        let frame_column = header.column(&FRAME);
        let frames = match frame_column {
            Some(column) => frame_numbers(table, column)?,
            None => (0..table.rows.len() as u64).collect(),
        };
        let mut warnings =
            Vec::from_iter(table.doubtful_comment.map(|line| format!("line {line} is taken for a comment")));
        let (mut names, mut columns) = (Vec::new(), Vec::new());
        for (column, heading) in
            header.cells.iter().enumerate().filter(|&(column, _)| Some(column) != frame_column)
        {
            if heading.is_empty() || !table.rows.iter().any(|row| looks_numeric(row.cell(column))) {
                warnings
                    .push(format!("column {} is left out, since it has no name or no numbers", column + 1));
                continue;
            }
            ensure!(
                names.len() < MAX_FRAME_COLUMNS,
                LimitExceeded,
                "a frame can have at most {MAX_FRAME_COLUMNS} values"
            );
            let below =
                table.units.as_ref().and_then(|row| seconds_in(row.cell(column).trim_matches(BRACKETS)));
            let unit = time_unit(heading).map(|unit| unit.or(below));
            if unit == Some(None) {
                warnings
                    .push(format!("{heading:.40?} has no unit; to get time_s, name one as in `time (ms)`"));
            }
            let numbers = numbers_with_gaps(table, column, heading)?;
            match unit.flatten().filter(|_| !names.iter().any(|name| name == "time_s")) {
                Some(unit_s) => {
                    names.push("time_s".to_owned());
                    columns.push(numbers.into_iter().map(|time| in_seconds(time, unit_s)).collect());
                }
                None => {
                    names.push(heading.clone());
                    columns.push(numbers);
                }
            }
        }
        ensure!(!names.is_empty(), Malformed, "the table has no column of values");

        let mut order: Vec<_> = (0..frames.len()).collect();
        order.sort_by_key(|&row| frames[row]);
        if let Some(pair) = order.windows(2).find(|pair| frames[pair[0]] == frames[pair[1]]) {
            let (earlier, later) = (&table.rows[pair[0]], &table.rows[pair[1]]);
            return Err(
                later.error(format_args!("frame {} is already on line {}", frames[pair[0]], earlier.line))
            );
        }
        let values = order.iter().flat_map(|&row| columns.iter().map(move |column| column[row])).collect();
        let frames = order.iter().map(|&row| frames[row]).collect();
        Ok(Self { names, frames, has_frame_column: frame_column.is_some(), values, warnings })
    }

    /// The table with the frame numbers of this recording. One that counts from 1 is moved up, and one without numbers that has
    /// a row for each frame skips the missing frames too.
    ///
    /// # Errors
    /// If the table starts at frame 1, and its end does not show whether that is the first frame or the second.
    pub fn fitted_to(mut self, recording: &Recording) -> Result<Self> {
        let count = recording.frame_count();
        if !self.has_frame_column && self.frames.len() == count {
            self.frames = (0..count).map(|index| recording.frame_number(index)).collect();
        } else if self.frames.first() == Some(&1) && recording.frame_number(0) == 0 {
            ensure!(
                self.frames.last() == Some(&recording.frame_number(count)),
                InvalidInput,
                "it starts at frame 1, which may be the first frame or the second; count from 0, and add a row for frame 0"
            );
            self.frames.iter_mut().for_each(|frame| *frame -= 1);
        }
        Ok(self)
    }

    /// The names of the values, for [`TraceSettings::frame_columns`](crate::io::TraceSettings::frame_columns).
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The frames that have values, in rising order.
    pub fn frames(&self) -> &[u64] {
        &self.frames
    }

    /// A value for each name, if the table has this frame.
    pub fn of(&self, frame: u64) -> Option<&[f64]> {
        self.values.chunks(self.names.len()).nth(self.frames.binary_search(&frame).ok()?)
    }

    /// What had to be assumed in reading the file.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// Whether a heading is that of a time, and if so, the seconds in the unit that it names.
fn time_unit(heading: &str) -> Option<Option<f64>> {
    let heading = heading.to_lowercase();
    let mut words: Vec<_> = heading
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !["", "in"].contains(word))
        .collect();
    let unit = words.last().and_then(|word| seconds_in(word)).inspect(|_| _ = words.pop());
    TIME.contains(&words.concat().as_str()).then_some(unit)
}

fn frame_numbers(table: &Table, column: usize) -> Result<Vec<u64>> {
    let whole = |(number, row): (f64, &Row)| match number {
        _ if number >= 0.0 && number.fract() == 0.0 => Ok(number as u64),
        _ => Err(row.error(format_args!("{number} is not the number of a frame"))),
    };
    table.numbers(column, "the frame")?.into_iter().zip(&table.rows).map(whole).collect()
}

fn numbers_with_gaps(table: &Table, column: usize, name: &str) -> Result<Vec<f64>> {
    let is_given = |cell: &str| !cell.is_empty() && !is_missing(cell);
    let cells = table.rows.iter().map(|row| (row, row.cell(column)));
    let mut given = table.numbers_in(cells.clone().filter(|(_, cell)| is_given(cell)), name)?.into_iter();
    Ok(cells.map(|(_, cell)| if is_given(cell) { given.next() } else { None }.unwrap_or(f64::NAN)).collect())
}
