//! Lists of ROIs.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Lacking, ensure, error};
use crate::io::limits::{MAX_NAME_BYTES, MAX_SIDE};
use crate::io::table::{Row, Table, mentions_length};
use crate::io::text::{FORMULA_STARTS, from_xml, without_formula_guard};
use crate::io::{LengthUnit, write_atomically};
use crate::tracking::{Roi, Tracker};
use crate::{Error, Result};

/// Names of columns for x and y, in order of precedence.
type Pair = [&'static [&'static str]; 2];

const CORNER: Pair = [
    &["left", "roileft", "x0", "xmin", "originx", "xorigin", "cornerx", "bx"],
    &["top", "roitop", "y0", "ymin", "originy", "yorigin", "cornery", "by"],
];
const CENTRE: Pair = [
    &["centrex", "centerx", "xcentre", "xcenter", "cx", "xc"],
    &["centrey", "centery", "ycentre", "ycenter", "cy", "yc"],
];
/// These do not say which point of the ROI they mean.
const UNSPECIFIED: Pair = [&["x", "roix", "col", "column"], &["y", "roiy", "row"]];
const SIZE: Pair =
    [&["width", "w", "roiwidth", "size", "roisize"], &["height", "h", "roiheight", "size", "roisize"]];
const ID: [&str; 3] = ["bead", "id", "beadid"];
const NAME: [&str; 3] = ["name", "label", "beadname"];

const FARTHEST: i64 = MAX_SIDE as i64;

/// One entry of a [`RoiList`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ListedRoi {
    /// The bead's number in traces and pictures.
    pub bead: u32,
    /// The column of the ROI's first pixel.
    pub left: i32,
    /// The row of the ROI's first pixel.
    pub top: i32,
    /// Any text; it may be empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Whether the bead touches another.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub clump: bool,
}

impl ListedRoi {
    /// A ROI without a name.
    pub fn new(bead: u32, left: i32, top: i32) -> Self {
        Self { bead, left, top, ..Self::default() }
    }

    /// A tracker's ROI. One that names no bead is bead 0.
    pub fn of(roi: &Roi) -> Self {
        Self::new(roi.bead().unwrap_or(0), roi.left(), roi.top())
    }

    /// The ROI for a tracker.
    pub fn roi(&self) -> Roi {
        Roi::new(self.left, self.top).with_bead(self.bead)
    }
}

/// ROIs of one size.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RoiList {
    /// Width and height in pixels.
    pub size: [usize; 2],
    /// In the order of the file.
    pub rois: Vec<ListedRoi>,
    /// What had to be assumed in reading the file.
    pub warnings: Vec<String>,
}

impl RoiList {
    /// A list of ROIs of this width and height.
    pub fn new(size: [usize; 2], rois: Vec<ListedRoi>) -> Self {
        Self { size, rois, warnings: Vec::new() }
    }

    /// Reads a table with the columns `left` and `top`, or `centre_x` and `centre_y`; and optionally `bead`,
    /// `name`, `width` and `height`. Two columns without a header are `left` and `top`.
    ///
    /// `size` is needed unless the file has it. Any separator, decimal commas, titles, comments and empty rows
    /// are understood; what is ambiguous is refused with its line.
    ///
    /// It also reads ImageJ's table of results, and the bead lists of qtrk's programs: BeadTracker's `beadlist.txt` and NanoBLOC's `beadlist.xml`.
    ///
    /// With the width and height of a pixel, columns may have a unit of length: `centre_x (um)`.
    pub fn read(
        path: impl AsRef<Path>,
        size: Option<[usize; 2]>,
        pixel_size_nm: Option<[f64; 2]>,
    ) -> Result<Self> {
        let path = path.as_ref();
        let is_header =
            |row: &Row| [CORNER, CENTRE, UNSPECIFIED].iter().any(|pair| columns(row, pair).is_some());
        let list = Table::text_of(path).and_then(|text| {
            if text.trim_start().starts_with('<') && text.contains("<ArrayOf") {
                return Self::from_nanobloc(&text, size.ok_or_else(size_is_needed)?);
            }
            let table = Table::parse(&text, 2, Tracker::MAX_BEADS, is_header)?;
            let mut list = Self::from_table(&table, size, pixel_size_nm)?;
            if table.header.is_none() && path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("beadlist.txt")) {
                let advice = "BeadTracker's list does not say whether it holds corners or centres, and corners are \
                              assumed; to be clear, add the header left and top, or centre_x and centre_y";
                list.warnings.push(advice.into());
            }
            Ok(list)
        });
        list.map_err(|error| error.context(path.display()))
    }

    /// NanoBLOC stores centres, and starts a ROI half its size before them, rounded down.
    fn from_nanobloc(xml: &str, size: [usize; 2]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Centres {
            #[serde(rename = "Int2")]
            centres: Vec<Centre>,
        }
        #[derive(Deserialize)]
        struct Centre {
            #[serde(alias = "@x")]
            x: i32,
            #[serde(alias = "@y")]
            y: i32,
        }
        let Centres { centres } = from_xml(xml)?;
        let most = Tracker::MAX_BEADS;
        ensure!(centres.len() <= most, LimitExceeded, "the list can have at most {most} beads");
        let [half_width, half_height] = size.map(|length| (length / 2) as i32);
        let roi = |(Centre { x, y }, bead)| {
            ListedRoi::new(bead, x.saturating_sub(half_width), y.saturating_sub(half_height))
        };
        Ok(Self::new(size, centres.into_iter().zip(0..).map(roi).collect()))
    }

    fn from_table(
        table: &Table,
        given_size: Option<[usize; 2]>,
        pixel_size_nm: Option<[f64; 2]>,
    ) -> Result<Self> {
        let header = table.header.as_ref();
        let find = |pair| header.and_then(|row| columns(row, pair));
        let column = |names: &[&str]| header.and_then(|row| row.column(names));
        let size = roi_size(table, find(&SIZE), given_size, pixel_size_nm)?;
        let mut list = Self::new(size, Vec::new());

        // For centres, where the middle of the first pixel lies.
        let (position_columns, first_pixel_at) = match (find(&CORNER), find(&CENTRE), find(&UNSPECIFIED)) {
            (Some(columns), ..) => (columns, None),
            (_, Some(columns), _) => (columns, Some(0.0)),
            (.., Some(columns)) if find(&SIZE).is_some() => (columns, None),
            (.., Some(columns)) if is_of_imagej(table, columns) => (columns, Some(0.5)),
            (.., Some(_)) => {
                let advice = "x and y may be the ROI's first pixel or the bead's centre; name them left and top, or \
                              centre_x and centre_y";
                return Err(header.unwrap_or(&table.rows[0]).error(advice));
            }
            _ if header.is_none() && table.rows[0].cells.len() == 2 => ([0, 1], None),
            _ => {
                let advice =
                    "cannot tell the columns; name them left and top, or centre_x and centre_y, in a header";
                return Err(header.unwrap_or(&table.rows[0]).error(advice));
            }
        };
        let are_centres = first_pixel_at.is_some();
        let corners = |axis: usize| {
            let name = if are_centres { ["centre_x", "centre_y"] } else { ["left", "top"] }[axis];
            let offset = |number: f64| {
                first_pixel_at
                    .map_or(number, |at| (number - at - (size[axis] as f64 - 1.0) / 2.0 + 0.5).floor())
            };
            let numbers = pixels(
                table,
                position_columns[axis],
                name,
                pixel_size_nm.map(|size| size[axis]),
                !are_centres,
            )?;
            whole_numbers(table, numbers.into_iter().map(offset), name, -FARTHEST..=FARTHEST)
        };
        let (lefts, tops) = (corners(0)?, corners(1)?);

        // A column of beads that holds words gives names.
        let numbered =
            column(&ID).filter(|&id| table.rows.iter().any(|row| row.cell(id).parse::<f64>().is_ok()));
        let ids = match numbered {
            Some(id) => {
                whole_numbers(table, table.numbers(id, "the bead")?, "the bead", 0..=u32::MAX.into())?
            }
            None => (0..table.rows.len() as i64).collect(),
        };
        let name_column = column(&NAME).or(column(&ID).filter(|_| numbered.is_none()));
        if let Some(line) = table.doubtful_comment.filter(|_| !position_columns.contains(&0)) {
            list.warnings.push(format!(
                "line {line} is taken for a comment; if it starts with a name, put that in quotes"
            ));
        }
        let clump_column = column(&["clump"]);
        let mut lines = HashMap::new();
        for (index, row) in table.rows.iter().enumerate() {
            if let Some(earlier) = lines.insert(ids[index], row.line) {
                return Err(row.error(format_args!("bead {} is already on line {earlier}", ids[index])));
            }
            let name = without_formula_guard(name_column.map_or("", |column| row.cell(column)));
            let line = row.line;
            ensure!(
                name.len() <= MAX_NAME_BYTES,
                LimitExceeded,
                "line {line}: a name can have at most {MAX_NAME_BYTES} bytes"
            );
            let clump = clump_column.is_some_and(|column| {
                ["1", "true", "yes"].contains(&row.cell(column).to_lowercase().as_str())
            });
            list.rois.push(ListedRoi {
                name: name.into(),
                clump,
                ..ListedRoi::new(ids[index] as u32, lefts[index] as i32, tops[index] as i32)
            });
        }
        Ok(list)
    }

    /// Writes the list atomically, as CSV. A name that a spreadsheet would run as a formula gets a `'` before it.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let [width, height] = self.size;
        crate::io::OutputKind::ROI_LIST.protect_older(path.as_ref())?;
        write_atomically(path, |file| {
            writeln!(file, "bead,left,top,width,height,clump,name")?;
            for ListedRoi { bead, left, top, name, clump } in &self.rois {
                write!(file, "{bead},{left},{top},{width},{height},{},", u8::from(*clump))?;
                if !name.is_empty() {
                    let guard = if name.starts_with(FORMULA_STARTS) { "'" } else { "" };
                    write!(file, "\"{guard}{}\"", name.replace('"', "\"\""))?;
                }
                writeln!(file)?;
            }
            Ok(())
        })
    }
}

fn columns(header: &Row, [x, y]: &Pair) -> Option<[usize; 2]> {
    Some([header.column(x)?, header.column(y)?])
}

/// Whether this is ImageJ's table of results, whose `X` and `Y` are centres.
fn is_of_imagej(table: &Table, [x, y]: [usize; 2]) -> bool {
    const MEASUREMENTS: [&str; 7] = ["area", "mean", "stddev", "min", "max", "intden", "slice"];
    table.header.as_ref().is_some_and(|header| {
        let counts_rows_from_one = header.cell(0).is_empty() && table.rows[0].cell(0) == "1";
        [header.cell(x), header.cell(y)] == ["X", "Y"]
            && (counts_rows_from_one || header.column(&MEASUREMENTS).is_some())
    })
}

fn size_is_needed() -> Error {
    error!(InvalidSetting, "the size of the ROIs is needed, since the list has no columns width and height")
        .for_lack_of(Lacking::RoiSize)
}

/// The numbers of a column in pixels. If they are converted from lengths, they may be `rounded` to whole ones.
fn pixels(
    table: &Table,
    column: usize,
    name: &str,
    pixel_size_nm: Option<f64>,
    rounded: bool,
) -> Result<Vec<f64>> {
    let numbers = table.numbers(column, name)?;
    let Some(header) = &table.header else { return Ok(numbers) };
    let heading = header.cell(column);
    match (table.unit(column), pixel_size_nm) {
        (Some(unit), Some(pixel_size_nm)) => {
            let scale = unit.in_units_of(LengthUnit::Nanometre) / pixel_size_nm;
            Ok(numbers
                .iter()
                .map(|length| if rounded { (length * scale).round() } else { length * scale })
                .collect())
        }
        (Some(_), None) => Err(header
            .error(format_args!("{heading:.40?} is a length, not pixels, and the pixel size is not known"))
            .for_lack_of(Lacking::PixelSize)),
        (None, _) if mentions_length(heading) => Err(header.error(format_args!(
            "{heading:.40?} is a length, not pixels; give it a plain unit, or list pixels"
        ))),
        (None, _) => Ok(numbers),
    }
}

fn roi_size(
    table: &Table,
    columns: Option<[usize; 2]>,
    given: Option<[usize; 2]>,
    pixel_size_nm: Option<[f64; 2]>,
) -> Result<[usize; 2]> {
    let Some(columns) = columns else {
        return given.ok_or_else(size_is_needed);
    };
    let lengths = |axis: usize, name| {
        whole_numbers(
            table,
            pixels(table, columns[axis], name, pixel_size_nm.map(|size| size[axis]), true)?,
            name,
            1..=FARTHEST,
        )
    };
    let (widths, heights) = (lengths(0, "the width")?, lengths(1, "the height")?);
    let size @ [width, height] = given.unwrap_or([widths[0] as usize, heights[0] as usize]);
    match (0..widths.len()).find(|&index| [widths[index] as usize, heights[index] as usize] != size) {
        Some(index) => {
            let cause = format_args!(
                "this ROI is {}x{}, but all must be {width}x{height}",
                widths[index], heights[index]
            );
            Err(table.rows[index].error(cause))
        }
        None => Ok(size),
    }
}

fn whole_numbers(
    table: &Table,
    numbers: impl IntoIterator<Item = f64>,
    name: &str,
    range: RangeInclusive<i64>,
) -> Result<Vec<i64>> {
    let (least, most) = range.into_inner();
    let check = |(number, row): (f64, &Row)| match number {
        _ if !(least as f64..=most as f64).contains(&number) => {
            Err(row.error(format_args!("{name} is {number:?}, but must be {least} to {most}")))
        }
        _ if number.fract() != 0.0 => {
            let advice = if ["left", "top"].contains(&name) {
                "; for beads' positions, name the columns centre_x and centre_y"
            } else {
                ""
            };
            Err(row.error(format_args!("{name} is {number:?}, but must be a whole number{advice}")))
        }
        _ => Ok(number as i64),
    };
    numbers.into_iter().zip(&table.rows).map(check).collect()
}
