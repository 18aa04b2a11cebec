//! Work on spectra.

pub mod butterfly;
pub mod filter;
pub mod line_fft;
pub mod line_filter;
pub mod phases;
pub mod resize;
pub mod shells;
