//! Radial profiles, test images and the bead finder, as qtrk defines them.

mod drawing;
mod example_search;
mod exports;
mod image;
mod rays;

pub use image::Image;
pub use rays::{RayGrid, best_plane, normalise_profile};
