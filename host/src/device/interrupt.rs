//! Ending a long operation between two of its work items, for Ctrl-C in Python.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

thread_local! {
    static SHOULD_STOP: Cell<Option<fn() -> bool>> = const { Cell::new(None) };
}

/// What unwinds from [`stop_if_asked`] to [`interruptible`].
struct Stopped;

/// Runs `work`, and asks `should_stop` on this thread before each item that it takes from the host threads' list. If that
/// says yes, the result is `None`, once every other thread has finished its item.
///
/// The work is ended by unwinding, which drops its plans and waits for their streams. So give it only work whose outputs
/// are thrown away when it has been stopped.
pub fn interruptible<T>(should_stop: fn() -> bool, work: impl FnOnce() -> T) -> Option<T> {
    let outer = SHOULD_STOP.replace(Some(should_stop));
    let outcome = catch_unwind(AssertUnwindSafe(work));
    SHOULD_STOP.set(outer);
    match outcome {
        Ok(result) => Some(result),
        Err(cause) if cause.is::<Stopped>() => None,
        Err(panic) => resume_unwind(panic),
    }
}

/// Does nothing outside [`interruptible`].
pub fn stop_if_asked() {
    stop_if_asked_after(|| {});
}

/// Likewise, and calls `tidy` before it stops.
pub(super) fn stop_if_asked_after(tidy: impl FnOnce()) {
    if SHOULD_STOP.get().is_some_and(|should_stop| should_stop()) {
        tidy();
        resume_unwind(Box::new(Stopped));
    }
}
