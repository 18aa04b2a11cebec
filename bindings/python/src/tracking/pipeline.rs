//! A queue of frames with fixed ROIs.

use std::sync::Mutex;

use beadvox::tracking::FrameLayout;
use pyo3::prelude::*;

use super::tracker::Change;
use super::{Rows, Tracker, TrackerChange};
use crate::array::{Array, pixel_format};
use crate::call::detached;
use crate::failure::Outcome;
use crate::lock;

#[pyclass(frozen)]
pub struct Pipeline(Mutex<State>);

struct State {
    pipeline: beadvox::tracking::Pipeline<Submission>,
    submitted_frames: u64,
}

struct Submission {
    first_frame: u64,
    tag: Py<PyAny>,
}

#[pymethods]
impl Pipeline {
    #[new]
    fn new(
        py: Python,
        tracker: &Tracker,
        element: &str,
        width: usize,
        height: usize,
        frames_per_slot: usize,
        slots: usize,
    ) -> Outcome<Self> {
        let layout = FrameLayout::new(pixel_format(element)?, width, height)?;
        let pipeline = detached(py, |warn| {
            Ok(beadvox::tracking::Pipeline::new(tracker.copy(warn)?, layout, frames_per_slot, slots)?)
        })?;
        Ok(Self(Mutex::new(State { pipeline, submitted_frames: 0 })))
    }

    fn submit(&self, py: Python, frames: &Array, rois: &Array, tag: Py<PyAny>) -> Outcome {
        py.detach(|| {
            frames.with_frames(|frames| {
                let State { pipeline, submitted_frames } = &mut *lock(&self.0);
                pipeline.submit_frames(
                    frames,
                    &rois.rois()?,
                    Submission { first_frame: *submitted_frames, tag },
                )?;
                *submitted_frames += frames.len() as u64;
                Ok(())
            })
        })
    }

    fn collect(&self, py: Python, wait: bool) -> Outcome<Option<(Py<PyAny>, Rows)>> {
        py.detach(|| {
            let mut state = lock(&self.0);
            // It waits without the lock, so that the camera's thread can submit meanwhile.
            while let Some(slot) = state.pipeline.watch_oldest().filter(|_| wait) {
                drop(state);
                slot.wait();
                state = lock(&self.0);
            }
            let pipeline = &mut state.pipeline;
            let Some(done) = pipeline.is_ready().then(|| pipeline.collect()).flatten() else {
                return Ok(None);
            };
            let (frames, rois) = (done.frames.len(), done.rois.len());
            let Submission { first_frame, tag } = done.tag;
            let found = done.localizations?.to_vec();
            drop(state);
            let mut rows = Python::attach(|py| Rows::new(py, frames, rois, first_frame))?;
            rows.append(&beadvox::Device::cpu(), &found)?;
            Ok(Some((tag, rows)))
        })
    }

    fn in_flight(&self, py: Python) -> usize {
        py.detach(|| lock(&self.0).pipeline.in_flight())
    }

    fn change(&self, py: Python, change: &TrackerChange) -> Outcome {
        Ok(py.detach(|| {
            let pipeline = &mut lock(&self.0).pipeline;
            match &change.0 {
                Change::Table(table) => {
                    pipeline.set_z_table(table.as_ref().map(|table| &table.get().0.table))
                }
                Change::BeadTable { bead, table, table_bead } => {
                    pipeline.set_bead_table(*bead, &table.get().0.table, *table_bead)
                }
                Change::Calibration(calibration) => pipeline.set_calibration(calibration.as_ref()),
            }
        })?)
    }
}
