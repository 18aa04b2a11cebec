//! Arithmetic and conversion.

use crate::math::{self, fma};
use crate::portable::drivers::channel::Converted;
use crate::portable::math::atan2;
use crate::portable::{Complex32, Index, Map, builtin_kernels, builtin_parameters};
use crate::volume::elementary::{exp2, log2};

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
    pub step: Step,
    pub operation: Operation,
}

builtin_parameters!(Step, Formula);

/// A type in which formulas are worked out: `f32` for `f32` voxels, `f64` for any real ones, and a complex number for
/// complex and `f32` ones.
trait Working: Copy {
    fn of_parts(parts: [f64; 2]) -> Self;
    fn apply(formula: &Formula, a: Self, b: Self) -> Self;
}

macro_rules! real_formula {
    ($formula:ident, $a:ident, $b:ident, $type:ty, $sqrt:path) => {
        match $formula.operation {
            Operation::WeightedSum => $formula.weights[0] as $type * $a + $formula.weights[1] as $type * $b,
            Operation::Multiply => $a * $b,
            Operation::Divide => $a / $b,
            Operation::Abs => $a.abs(),
            Operation::Minimum if $a < $b || $a.is_nan() => $a,
            Operation::Maximum if $a > $b || $a.is_nan() => $a,
            Operation::Minimum | Operation::Maximum => $b,
            Operation::Sqrt => $sqrt($a),
            _ => $a,
        }
    };
}

impl Working for f32 {
    #[inline(always)]
    fn of_parts([real, _]: [f64; 2]) -> Self {
        real as f32
    }

    #[inline(always)]
    fn apply(formula: &Formula, a: Self, b: Self) -> Self {
        if formula.operation == Operation::Sigmoid {
            formula.step.at(a)
        } else {
            real_formula!(formula, a, b, f32, math::sqrt)
        }
    }
}

impl Working for Converted<f64> {
    #[inline(always)]
    fn of_parts([real, _]: [f64; 2]) -> Self {
        Self(real)
    }

    #[inline(always)]
    fn apply(formula: &Formula, Self(a): Self, Self(b): Self) -> Self {
        Self(real_formula!(formula, a, b, f64, math::sqrt_f64))
    }
}

impl Working for Converted<Complex32> {
    #[inline(always)]
    fn of_parts([real, imaginary]: [f64; 2]) -> Self {
        Self(Complex32::new(real as f32, imaginary as f32))
    }

    #[inline(always)]
    fn apply(formula: &Formula, Self(a): Self, Self(b): Self) -> Self {
        let real = |value: f32| Complex32::new(value, 0.0);
        Self(match formula.operation {
            Operation::WeightedSum => a * formula.weights[0] as f32 + b * formula.weights[1] as f32,
            Operation::Multiply => a * b,
            Operation::MultiplyConjugate => a * b.conj(),
            Operation::Divide => quotient(a, b),
            Operation::Abs => real(math::sqrt_f64(widened(a).norm_sqr()) as f32),
            Operation::Phase => real(atan2(a.im, a.re)),
            Operation::ImaginaryPart => real(a.im),
            Operation::Join => Complex32::new(a.re, b.re),
            _ => a,
        })
    }
}

/// In `f64`, squares cannot overflow.
#[inline(always)]
fn widened(a: Complex32) -> num_complex::Complex64 {
    num_complex::Complex64::new(a.re.into(), a.im.into())
}

#[inline(always)]
fn quotient(a: Complex32, b: Complex32) -> Complex32 {
    let quotient = widened(a) * widened(b).conj() * (1.0 / widened(b).norm_sqr());
    Complex32::new(quotient.re as f32, quotient.im as f32)
}

/// Calls `work` with a formula whose operation is a constant: one of those named, or else `Keep`.
macro_rules! with_operation {
    ($formula:expr, $($operation:ident)+, |$known:ident| $work:expr) => {
        match $formula.operation {
            $(Operation::$operation => {
                let $known = Formula { operation: Operation::$operation, ..$formula };
                $work
            })+
            _ => {
                let $known = Formula { operation: Operation::Keep, ..$formula };
                $work
            }
        }
    };
}

/// For each working type, a kernel whose `b` is a volume and one whose `b` is a constant, each with its operations.
macro_rules! arithmetic {
    ($($working:ty: $of_two:ident, $of_one:ident, [$($binary:ident)+], [$($unary:ident)+];)+) => {$(
        builtin_kernels! {
            pub struct $of_two {
                pub formula: Formula,
            }

            impl Map for $of_two {
                type Input = ($working, $working);
                type Output = $working;

                fn at(&self, _: Index, (a, b): Self::Input) -> $working {
                    Working::apply(&self.formula, a, b)
                }

                fn specialized(&self, _: u32, mut work: impl FnMut(Self)) {
                    with_operation!(self.formula, $($binary)+, |formula| work(Self { formula }))
                }
            }

            pub struct $of_one {
                pub formula: Formula,
                /// The real and the imaginary part.
                pub constant: [f64; 2],
            }

            impl Map for $of_one {
                type Input = $working;
                type Output = $working;

                fn at(&self, _: Index, a: $working) -> $working {
                    Working::apply(&self.formula, a, Working::of_parts(self.constant))
                }

                fn specialized(&self, _: u32, mut work: impl FnMut(Self)) {
                    with_operation!(self.formula, $($binary)+ $($unary)+, |formula| work(Self { formula, ..*self }))
                }
            }
        }
    )+};
}

arithmetic! {
    f32: TwoF32, OneF32, [WeightedSum Multiply Divide Minimum Maximum], [Abs Sqrt Sigmoid];
    Converted<f64>: TwoReal, OneReal, [WeightedSum Multiply Divide Minimum Maximum], [Abs Sqrt];
    Converted<Complex32>: TwoComplex, OneComplex, [WeightedSum Multiply MultiplyConjugate Divide Join], [Abs Phase ImaginaryPart];
}
