//! The driver of histograms. All counters are integers, so the order of the atomic additions does not matter.

use super::cover::Cover;
use super::panic::beyond_the_end;
use super::{BLOCK_THREADS, Driver, fingerprint_of, kind};
use crate::portable::{Histogram, Index, Voxels, Weight};
use crate::volume::layout::{ReadOnly, Typed};
use crate::{GlobalMut, Shared, SharedLayout, Thread};

/// Any number of blocks share the one group.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct HistogramParams<K: Histogram> {
    pub cover: Cover,
    pub sources: <K::Input as Voxels>::Each<Typed>,
    /// Those of each bin in turn, zeroed. There are fewer than 2³².
    pub counters: GlobalMut<u64>,
    pub bins: u32,
    /// All or none of them. Each block then counts in shared memory first.
    pub shared_counters: u32,
    pub kernel: K,
}

/// The low halves of the counters, and their size in bytes.
#[inline(always)]
pub fn shared_counters(count: u32) -> (Shared<u32>, u32) {
    let mut layout = SharedLayout::new();
    (layout.array(count), layout.size_bytes())
}

/// Calls `add` with each counter that the voxel adds to, which is one of those of the bins, and with the amount.
#[inline(always)]
pub fn count<K: Histogram>(
    kernel: &K,
    bins: u32,
    index: Index,
    input: K::Input,
    mut add: impl FnMut(u32, u32),
) {
    match kernel.bin(index, input) {
        Some((bin, _)) if bin >= bins => beyond_the_end("the bin", bin.into(), "histogram", bins),
        Some((bin, weight)) => weight.split(
            #[inline(always)]
            |counter, amount| add(bin * K::Weight::COUNTERS + counter, amount),
        ),
        None => {}
    }
}

impl<K: Histogram> Driver<K> for kind::Histogram {
    type Params = HistogramParams<K>;
    const FINGERPRINT: u64 =
        fingerprint_of::<K>([K::Input::FINGERPRINT, K::Weight::COUNTERS as u64, K::USES_INDEX as u64]);

    #[inline(always)]
    unsafe fn run(thread: impl Thread, params: &HistogramParams<K>) {
        let near = shared_counters(params.shared_counters).0;
        let own_counters = || (thread.index()..near.len()).step_by(BLOCK_THREADS as usize);
        // SAFETY: `count` stays within the counters. Between the barriers the shared ones are only added to.
        unsafe {
            own_counters().for_each(|counter| near.set(thread, counter, 0));
            thread.sync_block();
            let add = |counter: u32, amount: u32| {
                let mut amount = u64::from(amount);
                if !near.is_empty() {
                    // Only the carry goes on to global memory.
                    amount =
                        (u64::from(near.atomic_add(thread, counter, amount as u32)) + amount) >> 32 << 32;
                }
                if amount > 0 {
                    params.counters.atomic_add(thread, counter, amount);
                }
            };
            params.cover.fold(
                ReadOnly(thread),
                &params.sources,
                [0, thread.global_index(), thread.global_size()],
                (),
                #[inline(always)]
                |(), index, input| count(&params.kernel, params.bins, index, input, add),
            );
            thread.sync_block();
            for counter in own_counters() {
                let amount = near.get(thread, counter);
                if amount > 0 {
                    params.counters.atomic_add(thread, counter, amount.into());
                }
            }
        }
    }
}

impl Weight for u32 {
    type Sum = u64;
    const COUNTERS: u32 = 1;

    #[inline(always)]
    fn split(self, mut add: impl FnMut(u32, u32)) {
        add(0, self)
    }

    fn sum(counters: &[u64]) -> u64 {
        counters[0]
    }
}

/// An `f32` is a whole multiple of 2⁻¹⁴⁹. That number is cut into digits of this many bits, which leaves each counter
/// room for the digits of 2⁴⁰ voxels.
const DIGIT_BITS: u32 = 23;
/// The counters for each sign: the digits, then the infinities, and then the NaNs.
const DIGITS: u32 = 13;
const PER_SIGN: u32 = DIGITS + 2;

impl Weight for f32 {
    type Sum = f64;
    const COUNTERS: u32 = 2 * PER_SIGN;

    #[inline(always)]
    fn split(self, mut add: impl FnMut(u32, u32)) {
        let (first, bits) = (if self < 0.0 { PER_SIGN } else { 0 }, self.abs().to_bits());
        if !self.is_finite() {
            return add(first + DIGITS + u32::from(self.is_nan()), 1);
        }
        let power = (bits >> 23).saturating_sub(1);
        let multiple = u64::from(bits - (power << 23)) << (power % DIGIT_BITS);
        add(first + power / DIGIT_BITS, multiple as u32 % (1 << DIGIT_BITS));
        add(first + power / DIGIT_BITS + 1, (multiple >> DIGIT_BITS) as u32);
    }

    fn sum(counters: &[u64]) -> f64 {
        let (positive, negative) = counters.split_at(PER_SIGN as usize);
        let if_counted = |count: u64, value: f64| if count > 0 { value } else { 0.0 };
        let digits = DIGITS as usize;
        // From the highest digit down, terms that cancel do so before anything is rounded.
        let multiple = (0..digits).rev().fold(0.0, |higher, digit| {
            higher * f64::from(1 << DIGIT_BITS)
                + (i128::from(positive[digit]) - i128::from(negative[digit])) as f64
        });
        multiple * f64::from(f32::from_bits(1))
            + if_counted(positive[digits], f64::INFINITY)
            + if_counted(negative[digits], f64::NEG_INFINITY)
            + if_counted(positive[digits + 1], f64::NAN)
    }
}
