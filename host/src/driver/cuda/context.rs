//! A GPU's context, bound around each call so that any thread can use it and the host program's own
//! context is left as it was.

use std::fmt::Display;
use std::sync::atomic::{AtomicI32, Ordering};

use super::status::{check, check_in_context, is_sticky};
use super::sys::{self, CUdevice, Opaque, Status};
use crate::Result;

pub(super) struct Context {
    pub handle: Opaque,
    /// The GPU, if this is its primary context and we have retained it.
    retained: Option<CUdevice>,
    /// The code that ended the context, or zero.
    fatal_code: AtomicI32,
}

impl Context {
    pub fn retain(device: CUdevice) -> Result<Self> {
        let mut handle = 0;
        // SAFETY: the pointer is valid, and the driver checks the device.
        check(unsafe { sys::cuDevicePrimaryCtxRetain(&mut handle, device) }, "create a CUDA context")?;
        Ok(Self { handle, retained: Some(device), fatal_code: AtomicI32::new(0) })
    }

    /// # Safety
    /// `handle` is a context that outlives the result.
    pub unsafe fn borrow(handle: Opaque) -> Self {
        Self { handle, retained: None, fatal_code: AtomicI32::new(0) }
    }

    pub fn device(&self) -> Result<CUdevice> {
        let mut device = 0;
        // SAFETY: the pointer is valid.
        self.call("find the context's GPU", || unsafe { sys::cuCtxGetDevice(&mut device) })?;
        Ok(device)
    }

    /// Runs `work` with the context current on this thread.
    pub fn bound<R>(&self, work: impl FnOnce() -> R) -> Result<R, Status> {
        let fatal_code = self.fatal_code.load(Ordering::Relaxed);
        if fatal_code != 0 {
            return Err(fatal_code);
        }
        let mut current = 0;
        // SAFETY: the pointer is valid, the context is live, and the pop undoes the push.
        unsafe {
            sys::cuCtxGetCurrent(&mut current);
            if current == self.handle {
                return Ok(work());
            }
            match sys::cuCtxPushCurrent_v2(self.handle) {
                sys::CUDA_SUCCESS => {}
                failure => return Err(failure),
            }
            let result = work();
            sys::cuCtxPopCurrent_v2(&mut current);
            Ok(result)
        }
    }

    /// Makes a driver call, and remembers a failure that ends the context. `request` completes "cannot ...".
    pub fn call(&self, request: impl Display, call: impl FnOnce() -> Status) -> Result<()> {
        let (Ok(code) | Err(code)) = self.bound(call);
        if is_sticky(code) {
            self.fatal_code.store(code, Ordering::Relaxed);
        }
        check_in_context(code, request)
    }

    /// Makes a call that frees something. A failure leaks it, and a fatal one shows in the next call.
    pub fn release(&self, call: impl FnOnce() -> Status) {
        let _ = self.call("free a resource", call);
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // A lost context stays retained: the last release would reset it, and unmap the memory that was leaked.
        if let Some(device) = self.retained
            && *self.fatal_code.get_mut() == 0
        {
            // SAFETY: this undoes our own retain, and every resource of ours has held the context.
            unsafe { sys::cuDevicePrimaryCtxRelease_v2(device) };
        }
    }
}
