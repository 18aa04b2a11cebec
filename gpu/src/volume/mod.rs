//! The volume kernels, and the arithmetic that they share with the CPU backend.

mod voxel;

pub use voxel::VoxelType;
