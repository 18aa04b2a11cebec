//! What is worked out from a trace.

use beadvox::tracking::{Localization, Reasons, RowUse, Status};
use pyo3::prelude::*;

use crate::array::{Array, NewArray};
use crate::call::on_own_thread;
use crate::failure::Outcome;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Drift>()?;
    module.add_function(wrap_pyfunction!(advice, module)?)?;
    module.add_function(wrap_pyfunction!(allan_deviation, module)?)?;
    module.add_function(wrap_pyfunction!(power_spectrum, module)?)?;
    module.add_function(wrap_pyfunction!(row_use, module)?)?;
    module.add_function(wrap_pyfunction!(trusted_axes, module)?)?;
    module.add_function(wrap_pyfunction!(drift_by_frame, module)?)
}

#[pyfunction]
fn advice(reasons: &str) -> Outcome<Vec<&'static str>> {
    Ok(reasons.parse::<Reasons>()?.each().map(Reasons::advice).collect())
}

/// The window, the deviation and the number of pairs.
#[pyfunction]
fn allan_deviation(py: Python, frames: &Array, values: &Array) -> Outcome<Vec<(u64, f64, usize)>> {
    let samples = frames.values::<u64>()?.iter().copied().zip(values.values::<f64>()?.iter().copied());
    let points = py.detach(|| beadvox::tracking::allan_deviation(samples))?;
    Ok(points.into_iter().map(|point| (point.window_frames, point.deviation, point.pairs)).collect())
}

/// The step between two frequencies in cycles a frame, and the density at each.
#[pyfunction]
fn power_spectrum(
    py: Python,
    frames: &Array,
    values: &Array,
    segment_samples: usize,
) -> Outcome<(f64, NewArray<f64>)> {
    let samples: Vec<_> =
        frames.values::<u64>()?.iter().copied().zip(values.values::<f64>()?.iter().copied()).collect();
    let spectrum = py
        .detach(|| on_own_thread(move || Ok(beadvox::tracking::power_spectrum(samples, segment_samples)?)))?;
    Ok((spectrum.step_per_frame, NewArray(spectrum.densities)))
}

/// Whether x, y and z of a row with this status count: if it has no problems but the `allowed` ones, or by default as far as it is
/// trusted.
#[pyfunction]
fn trusted_axes(status: &str, allowed: Option<&str>) -> Outcome<[bool; 3]> {
    let (status, allowed): (Status, _) = (status.parse()?, allowed.map(str::parse).transpose()?);
    Ok(allowed
        .map_or(Localization::new(0, [0.0; 3], status).trusted(), |allowed| [status.is_within(allowed); 3]))
}

/// The share of the values that are `used`, and whether those are a biased sample. Both are in order of time.
#[pyfunction]
fn row_use(values: &Array, used: &Array) -> Outcome<(f64, bool)> {
    let rows = values.values::<f64>()?.iter().zip(used.values::<f64>()?);
    let row_use = RowUse::of(rows.map(|(&value, used)| (value, used.is_finite())));
    Ok((row_use.share, row_use.is_biased()))
}

/// The frames, rising, and the x, y and z of each.
#[pyfunction]
fn drift_by_frame(
    py: Python,
    frames: &Array,
    beads: &Array,
    positions: &Array,
) -> Outcome<(NewArray<u64>, NewArray<f64>)> {
    let keys = frames.values::<u64>()?.iter().zip(beads.values::<u64>()?);
    let rows =
        keys.zip(positions.values::<f64>()?.as_chunks().0).map(|((&frame, &bead), &at)| (frame, bead, at));
    let rows: Vec<_> = rows.collect();
    let drift = py.detach(|| on_own_thread(move || Ok(beadvox::tracking::drift_by_frame(rows)?)))?;
    let (frames, shifts): (Vec<u64>, Vec<[f64; 3]>) = drift.into_iter().unzip();
    Ok((NewArray(frames), NewArray(shifts.into_flattened())))
}

#[pyclass]
struct Drift(beadvox::tracking::Drift);

#[pymethods]
impl Drift {
    #[new]
    fn new(references: u16) -> Self {
        Self(beadvox::tracking::Drift::new(references.into()))
    }

    fn update(&mut self, positions: &Array) -> Outcome<[f64; 3]> {
        Ok(self.0.update(positions.values::<f64>()?.as_chunks().0)?)
    }

    fn slipping(&self) -> Vec<usize> {
        self.0.slipping().collect()
    }
}
