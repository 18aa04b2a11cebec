//! Tables of text as people and spreadsheets save them: any encoding, line ending, separator and decimal mark.

mod heading;
mod number;
mod separator;

use std::path::Path;

use csv::StringRecord;
use heading::is_unit;
pub(super) use heading::{BRACKETS, heading, mentions_length};
pub(super) use number::{decimal_mark, is_missing, looks_numeric, parse_number};
pub(super) use separator::{SEPARATORS, csv_reader};
use separator::{is_comment, separator};

use super::LengthUnit;
use super::limits::{MAX_LIST_VALUES, MAX_TEXT_BYTES};
use super::source::read_whole;
use super::text::decode_file;
use crate::error::{ensure, error};
use crate::{Error, Result};

/// A last line that no text has. A quote that is never closed takes it in.
const END_MARK: &str = "\n\0";
/// The rows above the data that a limit on rows leaves room for.
const MAX_TITLE_ROWS: usize = 1000;

/// A line that is not empty.
#[derive(Clone)]
pub(super) struct Row {
    /// Counted from 1.
    pub line: usize,
    /// Trimmed and unquoted, without empty ones at the end.
    pub cells: Vec<String>,
    is_comment: bool,
}

impl Row {
    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        error!(Malformed, "line {}: {cause}", self.line)
    }

    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    /// The first column whose heading is among the earliest of `names`, whatever its case, spacing and unit.
    pub fn column(&self, names: &[&str]) -> Option<usize> {
        let headings: Vec<_> = self.cells.iter().map(|cell| heading(cell).0).collect();
        names.iter().find_map(|name| headings.iter().position(|heading| heading == name))
    }

    /// The row without the sign that makes it a comment.
    fn uncommented(&self, separator: char) -> Self {
        let mut row = self.clone();
        if row.is_comment {
            row.cells[0] = row.cells[0].trim_start_matches(['#', '%']).trim().into();
            row.cells.retain(|cell| separator != ' ' || !cell.is_empty());
        }
        row
    }

    fn is_numeric(&self) -> bool {
        !self.is_comment && self.cells.iter().all(|cell| cell.is_empty() || looks_numeric(cell))
    }
}

pub(super) struct Table {
    /// The row above the data that names the columns, or that looks as if it did.
    pub header: Option<Row>,
    /// A row of units between the header and the data.
    pub units: Option<Row>,
    pub rows: Vec<Row>,
    /// The first line that is taken for a comment, but is laid out like a row.
    pub doubtful_comment: Option<usize>,
}

impl Table {
    /// The text of a list's file.
    pub fn text_of(path: &Path) -> Result<String> {
        decode_file(&read_whole(path, MAX_TEXT_BYTES)?)
    }

    /// Parses a table that has at least `least_columns`. Without a row that `is_header`, the data starts at the
    /// first row of numbers.
    pub fn parse(
        text: &str,
        least_columns: usize,
        most_rows: usize,
        is_header: impl Fn(&Row) -> bool,
    ) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let separator = separator(&text, least_columns)?;
        let text = if separator == ' ' { text.replace('\t', " ") } else { text };
        let mut rows = split(&(text + END_MARK), separator, most_rows)?;
        let first_numeric = rows.iter().position(Row::is_numeric).unwrap_or(rows.len());
        let mut data = rows.split_off(first_numeric);
        let named = rows.iter().rposition(|row| is_header(&row.uncommented(separator)));
        if let Some(header) = named {
            data.splice(..0, rows.drain(header + 1..));
            rows[header] = rows[header].uncommented(separator);
        }
        let doubtful_comment = drop_comments(&mut data, named.map(|header| &rows[header]));
        let is_units = data.len() > 1
            && data[0].cells.iter().any(|cell| is_unit(cell.trim_matches(BRACKETS)))
            && !data[0].cells.iter().any(|cell| looks_numeric(cell));
        let units = (named.is_some() && is_units).then(|| data.remove(0));
        ensure!(!data.is_empty(), Malformed, "the file holds no row of numbers");
        ensure!(data.len() <= most_rows, LimitExceeded, "the list can have at most {most_rows} rows");

        let header = rows
            .pop()
            .filter(|row| named.is_some() || !row.is_comment && row.cells.len() == data[0].cells.len());
        if let Some(row) = header.as_ref().filter(|_| named.is_none()) {
            let starts_like_number = |cell: &String| {
                is_missing(cell)
                    || cell.trim_start_matches(['-', '+', '.']).starts_with(|c: char| c.is_ascii_digit())
            };
            let odd = row
                .cells
                .iter()
                .find(|cell| !looks_numeric(cell))
                .filter(|_| row.cells.iter().any(starts_like_number));
            if let Some(cell) = odd {
                return Err(row.error(format_args!(
                    "{cell:.40?} is not a number; if the line is a title, start it with #"
                )));
            }
        }
        let width = header.as_ref().unwrap_or(&data[0]).cells.len();
        let is_ragged = |row: &&Row| {
            row.cells.len() > width || (named.is_none() || separator == ' ') && row.cells.len() < width
        };
        if let Some(row) = data.iter().find(is_ragged) {
            let count = row.cells.len();
            return Err(row.error(format_args!(
                "it has {count} values, but the table has {width} columns; with decimal commas, separate them by `;`"
            )));
        }
        Ok(Self { header, units, rows: data, doubtful_comment })
    }

    /// The unit of a column, from its heading or from the row below that.
    pub fn unit(&self, column: usize) -> Option<LengthUnit> {
        let in_header = self.header.as_ref().and_then(|row| heading(row.cell(column)).1);
        in_header.or(self.units.as_ref().map(|row| row.cell(column).trim_matches(BRACKETS)))?.parse().ok()
    }

    /// The numbers of a column, which is called `name` in errors.
    pub fn numbers(&self, column: usize, name: &str) -> Result<Vec<f64>> {
        self.numbers_in(self.rows.iter().map(|row| (row, row.cell(column))), name)
    }

    /// Likewise for any cells, each with its row.
    pub fn numbers_in<'a>(
        &'a self,
        cells: impl Iterator<Item = (&'a Row, &'a str)> + Clone,
        name: &str,
    ) -> Result<Vec<f64>> {
        let cells = || cells.clone();
        let all_cells = self.rows.iter().flat_map(|row| &row.cells).map(String::as_str);
        let mark = cells().map(|(_, cell)| cell).chain(all_cells).find_map(decimal_mark);
        if let Some((row, cell)) =
            cells().find(|(_, cell)| mark.is_none() && cell.contains(',') && looks_numeric(cell))
        {
            let (whole, decimal) = (cell.replace(',', ""), cell.replace(',', "."));
            return Err(row.error(format_args!("{cell:?} can mean {whole} or {decimal}; write one of these")));
        }
        let parse =
            |(row, cell): (&Row, &str)| match parse_number(cell, mark.unwrap_or('.')) {
                Some(number) => Ok(number),
                None if cell.is_empty() => Err(row.error(format_args!("{name} is missing"))),
                None if looks_numeric(cell) => Err(row
                    .error(format_args!("{name} is {cell:.40?}, but other lines use another decimal mark"))),
                None => Err(row.error(format_args!("{name} is {cell:.40?}, which is not a number"))),
            };
        cells().map(parse).collect()
    }
}

/// Calls `visit` with each row that is not empty, its line and whether it starts like a comment. `text` ends with
/// [`END_MARK`].
fn for_each_record(
    text: &str,
    separator: char,
    mut visit: impl FnMut(&StringRecord, usize, bool) -> Result<()>,
) -> Result<()> {
    let mut reader = csv_reader(separator).from_reader(text.as_bytes());
    let mut record = StringRecord::new();
    loop {
        // The reader passes over empty lines.
        let rest = &text[reader.position().byte() as usize..];
        let row_text = rest.trim_start_matches('\n');
        let line = reader.position().line() as usize + rest.len() - row_text.len();
        if row_text == &END_MARK[1..] {
            return Ok(());
        }
        reader.read_record(&mut record).map_err(|cause| error!(Malformed, "line {line}: {cause}"))?;
        ensure!(!record.as_slice().ends_with('\0'), Malformed, "line {line}: a quote is never closed");
        visit(&record, line, is_comment(row_text.lines().next().unwrap_or_default()))?;
    }
}

fn split(text: &str, separator: char, most_rows: usize) -> Result<Vec<Row>> {
    // Rows take many times the memory of their text, so they are counted first.
    let (mut row_count, mut cell_count) = (0, 0);
    for_each_record(text, separator, |record, _, is_comment| {
        if !record.as_slice().trim().is_empty() {
            row_count += usize::from(!is_comment);
            cell_count += record.iter().filter(|cell| separator != ' ' || !cell.is_empty()).count();
        }
        ensure!(
            row_count <= most_rows + MAX_TITLE_ROWS,
            LimitExceeded,
            "the list can have at most {most_rows} rows"
        );
        ensure!(
            cell_count <= MAX_LIST_VALUES,
            LimitExceeded,
            "a list can have at most {MAX_LIST_VALUES} values"
        );
        Ok(())
    })?;
    let mut rows = Vec::new();
    for_each_record(text, separator, |record, line, is_comment| {
        if record.as_slice().trim().is_empty() {
            return Ok(());
        }
        let mut cells: Vec<_> =
            record.iter().filter(|cell| separator != ' ' || !cell.is_empty()).map(tidy).collect();
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        let is_rule = cells.iter().all(|cell| cell.len() != 1 && cell.chars().all(|c| "-=:".contains(c)));
        if !is_rule && !cells[0].to_lowercase().starts_with("sep=") {
            rows.push(Row { line, cells, is_comment });
        }
        Ok(())
    })?;
    Ok(rows)
}

/// A cell without the space around it, and without the quotes that follow such a space.
fn tidy(cell: &str) -> String {
    let quoted = || cell.strip_prefix(' ')?.trim().strip_prefix('"')?.strip_suffix('"');
    quoted().unwrap_or(cell).trim().into()
}

/// Takes the comments out of `data`, but keeps rows such as `#1,21,13` if the first column holds names. Returns the
/// line of a comment that may be such a row too.
fn drop_comments(data: &mut Vec<Row>, header: Option<&Row>) -> Option<usize> {
    let width = header.map_or(0, |header| header.cells.len());
    let has_names = data.iter().all(|row| row.is_comment || !looks_numeric(row.cell(0)));
    let mut doubtful_line = None;
    data.retain(|row| {
        let Some(name) = row.cell(0).get(1..).filter(|name| row.is_comment && !name.is_empty()) else {
            return !row.is_comment;
        };
        let has_numbers = row.cells.iter().skip(1).filter(|cell| looks_numeric(cell)).count()
            >= width.saturating_sub(1).clamp(1, 2);
        let is_like_row = has_numbers && row.cells.len() <= width && !name.starts_with(char::is_whitespace);
        let is_row = is_like_row && has_names && name.starts_with(|letter: char| letter.is_ascii_digit());
        if is_like_row && !is_row {
            doubtful_line.get_or_insert(row.line);
        }
        is_row
    });
    doubtful_line
}
