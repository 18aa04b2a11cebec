//! A device's host threads.

use std::sync::{Mutex, OnceLock, PoisonError};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// The caller's thread and a private pool, which starts when it is first needed.
pub(crate) struct Workers {
    threads: usize,
    /// `None` if the system refused the threads; the caller then works alone.
    pool: OnceLock<Option<ThreadPool>>,
}

impl Workers {
    pub fn new(threads: usize) -> Self {
        Self { threads, pool: OnceLock::new() }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Calls `work` on every item, handing them out one by one to at most one thread per element of `states`,
    /// which must not be empty. With one state or one item it runs on the caller's thread, and neither
    /// allocates nor locks.
    pub fn for_each_with<S: Send, I: Iterator + Send>(
        &self,
        states: &mut [S],
        items: I,
        work: impl Fn(&mut S, I::Item) + Sync,
    ) {
        let threads = self.threads.min(states.len()).min(items.size_hint().1.unwrap_or(usize::MAX));
        let (own_state, other_states) = states.split_first_mut().expect("the caller's thread needs a state");
        let Some(pool) = (threads > 1).then(|| self.pool()).flatten() else {
            return items.for_each(|item| work(own_state, item));
        };
        let items = Mutex::new(items);
        let next = || items.lock().unwrap_or_else(PoisonError::into_inner).next();
        let drain = |state: &mut S| {
            while let Some(item) = next() {
                work(state, item);
            }
        };
        pool.in_place_scope(|scope| {
            for state in &mut other_states[..threads - 1] {
                scope.spawn(|_| drain(state));
            }
            drain(own_state);
        });
    }

    /// Calls `work` on every item, on all threads.
    pub fn for_each<I: Iterator + Send>(&self, items: I, work: impl Fn(I::Item) + Sync) {
        self.for_each_with(&mut vec![(); self.threads], items, |(), item| work(item));
    }

    fn pool(&self) -> Option<&ThreadPool> {
        let builder =
            || ThreadPoolBuilder::new().num_threads(self.threads - 1).thread_name(|i| format!("beadvox-{i}"));
        self.pool.get_or_init(|| builder().build().ok()).as_ref()
    }
}
