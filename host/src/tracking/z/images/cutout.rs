//! One frame's image of a bead, on the model's grid about its centre.

use beadvox_gpu::tracking::image_model::image_rows;
use beadvox_gpu::tracking::rings::TAPS;
use beadvox_gpu::tracking::verdict::limits::LOPSIDED_PER_PX;
use fearless_simd::{Level, dispatch};

use super::Patch;
use crate::tracking::cpu::Worker;
use crate::tracking::plan::Model;
use crate::tracking::{FrameLayout, Localization};

pub(in crate::tracking) struct Cutout {
    pub values: Vec<f32>,
    /// In the frame.
    pub centre: [f64; 2],
    /// How far from the centre the frame has pixels: left, right, up and down.
    pub reach_px: [f32; 4],
    /// The square of the distance by which the rings disagree about the centre.
    pub lopsidedness_px2: f64,
}

/// Calibrated pixels, which must lie in the frame.
#[inline(always)]
fn read_patch(
    model: &Model,
    layout: FrameLayout,
    frame: &[u8],
    corner: [usize; 2],
    size: [usize; 2],
) -> Patch {
    let mut patch = Patch::zeros(size);
    let (column_bytes, skipped_pixels) = layout.format().locate(corner[0]);
    for (y, row) in (corner[1]..).zip(patch.values.chunks_exact_mut(size[0])) {
        layout.format().convert(&frame[y * layout.row_stride_bytes() + column_bytes..], skipped_pixels, row);
        if let Some(calibration) = &model.calibration {
            let pixels = &calibration.pixels[y * calibration.width + corner[0]..];
            row.iter_mut()
                .zip(pixels)
                .for_each(|(value, pixel)| *value = (*value + pixel.first) * pixel.second);
        }
    }
    patch
}

impl Cutout {
    /// The bead that `worker` has just found, at `centre_in_roi`. It takes the pixels beyond the ROI from `frame`, unless
    /// they are invalid or the calibration does not cover them.
    pub fn new(
        model: &Model,
        worker: &Worker,
        layout: FrameLayout,
        frame: &[u8],
        found: &Localization,
        centre_in_roi: [f32; 2],
    ) -> Self {
        let (centre, side) = ([found.x, found.y], image_rows(model.plan.rings.radius_px) as usize);
        let (roi_size, frame_size) =
            ([model.settings.roi_width, model.settings.roi_height], [layout.width(), layout.height()]);
        let roi_corner = [0, 1].map(|axis| (centre[axis] - f64::from(centre_in_roi[axis])).round() as usize);
        let is_calibrated = model
            .calibration
            .as_ref()
            .is_none_or(|own| [own.width, own.height] == frame_size && own.images() == 1);

        let needed = side / 2 + TAPS / 2;
        let corner = [0, 1].map(|axis| (centre[axis] as usize).saturating_sub(needed).min(roi_corner[axis]));
        let end = |axis: usize| {
            (centre[axis] as usize + needed + 2).min(frame_size[axis]).max(roi_corner[axis] + roi_size[axis])
        };
        let size = [0, 1].map(|axis| end(axis) - corner[axis]);
        let wider = is_calibrated
            .then(|| dispatch!(Level::new(), _ => read_patch(model, layout, frame, corner, size)));
        let (corner, mut patch) = match wider
            .filter(|patch| patch.values.iter().fold(true, |all, value| all & value.is_finite()))
        {
            Some(patch) => (corner, patch),
            None => (roi_corner, Patch::zeros(roi_size)),
        };
        // Within the ROI the tracker has blanked time stamps and mended hot pixels.
        let [left, top] = [0, 1].map(|axis| roi_corner[axis] - corner[axis]);
        for y in 0..roi_size[1] {
            patch.values[(top + y) * patch.size[0] + left..][..roi_size[0]]
                .copy_from_slice(worker.image_row(y));
        }

        let [x, y] = [centre_in_roi[0] + left as f32, centre_in_roi[1] + top as f32];
        let reach_px = [x, (patch.size[0] - 1) as f32 - x, y, (patch.size[1] - 1) as f32 - y];
        Self {
            values: dispatch!(Level::new(), _ => patch.interpolate([x, y], side)),
            centre,
            lopsidedness_px2: (worker.array(model.plan.arrays.shape)[0].lopsided_px / LOPSIDED_PER_PX).into(),
            reach_px: reach_px.map(|reach| reach.min(side as f32 / 2.0)),
        }
    }
}
