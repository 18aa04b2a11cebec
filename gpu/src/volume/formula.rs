//! Arithmetic voxel by voxel, on runs of any length.

use super::elementary::{atan2, exp2, log2};
use super::voxel::{Complex, Working};
use crate::math::{self, fma};

/// What becomes of `a`, given `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Operation {
    Keep,
    WeightedSum,
    Multiply,
    Divide,
    Abs,
    // For real numbers only.
    Minimum,
    Maximum,
    Sqrt,
    /// For `f32` only.
    Sigmoid,
    // For complex numbers only.
    MultiplyConjugate,
    Phase,
    ImaginaryPart,
    /// `a + ib`.
    Join,
}

/// A smooth step from one level to another.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Step {
    pub centre: f32,
    pub inverse_half_width: f32,
    pub exponent: f32,
    pub mean_level: f32,
    pub half_rise: f32,
}

impl Step {
    #[inline(always)]
    pub fn at(&self, value: f32) -> f32 {
        let position = (value - self.centre) * self.inverse_half_width;
        let rest = 1.0 - position.abs();
        let shortfall = if rest > 0.0 { exp2(self.exponent * log2(rest)) } else { 0.0 };
        let level = fma((1.0 - shortfall).copysign(position), self.half_rise, self.mean_level);
        if value.is_nan() { value } else { level.max(0.0) }
    }
}

/// An operation with its parameters.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Formula {
    pub weights: [f64; 2],
    /// The real and imaginary part of `b`, where there is no second volume.
    pub constant: [f64; 2],
    pub step: Step,
    pub operation: Operation,
}

/// A working type on which formulas are defined.
pub trait Arithmetic: Working {
    fn constant(formula: &Formula) -> Self;
    fn apply(formula: &Formula, a: &mut [Self], b: &[Self]);
}

#[inline(always)]
fn update<W: Copy>(a: &mut [W], b: &[W], function: impl Fn(W, W) -> W) {
    for (a, b) in a.iter_mut().zip(b) {
        *a = function(*a, *b);
    }
}

macro_rules! real_arithmetic {
    ($type:ty, $sqrt:path, $($operation:pat => $function:expr),*) => {
        impl Arithmetic for $type {
            #[inline(always)]
            fn constant(formula: &Formula) -> Self {
                formula.constant[0] as Self
            }

            #[inline(always)]
            fn apply(formula: &Formula, a: &mut [Self], b: &[Self]) {
                let [of_a, of_b] = formula.weights.map(|weight| weight as Self);
                match formula.operation {
                    Operation::WeightedSum => update(a, b, |a, b| of_a * a + of_b * b),
                    Operation::Multiply => update(a, b, |a, b| a * b),
                    Operation::Divide => update(a, b, |a, b| a / b),
                    Operation::Abs => update(a, b, |a, _| a.abs()),
                    Operation::Minimum => update(a, b, |a, b| if a < b || a.is_nan() { a } else { b }),
                    Operation::Maximum => update(a, b, |a, b| if a > b || a.is_nan() { a } else { b }),
                    Operation::Sqrt => update(a, b, |a, _| $sqrt(a)),
                    $($operation => a.iter_mut().for_each(#[inline(always)] |a| *a = $function(&formula.step, *a)),)*
                    _ => {}
                }
            }
        }
    };
}

real_arithmetic!(f32, math::sqrt, Operation::Sigmoid => Step::at);
real_arithmetic!(f64, math::sqrt_f64,);

impl Arithmetic for Complex {
    #[inline(always)]
    fn constant(formula: &Formula) -> Self {
        formula.constant.map(|part| part as f32)
    }

    #[inline(always)]
    fn apply(formula: &Formula, a: &mut [Self], b: &[Self]) {
        let [of_a, of_b] = formula.weights.map(|weight| weight as f32);
        match formula.operation {
            Operation::WeightedSum => {
                update(a, b, |a, b| [of_a * a[0] + of_b * b[0], of_a * a[1] + of_b * b[1]])
            }
            Operation::Multiply => update(a, b, product),
            Operation::MultiplyConjugate => update(a, b, |a, b| product(a, [b[0], -b[1]])),
            Operation::Divide => update(a, b, quotient),
            Operation::Abs => update(a, b, |a, _| [math::sqrt_f64(power(a)) as f32, 0.0]),
            Operation::Phase => update(a, b, |a, _| [atan2(a[1], a[0]), 0.0]),
            Operation::ImaginaryPart => update(a, b, |a, _| [a[1], 0.0]),
            Operation::Join => update(a, b, |a, b| [a[0], b[0]]),
            _ => {}
        }
    }
}

#[inline(always)]
fn product(a: Complex, b: Complex) -> Complex {
    [a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]]
}

/// In `f64`, where squares cannot overflow.
#[inline(always)]
fn power(a: Complex) -> f64 {
    let [real, imaginary] = a.map(f64::from);
    real * real + imaginary * imaginary
}

#[inline(always)]
fn quotient(a: Complex, b: Complex) -> Complex {
    let (scale, a, b) = (1.0 / power(b), a.map(f64::from), b.map(f64::from));
    [((a[0] * b[0] + a[1] * b[1]) * scale) as f32, ((a[1] * b[0] - a[0] * b[1]) * scale) as f32]
}
