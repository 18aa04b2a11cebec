//! From lines of text to columns.

use crate::Result;
use crate::error::error;
use crate::io::table::SEPARATORS;
use crate::io::text::without_formula_guard;
use crate::io::trace::batch::{Column, RowBatch, Values};
use crate::io::trace::input::{Decoder, Opened, Wanted, choose_columns};
use crate::io::trace::name;
use crate::io::trace::precision::Precision;
use crate::io::trace::records::{MAX_EXACT_WHOLE, NumberStyle, Records, Text};
use crate::tracking::Status;

const MAX_LINE_BYTES: u64 = 1 << 20;

struct CsvRows {
    records: Records,
    style: NumberStyle,
    /// The cells in the header.
    width: usize,
    /// For each column of the batch, its place in a line.
    places: Vec<usize>,
    /// The last cell of the row before.
    previous_last_cell: String,
    /// The most decimals that a last cell has had, without zeros at its end.
    most_decimals: usize,
}

pub(in crate::io::trace) fn open(text: Text, wanted: Wanted) -> Result<Opened> {
    let is_header = |cells: &Vec<String>| {
        name::REQUIRED.iter().all(|name| cells.iter().any(|cell| unquoted(cell).eq_ignore_ascii_case(name)))
    };
    let found = SEPARATORS.into_iter().rev().find_map(|separator| {
        let sample = text.sample(separator);
        Some((separator, sample.iter().position(is_header)?, sample))
    });
    let (separator, titles, sample) = found.ok_or_else(|| {
        error!(Malformed, "this is not a trace: a header must name the columns {}", name::REQUIRED.join(","))
    })?;
    let (header, rows) = (&sample[titles], &sample[titles + 1..]);
    let style = NumberStyle::of(rows);
    let column = |(place, heading): (usize, &String)| {
        let cells = rows.iter().take(rows.len().max(2) - 1).filter_map(|row| row.get(place));
        let is_numeric = are_numbers(cells.map(String::as_str), style);
        Column::new(without_formula_guard(unquoted(heading)), is_numeric.then_some(Precision::Exact))
    };
    let (batch, places) = choose_columns(header.iter().enumerate().map(column), wanted)?;
    let width = header.iter().rposition(|heading| !heading.is_empty()).map_or(0, |last| last + 1);

    let mut records = text.into_records(separator, MAX_LINE_BYTES);
    for _ in 0..=titles {
        records.advance()?;
    }
    Ok(Opened::new(
        batch,
        CsvRows { records, style, width, places, previous_last_cell: String::new(), most_decimals: 0 },
    ))
}

/// Whether a column of another program loses nothing as numbers. `007`, a time stamp of 19 digits, and a column
/// with nothing but `none` would.
fn are_numbers<'a>(mut cells: impl Iterator<Item = &'a str> + Clone, style: NumberStyle) -> bool {
    let would_change = |cell: &str| {
        let digits = cell.trim_start_matches('-');
        let has_leading_zero = digits.len() > 1 && digits.starts_with('0');
        digits.parse::<u128>().is_ok_and(|number| has_leading_zero || number > u128::from(MAX_EXACT_WHOLE))
    };
    let has_number = cells.clone().any(|cell| style.parse(cell).is_some_and(|number| !number.is_nan()));
    let has_word = cells.clone().any(|cell| !cell.is_empty() && cell.parse::<f64>().is_err());
    (has_number || !has_word) && cells.all(|cell| style.parse(cell).is_some() && !would_change(cell))
}

fn decimals(cell: &str) -> Option<usize> {
    cell.bytes().rev().position(|letter| letter == b'.' || letter == b',')
}

/// Quotes after a space are still there once a line is split.
#[inline]
fn unquoted(cell: &str) -> &str {
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell)
}

impl CsvRows {
    /// Whether a last line without an end is whole: it has every cell, and the last is no shorter than those above.
    fn seems_whole(&self) -> bool {
        self.records.len() >= self.width && {
            let (cell, above) = (self.records.cell(self.width - 1), &self.previous_last_cell);
            match decimals(above) {
                Some(count) => decimals(&cell) >= Some(count.max(self.most_decimals)),
                None => cell == *above && self.most_decimals == 0,
            }
        }
    }

    fn push_row(&self, batch: &mut RowBatch) -> Result<()> {
        let (count, width) = (self.records.len(), self.width);
        if count < width || count > width && self.records.filled_len() > width {
            return Err(self
                .records
                .error(format_args!("it has {count} values, but the header has {width}")));
        }
        for (Column { name, values }, &place) in batch.columns.iter_mut().zip(&self.places) {
            let cell = self.records.cell(place);
            let cell = unquoted(&cell);
            let pushed = match values {
                Values::Whole(to) => self.style.parse_whole(cell).map(|number| to.push(number)),
                Values::Numbers(_, to) => self.style.parse(cell).map(|number| to.push(number)),
                Values::Statuses(to) => {
                    let status = if cell == "ok" { Some(Status::OK) } else { cell.parse().ok() };
                    status.map(|status| to.push(status))
                }
                Values::Texts(to) => {
                    to.push(without_formula_guard(cell).into());
                    Some(())
                }
            };
            pushed.ok_or_else(|| self.records.error(format_args!("{cell:.40?} is not a valid {name}")))?;
        }
        Ok(())
    }
}

impl Decoder for CsvRows {
    fn append(&mut self, batch: &mut RowBatch, warnings: &mut Vec<String>) -> Result<bool> {
        const ROWS_AT_A_TIME: usize = 256;
        for _ in 0..ROWS_AT_A_TIME {
            if !self.records.advance()? {
                return Ok(false);
            }
            if !self.records.is_ended && !self.seems_whole() {
                warnings.push(self.records.cut_short());
                return Ok(false);
            }
            self.push_row(batch)?;
            self.previous_last_cell.clear();
            self.previous_last_cell.push_str(&self.records.cell(self.width - 1));
            let needed = decimals(self.previous_last_cell.trim_end_matches('0'));
            self.most_decimals = self.most_decimals.max(needed.unwrap_or(0));
        }
        Ok(true)
    }
}
