//! The beads of a run: finding them, telling which is which, following them, and their drift.

mod finding;
mod follower;
mod identity;
mod references;

#[cfg(feature = "io")]
pub(crate) use finding::find_beads_on;
pub use finding::{Finding, find_beads};
pub(super) use follower::Follower;
#[cfg(feature = "io")]
pub(super) use identity::{SAME_PLACE_SHARE, match_field};
pub(super) use references::References;
