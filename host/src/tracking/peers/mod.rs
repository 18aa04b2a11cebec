//! Radial profiles, Z tables and test images as other trackers define them.
//!
//! Programs that were written for qtrk or MagTrack exchange such profiles with their tracker, and their users have
//! tables of them on disk. The bindings serve those programs from here. New code needs none of it: a
//! [`Tracker`](super::Tracker) with its own [`ZTable`](super::ZTable) is faster and more precise.

mod bins;
mod drawing;
mod example_search;
mod image;
mod rays;

pub use bins::{BinnedTable, binned_profiles};
pub use drawing::{
    add_gaussian_noise, add_shot_noise, blend_planes, draw_gaussian_spot, draw_profile, stretch_to_unit_range,
};
pub use image::Image;
pub use rays::{RayGrid, best_plane, normalise_profile, table_centre_tracker};
