//! The threads of an acquisition. Each hands its work on to the next, and ends when that or the one before it has ended.
//!
//! On a GPU a first stage tracks [ahead](super::ahead). The follower gives each batch its final rows, and the recorder
//! adds the drift and writes the trace.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use super::ahead::Ahead;
use super::exchange::{Exchange, Order};
use crate::Result;
use crate::error::error;
use crate::run::TrackedFrames;
use crate::run::batch::FrameBatch;
use crate::run::beads::Follower;
use crate::run::recorder::Recorder;
use crate::tracking::FrameLayout;

/// The rows of so many batches may wait for the recorder, which a disk can hold up.
const WAITING_BATCHES: usize = 16;

/// Starts the stages. Beyond `most_uncollected_rows`, the oldest rows are dropped.
pub(super) fn start(
    exchange: &Arc<Exchange>,
    follower: Follower,
    layout: FrameLayout,
    recorder: Recorder,
    most_uncollected_rows: usize,
) -> Result<(Vec<JoinHandle<()>>, JoinHandle<Recorder>)> {
    let named = |name: &str| Builder::new().name(format!("beadvox-{name}"));
    let ahead = Ahead::of(&follower.tracker, layout);
    let (send_rows, tracked) = sync_channel(WAITING_BATCHES);

    let shared = exchange.clone();
    let recording =
        named("record").spawn(move || record(&shared, recorder, tracked, most_uncollected_rows))?;
    let mut threads = Vec::new();
    let shared = exchange.clone();
    let orders: Box<dyn Iterator<Item = Result<Order>> + Send> = match ahead {
        Some(ahead) => {
            let (pass_on, orders) = sync_channel(0);
            threads.push(named("ahead").spawn(move || {
                if let Err(error) = without_panic(|| ahead.run(&shared, &pass_on)) {
                    pass_on.send(Err(error)).ok();
                }
            })?);
            Box::new(orders.into_iter())
        }
        None => Box::new(std::iter::from_fn(move || shared.next_order(Duration::MAX).map(Ok))),
    };
    let shared = exchange.clone();
    threads.push(named("follow").spawn(move || {
        if let Err(error) = without_panic(|| follow(&shared, follower, orders, &send_rows)) {
            send_rows.send(Err(error)).ok();
        }
    })?);
    Ok((threads, recording))
}

/// Whoever waits for a stage must hear of its end, whatever the cause.
fn without_panic(work: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(error!(
            Unsupported,
            "a fault in beadvox has ended the acquisition: {}",
            text.unwrap_or("no message")
        ))
    })
}

fn follow(
    exchange: &Exchange,
    mut follower: Follower,
    orders: impl Iterator<Item = Result<Order>>,
    send_rows: &SyncSender<Result<TrackedFrames>>,
) -> Result<()> {
    let warn = &mut |warning| exchange.warn(warning);
    for order in orders {
        let mut tracked_batch = None;
        match order? {
            Order::Track(batch) => follower.track(tracked_batch.insert(batch), warn)?,
            Order::Add(roi) => drop(follower.beads.add(roi)?),
            Order::Remove(bead) => follower.remove(bead),
            Order::Change(changed) => follower.take_over(&changed, warn)?,
        }
        let results = tracked_batch.as_mut().map(FrameBatch::take_results);
        exchange.change(|state| {
            follower.beads.rois().clone_into(&mut state.rois);
            state.device = follower.tracker.devices()[0].clone();
            state.tracked_frames += results.as_ref().map_or(0, |results| results.numbers.len() as u64);
            state.free.extend(tracked_batch);
        });
        if results.is_some_and(|results| send_rows.send(Ok(results)).is_err()) {
            break;
        }
    }
    Ok(())
}

fn record(
    exchange: &Exchange,
    mut recorder: Recorder,
    tracked: Receiver<Result<TrackedFrames>>,
    most_uncollected_rows: usize,
) -> Recorder {
    let mut record_one = |results: Result<TrackedFrames>| {
        let mut results = results?;
        recorder.add(&mut results, &mut |warning| exchange.warn(warning))?;
        exchange.change(|state| {
            while state.uncollected_rows > most_uncollected_rows
                && let Some(oldest) = state.uncollected.pop_front()
            {
                state.uncollected_rows -= oldest.rows.len();
                state.dropped_rows += oldest.rows.len();
            }
            state.recorded_frames += results.numbers.len() as u64;
            state.uncollected_rows += results.rows.len();
            state.uncollected.push_back(results);
        });
        Ok(())
    };
    let outcome = without_panic(|| tracked.into_iter().try_for_each(&mut record_one));
    exchange.change(|state| state.outcome = Some(outcome));
    recorder
}
