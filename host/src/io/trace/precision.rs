//! How finely a column's numbers are kept, as text and in binary.

use std::io::Write;

/// Smaller numbers with significant digits are written with an exponent.
const LEAST_WITHOUT_EXPONENT: f64 = 1e-2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Precision {
    Decimals(usize),
    /// For a unit of any size: so many significant digits, or more if it takes more to have `least_decimals`.
    Digits {
        significant: usize,
        least_decimals: usize,
    },
    /// All that an `f32` holds.
    Single,
    /// All that an `f64` holds.
    Exact,
}

impl Precision {
    /// The decimals to which `number` is rounded, if it is.
    #[inline]
    pub fn decimals(self, number: f64) -> Option<usize> {
        match self {
            Self::Decimals(decimals) => Some(decimals),
            Self::Digits { significant, least_decimals } => {
                Some(((significant as i32 - 1 - decade(number)).max(1) as usize).max(least_decimals))
            }
            Self::Single | Self::Exact => None,
        }
    }

    #[inline]
    pub fn append(self, number: f64, text: &mut Vec<u8>) {
        if number.is_nan() {
            return text.extend_from_slice(b"nan");
        }
        let is_tiny = number != 0.0 && number.abs() < LEAST_WITHOUT_EXPONENT;
        match (self, self.decimals(number)) {
            (Self::Digits { .. }, Some(decimals)) if is_tiny => {
                write!(text, "{number:.*e}", decimals.saturating_add_signed(decade(number) as isize))
            }
            (_, Some(decimals)) => return append_fixed(number, decimals, text),
            (Self::Single, None) => write!(text, "{:?}", number as f32),
            (_, None) => write!(text, "{number:?}"),
        }
        .expect("a vector takes any text");
    }

    /// `number` at a multiple of a power of two that is finer than its last decimal. It then gives the same text
    /// when it came from one, and ends in bytes of zero, which compress.
    #[inline]
    pub fn rounded_in_binary(self, number: f64) -> f64 {
        let Some(decimals) = self.decimals(number) else { return number };
        let bits = (decimals as f64 * std::f64::consts::LOG2_10) as i32 + 1;
        // `powi` takes longer than all the rest.
        let scale = 1_u64.checked_shl(bits as u32).map_or_else(|| 2_f64.powi(bits), |scale| scale as f64);
        Some((number * scale).round() / scale).filter(|rounded| rounded.is_finite()).unwrap_or(number)
    }
}

/// The exponent of a number in scientific notation.
#[inline]
fn decade(number: f64) -> i32 {
    match number.abs() {
        size if size > 0.0 && size < 1.0 => size.log10().floor() as i32,
        size => (size as u64).max(1).ilog10() as i32,
    }
}

/// Several times faster than `write!`.
#[inline]
fn append_fixed(number: f64, decimals: usize, text: &mut Vec<u8>) {
    const MOST_DIGITS: usize = 18;
    let scaled = number.abs() * 10_u64.pow(decimals.min(MOST_DIGITS) as u32) as f64 + 0.5;
    if scaled >= 10_u64.pow(MOST_DIGITS as u32) as f64 || decimals > MOST_DIGITS {
        return write!(text, "{number:e}").expect("a vector takes any text");
    }
    let mut letters = [0; MOST_DIGITS + 3];
    let mut start = letters.len();
    let mut prepend = |letter| {
        start -= 1;
        letters[start] = letter;
    };
    let mut rest = scaled as u64;
    for place in 0.. {
        prepend(b'0' + (rest % 10) as u8);
        rest /= 10;
        if place + 1 == decimals {
            prepend(b'.');
        } else if place >= decimals && rest == 0 {
            break;
        }
    }
    if number < 0.0 && scaled >= 1.0 {
        prepend(b'-');
    }
    text.extend_from_slice(&letters[start..]);
}
