//! Page-locked host memory.

use std::alloc::{self, Layout};
use std::fmt;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use bytemuck::Pod;

use crate::Result;
use crate::device::Device;
use crate::error::{ensure, error};

/// Host memory that a GPU reads and writes directly, at the full rate of the link. It derefs to a slice.
///
/// For the CPU it is ordinary memory, so the same program runs everywhere.
///
/// ```
/// let mut frame = beadvox::PinnedBuffer::<u16>::zeroed(&beadvox::Device::cpu(), 640 * 480)?;
/// frame[0] = 1023;
/// # Ok::<(), beadvox::Error>(())
/// ```
pub struct PinnedBuffer<T: Pod> {
    device: Device,
    start: NonNull<T>,
    len: usize,
    owner: Owner,
}

/// Who frees the memory. Unless that is the driver, it was pinned after it had been allocated.
#[derive(Clone, Copy)]
enum Owner {
    Driver,
    Allocator(Layout),
    Caller,
}

/// No two pinned ranges may share a page, and no system's pages are larger than this.
const PAGE_BYTES: usize = 64 << 10;
/// What one thread zeroes at a time.
const ZEROED_PIECE_BYTES: usize = 1 << 20;

// SAFETY: the buffer has sole use of its memory, like a `Box<[T]>`, and drivers work from any thread.
unsafe impl<T: Pod + Send> Send for PinnedBuffer<T> {}
// SAFETY: shared access only reads.
unsafe impl<T: Pod + Sync> Sync for PinnedBuffer<T> {}

impl<T: Pod> PinnedBuffer<T> {
    /// `len` zeros, pinned for `device` and every other GPU.
    pub fn zeroed(device: &Device, len: usize) -> Result<Self> {
        const { assert!(align_of::<T>() <= 64, "pinned memory is aligned to 64 bytes") };
        let size_bytes = len
            .checked_mul(size_of::<T>())
            .filter(|&size_bytes| size_bytes <= isize::MAX as usize)
            .ok_or_else(|| {
                error!(LimitExceeded, "a pinned buffer of {len} elements exceeds the address space")
            })?;
        let start = device.driver().allocate_pinned(size_bytes.max(1) as u64)?.cast();
        Ok(Self { device: device.clone(), start, len, owner: Owner::Driver })
    }

    /// A pinned copy of `values`.
    pub fn from_slice(device: &Device, values: &[T]) -> Result<Self> {
        let mut buffer = Self::zeroed(device, values.len())?;
        buffer.copy_from_slice(values);
        Ok(buffer)
    }

    /// Pins memory that someone else owns, such as a slot of a camera's ring. Drop unpins it.
    ///
    /// # Safety
    /// `start` leads to `len` initialised, aligned elements that stay allocated until the buffer is dropped.
    /// Nothing else writes them while the buffer is borrowed or is with beadvox, and nothing else reads them while it is
    /// borrowed mutably.
    pub unsafe fn from_raw_parts(device: &Device, start: NonNull<T>, len: usize) -> Result<Self> {
        ensure!(len > 0, InvalidInput, "cannot pin an empty buffer");
        // SAFETY: the caller vouches for the memory.
        unsafe { device.driver().pin(start.cast(), (len * size_of::<T>()) as u64) }?;
        Ok(Self { device: device.clone(), start, len, owner: Owner::Caller })
    }

    /// The first element, for a queued copy or kernel. It makes no reference to memory that may be in use.
    pub(crate) fn start(&self) -> *mut T {
        self.start.as_ptr()
    }
}

impl PinnedBuffer<u8> {
    /// Like [`zeroed`](Self::zeroed), but faster for megabytes: a driver touches all new pages on one thread.
    pub(crate) fn zeroed_on_threads(device: &Device, len: usize) -> Result<Self> {
        let layout = Layout::from_size_align(len, PAGE_BYTES).map(|layout| layout.pad_to_align()).ok();
        let layout = layout.filter(|_| device.is_gpu() && len > ZEROED_PIECE_BYTES);
        // SAFETY: the size is not zero.
        let memory = layout.and_then(|layout| Some((NonNull::new(unsafe { alloc::alloc(layout) })?, layout)));
        let Some((start, layout)) = memory else { return Self::zeroed(device, len) };
        // SAFETY: the allocation has this size, and is ours. The buffer gets it only once it is zeroed and pinned.
        unsafe {
            let bytes =
                std::slice::from_raw_parts_mut(start.as_ptr().cast::<MaybeUninit<u8>>(), layout.size());
            device
                .workers()
                .for_each(bytes.chunks_mut(ZEROED_PIECE_BYTES), |piece| piece.fill(MaybeUninit::new(0)));
            if device.driver().pin(start, layout.size() as u64).is_ok() {
                return Ok(Self { device: device.clone(), start, len, owner: Owner::Allocator(layout) });
            }
            alloc::dealloc(start.as_ptr(), layout);
        }
        // Not every GPU can pin memory that exists already.
        Self::zeroed(device, len)
    }
}

impl<T: Pod> Deref for PinnedBuffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the memory is initialised and ours. Queued work that writes it owns the buffer meanwhile.
        unsafe { std::slice::from_raw_parts(self.start(), self.len) }
    }
}

impl<T: Pod> DerefMut for PinnedBuffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.len) }
    }
}

impl<T: Pod> Drop for PinnedBuffer<T> {
    fn drop(&mut self) {
        let driver = self.device.driver();
        // SAFETY: this driver pinned or allocated the memory. Queued work would own the buffer, so there is none.
        unsafe {
            match self.owner {
                Owner::Driver => {
                    driver.free_pinned(self.start.cast(), (self.len * size_of::<T>()).max(1) as u64)
                }
                Owner::Caller => driver.unpin(self.start.cast()),
                Owner::Allocator(layout) => {
                    driver.unpin(self.start.cast());
                    alloc::dealloc(self.start.as_ptr().cast(), layout);
                }
            }
        }
    }
}

impl<T: Pod> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinnedBuffer").field("len", &self.len).finish_non_exhaustive()
    }
}
