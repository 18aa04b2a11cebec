//! Volumes on the CPU or a GPU, and operations on them.
//!
//! | For | Use |
//! |---|---|
//! | Storage, views, transfers, arithmetic, statistics, padding | [`Volume`] |
//! | Spacing, origin and orientation | [`Placement`] |
//! | Many boxes of one shape | [`Stack`] |
//! | Rotation, resampling, projection | [`Transform`], with a [`Resampler`] or a [`Texture`] |
//! | Smoothing in space | [`GaussianBlur`] and [`MedianFilter`] |
//! | Masks | [`Mask`] |
//! | Another voxel size | [`FourierResizer`] and [`Binning`] |
//! | Fourier transforms and filters | [`Fft`] and [`Filter`] |
//! | Resolution and B factor | [`ShellCorrelator`] |
//! | Alignment | [`Correlator`] for shifts, and [`Aligner`] for rotations too |
//! | Denoising | [`AdaptiveFilter`] |
//! | Anything else | A [portable kernel](crate::portable) of your own |
//!
//! Shapes, positions, spacings and directions are always in (z, y, x) order, with x fastest in memory.
//! Arithmetic and sums propagate NaN, and searches for a minimum, a maximum or a peak skip it.
//!
//! ```
//! use beadvox::volume::Volume;
//! use beadvox::{Device, DeviceChoice};
//!
//! let mut volume = Volume::<f32>::zeros(&Device::open(DeviceChoice::Auto)?, [8, 8, 8])?;
//! volume.view_box_mut([2, 3, 4], [2, 2, 2])?.fill(1.0)?;
//! volume.multiply(3.0)?;
//! let statistics = volume.statistics()?;
//! assert_eq!((statistics.sum, statistics.max_position), (24.0, [2, 3, 4]));
//! # Ok::<(), beadvox::Error>(())
//! ```

#![deny(unsafe_code)]

mod access;
mod adaptive;
mod align;
mod array;
pub(crate) mod engine;
mod fourier;
mod operations;
mod placement;
mod sampling;
mod stack;
mod voxel;

pub use crate::unit::LengthUnit;
pub use access::{Access, Borrowed, BorrowedMut, Boxes, BoxesMut, Owned, Writable};
pub use adaptive::{AdaptiveFilter, AdaptivePlan, Blend, Thresholds};
pub use align::{Aligner, Alignment};
pub use array::{Volume, VolumeView, VolumeViewMut};
pub use beadvox_gpu::volume::measure::peak::Refinement;
pub use beadvox_gpu::volume::voxel::VoxelType;
pub use engine::{MAX_AXIS_LENGTH, MAX_VOXELS};
pub use fourier::{
    Correlator, Faces, Fft, Filter, FourierResizer, FscCurve, MaskedFsc, PowerSpectrum, ShellCorrelator,
};
pub use num_complex::Complex32;
pub use operations::{
    Binning, Border, Comparison, ComplexPart, GaussianBlur, Mask, MedianFilter, Operand, Padding, Peak,
    PeakSearch, Sigmoid, Statistics,
};
pub use placement::Placement;
#[cfg(feature = "cli")]
pub(crate) use placement::SPACING_TOLERANCE;
pub use sampling::{Centre, Interpolation, Resampler, Texture, Transform};
pub use stack::Stack;
pub use voxel::{Accepts, Real, Scalar, Voxel};
