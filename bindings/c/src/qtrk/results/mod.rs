//! The result manager: it files a tracker's results by frame and bead, and writes the complete frames.

mod exports;
mod store;
mod trace_files;

use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use store::{Patience, Store};

use crate::failure::{Outcome, caught};
use crate::handles::lock;

const POLLING_INTERVAL: Duration = Duration::from_millis(20);

/// A store, and the thread that keeps it up to date.
struct Manager {
    store: Arc<Mutex<Store>>,
    /// Dropping the sender ends the thread.
    thread: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Manager {
    fn new(store: Store) -> Outcome<Self> {
        let store = Arc::new(Mutex::new(store));
        let (alive, dropped) = mpsc::channel();
        let polled = store.clone();
        let poll = move || {
            while dropped.recv_timeout(POLLING_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                _ = caught(|| {
                    let mut store = lock(&polled);
                    store.gather(Patience::Usual);
                    store.write_and_forget();
                    Ok(())
                });
            }
        };
        let thread = std::thread::Builder::new().name("beadvox-results".into()).spawn(poll);
        Ok(Self { store, thread: Some((alive, thread.map_err(beadvox::Error::from)?)) })
    }

    /// The store, with all that the tracker has finished by now.
    fn store(&self) -> MutexGuard<'_, Store> {
        let mut store = lock(&self.store);
        store.gather(Patience::Usual);
        store
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        if let Some((alive, thread)) = self.thread.take() {
            drop(alive);
            _ = thread.join();
        }
        let mut store = lock(&self.store);
        store.source.iter().for_each(|source| source.queue.wait_for_queued_frames());
        store.gather(Patience::None);
        store.write();
    }
}
