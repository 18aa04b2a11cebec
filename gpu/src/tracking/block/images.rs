//! The sums of the image fit. Each thread takes four columns down a strip of the grid.

use super::pixels::LIFT;
use super::shift::{LEVELS_PER_RANGE, MEAN_LEVEL, Shifted};
use super::{BlockStages, Memory, split};
use crate::math::{fast_recip, fma, pick_bytes};
use crate::tracking::image_equations::{
    LEAST_VARIANCE, PRODUCTS, Probe, Products, add_products, offset_px, product_index, shape,
};
use crate::tracking::image_model::{IMAGE_ZERO, SPAN, image_pitch, image_rows};
use crate::tracking::team::add;
use crate::tracking::{Pair, Team};
use crate::{Global, Thread, prefetch, warp};

/// More warps would spend more on adding up their sums than they save.
pub const MOST_IMAGE_GROUPS: u32 = 8;
const CACHE_LINE_BYTES: u32 = 128;

/// The bits of an image's level are those of a subnormal float, which needs no conversion. No `f32` weight can make up for all
/// of that, so the model stays this much too small until the sums are done.
const MODEL_SHRINK: f32 = (1u32 << 24) as f32;
const PER_SUBNORMAL: f32 = (1u128 << 125) as f32;

/// The factors on the knots' levels in a shrunk sum of their images, and what their zeros add to it.
#[derive(Clone, Copy)]
struct Blend {
    factors: [f32; SPAN],
    start: f32,
}

impl Blend {
    #[inline(always)]
    fn new(weights: [f32; SPAN]) -> Self {
        let total = (weights[0] + weights[1]) + (weights[2] + weights[3]);
        Self {
            factors: weights.map(|weight| weight * PER_SUBNORMAL),
            start: -total * (f32::from(IMAGE_ZERO) / MODEL_SHRINK),
        }
    }
}

/// Six values of a row from each of the knots' images.
#[derive(Clone, Copy)]
struct RawRow([[u32; 3]; SPAN]);

impl RawRow {
    /// # Safety
    /// The four images from `images` on are live, and `index` is that of a group of four in the first.
    #[inline(always)]
    unsafe fn load(thread: impl Thread, images: Global<Pair>, image_groups: u32, index: u32) -> Self {
        Self([0, 1, 2, 3].map(|knot| {
            let groups = images.skip((knot * image_groups + index).into());
            // SAFETY: a row is padded by a group.
            let (four, two) = unsafe { (groups.get(thread, 0u32), groups.cast::<u32>().get(thread, 2u32)) };
            [four.first.to_bits(), four.second.to_bits(), two]
        }))
    }

    /// The shrunk model in six columns, and its derivative in the middle four.
    #[inline(always)]
    fn blend(&self, [of_model, of_slope]: &[Blend; 2]) -> ([f32; 6], [f32; 4]) {
        let (mut model, mut slope) = ([of_model.start; 6], [of_slope.start; 4]);
        crate::unrolled!(knot in [0, 1, 2, 3] {
            crate::unrolled!(column in [0, 1, 2, 3, 4, 5] {
                let level = f32::from_bits(pick_bytes(self.0[knot][column / 2], 0, [0x4410, 0x4432][column % 2]));
                model[column] = fma(of_model.factors[knot], level, model[column]);
                if let 1..=4 = column {
                    slope[(column + 3) % 4] = fma(of_slope.factors[knot], level, slope[(column + 3) % 4]);
                }
            });
        });
        (model, slope)
    }
}

/// For each product, a bit that says whether its first shape is shrunk; and likewise for the second.
const SHRUNK_SHAPES: [u64; 2] = {
    let (mut bits, mut pair) = ([0; 2], 0);
    while pair < 64 {
        let (row, column) = (pair / 8, pair % 8);
        if row <= column {
            bits[0] |= (matches!(row, shape::MODEL..=shape::DEPTH) as u64) << product_index(row, column);
            bits[1] |= (matches!(column, shape::MODEL..=shape::DEPTH) as u64) << product_index(row, column);
        }
        pair += 1;
    }
    bits
};

impl<T: Thread, M: Memory> BlockStages<'_, T, M> {
    /// Each group of threads leaves its sums in a row of `partials`, and those are added up.
    #[inline(always)]
    pub(super) fn sum_products(&self) {
        let (block, thread, arrays) = (self.block, self.block.thread, &self.plan.arrays);
        let (groups, partials) =
            (|| self.plan.afresh().summing_warps.min(MOST_IMAGE_GROUPS), arrays.partials.cast::<f32>());
        let (images, image_groups) = self.images_of(&block.get(arrays.probe, 0));
        let lines = SPAN as u32 * image_groups * size_of::<Pair>() as u32 / CACHE_LINE_BYTES;
        block.for_each(lines, |line| prefetch(images.address() + u64::from(line * CACHE_LINE_BYTES)));

        let mut group = thread.warp();
        while group < groups() {
            let (mut sums, mut task) = ([0.0; PRODUCTS], 32 * group + thread.lane());
            while self.add_strip(&mut sums, task, 32 * groups()) {
                task += 32 * groups();
            }
            let [most @ .., a, b, c, d] = sums;
            block.set(
                partials,
                group * PRODUCTS as u32 + thread.lane(),
                warp::sum_for_each_lane(thread, most),
            );
            let rest = warp::reduce(thread, [a, b, c, d], add);
            if thread.lane() == 0 {
                block.set(partials.run_from::<4>(group * PRODUCTS as u32 + 32), 0, rest);
            }
            group += thread.warp_count();
        }
        block.sync();
        block.for_each(PRODUCTS as u32, |product| {
            let total = (0..groups())
                .fold(0.0, |sum, group| sum + block.get(partials, group * PRODUCTS as u32 + product));
            let [first, second] =
                SHRUNK_SHAPES.map(|bits| if bits >> product & 1 == 1 { MODEL_SHRINK } else { 1.0 });
            block.set(arrays.products, product, total * first * second);
        });
        block.sync();
    }

    /// The images from the probe's first on, and the groups of four values in one.
    #[inline(always)]
    fn images_of(&self, probe: &Probe) -> (Global<Pair>, u32) {
        let radius = self.plan.afresh().rings.radius_px;
        let image_groups = image_pitch(radius) / 4 * image_rows(radius);
        (self.z_stack.images.skip(u64::from(probe.first_image) * u64::from(image_groups)), image_groups)
    }

    /// Adds the points of one task, of which so many `threads` take one each. Says whether this thread has another.
    #[inline(always)]
    fn add_strip(&self, sums: &mut Products, task: u32, threads: u32) -> bool {
        let (block, radius) = (self.block, self.plan.afresh().rings.radius_px);
        let (probe, quads) = (&block.get(self.plan.arrays.probe, 0), radius.div_ceil(2));
        let strips = split(threads, quads)[1].max(1);
        let (strip_rows, [quad, strip]) = (split(2 * radius + strips - 1, strips)[1], split(task, quads));
        let (top, bottom) = (strip * strip_rows, ((strip + 1) * strip_rows).min(2 * radius));
        if top >= bottom {
            return false;
        }
        let (pitch, last_row) = (image_pitch(radius) / 4, image_rows(radius) - 1);
        let (images, image_groups) = self.images_of(probe);
        let (mut index, last_index) = (top * pitch + quad, last_row * pitch + quad);
        let mut load_next = || {
            // SAFETY: the stack is live and holds the probe's images, and the row and the group lie in them.
            let row = unsafe { RawRow::load(block.thread, images, image_groups, index.min(last_index)) };
            index += pitch;
            row
        };
        let fades = [0, 1, 2, 3].map(|column| probe.fade(0, 4 * quad + column, radius));
        let first_x_px = offset_px(4 * quad, radius);
        // A point beyond the array has faded out, so any other may stand in for it.
        let (Shifted { origin, columns, .. }, shifted) =
            (Shifted::about(&self.plan.afresh(), probe.centre), self.plan.arrays.shifted);
        let mut first =
            (origin[1] + top as i32 - radius as i32) * columns as i32 + origin[0] + (4 * quad) as i32
                - radius as i32;
        let levels_from = |first: i32| -> [u16; 4] {
            match (first as u32) < shifted.count() - 3 {
                true => [0, 1, 2, 3].map(|column| block.get(shifted.run_from::<1>(first as u32), column)[0]),
                false => [0, 1, 2, 3]
                    .map(|column| block.get(shifted, ((first + column) as u32).min(shifted.count() - 1))),
            }
        };
        let frame_start = -(LIFT + MEAN_LEVEL as f32) / LEVELS_PER_RANGE - probe.offset;
        let blends = [Blend::new(probe.weights), Blend::new(probe.slopes)];
        let (gain, noise_slope) = (probe.gain * MODEL_SHRINK, probe.noise_slope * MODEL_SHRINK);

        // The images have a border, so row `row + 1` of them lies on row `row` of the grid.
        let [border, own, mut next] = [load_next(), load_next(), load_next()];
        let (mut above, (mut model, mut slope)) = (border.blend(&blends).0, own.blend(&blends));
        let (mut y_px, end_px) = (offset_px(top, radius), offset_px(bottom, radius));
        while y_px < end_px {
            crate::keep_rolled();
            let (below, slope_below) = next.blend(&blends);
            next = load_next();
            let row_fade = probe.fade_at(1, y_px);
            let levels = levels_from(first).map(|level| f32::from_bits(LIFT.to_bits() | u32::from(level)));
            crate::unrolled!(column in [0, 1, 2, 3] {
                let own = model[column + 1];
                let frame = fma(levels[column], 1.0 / LEVELS_PER_RANGE, frame_start);
                let noise = fma(noise_slope, own, 1.0).max(LEAST_VARIANCE);
                let light = [(first_x_px + column as f32) * noise, y_px * noise];
                let frame = fma(-probe.light_slopes[0], light[0], fma(-probe.light_slopes[1], light[1], frame));
                let residual = fma(-gain, own, frame);
                let variance = fma(probe.per_outlier * residual, residual, noise);
                let (across, down) = (model[column] - model[column + 2], above[column + 1] - below[column + 1]);
                let shapes = [light[0], light[1], own, across, down, slope[column], residual];
                add_products(sums, fades[column] * row_fade * fast_recip(variance), shapes);
            });
            (above, model, slope) = (model, below, slope_below);
            (first, y_px) = (first + columns as i32, y_px + 1.0);
        }
        task + threads < self.plan.afresh().rings.radius_px.div_ceil(2)
    }
}
