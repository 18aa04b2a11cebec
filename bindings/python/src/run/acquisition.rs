//! A live experiment.

use std::path::PathBuf;
use std::time::Duration;

use beadvox::run::{self, AcquisitionSettings, TrackedFrames};
use beadvox::tracking::{FrameLayout, Roi};
use pyo3::prelude::*;

use crate::array::{Array, pixel_format};
use crate::call::{detached, issue, wait_until};
use crate::failure::Outcome;
use crate::tracking::{Rows, Tracker, TrackerChange};

#[pyclass(frozen)]
pub struct RunSettings(pub AcquisitionSettings);

#[pymethods]
impl RunSettings {
    #[new]
    #[pyo3(signature = (*, trace, references, frame_columns, pixel_size_nm, frame_rate_hz, diagnostics, follow = false, refind_every_frames = None, buffer_frames = None))]
    fn new(
        trace: Option<PathBuf>,
        references: Vec<u32>,
        frame_columns: Vec<String>,
        pixel_size_nm: Option<[f64; 2]>,
        frame_rate_hz: Option<f64>,
        diagnostics: bool,
        follow: bool,
        refind_every_frames: Option<u32>,
        buffer_frames: Option<usize>,
    ) -> Self {
        let mut settings = AcquisitionSettings::default();
        settings.trace = trace;
        settings.references = references;
        settings.frame_columns = frame_columns;
        settings.pixel_size_nm = pixel_size_nm;
        settings.frame_rate_hz = frame_rate_hz;
        settings.diagnostics = diagnostics;
        settings.follow = follow;
        settings.refind_every_frames = refind_every_frames;
        settings.buffer_frames = buffer_frames;
        Self(settings)
    }
}

#[pyclass(frozen)]
pub struct Acquisition {
    acquisition: run::Acquisition,
    /// 3 with references, and otherwise 0.
    corrected_axes: usize,
    values_per_frame: usize,
}

/// `None`, and a time that is too long to count, set no limit.
fn timeout(seconds: Option<f64>) -> Duration {
    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok()).unwrap_or(Duration::MAX)
}

#[pymethods]
impl Acquisition {
    #[new]
    fn new(
        py: Python,
        tracker: &Tracker,
        element: &str,
        width: usize,
        height: usize,
        rois: &Array,
        settings: &RunSettings,
    ) -> Outcome<Self> {
        let layout = FrameLayout::new(pixel_format(element)?, width, height)?;
        let settings = &settings.0;
        Ok(Self {
            acquisition: detached(py, |warn| {
                Ok(run::Acquisition::new(tracker.copy(warn)?, layout, &rois.rois()?, settings)?)
            })?,
            corrected_axes: if settings.references.is_empty() { 0 } else { 3 },
            values_per_frame: settings.frame_columns.len(),
        })
    }

    fn submit(
        &self,
        py: Python,
        frames: &Array,
        first_frame: Option<u64>,
        values: &Array,
        timeout_s: Option<f64>,
    ) -> Outcome {
        py.detach(|| {
            frames.with_frames(|frames| {
                wait_until(timeout(timeout_s), |limit| self.acquisition.wait_for_room(frames.len(), limit))?;
                Ok(self.acquisition.submit_with(frames, first_frame, values.values()?)?)
            })
        })
    }

    /// All rows that are ready, once there are any. With references, each is followed by its corrected position, and then
    /// by its frame's values.
    fn collect(&self, py: Python, timeout_s: Option<f64>) -> Outcome<Rows> {
        let mut ready: Vec<TrackedFrames> = Vec::new();
        py.detach(|| -> Outcome {
            wait_until(timeout(timeout_s), |limit| {
                let has_ended = self.acquisition.has_ended();
                ready.extend(self.acquisition.collect(limit)?);
                Ok(has_ended || !ready.is_empty())
            })?;
            // A failure is left for the next call, so that the rows before it are not lost.
            ready.extend(std::iter::from_fn(|| self.acquisition.collect(Duration::ZERO).ok()?));
            Ok(())
        })?;
        let count = ready.iter().map(|tracked| tracked.rows().len()).sum();
        let mut rows = Rows::with_further_values(py, count, self.corrected_axes + self.values_per_frame)?;
        py.detach(|| {
            ready.iter().flat_map(TrackedFrames::frames).try_for_each(|frame| {
                rows.append_frame(frame.number, frame.rows, |row| {
                    frame
                        .corrected(row)
                        .into_iter()
                        .take(self.corrected_axes)
                        .chain(frame.values.iter().copied())
                })
            })
        })?;
        Ok(rows)
    }

    fn issue_warnings(&self, py: Python) -> PyResult<()> {
        issue(py, self.acquisition.take_warnings())
    }

    fn add_bead(&self, py: Python, left: i32, top: i32, bead: Option<u32>) -> Outcome<u32> {
        Ok(py.detach(|| {
            self.acquisition.add_bead(bead.into_iter().fold(Roi::new(left, top), Roi::with_bead))
        })?)
    }

    fn remove_bead(&self, py: Python, bead: u32) -> Outcome {
        Ok(py.detach(|| self.acquisition.remove_bead(bead))?)
    }

    fn change(&self, py: Python, change: &TrackerChange) -> Outcome {
        Ok(py.detach(|| self.acquisition.change_tracker(|tracker| change.apply(tracker)))?)
    }

    fn rois(&self) -> Vec<(i32, i32, Option<u32>)> {
        self.acquisition.rois().iter().map(|roi| (roi.left(), roi.top(), roi.bead())).collect()
    }

    fn device(&self) -> String {
        self.acquisition.device().to_string()
    }

    /// Returns the number of frames.
    fn finish(&self, py: Python) -> Outcome<u64> {
        py.detach(|| {
            // A failure comes again from `finish`, which also names the partial trace.
            wait_until(Duration::MAX, |limit| self.acquisition.catch_up(limit).or(Ok(true)))?;
            Ok(self.acquisition.finish()?.frames)
        })
    }

    /// Returns what has become of the trace, unless the acquisition had been finished.
    fn abandon(&self, py: Python) -> Option<String> {
        py.detach(|| self.acquisition.abandon().err().map(|error| error.to_string()))
    }
}
