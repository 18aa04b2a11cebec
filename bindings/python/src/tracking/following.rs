//! ROIs that follow their beads.

use std::sync::Mutex;

use beadvox::for_bindings::{restore_beads, store_beads};
use beadvox::tracking::{LostBeadSearch, Roi};
use pyo3::prelude::*;

use super::{Rows, Tracker};
use crate::array::Array;
use crate::call::{check_signals, detached};
use crate::failure::{Failure, Outcome};
use crate::lock;

#[pyclass(frozen)]
pub struct BeadSet(Mutex<State>);

struct State {
    beads: beadvox::tracking::BeadSet,
    search: Option<LostBeadSearch>,
}

#[pymethods]
impl BeadSet {
    #[new]
    fn new(tracker: &Tracker) -> Self {
        Self(Mutex::new(State { beads: beadvox::tracking::BeadSet::new(&tracker.settings), search: None }))
    }

    fn add(&self, py: Python, left: i32, top: i32, bead: Option<u32>) -> Outcome<u32> {
        let roi = bead.into_iter().fold(Roi::new(left, top), Roi::with_bead);
        Ok(py.detach(|| lock(&self.0).beads.add(roi))?)
    }

    fn remove(&self, py: Python, bead: u32) -> bool {
        py.detach(|| lock(&self.0).beads.remove(bead).is_some())
    }

    fn rois(&self, py: Python) -> Vec<(i32, i32, Option<u32>)> {
        py.detach(|| {
            lock(&self.0).beads.rois().iter().map(|roi| (roi.left(), roi.top(), roi.bead())).collect()
        })
    }

    fn lost(&self, py: Python) -> Vec<u32> {
        py.detach(|| lock(&self.0).beads.lost().collect())
    }

    /// Tracks frame by frame, since each frame's ROIs depend on the one before.
    fn track(&self, py: Python, tracker: &Tracker, frames: &Array, rows: &mut Rows) -> Outcome {
        detached(py, |warn| {
            let beads = &mut lock(&self.0).beads;
            let host = beadvox::Device::cpu();
            let mut found = Vec::new();
            for index in 0..frames.three_axes()?[0] {
                tracker.run_on(frames, warn, |tracker| {
                    frames.with_some_frames(index..index + 1, |frame| {
                        Ok(tracker.track_frames(frame, beads.rois(), &mut found)?)
                    })
                })?;
                beads.follow(&mut found);
                rows.append(&host, &found)?;
                check_signals()?;
            }
            Ok(())
        })
    }

    /// Keeps the first frame, and the ROIs as they were in it, for [`search`](Self::search).
    fn remember(&self, py: Python, frame: &Array, rois: &Array) -> Outcome {
        py.detach(|| {
            lock(&self.0).search =
                Some(frame.with_frames(|frame| Ok(LostBeadSearch::new(frame, &rois.rois()?)?))?);
            Ok(())
        })
    }

    fn search(&self, py: Python, tracker: &Tracker, frame: &Array) -> Outcome<Vec<u32>> {
        detached(py, |warn| {
            let State { beads, search } = &mut *lock(&self.0);
            let search = search.as_ref().ok_or_else(|| Failure::of_input("no frame has been tracked yet"))?;
            tracker.run_on(frame, warn, |tracker| {
                frame.with_frames(|frame| Ok(search.run(tracker, frame, beads)?))
            })
        })
    }

    fn store(&self, py: Python) -> Outcome<String> {
        Ok(py.detach(|| store_beads(&lock(&self.0).beads))?)
    }

    fn restore(&self, py: Python, stored: &str) -> Outcome {
        Ok(py.detach(|| restore_beads(&mut lock(&self.0).beads, stored))?)
    }
}
