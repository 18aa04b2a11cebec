//! From the recording, through the tracker, to the results.
//!
//! Reading, tracking and writing each have a thread, and hand batches on. A stage ends when the one before it has
//! ended, or the one after it.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};
use std::sync::{Mutex, PoisonError};
use std::thread::{Builder, ScopedJoinHandle};

use beadvox::io::Recording;
use beadvox::tracking::{FrameLayout, Frames, Localization, Roi, Tracker};
use beadvox::{Device, PinnedBuffer, Result};

use super::following::Following;
use super::results::Results;
use crate::console::progress_bar;
use crate::setup::Setup;

/// A batch keeps every thread or a GPU busy for some milliseconds, and on the CPU stays in its cache.
const BATCH_BYTES_PER_THREAD: usize = 2 << 20;
/// With few threads, smaller batches lose more at their ends, where the threads wait for each other.
const LEAST_SHARED_BATCH_BYTES: usize = 16 << 20;
const BATCH_BYTES_PER_GPU: usize = 32 << 20;
const MAX_BATCH_ROWS: usize = 1 << 16;
/// The rows of so many batches may wait for the writer, which a disk can hold up.
const WAITING_BATCHES: usize = 16;

/// Frames on their way through the stages.
struct Batch {
    layout: FrameLayout,
    /// Pinned, so that a GPU takes them at the rate of its link.
    pixels: PinnedBuffer<u8>,
    frame_count: usize,
    /// The ROIs with which the rows were tracked ahead, if they were.
    earlier_rois: Vec<Roi>,
    rows: Vec<Localization>,
}

impl Batch {
    fn new(device: &Device, layout: FrameLayout, most_frames: usize) -> Result<Self> {
        let pixels = PinnedBuffer::zeroed(device, most_frames * layout.frame_bytes())?;
        Ok(Self { layout, pixels, frame_count: 0, earlier_rois: Vec::new(), rows: Vec::new() })
    }

    /// The frames, their earlier ROIs, and their rows.
    fn parts(&mut self) -> Result<(Frames<'_>, &mut Vec<Roi>, &mut Vec<Localization>)> {
        let frames =
            Frames::from_bytes(self.layout, &self.pixels[..self.frame_count * self.layout.frame_bytes()])?;
        Ok((frames, &mut self.earlier_rois, &mut self.rows))
    }
}

/// What is done to each batch.
type Stage<'a> = Box<dyn FnMut(&mut Batch) -> Result<()> + Send + 'a>;

/// The chosen frames of a recording.
struct Reader<'a> {
    recording: &'a mut Recording,
    frames_per_batch: usize,
    remaining_frames: usize,
    interrupted: &'a AtomicBool,
}

impl Reader<'_> {
    /// Reads the next frames, and says whether there are any.
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        if self.interrupted.load(Ordering::Relaxed) {
            return Err(io::Error::from(io::ErrorKind::Interrupted).into());
        }
        let room_bytes = self.frames_per_batch.min(self.remaining_frames) * batch.layout.frame_bytes();
        batch.frame_count =
            if room_bytes == 0 { 0 } else { self.recording.read(&mut batch.pixels[..room_bytes])? };
        self.remaining_frames -= batch.frame_count;
        Ok(batch.frame_count > 0)
    }

    fn run(mut self, free: Receiver<Result<Batch>>, filled: Sender<Batch>) -> Result<()> {
        for batch in free {
            let mut batch = batch?;
            if !self.fill(&mut batch)? || filled.send(batch).is_err() {
                break;
            }
        }
        Ok(())
    }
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
    let device = tracker.devices()[0].clone();
    let is_serial = !device.is_gpu() && device.threads() == 1;
    let frames_per_batch = frames_per_batch(&tracker, setup);
    let latest_rois = Mutex::new(if setup.settings.follow { beads.rois().into() } else { setup.rois() });
    let mut stages = stages(tracker, setup.settings.follow.then_some(beads), &latest_rois)?;
    setup.recording.seek(setup.frames.start);
    let remaining_frames = setup.frames.len();
    // One for the reader and for each stage, and on a GPU one that evens out their pace.
    let most_batches = 1 + stages.len() + usize::from(device.is_gpu());
    let batch_count = setup.frame_count().div_ceil(frames_per_batch).clamp(1, most_batches);
    let layout = setup.recording.layout();
    let new_batch = || Batch::new(&device, layout, frames_per_batch);
    let mut reader =
        Reader { recording: &mut setup.recording, frames_per_batch, remaining_frames, interrupted };
    if !is_serial {
        return run_in_threads(reader, (0..batch_count).map(|_| new_batch()), stages, record);
    }
    let mut batch = new_batch()?;
    while reader.fill(&mut batch)? {
        stages.iter_mut().try_for_each(|stage| stage(&mut batch))?;
        record(&batch.rows)?;
    }
    Ok(())
}

fn frames_per_batch(tracker: &Tracker, setup: &Setup) -> usize {
    let (devices, frame_bytes) = (tracker.devices(), setup.recording.layout().frame_bytes());
    let threads = devices[0].threads();
    let batch_bytes = match threads {
        _ if devices[0].is_gpu() => BATCH_BYTES_PER_GPU * devices.len(),
        1 => BATCH_BYTES_PER_THREAD,
        _ => (BATCH_BYTES_PER_THREAD * threads).max(LEAST_SHARED_BATCH_BYTES),
    };
    // Each thread gets a frame to decode, even if the frames are large.
    let frames = (batch_bytes / frame_bytes).max(threads.min((256 << 20) / frame_bytes));
    frames.min(MAX_BATCH_ROWS / setup.rois().len()).min(setup.frame_count()).max(1)
}

/// The stages that give a batch its rows.
fn stages<'a>(
    mut tracker: Tracker,
    beads: Option<&'a mut Following>,
    latest_rois: &'a Mutex<Vec<Roi>>,
) -> Result<Vec<Stage<'a>>> {
    let latest_rois = move || latest_rois.lock().unwrap_or_else(PoisonError::into_inner);
    let with_latest_rois = |mut tracker: Tracker| -> Stage {
        Box::new(move |batch| {
            let (frames, rois, rows) = batch.parts()?;
            rois.clone_from(&latest_rois());
            tracker.track_frames(&frames, rois, rows)
        })
    };
    let Some(beads) = beads else { return Ok(vec![with_latest_rois(tracker)]) };
    let device = tracker.devices()[0].clone();
    if !device.is_gpu() {
        return Ok(vec![Box::new(move |batch| {
            let (frames, _, rows) = batch.parts()?;
            beads.track(&mut tracker, &frames, rows)
        })]);
    }
    // A GPU has time to spare: it tracks the next batch with the ROIs as they last were, while this one is corrected.
    let mut corrector = tracker.clone_to(&device)?;
    let correct: Stage = Box::new(move |batch| {
        let (frames, earlier_rois, rows) = batch.parts()?;
        beads.correct(&mut corrector, &frames, earlier_rois, rows)?;
        latest_rois().copy_from_slice(beads.rois());
        Ok(())
    });
    Ok(vec![with_latest_rois(tracker), correct])
}

fn run_in_threads(
    reader: Reader,
    new_batches: impl Iterator<Item = Result<Batch>> + Send,
    mut stages: Vec<Stage>,
    mut record: impl FnMut(&[Localization]) -> Result<()>,
) -> Result<()> {
    std::thread::scope(|scope| {
        let (give_back, free) = channel();
        let (filled, mut arriving) = channel();
        let give_new = give_back.clone();
        let mut threads = vec![
            // Pinning memory takes far longer than filling it, so it goes on beside the first batches.
            Builder::new().spawn_scoped(scope, move || {
                for batch in new_batches {
                    let Ok(()) = give_new.send(batch) else { break };
                }
                Ok(())
            })?,
            Builder::new().spawn_scoped(scope, move || reader.run(free, filled))?,
        ];
        let (send_rows, tracked_rows) = sync_channel(WAITING_BATCHES);
        let mut last = stages.pop().expect("there is a stage");
        for mut stage in stages {
            let (pass_on, next) = channel();
            let batches = std::mem::replace(&mut arriving, next);
            threads.push(Builder::new().spawn_scoped(scope, move || {
                for mut batch in batches {
                    stage(&mut batch)?;
                    let Ok(()) = pass_on.send(batch) else { break };
                }
                Ok(())
            })?);
        }
        threads.push(Builder::new().spawn_scoped(scope, move || {
            for mut batch in arriving {
                last(&mut batch)?;
                let Ok(()) = send_rows.send(std::mem::take(&mut batch.rows)) else { break };
                // The reader may have ended.
                give_back.send(Ok(batch)).ok();
            }
            Ok(())
        })?);
        let recorded = tracked_rows.into_iter().try_for_each(|rows| record(&rows));
        // A later stage's failure concerns an earlier frame.
        threads.into_iter().rev().map(joined).fold(recorded, Result::and)
    })
}

fn joined<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
