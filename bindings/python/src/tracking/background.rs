//! Learning the camera's background.

use std::sync::{Arc, Mutex};

use beadvox::io::{ListedRoi, ZTableFile};
use pyo3::prelude::*;

use super::Tracker;
use super::z_table::ZTable;
use crate::array::Array;
use crate::call::{check_signals, on_own_thread};
use crate::failure::Outcome;
use crate::lock;

#[pyclass(frozen)]
pub struct BackgroundLearner {
    learner: Arc<Mutex<beadvox::tracking::BackgroundLearner>>,
    /// Those of the table.
    rois: Vec<ListedRoi>,
}

#[pymethods]
impl BackgroundLearner {
    #[new]
    fn new(py: Python, tracker: &Tracker, table: &ZTable) -> Outcome<Self> {
        let learner =
            py.detach(|| beadvox::tracking::BackgroundLearner::new(&lock(&tracker.tracker), &table.0.table))?;
        Ok(Self { learner: Arc::new(Mutex::new(learner)), rois: table.0.rois.clone() })
    }

    fn add(&self, py: Python, frames: &Array, rois: &Array) -> Outcome {
        let (rois, count) = (rois.rois()?, frames.three_axes()?[0]);
        py.detach(|| {
            (0..count).try_for_each(|frame| {
                check_signals()?;
                frames.with_some_frames(frame..frame + 1, |frames| {
                    Ok(lock(&self.learner).add(frames, &rois).map(drop)?)
                })
            })
        })
    }

    fn finish(&self, py: Python) -> Outcome<ZTable> {
        let learner = self.learner.clone();
        let mut file = py.detach(|| on_own_thread(move || Ok(ZTableFile::new(lock(&learner).finish()?))))?;
        file.rois = self.rois.clone();
        Ok(ZTable(file))
    }
}
