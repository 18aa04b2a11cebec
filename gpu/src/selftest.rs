//! Kernels with which the host tests the primitives and its handling of faults.

use crate::kernel::builtin_kernel;
use crate::{GlobalMut, SharedLayout, Thread, block, warp};

/// Stores each primitive's result for the thread's index. Needs 128 bytes of shared memory.
#[inline(always)]
unsafe fn primitives(thread: impl Thread, results: &GlobalMut<[u32; 5]>) {
    let index = thread.index();
    // SAFETY: the scratch has room for 32 warps, and the caller gives each thread an element.
    unsafe {
        let result = [
            warp::shuffle(thread, index, 3),
            warp::shuffle_xor(thread, index, 1),
            thread.ballot(index.is_multiple_of(2)),
            warp::sum(thread, index as f32) as u32,
            block::reduce(thread, SharedLayout::new().array(32), index, |a, b| a + b),
        ];
        results.set(thread, index, result);
    }
}

builtin_kernel! {
    /// Runs every warp and block primitive once.
    pub Primitives(GlobalMut<[u32; 5]>) = primitives;
    /// Fails unless its argument is zero.
    pub Trap(u32) = |_, &argument| assert!(argument == 0);
}
