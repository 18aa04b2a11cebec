//! The sums of the image fit. Each thread takes four columns down a strip of the grid.

use super::pixels::LIFT;
use super::shift::{LEVELS_PER_RANGE, MEAN_LEVEL, Shifted};
use super::{BlockStages, Memory, split};
use crate::math::{fast_recip, fma, pick_bytes};
use crate::tracking::image_equations::{LEAST_VARIANCE, PRODUCTS, Probe, Products, offset_px};
use crate::tracking::image_model::{IMAGE_ZERO, SPAN, image_pitch, image_rows};
use crate::tracking::team::add;
use crate::tracking::{Pair, Team};
use crate::{Global, Thread};

/// More warps would spend more on adding up their sums than they save.
pub const MOST_IMAGE_GROUPS: u32 = 8;

/// Six values of a row from each of the knots' images.
#[derive(Clone, Copy)]
struct RawRow([[u32; 3]; SPAN]);

impl RawRow {
    /// # Safety
    /// The four images from `images` on are live, and `index` is that of a group of four in the first.
    #[inline(always)]
    unsafe fn load(thread: impl Thread, images: Global<Pair>, image_groups: u32, index: u32) -> Self {
        Self([0, 1, 2, 3].map(|knot| {
            let index = knot * image_groups + index;
            // SAFETY: a row is padded by a group.
            let (four, two) =
                unsafe { (images.get(thread, index), images.cast::<u32>().get(thread, 2 * index + 2)) };
            [four.first.to_bits(), four.second.to_bits(), two]
        }))
    }

    /// The model in six columns, and its derivative in the middle four.
    #[inline(always)]
    fn blend(&self, probe: &Probe) -> ([f32; 6], [f32; 4]) {
        let (mut model, mut slope) = ([0.0; 6], [0.0; 4]);
        crate::unrolled!(knot in [0, 1, 2, 3] {
            crate::unrolled!(column in [0, 1, 2, 3, 4, 5] {
                let bits = pick_bytes(self.0[knot][column / 2], LIFT.to_bits(), [0x7410, 0x7432][column % 2]);
                let value = f32::from_bits(bits) - (LIFT + f32::from(IMAGE_ZERO));
                model[column] = fma(probe.weights[knot], value, model[column]);
                if let 1..=4 = column {
                    slope[(column + 3) % 4] = fma(probe.slopes[knot], value, slope[(column + 3) % 4]);
                }
            });
        });
        (model, slope)
    }
}

impl<T: Thread, M: Memory> BlockStages<'_, T, M> {
    /// The products over `shifted`, which holds the frame about the probe's centre.
    #[inline(always)]
    pub(super) fn sum_products(&self, probe: &Probe) -> Products {
        let radius = self.plan.afresh().rings.radius_px;
        let (quads, groups) = (radius.div_ceil(2), self.plan.summing_warps.min(MOST_IMAGE_GROUPS));
        let strips = split(32 * groups, quads)[1].max(1);
        let strip_rows = split(2 * radius + strips - 1, strips)[1];
        let share = |first: u32, stride: u32| {
            let (mut sums, mut task) = ([0.0; PRODUCTS], first);
            while task < quads * strips {
                let [quad, strip] = split(task, quads);
                self.add_strip(
                    &mut sums,
                    probe,
                    quad,
                    strip * strip_rows,
                    ((strip + 1) * strip_rows).min(2 * radius),
                );
                task += stride;
            }
            sums
        };
        self.reduce_in_groups(groups, share, add)
    }

    #[inline(always)]
    fn add_strip(&self, sums: &mut Products, probe: &Probe, quad: u32, top: u32, bottom: u32) {
        if top >= bottom {
            return;
        }
        let (block, radius) = (self.block, self.plan.rings.radius_px);
        let (pitch, last_row) = (image_pitch(radius) / 4, image_rows(radius) - 1);
        let image_groups = pitch * image_rows(radius);
        let images = self.z_stack.images.skip(u64::from(probe.first_image) * u64::from(image_groups));
        // SAFETY: the stack is live and holds the probe's images, and the row and the group lie in them.
        let load = |row: u32| unsafe {
            RawRow::load(block.thread, images, image_groups, row.min(last_row) * pitch + quad)
        };
        let fades = [0, 1, 2, 3].map(|column| probe.fade(0, 4 * quad + column, radius));
        let first_x_px = offset_px(4 * quad, radius);
        // A point beyond the array has faded out, so any other may stand in for it.
        let (Shifted { origin, columns, .. }, shifted) =
            (Shifted::about(&self.plan.afresh(), probe.centre), self.plan.arrays.shifted);
        let mut first =
            (origin[1] + top as i32 - radius as i32) * columns as i32 + origin[0] + (4 * quad) as i32
                - radius as i32;
        let frame_at = |index: i32| {
            let level = u32::from(block.get(shifted, (index as u32).min(shifted.count() - 1)));
            f32::from_bits(LIFT.to_bits() | level) - (LIFT + MEAN_LEVEL as f32)
        };

        // The images have a border, so row `row + 1` of them lies on row `row` of the grid.
        let [border, own, mut next] = [top, top + 1, top + 2].map(load);
        let (mut above, (mut model, mut slope)) = (border.blend(probe).0, own.blend(probe));
        for row in top..bottom {
            crate::keep_rolled();
            let (below, slope_below) = next.blend(probe);
            next = load(row + 3);
            let (row_fade, y_px) = (probe.fade(1, row, radius), offset_px(row, radius));
            crate::unrolled!(column in [0, 1, 2, 3] {
                let own = model[column + 1];
                let frame = fma(frame_at(first + column as i32), 1.0 / LEVELS_PER_RANGE, -probe.offset);
                let noise = fma(probe.noise_slope, own, 1.0).max(LEAST_VARIANCE);
                let light = [(first_x_px + column as f32) * noise, y_px * noise];
                let frame = fma(-probe.light_slopes[0], light[0], fma(-probe.light_slopes[1], light[1], frame));
                let residual = fma(-probe.gain, own, frame);
                let variance = fma(probe.per_outlier * residual, residual, noise);
                let (across, down) = (model[column] - model[column + 2], above[column + 1] - below[column + 1]);
                let shapes = [light[0], light[1], own, across, down, slope[column], residual];
                crate::add_image_products!(sums, fades[column] * row_fade * fast_recip(variance), shapes, fma);
            });
            (above, model, slope) = (model, below, slope_below);
            first += columns as i32;
        }
    }
}
