//! Reading a volume between its voxels.

pub mod resample;
pub mod spline;
pub mod staged;
pub mod texture;
