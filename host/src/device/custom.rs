//! Launching users' own kernels.

use beadvox_gpu::Kernel;

use super::Stream;
use crate::Result;
use crate::driver::Geometry;

/// The PTX and the geometry with which one of your own kernels is launched.
///
/// `docs/custom-kernels.md` and `examples/custom-kernel` show the whole path from Rust source to launch.
#[derive(Clone, Copy)]
pub struct KernelLaunch {
    ptx: &'static str,
    geometry: Geometry,
}

impl KernelLaunch {
    /// A grid of `blocks`, in CUDA's (x, y, z) order, of `block_threads` each: a multiple of 32, up to 1024.
    pub fn new(ptx: &'static str, blocks: [u32; 3], block_threads: u32) -> Self {
        Self { ptx, geometry: Geometry { grid: blocks, block_threads, shared_bytes: 0 } }
    }

    /// Gives each block shared memory.
    #[must_use]
    pub fn with_shared_bytes(mut self, shared_bytes: u32) -> Self {
        self.geometry.shared_bytes = shared_bytes;
        self
    }

    /// Queues the kernel `K`. The first launch on a device compiles it, and the CPU refuses it.
    ///
    /// # Safety
    /// The PTX was compiled from the crate that declares `K`. `params` and the geometry meet the kernel's
    /// requirements. Each view in `params` was made for this stream, and its volume has not been used since.
    pub unsafe fn run<K: Kernel>(&self, stream: &Stream, params: &K::Params) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { stream.launch_from::<K>(Some(self.ptx), self.geometry, params) }
    }
}

impl std::fmt::Debug for KernelLaunch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("KernelLaunch").field(&self.geometry).finish()
    }
}
