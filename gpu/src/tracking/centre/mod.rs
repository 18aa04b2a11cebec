//! x and y: from a start, through fits of the rings about it, to what the pattern there is like.

pub mod classic;
pub(super) mod defects;
pub(super) mod fit;
pub mod gaussian;
pub(super) mod iteration;
pub mod rings;
pub(super) mod shape;
pub mod start;
