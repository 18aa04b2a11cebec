//! Tracking while the camera goes on.

use std::sync::Mutex;

use beadvox::tracking::FrameLayout;
use pyo3::prelude::*;

use crate::array::{Array, pixel_format};
use crate::failure::{Outcome, ensure};
use crate::lock;
use crate::rows::Rows;
use crate::tracker::{Tracker, calibration_of};
use crate::z_table::ZTable;

#[pyclass(frozen)]
pub struct Pipeline {
    layout: FrameLayout,
    frames_per_slot: usize,
    state: Mutex<State>,
}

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
        let pipeline = py.detach(|| {
            let original = &lock(&tracker.state).tracker;
            beadvox::tracking::Pipeline::new(
                original.clone_to(&original.devices()[0])?,
                layout,
                frames_per_slot,
                slots,
            )
        })?;
        Ok(Self { layout, frames_per_slot, state: Mutex::new(State { pipeline, submitted_frames: 0 }) })
    }

    fn submit(&self, py: Python, frames: &Array, rois: &Array, tag: Py<PyAny>) -> Outcome {
        ensure!(frames.layout()? == self.layout, "the frames are not of the pipeline's size and type");
        let (count, room) = (frames.shape[0], self.frames_per_slot);
        ensure!(count <= room, "a slot has room for {room} frames, not {count}");
        py.detach(|| {
            let bytes = frames.frame_bytes()?;
            let State { pipeline, submitted_frames } = &mut *lock(&self.state);
            let mut slot = pipeline.acquire()?;
            slot.bytes_mut()[..bytes.len()].copy_from_slice(bytes);
            slot.submit(count, &rois.rois()?, Submission { first_frame: *submitted_frames, tag })?;
            *submitted_frames += count as u64;
            Ok(())
        })
    }

    fn collect(&self, py: Python, wait: bool) -> Outcome<Option<(Py<PyAny>, Rows)>> {
        py.detach(|| {
            let pipeline = &mut lock(&self.state).pipeline;
            let may_collect = wait || pipeline.is_ready();
            let Some(done) = may_collect.then(|| pipeline.collect()).flatten() else { return Ok(None) };
            let mut rows = Rows::new(done.frames.len(), done.rois.len(), done.tag.first_frame)?;
            rows.append(done.localizations?)?;
            Ok(Some((done.tag.tag, rows)))
        })
    }

    fn in_flight(&self, py: Python) -> usize {
        py.detach(|| lock(&self.state).pipeline.in_flight())
    }

    fn set_z_table(&self, py: Python, table: Option<&ZTable>) -> Outcome {
        Ok(py.detach(|| lock(&self.state).pipeline.set_z_table(table.map(|table| &table.0.table)))?)
    }

    fn set_bead_table(&self, py: Python, bead: u32, table: &ZTable, table_bead: usize) -> Outcome {
        Ok(py.detach(|| lock(&self.state).pipeline.set_bead_table(bead, &table.0.table, table_bead))?)
    }

    fn set_calibration(&self, py: Python, offsets: Option<&Array>, gains: Option<&Array>) -> Outcome {
        py.detach(|| {
            Ok(lock(&self.state).pipeline.set_calibration(calibration_of(offsets, gains)?.as_ref())?)
        })
    }
}
