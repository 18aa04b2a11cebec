//! z: from the radial profile, and then from the bead's whole images.

pub(super) mod classic_depth;
pub mod depth;
pub mod image_equations;
pub(super) mod image_fit;
pub mod image_model;
pub mod mismatch;
pub(super) mod peak;
