//! The circular correlation of two profiles with their mirror images, at every lag, by direct sums.

use super::{Block, Memory, sum_parts};
use crate::math::fma;
use crate::tracking::{Plan, Team};
use crate::{Packet, Thread};

/// Threads that share four lags.
const PARTS: u32 = 4;

/// The values per axis in the arrays `repeated_profiles` and `reversed_profiles`, for profiles of `length`.
/// `correlations` has as many as the second.
#[inline(always)]
pub fn profile_strides(length: u32) -> [u32; 2] {
    let padded = length.next_multiple_of(4 * PARTS);
    [2 * padded, padded]
}

/// A thread takes four neighbouring lags, so that two loads feed sixteen multiplications.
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

    let (repeated, reversed) =
        (arrays.repeated_profiles.cast::<Packet>(), arrays.reversed_profiles.cast::<Packet>());
    let (packets, part_packets) = (stride / 4, stride / 4 / PARTS);
    let sum_part = |task: u32, part: u32| {
        let (axis, lag_packet) = if task < packets { (0, task) } else { (1, task - packets) };
        let first_fixed = axis * packets + part * part_packets;
        let first_moving = axis * 2 * packets + part * part_packets + lag_packet;
        let mut near: [f32; 4] = block.get(repeated, first_moving).unpack();
        let mut sums = [0.0f32; 4];
        for step in 0..part_packets {
            let far: [f32; 4] = block.get(repeated, first_moving + step + 1).unpack();
            let fixed: [f32; 4] = block.get(reversed, first_fixed + step).unpack();
            let moving: [f32; 8] = bytemuck::cast([near, far]);
            crate::unrolled!(k in [0, 1, 2, 3] {
                sums = [0, 1, 2, 3].map(|lag| fma(moving[k + lag], fixed[k], sums[lag]));
            });
            near = far;
        }
        sums
    };
    sum_parts(block, 2 * packets, PARTS, sum_part, |task, sums| {
        block.set(arrays.correlations.cast(), task, Packet::pack(sums.map(|sum| sum * length as f32)));
    });
}
