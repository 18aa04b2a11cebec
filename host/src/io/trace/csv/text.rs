//! From columns to lines of text.

use std::io::Write;

use crate::Result;
use crate::io::text::FORMULA_STARTS;
use crate::io::trace::batch::{RowBatch, Values};
use crate::io::trace::input::Input;
use crate::io::trace::precision::Precision;

pub(super) fn header(batch: &RowBatch) -> Vec<u8> {
    let mut line = Vec::new();
    for column in &batch.columns {
        append_text(&column.name, &mut line);
        line.push(b',');
    }
    end_line(&mut line);
    line
}

/// Formats the rows of a batch.
pub(super) struct Lines<'a> {
    batch: &'a RowBatch,
    /// For each column, the bits and the text of its last exact number. Such a number is slow to format, and a frame's
    /// rows repeat it.
    repeated: Vec<(Option<u64>, Vec<u8>)>,
}

impl<'a> Lines<'a> {
    pub fn of(batch: &'a RowBatch) -> Self {
        Self { batch, repeated: vec![Default::default(); batch.columns.len()] }
    }

    /// Appends a row to `text`.
    #[inline]
    pub fn append(&mut self, row: usize, text: &mut Vec<u8>) {
        for (place, column) in self.batch.columns.iter().enumerate() {
            match &column.values {
                Values::Whole(values) => {
                    text.extend_from_slice(itoa::Buffer::new().format(values[row]).as_bytes())
                }
                Values::Numbers(Precision::Exact, values) => {
                    let (bits, letters) = &mut self.repeated[place];
                    if bits.replace(values[row].to_bits()) != Some(values[row].to_bits()) {
                        letters.clear();
                        Precision::Exact.append(values[row], letters);
                    }
                    text.extend_from_slice(letters);
                }
                Values::Numbers(precision, values) => precision.append(values[row], text),
                Values::Statuses(values) if values[row].is_ok() => text.extend_from_slice(b"ok"),
                Values::Statuses(values) => write!(text, "{}", values[row]).expect("a vector takes any text"),
                Values::Texts(values) => append_text(&values[row], text),
            }
            text.push(b',');
        }
        end_line(text);
    }
}

/// Replaces the comma after the last cell.
fn end_line(text: &mut Vec<u8>) {
    text.pop();
    text.push(b'\n');
}

/// What a spreadsheet would run as a formula gets a `'` before it.
fn append_text(cell: &str, text: &mut Vec<u8>) {
    let guard = if cell.starts_with(FORMULA_STARTS) { "'" } else { "" };
    if cell.contains([',', ';', '\t', '"', '\n', '\r']) {
        write!(text, "\"{guard}{}\"", cell.replace('"', "\"\"")).expect("a vector takes any text");
    } else {
        text.extend(guard.bytes().chain(cell.bytes()));
    }
}

pub(in crate::io::trace) fn write(input: &mut Input, file: &mut dyn Write) -> Result<()> {
    file.write_all(&header(&input.batch))?;
    let mut text = Vec::new();
    while input.advance()? {
        let mut lines = Lines::of(&input.batch);
        for row in 0..input.batch.len() {
            text.clear();
            lines.append(row, &mut text);
            file.write_all(&text)?;
        }
    }
    Ok(())
}
