//! Tables of text as people and spreadsheets save them: any encoding, line ending, separator and decimal mark.

use std::path::Path;

use super::limits::MAX_TEXT_BYTES;
use super::source::read_whole;
use crate::error::{ensure, error};
use crate::{Error, Result};

const SEPARATORS: [char; 4] = ['\t', ';', '|', ','];

pub(super) const BRACKETS: [char; 6] = ['(', ')', '[', ']', '（', '）'];

/// A line that is not empty.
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

    fn is_numeric(&self) -> bool {
        !self.is_comment && self.cells.iter().all(|cell| cell.is_empty() || looks_numeric(cell))
    }
}

const WORD_GAPS: [char; 4] = ['_', ' ', '/', ','];

fn is_unit(word: &str) -> bool {
    word.parse::<super::LengthUnit>().is_ok()
        || ["px", "pixel", "pixels"].contains(&word.to_lowercase().as_str())
}

/// Whether a word changes the size of a unit beside it, as `10`, `x100` and `micro` do.
fn is_factor(word: &str) -> bool {
    let word = word.to_lowercase();
    word.trim_start_matches(['x', '×', '*', '.']).starts_with(|c: char| c.is_ascii_digit())
        || ["per", "pico", "nano", "micro", "milli", "centi", "n", "u", "\u{b5}", "\u{3bc}"]
            .contains(&word.as_str())
}

fn words(text: &str) -> Vec<&str> {
    text.split(WORD_GAPS).filter(|word| !word.is_empty()).collect()
}

/// The letters and digits of a heading in lower case, and its unit as in `Z (nm)`, `z [nm]`, `z_nm` or `zNm`.
/// Whatever else stands in brackets is a remark. With a factor, or with two units, there is none.
pub(super) fn heading(cell: &str) -> (String, Option<&str>) {
    let (name, remarks) = cell.split_once(BRACKETS).unwrap_or((cell, ""));
    let mut name = words(name);
    if let Some((stem, unit)) = name.last().and_then(|word| split_joined_unit(word)) {
        name.splice(name.len() - 1.., [stem, unit]);
    }
    let mut units = Vec::new();
    if let Some(place) = (1..name.len()).rfind(|&place| is_unit(name[place])) {
        units.push(name.remove(place));
        if place > 1 && name[place - 1] == "in" {
            name.remove(place - 1);
        }
    }
    let mut has_factor = name.iter().skip(1).any(|word| is_factor(word));
    for remark in remarks.split(BRACKETS).flat_map(|part| part.split([',', ';'])) {
        match words(remark)[..] {
            [unit] | [.., "in", unit] if is_unit(unit) => units.push(unit),
            [word] => has_factor |= is_factor(word),
            _ => {}
        }
    }
    units.dedup_by_key(|unit| unit.parse::<super::LengthUnit>().ok());
    let letters = name.iter().flat_map(|word| word.chars()).filter(|c| c.is_alphanumeric());
    (letters.flat_map(char::to_lowercase).collect(), (units.len() == 1 && !has_factor).then(|| units[0]))
}

/// Splits a word such as `posNm` or `zµm`.
fn split_joined_unit(word: &str) -> Option<(&str, &str)> {
    let after_axis = word.starts_with(['x', 'y', 'z', 'X', 'Y', 'Z']).then_some(1);
    let mut splits = word.rfind(char::is_uppercase).into_iter().chain(after_axis).map(|at| word.split_at(at));
    splits.find(|(name, unit)| !name.is_empty() && unit.len() > 1 && is_unit(unit))
}

pub(super) struct Table {
    /// The row above the data that names the columns, or that looks as if it did.
    pub header: Option<Row>,
    /// A row of units between the header and the data.
    pub units: Option<Row>,
    pub rows: Vec<Row>,
}

impl Table {
    /// Reads a table that has at least `least_columns`. Without a row that `is_header`, the data starts at the
    /// first row of numbers.
    pub fn read(path: &Path, least_columns: usize, is_header: impl Fn(&Row) -> bool) -> Result<Self> {
        let text = decode(&read_whole(path, MAX_TEXT_BYTES)?)?;
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let separator = separator(&text, least_columns)?;
        let mut rows = split(&text, separator)?;
        let first_numeric = rows.iter().position(Row::is_numeric).unwrap_or(rows.len());
        let named = rows[..first_numeric].iter().rposition(is_header);
        let mut data = rows.split_off(named.map_or(first_numeric, |header| header + 1));
        data.retain(|row| !row.is_comment);
        let is_units = data.len() > 1
            && data[0].cells.iter().any(|cell| is_unit(cell.trim_matches(BRACKETS)))
            && !data[0].cells.iter().any(|cell| looks_numeric(cell));
        let units = (named.is_some() && is_units).then(|| data.remove(0));
        ensure!(!data.is_empty(), Malformed, "the file holds no row of numbers");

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
        Ok(Self { header, units, rows: data })
    }

    /// The numbers of a column, which is called `name` in errors.
    pub fn numbers(&self, column: usize, name: &str) -> Result<Vec<f64>> {
        let cells = || self.rows.iter().map(|row| (row, row.cell(column)));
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

/// UTF-8, UTF-16 or else Windows' Western code page.
pub(super) fn decode(bytes: &[u8]) -> Result<String> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let western = |byte: &u8| match byte {
        0x80..0xa0 => "€?‚ƒ„…†‡ˆ‰Š‹Œ?Ž??‘’“”•–—˜™š›œ?žŸ".chars().nth(usize::from(byte - 0x80)).unwrap_or('?'),
        _ => char::from(*byte),
    };
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=255, 0, 1..=255, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=255, 0, 1..=255, ..] => utf16(u16::from_be_bytes),
        _ => str::from_utf8(bytes).map_or_else(|_| bytes.iter().map(western).collect(), String::from),
    };
    ensure!(!text.contains('\0'), Malformed, "this is not a text file; save it as CSV");
    Ok(text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}').into())
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with(['#', '%'])
        && !is_missing(line.split(SEPARATORS).next().unwrap_or_default())
}

/// Whether a cell is a program's word for no number.
fn is_missing(cell: &str) -> bool {
    let word = cell.trim().to_lowercase();
    ["nan", "inf", "-inf", "na", "n/a", "null", "none", "-", "#n/a"].contains(&word.as_str())
        || word.starts_with('#') && word.ends_with('!') && !word.contains(' ')
}

/// The lines that are not comments, with a `0` for whatever is in quotes.
fn unquoted_lines(text: &str) -> Vec<String> {
    let (mut lines, mut is_quoted) = (Vec::<String>::new(), false);
    for line in text.lines() {
        if !is_quoted && is_comment(line) {
            continue;
        }
        let mut kept = if is_quoted { lines.pop().unwrap_or_default() } else { String::new() };
        let mut previous = ' ';
        for letter in line.chars() {
            match letter {
                '"' if is_quoted || [' ', '"'].contains(&previous) || SEPARATORS.contains(&previous) => {
                    kept.extend(is_quoted.then_some('0'));
                    is_quoted = !is_quoted;
                }
                _ => kept.extend((!is_quoted).then_some(letter)),
            }
            previous = letter;
        }
        lines.push(kept);
    }
    lines
}

/// The separator of most lines with digits, or else of the last. A space stands for any run of white space.
fn separator(text: &str, least_columns: usize) -> Result<char> {
    let mut lines = unquoted_lines(text);
    lines.retain(|line| line.contains(|c: char| c.is_ascii_digit()));
    let last = lines.last().map_or("", String::as_str);
    let in_most =
        |separator: &char| 2 * lines.iter().filter(|line| line.contains(*separator)).count() > lines.len();
    let separator = SEPARATORS
        .into_iter()
        .find(in_most)
        .or(SEPARATORS.into_iter().find(|&separator| last.contains(separator)));
    let words: Vec<_> = last.split_ascii_whitespace().collect();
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
    let lines: Vec<_> =
        text.lines().map(str::trim).enumerate().filter(|(_, line)| !line.is_empty()).collect();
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

fn split(text: &str, separator: char) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let mut lines = text.lines().zip(1..);
    while let Some((line, number)) = lines.next() {
        let is_comment = is_comment(line);
        let mut rest = if is_comment { line.trim_start().trim_start_matches(['#', '%']) } else { line };
        let is_separator = |c: char| c == separator || separator == ' ' && c == '\t';
        let mut cells = Vec::new();
        loop {
            rest =
                rest.trim_start_matches(|c: char| c.is_whitespace() && (separator == ' ' || c != separator));
            let mut cell = String::new();
            while let Some(quoted) = rest.strip_prefix('"').filter(|_| !is_comment) {
                rest = quoted;
                while !rest.contains('"') {
                    cell.extend([rest, "\n"]);
                    rest = lines
                        .next()
                        .ok_or_else(|| error!(Malformed, "line {number}: a quote is never closed"))?
                        .0;
                }
                let (inside, after) = rest.split_once('"').expect("the loop above found one");
                cell.extend([inside, if after.starts_with('"') { "\"" } else { "" }]);
                rest = after;
            }
            let (plain, after) = rest.split_once(is_separator).map_or((rest, None), |(a, b)| (a, Some(b)));
            cells.push((cell + plain).trim().to_owned());
            let Some(after) = after else { break };
            rest = after;
        }
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        let is_rule = cells.iter().all(|cell| cell.len() != 1 && cell.chars().all(|c| "-=:".contains(c)));
        if !is_rule && !line.trim_matches('"').to_lowercase().starts_with("sep=") {
            rows.push(Row { line: number, cells, is_comment });
        }
    }
    Ok(rows)
}

fn looks_numeric(cell: &str) -> bool {
    parse_number(cell, '.').or_else(|| parse_number(cell, ',')).is_some()
}

/// The decimal mark of a number that makes sense with only one of the two.
fn decimal_mark(cell: &str) -> Option<char> {
    match (parse_number(cell, '.'), parse_number(cell, ',')) {
        (Some(_), None) => Some('.'),
        (None, Some(_)) => Some(','),
        _ => None,
    }
}

/// A finite number with this decimal mark. Its whole part may be grouped in threes.
fn parse_number(cell: &str, mark: char) -> Option<f64> {
    let cell = cell.replace(['\u{2212}', '\u{2013}'], "-");
    let unsigned = cell.trim_start_matches(['-', '+']);
    let sign = &cell[..cell.len() - unsigned.len()];
    let (whole, rest) = unsigned.split_at(unsigned.find([mark, 'e', 'E']).unwrap_or(unsigned.len()));
    let groups: Vec<_> = whole.split([',', '.', '\'', '’', ' ', '\u{a0}', '\u{202f}']).collect();
    let grouped = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    let rest = rest.strip_prefix(mark).map_or_else(|| rest.into(), |fraction| format!(".{fraction}"));
    let number: f64 = format!("{sign}{}{rest}", groups.concat()).parse().ok()?;
    (number.is_finite() && (groups.len() == 1 || grouped)).then_some(number)
}
