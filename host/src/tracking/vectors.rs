//! What the loops over vectors of `f32` have in common.

use fearless_simd::prelude::*;

/// Values in the widest vector.
pub(super) const LANES: usize = 16;

/// Values that start on a cache line.
#[derive(Clone, Default)]
pub(super) struct AlignedValues(Vec<CacheLine>);

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct CacheLine([f32; LANES]);

// SAFETY: sixteen floats fill the 64 bytes, and all zeros is a value.
unsafe impl bytemuck::Zeroable for CacheLine {}
// SAFETY: there is no padding, and every bit pattern is a value.
unsafe impl bytemuck::Pod for CacheLine {}

impl AlignedValues {
    pub fn zeroed(len: usize) -> Self {
        Self(vec![CacheLine([0.0; LANES]); len.div_ceil(LANES)])
    }
}

impl std::ops::Deref for AlignedValues {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl std::ops::DerefMut for AlignedValues {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

#[inline(always)]
pub(super) fn add_scaled(sums: &mut [f32], values: &[f32], factor: f32) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

/// The vector that starts at `values[start]`.
#[inline(always)]
pub(super) fn vector_at<S: Simd, V: SimdBase<S, Element = f32>>(simd: S, values: &[f32], start: usize) -> V {
    V::from_slice(simd, &values[start..start + V::LEN])
}

/// `first`, `first + 1` and so on.
#[inline(always)]
pub(super) fn counting_from<S: Simd, V: SimdFloat<S, Element = f32>>(simd: S, first: f32) -> V {
    const COUNT: [f32; LANES] = [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];
    vector_at::<S, V>(simd, &COUNT, 0) + V::splat(simd, first)
}
