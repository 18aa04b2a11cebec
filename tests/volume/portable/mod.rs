//! Portable kernels from another package, against plain loops.

pub mod kinds;
mod math;
pub mod refusals;

pub use math::every_device_gives_the_same_bits;
