//! Reductions within a block. Every thread must call them, and every thread gets the result.

use bytemuck::Pod;

use crate::{Shared, Thread, warp};

/// Combines the values of all threads in a fixed order. `combine` must be commutative.
///
/// # Safety
/// `scratch` holds an element for each warp, and no other thread is using it.
#[inline(always)]
pub unsafe fn reduce<V: Pod>(
    thread: impl Thread,
    scratch: Shared<V>,
    value: V,
    combine: impl Fn(V, V) -> V,
) -> V {
    let of_warp = warp::reduce(thread, value, &combine);
    // SAFETY: each warp writes its own element, and barriers stand on both sides of the reads.
    unsafe {
        if thread.lane() == 0 {
            scratch.set(thread, thread.warp(), of_warp);
        }
        thread.sync_block();
        let mut total = scratch.get(thread, 0);
        for warp in 1..thread.warp_count() {
            total = combine(total, scratch.get(thread, warp));
        }
        thread.sync_block();
        total
    }
}
