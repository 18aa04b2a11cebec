//! qtrk's Quadrant Interpolation as a kernel for each stage, with cuFFT between them.
//!
//! After [`StagedBegin`], each iteration runs [`StagedQuadrants`] or its twin, [`StagedProfiles`], a forward
//! transform, [`StagedMultiply`], an inverse transform and [`StagedPeaks`]. [`StagedEnd`] then judges the
//! position and finds z. Every kernel takes a block for each ROI, and needs the batch's scratch memory.

use super::block::{Block, InGlobal, InShared, Warp, sample_quadrants};
use super::classic::{after_qi_step, joined_quadrants, mirror_lags};
use super::kernels::Batch;
use super::locate::conclude_as_qtrk;
use super::start::centre_of_mass;
use super::{Levels, Measurement, Pair, Point, Stages, Team, status, verdict};
use crate::kernel::builtin_kernel;
use crate::{GlobalMut, Packet, Thread};

super::plain_data! {
    /// What passes from one stage to the next for a ROI.
    pub struct Progress {
        pub levels: Levels,
        pub centre: Point,
        pub unused: [u32; 2],
    }
}

/// A batch and the buffers between its stages. With `n` values in a profile, each ROI has the counts below.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct StagedBatch {
    pub batch: Batch,
    pub iteration: u32,
    /// One.
    pub progress: GlobalMut<Progress>,
    /// Four of `n / 2`.
    pub quadrants: GlobalMut<f32>,
    /// Four of `n`: the x profile, its reverse, the y profile and its reverse.
    pub profiles: GlobalMut<f32>,
    /// Four of `n / 2 + 1`.
    pub spectra: GlobalMut<Pair>,
    /// Two of `n / 2 + 1`.
    pub products: GlobalMut<Pair>,
    /// Two of `n`, with zero lag first.
    pub correlations: GlobalMut<f32>,
}

/// The part of `buffer` that belongs to this block's ROI.
#[inline(always)]
fn own<V: bytemuck::Pod>(thread: impl Thread, buffer: GlobalMut<V>, per_roi: u32) -> GlobalMut<V> {
    buffer.skip(u64::from(thread.block_index()[0]) * u64::from(per_roi))
}

impl StagedBatch {
    #[inline(always)]
    unsafe fn block<T: Thread>(&self, thread: T) -> Block<T, InGlobal> {
        // SAFETY: the scratch memory and the tables are the plan's.
        unsafe { Block::new(thread, self.batch.own_scratch(thread), self.batch.tables) }
    }

    #[inline(always)]
    unsafe fn progress(&self, thread: impl Thread) -> Progress {
        // SAFETY: an earlier launch wrote it.
        unsafe { self.progress.get(thread, thread.block_index()[0]) }
    }

    #[inline(always)]
    unsafe fn set_progress(&self, thread: impl Thread, progress: Progress) {
        if thread.index() == 0 {
            // SAFETY: only this thread writes it.
            unsafe { self.progress.set(thread, thread.block_index()[0], progress) }
        }
    }
}

#[inline(always)]
unsafe fn begin(thread: impl Thread, staged: &StagedBatch) {
    crate::limit_registers!(80);
    let batch = &staged.batch;
    // SAFETY: the launch meets the batch's requirements.
    unsafe {
        let (frame, job) = batch.job(thread);
        let mut stages = batch.stages(thread, batch.own_scratch(thread));
        let levels = stages.load(&batch.source, frame, &job);
        let centre = centre_of_mass(&mut stages, &batch.plan, &levels);
        staged.set_progress(thread, Progress { levels, centre, unused: [0; 2] });
    }
}

/// With `CACHED`, the launch has shared memory for the plan's image, which is its first array.
#[inline(always)]
unsafe fn quadrants<const CACHED: bool>(thread: impl Thread, staged: &StagedBatch) {
    crate::limit_registers!(80);
    let plan = &staged.batch.plan;
    let output = own(thread, staged.quadrants, 2 * plan.profile_length);
    // SAFETY: the launch meets the batch's requirements, and each mean is written once.
    unsafe {
        let (Progress { levels, centre, .. }, scratch) = (staged.progress(thread), staged.block(thread));
        let emit = |index: u32, mean| output.set(thread, index, mean);
        if CACHED {
            let (cache, image) = (
                Block::new(thread, InShared::<false>, staged.batch.tables),
                plan.arrays.image.cast::<Packet>(),
            );
            cache.for_each(image.count(), |index| cache.set(image, index, scratch.get(image, index)));
            cache.sync();
            sample_quadrants(cache, plan, centre, staged.iteration, levels.mean, emit);
        } else {
            sample_quadrants(scratch, plan, centre, staged.iteration, levels.mean, emit);
        }
    }
}

#[inline(always)]
unsafe fn profiles(thread: impl Thread, staged: &StagedBatch) {
    let (plan, length) = (&staged.batch.plan, staged.batch.plan.profile_length);
    let (quadrants, profiles) =
        (own(thread, staged.quadrants, 2 * length), own(thread, staged.profiles, 4 * length));
    // SAFETY: the launch meets the batch's requirements, and each value is written once.
    unsafe {
        let block = staged.block(thread);
        block.for_each(2 * length, |task| {
            let (axis, index) = if task < length { (0, task) } else { (1, task - length) };
            let value = joined_quadrants(block, plan, axis, index, |sample| quadrants.get(thread, sample));
            profiles.set(thread, 2 * axis * length + index, value);
            profiles.set(thread, (2 * axis + 2) * length - 1 - index, value);
        });
    }
}

/// Each profile's spectrum times the conjugate of its reverse's.
#[inline(always)]
unsafe fn multiply(thread: impl Thread, staged: &StagedBatch) {
    let bins = staged.batch.plan.profile_length / 2 + 1;
    let (spectra, products) = (own(thread, staged.spectra, 4 * bins), own(thread, staged.products, 2 * bins));
    // SAFETY: the launch meets the batch's requirements, and each value is written once.
    unsafe {
        staged.block(thread).for_each(2 * bins, |task| {
            let index = if task < bins { task } else { task + bins };
            let (a, b) = (spectra.get(thread, index), spectra.get(thread, index + bins));
            let product = Pair {
                first: a.first * b.first + a.second * b.second,
                second: a.second * b.first - a.first * b.second,
            };
            products.set(thread, task, product);
        });
    }
}

/// A block is one warp.
#[inline(always)]
unsafe fn peaks(thread: impl Thread, staged: &StagedBatch) {
    let (plan, length) = (&staged.batch.plan, staged.batch.plan.profile_length);
    let correlations = own(thread, staged.correlations, 2 * length);
    // SAFETY: the launch meets the batch's requirements. The length is a power of two.
    unsafe {
        let (progress, warp) = (staged.progress(thread), Warp(staged.block(thread)));
        let lags =
            mirror_lags(warp, plan, |axis, t| correlations.get(thread, axis * length + (t ^ (length / 2))));
        warp.sync();
        staged.set_progress(
            thread,
            Progress { centre: after_qi_step(plan, progress.centre, lags), ..progress },
        );
    }
}

#[inline(always)]
unsafe fn end(thread: impl Thread, staged: &StagedBatch) {
    crate::limit_registers!(128);
    let batch = &staged.batch;
    // SAFETY: the launch meets the batch's requirements, and the scratch memory still holds the image.
    unsafe {
        let Progress { levels, centre, .. } = staged.progress(thread);
        let result = match levels.mean.is_finite() {
            true => {
                let mut stages = batch.stages(thread, batch.own_scratch(thread));
                let found = conclude_as_qtrk(&mut stages, &batch.plan, &levels, centre);
                verdict::conclude(stages.all(), &batch.plan, found)
            }
            false => Measurement::unknown(0).with_status(status::INVALID_PIXELS),
        };
        batch.report(thread, result);
    }
}

builtin_kernel! {
    /// Converts the ROI and finds its centre of mass.
    pub StagedBegin(StagedBatch) = begin;
    /// The four quadrant profiles, sampled in shared memory.
    pub StagedQuadrants(StagedBatch) = quadrants::<true>;
    /// The four quadrant profiles of a ROI of any size.
    pub StagedQuadrantsInScratch(StagedBatch) = quadrants::<false>;
    /// The x and y profiles and their reverses.
    pub StagedProfiles(StagedBatch) = profiles;
    /// The spectra of the correlations.
    pub StagedMultiply(StagedBatch) = multiply;
    /// Moves the centre by the correlations' peaks.
    pub StagedPeaks(StagedBatch) = peaks;
    /// The verdict and z.
    pub StagedEnd(StagedBatch) = end;
}
