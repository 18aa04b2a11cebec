//! Device memory that orders the streams which use it, and outlives their work.

use std::sync::{Arc, Mutex, PoisonError};

use beadvox_gpu::{Global, GlobalMut};
use bytemuck::Pod;

use crate::Result;
use crate::device::stream::Queue;
use crate::device::{Device, Lender, Stream};
use crate::driver::{Place, Transfer};
use crate::error::{ensure, error};

/// Rows on a GPU start on a cache line, which also satisfies every texture pitch alignment.
const PITCH_ALIGNMENT_BYTES: u64 = 128;

/// An untyped allocation on a device. On the CPU it is zeroed host memory; on a GPU it starts undefined.
///
/// Work gets its address from [`for_reading`](Self::for_reading) or [`for_writing`](Self::for_writing). They
/// make the stream wait for conflicting work on other streams, and drop waits for all of it. The owner must
/// not let two threads write, or one write and one read, at once.
pub(crate) struct Buffer {
    /// Present if the host program allocated the memory, and will free it. Dropped while the context is still held.
    lender: Option<Lender>,
    device: Device,
    address: u64,
    size_bytes: u64,
    users: Mutex<Users>,
}

#[derive(Default)]
struct Users {
    writer: Option<Arc<Queue>>,
    /// Since the last write.
    readers: Vec<Arc<Queue>>,
}

impl Users {
    fn all(&self) -> impl Iterator<Item = &Arc<Queue>> {
        self.writer.iter().chain(&self.readers)
    }
}

impl Buffer {
    pub fn new(device: &Device, size_bytes: u64) -> Result<Self> {
        let address = device.driver().allocate(size_bytes.max(1))?;
        Ok(Self { lender: None, device: device.clone(), address, size_bytes, users: Mutex::default() })
    }

    /// Device memory of the host program, whose last writer is the work queued on `stream`.
    ///
    /// # Safety
    /// The memory stays allocated until `lender` is dropped.
    #[cfg(feature = "cust")]
    pub unsafe fn borrow(stream: &Stream, address: u64, size_bytes: u64, lender: Lender) -> Result<Self> {
        let device = stream.device().clone();
        device.driver().check_device_memory(address, size_bytes)?;
        let users = Mutex::new(Users { writer: Some(stream.queue.clone()), readers: Vec::new() });
        Ok(Self { lender: Some(lender), device, address, size_bytes, users })
    }

    /// Waits for all work on borrowed memory, and gives up its lender.
    #[cfg(feature = "cust")]
    pub fn into_lender(mut self) -> Result<Lender> {
        ensure!(self.lender.is_some(), Mismatch, "the memory was allocated by beadvox");
        self.finish_work()?;
        Ok(self.lender.replace(crate::device::lent_by(())).expect("it was just checked"))
    }

    fn finish_work(&mut self) -> Result<()> {
        self.users
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
            .all()
            .try_for_each(|user| user.synchronize())
    }

    /// Room for `rows` rows of `row_bytes`, and their pitch in bytes: a multiple of `element_bytes`, and on
    /// the CPU no more than a row.
    pub fn pitched(device: &Device, row_bytes: u64, rows: u64, element_bytes: u64) -> Result<(Self, u64)> {
        let element_bytes = element_bytes.max(1);
        let odd_factor =
            element_bytes >> element_bytes.trailing_zeros().min(PITCH_ALIGNMENT_BYTES.trailing_zeros());
        let alignment_bytes = if device.is_gpu() { PITCH_ALIGNMENT_BYTES * odd_factor } else { 1 };
        let (size_bytes, pitch_bytes) = row_bytes
            .checked_next_multiple_of(alignment_bytes)
            .and_then(|pitch_bytes| Some((pitch_bytes.checked_mul(rows)?, pitch_bytes)))
            .ok_or_else(|| {
                error!(LimitExceeded, "{rows} rows of {row_bytes} bytes exceed the address space")
            })?;
        Ok((Self::new(device, size_bytes)?, pitch_bytes))
    }

    /// A copy of `values`, which is complete when this returns.
    pub fn from_slice<V: Pod>(stream: &Stream, values: &[V]) -> Result<Self> {
        let buffer = Self::new(stream.device(), size_of_val(values) as u64)?;
        buffer.write(stream, values)?;
        Ok(buffer)
    }

    /// For work that is ordered in some other way.
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn size_bytes(&self) -> u64 {
        self.size_bytes
    }

    /// The buffer as an argument of work on `stream` that reads it.
    pub fn for_reading<V: Pod>(&self, stream: &Stream) -> Result<Global<V>> {
        self.check_device(stream)?;
        let mut users = self.users.lock().unwrap_or_else(PoisonError::into_inner);
        if self.device.is_gpu() && !users.all().any(|user| Arc::ptr_eq(user, &stream.queue)) {
            if let Some(writer) = &users.writer {
                stream.wait_for(&writer.record()?)?;
            }
            users.readers.push(stream.queue.clone());
        }
        Ok(Global::<u8>::new(self.address, self.size_bytes).cast())
    }

    /// The buffer as an argument of work on `stream` that writes it, and may read it.
    pub fn for_writing<V: Pod>(&self, stream: &Stream) -> Result<GlobalMut<V>> {
        self.check_device(stream)?;
        if self.device.is_gpu() {
            let mut users = self.users.lock().unwrap_or_else(PoisonError::into_inner);
            for other in users.all().filter(|user| !Arc::ptr_eq(user, &stream.queue)) {
                stream.wait_for(&other.record()?)?;
            }
            users.readers.clear();
            users.writer = Some(stream.queue.clone());
        }
        Ok(GlobalMut::<u8>::new(self.address, self.size_bytes).cast())
    }

    /// Queues the zeroing of the whole buffer.
    pub fn zero(&self, stream: &Stream) -> Result<()> {
        let address = self.for_writing::<u8>(stream)?.address();
        // SAFETY: the region is this buffer, which now waits for the stream before it is freed.
        unsafe { self.device.driver().zero(stream.handle(), address, self.size_bytes) }
    }

    /// Copies `values` to the start of the buffer, and waits.
    pub fn write<V: Pod>(&self, stream: &Stream, values: &[V]) -> Result<()> {
        let size_bytes = self.check_fits(values)?;
        let to = Place::device(self.for_writing::<u8>(stream)?.address());
        // SAFETY: both regions hold `size_bytes`.
        unsafe { stream.copy_and_wait(Transfer::linear(Place::host(values.as_ptr()), to, size_bytes)) }
    }

    /// Copies the start of the buffer into `values`, and waits.
    pub fn read<V: Pod>(&self, stream: &Stream, values: &mut [V]) -> Result<()> {
        let size_bytes = self.check_fits(values)?;
        let from = Place::device(self.for_reading::<u8>(stream)?.address());
        // SAFETY: both regions hold `size_bytes`, and any bytes are valid values.
        unsafe { stream.copy_and_wait(Transfer::linear(from, Place::host(values.as_mut_ptr()), size_bytes)) }
    }

    fn check_fits<V>(&self, values: &[V]) -> Result<u64> {
        let (size_bytes, room) = (size_of_val(values) as u64, self.size_bytes);
        ensure!(size_bytes <= room, Mismatch, "cannot copy {size_bytes} bytes with a buffer of {room}");
        Ok(size_bytes)
    }

    fn check_device(&self, stream: &Stream) -> Result<()> {
        let (own, other) = (&self.device, stream.device());
        ensure!(own == other, Mismatch, "the data is on {own}, but the work is on {other}");
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.finish_work().is_err() {
            // Memory that the GPU may still be using is leaked.
            std::mem::forget(self.lender.take());
        } else if self.lender.is_none() {
            // SAFETY: the allocation is ours, and all work on it has finished.
            unsafe { self.device.driver().free(self.address, self.size_bytes.max(1)) }
        }
    }
}
