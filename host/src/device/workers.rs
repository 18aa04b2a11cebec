//! A device's host threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::Device;
use super::interrupt::{Helpers, stop_if_asked};

/// The caller's thread and a pool, which starts when it is first needed.
pub(crate) struct Workers {
    threads: usize,
    /// With the process that started it. `None` if the system refused the threads; the caller then works alone.
    pool: OnceLock<Option<(ThreadPool, u32)>>,
    /// The pool's threads that no call has claimed.
    idle: AtomicUsize,
}

/// One of the pool's threads, claimed for a call until this is dropped.
struct Claim<'a>(&'a AtomicUsize);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

impl Workers {
    pub fn new(threads: usize) -> Self {
        Self { threads, pool: OnceLock::new(), idle: AtomicUsize::new(threads - 1) }
    }

    /// The default of every device in the process, with a thread for each core.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Workers>> = LazyLock::new(|| {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            Arc::new(Workers::new(cores.min(Device::MAX_THREADS)))
        });
        SHARED.clone()
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Calls `work` on every item, handing them out one by one to at most one thread per element of `states`,
    /// which must not be empty. With one state or one item it runs on the caller's thread, and neither
    /// allocates nor locks.
    ///
    /// It takes only threads that are idle, so a short call never waits for another caller's long one.
    pub fn for_each_with<S: Send, I: Iterator + Send>(
        &self,
        states: &mut [S],
        items: I,
        work: impl Fn(&mut S, I::Item) + Sync,
    ) {
        let threads = self.threads.min(states.len()).min(items.size_hint().1.unwrap_or(usize::MAX));
        let (own_state, other_states) = states.split_first_mut().expect("the caller's thread needs a state");
        let Some(pool) = (threads > 1).then(|| self.pool()).flatten() else {
            return items.for_each(|item| {
                stop_if_asked();
                work(own_state, item);
            });
        };
        let items = Mutex::new(items);
        let next = || {
            stop_if_asked();
            items.lock().unwrap_or_else(PoisonError::into_inner).next()
        };
        let drain = &|state: &mut S| {
            while let Some(item) = next() {
                work(state, item);
            }
        };
        pool.in_place_scope(|scope| {
            let helpers = Helpers::new();
            let mut helper_states = other_states[..threads - 1].iter_mut();
            // Looking before each item brings in the threads that other callers have finished with.
            loop {
                while helper_states.len() > 0
                    && let Some(claim) = self.claim()
                    && let Some(state) = helper_states.next()
                {
                    let helper = helpers.as_ref().map(Helpers::add);
                    scope.spawn(move |_| {
                        match helper {
                            Some(helper) => helper.run(|| drain(state)),
                            None => drain(state),
                        }
                        drop(claim);
                    });
                }
                let Some(item) = next() else { break };
                work(own_state, item);
            }
            helpers.into_iter().for_each(Helpers::wait);
        });
    }

    fn claim(&self) -> Option<Claim<'_>> {
        let taken = self.idle.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |idle| idle.checked_sub(1));
        taken.ok().map(|_| Claim(&self.idle))
    }

    /// Copies bytes to the start of `to`. One thread alone reaches a fraction of the memory's rate.
    pub fn copy(&self, from: &[u8], to: &mut [u8]) {
        const PIECE_BYTES: usize = 256 << 10;
        let pieces = from.chunks(PIECE_BYTES).zip(to[..from.len()].chunks_mut(PIECE_BYTES));
        self.for_each(pieces, |(from, to)| to.copy_from_slice(from));
    }

    /// Calls `work` on every item, on all threads.
    pub fn for_each<I: Iterator + Send>(&self, items: I, work: impl Fn(I::Item) + Sync) {
        self.for_each_with(&mut vec![(); self.threads], items, |(), item| work(item));
    }

    fn pool(&self) -> Option<&ThreadPool> {
        let builder =
            || ThreadPoolBuilder::new().num_threads(self.threads - 1).thread_name(|i| format!("beadvox-{i}"));
        let (pool, process) =
            self.pool.get_or_init(|| Some((builder().build().ok()?, std::process::id()))).as_ref()?;
        // A forked child inherits the pool without its threads.
        (*process == std::process::id()).then_some(pool)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn devices_share_one_pool_unless_they_ask_for_threads() {
        let default = Device::cpu();
        assert!(std::ptr::eq(default.workers(), Device::cpu().workers()));
        assert!(std::ptr::eq(default.workers(), Device::emulated().workers()));
        let private = Device::cpu().with_threads(default.threads()).unwrap();
        assert!(!std::ptr::eq(default.workers(), private.workers()));
    }

    #[test]
    fn interrupted_work_stops_on_all_threads_even_within_an_item() {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let workers = Workers::new(3);
        let endless = |_| {
            STARTED.fetch_add(1, Ordering::Relaxed);
            loop {
                stop_if_asked();
                std::thread::yield_now();
            }
        };
        let have_all_started = || STARTED.load(Ordering::Relaxed) == 3;
        assert_eq!(
            crate::device::interrupt::interruptible(have_all_started, || workers.for_each(0..100, endless)),
            None
        );
        assert_eq!((STARTED.load(Ordering::Relaxed), workers.idle.into_inner()), (3, 2));
    }

    #[test]
    fn a_call_does_not_wait_for_threads_that_another_is_using() {
        let workers = Workers::new(3);
        let all_are_busy = Barrier::new(4);
        let short_call_is_done = Barrier::new(4);
        let sum = AtomicUsize::new(0);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                workers.for_each(0..3, |_| {
                    all_are_busy.wait();
                    short_call_is_done.wait();
                });
            });
            all_are_busy.wait();
            workers.for_each(1..5, |item| _ = sum.fetch_add(item, Ordering::Relaxed));
            short_call_is_done.wait();
        });
        assert_eq!(sum.into_inner(), 10);
        assert_eq!(workers.idle.into_inner(), 2);
    }
}
