//! The working image, whose pixels are `f32` or, in half the memory, 16-bit integers.

use super::{Block, Memory};
use crate::math::pick_bytes;
use crate::tracking::{Pair, Plan, Team};
use crate::{Packet, Thread};

/// From 2²³ on an `f32` steps by 1, so a small integer in its low bits needs only a subtraction to become a float.
pub(super) const LIFT: f32 = 8_388_608.0;

#[inline(always)]
pub(super) fn small_to_float(integer: u32) -> f32 {
    f32::from_bits(LIFT.to_bits() | integer) - LIFT
}

/// The halves of two words, each under the bytes of `top`.
#[inline(always)]
fn halves(words: Pair, top: u32) -> [f32; 4] {
    let (low, high) = (words.first.to_bits(), words.second.to_bits());
    [(low, 0x7610), (low, 0x7632), (high, 0x7610), (high, 0x7632)]
        .map(|(word, selector)| f32::from_bits(pick_bytes(word, top, selector)))
}

/// Four values from 0 to 65535, rounded, in two words.
#[inline(always)]
pub(super) fn narrowed(values: [f32; 4], offset: f32) -> Pair {
    low_halves(values.map(|value| (value + (LIFT + offset)).to_bits()))
}

#[inline(always)]
fn low_halves([a, b, c, d]: [u32; 4]) -> Pair {
    Pair { first: f32::from_bits(pick_bytes(a, b, 0x5410)), second: f32::from_bits(pick_bytes(c, d, 0x5410)) }
}

/// An index counts pixels as [`Plan::pixel_index`] does, and a group is the four from four times its number on.
impl<T: Thread, M: Memory> Block<T, M> {
    /// A pixel plus a constant. That is cheaper to read, and as good for differences.
    #[inline(always)]
    fn lifted_pixel(self, plan: &Plan, index: u32) -> f32 {
        match M::IS_NARROW {
            true => {
                f32::from_bits(LIFT.to_bits() | u32::from(self.get::<u16>(plan.arrays.image.cast(), index)))
            }
            false => self.get(plan.arrays.image, index),
        }
    }

    #[inline(always)]
    fn lifted_group(self, plan: &Plan, group: u32) -> [f32; 4] {
        match M::IS_NARROW {
            true => halves(self.get(plan.arrays.image.cast(), group), LIFT.to_bits()),
            false => self.get::<Packet>(plan.arrays.image.cast(), group).unpack(),
        }
    }

    /// The four pixels from `index` on, which begins a group, and one on each side.
    #[inline(always)]
    pub(super) fn lifted_run(self, plan: &Plan, index: u32) -> [f32; 6] {
        let [a, b, c, d] = self.lifted_group(plan, index / 4);
        [self.lifted_pixel(plan, index - 1), a, b, c, d, self.lifted_pixel(plan, index + 4)]
    }

    #[inline(always)]
    pub(super) fn pixel(self, plan: &Plan, index: u32) -> f32 {
        self.lifted_pixel(plan, index) - if M::IS_NARROW { LIFT } else { 0.0 }
    }

    #[inline(always)]
    pub(super) fn group(self, plan: &Plan, group: u32) -> [f32; 4] {
        self.lifted_group(plan, group).map(|value| value - if M::IS_NARROW { LIFT } else { 0.0 })
    }

    /// The product of these two restores a [shrunk](Self::shrunk_group) pixel. It is too large for one `f32`.
    pub(super) const UNSHRINK: [f32; 2] =
        if M::IS_NARROW { [(1u128 << 120) as f32, (1u32 << 29) as f32] } else { [1.0; 2] };

    /// Pixels times a constant, which is as good for weighted sums. The bits of a small integer are those of a
    /// subnormal float, with which the GPU multiplies at full speed.
    #[inline(always)]
    pub(super) fn shrunk_group(self, plan: &Plan, group: u32) -> [f32; 4] {
        match M::IS_NARROW {
            true => halves(self.get(plan.arrays.image.cast(), group), 0),
            false => self.lifted_group(plan, group),
        }
    }

    #[inline(always)]
    pub(super) fn set_pixel(self, plan: &Plan, index: u32, value: f32) {
        match M::IS_NARROW {
            true => self.set(plan.arrays.image.cast(), index, (value + LIFT).to_bits() as u16),
            false => self.set(plan.arrays.image, index, value),
        }
    }

    #[inline(always)]
    pub(super) fn set_integer_group(self, plan: &Plan, group: u32, integers: [u32; 4]) {
        match M::IS_NARROW {
            true => self.set(plan.arrays.image.cast(), group, low_halves(integers)),
            false => self.set_group(plan, group, integers.map(small_to_float)),
        }
    }

    #[inline(always)]
    pub(super) fn set_group(self, plan: &Plan, group: u32, values: [f32; 4]) {
        match M::IS_NARROW {
            true => self.set(plan.arrays.image.cast(), group, narrowed(values, 0.0)),
            false => self.set(plan.arrays.image.cast(), group, Packet::pack(values)),
        }
    }
}
