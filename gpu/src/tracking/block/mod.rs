//! The [`Stages`] on the GPU, where a block works on one ROI.
//!
//! No sum depends on the size of the block, so a bead gives the same bits in any batch.

mod correlate;
mod fold;
mod gradients;
mod images;
mod load;
mod pixels;
mod planes;
mod sample;
mod shift;
mod teams;

use bytemuck::Pod;
pub use correlate::repeated_length;
pub use load::Source;
pub use planes::ZStack;
pub(super) use sample::sample_quadrants;
pub use shift::shifted_size;
pub use teams::{Block, InGlobal, InShared, Memory, Warp};

use super::classic::Rays;
use super::gaussian::Spot;
use super::image_equations::Products;
use super::mismatch::Measure;
use super::team::{NO_CANDIDATE, add, better};
use super::{Levels, PAD_COLUMNS, Plan, Point, Stages, Team};
use crate::{Packet, Thread, warp};

/// The room for a result that passes between warps.
const LETTER_BYTES: u32 = 32;
const MAX_GROUPS: u32 = 16;
pub const MAILBOX_BYTES: u32 = LETTER_BYTES;
pub const PARTIALS_BYTES: u32 = images::MOST_IMAGE_GROUPS * size_of::<Products>() as u32;
const _: () = assert!(PARTIALS_BYTES >= MAX_GROUPS * LETTER_BYTES && PARTIALS_BYTES.is_multiple_of(16));

/// See [`Plan::summing_warps`].
pub fn summing_warps(roi_pixels: u32) -> u32 {
    (roi_pixels / 1024).next_power_of_two().min(MAX_GROUPS)
}

pub struct BlockStages<'a, T, M> {
    block: Block<T, M>,
    plan: &'a Plan,
    z_stack: ZStack,
}

impl<'a, T: Thread, M: Memory> BlockStages<'a, T, M> {
    /// # Safety
    /// The block's memory and tables are those of `plan`, and `z_stack` is live and fits it.
    #[inline(always)]
    pub unsafe fn new(block: Block<T, M>, plan: &'a Plan, z_stack: ZStack) -> Self {
        Self { block, plan, z_stack }
    }

    /// If this thread has no part in loading the ROI: its rank among such threads, and their number.
    #[inline(always)]
    pub fn rank_among_idle(&self) -> Option<[u32; 2]> {
        let (block, busy) = (self.block, 32 * self.plan.summing_warps);
        block.rank().checked_sub(busy).map(|rank| [rank, block.size() - busy])
    }

    /// Combines `work(first, stride)` over all threads, where `work` covers the items `first`,
    /// `first + stride` and so on. The items are dealt to a number of warps that depends on the plan alone.
    #[inline(always)]
    fn reduce_items<V: Pod>(&self, work: impl Fn(u32, u32) -> V, combine: impl Fn(V, V) -> V) -> V {
        self.reduce_in_groups(self.plan.afresh().summing_warps, work, combine)
    }

    /// Likewise for this many warps, which is a power of two.
    #[inline(always)]
    fn reduce_in_groups<V: Pod>(
        &self,
        groups: u32,
        work: impl Fn(u32, u32) -> V,
        combine: impl Fn(V, V) -> V,
    ) -> V {
        let (block, thread) = (self.block, self.block.thread);
        let partials = self.plan.arrays.partials.cast::<V>();
        let mut group = thread.warp();
        while group < groups {
            let partial = warp::reduce(thread, work(group * 32 + thread.lane(), groups * 32), &combine);
            if thread.lane() == 0 {
                block.set(partials, group, partial);
            }
            group += thread.warp_count();
        }
        block.sync();
        let (mut total, mut lane_mask) = (block.get(partials, thread.lane() & (groups - 1)), 1);
        while lane_mask < groups {
            total = combine(total, warp::shuffle_xor(thread, total, lane_mask));
            lane_mask *= 2;
        }
        block.sync();
        total
    }

    /// Where a group of four pixels lies in the working image.
    #[inline(always)]
    fn group_index(&self, group: Raster) -> u32 {
        group.y * (self.plan.pitch / 4) + group.x + PAD_COLUMNS / 4
    }

    /// The sums of `terms(x, y, value)` over the pixels.
    #[inline(always)]
    fn sum_pixels<const N: usize>(&self, terms: impl Fn(u32, u32, f32) -> [f32; N]) -> [f32; N] {
        self.combine_pixels([0.0; N], terms, add)
    }

    #[inline(always)]
    fn combine_pixels<V: Pod>(
        &self,
        neutral: V,
        term: impl Fn(u32, u32, f32) -> V,
        combine: impl Fn(V, V) -> V,
    ) -> V {
        let plan = &self.plan.afresh();
        let share = |first: u32, stride: u32| {
            let mut total = neutral;
            let mut at = Raster::new(first, stride, plan.width.div_ceil(4));
            while at.y < plan.height {
                let values = self.block.group(plan, self.group_index(at));
                crate::unrolled!(k in [0, 1, 2, 3] {
                    if 4 * at.x + (k as u32) < plan.width {
                        total = combine(total, term(4 * at.x + k as u32, at.y, values[k]));
                    }
                });
                at.advance();
            }
            total
        };
        self.reduce_items(share, &combine)
    }
}

/// Walks over a grid in row order with a fixed stride, and divides only once.
#[derive(Clone, Copy)]
struct Raster {
    x: u32,
    y: u32,
    step: [u32; 2],
    width: u32,
}

impl Raster {
    #[inline(always)]
    fn new(first: u32, stride: u32, width: u32) -> Self {
        let ([x, y], step) = (split(first, width), split(stride, width));
        Self { x, y, step, width }
    }

    #[inline(always)]
    fn advance(&mut self) {
        (self.x, self.y) = (self.x + self.step[0], self.y + self.step[1]);
        if self.x >= self.width {
            (self.x, self.y) = (self.x - self.width, self.y + 1);
        }
    }
}

/// The remainder and quotient of an index below 2²⁰. A float multiplication is far cheaper than a division.
#[inline(always)]
fn split(index: u32, width: u32) -> [u32; 2] {
    let quotient = ((index as f32 + 0.5) * crate::math::fast_recip(width as f32)) as u32;
    [index - quotient * width, quotient]
}

/// The threads that share one sum. Larger ROIs get larger blocks, which need more to do at once.
#[inline(always)]
fn parts_for(plan: &Plan) -> u32 {
    match plan.width * plan.height {
        ..=1600 => 1,
        1601..=6400 => 2,
        _ => 4,
    }
}

/// Calls `work(task, part)` for every task and every one of its `parts`, a power of two up to 32, and gives
/// `finish` the sums over the parts. Neighbouring lanes take neighbouring tasks.
#[inline(always)]
fn sum_parts<T: Thread, M: Memory, const N: usize>(
    block: Block<T, M>,
    tasks: u32,
    parts: u32,
    work: impl Fn(u32, u32) -> [f32; N],
    finish: impl Fn(u32, [f32; N]),
) {
    let thread = block.thread;
    let shift = 5 - parts.trailing_zeros();
    let (lane_task, part) = (thread.lane() & ((1 << shift) - 1), thread.lane() >> shift);
    let mut first_task = thread.warp() << shift;
    while first_task < tasks {
        let task = first_task + lane_task;
        let mut sums = work(task.min(tasks - 1), part);
        let mut lane_mask = 1 << shift;
        while lane_mask < 32 {
            sums = add(sums, warp::shuffle_xor(thread, sums, lane_mask));
            lane_mask *= 2;
        }
        if part == 0 && task < tasks {
            finish(task, sums);
        }
        first_task += thread.warp_count() << shift;
    }
    block.sync();
}

// Only the GPU needs the stages inlined. For the emulator that would compile each of them many times over.
impl<T: Thread, M: Memory> Stages for BlockStages<'_, T, M> {
    type All = Block<T, M>;
    type Lead = Warp<T, M>;
    type Rows = planes::StackRows<T>;

    #[inline(always)]
    fn z_rows(&self, bead_index: u32) -> Self::Rows {
        let values = self.z_stack.table(self.plan, bead_index).cast();
        planes::StackRows { thread: self.block.thread, values, pitch: 4 * self.z_stack.pitch_packets }
    }

    #[inline(always)]
    fn all(&self) -> Self::All {
        self.block
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn lead<V: Pod>(&mut self, work: impl FnOnce(Self::Lead) -> V) -> V {
        const { assert!(size_of::<V>() <= LETTER_BYTES as usize) };
        let mailbox = self.plan.arrays.mailbox.cast::<[Packet; 2]>();
        let mut letter = [Packet::default(); 2];
        if self.block.thread.warp() == 0 {
            let result = work(Warp(self.block));
            // SAFETY: the letter has room for the result, and is aligned for it.
            unsafe { (&raw mut letter).cast::<V>().write(result) };
            if size_of::<V>() > 0 {
                self.block.set_once(mailbox, letter);
            }
        }
        self.block.sync();
        if size_of::<V>() > 0 {
            letter = self.block.get(mailbox, 0);
        }
        // SAFETY: as above, and any bits are a valid result.
        unsafe { (&raw const letter).cast::<V>().read() }
    }

    #[inline(always)]
    fn pixel(&self, x: u32, y: u32) -> f32 {
        self.block.pixel(self.plan, self.plan.pixel_index(x, y))
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn set_pixel(&mut self, x: u32, y: u32, value: f32) {
        let plan = self.plan;
        let first = if x == 0 { 0 } else { PAD_COLUMNS + x };
        let end = if x + 1 == plan.width { plan.pitch } else { PAD_COLUMNS + x + 1 };
        (first..end).for_each(|column| self.block.set_pixel(plan, y * plan.pitch + column, value));
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn measure_levels(&mut self) -> Levels {
        self.combine_pixels(Levels::EMPTY, |_, _, value| Levels::of_pixel(value, false), Levels::joined)
            .averaged(self.plan)
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn sum_squares(&mut self, mean: f32) -> f32 {
        self.sum_pixels(|_, _, value| [(value - mean) * (value - mean)])[0]
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn sum_mass(&mut self, mean: f32, threshold: f32) -> [f32; 3] {
        let [mass, x, y, _] = self.sum_pixels(|x, y, value| {
            let weight = ((value - mean).abs() - threshold).max(0.0);
            [weight, weight * x as f32, weight * y as f32, 0.0]
        });
        [mass, x, y]
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn sum_roughness(&mut self) -> f32 {
        let plan = &self.plan.afresh();
        let bends = |index: u32| {
            let pixels = self.block.lifted_run(plan, index);
            [0, 1, 2, 3].map(|k| (pixels[k] - pixels[k + 1]) + (pixels[k + 2] - pixels[k + 1]))
        };
        let rows = plan.roughness_rows();
        let share = |first: u32, stride: u32| {
            let mut total = 0.0;
            let mut at = Raster::new(first, stride, plan.width.div_ceil(4));
            while at.y < rows.count {
                let index = plan.pixel_index(4 * at.x, rows.first + at.y * rows.stride);
                let [above, own, below] = [index - plan.pitch, index, index + plan.pitch].map(bends);
                crate::unrolled!(k in [0, 1, 2, 3] {
                    if (1..plan.width - 1).contains(&(4 * at.x + k as u32)) {
                        total += (above[k] + below[k] - 2.0 * own[k]).abs();
                    }
                });
                at.advance();
            }
            total
        };
        self.reduce_in_groups(self.plan.summing_warps.min(4), share, |a, b| a + b)
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn best_place(&mut self, [columns, rows]: [u32; 2], score: impl Fn(&Self, u32, u32) -> f32) -> [u32; 2] {
        let share = |first: u32, stride: u32| {
            let mut best = NO_CANDIDATE;
            let mut at = Raster::new(first, stride, columns);
            while at.y < rows {
                best = better(best, [score(self, at.x, at.y).to_bits(), at.y * columns + at.x]);
                at.advance();
            }
            best
        };
        split(self.reduce_items(share, better)[1], columns)
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn sum_gradients(&mut self, scale: f32) {
        gradients::sum_cells(self.block, &self.plan.afresh(), scale);
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn count_votes(&mut self) {
        gradients::count_votes(self.block, &self.plan.afresh());
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn shift_to(&mut self, centre: Point, levels: &Levels) {
        shift::interpolate(self.block, &self.plan.afresh(), centre, levels);
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn fold_quadrants(&mut self, centre: Point) {
        fold::sum_rings(self.block, &self.plan.afresh(), centre);
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn compare_planes(&mut self, bead_index: u32, measure: Measure) {
        // SAFETY: `new` vouches for the stack, and the bead has a table.
        unsafe { planes::compare(self.block, self.plan, &self.z_stack, bead_index, measure) }
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn sum_image_products(&mut self) {
        self.sum_products();
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn sample_quadrants(&mut self, centre: Point, iteration: u32, fallback: f32) {
        let (block, plan) = (self.block, self.plan);
        sample_quadrants(block, plan, centre, iteration, fallback, |index, mean| {
            block.set(plan.arrays.samples, index, mean)
        });
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn mean_along_rays(&mut self, rays: &Rays) {
        sample::mean_along_rays(self.block, self.plan, rays);
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn correlate_with_mirror(&mut self, profile: impl Fn(Self::All, u32, u32) -> f32) {
        correlate::with_mirror(self.block, self.plan, |axis, index| profile(self.block, axis, index));
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn sum_gaussian_terms(&mut self, spot: &Spot) -> [f32; 8] {
        let axis = |index| self.block.get(self.plan.arrays.gaussian_axes, index);
        self.sum_pixels(|x, y, value| spot.pixel_terms(value, axis(x), axis(self.plan.width + y)))
    }
}
