//! The operations that need no Fourier transform and no interpolation.

mod arithmetic;
mod binning;
mod blur;
mod distribution;
mod mask;
mod measure;
mod median;
mod padding;

pub use arithmetic::{ComplexPart, Operand, Sigmoid};
pub use binning::Binning;
pub use blur::GaussianBlur;
pub use mask::Mask;
pub use measure::{Comparison, Peak, PeakSearch, Statistics};
pub(super) use measure::{statistics, wrapped_peaks};
pub use median::MedianFilter;
pub use padding::{Border, Padding};
