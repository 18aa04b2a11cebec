//! Voxel types that are known only at run time, and the three types in which arithmetic on them is done.

use bytemuck::Pod;

use super::layout::{Run, Typed, load_quad, store_quad};
use crate::Thread;

/// A type of voxel on which beadvox computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u32)]
pub enum VoxelType {
    /// `u8`.
    U8,
    /// `i8`.
    I8,
    /// `u16`.
    U16,
    /// `i16`.
    I16,
    /// `u32`.
    U32,
    /// `i32`.
    I32,
    /// `f32`.
    F32,
    /// `f64`.
    F64,
    /// Two `f32`: the real part, then the imaginary part.
    Complex32,
}

impl VoxelType {
    /// The size of one voxel.
    #[inline(always)]
    pub const fn size_bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::F64 | Self::Complex32 => 8,
        }
    }
}

/// Evaluates an expression with `$alias` naming the Rust type of a real [`VoxelType`].
#[doc(hidden)]
#[macro_export]
macro_rules! with_real_type {
    ($voxel_type:expr, $alias:ident => $body:expr) => {
        $crate::with_real_type!(@match $voxel_type, $alias, $body, U8 u8 I8 i8 U16 u16 I16 i16 U32 u32 I32 i32 F32 f32)
    };
    (@match $voxel_type:expr, $alias:ident, $body:expr, $($name:ident $type:ident)+) => {
        match $voxel_type {
            $($crate::volume::voxel::VoxelType::$name => { type $alias = $type; $body })+
            _ => { type $alias = f64; #[allow(clippy::useless_conversion)] let result = $body; result }
        }
    };
}

/// A real voxel type.
pub trait FromF64: Pod + Into<f64> {
    /// The nearest value, with ties to even. Integers saturate, and take NaN as zero.
    fn nearest(value: f64) -> Self;
}

macro_rules! integers {
    ($($type:ty),+) => {$(
        impl FromF64 for $type {
            #[inline(always)]
            fn nearest(value: f64) -> Self {
                /// Adding it leaves the rounded integer in the low bits.
                const ROUNDER: f64 = (3u64 << 51) as f64;
                let value = if value.is_nan() { 0.0 } else { value };
                (value.clamp(Self::MIN.into(), Self::MAX.into()) + ROUNDER).to_bits() as Self
            }
        }
    )+};
}

integers!(u8, i8, u16, i16, u32, i32);

impl FromF64 for f32 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl FromF64 for f64 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }
}

/// The real part and the imaginary part.
pub type Complex = [f32; 2];

/// A type in which kernels compute: `f32` for `f32` voxels, `f64` for any real ones, and [`Complex`] for
/// complex and `f32` ones.
pub trait Working: Pod {
    /// # Safety
    /// The run lies in the volume, whose type suits this one, and nothing is writing it.
    unsafe fn load(thread: impl Thread, from: Typed, run: Run) -> [Self; 4];
    /// # Safety
    /// The run lies in the volume, whose type suits this one, and no other thread is using it.
    unsafe fn store(thread: impl Thread, to: Typed, run: Run, quad: [Self; 4]);
}

impl Working for f32 {
    #[inline(always)]
    unsafe fn load(thread: impl Thread, from: Typed, run: Run) -> [Self; 4] {
        // SAFETY: passed on to the caller.
        unsafe { load_quad(thread, from.rows.at(run, 4), run.len) }
    }

    #[inline(always)]
    unsafe fn store(thread: impl Thread, to: Typed, run: Run, quad: [Self; 4]) {
        // SAFETY: passed on to the caller.
        unsafe { store_quad(thread, to.rows.at(run, 4), run.len, quad) }
    }
}

impl Working for f64 {
    #[inline(always)]
    unsafe fn load(thread: impl Thread, from: Typed, run: Run) -> [Self; 4] {
        let address = from.at(run);
        // SAFETY: passed on to the caller.
        with_real_type!(from.voxel_type, T => unsafe { load_quad::<T>(thread, address, run.len) }.map(f64::from))
    }

    #[inline(always)]
    unsafe fn store(thread: impl Thread, to: Typed, run: Run, quad: [Self; 4]) {
        let address = to.at(run);
        // SAFETY: passed on to the caller.
        with_real_type!(to.voxel_type, T => unsafe { store_quad(thread, address, run.len, quad.map(T::nearest)) })
    }
}

impl Working for Complex {
    #[inline(always)]
    unsafe fn load(thread: impl Thread, from: Typed, run: Run) -> [Self; 4] {
        // SAFETY: passed on to the caller.
        unsafe {
            match from.voxel_type {
                VoxelType::F32 => f32::load(thread, from, run).map(|real| [real, 0.0]),
                _ => load_quad(thread, from.rows.at(run, 8), run.len),
            }
        }
    }

    #[inline(always)]
    unsafe fn store(thread: impl Thread, to: Typed, run: Run, quad: [Self; 4]) {
        // SAFETY: passed on to the caller.
        unsafe {
            match to.voxel_type {
                VoxelType::F32 => f32::store(thread, to, run, quad.map(|[real, _]| real)),
                _ => store_quad(thread, to.rows.at(run, 8), run.len, quad),
            }
        }
    }
}
