//! Lists of stage positions.

use std::path::Path;

use super::LengthUnit;
use super::table::{BRACKETS, Row, Table, heading};
use crate::Result;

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
const INDEX: [&str; 6] = ["frame", "image", "plane", "index", "step", "i"];

/// The stage positions at which a Z stack was taken.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StagePositions {
    /// One for each frame or plane, in their order.
    pub positions: Vec<f64>,
    /// The unit, if the header names one.
    pub unit: Option<LengthUnit>,
}

impl StagePositions {
    /// Reads a text file: one number a line, one line of numbers, or a table with a column named `z`.
    ///
    /// A column named `frame` or `plane` gives the order. Any separator, decimal commas, titles, comments and
    /// empty rows are understood; what is ambiguous is refused with its line.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let table = Table::read(path, 1, |row| row.column(&POSITION).is_some());
        table.and_then(|table| Self::from_table(&table)).map_err(|error| error.context(path.display()))
    }

    fn from_table(table: &Table) -> Result<Self> {
        let first = &table.rows[0];
        let header = table.header.as_ref();
        let (column, index) = match (header.and_then(|row| row.column(&POSITION)), first.cells.len()) {
            (Some(column), _) => (column, header.and_then(|row| row.column(&INDEX))),
            (None, 1) if header.is_none_or(|row| row.column(&INDEX).is_none()) => (0, None),
            (None, width) if table.rows.len() == 1 && header.is_none() => {
                let positions = (0..width).map(|column| Ok(table.numbers(column, "a position")?[0]));
                return Ok(Self { positions: positions.collect::<Result<_>>()?, unit: None });
            }
            (None, 2) if counts_rows(table) => (1, None),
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
        let in_header = header.and_then(|row| heading(row.cell(column)).1);
        let below_header = table.units.as_ref().map(|row: &Row| row.cell(column).trim_matches(BRACKETS));
        Ok(Self { positions, unit: in_header.or(below_header).and_then(|name| name.parse().ok()) })
    }
}

/// Whether the first column counts the rows, from 0 or 1.
fn counts_rows(table: &Table) -> bool {
    [0, 1]
        .into_iter()
        .any(|start: usize| table.rows.iter().zip(start..).all(|(row, n)| row.cell(0).parse() == Ok(n)))
}
