//! The kernels that take a ROI from pixels to position in one launch, a block for each.

use super::block::{Block, BlockStages, InGlobal, InShared, Memory};
pub use super::block::{MAILBOX_BYTES, Source, ZStack, profile_strides};
use super::pixels::Job;
use super::{Measurement, Plan, locate};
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

    #[inline(always)]
    pub(super) unsafe fn report(&self, thread: impl Thread, result: Measurement) {
        if thread.index() == 0 {
            // SAFETY: each block has a result, which only this thread writes.
            unsafe { self.results.set(thread, thread.block_index()[0], result) }
        }
    }
}

#[inline(always)]
unsafe fn track<const DEFAULT_QI: bool>(thread: impl Thread, memory: impl Memory, batch: &Batch) {
    crate::limit_registers!(80);
    // SAFETY: the launch meets the batch's requirements, and gives the block the memory for its arrays.
    unsafe {
        let (frame, job) = batch.job(thread);
        let mut stages = batch.stages(thread, memory);
        let levels = stages.load(&batch.source, frame, &job);
        batch.report(thread, locate::<DEFAULT_QI>(&mut stages, &batch.plan, &job.bead, &levels));
    }
}

builtin_kernel! {
    /// The default method and preset, with the plan's arrays in shared memory.
    // SAFETY: passed on to whoever launches the kernel.
    pub TrackFused(Batch) = |thread, batch| unsafe { track::<true>(thread, InShared, batch) };
    /// Any method and preset, with the plan's arrays in shared memory.
    // SAFETY: passed on to whoever launches the kernel.
    pub TrackFusedAnyMethod(Batch) = |thread, batch| unsafe { track::<false>(thread, InShared, batch) };
    /// Any method and preset, with the plan's arrays in the batch's scratch memory.
    // SAFETY: passed on to whoever launches the kernel.
    pub TrackInScratch(Batch) = |thread, batch| unsafe { track::<false>(thread, batch.own_scratch(thread), batch) };
}
