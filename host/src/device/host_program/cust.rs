//! Contexts and streams of the crate `cust`.

use std::sync::Arc;

use crate::Result;
use crate::device::{CudaDriver, Device, Stream, lent_by};

impl Device {
    /// The GPU of a `cust` context, with all work in that context. The device keeps the context alive.
    ///
    /// # Errors
    /// `DeviceUnavailable` if the GPU or its driver is too old.
    pub fn from_cust(context: &::cust::context::Context) -> Result<Self> {
        // SAFETY: `context` is borrowed for longer than the driver, which is dropped at once.
        let (gpu, _) = unsafe { CudaDriver::borrow(context.as_raw() as usize) }?;
        // Such a context is its GPU's primary one, which opening retains.
        Self::on_gpu(&gpu, CudaDriver::open(&gpu)?)
    }
}

impl Stream {
    /// Works on a `cust` stream, and keeps it alive.
    ///
    /// # Errors
    /// `Mismatch` if the stream belongs to another context than `device`, and `Unsupported` on the CPU.
    pub fn from_cust(device: &Device, stream: Arc<::cust::stream::Stream>) -> Result<Self> {
        // SAFETY: `cust` destroys the stream only when its last `Arc` is dropped.
        unsafe { Self::borrow(device, stream.as_inner().cast(), lent_by(stream)) }
    }
}
