//! Fourier transforms, filters and correlation.

mod correlator;
mod curves;
mod faces;
mod fft;
mod filter;
mod resizer;
mod shell_correlation;

pub use correlator::Correlator;
pub use curves::{FscCurve, MaskedFsc, PowerSpectrum};
pub use faces::Faces;
pub use fft::Fft;
pub use filter::Filter;
pub use resizer::FourierResizer;
pub use shell_correlation::ShellCorrelator;
