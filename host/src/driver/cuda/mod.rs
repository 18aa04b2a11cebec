//! The CUDA driver.

mod context;
mod copy;
mod cufft;
mod cufft_library;
mod discovery;
mod library;
mod module;
mod pointer;
mod status;
mod sys;
mod texture;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use context::Context;
use cufft::CufftPlan;
use cufft_library::Cufft;
pub(crate) use discovery::{Gpu, gpu_count};
use module::LoadedKernel;
use pointer::Pointee;
use sys::Opaque;

use super::{
    Driver, FftEngine, FftLayout, Geometry, Handle, Launch, Place, RawTexture, TextureKind, Transfer,
};
use crate::Result;
use crate::error::ensure;

type KernelKey = (Option<(usize, usize)>, &'static str);

pub(crate) struct CudaDriver {
    context: Arc<Context>,
    /// By the address and length of a user's PTX, and by name.
    kernels: Mutex<HashMap<KernelKey, LoadedKernel>>,
    cufft: OnceLock<Arc<Cufft>>,
    shared_limit_bytes: u32,
    max_pitch_bytes: u64,
    gpu_index: usize,
}

impl CudaDriver {
    /// In the GPU's primary context, which the runtime API, CuPy and PyTorch use too.
    pub fn open(gpu: &Gpu) -> Result<Self> {
        // A GPU that is too old gets no context.
        gpu.properties()?;
        Self::in_context(gpu, Context::retain(gpu.device)?)
    }

    /// In a context that the host program has made, and on its GPU.
    ///
    /// # Safety
    /// The context outlives the result.
    pub unsafe fn borrow(context: Opaque) -> Result<(Gpu, Self)> {
        gpu_count()?;
        // SAFETY: the driver owns the borrowed context, and the caller keeps it alive that long.
        let context = unsafe { Context::borrow(context) };
        let gpu = Gpu::with_handle(context.device()?)?;
        let driver = Self::in_context(&gpu, context)?;
        Ok((gpu, driver))
    }

    fn in_context(gpu: &Gpu, context: Context) -> Result<Self> {
        Ok(Self {
            shared_limit_bytes: gpu.properties()?.shared_bytes_per_block,
            max_pitch_bytes: gpu.attribute(sys::CU_DEVICE_ATTRIBUTE_MAX_PITCH)?.into(),
            gpu_index: gpu.index,
            context: Arc::new(context),
            kernels: Mutex::default(),
            cufft: OnceLock::new(),
        })
    }

    pub fn context_handle(&self) -> Opaque {
        self.context.handle
    }

    fn function(&self, ptx: Option<&'static str>, name: &'static str) -> Result<Opaque> {
        let key = (ptx.map(|ptx| (ptx.as_ptr().addr(), ptx.len())), name);
        Ok(match self.kernels.lock().unwrap_or_else(PoisonError::into_inner).entry(key) {
            Entry::Occupied(known) => known.get().function,
            Entry::Vacant(new) => {
                new.insert(LoadedKernel::load(&self.context, ptx, name, self.shared_limit_bytes)?).function
            }
        })
    }

    fn cufft(&self) -> Result<&Arc<Cufft>> {
        match self.cufft.get() {
            Some(loaded) => Ok(loaded),
            None => Cufft::load(&self.context).map(|loaded| self.cufft.get_or_init(|| Arc::new(loaded))),
        }
    }

    /// The allocation that holds a pinned host byte, and the byte's device address.
    fn pinned_byte(&self, host_address: u64) -> Option<(u64, u64)> {
        let (mut memory_type, mut allocation, mut address) = (0u32, 0u64, 0u64);
        let mut which = [
            sys::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            sys::CU_POINTER_ATTRIBUTE_BUFFER_ID,
            sys::CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        ];
        let mut values: [*mut c_void; 3] =
            [(&raw mut memory_type).cast(), (&raw mut allocation).cast(), (&raw mut address).cast()];
        // SAFETY: each value has the type of its attribute. The driver does not follow the address.
        let query = || unsafe {
            sys::cuPointerGetAttributes(3, which.as_mut_ptr(), values.as_mut_ptr(), host_address)
        };
        let known = self.context.bound(query) == Ok(sys::CUDA_SUCCESS);
        let pinned = known && memory_type == sys::CU_MEMORYTYPE_HOST && address != 0;
        pinned.then_some((allocation, address))
    }
}

impl Driver for CudaDriver {
    fn memory_bytes(&self) -> Result<Option<(u64, u64)>> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: both pointers are valid.
        self.context.call("query free memory", || unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) })?;
        Ok(Some((free as u64, total as u64)))
    }

    fn allocate(&self, size_bytes: u64) -> Result<u64> {
        let mut address = 0;
        let request = format_args!("allocate {size_bytes} bytes of device memory");
        // SAFETY: the pointer is valid.
        self.context.call(request, || unsafe { sys::cuMemAlloc_v2(&mut address, size_bytes as usize) })?;
        Ok(address)
    }

    unsafe fn free(&self, address: u64, _: u64) {
        // SAFETY: the caller passes a live allocation.
        self.context.release(|| unsafe { sys::cuMemFree_v2(address) });
    }

    fn allocate_pinned(&self, size_bytes: u64) -> Result<NonNull<u8>> {
        let mut start = null_mut();
        let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        let request = format_args!("allocate {size_bytes} bytes of pinned host memory");
        // SAFETY: the pointer is valid, and after a success it leads to `size_bytes` writable bytes.
        unsafe {
            self.context.call(request, || sys::cuMemHostAlloc(&mut start, size_bytes as usize, flags))?;
            start.write_bytes(0, size_bytes as usize);
            Ok(NonNull::new_unchecked(start))
        }
    }

    unsafe fn free_pinned(&self, start: NonNull<u8>, _: u64) {
        // SAFETY: the caller passes a live allocation.
        self.context.release(|| unsafe { sys::cuMemFreeHost(start.as_ptr()) });
    }

    unsafe fn pin(&self, start: NonNull<u8>, size_bytes: u64) -> Result<()> {
        let flags = sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP;
        // SAFETY: the caller passes live host memory.
        self.context.call(format_args!("pin {size_bytes} bytes of host memory"), || unsafe {
            sys::cuMemHostRegister_v2(start.as_ptr(), size_bytes as usize, flags)
        })
    }

    unsafe fn unpin(&self, start: NonNull<u8>) {
        // SAFETY: the caller passes memory that it pinned.
        self.context.release(|| unsafe { sys::cuMemHostUnregister(start.as_ptr()) });
    }

    fn mapped_address(&self, start: *const u8, size_bytes: u64) -> Option<u64> {
        let (allocation, address) = self.pinned_byte(start as u64)?;
        let last_offset = size_bytes.checked_sub(1)?;
        (self.pinned_byte(start as u64 + last_offset)? == (allocation, address + last_offset))
            .then_some(address)
    }

    fn check_device_memory(&self, address: u64, size_bytes: u64) -> Result<()> {
        Pointee::at(&self.context, address)?.check(self.gpu_index, size_bytes)
    }

    unsafe fn check_stream(&self, stream: Handle) -> Result<()> {
        let mut context = 0;
        // SAFETY: the caller passes a live stream, and the pointer is valid.
        let query = || unsafe { sys::cuStreamGetCtx(stream.0, &mut context) };
        self.context.call("find the stream's context", query)?;
        ensure!(
            context == self.context.handle,
            Mismatch,
            "the stream belongs to another CUDA context than the device"
        );
        Ok(())
    }

    fn create_stream(&self) -> Result<Handle> {
        let mut stream = 0;
        // SAFETY: the pointer is valid.
        self.context.call("create a stream", || unsafe {
            sys::cuStreamCreate(&mut stream, sys::CU_STREAM_NON_BLOCKING)
        })?;
        Ok(Handle(stream))
    }

    unsafe fn destroy_stream(&self, stream: Handle) {
        // SAFETY: the caller passes a live stream.
        self.context.release(|| unsafe { sys::cuStreamDestroy_v2(stream.0) });
    }

    unsafe fn synchronize_stream(&self, stream: Handle) -> Result<()> {
        // SAFETY: the caller passes a live stream.
        self.context.call("finish a stream's work", || unsafe { sys::cuStreamSynchronize(stream.0) })
    }

    fn create_event(&self) -> Result<Handle> {
        let mut event = 0;
        // SAFETY: the pointer is valid.
        self.context.call("create an event", || unsafe {
            sys::cuEventCreate(&mut event, sys::CU_EVENT_DISABLE_TIMING)
        })?;
        Ok(Handle(event))
    }

    unsafe fn destroy_event(&self, event: Handle) {
        // SAFETY: the caller passes a live event.
        self.context.release(|| unsafe { sys::cuEventDestroy_v2(event.0) });
    }

    unsafe fn record_event(&self, event: Handle, stream: Handle) -> Result<()> {
        // SAFETY: the caller passes live handles.
        self.context.call("record an event", || unsafe { sys::cuEventRecord(event.0, stream.0) })
    }

    unsafe fn stream_wait_event(&self, stream: Handle, event: Handle) -> Result<()> {
        // SAFETY: the caller passes live handles.
        self.context.call("make a stream wait", || unsafe { sys::cuStreamWaitEvent(stream.0, event.0, 0) })
    }

    unsafe fn synchronize_event(&self, event: Handle) -> Result<()> {
        // SAFETY: the caller passes a live event.
        self.context.call("wait for an event", || unsafe { sys::cuEventSynchronize(event.0) })
    }

    unsafe fn event_has_passed(&self, event: Handle) -> Result<bool> {
        let mut passed = true;
        // SAFETY: the caller passes a live event.
        self.context.call("query an event", || match unsafe { sys::cuEventQuery(event.0) } {
            sys::CUDA_ERROR_NOT_READY => {
                passed = false;
                sys::CUDA_SUCCESS
            }
            status => status,
        })?;
        Ok(passed)
    }

    unsafe fn copy(&self, stream: Handle, transfer: &Transfer) -> Result<()> {
        let Transfer { slices, rows, row_bytes, .. } = transfer;
        // SAFETY: the context is current, and the caller vouches for the regions.
        self.context.call(format_args!("copy {slices} × {rows} × {row_bytes} bytes"), || unsafe {
            copy::enqueue(stream.0, transfer, self.max_pitch_bytes)
        })
    }

    unsafe fn zero(&self, stream: Handle, address: u64, size_bytes: u64) -> Result<()> {
        // SAFETY: the caller vouches for the region.
        self.context.call(format_args!("zero {size_bytes} bytes"), || unsafe {
            sys::cuMemsetD8Async(address, 0, size_bytes as usize, stream.0)
        })
    }

    unsafe fn launch(&self, stream: Handle, launch: &Launch) -> Result<()> {
        let function = self.function(launch.ptx, launch.name)?;
        let Geometry { grid: [x, y, z], block_threads, shared_bytes } = launch.geometry;
        let mut params = [launch.params.cast_mut().cast::<c_void>()];
        // SAFETY: the kernel takes one argument, of the type behind `params`. The caller vouches for the rest.
        self.context.call(format_args!("launch {} with {:?}", launch.name, launch.geometry), || unsafe {
            let params = params.as_mut_ptr();
            sys::cuLaunchKernel(
                function,
                x,
                y,
                z,
                block_threads,
                1,
                1,
                shared_bytes,
                stream.0,
                params,
                null_mut(),
            )
        })
    }

    fn create_texture(&self, shape: [usize; 3], kind: TextureKind) -> Result<RawTexture> {
        texture::create(&self.context, shape, kind)
    }

    unsafe fn destroy_texture(&self, texture: RawTexture) {
        // SAFETY: the caller passes a live texture that is not in use.
        unsafe { texture::destroy(&self.context, texture) }
    }

    unsafe fn write_texture(&self, stream: Handle, texture: RawTexture, from: Place) -> Result<()> {
        // SAFETY: the context is current, and the caller vouches for the source.
        self.context
            .call("copy into a texture", || unsafe { texture::enqueue_write(stream.0, texture, from) })
    }

    fn check_fft(&self) -> Result<()> {
        self.cufft().map(drop)
    }

    unsafe fn plan_fft(&self, stream: Handle, layout: &FftLayout) -> Result<Box<dyn FftEngine>> {
        // SAFETY: the caller keeps the stream alive.
        Ok(Box::new(unsafe {
            CufftPlan::new(self.cufft()?.clone(), self.context.clone(), stream.0, layout)
        }?))
    }
}
