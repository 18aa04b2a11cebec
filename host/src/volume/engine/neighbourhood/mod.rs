//! The tuned filters that reach too far for a stencil.

mod binning;
mod blur;
mod distance;
mod median;
mod sweep;

pub use binning::block_means;
pub use blur::Convolution;
pub(super) use blur::convolve_on_cpu;
pub use distance::soften_around;
pub use median::median;
