//! Voxel types that are known only at run time.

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

/// The real part and the imaginary part.
pub type Complex = [f32; 2];
