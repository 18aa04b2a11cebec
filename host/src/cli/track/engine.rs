//! The loop from the recording, through the tracker, to the results.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::sync_channel;
use std::thread::ScopedJoinHandle;

use beadvox::io::Recording;
use beadvox::tracking::{Frames, Localization, Pipeline, Tracker};
use beadvox::{Device, PinnedBuffer, Result};

use super::following::Following;
use super::results::Results;
use crate::console::progress_bar;
use crate::setup::Setup;

/// A batch keeps every thread or a GPU busy for some milliseconds, and on the CPU stays in its cache.
const BATCH_BYTES_PER_THREAD: usize = 2 << 20;
/// With few threads, smaller batches lose more at their ends, where the threads wait for each other.
const LEAST_SHARED_BATCH_BYTES: usize = 16 << 20;
const GPU_BATCH_BYTES: usize = 32 << 20;
const MAX_BATCH_ROWS: usize = 1 << 16;
const SLOTS_PER_GPU: usize = 3;

/// Takes the rows of whole frames, in order.
type Sink<'a> = &'a mut dyn FnMut(&[Localization]) -> Result<()>;

/// The chosen frames of a recording.
struct Batches<'a> {
    recording: &'a mut Recording,
    remaining: usize,
    interrupted: &'a AtomicBool,
}

impl Batches<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        if self.interrupted.load(Ordering::Relaxed) {
            return Err(io::Error::from(io::ErrorKind::Interrupted).into());
        }
        let room = buffer.len().min(self.remaining.saturating_mul(self.recording.layout().frame_bytes()));
        let count = if room == 0 { 0 } else { self.recording.read(&mut buffer[..room])? };
        self.remaining -= count;
        Ok(count)
    }

    /// Calls `work` with up to `frames` at a time, and reads the next ones meanwhile if there are threads.
    fn for_each(
        mut self,
        device: &Device,
        frames: usize,
        mut work: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let frame_bytes = self.recording.layout().frame_bytes();
        let mut current = PinnedBuffer::zeroed(device, frames * frame_bytes)?;
        let mut spare =
            (device.threads() > 1).then(|| PinnedBuffer::zeroed(device, current.len())).transpose()?;
        let mut count = self.read(&mut current)?;
        while count > 0 {
            let Some(next) = &mut spare else {
                count = work(&current[..count * frame_bytes]).and_then(|()| self.read(&mut current))?;
                continue;
            };
            count = std::thread::scope(|scope| {
                let reader = std::thread::Builder::new().spawn_scoped(scope, || self.read(next))?;
                work(&current[..count * frame_bytes]).and(joined(reader))
            })?;
            std::mem::swap(&mut current, next);
        }
        Ok(())
    }
}

fn joined<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Tracks the chosen frames. After a failure, `results` has every frame before it, and `beads` has followed those.
pub fn run(
    tracker: Tracker,
    beads: &mut Following,
    setup: &mut Setup,
    results: &mut Results,
    interrupted: &AtomicBool,
) -> Result<()> {
    let bar = progress_bar("Tracking", setup.frame_count() as u64);
    let mut record =
        |rows: &[Localization]| results.add(rows).inspect(|()| bar.set_position(results.frames as u64));
    if tracker.devices()[0].threads() == 1 {
        return track(tracker, beads, setup, interrupted, &mut record);
    }
    // Formatting takes as long as a GPU's tracking, so it gets a thread.
    let (sender, receiver) = sync_channel::<Vec<Localization>>(4);
    std::thread::scope(|scope| {
        let writer = std::thread::Builder::new()
            .spawn_scoped(scope, || receiver.into_iter().try_for_each(|rows| record(&rows)))?;
        let mut send = move |rows: &[Localization]| Ok(sender.send(rows.into()).map_err(io::Error::other)?);
        let tracked = track(tracker, beads, setup, interrupted, &mut send);
        drop(send);
        joined(writer).and(tracked)
    })
}

fn track(
    mut tracker: Tracker,
    beads: &mut Following,
    setup: &mut Setup,
    interrupted: &AtomicBool,
    sink: Sink,
) -> Result<()> {
    let (rois, layout, device) = (setup.rois(), setup.recording.layout(), &tracker.devices()[0].clone());
    let batch_bytes = match device.threads() {
        _ if device.is_gpu() => GPU_BATCH_BYTES,
        1 => BATCH_BYTES_PER_THREAD,
        threads => (BATCH_BYTES_PER_THREAD * threads).max(LEAST_SHARED_BATCH_BYTES),
    };
    // Each thread gets a frame to decode, even if the frames are large.
    let frames =
        (batch_bytes / layout.frame_bytes()).max(device.threads().min((256 << 20) / layout.frame_bytes()));
    let frames = frames.min(MAX_BATCH_ROWS / rois.len()).min(setup.frame_count()).max(1);
    setup.recording.seek(setup.frames.start);
    let mut batches = Batches { recording: &mut setup.recording, remaining: setup.frames.len(), interrupted };

    if setup.settings.follow {
        return follow(tracker, beads, batches, frames, sink);
    }
    if !device.is_gpu() {
        let mut rows = Vec::new();
        return batches.for_each(device, frames, |bytes| {
            tracker
                .track_frames(&Frames::from_bytes(layout, bytes)?, &rois, &mut rows)
                .and_then(|()| sink(&rows))
        });
    }
    let slots = SLOTS_PER_GPU * tracker.devices().len();
    let mut pipeline = Pipeline::new(tracker, layout, frames, slots)?;
    let mut reading = Ok(1);
    loop {
        while matches!(reading, Ok(1..)) && !pipeline.is_full() {
            let mut slot = pipeline.acquire()?;
            reading = batches.read(slot.bytes_mut());
            if let Ok(count @ 1..) = reading {
                slot.submit(count, &rois, ())?;
            }
        }
        let Some(batch) = pipeline.collect() else { return reading.map(drop) };
        sink(batch.localizations?)?;
    }
}

/// Tracks frame by frame, since each frame's ROIs depend on the one before.
fn follow(
    mut tracker: Tracker,
    beads: &mut Following,
    batches: Batches,
    frames: usize,
    sink: Sink,
) -> Result<()> {
    let layout = batches.recording.layout();
    let (mut of_frame, mut of_batch) = (Vec::new(), Vec::new());
    batches.for_each(&tracker.devices()[0].clone(), frames, |batch| {
        let tracked = batch.chunks(layout.frame_bytes()).try_for_each(|bytes| {
            beads.track(&mut tracker, &Frames::from_bytes(layout, bytes)?, &mut of_frame)?;
            of_batch.append(&mut of_frame);
            Ok(())
        });
        sink(&of_batch).map(|()| of_batch.clear()).and(tracked)
    })
}
