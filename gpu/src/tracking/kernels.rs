//! The kernels that take a ROI from pixels to position in one launch, a block for each.

use super::block::{Block, BlockStages, InGlobal, InShared, Memory};
pub use super::block::{
    MAILBOX_BYTES, PARTIALS_BYTES, Source, ZStack, repeated_length, shifted_size, summing_warps,
};
use super::locate::{AndImages, AnyButQi, AnyButQtrkQi, DefaultQi, QtrkQi, Recipe, locate};
use super::pixels::Job;
use super::{BeadTable, Measurement, Plan};
use crate::kernel::builtin_kernel;
use crate::{Global, GlobalMut, Thread};

/// A batch of ROIs. Counting from `first_job`, block `i` takes job `i % jobs.len()` of frame `i / jobs.len()`.
///
/// The kernels of this module and of [`staged`](super::staged) require that all memory named here is live,
/// that `tables` and `z_stack` are the plan's, that every ROI lies in the source, and that there is a result
/// for each block.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Batch {
    pub plan: Plan,
    pub tables: Global<u8>,
    pub z_stack: ZStack,
    pub source: Source,
    pub jobs: Global<Job>,
    pub first_job: u32,
    pub results: GlobalMut<Measurement>,
    /// The plan's arrays for each block, where they are not in shared memory.
    pub scratch: GlobalMut<u8>,
    pub scratch_stride_bytes: u32,
    /// The bytes of the tables, and the packets of its bead's Z table, that a block prefetches. They are zero
    /// unless the batch is so small that nothing else hides the latency of a cache miss.
    pub prefetched: [u32; 2],
}

impl Batch {
    /// This block's frame and job.
    #[inline(always)]
    pub(super) unsafe fn job(&self, thread: impl Thread) -> (u32, Job) {
        let (index, jobs) = (self.first_job + thread.block_index()[0], (self.jobs.len() as u32).max(1));
        // SAFETY: the jobs are live, and the index is in range.
        (index / jobs, unsafe { self.jobs.get(thread, index % jobs) })
    }

    #[inline(always)]
    pub(super) fn own_scratch(&self, thread: impl Thread) -> InGlobal {
        InGlobal(self.scratch.skip(u64::from(thread.block_index()[0]) * u64::from(self.scratch_stride_bytes)))
    }

    /// # Safety
    /// The batch meets its requirements, and `memory` holds the plan's arrays.
    #[inline(always)]
    pub(super) unsafe fn stages<T: Thread, M: Memory>(&self, thread: T, memory: M) -> BlockStages<'_, T, M> {
        // SAFETY: passed on to the caller.
        unsafe { BlockStages::new(Block::new(thread, memory, self.tables), &self.plan, self.z_stack) }
    }

    /// Brings the tables that a bead needs into the first-level cache. `share` is a rank and a number of threads.
    #[inline(always)]
    unsafe fn prefetch(&self, thread: impl Thread, bead_index: u32, share: [u32; 2]) {
        let (depth, [table_bytes, z_packets]) = (&self.plan.depth, self.prefetched);
        let from = |offset_bytes: u32| self.tables.skip(offset_bytes.into());
        // SAFETY: the tables are live and the plan's, and hold the bead if they describe its table.
        unsafe {
            self.tables.prefetch(thread, table_bytes, share);
            if z_packets > 0 && bead_index < depth.beads.count() {
                self.z_stack.table(&self.plan, bead_index).prefetch(thread, z_packets, share);
                let weights = from(depth.ring_weights.offset_of(bead_index * depth.rings));
                weights.prefetch(thread, 4 * depth.rings, share);
                from(depth.beads.offset_of(bead_index)).prefetch(
                    thread,
                    size_of::<BeadTable>() as u32,
                    share,
                );
            }
        }
    }

    #[inline(always)]
    pub(super) unsafe fn report(&self, thread: impl Thread, result: Measurement) {
        if thread.index() == 0 {
            // SAFETY: each block has a result, which only this thread writes.
            unsafe { self.results.set(thread, thread.block_index()[0], result) }
        }
    }
}

#[inline(always)]
unsafe fn track<R: Recipe>(thread: impl Thread, memory: impl Memory, batch: &Batch) {
    crate::allow_fusing!();
    // SAFETY: the launch meets the batch's requirements, and gives the block the memory for its arrays.
    unsafe {
        let ((frame, job), mut stages) = (batch.job(thread), batch.stages(thread, memory));
        if let Some(share) = stages.rank_among_idle() {
            batch.prefetch(thread, job.bead.index, share);
        }
        let levels = stages.load(&batch.source, frame, &job);
        batch.report(thread, locate::<R>(&mut stages, &batch.plan, &levels));
    }
}

#[inline(always)]
unsafe fn track_default_qi<const IS_NARROW: bool>(thread: impl Thread, batch: &Batch) {
    crate::limit_registers!(80);
    // SAFETY: passed on to whoever launches the kernel.
    unsafe { track::<DefaultQi>(thread, InShared::<IS_NARROW>, batch) }
}

#[inline(always)]
unsafe fn track_with_images<const IS_NARROW: bool>(thread: impl Thread, batch: &Batch) {
    crate::limit_registers!(128);
    // SAFETY: passed on to whoever launches the kernel.
    unsafe { track::<AndImages<DefaultQi>>(thread, InShared::<IS_NARROW>, batch) }
}

#[inline(always)]
unsafe fn track_qtrk_qi(thread: impl Thread, batch: &Batch) {
    crate::limit_registers!(80);
    // SAFETY: passed on to whoever launches the kernel.
    unsafe { track::<QtrkQi>(thread, InShared::<false>, batch) }
}

#[inline(always)]
unsafe fn track_in_shared(thread: impl Thread, batch: &Batch) {
    crate::limit_registers!(128);
    // SAFETY: passed on to whoever launches the kernel.
    unsafe { track::<AnyButQi>(thread, InShared::<false>, batch) }
}

#[inline(always)]
unsafe fn track_in_scratch(thread: impl Thread, batch: &Batch) {
    crate::limit_registers!(128);
    // SAFETY: passed on to whoever launches the kernel.
    unsafe { track::<AnyButQtrkQi>(thread, batch.own_scratch(thread), batch) }
}

#[inline(always)]
unsafe fn track_with_images_in_scratch(thread: impl Thread, batch: &Batch) {
    crate::limit_registers!(255);
    // SAFETY: passed on to whoever launches the kernel.
    unsafe { track::<AndImages<DefaultQi>>(thread, batch.own_scratch(thread), batch) }
}

builtin_kernel! {
    /// The default method and preset, with the plan's arrays in shared memory.
    pub TrackFused(Batch) = track_default_qi::<false>;
    /// Likewise, with a fit of the beads' images.
    pub TrackFusedImages(Batch) = track_with_images::<false>;
    /// The same two for integer pixels without a calibration, which they keep in 16 bits.
    pub TrackNarrow(Batch) = track_default_qi::<true>;
    /// See [`TrackNarrow`].
    pub TrackNarrowImages(Batch) = track_with_images::<true>;
    /// The method `qi` of the preset `qtrk`, with the plan's arrays in shared memory.
    pub TrackFusedQtrk(Batch) = track_qtrk_qi;
    /// The other methods than QI, with the plan's arrays in shared memory.
    pub TrackFusedAnyMethod(Batch) = track_in_shared;
    /// Any method but qtrk's QI, with the plan's arrays in the batch's scratch memory.
    pub TrackInScratch(Batch) = track_in_scratch;
    /// Likewise the default method, with a fit of the beads' images.
    pub TrackInScratchImages(Batch) = track_with_images_in_scratch;
}
