//! One frame's image of a bead, on the model's grid about its centre.

use beadvox_gpu::tracking::image_model::image_rows;
use beadvox_gpu::tracking::rings::{Interpolator, TAPS};

use crate::tracking::cpu::Worker;
use crate::tracking::plan::Model;
use crate::tracking::{FrameLayout, Localization};

pub(in crate::tracking) struct Cutout {
    pub values: Vec<f32>,
    /// In the frame.
    pub centre: [f64; 2],
    /// How far from the centre the frame has pixels: left, right, up and down.
    pub reach_px: [f32; 4],
}

/// A rectangle of a frame's pixels.
struct Patch {
    corner: [usize; 2],
    size: [usize; 2],
    values: Vec<f32>,
}

impl Patch {
    /// Calibrated pixels, which must lie in the frame.
    fn read(model: &Model, layout: FrameLayout, frame: &[u8], corner: [usize; 2], size: [usize; 2]) -> Self {
        let mut values = vec![0.0; size[0] * size[1]];
        let (column_bytes, skipped_pixels) = layout.format().locate(corner[0]);
        for (y, row) in (corner[1]..).zip(values.chunks_exact_mut(size[0])) {
            layout.format().convert(
                &frame[y * layout.row_stride_bytes() + column_bytes..],
                skipped_pixels,
                row,
            );
            if let Some(calibration) = &model.calibration {
                let pixels = &calibration.pixels[y * calibration.width + corner[0]..];
                row.iter_mut()
                    .zip(pixels)
                    .for_each(|(value, pixel)| *value = (*value + pixel.first) * pixel.second);
            }
        }
        Self { corner, size, values }
    }

    /// The `side` by `side` points about `centre`, for which the pixels at the edge repeat.
    fn interpolate(&self, centre: [f32; 2], side: usize) -> Vec<f32> {
        let [across, down] = centre.map(|place| Interpolator::new(place, side as u32 / 2));
        let pixels = |filter: &Interpolator, size: usize| -> Vec<usize> {
            (filter.first_pixel..)
                .take(side + TAPS - 1)
                .map(|pixel| pixel.clamp(0, size as i32 - 1) as usize)
                .collect()
        };
        let add = |sums: &mut [f32], values: &[f32], weight: f32| {
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
        };
        let (columns, rows) = (pixels(&across, self.size[0]), pixels(&down, self.size[1]));
        let mut filtered = vec![0.0; rows.len() * side];
        let mut line = Vec::new();
        for (sums, y) in filtered.chunks_exact_mut(side).zip(rows) {
            line.clear();
            line.extend(columns.iter().map(|x| self.values[y * self.size[0] + x]));
            (0..TAPS).for_each(|tap| add(sums, &line[tap..], across.weights[tap]));
        }
        let mut points = vec![0.0; side * side];
        for (row, sums) in points.chunks_exact_mut(side).enumerate() {
            (0..TAPS).for_each(|tap| add(sums, &filtered[(row + tap) * side..], down.weights[tap]));
        }
        points
    }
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
        let wider = is_calibrated
            .then(|| Patch::read(model, layout, frame, corner, [0, 1].map(|axis| end(axis) - corner[axis])));
        let mut patch =
            wider.filter(|patch| patch.values.iter().all(|value| value.is_finite())).unwrap_or_else(|| {
                Patch { corner: roi_corner, size: roi_size, values: vec![0.0; model.roi_pixels()] }
            });
        // Within the ROI the tracker has blanked time stamps and mended hot pixels.
        let [left, top] = [0, 1].map(|axis| roi_corner[axis] - patch.corner[axis]);
        for y in 0..roi_size[1] {
            patch.values[(top + y) * patch.size[0] + left..][..roi_size[0]]
                .copy_from_slice(worker.image_row(y));
        }

        let [x, y] = [centre_in_roi[0] + left as f32, centre_in_roi[1] + top as f32];
        let reach_px = [x, (patch.size[0] - 1) as f32 - x, y, (patch.size[1] - 1) as f32 - y];
        Self {
            values: patch.interpolate([x, y], side),
            centre,
            reach_px: reach_px.map(|reach| reach.min(side as f32 / 2.0)),
        }
    }
}
