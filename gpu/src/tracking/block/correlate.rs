//! The circular correlation of two profiles with their mirror images, at every lag, by direct sums.
//!
//! That is a profile's convolution with itself, whose terms come in equal pairs. With `h` half the length, the
//! sum about sample `m` is `p[m]² - p[m + h]² + 2 Σ p[m + k] p[m - k]`, and that about `m + ½` is
//! `2 Σ p[m + k] p[m + 1 - k]`, for `k` from 1 to `h`.

use super::{Block, Memory, sum_parts};
use crate::math::fma;
use crate::tracking::{Plan, Team};
use crate::{Packet, Thread};

/// Threads that share eight lags.
const PARTS: u32 = 4;

/// The packets of a repeated profile before its first sample, and in all.
#[inline(always)]
fn lead_and_packets(length: u32) -> [u32; 2] {
    let lead = PARTS * (length / (8 * PARTS) + 1);
    [lead, 2 * lead + length.div_ceil(8)]
}

/// The values per axis in the array `repeated_profiles`.
pub fn repeated_length(profile_length: u32) -> u32 {
    4 * lead_and_packets(profile_length)[1]
}

/// Adds up to four values of `k` to the sums about four neighbouring samples.
#[inline(always)]
fn add_products(mut sums: [f32; 8], ahead: [Packet; 2], behind: [Packet; 2], steps: i32) -> [f32; 8] {
    let [ahead, behind]: [[f32; 8]; 2] = bytemuck::cast([ahead, behind]);
    crate::unrolled!(k in [1, 2, 3, 4] {
        if k as i32 <= steps {
            sums = [0, 1, 2, 3, 4, 5, 6, 7].map(|lag| fma(ahead[lag / 2 + k], behind[4 + lag / 2 + lag % 2 - k], sums[lag]));
        }
    });
    sums
}

/// A thread takes eight neighbouring lags, so that two loads feed 32 multiplications.
#[inline(always)]
pub(super) fn with_mirror<T: Thread, M: Memory>(
    block: Block<T, M>,
    plan: &Plan,
    profile: impl Fn(u32, u32) -> f32,
) {
    let (repeated, length, half) =
        (plan.arrays.repeated_profiles, plan.profile_length, plan.profile_length / 2);
    let [lead, packets] = lead_and_packets(length);
    block.for_each(2 * length, |task| {
        let (axis, index) = if task < length { (0, task) } else { (1, task - length) };
        let (value, mut place) = (profile(axis, index), index + 4 * lead);
        while place >= length {
            place -= length;
        }
        while place < 4 * packets {
            block.set(repeated, axis * 4 * packets + place, value);
            place += length;
        }
    });
    block.sync();

    let (groups, whole_steps) = (length.div_ceil(8), lead / PARTS - 1);
    let axis_and_group = |task: u32| if task < groups { (0, task) } else { (1, task - groups) };
    let packet = |index: u32| block.get(repeated.cast::<Packet>(), index);
    let sum_part = |task: u32, part: u32| {
        let (axis, group) = axis_and_group(task);
        let (middle, first) = (axis * packets + lead + group, part * whole_steps);
        let (mut ahead, mut behind, mut sums) = (packet(middle + first), packet(middle - first), [0.0; 8]);
        for step in first + 1..first + whole_steps + 1 {
            let (next_ahead, next_behind) = (packet(middle + step), packet(middle - step));
            sums = add_products(sums, [ahead, next_ahead], [next_behind, behind], 4);
            (ahead, behind) = (next_ahead, next_behind);
        }
        let last = PARTS * whole_steps + part;
        if 4 * last < half {
            let pair = |first: u32| [packet(first), packet(first + 1)];
            sums = add_products(sums, pair(middle + last), pair(middle - last - 1), (half - 4 * last) as i32);
        }
        sums
    };
    sum_parts(block, 2 * groups, PARTS, sum_part, |task, sums| {
        let (axis, group) = axis_and_group(task);
        // Zero lag is in the middle, and is the sum about the profile's own middle.
        let emit = |twice_m: u32, sum: f32| {
            let lag = if twice_m + 1 < half { twice_m + 1 + half } else { twice_m + 1 - half };
            block.set(plan.arrays.correlations, axis * length + lag, sum * length as f32);
        };
        crate::unrolled!(offset in [0, 1, 2, 3] {
            let m = 4 * group + offset as u32;
            if m < half {
                let [own, opposite] = [m, m + half].map(|index| block.get(repeated, 4 * (axis * packets + lead) + index));
                emit(2 * m, fma(2.0, sums[2 * offset], (own - opposite) * (own + opposite)));
                emit(2 * m + 1, 2.0 * sums[2 * offset + 1]);
            }
        });
    });
}
