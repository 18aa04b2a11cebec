//! Sends a growing file to the disk while more of it is written, so that little is left to wait for at its end.

use std::fs::File;
use std::io;
use std::thread::{self, JoinHandle};

/// Smaller files are not worth a thread.
const LEAST_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(super) struct Flusher {
    running: Option<JoinHandle<io::Result<()>>>,
    unflushed_bytes: usize,
}

impl Flusher {
    /// Starts a flush if enough has been written since the last, and that one has ended.
    pub fn note_written(&mut self, file: &File, bytes: usize) -> io::Result<()> {
        self.unflushed_bytes += bytes;
        if self.unflushed_bytes >= LEAST_BYTES && self.running.as_ref().is_none_or(JoinHandle::is_finished) {
            self.wait()?;
            let handle = file.try_clone()?;
            // Without a thread, the flush at the end does it all.
            self.running = thread::Builder::new().spawn(move || handle.sync_data()).ok();
            self.unflushed_bytes = 0;
        }
        Ok(())
    }

    /// The result of the running flush. The system reports a failed write only once, so this must be checked.
    pub fn wait(&mut self) -> io::Result<()> {
        self.running.take().map_or(Ok(()), |thread| thread.join().expect("flushing does not panic"))
    }
}

impl Drop for Flusher {
    fn drop(&mut self) {
        self.wait().ok();
    }
}
