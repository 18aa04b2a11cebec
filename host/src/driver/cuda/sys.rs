//! The part of `cuda.h` that we use. `.ci/run bindings` checks it against NVIDIA's headers.
//!
//! Results are integers and not an enum, because a newer driver has codes that we do not know.

#![allow(non_snake_case, non_camel_case_types, clippy::too_many_arguments)]

use std::ffi::{c_char, c_int, c_uint, c_void};

use super::library::entry_points;

pub type Status = c_int;
/// A context, stream, event, module or function. They are pointers that only the driver follows.
pub type Opaque = usize;
pub type CUdevice = c_int;

pub const CUDA_SUCCESS: Status = 0;
pub const CUDA_ERROR_OUT_OF_MEMORY: Status = 2;
pub const CUDA_ERROR_STUB_LIBRARY: Status = 34;
pub const CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER: Status = 36;
pub const CUDA_ERROR_DEVICE_UNAVAILABLE: Status = 46;
pub const CUDA_ERROR_NO_DEVICE: Status = 100;
pub const CUDA_ERROR_INVALID_DEVICE: Status = 101;
pub const CUDA_ERROR_ECC_UNCORRECTABLE: Status = 214;
pub const CUDA_ERROR_NVLINK_UNCORRECTABLE: Status = 220;
pub const CUDA_ERROR_UNSUPPORTED_PTX_VERSION: Status = 222;
pub const CUDA_ERROR_CONTAINED: Status = 226;
pub const CUDA_ERROR_NOT_READY: Status = 600;
pub const CUDA_ERROR_ILLEGAL_ADDRESS: Status = 700;
pub const CUDA_ERROR_LAUNCH_TIMEOUT: Status = 702;
pub const CUDA_ERROR_CONTEXT_IS_DESTROYED: Status = 709;
pub const CUDA_ERROR_ASSERT: Status = 710;
pub const CUDA_ERROR_HARDWARE_STACK_ERROR: Status = 714;
pub const CUDA_ERROR_LAUNCH_FAILED: Status = 719;
pub const CUDA_ERROR_TENSOR_MEMORY_LEAK: Status = 721;
pub const CUDA_ERROR_SYSTEM_DRIVER_MISMATCH: Status = 803;
pub const CUDA_ERROR_MPS_CLIENT_TERMINATED: Status = 810;
pub const CUDA_ERROR_EXTERNAL_DEVICE: Status = 911;
pub const CUDA_ERROR_UNKNOWN: Status = 999;

pub const CU_STREAM_NON_BLOCKING: c_uint = 1;
pub const CU_EVENT_DISABLE_TIMING: c_uint = 2;
pub const CU_MEMHOSTALLOC_PORTABLE: c_uint = 1;
pub const CU_MEMHOSTALLOC_DEVICEMAP: c_uint = 2;
pub const CU_MEMHOSTREGISTER_PORTABLE: c_uint = 1;
pub const CU_MEMHOSTREGISTER_DEVICEMAP: c_uint = 2;
pub const CU_POINTER_ATTRIBUTE_MEMORY_TYPE: c_int = 2;
pub const CU_POINTER_ATTRIBUTE_DEVICE_POINTER: c_int = 3;
pub const CU_POINTER_ATTRIBUTE_BUFFER_ID: c_int = 7;
pub const CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: c_int = 9;
pub const CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: c_int = 11;
pub const CU_POINTER_ATTRIBUTE_RANGE_SIZE: c_int = 12;
pub const CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
pub const CU_MEMORYTYPE_HOST: c_uint = 1;
pub const CU_MEMORYTYPE_DEVICE: c_uint = 2;
pub const CU_MEMORYTYPE_ARRAY: c_uint = 3;
pub const CU_DEVICE_ATTRIBUTE_MAX_PITCH: c_int = 11;
pub const CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: c_int = 16;
pub const CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: c_int = 39;
pub const CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING: c_int = 41;
pub const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: c_int = 75;
pub const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: c_int = 76;
pub const CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: c_int = 81;
pub const CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: c_int = 97;
pub const CU_JIT_ERROR_LOG_BUFFER: c_int = 5;
pub const CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_int = 6;
pub const CU_AD_FORMAT_FLOAT: c_int = 0x20;
pub const CUDA_ARRAY3D_LAYERED: c_uint = 1;
pub const CUDA_ARRAY3D_SURFACE_LDST: c_uint = 2;
pub const CU_RESOURCE_TYPE_ARRAY: c_int = 0;
pub const CU_TR_ADDRESS_MODE_CLAMP: c_int = 1;
pub const CU_TR_FILTER_MODE_LINEAR: c_int = 1;

/// `CUDA_ARRAY3D_DESCRIPTOR`.
#[repr(C)]
pub struct ArrayDescriptor {
    pub width: usize,
    pub height: usize,
    pub depth: usize,
    pub format: c_int,
    pub channels: c_uint,
    pub flags: c_uint,
}

/// `CUDA_RESOURCE_DESC`, for an array.
#[repr(C)]
pub struct ResourceDescriptor {
    pub kind: c_int,
    pub array: Opaque,
    pub unused: [c_int; 31],
}

/// `CUDA_TEXTURE_DESC`.
#[repr(C)]
pub struct TextureDescriptor {
    pub address_modes: [c_int; 3],
    pub filter_mode: c_int,
    pub unused: [c_int; 22],
}

#[derive(Default)]
#[repr(C)]
pub struct CUDA_MEMCPY3D {
    pub srcXInBytes: usize,
    pub srcY: usize,
    pub srcZ: usize,
    pub srcLOD: usize,
    pub srcMemoryType: c_uint,
    pub srcHost: usize,
    pub srcDevice: u64,
    pub srcArray: Opaque,
    pub reserved0: usize,
    pub srcPitch: usize,
    pub srcHeight: usize,
    pub dstXInBytes: usize,
    pub dstY: usize,
    pub dstZ: usize,
    pub dstLOD: usize,
    pub dstMemoryType: c_uint,
    pub dstHost: usize,
    pub dstDevice: u64,
    pub dstArray: Opaque,
    pub reserved1: usize,
    pub dstPitch: usize,
    pub dstHeight: usize,
    pub WidthInBytes: usize,
    pub Height: usize,
    pub Depth: usize,
}

// The driver of CUDA 11.0 has all of these, unless a comment says otherwise.
entry_points! {
    pub fn cuDriverGetVersion(version: *mut c_int) -> Status;
    pub fn cuInit(flags: c_uint) -> Status;
    pub fn cuGetErrorName(code: Status, name: *mut *const c_char) -> Status;
    pub fn cuGetErrorString(code: Status, text: *mut *const c_char) -> Status;
    pub fn cuDeviceGetCount(count: *mut c_int) -> Status;
    pub fn cuDeviceGet(device: *mut CUdevice, index: c_int) -> Status;
    pub fn cuDeviceGetName(name: *mut c_char, size_bytes: c_int, device: CUdevice) -> Status;
    pub fn cuDeviceTotalMem_v2(size_bytes: *mut usize, device: CUdevice) -> Status;
    pub fn cuDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: CUdevice) -> Status;
    pub fn cuDeviceGetUuid(uuid: *mut [u8; 16], device: CUdevice) -> Status;
    // From CUDA 11.4 on.
    pub fn cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: CUdevice) -> Status;
    pub fn cuDevicePrimaryCtxRetain(context: *mut Opaque, device: CUdevice) -> Status;
    pub fn cuDevicePrimaryCtxRelease_v2(device: CUdevice) -> Status;
    pub fn cuCtxGetCurrent(context: *mut Opaque) -> Status;
    pub fn cuCtxGetDevice(device: *mut CUdevice) -> Status;
    pub fn cuCtxPushCurrent_v2(context: Opaque) -> Status;
    pub fn cuCtxPopCurrent_v2(context: *mut Opaque) -> Status;

    pub fn cuMemGetInfo_v2(free_bytes: *mut usize, total_bytes: *mut usize) -> Status;
    pub fn cuMemAlloc_v2(address: *mut u64, size_bytes: usize) -> Status;
    pub fn cuMemFree_v2(address: u64) -> Status;
    pub fn cuMemHostAlloc(start: *mut *mut u8, size_bytes: usize, flags: c_uint) -> Status;
    pub fn cuMemFreeHost(start: *mut u8) -> Status;
    pub fn cuMemHostRegister_v2(start: *mut u8, size_bytes: usize, flags: c_uint) -> Status;
    pub fn cuMemHostUnregister(start: *mut u8) -> Status;
    pub fn cuPointerGetAttributes(
        count: c_uint,
        which: *mut c_int,
        values: *mut *mut c_void,
        address: u64,
    ) -> Status;
    pub fn cuMemcpyAsync(to: u64, from: u64, size_bytes: usize, stream: Opaque) -> Status;
    pub fn cuMemcpy3DAsync_v2(copy: *const CUDA_MEMCPY3D, stream: Opaque) -> Status;
    pub fn cuMemsetD8Async(address: u64, value: u8, size_bytes: usize, stream: Opaque) -> Status;

    pub fn cuArray3DCreate_v2(array: *mut Opaque, layout: *const ArrayDescriptor) -> Status;
    pub fn cuArrayDestroy(array: Opaque) -> Status;
    pub fn cuTexObjectCreate(
        object: *mut u64,
        resource: *const ResourceDescriptor,
        sampling: *const TextureDescriptor,
        view: *const c_void,
    ) -> Status;
    pub fn cuTexObjectDestroy(object: u64) -> Status;
    pub fn cuSurfObjectCreate(object: *mut u64, resource: *const ResourceDescriptor) -> Status;
    pub fn cuSurfObjectDestroy(object: u64) -> Status;

    pub fn cuStreamCreate(stream: *mut Opaque, flags: c_uint) -> Status;
    pub fn cuStreamDestroy_v2(stream: Opaque) -> Status;
    pub fn cuStreamGetCtx(stream: Opaque, context: *mut Opaque) -> Status;
    pub fn cuStreamSynchronize(stream: Opaque) -> Status;
    pub fn cuStreamWaitEvent(stream: Opaque, event: Opaque, flags: c_uint) -> Status;
    pub fn cuEventCreate(event: *mut Opaque, flags: c_uint) -> Status;
    pub fn cuEventDestroy_v2(event: Opaque) -> Status;
    pub fn cuEventRecord(event: Opaque, stream: Opaque) -> Status;
    pub fn cuEventSynchronize(event: Opaque) -> Status;
    pub fn cuEventQuery(event: Opaque) -> Status;

    pub fn cuModuleLoadDataEx(
        module: *mut Opaque,
        image: *const c_char,
        option_count: c_uint,
        options: *mut c_int,
        values: *mut *mut c_void,
    ) -> Status;
    pub fn cuModuleUnload(module: Opaque) -> Status;
    pub fn cuModuleGetFunction(function: *mut Opaque, module: Opaque, name: *const c_char) -> Status;
    pub fn cuFuncSetAttribute(function: Opaque, attribute: c_int, value: c_int) -> Status;
    pub fn cuLaunchKernel(
        function: Opaque,
        grid_x: c_uint,
        grid_y: c_uint,
        grid_z: c_uint,
        block_x: c_uint,
        block_y: c_uint,
        block_z: c_uint,
        shared_bytes: c_uint,
        stream: Opaque,
        params: *mut *mut c_void,
        extra: *mut *mut c_void,
    ) -> Status;
}
