//! Volumes on the CPU or a GPU, and operations on them.
//!
//! | For | Use |
//! |---|---|
//! | Storage, views, transfers, arithmetic, statistics, padding | [`Volume`] |
//! | Many boxes of one shape | [`Stack`] |
//! | Rotation, resampling, projection | [`Transform`], with a [`Resampler`] or a [`Texture`] |
//! | Smoothing in space | [`GaussianBlur`] and [`MedianFilter`] |
//! | Masks | [`Mask`] |
//! | Another voxel size | [`FourierResizer`] and [`Binning`] |
//! | Fourier transforms and filters | [`Fft`] and [`Filter`] |
//! | Resolution | [`ShellCorrelator`] |
//! | Alignment | [`Correlator`] for shifts, and [`Aligner`] for rotations too |
//! | Denoising | [`AdaptiveFilter`] |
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

mod access;
mod adaptive;
mod align;
mod arithmetic;
mod array;
mod binning;
mod blur;
#[cfg(feature = "cust")]
mod cust;
mod engine;
mod fourier;
mod mask;
mod measure;
mod median;
#[cfg(feature = "ndarray")]
mod ndarray_views;
mod padding;
mod region;
mod resampler;
mod stack;
mod texture;
mod transfer;
mod transform;
mod views;
mod voxel;

pub use access::{Access, Borrowed, BorrowedMut, Boxes, BoxesMut, Owned, Writable};
pub use adaptive::{AdaptiveFilter, AdaptivePlan, Blend, Thresholds};
pub use align::{Aligner, Alignment};
pub use arithmetic::{ComplexPart, Operand, Sigmoid};
pub use array::{Volume, VolumeView, VolumeViewMut};
pub use beadvox_gpu::volume::peak::Refinement;
pub use beadvox_gpu::volume::voxel::VoxelType;
pub use binning::Binning;
pub use blur::GaussianBlur;
pub use fourier::{Correlator, Fft, Filter, FourierResizer, FscCurve, ShellCorrelator};
pub use mask::Mask;
pub use measure::{Comparison, Peak, PeakSearch, Statistics};
pub use median::MedianFilter;
pub use num_complex::Complex32;
pub use padding::{Border, Padding};
pub use region::{MAX_AXIS_LENGTH, MAX_VOXELS};
pub use resampler::Resampler;
pub use stack::Stack;
pub use texture::{Interpolation, Texture};
pub use transform::{Centre, Transform};
pub use voxel::{Accepts, Real, Scalar, Voxel};
