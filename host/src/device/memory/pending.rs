//! Values that queued work is using.

use std::mem::ManuallyDrop;

use crate::Result;
use crate::device::{Event, Stream};

/// Owns a buffer while a stream copies to or from it, and gives it back afterwards.
///
/// Dropping it waits for the copy. Forgetting it leaks the buffer, which is safe.
#[derive(Debug)]
#[must_use = "the buffer comes back from `wait`"]
pub struct Pending<B> {
    buffer: Option<ManuallyDrop<B>>,
    finished: Event,
}

impl<B> Pending<B> {
    /// Holds `buffer` until the work that `enqueue` puts on `stream` has finished, even if it fails midway.
    pub(crate) fn start(
        stream: &Stream,
        mut buffer: B,
        enqueue: impl FnOnce(&mut B) -> Result<()>,
    ) -> Result<Self> {
        match enqueue(&mut buffer).and_then(|()| stream.record()) {
            Ok(finished) => Ok(Self { buffer: Some(ManuallyDrop::new(buffer)), finished }),
            Err(error) => {
                if stream.synchronize().is_err() {
                    std::mem::forget(buffer);
                }
                Err(error)
            }
        }
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_ready(&self) -> Result<bool> {
        self.finished.has_passed()
    }

    /// Blocks until the copy has finished, and returns the buffer. If the device is lost, the buffer leaks.
    pub fn wait(mut self) -> Result<B> {
        self.finished.wait()?;
        Ok(ManuallyDrop::into_inner(self.buffer.take().expect("only `wait` and drop take the buffer")))
    }
}

impl<B> Drop for Pending<B> {
    fn drop(&mut self) {
        if let Some(buffer) = self.buffer.take()
            && self.finished.wait().is_ok()
        {
            drop(ManuallyDrop::into_inner(buffer));
        }
    }
}
