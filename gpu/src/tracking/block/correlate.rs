//! The circular correlation of two profiles with their mirror images, at every lag, by direct sums.

use super::{Block, Memory, sum_parts};
use crate::math::fma;
use crate::tracking::{Plan, Team};
use crate::{Packet, Thread};

/// Threads that share eight lags.
const PARTS: u32 = 4;

/// Eight values.
type Octet = [Packet; 2];

/// The values per axis in the arrays `repeated_profiles` and `reversed_profiles`, for profiles of `length`.
/// `correlations` has as many as the second.
#[inline(always)]
pub fn profile_strides(length: u32) -> [u32; 2] {
    let padded = length.next_multiple_of(8 * PARTS);
    [2 * padded, padded]
}

/// A thread takes eight neighbouring lags, so that four loads feed 64 multiplications.
#[inline(always)]
pub(super) fn with_mirror<T: Thread, M: Memory>(
    block: Block<T, M>,
    plan: &Plan,
    profile: impl Fn(u32, u32) -> f32,
) {
    let (arrays, length) = (&plan.arrays, plan.profile_length);
    let [repeated_stride, stride] = profile_strides(length);
    block.for_each(2 * stride, |task| {
        let (axis, index) = if task < stride { (0, task) } else { (1, task - stride) };
        let value = if index < length { profile(axis, index) } else { 0.0 };
        let reversed_index = if index < length { length - 1 - index } else { index };
        block.set(arrays.reversed_profiles, axis * stride + reversed_index, value);
        // The repeats start half a profile early, which puts zero lag in the middle.
        let mut place = if index < length / 2 { index + length / 2 } else { index - length / 2 };
        while index < length && place < repeated_stride {
            block.set(arrays.repeated_profiles, axis * repeated_stride + place, value);
            place += length;
        }
    });
    block.sync();

    let (repeated, reversed) = (arrays.repeated_profiles.cast::<Octet>(), arrays.reversed_profiles.cast::<Octet>());
    let (octets, part_octets) = (stride / 8, stride / 8 / PARTS);
    let sum_part = |task: u32, part: u32| {
        let (axis, lag_octet) = if task < octets { (0, task) } else { (1, task - octets) };
        let first_fixed = axis * octets + part * part_octets;
        let first_moving = axis * 2 * octets + part * part_octets + lag_octet;
        let (mut near, mut sums) = (block.get(repeated, first_moving), [0.0f32; 8]);
        for step in 0..part_octets {
            let far = block.get(repeated, first_moving + step + 1);
            let fixed: [f32; 8] = bytemuck::cast(block.get(reversed, first_fixed + step));
            let moving: [f32; 16] = bytemuck::cast([near, far]);
            crate::unrolled!(k in [0, 1, 2, 3, 4, 5, 6, 7] {
                sums = [0, 1, 2, 3, 4, 5, 6, 7].map(|lag| fma(moving[k + lag], fixed[k], sums[lag]));
            });
            near = far;
        }
        sums
    };
    sum_parts(block, 2 * octets, PARTS, sum_part, |task, sums| {
        block.set(arrays.correlations.cast::<Octet>(), task, bytemuck::cast(sums.map(|sum| sum * length as f32)));
    });
}
