//! Elementary functions for a limited range, good to about 2⁻²². Each is one instruction on the GPU, and so faster than
//! those of `portable::math`.

use core::f32::consts::{FRAC_PI_2, LOG2_E};

use crate::math::{self, fma};

const ON_GPU: bool = cfg!(target_arch = "nvptx64");

/// The coefficients start with the constant term.
#[inline(always)]
pub fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[N - 1];
    for index in (0..N - 1).rev() {
        sum = fma(sum, x, coefficients[index]);
    }
    sum
}

/// `2^x` for `x` up to 127. Results below 2⁻¹⁰⁰ may be zero.
#[inline(always)]
pub fn exp2(x: f32) -> f32 {
    if ON_GPU {
        return math::exp2(x);
    }
    const ROUNDER: f32 = (3 << 22) as f32;
    let rounded = x + ROUNDER;
    let fraction = x - (rounded - ROUNDER);
    let coefficients =
        [1.0, core::f32::consts::LN_2, 0.2402265, 0.05550327, 0.009618057, 0.0013400428, 0.00015461445];
    let bits = polynomial(fraction, coefficients).to_bits().wrapping_add(rounded.to_bits() << 23);
    if x < -100.0 { 0.0 } else { f32::from_bits(bits) }
}

/// The logarithm to base 2 of a positive, normal number.
#[inline(always)]
pub fn log2(x: f32) -> f32 {
    if ON_GPU {
        return math::log2(x);
    }
    let exponent = x.to_bits().wrapping_sub(core::f32::consts::FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let near_one = f32::from_bits(x.to_bits().wrapping_sub((exponent << 23) as u32));
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    let series = polynomial(ratio * ratio, [1.0, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0]);
    fma(2.0 * LOG2_E * ratio, series, exponent as f32)
}

/// The cosine between -π/2 and π/2.
#[inline(always)]
pub fn cos(x: f32) -> f32 {
    if ON_GPU {
        math::cos(x)
    } else {
        polynomial(x * x, [1.0, -0.49999905, 0.041663572, -0.0013853629, 2.3152417e-5])
    }
}

/// A raised cosine that falls from 1 at `start` to 0 at `end`. If the two are equal, it is 1 up to and at them.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SoftEdge {
    pub start: f32,
    pub end: f32,
}

crate::portable::builtin_parameters!(SoftEdge);

impl SoftEdge {
    #[inline(always)]
    pub fn at(self, position: f32) -> f32 {
        let cosine = cos((position - self.start) * (FRAC_PI_2 / (self.end - self.start)));
        let beyond_start = if position < self.end { (cosine * cosine).min(1.0) } else { 0.0 };
        if position <= self.start { 1.0 } else { beyond_start }
    }

    #[inline(always)]
    pub fn at_root_of(self, squared_position: f32) -> f32 {
        // A GPU takes a slow path for the root of infinity.
        if squared_position > 2.0 * self.end * self.end {
            0.0
        } else {
            self.at(crate::math::sqrt(squared_position))
        }
    }
}
