//! ROIs that follow their beads.

use std::sync::Mutex;

use beadvox::tracking::{LostBeadSearch, Roi};
use pyo3::prelude::*;

use crate::array::Array;
use crate::failure::{Failure, Outcome};
use crate::lock;
use crate::rows::Rows;
use crate::tracker::Tracker;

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
        py.detach(|| {
            let beads = &mut lock(&self.0).beads;
            let tracker = &mut lock(&tracker.state).tracker;
            let mut sink = rows.sink();
            let mut found = Vec::new();
            for index in 0..frames.three_axes()?[0] {
                frames.with_some_frames(index..index + 1, |frame| {
                    Ok(tracker.track_frames(frame, beads.rois(), &mut found)?)
                })?;
                beads.follow(&mut found);
                sink(&found).break_value().map_or(Ok(()), Err)?;
            }
            Ok(())
        })
    }

    /// Keeps the frame, and the ROIs as they are, for [`search`](Self::search).
    fn remember(&self, py: Python, frame: &Array) -> Outcome {
        py.detach(|| {
            let state = &mut *lock(&self.0);
            state.search =
                Some(frame.with_frames(|frame| Ok(LostBeadSearch::new(frame, state.beads.rois())?))?);
            Ok(())
        })
    }

    fn search(&self, py: Python, tracker: &Tracker, frame: &Array) -> Outcome<Vec<u32>> {
        py.detach(|| {
            let State { beads, search } = &mut *lock(&self.0);
            let search = search.as_ref().ok_or_else(|| Failure::of_input("no frame has been tracked yet"))?;
            frame.with_frames(|frame| Ok(search.run(&mut lock(&tracker.state).tracker, frame, beads)?))
        })
    }
}
