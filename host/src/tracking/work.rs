//! A call's ROIs, checked and placed in their frames, and the way back from a backend's measurements.

use std::ops::Range;

use beadvox_gpu::tracking::pixels::Job;
use beadvox_gpu::tracking::{Bead, Measurement, reason};

use super::frames::Memory;
use super::plan::Model;
use super::{FrameLayout, Frames, Localization, PixelFormat, Reasons, Roi, Status, Tracker};
use crate::Result;
use crate::error::ensure;

/// How far a bead may well be from the ROI's middle, and from where it is expected, as shares of the ROI.
const FROM_MIDDLE_SHARE: f32 = 0.25;
const FROM_EXPECTED_SHARE: f32 = 0.1;

#[derive(Clone, Copy)]
struct Origin {
    left: f64,
    top: f64,
    bead: u32,
    /// Replaces the measurement unless it is `OK`.
    verdict: Status,
}

/// The ROIs of one frame. Its memory is reused from call to call.
#[derive(Default)]
pub(super) struct Placement {
    pub jobs: Vec<Job>,
    origins: Vec<Origin>,
    frame_stride_bytes: usize,
}

impl Placement {
    pub fn place(&mut self, model: &Model, layout: FrameLayout, rois: &[Roi]) -> Result<()> {
        let (count, most) = (rois.len(), Tracker::MAX_BEADS);
        ensure!(count <= most, LimitExceeded, "{count} ROIs in a frame exceed the limit of {most}");
        self.clear(model, layout, 1)?;
        (0..)
            .zip(rois)
            .try_for_each(|(index, roi)| self.push(model, layout, roi, roi.bead().unwrap_or(index), 0))
    }

    /// For frames that are each one ROI, and belong to the model's beads in turn.
    pub fn place_stack(&mut self, model: &Model, layout: FrameLayout) -> Result<()> {
        let beads = model.bead_count()?;
        self.clear(model, layout, beads)?;
        (0..beads).try_for_each(|bead| {
            self.push(model, layout, &Roi::new(0, 0), bead as u32, bead * layout.frame_bytes())
        })
    }

    fn clear(&mut self, model: &Model, layout: FrameLayout, frames_per_round: usize) -> Result<()> {
        let (width, height) = (layout.width(), layout.height());
        let (roi_width, roi_height) = (model.settings.roi_width, model.settings.roi_height);
        let fits = roi_width <= width && roi_height <= height;
        ensure!(
            fits,
            Mismatch,
            "a ROI of {roi_width}×{roi_height} does not fit in a frame of {width}×{height}"
        );
        self.jobs.clear();
        self.origins.clear();
        self.frame_stride_bytes = layout.frame_bytes() * frames_per_round;
        Ok(())
    }

    fn push(
        &mut self,
        model: &Model,
        layout: FrameLayout,
        roi: &Roi,
        bead: u32,
        base_bytes: usize,
    ) -> Result<()> {
        let settings = &model.settings;
        let left = (roi.left().max(0) as usize).min(layout.width() - settings.roi_width);
        let top = (roi.top().max(0) as usize).min(layout.height() - settings.roi_height);
        let middle = roi.middle(settings);
        let in_frame = middle
            .iter()
            .zip([layout.width(), layout.height()])
            .all(|(&at, size)| (-0.5..size as f64).contains(&at));
        let mut verdict = if in_frame { Status::OK } else { Status::LOST };

        let mut calibration_index = 0;
        if let Some(calibration) = &model.calibration {
            let (size, images) = ((calibration.width, calibration.height), calibration.images());
            if size == (layout.width(), layout.height()) && images == 1 {
                calibration_index = top * calibration.width + left;
            } else {
                ensure!(
                    size == (settings.roi_width, settings.roi_height),
                    Mismatch,
                    "the calibration has {images} images of {}×{}, and must have one of the frame's size or some of the ROI's",
                    size.0,
                    size.1
                );
                let image = if images == 1 { 0 } else { bead as usize };
                ensure!(
                    image < images,
                    Mismatch,
                    "the calibration has {images} images, and so none for bead {bead}"
                );
                calibration_index = image * size.0 * size.1;
                if in_frame && (left as i32, top as i32) != (roi.left(), roi.top()) {
                    verdict = Status::INVALID_PIXELS;
                }
            }
        }

        let table_index = model.z.as_ref().map_or(bead, |lookup| lookup.index_of(bead));
        if let Some(corrections) = &model.corrections {
            calibration_index = corrections
                .index_in_tile(table_index, layout, [left, top], settings)?
                .unwrap_or(calibration_index);
        }

        let [x, y] = roi.as_tracked(settings).expected().unwrap_or(middle);
        let within = |at: f64, size: usize| at.clamp(0.0, size as f64) as f32;
        let (column_bytes, skipped_pixels) = layout.format().locate(left);
        self.jobs.push(Job {
            bead: Bead {
                expected: [
                    within(x - left as f64, settings.roi_width),
                    within(y - top as f64, settings.roi_height),
                ],
                uncertainty_px: if roi.expected().is_some() {
                    FROM_EXPECTED_SHARE
                } else {
                    FROM_MIDDLE_SHARE
                } * settings.smaller_side_px() as f32,
                index: table_index,
            },
            offset_bytes: (base_bytes + top * layout.row_stride_bytes() + column_bytes) as u64,
            skipped_pixels: skipped_pixels as u32,
            calibration_index: calibration_index as u32,
        });
        self.origins.push(Origin { left: left as f64, top: top as f64, bead, verdict });
        Ok(())
    }

    /// The results for the ROIs from number `first` on, in frame coordinates.
    pub fn localizations<'a>(
        &'a self,
        model: &'a Model,
        first: usize,
        measurements: &'a [Measurement],
    ) -> impl Iterator<Item = Localization> + 'a {
        let mut index = first % self.jobs.len().max(1);
        measurements.iter().map(move |measurement| {
            let result = self.localization(model, index, measurement);
            index = if index + 1 == self.jobs.len() { 0 } else { index + 1 };
            result
        })
    }

    #[inline]
    pub fn localization(&self, model: &Model, job_index: usize, measurement: &Measurement) -> Localization {
        let (Origin { left, top, bead, verdict }, table_index) =
            (self.origins[job_index], self.jobs[job_index].bead.index);
        if !verdict.is_ok() {
            let reasons = if verdict == Status::LOST { Reasons::OUTSIDE_FRAME } else { Reasons::NONE };
            return Localization::failed(bead, verdict, reasons);
        }
        let lookup = model.z.as_deref();
        let (z, z_per_plane) =
            lookup.map_or((f64::NAN, f64::NAN), |lookup| lookup.z_at(table_index, measurement.z_plane));
        Localization {
            x: left + f64::from(measurement.centre[0]),
            y: top + f64::from(measurement.centre[1]),
            z,
            bead,
            status: Status(measurement.status()),
            reasons: Reasons(measurement.reasons() & !reason::HAS_COMPANY),
            quality: measurement.quality,
            error_px: measurement.error_px,
            error_z: measurement.error_planes * z_per_plane.abs() as f32,
            z_mismatch: measurement.z_mismatch,
            iterations: measurement.iterations(),
            has_company: measurement.reasons() & reason::HAS_COMPANY != 0,
        }
    }
}

/// `count` ROIs, all inside their frames. Number `i` is job `i % jobs` of frame `i / jobs`.
#[derive(Clone, Copy)]
pub(super) struct Work<'a> {
    pub model: &'a Model,
    pub placement: &'a Placement,
    pub memory: Memory<'a>,
    pub format: PixelFormat,
    pub row_stride_bytes: usize,
    pub count: usize,
}

impl<'a> Work<'a> {
    pub fn new(model: &'a Model, placement: &'a Placement, frames: &Frames<'a>) -> Self {
        let layout = frames.layout();
        let frames_per_round = placement.frame_stride_bytes / layout.frame_bytes();
        let count = frames.len() * (placement.jobs.len() / frames_per_round);
        Self {
            model,
            placement,
            memory: frames.memory,
            format: layout.format(),
            row_stride_bytes: layout.row_stride_bytes(),
            count,
        }
    }

    pub fn roi_bytes(&self) -> usize {
        self.format.size_bytes(self.model.roi_pixels())
    }

    pub fn frame_stride_bytes(&self) -> usize {
        self.placement.frame_stride_bytes
    }

    pub fn job_index(&self, roi: usize) -> usize {
        roi % self.placement.jobs.len()
    }

    pub fn job(&self, roi: usize) -> &'a Job {
        &self.placement.jobs[self.job_index(roi)]
    }

    /// The bytes in a row of the ROI.
    pub fn row_bytes(&self, job: &Job) -> usize {
        self.format.size_bytes(self.model.settings.roi_width + job.skipped_pixels as usize)
    }

    /// From the ROI's first byte to its last.
    pub fn byte_range(&self, roi: usize) -> Range<usize> {
        let job = self.job(roi);
        let start = roi / self.placement.jobs.len() * self.frame_stride_bytes() + job.offset_bytes as usize;
        start..start + (self.model.settings.roi_height - 1) * self.row_stride_bytes + self.row_bytes(job)
    }

    pub fn saturation_level(&self) -> f32 {
        self.model.settings.saturation_level.unwrap_or(self.format.saturation_level())
    }
}
