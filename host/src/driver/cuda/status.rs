//! Turns the driver's result codes into errors.

use std::ffi::{CStr, c_char};
use std::fmt::Display;

use super::sys::{self, Status};
use crate::{Error, ErrorKind, Result};

/// Whether the context is unusable after this code.
pub(super) fn is_sticky(code: Status) -> bool {
    matches!(
        code,
        sys::CUDA_ERROR_ECC_UNCORRECTABLE
            | sys::CUDA_ERROR_NVLINK_UNCORRECTABLE
            | sys::CUDA_ERROR_CONTAINED
            | sys::CUDA_ERROR_ILLEGAL_ADDRESS
            | sys::CUDA_ERROR_LAUNCH_TIMEOUT
            | sys::CUDA_ERROR_CONTEXT_IS_DESTROYED
            | sys::CUDA_ERROR_ASSERT
            | sys::CUDA_ERROR_HARDWARE_STACK_ERROR
            ..=sys::CUDA_ERROR_LAUNCH_FAILED
                | sys::CUDA_ERROR_TENSOR_MEMORY_LEAK
                | sys::CUDA_ERROR_MPS_CLIENT_TERMINATED
                | sys::CUDA_ERROR_EXTERNAL_DEVICE
                | sys::CUDA_ERROR_UNKNOWN
    )
}

/// `Ok`, or an error that says what was asked for: `request` completes "cannot ...". For the calls that find and
/// open a GPU, after whose failure it is unavailable.
pub(super) fn check(code: Status, request: impl Display) -> Result<()> {
    if code == sys::CUDA_SUCCESS {
        Ok(())
    } else {
        Err(describe(code, &request, ErrorKind::DeviceUnavailable))
    }
}

/// [`check`] for a call on an open GPU.
pub(super) fn check_in_context(code: Status, request: impl Display) -> Result<()> {
    if code == sys::CUDA_SUCCESS { Ok(()) } else { Err(describe(code, &request, ErrorKind::Driver)) }
}

#[cold]
fn describe(code: Status, request: &dyn Display, usual_kind: ErrorKind) -> Error {
    let (kind, remedy) = match code {
        sys::CUDA_ERROR_OUT_OF_MEMORY => (ErrorKind::OutOfMemory, ""),
        sys::CUDA_ERROR_STUB_LIBRARY => {
            (ErrorKind::DeviceUnavailable, "; the libcuda in use is a stub, so install the NVIDIA driver")
        }
        sys::CUDA_ERROR_UNSUPPORTED_PTX_VERSION
        | sys::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH
        | sys::CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER => {
            (ErrorKind::DeviceUnavailable, "; update the NVIDIA driver")
        }
        sys::CUDA_ERROR_NO_DEVICE | sys::CUDA_ERROR_INVALID_DEVICE | sys::CUDA_ERROR_DEVICE_UNAVAILABLE => {
            (ErrorKind::DeviceUnavailable, "")
        }
        // A driver that cannot start says this too, and then there was no GPU to lose.
        sys::CUDA_ERROR_UNKNOWN if usual_kind == ErrorKind::DeviceUnavailable => (usual_kind, ""),
        sys::CUDA_ERROR_UNKNOWN | sys::CUDA_ERROR_LAUNCH_TIMEOUT => (
            ErrorKind::DeviceLost,
            "; the system's watchdog may have reset the GPU. It is lost to this process, but the CPU still works",
        ),
        _ if is_sticky(code) => {
            (ErrorKind::DeviceLost, "; the GPU is lost to this process, but the CPU still works")
        }
        _ => (usual_kind, ""),
    };
    let name = driver_text(sys::cuGetErrorName, code).map(|name| format!(" {name}")).unwrap_or_default();
    let text = driver_text(sys::cuGetErrorString, code).map(|text| format!(" ({text})")).unwrap_or_default();
    Error::new(kind, format!("cannot {request}: CUDA error {code}{name}{text}{remedy}"))
        .with_driver_code(code)
}

fn driver_text(lookup: unsafe fn(Status, *mut *const c_char) -> Status, code: Status) -> Option<String> {
    let mut text = std::ptr::null();
    // SAFETY: on success the driver points `text` at a static C string.
    unsafe {
        let found = lookup(code, &mut text) == sys::CUDA_SUCCESS && !text.is_null();
        found.then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
    }
}
