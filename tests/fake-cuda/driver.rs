//! One GPU, with its contexts, streams, events, kernels and textures.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::settings::{log, number};

const INVALID_VALUE: i32 = 1;
const INVALID_CONTEXT: i32 = 201;
const PRIMARY_CONTEXT: usize = 0x100;

thread_local! {
    static CONTEXT_STACK: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}
static CONTEXT_OF_STREAM: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

fn current_context() -> usize {
    CONTEXT_STACK.with_borrow(|stack| stack.last().copied().unwrap_or(0))
}

fn new_handle() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Those of a small Turing card.
fn attribute(which: i32) -> u64 {
    match which {
        11 => i32::MAX as u64,               // the largest pitch
        16 => 14,                            // multiprocessors
        39 => 1024,                          // threads of each
        41 => 1,                             // unified addressing
        75 => number("capability", 75) / 10, // major
        76 => number("capability", 75) % 10, // minor
        81 | 97 => 64 << 10,                 // shared memory of a multiprocessor and of a block
        _ => 0,
    }
}

crate::export! {
    fn cuInit() {}
    fn cuDriverGetVersion(version: *mut i32) { *version = number("version", 13_000) as i32 }
    fn cuGetErrorName(_code: i32, name: *mut *const c_char) { *name = c"FAKE".as_ptr() }
    fn cuDeviceGetCount(count: *mut i32) { *count = 1 }
    fn cuDeviceGet(device: *mut i32, index: i32) { *device = index }
    fn cuDeviceGetName(name: *mut u8) { name.copy_from(c"Fake GPU".as_ptr().cast(), 9) }
    fn cuDeviceGetUuid(uuid: *mut [u8; 16]) { *uuid = u128::from(number("uuid", 0)).to_be_bytes() }
    fn cuDeviceGetAttribute(value: *mut i32, which: i32) { *value = attribute(which) as i32 }

    fn cuDevicePrimaryCtxRetain(context: *mut usize) { *context = PRIMARY_CONTEXT }
    fn cuDevicePrimaryCtxRelease_v2() {}
    fn cuCtxCreate_v2(context: *mut usize) {
        *context = new_handle();
        CONTEXT_STACK.with_borrow_mut(|stack| stack.push(*context));
    }
    fn cuCtxDestroy_v2(context: usize) { CONTEXT_STACK.with_borrow_mut(|stack| stack.retain(|&entry| entry != context)) }
    fn cuCtxGetCurrent(context: *mut usize) { *context = current_context() }
    fn cuCtxGetDevice(device: *mut i32) { *device = 0 }
    fn cuCtxPushCurrent_v2(context: usize) { CONTEXT_STACK.with_borrow_mut(|stack| stack.push(context)) }
    fn cuCtxPopCurrent_v2(context: *mut usize) {
        let Some(popped) = CONTEXT_STACK.with_borrow_mut(Vec::pop) else { return INVALID_CONTEXT };
        *context = popped;
    }

    fn cuStreamCreate(stream: *mut usize) {
        if current_context() == 0 {
            return INVALID_CONTEXT;
        }
        *stream = new_handle();
        CONTEXT_OF_STREAM.lock().unwrap().insert(*stream, current_context());
    }
    fn cuStreamGetCtx(stream: usize, context: *mut usize) {
        // The default streams are those of the current context.
        *context = CONTEXT_OF_STREAM.lock().unwrap().get(&stream).copied().unwrap_or_else(current_context);
    }
    fn cuStreamDestroy_v2(stream: usize) {
        if CONTEXT_OF_STREAM.lock().unwrap().remove(&stream).is_none() {
            return INVALID_VALUE;
        }
    }
    fn cuStreamSynchronize() {}
    fn cuStreamWaitEvent() {}
    fn cuEventCreate(event: *mut usize) { *event = new_handle() }
    fn cuEventDestroy_v2() {}
    fn cuEventRecord(_event: usize, stream: usize) { log(&format!("recorded on {stream:#x}")) }
    fn cuEventSynchronize() {}
    fn cuEventQuery() {}

    fn cuModuleLoadDataEx(module: *mut usize) { *module = new_handle() }
    fn cuModuleUnload() {}
    fn cuModuleGetFunction(function: *mut usize, _module: usize, name: *const c_char) {
        log(&format!("kernel {}", CStr::from_ptr(name).to_string_lossy()));
        *function = new_handle();
    }
    fn cuFuncSetAttribute() {}
    fn cuLaunchKernel() {}

    fn cuArray3DCreate_v2(array: *mut usize, descriptor: *const [u32; 9]) {
        let [.., flags] = *descriptor;
        log(if flags & 1 == 1 { "layered array" } else { "3D array" });
        *array = new_handle();
    }
    fn cuArrayDestroy() {}
    fn cuTexObjectCreate(object: *mut usize) { *object = new_handle() }
    fn cuTexObjectDestroy() {}
    fn cuSurfObjectCreate(object: *mut usize) { *object = new_handle() }
    fn cuSurfObjectDestroy() {}
}
