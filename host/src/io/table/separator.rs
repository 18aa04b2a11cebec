//! Which separator a table has, where a comma may also be a decimal mark.

use csv::{ReaderBuilder, StringRecord};

use super::number::{is_missing, looks_numeric, parse_number};
use crate::Result;
use crate::error::ensure;

pub(in crate::io) const SEPARATORS: [char; 4] = ['\t', ';', '|', ','];
/// The separator is told from this many rows.
const SAMPLE_ROWS: usize = 1000;

/// A reader of rows of any length, which does not set the first one apart.
pub(in crate::io) fn csv_reader(separator: char) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator as u8).has_headers(false).flexible(true);
    builder
}

pub(super) fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with(['#', '%'])
        && !is_missing(line.split(SEPARATORS).next().unwrap_or_default())
}

/// The separator that sets a number apart in most rows with digits, or else in the last. A space stands for any run
/// of white space.
pub(super) fn separator(text: &str, least_columns: usize) -> Result<char> {
    let has_digits = |text: &str| text.contains(|letter: char| letter.is_ascii_digit());
    // With the wrong separator, the quote that opens a cell lies within one.
    let is_torn =
        |cell: &str| cell.split_once('"').is_some_and(|(before, _)| before.trim_end().ends_with(SEPARATORS));
    let splits = |row: &StringRecord| {
        row.len() > 1
            && !is_torn(&row[0])
            && row.iter().any(|cell| looks_numeric(cell.trim().trim_matches('"')))
    };
    let splits_most = |text: &str, separator: char| {
        let rows = csv_reader(separator).from_reader(text.as_bytes()).into_records().flatten();
        let rows = rows.filter(|row| has_digits(row.as_slice()) && !is_comment(&row[0]));
        let verdicts: Vec<_> = rows.take(SAMPLE_ROWS).map(|row| splits(&row)).collect();
        2 * verdicts.iter().filter(|&&verdict| verdict).count() > verdicts.len()
    };
    let mut lines = text.lines().rev().filter(|line| has_digits(line));
    let last = lines.clone().find(|line| !is_comment(line)).or(lines.next()).unwrap_or_default();
    let separator = SEPARATORS.into_iter().find(|&separator| splits_most(text, separator)).or_else(|| {
        SEPARATORS.into_iter().find(|&separator| splits_most(last.trim_start_matches(['#', '%']), separator))
    });
    let words: Vec<_> = last.split_ascii_whitespace().take(SAMPLE_ROWS).collect();
    let is_number = |word: &&str| looks_numeric(word) && !word.ends_with(',') && !word.starts_with(',');
    let spaced = words.len() > 1 && words.iter().all(is_number);
    match separator {
        Some(',') if spaced => Ok(' '),
        Some(',') if least_columns == 1 && is_one_column(text)? => Ok(';'),
        Some(separator) => Ok(separator),
        None if words.len() > 1 => Ok(' '),
        // One column, unless some lines lack their other values.
        None => Ok(if least_columns > 1 { ',' } else { ';' }),
    }
}

/// Whether the commas in lines such as `1,25` are decimal marks.
fn is_one_column(text: &str) -> Result<bool> {
    let lines: Vec<_> = text
        .lines()
        .map(str::trim)
        .enumerate()
        .filter(|(_, line)| !line.is_empty())
        .take(SAMPLE_ROWS)
        .collect();
    let Some(start) = lines.iter().position(|(_, line)| looks_numeric(line)) else { return Ok(false) };
    let numbers = || lines[start..].iter().filter(|(_, line)| !is_comment(line));
    let heading = start.checked_sub(1).map(|above| lines[above].1);
    if heading.is_some_and(|line| line.contains(','))
        || numbers().any(|(_, line)| parse_number(line, ',').is_none())
    {
        return Ok(false);
    }
    let indices: Option<Vec<u64>> = numbers().map(|(_, line)| line.split_once(',')?.0.parse().ok()).collect();
    let counts = indices
        .is_some_and(|indices| indices[0] <= 1 && indices.iter().zip(indices[0]..).all(|(&a, b)| a == b));
    let (index, line) = lines[start];
    ensure!(
        !counts || heading.is_some_and(|line| !is_comment(line)),
        Malformed,
        "line {}: {line:.40?} can be one number or two; add a header, such as `z` or `plane,z`",
        index + 1
    );
    Ok(true)
}
