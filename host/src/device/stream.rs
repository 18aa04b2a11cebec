//! Streams and events.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use beadvox_gpu::{Kernel, WARP_SIZE};

use super::{Device, Lender, Scratch};
use crate::Result;
use crate::driver::{Driver, Geometry, Handle, Launch, Transfer};
use crate::error::ensure;

/// The same on every GPU from sm_75 on.
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MAX_BLOCK_THREADS: u32 = 1024;

/// A driver's stream.
pub(super) struct Queue {
    /// Present if the host program made the stream, and will destroy it. Dropped while the context is still held.
    lender: Option<Lender>,
    driver: Arc<dyn Driver>,
    handle: Handle,
    scratch: Mutex<Scratch>,
}

impl Queue {
    pub fn new(driver: Arc<dyn Driver>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            lender: None,
            handle: driver.create_stream()?,
            driver,
            scratch: Mutex::default(),
        }))
    }

    /// # Safety
    /// `handle` is a live stream until `lender` is dropped.
    pub unsafe fn borrow(driver: Arc<dyn Driver>, handle: Handle, lender: Lender) -> Result<Arc<Self>> {
        // SAFETY: the caller passes a live stream.
        unsafe { driver.check_stream(handle) }?;
        Ok(Arc::new(Self { lender: Some(lender), handle, driver, scratch: Mutex::default() }))
    }

    pub fn driver(&self) -> &Arc<dyn Driver> {
        &self.driver
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle lives as long as `self`.
        unsafe { self.driver.synchronize_stream(self.handle) }
    }

    pub fn record(&self) -> Result<Event> {
        let event = Event { handle: self.driver.create_event()?, driver: self.driver.clone() };
        self.record_again(&event)?;
        Ok(event)
    }

    fn record_again(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are live.
        unsafe { self.driver.record_event(event.handle, self.handle) }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // A failure means that the device is lost, and its work with it.
        if self.synchronize().is_ok() {
            // SAFETY: only this stream used the scratch, and it has finished.
            unsafe { self.scratch.get_mut().unwrap_or_else(PoisonError::into_inner).free(&*self.driver) }
        }
        if self.lender.is_none() {
            // SAFETY: the handle is ours, and is not used again.
            unsafe { self.driver.destroy_stream(self.handle) }
        }
    }
}

/// A queue of work on one device. Work on a stream runs in order; different streams overlap.
///
/// On the CPU all work is finished when the call that queues it returns. Clones share the queue.
#[derive(Clone)]
pub struct Stream {
    device: Device,
    pub(super) queue: Arc<Queue>,
}

impl Stream {
    /// A new stream on `device`.
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self::from_queue(device.clone(), Queue::new(device.driver().clone())?))
    }

    pub(super) fn from_queue(device: Device, queue: Arc<Queue>) -> Self {
        Self { device, queue }
    }

    /// The device on which the work runs.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Blocks until all work queued so far has finished.
    pub fn synchronize(&self) -> Result<()> {
        self.queue.synchronize()
    }

    /// An event that passes when all work queued so far has finished.
    pub fn record(&self) -> Result<Event> {
        let event = self.queue.record()?;
        event.flush()?;
        Ok(event)
    }

    /// Moves an event of this stream to the end of the queue, and sets the work before it going.
    pub(crate) fn record_again(&self, event: &Event) -> Result<()> {
        self.queue.record_again(event)?;
        event.flush()
    }

    /// Holds back the work queued from now on until `event` has passed.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        if !Arc::ptr_eq(&event.driver, &self.queue.driver) {
            return event.wait();
        }
        // SAFETY: both handles are live, and belong to this driver.
        unsafe { self.queue.driver.stream_wait_event(self.handle(), event.handle) }
    }

    pub(crate) fn handle(&self) -> Handle {
        self.queue.handle
    }

    /// The stream's scratch, with at least this much device and pinned memory.
    pub(crate) fn scratch(&self, device_bytes: u64, host_bytes: u64) -> Result<MutexGuard<'_, Scratch>> {
        let mut scratch = self.queue.scratch.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the scratch is this stream's own.
        unsafe { scratch.reserve(&*self.queue.driver, self.handle(), device_bytes, host_bytes) }?;
        Ok(scratch)
    }

    /// Queues a copy.
    ///
    /// # Safety
    /// Both regions are valid and apart, and until the stream has finished the source is not written and the
    /// destination is not used. [`Buffer`](super::Buffer) sees to that for addresses that it hands out.
    pub(crate) unsafe fn copy(&self, transfer: Transfer) -> Result<()> {
        if transfer.is_empty() {
            return Ok(());
        }
        // SAFETY: passed on to the caller.
        unsafe { self.queue.driver.copy(self.handle(), &transfer.simplified()) }
    }

    /// Copies, and waits even after a failure, so that borrowed host memory may take part.
    ///
    /// # Safety
    /// Both regions are valid and apart during the call.
    pub(crate) unsafe fn copy_and_wait(&self, transfer: Transfer) -> Result<()> {
        // SAFETY: the stream has finished when this function returns.
        let queued = unsafe { self.copy(transfer) };
        queued.and(self.synchronize())
    }

    /// Queues the zeroing of device memory.
    ///
    /// # Safety
    /// The bytes are live, and no other stream uses them until this one has finished.
    pub(crate) unsafe fn zero(&self, address: u64, size_bytes: u64) -> Result<()> {
        // SAFETY: the stream is live, and the caller vouches for the bytes.
        unsafe { self.queue.driver.zero(self.handle(), address, size_bytes) }
    }

    /// Queues one of beadvox's own kernels. An empty grid does nothing.
    ///
    /// # Safety
    /// `params` and `geometry` meet the kernel's requirements until the stream has finished.
    pub(crate) unsafe fn launch<K: Kernel>(&self, geometry: Geometry, params: &K::Params) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.launch_from::<K>(None, geometry, params) }
    }

    /// [`launch`](Self::launch), or the same from a user's PTX.
    pub(crate) unsafe fn launch_from<K: Kernel>(
        &self,
        ptx: Option<&'static str>,
        geometry: Geometry,
        params: &K::Params,
    ) -> Result<()> {
        let launch = Launch {
            name: K::NAME,
            ptx,
            geometry,
            params: std::ptr::from_ref(params).cast(),
            #[cfg(feature = "emulator")]
            run_thread: crate::driver::emulator::run_thread_of::<K>(),
            #[cfg(feature = "emulator")]
            survives_panics: K::SURVIVES_PANICS,
        };
        if !self.check_geometry(&launch)? {
            return Ok(());
        }
        // SAFETY: passed on to the caller.
        unsafe { self.queue.driver.launch(self.handle(), &launch) }
    }

    /// Whether the launch has any blocks.
    fn check_geometry(&self, &Launch { name, geometry, .. }: &Launch) -> Result<bool> {
        let Geometry { grid, block_threads, shared_bytes } = geometry;
        ensure!(
            (1..=MAX_BLOCK_THREADS).contains(&block_threads) && block_threads.is_multiple_of(WARP_SIZE),
            InvalidSetting,
            "{name}: a block holds whole warps and at most {MAX_BLOCK_THREADS} threads, not {block_threads}"
        );
        ensure!(
            grid.iter().zip(MAX_GRID).all(|(&blocks, most)| blocks <= most),
            LimitExceeded,
            "{name}: a grid of {grid:?} blocks exceeds {MAX_GRID:?}"
        );
        let limit_bytes = self.device.properties().map_or(u32::MAX, |gpu| gpu.shared_bytes_per_block);
        ensure!(
            shared_bytes <= limit_bytes,
            LimitExceeded,
            "{name}: {shared_bytes} bytes of shared memory exceed the device's {limit_bytes}"
        );
        Ok(!grid.contains(&0))
    }
}

/// The device's default stream.
impl From<&Device> for Stream {
    fn from(device: &Device) -> Self {
        device.default_stream()
    }
}

impl From<&Stream> for Stream {
    fn from(stream: &Stream) -> Self {
        stream.clone()
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({})", self.device)
    }
}

/// A point in a stream's work, from [`Stream::record`].
pub struct Event {
    driver: Arc<dyn Driver>,
    pub(super) handle: Handle,
}

impl Event {
    /// Under WDDM, on Windows and in WSL, the driver holds work back until something asks about it.
    fn flush(&self) -> Result<()> {
        self.has_passed().map(drop)
    }

    /// Blocks until the stream has passed this point.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the handle lives as long as `self`.
        unsafe { self.driver.synchronize_event(self.handle) }
    }

    /// Whether the stream has passed this point.
    pub fn has_passed(&self) -> Result<bool> {
        // SAFETY: the handle lives as long as `self`.
        unsafe { self.driver.event_has_passed(self.handle) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is ours. The driver keeps an event that is still queued until it has passed.
        unsafe { self.driver.destroy_event(self.handle) }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").finish_non_exhaustive()
    }
}
