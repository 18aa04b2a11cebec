//! The stage that keeps a GPU busy. It tracks several batches at once, with the ROIs as they last were, and the follower
//! then tracks again only the beads whose ROIs have moved.

use std::collections::VecDeque;
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use super::exchange::{Exchange, Order};
use crate::Result;
use crate::error::error;
use crate::run::batch::{BATCHES_PER_GPU, FrameBatch};
use crate::tracking::{FrameLayout, Pipeline, Roi, Tracker};

pub(super) struct Ahead {
    /// `None` once the GPU is of no more use.
    pipeline: Option<Pipeline<()>>,
    /// Those that are under way, the oldest first. The pipeline has their pixels meanwhile.
    batches: VecDeque<FrameBatch>,
}

fn pipeline_of(tracker: Result<Tracker>, layout: FrameLayout) -> Option<Pipeline<()>> {
    let tracker = tracker.ok()?;
    let slots = BATCHES_PER_GPU * tracker.devices().len();
    Pipeline::with_empty_slots(tracker, layout, slots).ok()
}

impl Ahead {
    /// `None` on the CPU, or if a GPU has no room for it. The follower then does all the tracking.
    pub fn of(tracker: &Tracker, layout: FrameLayout) -> Option<Self> {
        let pipeline = tracker.devices()[0].is_gpu().then(|| pipeline_of(tracker.twin(), layout))??;
        Some(Self { pipeline: Some(pipeline), batches: VecDeque::new() })
    }

    /// Passes all orders on in their sequence, until they end or the follower does. A batch that it has failed to track goes
    /// on without rows. The follower then tracks it, and if that fails too, decides what follows.
    pub fn run(mut self, exchange: &Exchange, follower: &SyncSender<Result<Order>>) -> Result<()> {
        let pass_on =
            |order| follower.send(Ok(order)).map_err(|_| error!(Interrupted, "the follower has ended"));
        loop {
            let timeout = if self.batches.is_empty() { Duration::MAX } else { Duration::ZERO };
            let has_room = !self.pipeline.as_ref().is_some_and(Pipeline::is_full);
            let Some(mut order) = has_room.then(|| exchange.next_order(timeout)).flatten() else {
                if self.batches.is_empty() {
                    return Ok(());
                }
                self.collect(1).into_iter().try_for_each(pass_on)?;
                continue;
            };
            let (rois, is_on_gpu) = {
                let state = exchange.lock();
                (state.rois.clone(), state.device.is_gpu())
            };
            if is_on_gpu && let Order::Track(batch) = order {
                let Some(refused) = self.submit(batch, &rois) else { continue };
                order = Order::Track(refused);
            }

            self.collect(self.batches.len()).into_iter().try_for_each(pass_on)?;
            self.pipeline = self.pipeline.take().filter(|_| is_on_gpu).and_then(|pipeline| match &order {
                Order::Change(changed) => {
                    pipeline_of(changed.clone_to_devices(pipeline.tracker().devices()), pipeline.layout())
                }
                Order::Track(_) | Order::Add(_) | Order::Remove(_) => Some(pipeline),
            });
            pass_on(order)?;
        }
    }

    /// Starts to track the batch, or else gives it back.
    fn submit(&mut self, mut batch: FrameBatch, rois: &[Roi]) -> Option<FrameBatch> {
        let Some(pipeline) = &mut self.pipeline else { return Some(batch) };
        let (slot, frames) = (pipeline.next_slot(), batch.frame_count());
        pipeline.swap_buffer(slot, &mut batch.pixels);
        if pipeline.acquire().and_then(|slot| slot.submit(frames, rois, ())).is_err() {
            pipeline.swap_buffer(slot, &mut batch.pixels);
            return Some(batch);
        }
        self.batches.push_back(batch);
        None
    }

    /// Waits for the oldest `count` batches that are under way. After a failure it waits for all and gives up the pipeline,
    /// so that the follower has the GPU's memory.
    fn collect(&mut self, count: usize) -> Vec<Order> {
        let (mut collected, mut has_failed) = (Vec::new(), false);
        while (collected.len() < count || has_failed)
            && let Some((pipeline, mut batch)) = self.pipeline.as_mut().zip(self.batches.pop_front())
        {
            let done = pipeline.collect().expect("each batch has a slot");
            match done.localizations {
                Ok(rows) => (batch.results.rows, batch.earlier_rois) = (rows.into(), done.rois.into()),
                Err(_) => has_failed = true,
            }
            let slot = done.slot;
            pipeline.swap_buffer(slot, &mut batch.pixels);
            collected.push(Order::Track(batch));
        }
        self.pipeline.take_if(|_| has_failed);
        collected
    }
}
