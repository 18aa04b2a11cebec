//! Ending a long operation between two of its steps, for Ctrl-C in Python.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

/// How often a thread that waits for its helpers asks whether to stop.
const ASK_EVERY: Duration = Duration::from_millis(20);

/// What tells a thread to stop.
struct Watch {
    should_stop: fn() -> bool,
    /// Shared with the threads that help it.
    is_stopped: Arc<AtomicBool>,
}

thread_local! {
    static WATCH: RefCell<Option<Watch>> = const { RefCell::new(None) };
}

/// What unwinds from [`stop_if_asked`] to [`interruptible`].
struct Stopped;

/// Runs `work`, and asks `should_stop` on this thread between its steps. If that says yes, the result is `None`, once all
/// threads have left the work.
///
/// The work is ended by unwinding, which drops its plans and waits for their streams. So give it only work whose outputs
/// are thrown away when it has been stopped.
pub fn interruptible<T>(should_stop: fn() -> bool, work: impl FnOnce() -> T) -> Option<T> {
    watched(Watch { should_stop, is_stopped: Arc::default() }, work)
}

fn watched<T>(watch: Watch, work: impl FnOnce() -> T) -> Option<T> {
    let outer = WATCH.replace(Some(watch));
    let outcome = catch_unwind(AssertUnwindSafe(work));
    WATCH.set(outer);
    match outcome {
        Ok(result) => Some(result),
        Err(cause) if cause.is::<Stopped>() => None,
        Err(panic) => resume_unwind(panic),
    }
}

/// The text of a panic that has been caught. If that is only work being stopped, it goes on unwinding.
pub(crate) fn message_of_panic(panic: Box<dyn Any + Send>) -> String {
    if panic.is::<Stopped>() {
        resume_unwind(panic);
    }
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic without a message").into()
}

/// `None` outside [`interruptible`].
fn with_watch<T>(look: impl FnOnce(&Watch) -> T) -> Option<T> {
    WATCH.try_with(|watch| watch.borrow().as_ref().map(look)).ok().flatten()
}

/// Ends a step. The host threads call it before each item, and an item that may take long calls it too. It does nothing
/// outside [`interruptible`].
pub fn stop_if_asked() {
    let look = |watch: &Watch| (watch.is_stopped.load(Ordering::Relaxed), watch.should_stop);
    if with_watch(look).is_some_and(|(is_stopped, should_stop)| is_stopped || should_stop()) {
        with_watch(|watch| watch.is_stopped.store(true, Ordering::Relaxed));
        resume_unwind(Box::new(Stopped));
    }
}

/// The threads that help with interruptible work, and stop when it does.
pub(super) struct Helpers {
    first: Helper,
    gone: Receiver<()>,
}

#[derive(Clone)]
pub(super) struct Helper {
    is_stopped: Arc<AtomicBool>,
    _present: Sender<()>,
}

impl Helpers {
    /// `None` outside [`interruptible`].
    pub fn new() -> Option<Self> {
        let is_stopped = with_watch(|watch| watch.is_stopped.clone())?;
        let (_present, gone) = channel();
        Some(Self { first: Helper { is_stopped, _present }, gone })
    }

    pub fn add(&self) -> Helper {
        self.first.clone()
    }

    /// Waits until each has run, unless the work is to stop. It stops too if any of them has.
    pub fn wait(self) {
        drop(self.first);
        while self.gone.recv_timeout(ASK_EVERY) == Err(RecvTimeoutError::Timeout) {
            stop_if_asked();
        }
        stop_if_asked();
    }
}

impl Helper {
    pub fn run(self, work: impl FnOnce()) {
        watched(Watch { should_stop: || false, is_stopped: self.is_stopped.clone() }, work);
    }
}
