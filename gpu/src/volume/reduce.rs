//! One kernel for every reduction. Its order is fixed by the launch, so results repeat exactly.

use bytemuck::Pod;

use super::layout::Memory;
use crate::{GlobalMut, Shared, SharedLayout, Thread, WARP_SIZE, block};

/// Reduces each layer of a stack to one result.
pub trait Reduction: Copy + Sync {
    /// What is known about a part of a layer.
    type Partial: Pod + Send;
    type Output: Pod;
    const EMPTY: Self::Partial;

    /// The number of pieces of work in a layer.
    fn item_count(&self) -> u64;
    /// Reduces the items `first`, `first + stride` and so on.
    ///
    /// # Safety
    /// The volumes are live, not being written, and have this layer.
    unsafe fn gather(&self, thread: impl Thread, layer: u64, first: u64, stride: u64) -> Self::Partial;
    /// Commutative.
    fn combine(a: Self::Partial, b: Self::Partial) -> Self::Partial;
    /// # Safety
    /// As for `gather`.
    unsafe fn finish(&self, memory: impl Memory, layer: u64, total: Self::Partial) -> Self::Output;
}

/// Each layer has `blocks_per_layer` blocks in a row. The one that ends last combines their results.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ReduceParams<R: Reduction> {
    pub reduction: R,
    /// One for each layer.
    pub outputs: GlobalMut<R::Output>,
    /// One for each block, unless each layer has a single block.
    pub partials: GlobalMut<R::Partial>,
    /// Likewise one for each layer. They are zero before and after a launch.
    pub finished_blocks: GlobalMut<u32>,
    pub blocks_per_layer: u32,
}

/// Room for a value from each warp, and its size in bytes.
#[inline(always)]
pub fn shared_scratch<R: Reduction>() -> (Shared<R::Partial>, u32) {
    let mut layout = SharedLayout::new();
    (layout.array(WARP_SIZE), layout.size_bytes())
}

#[inline(always)]
pub(super) unsafe fn reduce<R: Reduction>(thread: impl Thread, params: &ReduceParams<R>) {
    let (block, blocks) = (thread.block_index()[0], params.blocks_per_layer.max(1));
    let (layer, threads) = (block / blocks, thread.block_size());
    let scratch = shared_scratch::<R>().0;
    let first = (block % blocks) * threads + thread.index();
    // SAFETY: the arrays have the sizes stated above. A block publishes its partial before it counts itself,
    // so the last to count sees them all.
    unsafe {
        let mut total =
            params.reduction.gather(thread, layer.into(), first.into(), (blocks * threads).into());
        total = block::reduce(thread, scratch, total, R::combine);
        if blocks > 1 {
            let mut finished = 0;
            if thread.index() == 0 {
                params.partials.set(thread, block, total);
                thread.fence();
                finished = thread.atomic_add(params.finished_blocks.skip(layer.into()).address(), 1) + 1;
                thread.fence();
            }
            if block::reduce(thread, scratch.cast(), finished, u32::max) < blocks {
                return;
            }
            total = R::EMPTY;
            for other in strided(thread.index().into(), threads.into(), blocks.into()) {
                total = R::combine(total, params.partials.get(thread, u64::from(layer * blocks) + other));
            }
            total = block::reduce(thread, scratch, total, R::combine);
        }
        if thread.index() == 0 {
            if blocks > 1 {
                params.finished_blocks.set(thread, layer, 0);
            }
            params.outputs.set(thread, layer, params.reduction.finish(thread, layer.into(), total));
        }
    }
}

/// `(first..end).step_by(stride)`, without its division.
#[inline(always)]
pub(super) fn strided(mut first: u64, stride: u64, end: u64) -> impl Iterator<Item = u64> {
    core::iter::from_fn(move || {
        let index = first;
        first += stride;
        (index < end).then_some(index)
    })
}
