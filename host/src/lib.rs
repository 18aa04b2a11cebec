//! Bead tracking and volume operations on CPU and GPU.

#![warn(clippy::print_stdout, clippy::print_stderr, clippy::exit)]

mod device;
mod driver;
mod error;
#[cfg(feature = "io")]
pub mod io;
pub mod tracking;
pub mod volume;

pub use device::{Device, DeviceChoice, DeviceInfo, Event, KernelLaunch, Pending, PinnedBuffer, Stream};
pub use error::{Error, ErrorKind, Result};
