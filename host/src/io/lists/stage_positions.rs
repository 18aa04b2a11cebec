//! Lists of stage positions.

use std::path::Path;

use crate::Result;
use crate::io::LengthUnit;
use crate::io::limits::MAX_LIST_VALUES;
use crate::io::table::{BRACKETS, Table, heading, looks_numeric, mentions_length};

const POSITION: [&str; 14] = [
    "measuredz",
    "zmeasured",
    "z",
    "zposition",
    "zpositions",
    "zpos",
    "stagez",
    "zstage",
    "piezoz",
    "stageposition",
    "piezoposition",
    "position",
    "stage",
    "piezo",
];
/// Names that a column of positions may have beside one that only counts them.
const HEIGHT: [&str; 4] = ["height", "focus", "focusposition", "depth"];
const INDEX: [&str; 6] = ["frame", "image", "plane", "index", "step", "i"];
/// These may as well be the size of a step, and an intensity or a current.
const DOUBTFUL_INDEX: [&str; 2] = ["step", "i"];

/// The stage positions at which a Z stack was taken.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StagePositions {
    /// One for each frame or plane, in their order.
    pub positions: Vec<f64>,
    /// The unit, if the header names one.
    pub unit: Option<LengthUnit>,
    /// The heading of the positions if it says more than their name, but gives no plain unit: `z (10 nm)`, `z (V)`.
    pub unclear_heading: Option<String>,
    /// What had to be assumed in reading the file.
    pub warnings: Vec<String>,
}

impl StagePositions {
    /// Reads a text file: one number a line, one line of numbers, or a table with a column named `z`.
    ///
    /// A column named `frame` or `plane` gives the order. Any separator, decimal commas, titles, comments and
    /// empty rows are understood; what is ambiguous is refused with its line.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let table = Table::text_of(path)
            .and_then(|text| Table::parse(&text, 1, MAX_LIST_VALUES, |row| row.column(&POSITION).is_some()));
        table.and_then(|table| Self::from_table(&table)).map_err(|error| error.context(path.display()))
    }

    fn from_table(table: &Table) -> Result<Self> {
        let first = &table.rows[0];
        let header = table.header.as_ref();
        let (column, index) = match (header.and_then(|row| row.column(&POSITION)), first.cells.len()) {
            (Some(column), _) => (unless_counter(table, column)?, order_column(table)),
            (None, 1) if header.is_none_or(|row| row.column(&INDEX).is_none()) => (0, None),
            (None, _) if table.rows.len() == 1 && header.is_none() => {
                let positions =
                    table.numbers_in(first.cells.iter().map(|cell| (first, cell.as_str())), "a position")?;
                return Ok(Self { positions, unit: None, unclear_heading: None, warnings: Vec::new() });
            }
            (None, 2) if counts_rows(table, 0) => (1, None),
            (None, _) => {
                let cause = "cannot tell which column has the positions; name it `z` in a header";
                return Err(header.unwrap_or(first).error(cause));
            }
        };
        let mut positions = table.numbers(column, "the position")?;
        if let Some(index) = index {
            let mut numbered: Vec<_> =
                table.numbers(index, "the frame or plane")?.into_iter().zip(positions).collect();
            numbered.sort_by(|a, b| a.0.total_cmp(&b.0));
            positions = numbered.into_iter().map(|(_, position)| position).collect();
        }
        let unit = table.unit(column);
        let is_bare_name = |cell: &str| {
            let name: String =
                cell.to_lowercase().chars().filter(|letter| !" _-".contains(*letter)).collect();
            POSITION.iter().chain(&HEIGHT).any(|known| *known == name)
        };
        let unclear_heading =
            header.map(|row| row.cell(column)).filter(|cell| unit.is_none() && !is_bare_name(cell));
        let warnings =
            table.doubtful_comment.map(|line| format!("line {line} is taken for a comment, and left out"));
        Ok(Self {
            positions,
            unit,
            unclear_heading: unclear_heading.map(String::from),
            warnings: Vec::from_iter(warnings),
        })
    }
}

/// The column that gives the order of the rows. Under a doubtful heading it must number them without a gap.
fn order_column(table: &Table) -> Option<usize> {
    let header = table.header.as_ref()?;
    let column = header.column(&INDEX)?;
    let cell = header.cell(column);
    if !DOUBTFUL_INDEX.contains(&heading(cell).0.as_str()) && !cell.contains(BRACKETS) {
        return Some(column);
    }
    let mut numbers = table.numbers(column, "the frame or plane").ok()?;
    numbers.sort_by(f64::total_cmp);
    let counts = |start: u32| numbers.iter().zip(start..).all(|(&number, due)| number == f64::from(due));
    (counts(0) || counts(1)).then_some(column)
}

/// The column that is named like the positions, or if that only counts the rows, the one that holds them.
fn unless_counter(table: &Table, named: usize) -> Result<usize> {
    let Some(header) =
        table.header.as_ref().filter(|_| counts_rows(table, named) && table.unit(named).is_none())
    else {
        return Ok(named);
    };
    let varies = |&column: &usize| {
        let first = table.rows[0].cell(column);
        looks_numeric(first)
            && table.rows.iter().any(|row| row.cell(column) != first)
            && !counts_rows(table, column)
    };
    let is_like_positions = |&column: &usize| {
        let name = heading(header.cell(column)).0;
        POSITION.iter().chain(&HEIGHT).any(|known| *known == name)
            || mentions_length(header.cell(column))
            || table.unit(column).is_some()
    };
    let others: Vec<_> = (0..header.cells.len()).filter(varies).collect();
    let rivals: Vec<_> = others.iter().copied().filter(is_like_positions).collect();
    let is_named_z = heading(header.cell(named)).0.contains('z');
    let is_sideways = |column: usize| heading(header.cell(column)).0.starts_with(['x', 'y']);
    let rivals: Vec<_> = rivals.into_iter().filter(|&column| !is_sideways(column)).collect();
    match rivals[..] {
        [] if is_named_z || others.is_empty() => Ok(named),
        [rival] if !is_named_z => Ok(rival),
        _ => Err(header.error(format_args!(
            "the column {:.40?} only counts the rows, so {:.40?} may hold the positions; name those `z`, and a counter `plane`",
            header.cell(named),
            header.cell(*rivals.first().unwrap_or(&others[0]))
        ))),
    }
}

/// Whether a column counts the rows, from 0 or 1.
fn counts_rows(table: &Table, column: usize) -> bool {
    [0, 1]
        .into_iter()
        .any(|start: usize| table.rows.iter().zip(start..).all(|(row, n)| row.cell(column).parse() == Ok(n)))
}
