//! Reading a volume between its voxels.

mod gather_trial;
mod resample;
mod spline;
mod staged;

pub use resample::Sampler;
pub use spline::Prefilter;
pub use staged::Staging;
