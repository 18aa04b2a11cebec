//! The columns of a trace with given settings, and what goes into each.

use super::batch::{Column, RowBatch, Values};
use super::precision::Precision;
use super::{TraceSettings, name};
use crate::Result;
use crate::error::ensure;
use crate::io::LengthUnit;
use crate::io::limits::{MAX_FRAME_COLUMNS, MAX_NAME_BYTES};
use crate::tracking::Localization;

const PIXEL_DECIMALS: usize = 5;
const QUALITY_DECIMALS: usize = 3;
const Z_DIGITS: usize = 8;
const ERROR_Z_DIGITS: usize = 5;
/// However far from zero a stage is, z in a unit of length is kept to this step.
const Z_STEP_NM: f64 = 0.1;
const Z_NM_PRECISION: Precision = Precision::Digits { significant: Z_DIGITS, least_decimals: 2 };
/// Times that follow from the frame rate are rounded to nanoseconds.
const TICKS_PER_SECOND: f64 = 1e9;

#[derive(Clone, Copy, Debug)]
enum Quantity {
    Frame,
    Bead,
    Position { axis: usize, is_corrected: bool, factor: f64 },
    Status,
    Quality,
    ErrorPx,
    ZMismatch,
    Iterations,
    ErrorZ,
    Reason,
    Time { frame_rate_hz: f64 },
    FrameValue { index: usize },
}

/// What a trace gets from one frame.
pub(super) struct PushedFrame<'a> {
    pub frame: u64,
    pub localizations: &'a [Localization],
    pub drift: [f64; 3],
    pub values: &'a [f64],
}

/// A batch that the tracker's results are added to.
#[derive(Debug)]
pub(super) struct ColumnLayout {
    pub batch: RowBatch,
    /// One for each column.
    quantities: Vec<Quantity>,
}

impl ColumnLayout {
    pub fn new(settings: &TraceSettings) -> Result<Self> {
        check(settings)?;
        let mut layout = Self { batch: RowBatch { columns: Vec::new() }, quantities: Vec::new() };
        let z_unit_nm = (settings.z_unit.as_ref().and_then(|unit| unit.parse::<LengthUnit>().ok()))
            .map(|unit| unit.in_units_of(LengthUnit::Nanometre));
        let in_pixels = Some((1.0, Precision::Decimals(PIXEL_DECIMALS)));
        let as_tracked = [in_pixels, in_pixels, Some((1.0, z_precision(z_unit_nm)))];
        let has_references = !settings.references.is_empty();

        layout.add(name::FRAME, Quantity::Frame, Precision::Exact);
        layout.add(name::BEAD, Quantity::Bead, Precision::Exact);
        layout.add_position(name::POSITION, false, as_tracked);
        layout.add(name::STATUS, Quantity::Status, Precision::Exact);
        layout.add(name::QUALITY, Quantity::Quality, Precision::Decimals(QUALITY_DECIMALS));
        if has_references {
            layout.add_position(name::CORRECTED, true, as_tracked);
        }
        if settings.diagnostics {
            layout.add(name::ERROR_PX, Quantity::ErrorPx, Precision::Decimals(PIXEL_DECIMALS));
            layout.add(name::Z_MISMATCH, Quantity::ZMismatch, Precision::Decimals(PIXEL_DECIMALS));
            layout.add(name::ITERATIONS, Quantity::Iterations, Precision::Exact);
            let precision = Precision::Digits { significant: ERROR_Z_DIGITS, least_decimals: 0 };
            layout.add(name::ERROR_Z, Quantity::ErrorZ, precision);
            layout.add(name::REASON, Quantity::Reason, Precision::Exact);
        }
        if let Some(pixel_size_nm) = settings.pixel_size_nm {
            let [x, y] = pixel_size_nm.map(|size_nm| {
                let decimals = (PIXEL_DECIMALS as f64 - size_nm.log10().floor()).max(1.0);
                Some((size_nm, Precision::Decimals(decimals as usize)))
            });
            let in_nanometres = [x, y, z_unit_nm.map(|unit_nm| (unit_nm, Z_NM_PRECISION))];
            layout.add_position(name::POSITION_NM, false, in_nanometres);
            if has_references {
                layout.add_position(name::CORRECTED_NM, true, in_nanometres);
            }
        }
        if let Some(frame_rate_hz) = settings.frame_rate_hz {
            layout.add(name::TIME_S, Quantity::Time { frame_rate_hz }, Precision::Exact);
        }
        for (index, heading) in settings.frame_columns.iter().enumerate() {
            let is_taken = name::without_time().any(|name| name.eq_ignore_ascii_case(heading))
                || layout.batch.columns.iter().any(|column| column.name.eq_ignore_ascii_case(heading));
            ensure!(
                !is_taken,
                InvalidSetting,
                "the trace has its own column {heading:?}; rename the frames' one"
            );
            layout.add(heading, Quantity::FrameValue { index }, Precision::Exact);
        }
        Ok(layout)
    }

    fn add(&mut self, name: &str, quantity: Quantity, precision: Precision) {
        self.batch.columns.push(Column::new(name, Some(precision)));
        self.quantities.push(quantity);
    }

    /// Adds each axis that has a scale: a factor and a precision.
    fn add_position(&mut self, names: [&str; 3], is_corrected: bool, scales: [Option<(f64, Precision)>; 3]) {
        for (axis, scale) in scales.into_iter().enumerate() {
            if let Some((factor, precision)) = scale {
                self.add(names[axis], Quantity::Position { axis, is_corrected, factor }, precision);
            }
        }
    }

    pub fn push(&mut self, PushedFrame { frame, localizations, drift, values }: PushedFrame) {
        for (column, &quantity) in self.batch.columns.iter_mut().zip(&self.quantities) {
            let rows = localizations.iter();
            match (quantity, &mut column.values) {
                (Quantity::Frame, Values::Whole(to)) => to.extend(rows.map(|_| frame)),
                (Quantity::Bead, Values::Whole(to)) => to.extend(rows.map(|row| u64::from(row.bead))),
                (Quantity::Iterations, Values::Whole(to)) => {
                    to.extend(rows.map(|row| u64::from(row.iterations)))
                }
                (Quantity::Status, Values::Statuses(to)) => to.extend(rows.map(|row| row.status)),
                (Quantity::Reason, Values::Texts(to)) => to.extend(rows.map(|row| row.reasons.to_string())),
                (Quantity::Position { axis, is_corrected, factor }, Values::Numbers(_, to)) => {
                    let origin = if is_corrected { drift[axis] } else { 0.0 };
                    to.extend(rows.map(|row| ([row.x, row.y, row.z][axis] - origin) * factor))
                }
                (Quantity::Quality, Values::Numbers(_, to)) => to.extend(rows.map(|row| {
                    if row.quality.is_nan() { 0.0 } else { f64::from(row.quality.clamp(0.0, 1.0)) }
                })),
                (Quantity::ErrorPx, Values::Numbers(_, to)) => {
                    to.extend(rows.map(|row| f64::from(row.error_px)))
                }
                (Quantity::ZMismatch, Values::Numbers(_, to)) => {
                    to.extend(rows.map(|row| f64::from(row.z_mismatch)))
                }
                (Quantity::ErrorZ, Values::Numbers(_, to)) => {
                    to.extend(rows.map(|row| f64::from(row.error_z)))
                }
                (Quantity::Time { frame_rate_hz }, _) => {
                    let ticks = (frame as f64 * TICKS_PER_SECOND / frame_rate_hz).round();
                    column.push_number(ticks / TICKS_PER_SECOND, rows.len())
                }
                (Quantity::FrameValue { index }, _) => {
                    column.push_number(values.get(index).copied().unwrap_or(f64::NAN), rows.len())
                }
                _ => unreachable!("a column's name gives it the kind of its quantity"),
            }
        }
    }
}

fn z_precision(unit_nm: Option<f64>) -> Precision {
    let least_decimals = unit_nm.map_or(0.0, |unit_nm| (unit_nm / Z_STEP_NM).log10().round());
    Precision::Digits { significant: Z_DIGITS, least_decimals: least_decimals as usize }
}

fn check(settings: &TraceSettings) -> Result<()> {
    let sizes = settings.pixel_size_nm.into_iter().flatten().map(|size| ("pixel size", size));
    for (what, number) in sizes.chain(settings.frame_rate_hz.map(|rate| ("frame rate", rate))) {
        ensure!(
            number > 0.0 && number.is_normal(),
            InvalidSetting,
            "the {what} must be positive, not {number}"
        );
    }
    ensure!(
        settings.frame_columns.len() <= MAX_FRAME_COLUMNS,
        LimitExceeded,
        "a frame can have at most {MAX_FRAME_COLUMNS} values"
    );
    ensure!(
        settings.frame_columns.iter().all(|name| (1..=MAX_NAME_BYTES).contains(&name.trim().len())),
        InvalidSetting,
        "the name of a column must have 1 to {MAX_NAME_BYTES} bytes"
    );
    Ok(())
}
