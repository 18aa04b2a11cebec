//! The raw layer under [`Device`](crate::Device): untyped handles, with no ownership.
//!
//! Three drivers implement it: plain host memory for the CPU backend, CUDA, and the emulator that runs the
//! kernels' source in tests. Code above this layer is the same for the last two.

#[cfg(feature = "cuda")]
pub(crate) mod cuda;
#[cfg(feature = "emulator")]
pub(crate) mod emulator;
mod fft;
pub(crate) mod host;
#[cfg(feature = "emulator")]
mod plain_fft;
mod region;
mod texture;

use std::ptr::NonNull;

pub(crate) use fft::{FftEngine, FftKind, FftLayout};
pub(crate) use region::{Place, Transfer};
pub(crate) use texture::{RawTexture, TextureKind};

use crate::Result;
use crate::error::error;

/// A stream, an event or a loaded kernel, as its driver knows it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Handle(pub usize);

/// The limits of a GPU from which launches are tuned.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Properties {
    pub multiprocessors: u32,
    pub threads_per_multiprocessor: u32,
    pub shared_bytes_per_multiprocessor: u32,
    /// With opt-in.
    pub shared_bytes_per_block: u32,
}

/// The shape of a launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub grid: [u32; 3],
    /// A multiple of the warp size.
    pub block_threads: u32,
    pub shared_bytes: u32,
}

/// One launch, with the kernel's type erased.
pub(crate) struct Launch {
    pub name: &'static str,
    /// A user's PTX, or `None` for ours.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    pub ptx: Option<&'static str>,
    pub geometry: Geometry,
    /// Points to the kernel's one argument.
    #[cfg_attr(not(any(feature = "cuda", feature = "emulator")), expect(dead_code))]
    pub params: *const u8,
    #[cfg(feature = "emulator")]
    pub run_thread: emulator::RunThread,
    /// Whether a panic is an error of this launch alone, and does not lose the device.
    #[cfg(feature = "emulator")]
    pub survives_panics: bool,
}

/// The operations of a device. The defaults suit a driver whose memory is the host's and whose work is done
/// when the call returns.
///
/// Handles and addresses passed to an `unsafe` method must come from this driver and be live. Queued work
/// needs them, and any host memory it names, until the stream has finished it.
pub(crate) trait Driver: Send + Sync {
    /// Free and total bytes of device memory, where the driver knows them.
    fn memory_bytes(&self) -> Result<Option<(u64, u64)>> {
        Ok(None)
    }
    /// `size_bytes` is not zero. The memory is aligned to at least 64 bytes.
    fn allocate(&self, size_bytes: u64) -> Result<u64>;
    unsafe fn free(&self, address: u64, size_bytes: u64);

    /// Zeroed host memory that copies and kernels reach directly. `size_bytes` is not zero.
    fn allocate_pinned(&self, size_bytes: u64) -> Result<NonNull<u8>> {
        Ok(NonNull::new(self.allocate(size_bytes)? as *mut u8).expect("allocations are not null"))
    }
    unsafe fn free_pinned(&self, start: NonNull<u8>, size_bytes: u64) {
        // SAFETY: `allocate_pinned` took it from `allocate`.
        unsafe { self.free(start.as_ptr() as u64, size_bytes) }
    }
    /// Pins host memory that the caller allocated.
    unsafe fn pin(&self, _start: NonNull<u8>, _size_bytes: u64) -> Result<()> {
        Ok(())
    }
    unsafe fn unpin(&self, _start: NonNull<u8>) {}
    /// The address at which kernels reach these bytes, if all of them are pinned.
    fn mapped_address(&self, _start: *const u8, _size_bytes: u64) -> Option<u64> {
        None
    }

    /// Fails unless these bytes, which someone else allocated, are device memory that kernels can reach.
    fn check_device_memory(&self, _address: u64, _size_bytes: u64) -> Result<()> {
        Err(error!(Unsupported, "device memory needs a GPU, but the device is the CPU"))
    }
    /// Fails unless work can be queued on this live stream, which someone else made.
    unsafe fn check_stream(&self, _stream: Handle) -> Result<()> {
        Err(error!(Unsupported, "a CUDA stream needs a device that is an NVIDIA GPU"))
    }

    fn create_stream(&self) -> Result<Handle> {
        Ok(Handle::default())
    }
    unsafe fn destroy_stream(&self, _stream: Handle) {}
    unsafe fn synchronize_stream(&self, _stream: Handle) -> Result<()> {
        Ok(())
    }

    fn create_event(&self) -> Result<Handle> {
        Ok(Handle::default())
    }
    unsafe fn destroy_event(&self, _event: Handle) {}
    unsafe fn record_event(&self, _event: Handle, _stream: Handle) -> Result<()> {
        Ok(())
    }
    unsafe fn stream_wait_event(&self, _stream: Handle, _event: Handle) -> Result<()> {
        Ok(())
    }
    unsafe fn synchronize_event(&self, _event: Handle) -> Result<()> {
        Ok(())
    }
    unsafe fn event_has_passed(&self, _event: Handle) -> Result<bool> {
        Ok(true)
    }

    /// Queues a copy between regions that do not overlap.
    unsafe fn copy(&self, stream: Handle, transfer: &Transfer) -> Result<()>;
    /// Queues the zeroing of device memory.
    unsafe fn zero(&self, stream: Handle, address: u64, size_bytes: u64) -> Result<()>;
    /// Queues a kernel, whose requirements the launch must meet.
    unsafe fn launch(&self, stream: Handle, launch: &Launch) -> Result<()>;
    /// Fails if the library behind [`plan_fft`](Self::plan_fft) is missing.
    fn check_fft(&self) -> Result<()> {
        Ok(())
    }
    /// Plans a transform that will run on `stream`, which must outlive the plan.
    unsafe fn plan_fft(&self, stream: Handle, layout: &FftLayout) -> Result<Box<dyn FftEngine>>;

    /// The shape is within the kind's limits.
    fn create_texture(&self, _shape: [usize; 3], _kind: TextureKind) -> Result<RawTexture> {
        Err(error!(Unsupported, "texture memory needs a GPU, but the device is the CPU"))
    }
    unsafe fn destroy_texture(&self, _texture: RawTexture) {}
    /// Queues a copy from device memory that holds the texture's shape.
    unsafe fn write_texture(&self, _stream: Handle, _texture: RawTexture, _from: Place) -> Result<()> {
        Ok(())
    }
}
