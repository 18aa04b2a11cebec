//! A little memory that each stream keeps, so that reductions need not allocate.

use std::ptr::NonNull;

use crate::Result;
use crate::driver::{Driver, Handle};
use crate::error::error;

/// Whoever holds it may queue work that uses it. The stream's order keeps that work apart from the next holder's.
#[derive(Default)]
pub(crate) struct Scratch {
    /// Device memory, zeroed when it is allocated.
    pub device_address: u64,
    device_bytes: u64,
    /// Pinned memory, as the host and as kernels reach it.
    pub host_address: u64,
    pub mapped_address: u64,
    host_bytes: u64,
}

impl Scratch {
    /// Makes room, and loses the contents if that takes an allocation.
    ///
    /// # Safety
    /// `stream` is a live stream of `driver`, and the only one that uses this scratch.
    pub(in crate::device) unsafe fn reserve(
        &mut self,
        driver: &dyn Driver,
        stream: Handle,
        device_bytes: u64,
        host_bytes: u64,
    ) -> Result<()> {
        if device_bytes <= self.device_bytes && host_bytes <= self.host_bytes {
            return Ok(());
        }
        let [device_bytes, host_bytes] =
            [device_bytes.max(self.device_bytes), host_bytes.max(self.host_bytes)]
                .map(|bytes| bytes.max(4096).next_power_of_two());
        // SAFETY: the stream has finished with the old memory, and the new memory has the size that is zeroed.
        unsafe {
            driver.synchronize_stream(stream)?;
            self.free(driver);
            (self.device_address, self.device_bytes) = (driver.allocate(device_bytes)?, device_bytes);
            driver.zero(stream, self.device_address, device_bytes)?;
        }
        let start = driver.allocate_pinned(host_bytes)?.as_ptr();
        (self.host_address, self.host_bytes) = (start as u64, host_bytes);
        let Some(mapped_address) = driver.mapped_address(start, host_bytes) else {
            // SAFETY: the memory is the driver's, and the stream has finished zeroing it.
            unsafe { driver.synchronize_stream(stream).map(|()| self.free(driver)) }?;
            return Err(error!(Unsupported, "the GPU cannot reach pinned memory"));
        };
        self.mapped_address = mapped_address;
        Ok(())
    }

    /// # Safety
    /// The memory came from `driver`, and no work is using it.
    pub(in crate::device) unsafe fn free(&mut self, driver: &dyn Driver) {
        let Self { device_address, device_bytes, host_address, host_bytes, .. } = std::mem::take(self);
        // SAFETY: passed on to the caller.
        unsafe {
            if device_bytes > 0 {
                driver.free(device_address, device_bytes);
            }
            if let Some(start) = NonNull::new(host_address as *mut u8) {
                driver.free_pinned(start, host_bytes);
            }
        }
    }
}
