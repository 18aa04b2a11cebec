//! The blocking tracker, and finding beads.

use std::sync::Mutex;

use beadvox::tracking::{BeadFinder, Calibration, Roi, Settings};
use pyo3::prelude::*;

use crate::array::Array;
use crate::device::Device;
use crate::failure::Outcome;
use crate::lock;
use crate::rows::Rows;
use crate::z_table::ZTable;

#[pyclass(frozen)]
pub struct Tracker {
    pub settings: Settings,
    pub state: Mutex<State>,
}

pub struct State {
    pub tracker: beadvox::tracking::Tracker,
    /// Kept for the builders of Z tables.
    pub calibration: Option<Calibration>,
}

/// A ROI's left and top, and its bead's x, y, radius and strength, and whether that is a clump.
type Found = (i32, i32, f64, f64, f32, f32, bool);

pub fn calibration_of(offsets: Option<&Array>, gains: Option<&Array>) -> Outcome<Option<Calibration>> {
    let Some(images) = offsets.or(gains) else { return Ok(None) };
    let [_, height, width] = images.three_axes()?;
    let offsets = offsets.map(Array::values).transpose()?;
    let gains = gains.map(Array::values).transpose()?;
    Ok(Some(Calibration::new(width, height, offsets, gains)?))
}

#[pymethods]
impl Tracker {
    #[new]
    fn new(
        py: Python,
        device: &Device,
        width: usize,
        height: usize,
        changes: Vec<(String, String)>,
    ) -> Outcome<Self> {
        let mut settings = Settings::new(width, height);
        changes.iter().try_for_each(|(name, value)| settings.set(name, value))?;
        let tracker = py.detach(|| beadvox::tracking::Tracker::new(&device.0, &settings))?;
        Ok(Self { settings, state: Mutex::new(State { tracker, calibration: None }) })
    }

    fn entries(&self) -> Vec<(&'static str, String)> {
        self.settings.entries()
    }

    fn move_to(&self, py: Python, device: &Device) -> Outcome {
        py.detach(|| {
            let tracker = &mut lock(&self.state).tracker;
            *tracker = tracker.clone_to(&device.0)?;
            Ok(())
        })
    }

    fn set_z_table(&self, py: Python, table: Option<&ZTable>) -> Outcome {
        Ok(py.detach(|| lock(&self.state).tracker.set_z_table(table.map(|table| &table.0.table)))?)
    }

    fn set_bead_table(&self, py: Python, bead: u32, table: &ZTable, table_bead: usize) -> Outcome {
        Ok(py.detach(|| lock(&self.state).tracker.set_bead_table(bead, &table.0.table, table_bead))?)
    }

    fn set_calibration(&self, py: Python, offsets: Option<&Array>, gains: Option<&Array>) -> Outcome {
        py.detach(|| {
            let calibration = calibration_of(offsets, gains)?;
            let mut state = lock(&self.state);
            state.tracker.set_calibration(calibration.as_ref())?;
            state.calibration = calibration;
            Ok(())
        })
    }

    /// Without `rois` each frame is one ROI.
    fn track(&self, py: Python, frames: &Array, rois: Option<&Array>, rows: &mut Rows) -> Outcome {
        let rois = rois.map(Array::rois).transpose()?;
        py.detach(|| {
            frames.with_frames(|frames| {
                let tracker = &mut lock(&self.state).tracker;
                let flow = match &rois {
                    Some(rois) => tracker.track_frames_with(frames, rois, rows.sink()),
                    None => tracker.track_rois_with(frames, rows.sink()),
                }?;
                flow.break_value().map_or(Ok(()), Err)
            })
        })
    }

    fn find_beads(&self, py: Python, frame: &Array, least_strength: Option<f32>) -> Outcome<Vec<Found>> {
        let finder =
            least_strength.into_iter().fold(BeadFinder::new(&self.settings), BeadFinder::with_least_strength);
        let beads = py.detach(|| frame.with_frames(|frames| Ok(finder.find(frames, 0)?)))?.into_iter();
        Ok(beads
            .map(|bead| {
                (
                    bead.roi.left(),
                    bead.roi.top(),
                    bead.x,
                    bead.y,
                    bead.radius_px,
                    bead.strength,
                    bead.is_clump,
                )
            })
            .collect())
    }

    fn corner_around(&self, x: f64, y: f64) -> (i32, i32) {
        let roi = Roi::centred_on(x, y, &self.settings);
        (roi.left(), roi.top())
    }
}
