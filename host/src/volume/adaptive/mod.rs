//! The anisotropic adaptive filter of Knutsson and Granlund, written once for every device.

mod plan;
mod settings;
mod stages;
mod thresholds;
mod tiling;

pub use plan::AdaptivePlan;
pub use settings::{AdaptiveFilter, Blend};
pub use thresholds::Thresholds;
