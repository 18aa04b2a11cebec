//! The memory of volumes: who owns it, how it is cut up, and how it is copied.

mod array;
#[cfg(feature = "cust")]
mod cust;
mod foreign;
mod layout;
#[cfg(feature = "ndarray")]
mod ndarray_views;
mod transfer;

pub use array::{AnyNumber, Array, Lent, Source, Storage, Target};
pub use layout::{Layout, MAX_AXIS_LENGTH, MAX_VOXELS, checked_voxel_count};
pub use transfer::copy;
pub(super) use transfer::copy_layouts;
