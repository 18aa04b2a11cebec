//! Bead tracking for magnetic tweezers, and volume operations for cryo-EM and CT, on CPU and GPU.
//!
//! Everything runs on a [`Device`]: the CPU, or an NVIDIA GPU if the machine has one.
//!
//! | To | Start at |
//! |---|---|
//! | Find x, y and z of beads in camera frames | [`tracking::Tracker`] |
//! | Run an experiment with a camera: follow beads, take out drift, write a trace | [`run::Acquisition`] |
//! | Turn a recording into a trace | `run::Run`, under the feature `io` |
//! | Measure, transform and filter 3D arrays | [`volume::Volume`] |
//! | Read and write recordings, traces, Z tables and volumes | `io`, under the feature of that name |
//! | Write a kernel of your own, for the CPU and the GPU | [`portable`] |
//! | Launch one that needs shared memory or warps | [`KernelLaunch`] |
//!
//! Every failure is an [`Error`] that names its cause. The library never prints or exits, and its only global state
//! is the loaded driver and one default pool of threads. The manual is in the package's folder `docs`.

#![warn(clippy::print_stdout, clippy::print_stderr, clippy::exit)]

// The program names the library as any other program does.
#[cfg(feature = "cli")]
extern crate self as beadvox;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod device;
mod driver;
mod error;
#[doc(hidden)]
pub mod for_bindings;
#[cfg(feature = "io")]
pub mod io;
// The unit tests link a second copy of the library, which brings these functions.
#[cfg(all(windows, target_env = "gnu", not(test)))]
mod mingw;
pub mod portable;
pub mod run;
pub mod tracking;
#[cfg_attr(not(feature = "io"), allow(dead_code))]
mod unit;
pub mod volume;
mod warning;

pub use device::{
    Device, DeviceChoice, DeviceChooser, DeviceInfo, Effort, Event, KernelLaunch, Pending, PinnedBuffer,
    Stream, Workload,
};
pub use error::{Error, ErrorKind, Result};
pub use warning::{Warning, WarningKind};

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/portable-kernels.md")]
#[doc = include_str!("../../docs/volumes.md")]
struct Manual;
