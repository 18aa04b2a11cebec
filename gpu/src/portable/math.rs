//! The usual mathematics, for `f32` and `f64`.
//!
//! On a GPU there is no `x.exp()`, and on the CPU it is a call that keeps a loop from being vectorised. These functions
//! are made of plain arithmetic without branches, so they vectorise, and give the same bits on every device.
//!
//! Roots and roundings are exact. The others are within 4 units in the last place, unless they say otherwise.
//! `abs`, `min`, `max`, `clamp`, `copysign` and `is_nan` need nothing from here.

use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, LOG10_E, PI, SQRT_2};
use core::ops::{Add, Div, Mul, Neg, Sub};

/// `f32` or `f64`.
pub trait Float: bits::Bits {}

impl Float for f32 {}
impl Float for f64 {}

mod bits {
    use super::{Add, Div, FRAC_1_SQRT_2, Mul, Neg, Sub};

    pub trait Bits:
        Copy
        + PartialOrd
        + Into<f64>
        + Add<Output = Self>
        + Sub<Output = Self>
        + Mul<Output = Self>
        + Div<Output = Self>
        + Neg<Output = Self>
    {
        /// Whether series need the terms for an `f64`.
        const IS_DOUBLE: bool;
        /// Adding it rounds a number to a whole one, and leaves that in the low bits.
        const ROUNDER: Self;
        /// Two to this power overflows, and to its negative vanishes.
        const EXPONENT_LIMIT: f64;

        fn of(value: f64) -> Self;
        fn abs(self) -> Self;
        fn copysign(self, sign: Self) -> Self;
        fn is_negative(self) -> bool;
        fn sqrt(self) -> Self;
        fn floor(self) -> Self;
        fn fma(self, factor: Self, addend: Self) -> Self;
        /// Times two to a whole power within the limit, which is given with the rounder added.
        fn scaled(self, rounded_power: Self) -> Self;
        /// A power of two, and the factor from √½ to √2 that makes this positive number with it.
        fn split(self) -> (Self, Self);
    }

    macro_rules! floats {
        ($($type:ident: $bits:ty, $sqrt:path, $floor:path, $fma:path;)+) => {$(
            impl Bits for $type {
                const IS_DOUBLE: bool = size_of::<Self>() == 8;
                const ROUNDER: Self = (3u64 << (Self::MANTISSA_DIGITS - 2)) as Self;
                const EXPONENT_LIMIT: f64 = (Self::MAX_EXP + Self::MANTISSA_DIGITS as i32) as f64;

                #[inline(always)]
                fn of(value: f64) -> Self { value as Self }
                #[inline(always)]
                fn abs(self) -> Self { $type::abs(self) }
                #[inline(always)]
                fn copysign(self, sign: Self) -> Self { $type::copysign(self, sign) }
                #[inline(always)]
                fn is_negative(self) -> bool { self.is_sign_negative() }
                #[inline(always)]
                fn sqrt(self) -> Self { $sqrt(self) }
                #[inline(always)]
                fn floor(self) -> Self { $floor(self) }
                #[inline(always)]
                fn fma(self, factor: Self, addend: Self) -> Self { $fma(self, factor, addend) }

                #[inline(always)]
                fn scaled(self, rounded_power: Self) -> Self {
                    // In two halves, each of which is a normal number.
                    let twice_the_bias = 2 * (Self::MAX_EXP as $bits - 1);
                    let both = rounded_power.to_bits().wrapping_sub(Self::ROUNDER.to_bits() - twice_the_bias);
                    let power = |exponent: $bits| Self::from_bits(exponent << (Self::MANTISSA_DIGITS - 1));
                    self * power(both / 2) * power(both - both / 2)
                }

                #[inline(always)]
                fn split(self) -> (Self, Self) {
                    const SHIFT: u32 = $type::MANTISSA_DIGITS - 1;
                    const LEAST: $bits = (FRAC_1_SQRT_2 as $type).to_bits();
                    let is_tiny = self < Self::MIN_POSITIVE;
                    let normal = if is_tiny { self * (1u64 << SHIFT) as Self } else { self };
                    let bits = normal.to_bits().wrapping_add($type::to_bits(1.0) - LEAST);
                    let bias = Self::MAX_EXP - 1 + if is_tiny { SHIFT as i32 } else { 0 };
                    (((bits >> SHIFT) as i32 - bias) as Self, Self::from_bits(bits % (1 << SHIFT) + LEAST))
                }
            }
        )+};
    }

    floats! {
        f32: u32, crate::math::sqrt, crate::math::floor, crate::math::fma;
        f64: u64, crate::math::sqrt_f64, crate::math::floor_f64, crate::math::fma_f64;
    }
}

/// A power series, with as many terms as an `f32` or an `f64` needs.
struct Series {
    coefficients: [f64; 20],
    terms: [usize; 2],
}

impl Series {
    /// With the coefficients `signᵏ / (first + step k)!`.
    const fn of_factorials(first: usize, step: usize, sign: f64, terms: [usize; 2]) -> Self {
        let (mut coefficients, mut term) = ([0.0; 20], 0);
        while term < terms[1] {
            let (mut factorial, mut factor) = (1.0, first + step * term);
            while factor > 1 {
                (factorial, factor) = (factorial * factor as f64, factor - 1);
            }
            coefficients[term] = if term % 2 == 1 { sign } else { 1.0 } / factorial;
            term += 1;
        }
        Self { coefficients, terms }
    }

    /// With the coefficients `signᵏ / (3 + 2 k)`.
    const fn of_odd_numbers(sign: f64, terms: [usize; 2]) -> Self {
        let (mut coefficients, mut term) = ([0.0; 20], 0);
        while term < terms[1] {
            coefficients[term] = if term % 2 == 1 { sign } else { 1.0 } / (3 + 2 * term) as f64;
            term += 1;
        }
        Self { coefficients, terms }
    }

    #[inline(always)]
    fn at<T: Float>(&self, x: T) -> T {
        let last = self.terms[usize::from(T::IS_DOUBLE)] - 1;
        let mut sum = T::of(self.coefficients[last]);
        crate::unrolled!(term in [18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0] {
            if term < last {
                sum = sum * x + T::of(self.coefficients[term]);
            }
        });
        sum
    }
}

/// (eˣ - 1 - x) / x², for |x| up to ln(2)/2.
const EXP: Series = Series::of_factorials(2, 1, 1.0, [6, 12]);
/// (x - sin x) / x³ in x², for |x| up to π/4.
const SIN: Series = Series::of_factorials(3, 2, -1.0, [4, 8]);
/// (1 - cos x) / x² in x², for |x| up to π/4.
const COS: Series = Series::of_factorials(2, 2, -1.0, [5, 8]);
/// (atanh x - x) / x³ in x², for |x| up to 0.172.
const ATANH: Series = Series::of_odd_numbers(1.0, [4, 10]);
/// (x - atan x) / x³ in x², for |x| up to tan(π/8).
const ATAN: Series = Series::of_odd_numbers(-1.0, [8, 20]);

/// ln 2 in two parts. The first is so short that its product with any exponent is exact.
const LN_2_PARTS: [f64; 2] = [355.0 / 512.0, (LN_2 - 355.0 / 512.0) + 2.319_046_813_846_299_6e-17];
/// π/2 in three parts. The first two have 24 bits, so their products with up to 2²⁹ quarter turns are exact.
const QUARTER_TURN_PARTS: [f64; 3] = {
    let first = FRAC_PI_2 as f32 as f64;
    let second = (FRAC_PI_2 - first) as f32 as f64;
    [first, second, (FRAC_PI_2 - first - second) + 6.123_233_995_736_766e-17]
};
/// The largest angle in radians that those parts can reduce.
const MAX_ANGLE: f64 = (1 << 29) as f64;

#[inline(always)]
fn select<T>(condition: bool, if_true: T, if_false: T) -> T {
    core::hint::select_unpredictable(condition, if_true, if_false)
}

/// `x`, kept within `most` of zero. NaN stays NaN.
#[inline(always)]
fn limited<T: Float>(x: T, most: f64) -> T {
    select(x.abs() > T::of(most), T::of(most).copysign(x), x)
}

/// The square root.
#[inline(always)]
pub fn sqrt<T: Float>(x: T) -> T {
    x.sqrt()
}

/// `a * b + c` with one rounding. The compiler never fuses these by itself. It is slow on a CPU from before 2013.
#[inline(always)]
pub fn mul_add<T: Float>(a: T, b: T, c: T) -> T {
    a.fma(b, c)
}

/// The largest whole number that is not above `x`.
#[inline(always)]
pub fn floor<T: Float>(x: T) -> T {
    x.floor()
}

/// The least whole number that is not below `x`.
#[inline(always)]
pub fn ceil<T: Float>(x: T) -> T {
    -floor(-x)
}

/// The nearest whole number, and halfway the one further from zero.
#[inline(always)]
pub fn round<T: Float>(x: T) -> T {
    let whole = floor(x.abs());
    select(x.abs() - whole >= T::of(0.5), whole + T::of(1.0), whole).copysign(x)
}

/// √(x² + y²), without overflow on the way.
#[inline(always)]
pub fn hypot<T: Float>(x: T, y: T) -> T {
    let (_, long, slope) = slope_of(x, y);
    long * sqrt(T::of(1.0) + slope * slope)
}

/// eˣ - 1, for |x| up to ln(2)/2.
#[inline(always)]
fn exp_m1_near_zero<T: Float>(x: T) -> T {
    x + x * x * EXP.at(x)
}

/// eˣ.
#[inline(always)]
pub fn exp<T: Float>(x: T) -> T {
    let x = limited(x, T::EXPONENT_LIMIT * LN_2);
    let rounded = x * T::of(LOG2_E) + T::ROUNDER;
    let power = rounded - T::ROUNDER;
    let rest = (x - power * T::of(LN_2_PARTS[0])) - power * T::of(LN_2_PARTS[1]);
    (T::of(1.0) + exp_m1_near_zero(rest)).scaled(rounded)
}

/// 2ˣ.
#[inline(always)]
pub fn exp2<T: Float>(x: T) -> T {
    let x = limited(x, T::EXPONENT_LIMIT);
    let rounded = x + T::ROUNDER;
    (T::of(1.0) + exp_m1_near_zero((x - (rounded - T::ROUNDER)) * T::of(LN_2))).scaled(rounded)
}

/// A logarithm, which `join` makes of a power of two and the natural logarithm of the rest.
#[inline(always)]
fn logarithm<T: Float>(x: T, join: impl Fn(T, T) -> T) -> T {
    let (power, near_one) = x.split();
    let excess = near_one - T::of(1.0);
    let ratio = excess / (T::of(2.0) + excess);
    let square = ratio * ratio;
    let usual = join(power, excess - ratio * (excess - T::of(2.0) * square * ATANH.at(square)));
    let of_the_rest = select(x == T::of(0.0), T::of(f64::NEG_INFINITY), T::of(f64::NAN));
    select(x > T::of(0.0), select(x < T::of(f64::INFINITY), usual, x), of_the_rest)
}

/// The natural logarithm.
#[inline(always)]
pub fn ln<T: Float>(x: T) -> T {
    logarithm(x, |power, rest| power * T::of(LN_2_PARTS[0]) + (rest + power * T::of(LN_2_PARTS[1])))
}

/// The logarithm to base 2.
#[inline(always)]
pub fn log2<T: Float>(x: T) -> T {
    logarithm(x, |power, rest| power + rest * T::of(LOG2_E))
}

/// The logarithm to base 10.
#[inline(always)]
pub fn log10<T: Float>(x: T) -> T {
    ln(x) * T::of(LOG10_E)
}

/// `x` to a whole power, by squaring. Its error grows with the power.
#[inline(always)]
pub fn powi<T: Float>(mut x: T, power: i32) -> T {
    let (mut product, mut left) = (T::of(1.0), power.unsigned_abs());
    while left > 0 {
        product = select(left % 2 == 1, product * x, product);
        (x, left) = (x * x, left / 2);
    }
    if power < 0 { T::of(1.0) / product } else { product }
}

/// `x` to any power. It works in `f64`, where it adds four units in the last place for each unit of `|power ln x|`.
#[inline(always)]
pub fn powf<T: Float>(x: T, power: T) -> T {
    let (x, power): (f64, f64) = (x.into(), power.into());
    let size = select((power == 0.0) | (x.abs() == 1.0), 1.0, exp(power * ln(x.abs())));
    let is_whole = floor(power) == power;
    let is_odd = is_whole & (floor(0.5 * power) != 0.5 * power);
    let has_no_root = (x < 0.0) & (x > f64::NEG_INFINITY) & !is_whole;
    T::of(select(has_no_root, f64::NAN, select(is_odd, size.copysign(x), size)))
}

/// The sine and the cosine. Both are NaN beyond 2²⁹ radians. Near a zero, the error is that of a result of 10⁻⁷.
#[inline(always)]
pub fn sin_cos<T: Float>(radians: T) -> (T, T) {
    const ROUNDER: f64 = <f64 as bits::Bits>::ROUNDER;
    let radians: f64 = radians.into();
    let rounded = radians * FRAC_2_PI + ROUNDER;
    let [first, second, third] = QUARTER_TURN_PARTS;
    let quarters = rounded - ROUNDER;
    let rest = radians - quarters * first - quarters * second - quarters * third;
    let rest = T::of(select(radians.abs() <= MAX_ANGLE, rest, f64::NAN));
    let square = rest * rest;
    let (sine, cosine) = (rest - rest * square * SIN.at(square), T::of(1.0) - square * COS.at(square));
    let quadrant = rounded.to_bits() as u32;
    let (sine, cosine) = (select(quadrant & 1 == 0, sine, cosine), select(quadrant & 1 == 0, cosine, -sine));
    (select(quadrant & 2 == 0, sine, -sine), select(quadrant & 2 == 0, cosine, -cosine))
}

/// The sine. See [`sin_cos`].
#[inline(always)]
pub fn sin<T: Float>(radians: T) -> T {
    sin_cos(radians).0
}

/// The cosine. See [`sin_cos`].
#[inline(always)]
pub fn cos<T: Float>(radians: T) -> T {
    sin_cos(radians).1
}

/// The tangent. See [`sin_cos`].
#[inline(always)]
pub fn tan<T: Float>(radians: T) -> T {
    let (sine, cosine) = sin_cos(radians);
    sine / cosine
}

/// Whether `y` is the longer of the two, the length of the longer, and the shorter over that.
#[inline(always)]
fn slope_of<T: Float>(x: T, y: T) -> (bool, T, T) {
    let is_steep = y.abs() > x.abs();
    let (short, long) = (select(is_steep, x.abs(), y.abs()), select(is_steep, y.abs(), x.abs()));
    // Two zeros or two infinities have no quotient.
    let of_equals = select(long > T::of(0.0), T::of(1.0), T::of(0.0));
    (is_steep, long, select(short == long, of_equals, short / long))
}

/// The angle of the point (`x`, `y`) in radians, from -π to π.
#[inline(always)]
pub fn atan2<T: Float>(y: T, x: T) -> T {
    let (is_steep, _, slope) = slope_of(x, y);
    let is_near_diagonal = slope > T::of(SQRT_2 - 1.0);
    let rest = select(is_near_diagonal, (slope - T::of(1.0)) / (slope + T::of(1.0)), slope);
    let angle = rest - rest * rest * rest * ATAN.at(rest * rest);
    let angle = select(is_near_diagonal, T::of(FRAC_PI_4) + angle, angle);
    let angle = select(is_steep, T::of(FRAC_PI_2) - angle, angle);
    select(x.is_negative(), T::of(PI) - angle, angle).copysign(y)
}

/// The angle in radians with this tangent.
#[inline(always)]
pub fn atan<T: Float>(x: T) -> T {
    atan2(x, T::of(1.0))
}

/// The angle in radians with this sine.
#[inline(always)]
pub fn asin<T: Float>(x: T) -> T {
    atan2(x, sqrt((T::of(1.0) - x) * (T::of(1.0) + x)))
}

/// The angle in radians with this cosine.
#[inline(always)]
pub fn acos<T: Float>(x: T) -> T {
    atan2(sqrt((T::of(1.0) - x) * (T::of(1.0) + x)), x)
}

/// The hyperbolic tangent.
#[inline(always)]
pub fn tanh<T: Float>(x: T) -> T {
    let exponent = T::of(-2.0) * x.abs();
    let excess =
        select(exponent > T::of(-0.5 * LN_2), exp_m1_near_zero(exponent), exp(exponent) - T::of(1.0));
    (excess / (T::of(2.0) + excess)).copysign(x)
}
