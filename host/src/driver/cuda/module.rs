//! Loading PTX. Each of our kernels is compiled by the driver when it is first launched, so that a program
//! waits only for those it uses.

use std::ffi::{CString, c_void};
use std::sync::Arc;

use super::context::Context;
use super::sys::{self, Opaque};
use crate::Result;
use crate::error::error;

const BUILTIN_PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));

/// A kernel, and the module that holds its code.
pub(super) struct LoadedKernel {
    context: Arc<Context>,
    module: Opaque,
    pub function: Opaque,
}

impl LoadedKernel {
    /// From a user's PTX, or else from ours.
    pub fn load(
        context: &Arc<Context>,
        ptx: Option<&str>,
        name: &str,
        shared_limit_bytes: u32,
    ) -> Result<Self> {
        let ptx = &*only_entry(ptx.unwrap_or(BUILTIN_PTX), name);
        let c_text = |text| CString::new(text).map_err(|_| error!(InvalidInput, "the PTX holds a zero byte"));
        let (c_ptx, c_name) = (c_text(ptx)?, c_text(name)?);
        let mut log = [0u8; 2048];
        let mut options = [sys::CU_JIT_ERROR_LOG_BUFFER, sys::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] =
            [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len())];
        let mut module = 0;
        // SAFETY: the PTX is a C string, and the two options describe `log`, which outlives the call.
        let loaded = context.call(format_args!("load the kernel {name}"), || unsafe {
            sys::cuModuleLoadDataEx(&mut module, c_ptx.as_ptr(), 2, options.as_mut_ptr(), values.as_mut_ptr())
        });
        loaded.map_err(|error| match String::from_utf8_lossy(&log).split('\0').next() {
            Some(log) if !log.is_empty() => error.context(log.trim()),
            _ => error,
        })?;

        let mut kernel = Self { context: context.clone(), module, function: 0 };
        // SAFETY: the module is loaded, and the name is a C string.
        context.call(format_args!("find the kernel {name}"), || unsafe {
            sys::cuModuleGetFunction(&mut kernel.function, module, c_name.as_ptr())
        })?;
        let attribute = sys::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function belongs to the loaded module.
        let allow =
            || unsafe { sys::cuFuncSetAttribute(kernel.function, attribute, shared_limit_bytes as i32) };
        context.call(format_args!("allow {name} {shared_limit_bytes} bytes of shared memory"), allow)?;
        Ok(kernel)
    }
}

impl Drop for LoadedKernel {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and the streams that ran it have finished.
        self.context.release(|| unsafe { sys::cuModuleUnload(self.module) });
    }
}

/// `ptx` without the entry points other than `name`.
fn only_entry(ptx: &str, name: &str) -> String {
    let mut pieces = ptx.split("\n.visible .entry ");
    let mut kept = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        if piece.strip_prefix(name).is_some_and(|rest| rest.starts_with('(')) {
            kept.extend(["\n.visible .entry ", piece]);
        } else if let Some((_, after_entry)) = piece.split_once("\n}") {
            kept.push_str(after_entry);
        }
    }
    kept
}

#[test]
fn other_entries_are_cut_and_helpers_stay() {
    let ptx = "head\n.visible .entry Ab(\n)\n{\n\t{ x }\n}\n.func f\n.visible .entry A(\n)\n{\n\ty\n}\n";
    assert_eq!(only_entry(ptx, "A"), "head\n.func f\n.visible .entry A(\n)\n{\n\ty\n}\n");
}

#[test]
fn the_oldest_driver_can_compile_our_ptx() {
    let version = BUILTIN_PTX.lines().find_map(|line| line.strip_prefix(".version ")).unwrap();
    assert!(version.parse::<f32>().unwrap() <= 7.0, "CUDA 11.0 knows PTX up to 7.0, not {version}");
}
