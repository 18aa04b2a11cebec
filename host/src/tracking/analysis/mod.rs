//! Before and after tracking: finding beads, subtracting drift, and measuring noise.

mod allan;
mod drift;
mod finder;
mod image;
mod parting;
mod row_use;
mod series;
mod spectrum;
mod symmetry;
mod votes;

pub use allan::{AllanPoint, allan_deviation};
pub use drift::{Drift, drift_by_frame};
pub use finder::{BeadFinder, FoundBead};
pub use row_use::RowUse;
pub use spectrum::{PowerSpectrum, power_spectrum};
