//! The blocking tracker, and finding beads.

use std::sync::Mutex;

use beadvox::Workload;
use beadvox::for_bindings::track_in_parts;
use beadvox::run::{Finding, find_beads};
use beadvox::tracking::{self, Calibration, Frames, Roi, Settings};
use pyo3::prelude::*;

use super::Rows;
use super::z_table::ZTable;
use crate::array::Array;
use crate::call::{Warn, detached, on_own_thread, stoppable};
use crate::device::Chooser;
use crate::failure::{Failure, Outcome};
use crate::lock;

#[pyclass(frozen)]
pub struct Tracker {
    pub settings: Settings,
    pub tracker: Mutex<tracking::Tracker>,
}

/// A new table or calibration for a tracker, a pipeline or an acquisition.
#[pyclass(frozen)]
pub struct TrackerChange(pub(super) Change);

pub(super) enum Change {
    Table(Option<Py<ZTable>>),
    BeadTable { bead: u32, table: Py<ZTable>, table_bead: usize },
    Calibration(Option<Calibration>),
}

/// A ROI's left, top and bead, and that bead's x, y, radius and strength, and whether it is a clump.
type Found = (i32, i32, Option<u32>, f64, f64, f32, f32, bool);

#[pymethods]
impl TrackerChange {
    #[staticmethod]
    fn table(table: Option<Py<ZTable>>) -> Self {
        Self(Change::Table(table))
    }

    #[staticmethod]
    fn bead_table(bead: u32, table: Py<ZTable>, table_bead: usize) -> Self {
        Self(Change::BeadTable { bead, table, table_bead })
    }

    #[staticmethod]
    fn calibration(offsets: Option<&Array>, gains: Option<&Array>) -> Outcome<Self> {
        let Some(images) = offsets.or(gains) else { return Ok(Self(Change::Calibration(None))) };
        let [_, height, width] = images.three_axes()?;
        let offsets = offsets.map(Array::values).transpose()?;
        let gains = gains.map(Array::values).transpose()?;
        Ok(Self(Change::Calibration(Some(Calibration::new(width, height, offsets, gains)?))))
    }
}

impl TrackerChange {
    pub fn apply(&self, tracker: &mut tracking::Tracker) -> beadvox::Result<()> {
        match &self.0 {
            Change::Table(table) => tracker.set_z_table(table.as_ref().map(|table| &table.get().0.table)),
            Change::BeadTable { bead, table, table_bead } => {
                tracker.set_bead_table(*bead, &table.get().0.table, *table_bead)
            }
            Change::Calibration(calibration) => tracker.set_calibration(calibration.as_ref()),
        }
    }
}

impl Tracker {
    /// A tracker with the same table and calibration, on the same device. Call it without the GIL.
    pub fn copy(&self, warn: Warn) -> Outcome<tracking::Tracker> {
        Ok(lock(&self.tracker).or_on_cpu(warn, |tracker| tracker.clone_to(&tracker.devices()[0]))?)
    }

    /// Runs `work`, and again on the CPU if that takes over. It cannot for frames that are on a GPU.
    pub(super) fn run_on<T>(
        &self,
        frames: &Array,
        warn: Warn,
        mut work: impl FnMut(&mut tracking::Tracker) -> Outcome<T>,
    ) -> Outcome<T> {
        let tracker = &mut *lock(&self.tracker);
        match frames.is_on_gpu() {
            true => work(tracker),
            false => tracker.or_on_cpu(warn, |tracker| Failure::library_outside(work(tracker)))?,
        }
    }
}

#[pymethods]
impl Tracker {
    #[new]
    fn new(
        py: Python,
        chooser: &Chooser,
        width: usize,
        height: usize,
        changes: Vec<(String, String)>,
    ) -> Outcome<Self> {
        let mut settings = Settings::new(width, height);
        changes.iter().try_for_each(|(name, value)| settings.set(name, value))?;
        let tracker = detached(py, |warn| {
            let device = chooser.device_for(Workload::OPEN_ENDED, warn)?;
            Ok(device.or_on_cpu(warn, |device| tracking::Tracker::new(device, &settings))?)
        })?;
        Ok(Self { settings, tracker: Mutex::new(tracker) })
    }

    fn entries(&self) -> Vec<(&'static str, String)> {
        self.settings.entries()
    }

    fn device(&self, py: Python) -> String {
        py.detach(|| lock(&self.tracker).devices()[0].to_string())
    }

    fn change(&self, py: Python, change: &TrackerChange) -> Outcome {
        stoppable(py, |warn| Ok(lock(&self.tracker).or_on_cpu(warn, |tracker| change.apply(tracker))?))
    }

    /// Without `rois` each frame is one ROI.
    fn track(&self, py: Python, frames: &Array, rois: Option<&Array>, rows: &mut Rows) -> Outcome {
        let rois = rois.map(Array::rois).transpose()?;
        let written_before = rows.written;
        stoppable(py, |warn| {
            self.run_on(frames, warn, |tracker| {
                rows.written = written_before;
                let sink = rows.sink(tracker.devices()[0].clone());
                let flow = frames
                    .with_frames(|frames| Ok(track_in_parts(tracker, frames, rois.as_deref(), sink)?))?;
                flow.break_value().map_or(Ok(()), Err)
            })
        })
    }

    fn find_beads(
        &self,
        py: Python,
        frame: &Array,
        clumps: bool,
        least_strength: Option<f32>,
    ) -> Outcome<Vec<Found>> {
        let mut finding = Finding::default();
        finding.skip_clumps = !clumps;
        finding.least_strength = least_strength;
        let beads = detached(py, |warn| {
            let settings = self.settings.clone();
            let places = lock(&self.tracker).bead_places().to_vec();
            let layout = frame.layout()?;
            let pixels = frame.frame_bytes()?.to_vec();
            let (beads, warnings) = on_own_thread(move || {
                let mut warnings = Vec::new();
                let frames = Frames::from_bytes(layout, &pixels)?;
                Ok((
                    find_beads(&settings, &places, &frames, finding, |warning| warnings.push(warning))?,
                    warnings,
                ))
            })?;
            warnings.into_iter().for_each(warn);
            Ok(beads)
        })?;
        let fields = |tracking::FoundBead { roi, x, y, radius_px, strength, is_clump, .. }| {
            (roi.left(), roi.top(), roi.bead(), x, y, radius_px, strength, is_clump)
        };
        Ok(beads.into_iter().map(fields).collect())
    }

    fn corner_around(&self, x: f64, y: f64) -> (i32, i32) {
        let roi = Roi::centred_on(x, y, &self.settings);
        (roi.left(), roi.top())
    }
}
