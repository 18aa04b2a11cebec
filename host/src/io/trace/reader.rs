//! Reading a trace back.

use std::fmt;
use std::path::Path;

use super::batch::{Column, RowBatch, Values};
use super::input::{Input, Wanted};
use super::{name, qtrk};
use crate::Result;
use crate::error::error;
use crate::tracking::{Localization, Status};

/// One bead in one frame of a trace.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TraceRow {
    /// The frame's number.
    pub frame: u64,
    /// What the tracker found. In a trace without statuses, such as qtrk's, it is `ok` wherever x and y are known.
    pub localization: Localization,
    /// x, y and z less the drift, if the trace has any of them. The others are NaN.
    pub corrected: Option<[f64; 3]>,
    /// x, y and z in nanometres, if the trace has them. z is NaN if it has no unit.
    pub position_nm: Option<[f64; 3]>,
    /// Likewise, less the drift.
    pub corrected_nm: Option<[f64; 3]>,
    /// The frame's time, if the trace has it in seconds.
    pub time_s: Option<f64>,
}

/// The rows of a trace in any [format](super::TraceFormat), one at a time. It ends after an error.
///
/// Columns are found by their names, and others are passed over. CSV may have been saved again by a spreadsheet.
/// What a killed run has left incomplete at the end is left out, with a [warning](Self::warnings).
pub struct TraceReader {
    input: Input,
    places: Places,
    /// The rows of the batch that are still to come.
    rows: std::ops::Range<usize>,
    has_failed: bool,
}

/// Where the batch has each column.
struct Places {
    frame: Option<usize>,
    bead: Option<usize>,
    position: [Option<usize>; 3],
    status: Option<usize>,
    quality: Option<usize>,
    corrected: [Option<usize>; 3],
    error_px: Option<usize>,
    z_mismatch: Option<usize>,
    iterations: Option<usize>,
    error_z: Option<usize>,
    reason: Option<usize>,
    position_nm: [Option<usize>; 3],
    corrected_nm: [Option<usize>; 3],
    time_s: Option<usize>,
    error_flags: Option<usize>,
}

impl TraceReader {
    /// Reads the header.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_for(path.as_ref(), Wanted::Known)
    }

    /// Likewise, and also reads the columns of numbers that a [`TraceRow`] does not have, for [`values`](Self::values).
    pub fn open_with_values(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_for(path.as_ref(), Wanted::All)
    }

    fn open_for(path: &Path, wanted: Wanted) -> Result<Self> {
        let mut input = Input::open(path, wanted)?;
        let places = Places::of(&input.batch);
        let lacking =
            (0..3).filter(|&axis| places.position[axis].is_some() && places.corrected[axis].is_none());
        if places.corrected.iter().any(Option::is_some) {
            let warning =
                |axis: usize| format!("it has corrected columns, but not {}", name::CORRECTED[axis]);
            input.warnings.extend(lacking.map(warning));
        }
        Ok(Self { places, input, rows: 0..0, has_failed: false })
    }

    /// The names of the trace's columns of numbers.
    pub fn value_names(&self) -> impl Iterator<Item = &str> {
        self.number_columns().map(|column| column.name.as_str())
    }

    /// For each of those, its value in the row that was returned last. Before the first row they are NaN.
    pub fn values(&self) -> impl Iterator<Item = f64> {
        let row = self.rows.start.checked_sub(1).filter(|&row| row < self.input.batch.len());
        self.number_columns().map(move |column| row.and_then(|row| column.number(row)).unwrap_or(f64::NAN))
    }

    fn number_columns(&self) -> impl Iterator<Item = &Column> {
        let columns = self.input.batch.columns.iter();
        columns.filter(|column| matches!(column.values, Values::Whole(_) | Values::Numbers(..)))
    }

    /// What is odd about the file. The list is complete once the rows have ended.
    pub fn warnings(&self) -> &[String] {
        &self.input.warnings
    }

    /// qtrk's own flags cannot stand in for a status, because it also sets them on good rows.
    fn warn_of_error_flags(&mut self) {
        const WARNING: &str = "some rows have error_flags, but count as ok, since qtrk also flags good rows";
        let Input { batch, warnings, .. } = &mut self.input;
        let column = batch.place_of(name::ERROR_FLAGS).filter(|_| self.places.status.is_none());
        if let Some(Values::Whole(flags)) = column.map(|place| &batch.columns[place].values)
            && flags.iter().any(|&flags| flags != 0 && qtrk::status_in(flags).is_none())
            && !warnings.iter().any(|warning| warning == WARNING)
        {
            warnings.push(WARNING.into());
        }
    }

    fn next_row(&mut self) -> Result<Option<TraceRow>> {
        if self.rows.is_empty() && self.input.advance()? {
            self.rows = 0..self.input.batch.len();
            self.warn_of_error_flags();
        }
        let row = self.rows.next().map(|row| self.places.row(&self.input.batch, row));
        row.transpose().map_err(|error| error.context(self.input.path.display()))
    }
}

impl Places {
    fn of(batch: &RowBatch) -> Self {
        let place = |name| batch.place_of(name);
        Self {
            frame: place(name::FRAME),
            bead: place(name::BEAD),
            position: name::POSITION.map(place),
            status: place(name::STATUS),
            quality: place(name::QUALITY),
            corrected: name::CORRECTED.map(place),
            error_px: place(name::ERROR_PX),
            z_mismatch: place(name::Z_MISMATCH),
            iterations: place(name::ITERATIONS),
            error_z: place(name::ERROR_Z),
            reason: place(name::REASON),
            position_nm: name::POSITION_NM.map(place),
            corrected_nm: name::CORRECTED_NM.map(place),
            time_s: place(name::TIME_S),
            error_flags: place(name::ERROR_FLAGS),
        }
    }

    fn row(&self, batch: &RowBatch, row: usize) -> Result<TraceRow> {
        let values = |place: Option<usize>| place.map(|place| &batch.columns[place].values);
        let whole = |place| if let Some(Values::Whole(values)) = values(place) { values[row] } else { 0 };
        let number = |place: Option<usize>| {
            place.and_then(|place| batch.columns[place].number(row)).unwrap_or(f64::NAN)
        };
        let triple = |places: [Option<usize>; 3]| places[0].and(places[1]).map(|_| places.map(number));

        let frame = whole(self.frame);
        let small = |place, name| {
            let number = whole(place);
            u32::try_from(number)
                .map_err(|_| error!(Malformed, "frame {frame}: {number} is not a valid {name}"))
        };
        let position @ [x, y, _] = self.position.map(number);
        let status = match values(self.status) {
            Some(Values::Statuses(statuses)) => statuses[row],
            _ => {
                let by_position = if x.is_finite() && y.is_finite() { Status::OK } else { Status::LOST };
                qtrk::status_in(whole(self.error_flags)).unwrap_or(by_position)
            }
        };
        let mut localization = Localization::new(small(self.bead, name::BEAD)?, position, status);
        localization.quality = number(self.quality) as f32;
        localization.error_px = number(self.error_px) as f32;
        localization.z_mismatch = number(self.z_mismatch) as f32;
        localization.iterations = small(self.iterations, name::ITERATIONS)?;
        localization.error_z = number(self.error_z) as f32;
        if let Some(Values::Texts(texts)) = values(self.reason) {
            let text = &texts[row];
            localization.reasons = text
                .parse()
                .map_err(|_| error!(Malformed, "frame {frame}: {text:.40?} is not a valid reason"))?;
        }
        Ok(TraceRow {
            frame,
            localization,
            corrected: self.corrected.iter().any(Option::is_some).then(|| self.corrected.map(number)),
            position_nm: triple(self.position_nm),
            corrected_nm: triple(self.corrected_nm),
            time_s: self.time_s.map(|_| number(self.time_s)),
        })
    }
}

impl Iterator for TraceReader {
    type Item = Result<TraceRow>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_failed {
            return None;
        }
        self.next_row().inspect_err(|_| self.has_failed = true).transpose()
    }
}

impl fmt::Debug for TraceReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TraceReader({})", self.input.path.display())
    }
}
