//! Lists of the directions in which to project a volume.

use std::fmt;
use std::path::Path;

use crate::Result;
use crate::error::{ensure, error};
use crate::io::limits::MAX_LIST_VALUES;
use crate::io::table::{Row, Table, looks_numeric};
use crate::volume::{LengthUnit, Placement, Transform};

/// The headings of each convention's three angles.
const HEADINGS: [(EulerConvention, [&[&str]; 3]); 2] = [
    (EulerConvention::Eman2, [&["az", "azimuth"], &["alt", "altitude"], &["phi"]]),
    (EulerConvention::Relion, [&["rot", "rlnanglerot"], TILT, &["psi", "rlnanglepsi"]]),
];
const TILT: &[&str] = &["tilt", "rlnangletilt", "tiltangle"];
const STAR_LABELS: [&str; 3] = ["_rlnAngleRot", "_rlnAngleTilt", "_rlnAnglePsi"];
/// A particle's offset along y and x: in ångström since RELION 3.1, and in pixels before.
const STAR_OFFSETS: [([&str; 2], Option<LengthUnit>); 2] = [
    (["_rlnOriginYAngst", "_rlnOriginXAngst"], Some(LengthUnit::Angstrom)),
    (["_rlnOriginY", "_rlnOriginX"], None),
];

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
    has_only_tilts: bool,
    /// What would bring each particle to the centre, along y and x. It is empty unless the file has them.
    offsets: Vec<[f64; 2]>,
    /// `None` stands for pixels.
    offset_unit: Option<LengthUnit>,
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

    /// What [projects](crate::volume::Texture::project_each) a volume with this placement into the listed images, of this
    /// height and width. Those of RELION's angles are [RELION's](Transform::relion_view), with a STAR file's shifts.
    ///
    /// # Errors
    /// If the shifts are in ångström, and the spacing is unknown.
    pub fn views(
        &self,
        assumed: EulerConvention,
        placement: &Placement,
        image_shape: [usize; 2],
    ) -> Result<Vec<Transform>> {
        if self.has_only_tilts || self.convention.unwrap_or(assumed) != EulerConvention::Relion {
            return Ok(self.rotations(assumed));
        }
        let pixel_sizes =
            match self.offset_unit.filter(|_| self.offsets.iter().any(|offset| *offset != [0.0; 2])) {
                Some(unit) => {
                    ensure!(
                        placement.is_spacing_known[2],
                        InvalidInput,
                        "the shifts are in {unit}, but the volume's spacing is unknown"
                    );
                    placement.in_unit_of(&placement.with_unit(unit)).assumed_spacing()
                }
                None => [1.0; 3],
            };
        let view = |(index, &degrees)| {
            let [y, x] = self.offsets.get(index).copied().unwrap_or([0.0; 2]);
            Transform::relion_view(degrees, image_shape).shifted([
                0.0,
                -y / pixel_sizes[1],
                -x / pixel_sizes[2],
            ])
        };
        Ok(self.degrees.iter().enumerate().map(view).collect())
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
        Ok(Self {
            degrees,
            convention,
            has_only_tilts: columns[0].is_none(),
            offsets: Vec::new(),
            offset_unit: None,
        })
    }

    /// The first loop that has all three of RELION's angles.
    fn from_star(text: &str) -> Result<Self> {
        let (mut labels, mut degrees, mut offsets, mut offset_unit) =
            (Vec::new(), Vec::new(), Vec::new(), None);
        for (line, number) in text.lines().zip(1..) {
            let words = star_values(line);
            let Some(&first) = words.first().filter(|word| !word.starts_with('#')) else { continue };
            if first == "loop_" || first.starts_with("data_") && words.len() == 1 {
                if !degrees.is_empty() {
                    break;
                }
                labels.clear();
            } else if first.starts_with('_') {
                labels.push(first);
            } else if let [Some(rot), Some(tilt), Some(psi)] =
                STAR_LABELS.map(|label| place_of(label, &labels))
            {
                let (count, expected) = (words.len(), labels.len());
                ensure!(
                    count == expected,
                    Malformed,
                    "line {number}: it has {count} values for {expected} labels"
                );
                let value = |column: usize, what: &str| {
                    let parsed = words[column].parse().ok().filter(|value: &f64| value.is_finite());
                    parsed.ok_or_else(|| {
                        error!(Malformed, "line {number}: {:.40?} is not {what}", words[column])
                    })
                };
                degrees.push([value(rot, "an angle")?, value(tilt, "an angle")?, value(psi, "an angle")?]);
                let mut stated = STAR_OFFSETS
                    .into_iter()
                    .map(|(pair, unit)| (pair.map(|label| place_of(label, &labels)), unit));
                if let Some((columns, unit)) = stated.find(|(columns, _)| *columns != [None; 2]) {
                    let [y, x] =
                        columns.map(|column| column.map_or(Ok(0.0), |column| value(column, "a shift")));
                    offsets.push([y?, x?]);
                    offset_unit = unit;
                }
            }
        }
        ensure!(!degrees.is_empty(), Malformed, "the STAR file has no rows with {}", STAR_LABELS.join(", "));
        Ok(Self {
            degrees,
            convention: Some(EulerConvention::Relion),
            has_only_tilts: false,
            offsets,
            offset_unit,
        })
    }
}

fn place_of(wanted: &str, labels: &[&str]) -> Option<usize> {
    labels.iter().position(|label| label.eq_ignore_ascii_case(wanted))
}

/// The values on a line of a STAR file. One in quotes ends at the same quote before a space.
fn star_values(line: &str) -> Vec<&str> {
    let (mut rest, mut values) = (line.trim(), Vec::new());
    while let Some(first) = rest.chars().next() {
        let ends_at = |end: &usize| rest[*end..].chars().next().is_none_or(char::is_whitespace);
        let quoted_end = rest
            .match_indices(first)
            .skip(1)
            .map(|(place, _)| place + first.len_utf8())
            .find(ends_at)
            .filter(|_| "\"'".contains(first));
        let end = quoted_end.or(rest.find(char::is_whitespace)).unwrap_or(rest.len());
        values.push(if quoted_end.is_some() { &rest[1..end - 1] } else { &rest[..end] });
        rest = rest[end..].trim_start();
    }
    values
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
