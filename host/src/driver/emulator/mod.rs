//! A driver that runs the kernels' source on the CPU, each thread of a block as a coroutine.
//!
//! A launch fails on an access out of range or misaligned, a read of unwritten shared memory, a race in
//! shared or global memory, and a barrier or shuffle that not every thread reaches. As on a GPU, the device is then
//! lost. New device memory is filled with 0xFF, which reads as NaN.

mod global_memory;
mod scheduler;
mod shared_memory;
#[cfg(test)]
mod tests;
mod texture;
mod thread;

use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use beadvox_gpu::Kernel;
use scheduler::Failure;
use thread::EmulatedThread;

use super::host::HostDriver;
use super::{
    Driver, FftEngine, FftLayout, Handle, Launch, Place, Properties, RawTexture, TextureKind, Transfer,
};
use crate::Result;
use crate::error::{ensure, error};

/// A small sm_75 card.
pub(crate) const PROPERTIES: Properties = Properties {
    multiprocessors: 2,
    threads_per_multiprocessor: 1024,
    shared_bytes_per_multiprocessor: 64 << 10,
    shared_bytes_per_block: 64 << 10,
};
pub(crate) const MEMORY_BYTES: u64 = 2 << 30;

/// What new device memory holds, word by word: a NaN that a kernel must never load.
const UNWRITTEN: [u8; 4] = 0xffa5_c3e1_u32.to_ne_bytes();

/// Runs one thread of a kernel on the argument behind the pointer.
pub(crate) type RunThread = for<'a> unsafe fn(EmulatedThread<'a>, *const u8);

pub(crate) fn run_thread_of<K: Kernel>() -> RunThread {
    // SAFETY: whoever calls the result passes a `K::Params` that meets the kernel's requirements.
    |thread, params| unsafe { K::run(thread, &*params.cast()) }
}

#[derive(Clone, Copy)]
struct Allocation {
    size_bytes: u64,
    pinned: bool,
}

/// Live allocations by address.
#[derive(Clone, Default)]
struct Allocations(BTreeMap<u64, Allocation>);

impl Allocations {
    /// The allocation that holds all the given bytes, and its address.
    fn holding(&self, address: u64, size_bytes: u64) -> Option<(u64, Allocation)> {
        let (&start, &allocation) = self.0.range(..=address).next_back()?;
        (address.checked_add(size_bytes)? <= start + allocation.size_bytes).then_some((start, allocation))
    }

    fn total_bytes(&self) -> u64 {
        self.0.values().map(|allocation| allocation.size_bytes).sum()
    }
}

#[derive(Default)]
pub(crate) struct Emulator {
    allocations: Mutex<Allocations>,
    fault: OnceLock<String>,
}

impl Emulator {
    fn allocations(&self) -> MutexGuard<'_, Allocations> {
        self.allocations.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn check_alive(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |fault| Err(error!(DeviceLost, "the emulated GPU is lost: {fault}")))
    }

    fn allocate_listed(&self, size_bytes: u64, pinned: bool) -> Result<u64> {
        self.check_alive()?;
        let mut allocations = self.allocations();
        let fits = size_bytes <= MEMORY_BYTES.saturating_sub(allocations.total_bytes());
        ensure!(fits, OutOfMemory, "cannot allocate {size_bytes} bytes on the emulated GPU");
        let address = HostDriver.allocate(size_bytes)?;
        allocations.0.insert(address, Allocation { size_bytes, pinned });
        Ok(address)
    }

    fn check_range(&self, address: u64, size_bytes: u64) -> Result<()> {
        self.check_alive()?;
        let inside = self.allocations().holding(address, size_bytes).is_some();
        ensure!(inside, Driver, "{size_bytes} bytes at {address:#x} lie outside every device allocation");
        Ok(())
    }
}

impl Driver for Emulator {
    fn memory_bytes(&self) -> Result<Option<(u64, u64)>> {
        self.check_alive()?;
        Ok(Some((MEMORY_BYTES.saturating_sub(self.allocations().total_bytes()), MEMORY_BYTES)))
    }

    fn allocate(&self, size_bytes: u64) -> Result<u64> {
        let address = self.allocate_listed(size_bytes, false)?;
        // SAFETY: these bytes of host memory were just allocated.
        let bytes = unsafe { std::slice::from_raw_parts_mut(address as *mut u8, size_bytes as usize) };
        bytes.as_chunks_mut().0.fill(UNWRITTEN);
        Ok(address)
    }

    unsafe fn free(&self, address: u64, size_bytes: u64) {
        self.allocations().0.remove(&address);
        // SAFETY: the allocation came from `HostDriver`.
        unsafe { HostDriver.free(address, size_bytes) }
    }

    fn allocate_pinned(&self, size_bytes: u64) -> Result<NonNull<u8>> {
        Ok(NonNull::new(self.allocate_listed(size_bytes, true)? as *mut u8)
            .expect("allocations are not null"))
    }

    unsafe fn pin(&self, start: NonNull<u8>, size_bytes: u64) -> Result<()> {
        self.check_alive()?;
        self.allocations().0.insert(start.as_ptr() as u64, Allocation { size_bytes, pinned: true });
        Ok(())
    }

    unsafe fn unpin(&self, start: NonNull<u8>) {
        self.allocations().0.remove(&(start.as_ptr() as u64));
    }

    fn mapped_address(&self, start: *const u8, size_bytes: u64) -> Option<u64> {
        let (_, allocation) = self.allocations().holding(start as u64, size_bytes)?;
        allocation.pinned.then_some(start as u64)
    }

    fn check_device_memory(&self, address: u64, size_bytes: u64) -> Result<()> {
        let inside = self.allocations().holding(address, size_bytes).is_some_and(|(_, found)| !found.pinned);
        ensure!(inside, InvalidInput, "{size_bytes} bytes at {address:#x} are not the emulated GPU's memory");
        Ok(())
    }

    unsafe fn synchronize_stream(&self, _: Handle) -> Result<()> {
        self.check_alive()
    }

    unsafe fn synchronize_event(&self, _: Handle) -> Result<()> {
        self.check_alive()
    }

    unsafe fn copy(&self, stream: Handle, transfer: &Transfer) -> Result<()> {
        self.check_alive()?;
        for place in [transfer.from, transfer.to].into_iter().filter(|place| !place.on_host) {
            let end = place.at(transfer.slices - 1, transfer.rows - 1).address + transfer.row_bytes;
            self.check_range(place.address, end - place.address)?;
        }
        // SAFETY: all memory is the host's here, and the caller vouches for the regions.
        unsafe { HostDriver.copy(stream, transfer) }
    }

    unsafe fn zero(&self, stream: Handle, address: u64, size_bytes: u64) -> Result<()> {
        self.check_range(address, size_bytes)?;
        // SAFETY: the region lies in a live allocation.
        unsafe { HostDriver.zero(stream, address, size_bytes) }
    }

    unsafe fn launch(&self, _: Handle, launch: &Launch) -> Result<()> {
        self.check_alive()?;
        let allocations = self.allocations().clone();
        // SAFETY: the caller passes the argument that `run_thread` expects.
        match unsafe { scheduler::run_grid(launch, &allocations) } {
            Err(Failure::Panic(message)) => {
                return Err(error!(KernelPanic, "the kernel {} panicked: {message}", launch.name));
            }
            Err(Failure::Fault(fault)) => _ = self.fault.set(format!("kernel {}: {fault}", launch.name)),
            Ok(()) => {}
        }
        self.check_alive()
    }

    fn create_texture(&self, shape: [usize; 3], kind: TextureKind) -> Result<RawTexture> {
        let object = self.allocate(texture::size_bytes(shape))?;
        // SAFETY: the allocation is host memory, aligned, and starts with room for the header.
        unsafe { (object as *mut texture::Header).write(texture::header(shape, kind)) }
        Ok(RawTexture {
            array: Handle(object as usize + size_of::<texture::Header>()),
            object,
            surface: (kind == TextureKind::Layered).then_some(object),
            shape,
        })
    }

    unsafe fn destroy_texture(&self, texture: RawTexture) {
        // SAFETY: `create_texture` made this allocation.
        unsafe { self.free(texture.object, texture::size_bytes(texture.shape)) }
    }

    unsafe fn write_texture(&self, stream: Handle, texture: RawTexture, from: Place) -> Result<()> {
        let [slices, rows, width] = texture.shape.map(|length| length as u64);
        let to = Place::device(texture.array.0 as u64).pitched(4 * width, 4 * width * rows);
        // SAFETY: the texture holds this box, and the caller vouches for the source.
        unsafe { self.copy(stream, &Transfer { from, to, row_bytes: 4 * width, rows, slices }) }
    }

    unsafe fn plan_fft(&self, _: Handle, layout: &FftLayout) -> Result<Box<dyn FftEngine>> {
        self.check_alive()?;
        Ok(Box::new(super::plain_fft::PlainPlan::new(layout)))
    }
}
