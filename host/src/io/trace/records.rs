//! The lines of a long table of text, one at a time, however a spreadsheet has saved it.

use std::borrow::Cow;
use std::io::{self, Chain, Cursor, Read, Take};

use csv::ByteRecord;
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::input::Bytes;
use crate::Result;
use crate::error::{ensure, error};
use crate::io::table::{csv_reader, decimal_mark, is_missing, parse_number};
use crate::io::text;

/// The layout of a table is told from this much.
const SAMPLE_BYTES: u64 = 1 << 16;
const BUFFER_BYTES: usize = 1 << 16;
/// Follows the text. It sticks to a last line that has no end, and a crash can leave many of it.
const END_MARK: u8 = 0;

/// Up to here an `f64` holds every whole number.
pub(super) const MAX_EXACT_WHOLE: u64 = 1 << f64::MANTISSA_DIGITS;

/// Text in which every line ends with `\n`.
struct UnixLines {
    text: DecodeReaderBytes<Bytes, Vec<u8>>,
    is_after_return: bool,
}

impl Read for UnixLines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.text.read(buffer)?;
            if count == 0 || !self.is_after_return && !buffer[..count].contains(&b'\r') {
                return Ok(count);
            }
            let mut kept = 0;
            for index in 0..count {
                let letter = buffer[index];
                if !(self.is_after_return && letter == b'\n') {
                    buffer[kept] = if letter == b'\r' { b'\n' } else { letter };
                    kept += 1;
                }
                self.is_after_return = letter == b'\r';
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}

/// A table of which only the start has been read.
pub(super) struct Text {
    start: Vec<u8>,
    rest: UnixLines,
}

impl Text {
    pub fn open(bytes: Bytes) -> Result<Self> {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let mut rest = UnixLines { text, is_after_return: false };
        let mut start = Vec::new();
        rest.by_ref().take(SAMPLE_BYTES).read_to_end(&mut start)?;
        Ok(Self { start, rest })
    }

    /// The first rows that are not empty, with this separator. The last may be cut short.
    pub fn sample(&self, separator: char) -> Vec<Vec<String>> {
        let records = csv_reader(separator).from_reader(&self.start[..]).into_byte_records().flatten();
        let cells = |record: ByteRecord| record.iter().map(|cell| cell_text(cell).into_owned()).collect();
        records.filter(|record| !is_empty(record)).map(cells).collect()
    }

    pub fn into_records(self, separator: char, most_line_bytes: u64) -> Records {
        let marked = Cursor::new(self.start).chain(self.rest).chain(&[END_MARK][..]).take(0);
        let reader = csv_reader(separator).buffer_capacity(BUFFER_BYTES).from_reader(marked);
        Records { reader, most_line_bytes, record: ByteRecord::new(), line: 0, is_ended: true }
    }
}

type MarkedText = Chain<Chain<Cursor<Vec<u8>>, UnixLines>, &'static [u8]>;

pub(super) struct Records {
    reader: csv::Reader<Take<MarkedText>>,
    most_line_bytes: u64,
    record: ByteRecord,
    /// The line of the current row, counted from 1.
    pub line: u64,
    /// Whether a line's end follows the current row.
    pub is_ended: bool,
}

impl Records {
    /// Moves to the next row that is not empty, and says whether there is one.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            let most = self.most_line_bytes;
            self.reader.get_mut().set_limit(most + BUFFER_BYTES as u64);
            let is_found = self.reader.read_byte_record(&mut self.record).map_err(io::Error::from)?;
            let is_too_long = self.reader.get_ref().limit() == 0;
            ensure!(!is_too_long, Malformed, "the row after line {} is longer than {most} bytes", self.line);
            self.is_ended = self.record.as_slice().last() != Some(&END_MARK);
            self.line = self.reader.position().line() - u64::from(self.is_ended);
            let is_in_quotes = !self.is_ended && self.record.as_slice().contains(&b'\n');
            ensure!(!is_in_quotes, Malformed, "a quote is never closed");
            if !is_found || !is_empty(&self.record) {
                return Ok(is_found);
            }
        }
    }

    pub fn len(&self) -> usize {
        self.record.len()
    }

    /// The number of cells without the empty ones at the end.
    pub fn filled_len(&self) -> usize {
        (0..self.len()).rfind(|&place| !self.cell(place).is_empty()).map_or(0, |last| last + 1)
    }

    #[inline]
    pub fn cell(&self, place: usize) -> Cow<'_, str> {
        cell_text(&self.record[place])
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> crate::Error {
        error!(Malformed, "line {}: {cause}", self.line)
    }

    /// The warning for a last row that is left out.
    pub fn cut_short(&self) -> String {
        format!("line {} has no end and may be cut short, so it is left out", self.line)
    }
}

fn is_empty(record: &ByteRecord) -> bool {
    record.as_slice().iter().all(|&letter| letter == END_MARK || letter.is_ascii_whitespace())
}

#[inline]
fn cell_text(cell: &[u8]) -> Cow<'_, str> {
    let end = cell.iter().rposition(|&letter| letter != END_MARK).map_or(0, |last| last + 1);
    let cell = cell[..end].trim_ascii();
    str::from_utf8(cell).map_or_else(|_| text::decode(cell).into(), Cow::from)
}

/// Reads the numbers of a table with its decimal mark.
#[derive(Clone, Copy)]
pub(super) struct NumberStyle {
    /// `None` if no number tells.
    mark: Option<char>,
}

impl NumberStyle {
    pub fn of(rows: &[Vec<String>]) -> Self {
        Self { mark: rows.iter().flatten().find_map(|cell| decimal_mark(cell)) }
    }

    /// NaN for an empty cell and for any program's word for it, and `None` for what is no number or is ambiguous.
    #[inline]
    pub fn parse(self, cell: &str) -> Option<f64> {
        let plain = cell.parse().ok().filter(|_| self.mark != Some(',') || !cell.contains('.'));
        plain.or_else(|| match self.mark {
            // Microsoft's C library writes `1.#QNAN`, `-1.#IND` and `-nan(ind)`.
            _ if cell.is_empty() || is_missing(cell) || cell.contains("1.#") || cell.contains("nan(") => {
                Some(f64::NAN)
            }
            None if cell.contains(',') => parse_number(cell, ',').filter(|_| decimal_mark(cell) == Some(',')),
            mark => parse_number(cell, mark.unwrap_or('.')),
        })
    }

    /// pandas writes a whole number as `7.0` if its column ever had a gap.
    #[inline]
    pub fn parse_whole(self, cell: &str) -> Option<u64> {
        cell.parse().ok().or_else(|| self.parse(cell).and_then(whole))
    }
}

/// The number, if it is whole, not negative and exact.
pub(super) fn whole(number: f64) -> Option<u64> {
    (number.fract() == 0.0 && (0.0..=MAX_EXACT_WHOLE as f64).contains(&number)).then_some(number as u64)
}
