//! Keeping hold of beads from frame to frame.

pub(super) mod following;
pub(super) mod lookahead;
pub(super) mod lost_beads;
