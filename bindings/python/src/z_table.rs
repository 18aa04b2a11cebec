//! Z tables, and building them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use beadvox::io::{ListedRoi, ZTableFile};
use pyo3::prelude::*;

use crate::array::{Array, NewArray};
use crate::failure::Outcome;
use crate::interrupt::in_background;
use crate::lock;
use crate::tracker::Tracker;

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

    fn profiles(&self) -> NewArray {
        self.0.table.profiles().to_vec().into()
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
pub struct ZTableBuilder(Arc<Mutex<Building>>);

struct Building {
    builder: beadvox::tracking::ZTableBuilder,
    /// Where each bead was first, by which the program recognises it later.
    rois: BTreeMap<u32, ListedRoi>,
}

#[pymethods]
impl ZTableBuilder {
    #[new]
    fn new(py: Python, tracker: &Tracker, images: bool, references: Vec<u32>) -> Outcome<Self> {
        py.detach(|| {
            let state = lock(&tracker.state);
            let mut builder =
                beadvox::tracking::ZTableBuilder::new(&state.tracker.devices()[0], &tracker.settings)?;
            builder.set_calibration(state.calibration.as_ref());
            if images {
                builder = builder.with_images()?;
                builder.set_references(&references);
            }
            Ok(Self(Arc::new(Mutex::new(Building { builder, rois: BTreeMap::new() }))))
        })
    }

    fn add(&self, py: Python, frames: &Array, rois: &Array, stage_position: f64) -> Outcome {
        py.detach(|| {
            let (building, rois) = (&mut *lock(&self.0), rois.rois()?);
            frames.with_frames(|frames| Ok(building.builder.add(frames, &rois, stage_position)?))?;
            for roi in rois {
                let mut listed = ListedRoi::default();
                listed.bead = roi.bead().unwrap_or_default();
                (listed.left, listed.top) = (roi.left(), roi.top());
                building.rois.entry(listed.bead).or_insert(listed);
            }
            Ok(())
        })
    }

    fn finish(&self, py: Python, check: bool) -> Outcome<ZTable> {
        let building = self.0.clone();
        in_background(py, move |_| {
            let Building { builder, rois } = &*lock(&building);
            if check {
                builder.check()?;
            }
            let mut file = ZTableFile::new(builder.finish()?);
            if rois.len() == file.table.beads() {
                file.rois = rois.values().cloned().collect();
            }
            Ok(ZTable(file))
        })
    }
}
