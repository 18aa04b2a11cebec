//! Gathering the frames from which backgrounds are learnt.

use std::fmt;
use std::sync::Arc;

use beadvox_gpu::tracking::Measurement;
use beadvox_gpu::tracking::image_model::SplinePlace;

use super::evidence::Sample;
use super::solver;
use crate::error::ensure;
use crate::tracking::cpu::{CpuEngine, Worker};
use crate::tracking::plan::Model;
use crate::tracking::work::{Placement, Work};
use crate::tracking::z::Lookup;
use crate::tracking::{Frames, Localization, Roi, Status, Tracker, ZTable};
use crate::{Device, Result};

/// Learns the background that stays with the camera, from frames in which the beads move, and gives a [`ZTable`] that takes it
/// out. Only beads with [images](crate::tracking::ZTableBuilder) get one, and only if it predicts other frames better.
///
/// It runs on the host's threads, so every device gets the same table.
///
/// ```
/// use beadvox::tracking::{BackgroundLearner, Frames, Roi, Tracker, ZTable};
///
/// fn learn(tracker: &mut Tracker, table: &ZTable, frames: &Frames, rois: &[Roi]) -> beadvox::Result<()> {
///     let mut learner = BackgroundLearner::new(tracker, table)?;
///     learner.add(frames, rois)?;
///     tracker.set_z_table(Some(&learner.finish()?))
/// }
/// ```
pub struct BackgroundLearner {
    device: Device,
    table: ZTable,
    model: Model,
    engine: CpuEngine,
    placement: Placement,
    frame_size: Option<[usize; 2]>,
    /// By bead.
    kept: Vec<Kept>,
}

/// One in every `2^thinnings` of a bead's good frames.
#[derive(Default)]
struct Kept {
    samples: Vec<Sample>,
    offered: usize,
    thinnings: u32,
}

impl Kept {
    fn offer(&mut self, sample: Sample) {
        if self.offered.is_multiple_of(1 << self.thinnings) {
            self.samples.push(sample);
        }
        self.offered += 1;
        if self.samples.len() > BackgroundLearner::FRAMES {
            self.samples = std::mem::take(&mut self.samples).into_iter().step_by(2).collect();
            self.thinnings += 1;
        }
    }
}

impl BackgroundLearner {
    /// The frames that it keeps of each bead. Of more than these, an even choice of at least half as many is kept.
    pub const FRAMES: usize = 160;

    /// A learner for a tracker with the settings and the calibration of `tracker`.
    pub fn new(tracker: &Tracker, table: &ZTable) -> Result<Self> {
        let (device, settings) = (tracker.devices()[0].clone(), tracker.settings());
        let lookup = Lookup::new(&table.clone().without_backgrounds(), settings, &device.host())?;
        Ok(Self {
            model: Model::for_tracker(settings, Some(Arc::new(lookup)), tracker.model.calibration.clone())?,
            engine: CpuEngine::new(&device),
            placement: Placement::default(),
            frame_size: None,
            kept: (0..table.bead_count()).map(|_| Kept::default()).collect(),
            table: table.clone(),
            device,
        })
    }

    /// Adds frames, which should be spread over a time in which the beads visit their usual places. Returns their rows as they are
    /// without a background, by which ROIs can follow their beads.
    pub fn add(&mut self, frames: &Frames, rois: &[Roi]) -> Result<Vec<Localization>> {
        let size = [frames.layout().width(), frames.layout().height()];
        let [width, height] = *self.frame_size.get_or_insert(size);
        ensure!(
            size == [width, height],
            Mismatch,
            "the frames so far had {width}×{height} pixels, but these have {}×{}",
            size[0],
            size[1]
        );
        self.placement.place(&self.model, frames.layout(), rois)?;
        let (bytes, work) = (frames.host_bytes()?, Work::new(&self.model, &self.placement, frames));
        let mut rows = Vec::with_capacity(work.count);
        let at_once = rois.len().max(Self::FRAMES);
        for first in (0..work.count).step_by(at_once) {
            let mut found = vec![None; at_once.min(work.count - first)];
            self.engine.for_each(work.model, &mut found, 1, |worker, index, found| {
                let measurement = worker.measure(&work, bytes, first + index);
                let row =
                    work.placement.localization(work.model, work.job_index(first + index), &measurement);
                *found = Some((row, sample_of(work.model, worker, &row, &measurement)));
            });
            for (row, sample) in found.into_iter().flatten() {
                rows.push(row);
                let index = self.table.numbers().index_of(row.bead as usize);
                sample.zip(index).into_iter().for_each(|(sample, index)| self.kept[index].offer(sample));
            }
        }
        Ok(rows)
    }

    /// The table with the backgrounds that have been learnt. A bead that gets none keeps what it had.
    pub fn finish(&self) -> Result<ZTable> {
        let Some(frame_size) = self.frame_size else { return Ok(self.table.clone()) };
        let roi_size = [self.model.settings.roi_width, self.model.settings.roi_height];
        let mut learnt: Vec<_> = self.kept.iter().map(|_| None).collect();
        let beads = learnt.iter_mut().zip(&self.kept).zip(self.table.image_models());
        self.device.workers().for_each(beads, |((learnt, kept), model)| {
            *learnt = model
                .as_ref()
                .and_then(|model| solver::learn(model, kept.samples.clone(), roi_size, frame_size));
        });
        let mut table = self.table.clone();
        for (bead, learnt) in learnt.into_iter().enumerate() {
            if let Some(solver::Learnt { background, model, stack_gains }) = learnt {
                table.set_background(bead, background, model, &stack_gains)?;
            }
        }
        Ok(table)
    }
}

impl fmt::Debug for BackgroundLearner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BackgroundLearner({} beads)", self.kept.len())
    }
}

/// The ROI that `worker` has just measured, if there is anything to learn from it.
fn sample_of(
    model: &Model,
    worker: &Worker,
    row: &Localization,
    measurement: &Measurement,
) -> Option<Sample> {
    let lookup = model.z.as_ref()?;
    let (images, [first_plane, last_plane]) = lookup.image_model(lookup.index_of(row.bead) as usize)?;
    if !row.z.is_finite() || row.status.has(Status::SATURATED | Status::NEAR_EDGE) {
        return None;
    }
    let pieces = f64::from(images.pieces());
    let depth = (pieces * (f64::from(measurement.z_plane) - first_plane) / (last_plane - first_plane))
        .clamp(0.0, pieces) as f32;
    let shift_px = images.shift_at(&SplinePlace::new(depth, images.pieces()));
    let range = worker.array(model.plan.arrays.levels)[0];
    let step = (range.max - range.min) / f32::from(u16::MAX);
    let mut levels = Vec::with_capacity(model.roi_pixels());
    for y in 0..model.settings.roi_height {
        levels.extend(worker.image_row(y).iter().map(|value| ((value - range.min) / step + 0.5) as u16));
    }
    Some(Sample {
        corner: [0, 1]
            .map(|axis| ([row.x, row.y][axis] - f64::from(measurement.centre[axis])).round() as usize),
        levels,
        lowest: range.min,
        step,
        centre: [0, 1].map(|axis| measurement.centre[axis] + shift_px[axis] as f32),
        depth,
    })
}
