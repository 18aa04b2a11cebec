//! A GPU's primary context, bound around each call so that any thread can use it and the host program's own
//! context is left as it was.

use std::fmt::Display;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::{AtomicI32, Ordering};

use super::status::{check, is_sticky};
use super::sys::{self, Status};
use crate::Result;

pub(super) struct Context {
    primary: ManuallyDrop<cust::context::Context>,
    /// The code that ended the context, or zero.
    fatal_code: AtomicI32,
}

impl Context {
    pub fn retain(device: cust::device::Device) -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the calls take valid pointers and the handle just retained. Retaining first keeps the code
        // of a failure, and leaves `cust` a call that only counts a reference. `cust` then overwrites the top
        // of the thread's context stack, which is the entry pushed here.
        let primary = unsafe {
            check(sys::cuDevicePrimaryCtxRetain(&mut raw, device.as_raw()), "create a CUDA context")?;
            let primary = check(sys::cuCtxPushCurrent_v2(raw), "bind the CUDA context").and_then(|()| {
                let primary = cust::context::Context::new(device);
                sys::cuCtxPopCurrent_v2(&mut raw);
                primary.map_err(|cause| super::cust_error(cause, "create a CUDA context"))
            });
            sys::cuDevicePrimaryCtxRelease_v2(device.as_raw());
            primary?
        };
        Ok(Self { primary: ManuallyDrop::new(primary), fatal_code: AtomicI32::new(0) })
    }

    /// Runs `work` with the context current on this thread.
    pub fn bound<R>(&self, work: impl FnOnce() -> R) -> Result<R, Status> {
        let fatal_code = self.fatal_code.load(Ordering::Relaxed);
        if fatal_code != 0 {
            return Err(fatal_code);
        }
        let mut current = ptr::null_mut();
        // SAFETY: the pointer is valid, the context is retained, and the pop undoes the push.
        unsafe {
            sys::cuCtxGetCurrent(&mut current);
            if current == self.primary.as_raw() {
                return Ok(work());
            }
            match sys::cuCtxPushCurrent_v2(self.primary.as_raw()) {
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
        check(code, request)
    }

    /// Makes a call that frees something. A failure leaks it, and a fatal one shows in the next call.
    pub fn release(&self, call: impl FnOnce() -> Status) {
        let _ = self.call("free a resource", call);
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // A lost context can answer with codes that `cust` cannot represent, so it stays retained.
        if *self.fatal_code.get_mut() == 0 {
            // SAFETY: the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.primary) }
        }
    }
}
