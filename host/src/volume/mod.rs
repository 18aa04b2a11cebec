//! Volumes on the CPU or a GPU, and operations on them.
//!
//! Shapes, positions, spacings and directions are always in (z, y, x) order, with x fastest in memory.

mod access;
mod array;
mod region;
mod transfer;
mod views;
mod voxel;

pub use access::{Access, Borrowed, BorrowedMut, Owned, Writable};
pub use array::{Volume, VolumeView, VolumeViewMut};
pub use beadvox_gpu::volume::VoxelType;
pub use num_complex::Complex32;
pub use region::{MAX_AXIS_LENGTH, MAX_VOXELS};
pub use voxel::{Real, Scalar, Voxel};
