//! Letting Ctrl-C end a call that has released the GIL.

use std::ops::ControlFlow;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::failure::Outcome;

/// Looking takes the GIL, for which a busy thread can keep us waiting 5 ms.
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// For work that comes in short steps.
pub struct SignalWatch {
    last_look: Instant,
}

impl SignalWatch {
    pub fn new() -> Self {
        Self { last_look: Instant::now() }
    }

    /// Breaks with what a signal's handler has raised.
    pub fn look(&mut self) -> ControlFlow<PyErr> {
        if self.last_look.elapsed() < LOOK_EVERY {
            return ControlFlow::Continue(());
        }
        let raised = Python::attach(|py| py.check_signals()).err();
        self.last_look = Instant::now();
        raised.map_or(ControlFlow::Continue(()), ControlFlow::Break)
    }
}

/// Whether the caller still waits for the work of [`in_background`].
#[derive(Clone, Default)]
pub struct Caller {
    has_left: Arc<AtomicBool>,
}

impl Caller {
    /// Ends the work's thread, without a message, if nobody waits for it.
    pub fn stop_if_gone(&self) {
        if self.has_left.load(Ordering::Relaxed) {
            resume_unwind(Box::new(()));
        }
    }
}

/// For work that cannot stop at once. It gets a thread of its own, so that the call can return on Ctrl-C. The work
/// then goes on until it next asks for the [`Caller`], and its result is dropped.
pub fn in_background<T: Send + 'static>(
    py: Python,
    work: impl FnOnce(&Caller) -> Outcome<T> + Send + 'static,
) -> Outcome<T> {
    py.detach(|| {
        let caller = Caller::default();
        let (sender, receiver) = channel();
        let seen_by_work = caller.clone();
        let send_outcome = move || drop(sender.send(work(&seen_by_work)));
        let thread = std::thread::Builder::new().name("beadvox-call".into()).spawn(send_outcome);
        let thread = thread.map_err(PyErr::from)?;
        loop {
            match receiver.recv_timeout(LOOK_EVERY) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Disconnected) => {
                    resume_unwind(thread.join().expect_err("it sent nothing"))
                }
                Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())
                    .inspect_err(|_| caller.has_left.store(true, Ordering::Relaxed))?,
            }
        }
    })
}
