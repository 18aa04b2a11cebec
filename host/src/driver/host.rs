//! The driver of the CPU backend: host memory, and no kernels.

use std::alloc::{self, Layout};

use super::{Driver, FftEngine, FftLayout, Handle, Launch, Transfer};
use crate::Result;
use crate::error::error;

pub(crate) struct HostDriver;

const ALIGNMENT_BYTES: usize = 64;

/// Over-allocates and aligns by hand, because only small alignments get lazily zeroed pages.
fn layout(size_bytes: u64) -> Option<Layout> {
    Layout::from_size_align(usize::try_from(size_bytes).ok()?.checked_add(ALIGNMENT_BYTES)?, 1).ok()
}

impl Driver for HostDriver {
    fn allocate(&self, size_bytes: u64) -> Result<u64> {
        let refusal = || error!(OutOfMemory, "cannot allocate {size_bytes} bytes of host memory");
        // SAFETY: the layout is not empty.
        let block = unsafe { alloc::alloc_zeroed(layout(size_bytes).ok_or_else(refusal)?) };
        if block.is_null() {
            return Err(refusal());
        }
        let padding = ALIGNMENT_BYTES - block.addr() % ALIGNMENT_BYTES;
        // SAFETY: the padding is 1 to 64 bytes of the block. Its last byte records its length for `free`.
        unsafe {
            block.add(padding - 1).write(padding as u8);
            Ok(block.add(padding) as u64)
        }
    }

    unsafe fn free(&self, address: u64, size_bytes: u64) {
        let start = address as *mut u8;
        // SAFETY: `allocate` made this block with this layout, and left the padding's length before `start`.
        unsafe {
            alloc::dealloc(start.sub(start.sub(1).read().into()), layout(size_bytes).unwrap_unchecked())
        }
    }

    unsafe fn copy(&self, _: Handle, transfer: &Transfer) -> Result<()> {
        for (from, to) in transfer.row_places() {
            let (from, to) = (from.address as *const u8, to.address as *mut u8);
            // SAFETY: the caller vouches for both regions, which are host memory here.
            unsafe { to.copy_from(from, transfer.row_bytes as usize) }
        }
        Ok(())
    }

    unsafe fn zero(&self, _: Handle, address: u64, size_bytes: u64) -> Result<()> {
        // SAFETY: the caller vouches for the region, which is host memory here.
        unsafe { (address as *mut u8).write_bytes(0, size_bytes as usize) }
        Ok(())
    }

    unsafe fn launch(&self, _: Handle, launch: &Launch) -> Result<()> {
        Err(error!(Unsupported, "the kernel {} needs a GPU, but the device is the CPU", launch.name))
    }

    unsafe fn plan_fft(&self, _: Handle, _: &FftLayout) -> Result<Box<dyn FftEngine>> {
        Err(error!(Unsupported, "a cuFFT plan needs a GPU, but the device is the CPU"))
    }
}
