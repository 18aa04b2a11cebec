//! Bead tracking for magnetic tweezers, and volume operations for cryo-EM and CT, on CPU and GPU.
//!
//! Everything runs on a [`Device`]: the CPU, or an NVIDIA GPU if the machine has one.
//!
//! | To | Start at |
//! |---|---|
//! | Find x, y and z of beads in camera frames | [`tracking::Tracker`] |
//! | Keep up with a camera | [`tracking::Pipeline`] |
//! | Measure, transform and filter 3D arrays | [`volume::Volume`] |
//! | Read and write recordings, traces, Z tables and volumes | `io`, under the feature of that name |
//! | Run a kernel of your own | [`KernelLaunch`] |
//!
//! Every failure is an [`Error`] that names its cause. The library never prints or exits, and its only global state
//! is the loaded driver and one default pool of threads. The manual is in the package's folder `docs`.

#![warn(clippy::print_stdout, clippy::print_stderr, clippy::exit)]

mod device;
mod driver;
mod error;
#[cfg(feature = "io")]
pub mod io;
pub mod tracking;
#[cfg_attr(not(feature = "io"), allow(dead_code))]
mod unit;
pub mod volume;

pub use device::{Device, DeviceChoice, DeviceInfo, Event, KernelLaunch, Pending, PinnedBuffer, Stream};
pub use error::{Error, ErrorKind, Result};

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
