//! Z tables, and building them.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use beadvox::io::ZTableFile;
use pyo3::prelude::*;

use super::Tracker;
use crate::array::{Array, NewArray};
use crate::call::{check_signals, on_own_thread};
use crate::failure::Outcome;
use crate::lock;

/// A builder takes frames with about so many pixels in their ROIs between two looks for Ctrl-C.
const PIXELS_PER_STEP: usize = 1 << 22;

#[pyclass(frozen)]
pub struct ZTable(pub ZTableFile);

/// The usable range, the held-out error, the sensitivity, and the bad and the ambiguous planes.
type Report = (Option<(f64, f64)>, f64, f64, Vec<usize>, Vec<usize>);

#[pymethods]
impl ZTable {
    #[staticmethod]
    fn read(py: Python, path: PathBuf) -> Outcome<Self> {
        Ok(Self(py.detach(|| ZTableFile::read(path))?))
    }

    #[staticmethod]
    fn read_radialzlut(
        py: Python,
        path: PathBuf,
        tracker: &Tracker,
        positions: Option<Vec<f64>>,
    ) -> Outcome<Self> {
        Ok(Self(py.detach(|| ZTableFile::import_radialzlut(path, &tracker.settings, positions.as_deref()))?))
    }

    fn write(&self, py: Python, path: PathBuf) -> Outcome {
        Ok(py.detach(|| self.0.write(path))?)
    }

    #[staticmethod]
    fn from_bytes(py: Python, bytes: &[u8]) -> Outcome<Self> {
        Ok(Self(py.detach(|| ZTableFile::from_bytes(bytes.into()))?))
    }

    fn to_bytes(&self, py: Python) -> Outcome<Vec<u8>> {
        Ok(py.detach(|| self.0.to_bytes())?)
    }

    fn rois(&self) -> Vec<(i32, i32, u32)> {
        self.0.bead_rois().iter().map(|roi| (roi.left, roi.top, roi.bead)).collect()
    }

    fn places(&self) -> Vec<[f64; 2]> {
        self.0.table.bead_places().iter().map(|place| place.unwrap_or([f64::NAN; 2])).collect()
    }

    fn labelled(&self, unit: &str, focal_shift: f64) -> Outcome<Self> {
        let mut file = self.0.clone();
        file.table = file.table.with_unit(unit).with_focal_shift(focal_shift)?;
        Ok(Self(file))
    }

    fn select(&self, beads: Vec<usize>) -> Outcome<Self> {
        Ok(Self(ZTableFile::new(self.0.table.select(&beads)?)))
    }

    fn report(&self, py: Python, bead: usize) -> Outcome<Report> {
        let report = py.detach(|| self.0.table.report(bead))?;
        let range = report.usable_range.map(|range| range.into_inner());
        Ok((range, report.held_out_error, report.sensitivity, report.bad_planes, report.ambiguous_planes))
    }

    /// The height and the pixels.
    fn background(&self, bead: usize) -> Option<(usize, NewArray<f32>)> {
        self.0
            .table
            .background(bead)
            .map(|background| (background.size[1], NewArray(background.light.clone())))
    }

    fn bead_numbers(&self) -> Vec<u32> {
        self.0.table.bead_numbers().into()
    }

    #[getter]
    fn hysteresis(&self) -> Option<f64> {
        self.0.table.hysteresis()
    }

    fn profiles(&self) -> NewArray<f32> {
        NewArray(self.0.table.profiles().into())
    }

    #[getter]
    fn stage_positions(&self) -> Vec<f64> {
        self.0.table.stage_positions().to_vec()
    }

    #[getter]
    fn beads(&self) -> usize {
        self.0.table.beads()
    }

    #[getter]
    fn unit(&self) -> &str {
        self.0.table.unit()
    }

    #[getter]
    fn focal_shift(&self) -> f64 {
        self.0.table.focal_shift()
    }

    #[getter]
    fn has_images(&self) -> bool {
        self.0.table.has_images()
    }
}

#[pyclass(frozen)]
pub struct ZTableBuilder {
    builder: Arc<Mutex<beadvox::tracking::ZTableBuilder>>,
    roi_pixels: usize,
}

#[pymethods]
impl ZTableBuilder {
    #[new]
    fn new(py: Python, tracker: &Tracker, images: Option<bool>, references: Vec<u32>) -> Outcome<Self> {
        py.detach(|| {
            let Tracker { settings, tracker } = tracker;
            let tracker = lock(tracker);
            let mut builder = beadvox::tracking::ZTableBuilder::new(&tracker.devices()[0], settings)?;
            builder.set_calibration(tracker.calibration());
            if images == Some(true) || !references.is_empty() {
                builder = builder.with_images()?;
            } else if images == Some(false) {
                builder = builder.without_images();
            }
            builder.set_references(&references);
            Ok(Self {
                builder: Arc::new(Mutex::new(builder)),
                roi_pixels: settings.roi_width() * settings.roi_height(),
            })
        })
    }

    fn add(&self, py: Python, frames: &Array, rois: &Array, stage_position: f64) -> Outcome {
        let rois = rois.rois()?;
        let count = frames.three_axes()?[0];
        let step = (PIXELS_PER_STEP / (self.roi_pixels * rois.len().max(1))).max(1);
        py.detach(|| {
            (0..count).step_by(step).try_for_each(|first| {
                check_signals()?;
                let some = first..count.min(first + step);
                frames.with_some_frames(some, |frames| {
                    Ok(lock(&self.builder).add(frames, &rois, stage_position)?)
                })
            })
        })
    }

    fn finish(&self, py: Python, check: bool) -> Outcome<ZTable> {
        let builder = self.builder.clone();
        let finish = move || {
            let builder = lock(&builder);
            if check {
                builder.check()?;
            }
            Ok(ZTable(ZTableFile::new(builder.finish()?)))
        };
        py.detach(|| on_own_thread(finish))
    }
}
