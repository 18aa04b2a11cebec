//! Raw CUDA handles, for sharing a GPU with the host program. `docs/sharing-a-gpu.md` has the whole picture.

use std::ffi::c_void;

use crate::Result;
use crate::device::stream::Queue;
use crate::device::{Device, Event, Identity, Lender, Stream, lent_by};
use crate::driver::Handle;
use crate::error::ensure;

impl Device {
    /// The GPU of a `CUcontext` that the host program has made, with all work in that context.
    ///
    /// Programs that use the runtime API, CuPy or PyTorch do not need this: they work in the primary context, as a
    /// device from [`open`](Self::open) does.
    ///
    /// # Safety
    /// `context` is null or a live context. It outlives the device, its clones and all that is made from them.
    ///
    /// # Errors
    /// `InvalidInput` for null, and `DeviceUnavailable` if the GPU or its driver is too old.
    #[cfg(feature = "cuda")]
    pub unsafe fn from_raw_context(context: *mut c_void) -> Result<Self> {
        ensure!(!context.is_null(), InvalidInput, "the CUDA context is null");
        // SAFETY: whatever holds the driver is made from the device, so the context outlives it.
        let (gpu, driver) = unsafe { crate::device::CudaDriver::borrow(context as usize) }?;
        Self::on_gpu(&gpu, driver)
    }

    /// The `CUcontext` in which the device works, for as long as it lives. `None` unless it is an NVIDIA GPU.
    pub fn raw_context(&self) -> Option<*mut c_void> {
        match self.identity {
            Identity::Cpu => None,
            #[cfg(feature = "cuda")]
            Identity::Cuda { context, .. } => Some(context as *mut c_void),
            #[cfg(feature = "emulator")]
            Identity::Emulated(_) => None,
        }
    }
}

/// `CU_STREAM_PER_THREAD`, which names another stream on each thread.
const PER_THREAD_STREAM: usize = 2;

impl Stream {
    /// Works on a `CUstream` or `cudaStream_t` of the host program. Null is the legacy default stream.
    ///
    /// Dropping the last user waits for the stream's work, and does not destroy it.
    ///
    /// # Safety
    /// `stream` is live, and outlives the result, its clones and every volume, plan or frames that used it.
    ///
    /// # Errors
    /// `Mismatch` if the stream belongs to another context than `device`. `Unsupported` on the CPU, and for the
    /// per-thread default stream, since a `Stream` can move between threads.
    pub unsafe fn from_raw(device: &Device, stream: *mut c_void) -> Result<Self> {
        // SAFETY: whatever holds the queue has used the stream, so the caller keeps it alive that long.
        unsafe { Self::borrow(device, stream, lent_by(())) }
    }

    /// # Safety
    /// `stream` is live until `lender` is dropped.
    pub(in crate::device) unsafe fn borrow(
        device: &Device,
        stream: *mut c_void,
        lender: Lender,
    ) -> Result<Self> {
        ensure!(
            stream as usize != PER_THREAD_STREAM,
            Unsupported,
            "the per-thread default stream cannot be shared; pass null, whose work waits for it"
        );
        // SAFETY: the queue holds the lender.
        let queue = unsafe { Queue::borrow(device.driver().clone(), Handle(stream as usize), lender) }?;
        Ok(Self::from_queue(device.clone(), queue))
    }

    /// The `CUstream`, for as long as this stream lives. `None` unless the device is an NVIDIA GPU.
    ///
    /// Queue your own work on it, or order your streams against it with events. A stream that beadvox made does not
    /// wait for the legacy default stream.
    pub fn as_raw(&self) -> Option<*mut c_void> {
        self.device().raw_context().map(|_| self.handle().0 as *mut c_void)
    }
}

impl Event {
    /// The `CUevent`, for as long as this event lives, to pass to `cuStreamWaitEvent`. `None` unless the device is
    /// an NVIDIA GPU.
    pub fn as_raw(&self) -> Option<*mut c_void> {
        (self.handle != Handle::default()).then_some(self.handle.0 as *mut c_void)
    }
}
