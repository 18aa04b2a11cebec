//! Fourier transforms, filters and correlation.

mod correlator;
mod fft;
mod filter;
mod resizer;
mod shell_correlation;

pub use correlator::Correlator;
pub use fft::Fft;
pub use filter::Filter;
pub use resizer::FourierResizer;
pub use shell_correlation::{FscCurve, ShellCorrelator};
