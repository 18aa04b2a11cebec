//! The driver of reductions. Its order is fixed by the launch, so results repeat exactly.

use super::cover::Cover;
use super::numbers::{load_slots, map_slots, store_slots};
use super::{BLOCK_THREADS, Driver, fingerprint_of, kind};
use crate::portable::{Plain, Reduce, Voxels};
use crate::volume::layout::{ReadOnly, Typed};
use crate::{GlobalMut, Shared, SharedLayout, Thread, WARP_SIZE, block};

/// The most numbers in a total.
const MAX_NUMBERS: usize = 128;
const WARPS: u32 = BLOCK_THREADS / WARP_SIZE;

/// Each group has `blocks_per_group` blocks in a row. The one that ends last combines their totals. A total is stored as
/// a `u64` for each of its numbers.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ReduceParams<K: Reduce> {
    pub cover: Cover,
    pub sources: <K::Input as Voxels>::Each<Typed>,
    /// One for each group.
    pub totals: GlobalMut<u64>,
    /// One for each block, unless each group has a single block.
    pub partials: GlobalMut<u64>,
    /// Likewise one for each group. They are zero before and after a launch.
    pub finished_blocks: GlobalMut<u32>,
    pub blocks_per_group: u32,
    pub kernel: K,
}

/// Room for a total from each warp, and its size in bytes.
#[inline(always)]
pub fn shared_scratch<K: Reduce>() -> (Shared<u64>, u32) {
    let mut layout = SharedLayout::new();
    (layout.array(WARPS * K::Total::NUMBERS.max(1) as u32), layout.size_bytes())
}

/// Combines the totals of the first `1 << halvings` lanes, for the first.
#[inline(always)]
fn combine_lanes<K: Reduce>(thread: impl Thread, mut total: K::Total, halvings: u32) -> K::Total {
    for halving in 0..halvings {
        crate::keep_rolled();
        let exchanged = |bits: u64| u64::from(thread.shuffle_xor_bits(bits as u32, 1 << halving));
        let other = map_slots(
            total,
            #[inline(always)]
            |_, slot, is_long| exchanged(slot) | if is_long { exchanged(slot >> 32) << 32 } else { 0 },
        );
        total = K::combine(total, other);
    }
    total
}

/// Combines the totals of all threads, for the first.
///
/// # Safety
/// The launch has the shared scratch, which no other thread is using.
#[inline(always)]
unsafe fn combine_threads<K: Reduce>(thread: impl Thread, total: K::Total) -> K::Total {
    let of_warp = |warp: u32| shared_scratch::<K>().0.skip(warp * K::Total::NUMBERS as u32);
    let total = combine_lanes::<K>(thread, total, WARP_SIZE.ilog2());
    // SAFETY: each warp writes its own total, and barriers stand on both sides of the reads.
    unsafe {
        if thread.lane() == 0 {
            store_slots(total, |place, slot| of_warp(thread.warp()).set(thread, place as u32, slot));
        }
        thread.sync_block();
        let total = load_slots(total, |place| of_warp(thread.lane() % WARPS).get(thread, place as u32));
        thread.sync_block();
        combine_lanes::<K>(thread, total, WARPS.ilog2())
    }
}

impl<K: Reduce> Driver<K> for kind::Reduce {
    type Params = ReduceParams<K>;
    const FINGERPRINT: u64 = {
        assert!(K::Total::NUMBERS <= MAX_NUMBERS, "a total holds at most 128 numbers; use a `Histogram`");
        fingerprint_of::<K>([K::Input::FINGERPRINT, K::Total::NUMBERS as u64, K::USES_INDEX as u64])
    };

    #[inline(always)]
    unsafe fn run(thread: impl Thread, params: &ReduceParams<K>) {
        let (block, blocks) = (thread.block_index()[0], params.blocks_per_group.max(1));
        let (group, numbers) = (block / blocks, K::Total::NUMBERS as u64);
        let share =
            [group, block % blocks * BLOCK_THREADS + thread.index(), blocks * BLOCK_THREADS].map(u64::from);
        let mut total = K::IDENTITY;
        params.kernel.specialized(
            group,
            #[inline(always)]
            |kernel| {
                // SAFETY: the sources have this group, and a reduction writes no volume.
                total = unsafe {
                    params.cover.fold(
                        ReadOnly(thread),
                        &params.sources,
                        share,
                        K::IDENTITY,
                        #[inline(always)]
                        |total, index, input| kernel.accumulate(total, index, input),
                    )
                };
            },
        );
        // SAFETY: the arrays have the sizes stated above. A block publishes its total before it counts itself, so the
        // last to count sees them all.
        unsafe {
            total = combine_threads::<K>(thread, total);
            if blocks > 1 {
                let of_block = |block: u32| params.partials.skip(u64::from(block) * numbers);
                let mut finished = 0;
                if thread.index() == 0 {
                    store_slots(total, |place, slot| of_block(block).set(thread, place as u64, slot));
                    thread.fence();
                    finished = params.finished_blocks.atomic_add(thread, group, 1) + 1;
                    thread.fence();
                }
                if block::reduce(thread, shared_scratch::<K>().0.cast(), finished, u32::max) < blocks {
                    return;
                }
                total = K::IDENTITY;
                let mut other = thread.index();
                while other < blocks {
                    let slots = of_block(group * blocks + other);
                    total = K::combine(total, load_slots(total, |place| slots.get(thread, place as u64)));
                    other += BLOCK_THREADS;
                }
                total = combine_threads::<K>(thread, total);
            }
            if thread.index() == 0 {
                if blocks > 1 {
                    params.finished_blocks.set(thread, group, 0);
                }
                params.kernel.specialized(
                    group,
                    #[inline(always)]
                    |kernel| total = kernel.finish(total),
                );
                let slots = params.totals.skip(u64::from(group) * numbers);
                store_slots(total, |place, slot| slots.set(thread, place as u64, slot));
            }
        }
    }
}
