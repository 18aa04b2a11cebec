//! Lists of the directions in which to project a volume.

use std::fmt;
use std::path::Path;

use crate::Result;
use crate::error::{ensure, error};
use crate::io::limits::MAX_LIST_VALUES;
use crate::io::table::{Row, Table, looks_numeric};
use crate::volume::Transform;

/// The headings of each convention's three angles.
const HEADINGS: [(EulerConvention, [&[&str]; 3]); 2] = [
    (EulerConvention::Eman2, [&["az", "azimuth"], &["alt", "altitude"], &["phi"]]),
    (EulerConvention::Relion, [&["rot", "rlnanglerot"], TILT, &["psi", "rlnanglepsi"]]),
];
const TILT: &[&str] = &["tilt", "rlnangletilt", "tiltangle"];
const STAR_LABELS: [&str; 3] = ["_rlnAngleRot", "_rlnAngleTilt", "_rlnAnglePsi"];

/// What three Euler angles mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EulerConvention {
    /// az, alt and phi, as [`Transform::euler`] takes them.
    Eman2,
    /// rot, tilt and psi, as [`Transform::relion`] takes them.
    Relion,
}

impl fmt::Display for EulerConvention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Eman2 => "EMAN2",
            Self::Relion => "RELION",
        })
    }
}

/// Rotations from a text file, in its order.
#[derive(Clone, Debug, PartialEq)]
pub struct AngleList {
    degrees: Vec<[f64; 3]>,
    convention: Option<EulerConvention>,
}

impl AngleList {
    /// Reads angles in degrees: three Euler angles a line, one tilt about y a line, a table with the columns `az`,
    /// `alt` and `phi` or `rot`, `tilt` and `psi`, or the particles of a STAR file.
    ///
    /// Any separator, decimal commas, titles, comments and empty rows are understood.
    ///
    /// # Errors
    /// What is ambiguous or is no number is refused with its line.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let read = || {
            let text = Table::text_of(path)?;
            if text.lines().any(|line| line.trim() == "loop_") {
                return Self::from_star(&text);
            }
            let names_an_angle =
                |row: &Row| HEADINGS.iter().any(|(_, angles)| column(row, angles[1]).is_some());
            let table = Table::parse(&text, 1, MAX_LIST_VALUES, names_an_angle)?;
            check_titles(&text, &table)?;
            Self::from_table(&table)
        };
        read().map_err(|error| error.context(path.display()))
    }

    /// The convention, if the file's headings tell it. Single tilts are RELION's, which turn about y.
    pub fn convention(&self) -> Option<EulerConvention> {
        self.convention
    }

    /// The rotations, by the file's own convention or else by `assumed`.
    pub fn rotations(&self, assumed: EulerConvention) -> Vec<Transform> {
        let rotation = match self.convention.unwrap_or(assumed) {
            EulerConvention::Eman2 => Transform::euler,
            EulerConvention::Relion => Transform::relion,
        };
        self.degrees.iter().map(|&[first, second, third]| rotation(first, second, third)).collect()
    }

    fn from_table(table: &Table) -> Result<Self> {
        let (convention, columns) = columns_of(table)?;
        let mut degrees = vec![[0.0; 3]; table.rows.len()];
        for (angle, column) in columns.into_iter().enumerate() {
            let Some(column) = column else { continue };
            let in_radians = |row: &&Row| row.cell(column).to_lowercase().contains("rad");
            if let Some(row) = table.header.iter().find(in_radians) {
                return Err(row.error("the angles must be in degrees, not in radians"));
            }
            for (angles, number) in degrees.iter_mut().zip(table.numbers(column, "an angle")?) {
                angles[angle] = number;
            }
        }
        Ok(Self { degrees, convention })
    }

    /// The first loop that has all three of RELION's angles.
    fn from_star(text: &str) -> Result<Self> {
        let (mut labels, mut degrees) = (Vec::new(), Vec::new());
        for (line, number) in text.lines().zip(1..) {
            let words: Vec<_> = line.split_whitespace().collect();
            let Some(&first) = words.first().filter(|word| !word.starts_with('#')) else { continue };
            if first == "loop_" || first.starts_with("data_") && words.len() == 1 {
                if !degrees.is_empty() {
                    break;
                }
                labels.clear();
            } else if first.starts_with('_') {
                labels.push(first);
            } else if let [Some(rot), Some(tilt), Some(psi)] =
                STAR_LABELS.map(|wanted| labels.iter().position(|label| label.eq_ignore_ascii_case(wanted)))
            {
                let (count, expected) = (words.len(), labels.len());
                ensure!(
                    count == expected,
                    Malformed,
                    "line {number}: it has {count} values for {expected} labels"
                );
                let angle = |column: usize| {
                    let parsed = words[column].parse().ok().filter(|angle: &f64| angle.is_finite());
                    parsed.ok_or_else(|| {
                        error!(Malformed, "line {number}: {:.40?} is not an angle", words[column])
                    })
                };
                degrees.push([angle(rot)?, angle(tilt)?, angle(psi)?]);
            }
        }
        ensure!(!degrees.is_empty(), Malformed, "the STAR file has no rows with {}", STAR_LABELS.join(", "));
        Ok(Self { degrees, convention: Some(EulerConvention::Relion) })
    }
}

/// Refuses a line of angles that passed for a title, because it has another separator than the rows below it.
fn check_titles(text: &str, table: &Table) -> Result<()> {
    let first_line = table.header.as_ref().unwrap_or(&table.rows[0]).line;
    for (line, number) in text.lines().zip(1..first_line) {
        let words: Vec<_> = line.split([' ', '\t', ',', ';']).filter(|word| !word.is_empty()).collect();
        ensure!(
            words.len() < 3 || !words.iter().all(|word| looks_numeric(word)),
            Malformed,
            "line {number}: it has another separator than the lines below; if it is a title, start it with #"
        );
    }
    Ok(())
}

/// The column that has one of these headings, alone or with its unit.
fn column(header: &Row, names: &[&str]) -> Option<usize> {
    let spellings =
        names.iter().flat_map(|name| ["", "deg", "degrees", "rad"].map(|unit| format!("{name}{unit}")));
    spellings.into_iter().find_map(|spelling| header.column(&[&spelling]))
}

/// The convention that the table states, and the column of each angle that it has.
fn columns_of(table: &Table) -> Result<(Option<EulerConvention>, [Option<usize>; 3])> {
    const ADVICE: &str =
        "cannot tell which columns have the angles; name them az, alt, phi or rot, tilt, psi";
    let tilts_in = |column: usize| Ok((Some(EulerConvention::Relion), [None, Some(column), None]));
    let Some(header) = &table.header else {
        return match table.rows[0].cells.len() {
            1 => tilts_in(0),
            3 => Ok((None, [Some(0), Some(1), Some(2)])),
            _ => Err(table.rows[0].error(ADVICE)),
        };
    };
    let found = HEADINGS.map(|(convention, angles)| (convention, angles.map(|names| column(header, names))));
    if let Some(&(convention, columns)) =
        found.iter().find(|(_, columns)| columns.iter().all(Option::is_some))
    {
        return Ok((Some(convention), columns));
    }
    let named_angles = found.iter().flat_map(|(_, columns)| columns).flatten().count();
    match column(header, TILT) {
        Some(column) if named_angles == 1 => tilts_in(column),
        None if named_angles == 0 && header.cells.len() == 1 => tilts_in(0),
        _ => Err(header.error(ADVICE)),
    }
}
