//! Calls into the library without the GIL. Ctrl-C ends them, and their warnings become Python's.

use std::cell::{Cell, RefCell};
use std::panic::resume_unwind;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use beadvox::Warning;
use beadvox::for_bindings::interruptible;
use pyo3::prelude::*;

use crate::failure::Outcome;

/// Looking for signals takes the GIL, for which a busy thread can keep us waiting 5 ms.
const LOOK_EVERY: Duration = Duration::from_millis(100);

thread_local! {
    static LAST_LOOK: Cell<Instant> = Cell::new(Instant::now());
    /// What a signal's handler has raised, on its way out of [`stoppable`].
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// Where a call leaves its warnings.
pub type Warn<'a> = &'a mut dyn FnMut(Warning);

/// Fails with what a signal's handler has raised. It is cheap enough to call between short steps.
pub fn check_signals() -> PyResult<()> {
    if LAST_LOOK.get().elapsed() < LOOK_EVERY {
        return Ok(());
    }
    let outcome = Python::attach(|py| py.check_signals());
    LAST_LOOK.set(Instant::now());
    outcome
}

/// Runs `work` without the GIL, and then issues its warnings.
pub fn detached<T: Send>(py: Python, work: impl FnOnce(Warn) -> Outcome<T> + Send) -> Outcome<T> {
    let mut warnings = Vec::new();
    LAST_LOOK.set(Instant::now());
    let outcome = py.detach(|| work(&mut |warning| warnings.push(warning)));
    issue(py, warnings)?;
    outcome
}

/// Like [`detached`], and Ctrl-C ends `work` between two of its work items. All threads have then left the caller's arrays.
/// It is for work that changes nothing but its result.
pub fn stoppable<T: Send>(py: Python, work: impl FnOnce(Warn) -> Outcome<T> + Send) -> Outcome<T> {
    let is_raised =
        || !std::thread::panicking() && check_signals().map_err(|raised| RAISED.set(Some(raised))).is_err();
    detached(py, |warn| {
        interruptible(is_raised, || work(warn))
            .unwrap_or_else(|| Err(RAISED.take().expect("it has stopped the work").into()))
    })
}

/// Calls `is_done` with a short time limit until it says yes or `timeout` is over. Call it without the GIL.
pub fn wait_until(timeout: Duration, mut is_done: impl FnMut(Duration) -> beadvox::Result<bool>) -> Outcome {
    let started = Instant::now();
    while !is_done(timeout.saturating_sub(started.elapsed()).min(LOOK_EVERY))? && started.elapsed() < timeout
    {
        check_signals()?;
    }
    Ok(())
}

/// For work that has no steps. It gets a thread of its own, which goes on to its end after Ctrl-C. So it must own its
/// input, and never hold an [`Array`](crate::array::Array).
pub fn on_own_thread<T: Send + 'static>(work: impl FnOnce() -> Outcome<T> + Send + 'static) -> Outcome<T> {
    let (sender, receiver) = channel();
    let thread =
        std::thread::Builder::new().name("beadvox-call".into()).spawn(move || drop(sender.send(work())));
    let thread = thread.map_err(PyErr::from)?;
    loop {
        match receiver.recv_timeout(LOOK_EVERY) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Disconnected) => resume_unwind(thread.join().expect_err("it sent nothing")),
            Err(RecvTimeoutError::Timeout) => check_signals()?,
        }
    }
}

/// Each becomes a `beadvox.RunWarning`.
pub fn issue(py: Python, warnings: Vec<Warning>) -> PyResult<()> {
    warnings.into_iter().try_for_each(|warning| {
        let arguments = (warning.to_string(), format!("{:?}", warning.kind()), warning.beads());
        py.import("beadvox._errors")?.call_method1("warn", arguments).map(drop)
    })
}
