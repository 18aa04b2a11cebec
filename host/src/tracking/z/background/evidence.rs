//! Fitting one frame with the backgrounds as they are known so far. What the fit leaves says how they must change.

use std::ops::Range;

use beadvox_gpu::tracking::image_model::SplinePlace;

use crate::tracking::vectors::add_scaled;
use crate::tracking::z::ImageModel;
use crate::tracking::z::images::{Patch, dot};

/// The fit has these unknowns: the bead's x, y and place on the spline; the gain, the offset and the two slopes of the light.
const UNKNOWNS: usize = 7;
/// Interpolation is wrong within this distance of the ROI's edge.
const EDGE_PX: f32 = 1.0;
/// No point counts as darker than this share of the mean light.
const DARKEST_SHARE: f32 = 0.2;

/// One bead in one frame.
#[derive(Clone)]
pub(super) struct Sample {
    /// Of the ROI in the frame.
    pub corner: [usize; 2],
    /// The ROI's pixels, in steps of `step` from `lowest`.
    pub levels: Vec<u16>,
    pub lowest: f32,
    pub step: f32,
    /// Of the bead's image in the ROI.
    pub centre: [f32; 2],
    /// In pieces of the model's spline.
    pub depth: f32,
}

/// What a fit leaves of a frame.
pub(super) struct Evidence {
    /// At each point of the model: by what share the frame is too bright, times how much that counts.
    pub points: Vec<f32>,
    pub variance: f64,
}

/// Solves normal equations, whose last column is the right side.
fn solve(mut rows: [[f64; UNKNOWNS + 1]; UNKNOWNS]) -> [f32; UNKNOWNS] {
    for pivot in 0..UNKNOWNS {
        let unit = rows[pivot].map(|value| value / rows[pivot][pivot]);
        for (index, row) in rows.iter_mut().enumerate() {
            *row = if index == pivot {
                unit
            } else {
                std::array::from_fn(|column| row[column] - row[pivot] * unit[column])
            };
        }
    }
    rows.map(|row| row[UNKNOWNS] as f32)
}

impl Sample {
    pub fn place(&self, model: &ImageModel) -> SplinePlace {
        SplinePlace::new(self.depth, model.pieces())
    }

    /// The columns and the rows of the model's points that the ROI and the stack have both shown, and that have neighbours.
    fn window(&self, model: &ImageModel, roi_size: [usize; 2]) -> [Range<usize>; 2] {
        let middle = (model.side() - 1) as f32 / 2.0;
        [0, 1].map(|axis| {
            let before = (self.centre[axis] - EDGE_PX).min(model.reach_px[2 * axis] - 1.0);
            let after = ((roi_size[axis] - 1) as f32 - self.centre[axis] - EDGE_PX)
                .min(model.reach_px[2 * axis + 1] - 1.0);
            ((middle - before).ceil() as usize).max(1)..((middle + after) as usize + 1).min(model.side() - 1)
        })
    }

    /// Fits `roi`, which is this sample without the camera's background, by `images`, which are the model's knots without the
    /// stack's. It moves the sample by one step toward the best fit.
    #[inline(always)]
    pub fn fit(&mut self, roi: &Patch, model: &ImageModel, images: &[Vec<f32>]) -> Option<Evidence> {
        let (side, place, [columns, rows]) = (model.side(), self.place(model), self.window(model, roi.size));
        let (contrast, frame) = (model.relative_contrast_at(&place), roi.interpolate(self.centre, side));
        let (mut pattern, mut deeper) = (vec![0.0; side * side], vec![0.0; side * side]);
        for (knot, image) in images[place.first as usize..].iter().take(place.weights.len()).enumerate() {
            add_scaled(&mut pattern, image, contrast * place.weights[knot]);
            add_scaled(&mut deeper, image, contrast * place.slopes[knot]);
        }

        // The shapes of the unknowns and then the frame, each times the root of a point's weight. That is the weight for shot
        // noise, but less in bright fringes, so that no point says more of a background than the solver expects.
        let (width, count) = (columns.len(), columns.len() * rows.len());
        let light = |pattern: f32| (1.0 + pattern).max(DARKEST_SHARE);
        let ramp: Vec<f32> = (0..side).map(|point| point as f32 / side as f32 - 0.5).collect();
        let mut shapes = [(); UNKNOWNS + 1].map(|()| Vec::with_capacity(count));
        for y in rows.clone() {
            let first = y * side + columns.start;
            let [across, down, depth, gain, roots, light_across, light_down, data] = &mut shapes;
            roots.extend(
                pattern[first..][..width]
                    .iter()
                    .map(|&own| (light(own) * light(own).max(1.0)).sqrt().recip()),
            );
            let roots = &roots[roots.len() - width..];
            for (shape, stride) in [(across, 1), (down, side)] {
                let pairs = pattern[first - stride..].iter().zip(&pattern[first + stride..]);
                shape.extend(
                    roots.iter().zip(pairs).map(|(root, (before, after))| 0.5 * root * (before - after)),
                );
            }
            for (shape, values) in [
                (depth, &deeper[first..]),
                (gain, &pattern[first..]),
                (light_across, &ramp[columns.start..]),
                (data, &frame[first..]),
            ] {
                shape.extend(roots.iter().zip(values).map(|(root, value)| root * value));
            }
            light_down.extend(roots.iter().map(|root| root * ramp[y]));
        }
        let mut products = [[0.0; UNKNOWNS + 1]; UNKNOWNS];
        for row in 0..UNKNOWNS {
            for column in 0..=UNKNOWNS {
                products[row][column] =
                    if column < row { products[column][row] } else { dot(&shapes[row], &shapes[column]) };
            }
        }
        let amounts @ [across, down, depth, gain, brightness, ..] = solve(products);
        if !(gain > 0.0 && brightness > 0.0 && amounts.iter().all(|amount| amount.is_finite())) {
            return None;
        }
        for (axis, amount) in [across, down].into_iter().enumerate() {
            let ratio = model.curve_at(&place, |knot| knot.slope_ratio[axis]) as f32;
            self.centre[axis] += (amount / (gain * ratio)).clamp(-0.5, 0.5);
        }
        self.depth = (self.depth + (depth / gain).clamp(-0.5, 0.5)).clamp(0.0, model.pieces() as f32);

        let [shapes @ .., mut residual] = shapes;
        shapes.iter().zip(amounts).for_each(|(shape, amount)| add_scaled(&mut residual, shape, -amount));
        let [_, _, _, _, roots, ..] = &shapes;
        let mut points = vec![0.0; side * side];
        for ((y, residual), roots) in rows.zip(residual.chunks_exact(width)).zip(roots.chunks_exact(width)) {
            let first = y * side + columns.start;
            for (((point, &own), residual), root) in
                points[first..].iter_mut().zip(&pattern[first..]).zip(residual).zip(roots)
            {
                *point = residual * root * light(own) / brightness;
            }
        }
        Some(Evidence {
            points,
            variance: dot(&residual, &residual) / (count as f64 * f64::from(brightness).powi(2)),
        })
    }
}
