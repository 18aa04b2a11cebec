//! Turning a panic in a kernel into an error for its caller.
//!
//! A trap would cost the whole process its GPU. So the thread that panics notes where, and ends. Its handler has no
//! argument but the panic, so each thread first leaves the address for that note at the end of shared memory.

use super::BLOCK_THREADS;

/// Where the first thread has panicked.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Record {
    /// The threads that have panicked.
    pub count: u64,
    pub line: u32,
    pub column: u32,
    /// The end of the path, filled up with zeros.
    pub file: [u8; FILE_BYTES],
}

const FILE_BYTES: usize = 240;

// SAFETY: it is all integers.
unsafe impl bytemuck::Zeroable for Record {}
// SAFETY: it is all integers, and has no padding.
unsafe impl bytemuck::Pod for Record {}

/// An address for each thread of a block.
pub const SHARED_BYTES: u32 = 8 * BLOCK_THREADS;

#[cfg(target_arch = "nvptx64")]
mod on_gpu {
    use core::mem::offset_of;

    use super::{FILE_BYTES, Record};
    use crate::Thread;
    use crate::hardware::{GpuThread, end_thread, shared_size_bytes};

    #[inline(always)]
    fn own_place() -> u32 {
        GpuThread.shared_base() + shared_size_bytes() - 8 * (GpuThread.index() + 1)
    }

    /// # Safety
    /// The launch has the shared memory for it.
    #[inline(always)]
    pub unsafe fn prepare(record_address: u64) {
        // SAFETY: the place is this thread's own.
        unsafe { GpuThread.store_shared(own_place(), record_address) }
    }

    /// The panic handler of a module of portable kernels.
    ///
    /// # Safety
    /// This thread has called [`prepare`] with a live record.
    #[inline(always)]
    pub unsafe fn report(panic: &core::panic::PanicInfo) -> ! {
        // SAFETY: the record is live, and only the first thread to count itself writes the rest of it.
        unsafe {
            let record: u64 = GpuThread.load_shared(own_place());
            if GpuThread.atomic_add(record, 1u64) == 0
                && let Some(place) = panic.location()
            {
                GpuThread
                    .store_global(record + offset_of!(Record, line) as u64, [place.line(), place.column()]);
                let file = place.file().as_bytes();
                let mut address = record + offset_of!(Record, file) as u64;
                for &byte in file.iter().skip(file.len().saturating_sub(FILE_BYTES)) {
                    GpuThread.store_global(address, byte);
                    address += 1;
                }
            }
        }
        end_thread()
    }
}

#[cfg(target_arch = "nvptx64")]
pub use on_gpu::{prepare, report};

/// Panics over an index. On the host it passes by the program's panic hook, which would print.
#[cold]
#[track_caller]
pub fn beyond_the_end(_index_name: &str, _index: i64, _what: &str, _len: u32) -> ! {
    #[cfg(target_arch = "nvptx64")]
    panic!();
    #[cfg(not(target_arch = "nvptx64"))]
    std::panic::resume_unwind(std::boxed::Box::new(std::format!(
        "{_index_name} {_index} lies beyond a {_what} of {_len}, at {}",
        core::panic::Location::caller()
    )))
}
