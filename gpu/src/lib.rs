//! The GPU kernels of beadvox, and the views and primitives they are built from.
//!
//! Most kernels are best written as [`portable`] ones, which are safe and also run on the CPU.
//!
//! One that needs shared memory or warps is a function generic over [`Thread`]. Compiled for `nvptx64-nvidia-cuda` it runs on the GPU;
//! compiled for the host, the same source runs under beadvox's emulator, which checks every access.
//! [`kernel!`] declares one.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx, stdarch_nvptx, asm_experimental_arch, core_intrinsics))]
#![cfg_attr(target_arch = "nvptx64", allow(internal_features))]

#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

pub mod block;
#[cfg(all(feature = "build", not(target_arch = "nvptx64")))]
pub mod build;
#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
pub mod hardware;
mod kernel;
mod macros;
pub mod math;
mod memory;
pub mod portable;
#[doc(hidden)]
pub mod selftest;
mod thread;
#[doc(hidden)]
pub mod tracking;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod volume;
pub mod warp;

#[cfg(not(target_arch = "nvptx64"))]
use core::convert::identity as afresh;

#[cfg(target_arch = "nvptx64")]
use hardware::afresh;
pub use kernel::Kernel;
use macros::{keep_rolled, unrolled_below};
use memory::prefetch;
pub use memory::{Global, GlobalMut, Packet, Shared, SharedLayout};
#[doc(hidden)]
pub use thread::Sealed;
pub use thread::{Addend, Thread, WARP_SIZE};
pub use volume::sampling::texture::TextureRef;
pub use volume::views::{StackMut, StackRef, VolumeMut, VolumeRef};
