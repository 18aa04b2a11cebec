//! Exchanges and reductions within a warp. Every lane must call them, and every lane gets a result.

use bytemuck::Pod;

use crate::Thread;

/// Applies `exchange` to each 32-bit word of `value`.
#[inline(always)]
fn map_words<V: Pod>(mut value: V, exchange: impl Fn(u32) -> u32) -> V {
    const { assert!(size_of::<V>().is_multiple_of(4), "only whole words can be shuffled") };
    let words = (&raw mut value).cast::<u32>();
    for index in 0..size_of::<V>() / 4 {
        // SAFETY: the word lies inside `value`, for which any bits are valid.
        unsafe { words.add(index).write_unaligned(exchange(words.add(index).read_unaligned())) }
    }
    value
}

/// The `value` of lane `source_lane`.
#[inline(always)]
pub fn shuffle<V: Pod>(thread: impl Thread, value: V, source_lane: u32) -> V {
    map_words(value, |word| thread.shuffle_bits(word, source_lane))
}

/// The `value` of lane `lane ^ lane_mask`.
#[inline(always)]
pub fn shuffle_xor<V: Pod>(thread: impl Thread, value: V, lane_mask: u32) -> V {
    map_words(value, |word| thread.shuffle_xor_bits(word, lane_mask))
}

/// Combines the values of all lanes in a fixed order. `combine` must be commutative.
#[inline(always)]
pub fn reduce<V: Pod>(thread: impl Thread, mut value: V, combine: impl Fn(V, V) -> V) -> V {
    value = combine(value, shuffle_xor(thread, value, 16));
    value = combine(value, shuffle_xor(thread, value, 8));
    value = combine(value, shuffle_xor(thread, value, 4));
    value = combine(value, shuffle_xor(thread, value, 2));
    combine(value, shuffle_xor(thread, value, 1))
}

/// The sum over all lanes.
#[inline(always)]
pub fn sum(thread: impl Thread, value: f32) -> f32 {
    reduce(thread, value, |a, b| a + b)
}

/// The sum over all lanes of the value with this lane's number. It takes a fifth of the shuffles of 32 [`sum`]s.
#[inline(always)]
pub(crate) fn sum_for_each_lane(thread: impl Thread, mut values: [f32; 32]) -> f32 {
    crate::unrolled!(half in [16, 8, 4, 2, 1] {
        let is_upper = thread.lane() & half as u32 != 0;
        crate::unrolled!(place in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15] {
            if place < half {
                let (lower, upper) = (values[place], values[place + half]);
                let (kept, given) = if is_upper { (upper, lower) } else { (lower, upper) };
                values[place] = kept + shuffle_xor(thread, given, half as u32);
            }
        });
    });
    values[0]
}

/// Whether any lane passed `true`.
#[inline(always)]
#[track_caller]
pub fn any(thread: impl Thread, vote: bool) -> bool {
    thread.ballot(vote) != 0
}
