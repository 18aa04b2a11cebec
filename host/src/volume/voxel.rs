//! What a volume can hold.

use bytemuck::Pod;

use super::access::sealed::Sealed;
use super::{Complex32, VoxelType};

/// Any plain data of up to 64 bytes, such as `f32` or `[u8; 3]`. It can be stored, copied, filled and shifted.
pub trait Voxel: Pod + Send + Sync {}

impl<T: Pod + Send + Sync> Voxel for T {}

/// A number on which beadvox computes: a [`Real`] or [`Complex32`].
pub trait Scalar: Voxel + Sealed {
    /// The type as a value.
    const TYPE: VoxelType;
}

/// `u8`, `i8`, `u16`, `i16`, `u32`, `i32`, `f32` or `f64`.
pub trait Real: Scalar + Into<f64> {}

macro_rules! reals {
    ($($type:ty = $name:ident),+) => {$(
        impl Sealed for $type {}
        impl Real for $type {}
        impl Scalar for $type {
            const TYPE: VoxelType = VoxelType::$name;
        }
    )+};
}

reals!(u8 = U8, i8 = I8, u16 = U16, i16 = I16, u32 = U32, i32 = I32, f32 = F32, f64 = F64);

impl Sealed for Complex32 {}
impl Scalar for Complex32 {
    const TYPE: VoxelType = VoxelType::Complex32;
}

/// Says that a volume of this type can take values from one of `U`: a real one from any real one, and a complex
/// one from a complex or an `f32` one.
pub trait Accepts<U: Scalar>: Scalar + sealed::Accepts<U> {}

impl<T: Scalar + sealed::Accepts<U>, U: Scalar> Accepts<U> for T {}

mod sealed {
    pub trait Accepts<U> {}

    impl<T: super::Real, U: super::Real> Accepts<U> for T {}
    impl Accepts<f32> for super::Complex32 {}
    impl Accepts<super::Complex32> for super::Complex32 {}
}
