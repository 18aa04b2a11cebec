//! What an acquisition's threads and its callers share. Nobody holds its lock while working or waiting.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::run::TrackedFrames;
use crate::run::batch::FrameBatch;
use crate::tracking::{Roi, Tracker};
use crate::{Device, Error, Result, Warning};

/// What the stages do, in the order in which it was asked for.
#[expect(clippy::large_enum_variant, reason = "nearly every order is of the large kind")]
pub(super) enum Order {
    Track(FrameBatch),
    Add(Roi),
    Remove(u32),
    /// Go on with this one's table and calibration.
    Change(Box<Tracker>),
}

pub(super) struct State {
    pub orders: VecDeque<Order>,
    /// The one that was used last is at the end, and may still be in the cache.
    pub free: Vec<FrameBatch>,
    /// The frames so far that were submitted, that have left their batch, and that have been recorded.
    pub submitted_frames: u64,
    pub tracked_frames: u64,
    pub recorded_frames: u64,
    pub uncollected: VecDeque<TrackedFrames>,
    pub uncollected_rows: usize,
    /// The rows that have been pushed out of `uncollected` since the last call that collected any.
    pub dropped_rows: usize,
    pub warnings: Vec<Warning>,
    /// The ROIs and the device as of the last order that has been carried out.
    pub rois: Vec<Roi>,
    pub device: Device,
    /// No more orders come.
    pub is_closed: bool,
    /// How the last stage has ended, once it has.
    pub outcome: Option<Result<()>>,
}

impl State {
    /// Fails unless orders are taken.
    pub fn check_open(&self) -> Result<()> {
        self.failure().map_or(Ok(()), Err)?;
        crate::error::ensure!(!self.is_closed, InvalidInput, "the acquisition has been finished");
        Ok(())
    }

    pub fn failure(&self) -> Option<Error> {
        self.outcome.clone()?.err()
    }

    pub fn waiting_frames(&self) -> usize {
        (self.submitted_frames - self.tracked_frames) as usize
    }
}

pub(super) struct Exchange {
    state: Mutex<State>,
    changed: Condvar,
}

impl Exchange {
    pub fn new(rois: &[Roi], device: &Device) -> Self {
        let state = State {
            orders: VecDeque::new(),
            free: Vec::new(),
            submitted_frames: 0,
            tracked_frames: 0,
            recorded_frames: 0,
            uncollected: VecDeque::new(),
            uncollected_rows: 0,
            dropped_rows: 0,
            warnings: Vec::new(),
            rois: rois.into(),
            device: device.clone(),
            is_closed: false,
            outcome: None,
        };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    /// For looking, and for changes that nobody waits for.
    pub fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    /// Waits until the state `is_ready`, the acquisition has ended, or the time is up.
    pub fn wait(&self, timeout: Duration, is_ready: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let goes_on = |state: &mut State| !is_ready(state) && state.outcome.is_none();
        self.changed
            .wait_timeout_while(self.lock(), timeout, goes_on)
            .unwrap_or_else(PoisonError::into_inner)
            .0
    }

    /// The next order, or `None` if none comes within `timeout`, or no more come at all.
    pub fn next_order(&self, timeout: Duration) -> Option<Order> {
        let mut state = self.wait(timeout, |state| !state.orders.is_empty() || state.is_closed);
        state.outcome.is_none().then(|| state.orders.pop_front())?
    }

    pub fn warn(&self, warning: Warning) {
        self.lock().warnings.push(warning);
    }
}

/// A panic in a stage ends the acquisition, so nothing goes on with a state that it has left half changed.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
