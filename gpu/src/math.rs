//! Arithmetic that `core` lacks. On the GPU each function is one instruction or a few, and some are rough. Portable
//! kernels take [`portable::math`](crate::portable::math) instead.

/// Defines functions that use `hardware` on the GPU and the given body elsewhere.
macro_rules! portable {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),+) -> $result:ty $on_host:block)+) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name($($argument: $type),+) -> $result {
            #[cfg(target_arch = "nvptx64")]
            { crate::hardware::$name($($argument),+) }
            #[cfg(not(target_arch = "nvptx64"))]
            $on_host
        }
    )+};
}

portable! {
    /// `a * b + c` with one rounding. rustc never fuses these by itself.
    fn fma(a: f32, b: f32, c: f32) -> f32 { a.mul_add(b, c) }
    /// The largest whole number not above `x`.
    fn floor(x: f32) -> f32 { x.floor() }
    /// [`fma`] for `f64`.
    fn fma_f64(a: f64, b: f64, c: f64) -> f64 { a.mul_add(b, c) }
    /// [`floor`] for `f64`.
    fn floor_f64(x: f64) -> f64 { x.floor() }
    /// The correctly rounded square root.
    fn sqrt(x: f32) -> f32 { x.sqrt() }
    /// The correctly rounded square root of an `f64`.
    fn sqrt_f64(x: f64) -> f64 { x.sqrt() }
    /// The square root, within two units in the last place.
    fn fast_sqrt(x: f32) -> f32 { x.sqrt() }
    /// `1 / x`, within one unit in the last place.
    fn fast_recip(x: f32) -> f32 { x.recip() }
    /// `1 / sqrt(x)`, within two units in the last place.
    fn fast_rsqrt(x: f32) -> f32 { x.sqrt().recip() }
    /// `2^x`, within two units in the last place.
    fn exp2(x: f32) -> f32 { x.exp2() }
    /// The logarithm to base 2, with an absolute error of about 2⁻²² near 1.
    fn log2(x: f32) -> f32 { x.log2() }
    /// The sine, with an absolute error of about 2⁻²¹ between -π and π.
    fn sin(x: f32) -> f32 { x.sin() }
    /// The cosine, with an absolute error of about 2⁻²¹ between -π and π.
    fn cos(x: f32) -> f32 { x.cos() }
    /// `a + b`, rounded toward minus infinity.
    fn add_rounding_down(a: f32, b: f32) -> f32 {
        let nearest = a + b;
        let b_part = nearest - a;
        let rounding_error = (a - (nearest - b_part)) + (b - b_part);
        if rounding_error < 0.0 { nearest.next_down() } else { nearest }
    }
    /// Four of the eight bytes of `low` and `high`: nibble `i` of `selector`, from 0 to 7, picks byte `i`.
    fn pick_bytes(low: u32, high: u32, selector: u32) -> u32 {
        let bytes = (u64::from(high) << 32 | u64::from(low)).to_le_bytes();
        u32::from_le_bytes([0, 4, 8, 12].map(|shift| bytes[(selector >> shift & 7) as usize]))
    }
    /// `a * b + c`, wrapping. On the GPU the compiler leaves it whole, which keeps addresses cheap.
    fn multiply_add(a: u32, b: u32, c: u32) -> u32 { a.wrapping_mul(b).wrapping_add(c) }
    /// `sum` plus the dot product of two signed 16-bit halves with the two lowest bytes of `bytes`, wrapping.
    fn dot_halves(halves: u32, bytes: u32, sum: u32) -> u32 {
        let product = |half: u32, byte: u32| (i32::from(half as i16) * i32::from(byte as u8)) as u32;
        sum.wrapping_add(product(halves, bytes)).wrapping_add(product(halves >> 16, bytes >> 8))
    }
    /// `sum` plus the dot product of the four bytes of `a` with those of `b`.
    fn dot_bytes(a: u32, b: u32, sum: u32) -> u32 {
        let products = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
        products.fold(sum, |sum, (a, b)| sum.wrapping_add(u32::from(a) * u32::from(b)))
    }
}

/// `e^x`.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    exp2(x * core::f32::consts::LOG2_E)
}

/// The natural logarithm.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    log2(x) * core::f32::consts::LN_2
}

/// The value a `fraction` of the way from `from` to `to`.
#[inline(always)]
pub fn lerp(from: f32, to: f32, fraction: f32) -> f32 {
    fma(to - from, fraction, from)
}

/// `value`, kept within `most` of zero. NaN stays NaN.
#[inline(always)]
pub fn limit(value: f32, most: f32) -> f32 {
    let value = if value > most { most } else { value };
    if value < -most { -most } else { value }
}

/// `value`, kept between `low` and `high`. NaN becomes `low`.
#[inline(always)]
pub(crate) fn between(value: f32, low: f32, high: f32) -> f32 {
    value.max(low).min(high)
}

/// Whether `value` is above `most`, or either is NaN.
#[inline(always)]
pub(crate) fn may_exceed(value: f32, most: f32) -> bool {
    value.partial_cmp(&most).is_none_or(core::cmp::Ordering::is_gt)
}
