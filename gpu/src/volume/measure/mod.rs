//! The built-in reductions and histograms.

pub mod any_volume;
pub mod distribution;
pub mod edge;
pub mod faces;
pub mod labels;
pub mod peak;
pub mod statistics;
