//! Filters that reach too far for a stencil.

pub mod binning;
pub mod blur;
pub mod distance;
pub mod median;
pub mod sweep;
