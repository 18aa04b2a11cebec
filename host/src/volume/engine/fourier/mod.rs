//! Fourier transforms, and what is worked out while a spectrum is at hand.

mod axis_terms;
mod cpu;
mod line_filter;
mod shells;
mod transformer;

pub use line_filter::LineFilters;
pub use shells::ShellSummer;
pub use transformer::{Axes, Transformer, fast_complex_length, fast_length};
