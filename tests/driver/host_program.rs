//! A program that makes its own calls of the CUDA driver, real or fake.

use std::ffi::c_void;
use std::ptr::null_mut;

use libloading::Library;

pub type Handle = *mut c_void;

pub struct HostProgram(std::mem::ManuallyDrop<Library>);

/// Calls a function of the driver, which must succeed.
macro_rules! call {
    ($host:expr, $name:ident($($argument:expr => $type:ty),*)) => {
        // SAFETY: the signature is that of cuda.h, and the tests pass live handles and memory of the stated size.
        assert_eq!(unsafe { $host.0.get::<unsafe extern "system" fn($($type),*) -> i32>(stringify!($name)).unwrap()($($argument),*) }, 0)
    };
}

impl HostProgram {
    pub fn start() -> Self {
        // SAFETY: the driver's initialisers have no preconditions.
        let host =
            Self(std::mem::ManuallyDrop::new(unsafe { Library::new(crate::machine::DRIVER) }.unwrap()));
        call!(host, cuInit(0 => u32));
        host
    }

    /// A context other than the primary one, which becomes current.
    pub fn create_context(&self) -> Handle {
        let mut context = null_mut();
        call!(self, cuCtxCreate_v2(&mut context => *mut Handle, 0 => u32, 0 => i32));
        context
    }

    pub fn destroy_context(&self, context: Handle) {
        call!(self, cuCtxDestroy_v2(context => Handle));
    }

    pub fn push_context(&self, context: Handle) {
        call!(self, cuCtxPushCurrent_v2(context => Handle));
    }

    pub fn pop_context(&self) {
        call!(self, cuCtxPopCurrent_v2(&mut null_mut() => *mut Handle));
    }

    pub fn current_context(&self) -> Handle {
        let mut context = null_mut();
        call!(self, cuCtxGetCurrent(&mut context => *mut Handle));
        context
    }

    pub fn create_stream(&self) -> Handle {
        const NON_BLOCKING: u32 = 1;
        let mut stream = null_mut();
        call!(self, cuStreamCreate(&mut stream => *mut Handle, NON_BLOCKING => u32));
        stream
    }

    pub fn destroy_stream(&self, stream: Handle) {
        call!(self, cuStreamDestroy_v2(stream => Handle));
    }

    pub fn wait_for_event(&self, stream: Handle, event: Handle) {
        call!(self, cuStreamWaitEvent(stream => Handle, event => Handle, 0 => u32));
    }

    pub fn allocate(&self, size_bytes: usize) -> *mut u8 {
        let mut start = null_mut();
        call!(self, cuMemAlloc_v2(&mut start => *mut *mut u8, size_bytes => usize));
        start
    }

    /// From the driver's pool, as CuPy and PyTorch can be set to do.
    pub fn allocate_from_pool(&self, size_bytes: usize, stream: Handle) -> *mut u8 {
        let mut start = null_mut();
        call!(self, cuMemAllocAsync(&mut start => *mut *mut u8, size_bytes => usize, stream => Handle));
        start
    }

    pub fn free(&self, start: *mut u8) {
        call!(self, cuMemFree_v2(start => *mut u8));
    }

    pub fn queue_fill(&self, start: *mut u8, value: u8, size_bytes: usize, stream: Handle) {
        call!(self, cuMemsetD8Async(start => *mut u8, value => u8, size_bytes => usize, stream => Handle));
    }

    pub fn queue_copy(&self, to: *mut u8, from: *const u8, size_bytes: usize, stream: Handle) {
        call!(self, cuMemcpyAsync(to => *mut u8, from => *const u8, size_bytes => usize, stream => Handle));
    }

    pub fn synchronize(&self, stream: Handle) {
        call!(self, cuStreamSynchronize(stream => Handle));
    }
}
