//! Histograms of the values, and of their digits.

use crate::portable::drivers::channel::Converted;
use crate::portable::{Histogram, Index, builtin_kernels};

/// The bits of a digit of `key_of`.
pub const DIGIT_BITS: u32 = 12;

/// A number that is ordered as the values are.
#[inline(always)]
fn key_of(value: f64) -> u64 {
    if value.is_sign_negative() { value.to_bits().wrapping_neg() } else { value.to_bits() | 1 << 63 }
}

/// The value with a key. The bits that a narrow type leaves zero are zero in its keys too.
pub fn value_of(key: u64) -> f64 {
    f64::from_bits(if key >> 63 == 0 { key.wrapping_neg() } else { key ^ 1 << 63 })
}

builtin_kernels! {
    /// Counts the values in bins of equal width, as `numpy.histogram` does.
    pub struct EqualBins {
        pub low: f64,
        pub high: f64,
        pub bins: u32,
    }

    impl Histogram for EqualBins {
        type Input = Converted<f64>;
        type Weight = u32;

        fn bin(&self, _: Index, Converted(value): Converted<f64>) -> Option<(u32, u32)> {
            let (width, last) = ((self.high - self.low) / f64::from(self.bins), self.bins - 1);
            let start_of = |bin: u32| self.low + f64::from(bin) * width;
            // Rounding can put a value on an edge into the wrong bin.
            let guess = (((value - self.low) * (1.0 / width)) as u32).min(last);
            let bin = guess.saturating_sub((value < start_of(guess)).into()) + u32::from(value >= start_of(guess + 1));
            (value >= self.low && value <= self.high).then_some((bin.min(last), 1))
        }
    }

    /// Counts one digit of the keys that have the given higher ones. NaN has no key.
    pub struct NextDigit {
        pub known_digits: u64,
        pub known_mask: u64,
        pub shift: u32,
    }

    impl Histogram for NextDigit {
        type Input = Converted<f64>;
        type Weight = u32;

        fn bin(&self, _: Index, Converted(value): Converted<f64>) -> Option<(u32, u32)> {
            let key = key_of(value);
            let digit = ((key & !self.known_mask) >> self.shift) as u32;
            (!value.is_nan() && key & self.known_mask == self.known_digits).then_some((digit, 1))
        }
    }
}
