//! Fourier transforms, filters and correlation.

mod correlator;
mod cpu;
mod fft;
mod filter;
mod transformer;

pub use correlator::Correlator;
pub use fft::Fft;
pub use filter::Filter;
pub(super) use transformer::{Transformer, fast_length};
