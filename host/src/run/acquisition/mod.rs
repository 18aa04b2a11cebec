//! A live experiment.

mod ahead;
mod exchange;
mod settings;
mod stages;

use std::fmt;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use exchange::{Exchange, Order, lock};
pub use settings::AcquisitionSettings;

use super::batch::FrameBatch;
use super::beads::{Follower, References};
use super::recorder::Recorder;
use super::{Summary, TrackedFrames};
use crate::error::ensure;
use crate::tracking::{BeadSet, FrameLayout, Frames, Roi, Tracker};
use crate::warning::listed;
use crate::{Device, Result, Warning, WarningKind};

/// The default memory for frames that wait.
const BUFFER_BYTES: usize = 128 << 20;
/// The default holds no fewer frames and no more than these.
const BUFFER_FRAMES: [usize; 2] = [8, 4096];
/// With a trace, at most this many rows wait to be collected, so that a program which never collects stays small.
#[cfg(feature = "io")]
const MOST_UNCOLLECTED_ROWS: usize = 1 << 20;

/// Tracks a camera's frames on threads of its own: submit frames, and collect their rows whenever it suits.
///
/// A bead is never confused with a neighbour that enters its ROI. The rows do not depend on how the frames are grouped,
/// or on how far the tracking is behind. If the tracker is on a GPU that `auto` picked and that fails, the CPU goes on from
/// the same frame.
///
/// All calls take `&self`, so a camera's thread can submit while another waits in [`collect`](Self::collect).
///
/// ```
/// use std::time::Duration;
///
/// use beadvox::Device;
/// use beadvox::run::{Acquisition, AcquisitionSettings};
/// use beadvox::tracking::simulation::{BeadShape, Scene};
/// use beadvox::tracking::{FrameLayout, Frames, PixelFormat, Roi, Settings, Tracker};
///
/// let tracker = Tracker::new(&Device::cpu(), &Settings::new(48, 48))?;
/// let mut settings = AcquisitionSettings::default();
/// settings.follow = true;
/// let acquisition = Acquisition::new(tracker, FrameLayout::new(PixelFormat::U8, 130, 60)?, &[Roi::new(16, 6)], &settings)?;
/// for x in 40..100 {
///     let pixels: Vec<u8> = Scene::new(130, 60)?.with_bead(BeadShape::dark(2.0), [x.into(), 30.0, 3.0]).render(150.0, 1);
///     acquisition.submit(&Frames::new(&pixels, 130, 60)?)?;
/// }
/// acquisition.finish()?;
/// while let Some(tracked) = acquisition.collect(Duration::ZERO)? {
///     for frame in tracked.frames() {
///         assert!((frame.rows[0].x - 40.0 - frame.number as f64).abs() < 0.1);
///     }
/// }
/// # Ok::<(), beadvox::Error>(())
/// ```
pub struct Acquisition {
    exchange: Arc<Exchange>,
    /// Held while an order is given, so that orders keep their sequence.
    intake: Mutex<Intake>,
    threads: Mutex<Threads>,
    layout: FrameLayout,
    /// The one that the batches are pinned for.
    first_device: Device,
    frames_per_batch: usize,
    buffer_frames: usize,
    values_per_frame: usize,
}

/// The run as it will be once all orders have been carried out. By it an order is refused at once.
struct Intake {
    next_frame: u64,
    beads: BeadSet,
    /// On the CPU. It tracks nothing.
    tracker: Tracker,
    are_rois_moving: bool,
}

enum Threads {
    Running { tracking: Vec<JoinHandle<()>>, recording: JoinHandle<Recorder> },
    Ended(Result<Summary>),
}

impl Acquisition {
    /// Starts to track `rois` in frames of `layout`. A ROI that names no bead gets a number that is unused.
    ///
    /// # Errors
    /// If two ROIs name one bead, a reference has no ROI, the ROIs or the calibration do not fit the frames, or the trace
    /// cannot be made.
    pub fn new(
        tracker: Tracker,
        layout: FrameLayout,
        rois: &[Roi],
        settings: &AcquisitionSettings,
    ) -> Result<Self> {
        let by_default = (BUFFER_BYTES / layout.frame_bytes()).clamp(BUFFER_FRAMES[0], BUFFER_FRAMES[1]);
        let buffer_frames = settings.buffer_frames.unwrap_or(by_default);
        ensure!(buffer_frames > 0, InvalidSetting, "the buffer must hold at least one frame");
        ensure!(
            settings.refind_every_frames != Some(0),
            InvalidSetting,
            "a search cannot run every 0 frames"
        );
        // Frames take up the buffer until their whole batch is tracked. So that more can come meanwhile, it holds several.
        let batches_in_work = FrameBatch::most_in_work(tracker.devices());
        let frames_per_batch = FrameBatch::best_length(&tracker.devices()[0], layout, rois.len(), 1)
            .min(buffer_frames.div_ceil(batches_in_work + 1));

        let follower = Follower::new(tracker, rois, settings.follow, settings.refind_every_frames)?;
        let beads: Vec<_> = follower.beads.rois().iter().filter_map(Roi::bead).collect();
        check_beads(&settings.references, &beads)?;
        // The batches that are being tracked need not be full, but each has a frame.
        let batch_count =
            buffer_frames.div_ceil(frames_per_batch).saturating_add(batches_in_work).min(buffer_frames);
        let buffer_bytes = batch_count.saturating_mul(frames_per_batch).saturating_mul(layout.frame_bytes());
        let has_room = Vec::<u8>::new().try_reserve_exact(buffer_bytes).is_ok();
        ensure!(has_room, OutOfMemory, "there is no memory for a buffer of {buffer_frames} frames");
        let new_batch = |_| FrameBatch::new(&follower.tracker.devices()[0], layout, frames_per_batch);
        let batches = (0..batch_count).map(new_batch).collect::<Result<_>>()?;

        let recorder = Recorder::new(References::new(&settings.references));
        let most_rows = usize::MAX;
        #[cfg(feature = "io")]
        let (recorder, most_rows) = match &settings.trace {
            Some(path) => {
                let stored = settings.trace_settings(&follower.tracker, follower.beads.rois());
                (recorder.writing(crate::io::TraceWriter::create(path, &stored)?), MOST_UNCOLLECTED_ROWS)
            }
            None => (recorder, most_rows),
        };
        let mut acquisition =
            Self::start(follower, recorder, layout, [frames_per_batch, buffer_frames], most_rows)?;
        acquisition.values_per_frame = settings.frame_columns.len();
        acquisition.exchange.lock().free = batches;
        Ok(acquisition)
    }

    pub(super) fn start(
        follower: Follower,
        recorder: Recorder,
        layout: FrameLayout,
        [frames_per_batch, buffer_frames]: [usize; 2],
        most_uncollected_rows: usize,
    ) -> Result<Self> {
        let first_device = follower.tracker.devices()[0].clone();
        let mut tracker = follower.tracker.clone_to(&first_device.host())?;
        check_fit(&mut tracker, layout, follower.beads.rois(), follower.are_rois_moving())?;
        let intake = Intake {
            next_frame: 0,
            beads: follower.beads.clone(),
            tracker,
            are_rois_moving: follower.are_rois_moving(),
        };
        let exchange = Arc::new(Exchange::new(follower.beads.rois(), &first_device));
        let (tracking, recording) =
            stages::start(&exchange, follower, layout, recorder, most_uncollected_rows)
                .inspect_err(|_| exchange.change(|state| state.is_closed = true))?;
        Ok(Self {
            exchange,
            intake: Mutex::new(intake),
            threads: Mutex::new(Threads::Running { tracking, recording }),
            layout,
            first_device,
            frames_per_batch,
            buffer_frames,
            values_per_frame: 0,
        })
    }

    /// Copies the next frames, which must be on the host, and returns without waiting for them to be tracked.
    ///
    /// # Errors
    /// `QueueFull` if the buffer has no room for all of them; none is then taken. Any failure that has ended the acquisition.
    pub fn submit(&self, frames: &Frames) -> Result<()> {
        self.submit_with(frames, None, &[])
    }

    /// Like [`submit`](Self::submit), for frames that have numbers or values of their own.
    ///
    /// `first_frame` is the number of the first, and the others count on. Numbers must rise, and skip the frames that were
    /// dropped. `values` has one for each of the [`frame_columns`](AcquisitionSettings::frame_columns), frame after frame.
    pub fn submit_with(&self, frames: &Frames, first_frame: Option<u64>, values: &[f64]) -> Result<()> {
        ensure!(
            frames.layout() == self.layout,
            Mismatch,
            "the frames are not of the acquisition's size and type"
        );
        let (count, columns, given) = (frames.len(), self.values_per_frame, values.len());
        ensure!(
            given == count * columns,
            Mismatch,
            "{count} frames need {columns} values each, but there are {given}"
        );
        let most = self.buffer_frames;
        ensure!(count <= most, LimitExceeded, "{count} frames at once exceed the buffer of {most}");
        let mut bytes = frames.host_bytes()?;

        let mut intake = lock(&self.intake);
        let first = first_frame.unwrap_or(intake.next_frame);
        ensure!(
            first >= intake.next_frame,
            InvalidInput,
            "frame {first} cannot follow frame {}",
            intake.next_frame - 1
        );
        ensure!(first < 1 << 62, LimitExceeded, "a frame cannot have the number {first}");
        let has_room = self.wait_for_room(count, Duration::ZERO)?;
        ensure!(has_room, QueueFull, "the tracking is behind, and its buffer of {most} frames is full");

        let mut done = 0;
        while done < count {
            let mut batch = self.open_batch()?;
            let room = batch.room();
            let taken = (room.len() / self.layout.frame_bytes()).min(count - done);
            // The padding of the very last row may be missing.
            let (now, later) = bytes.split_at(bytes.len().min(taken * self.layout.frame_bytes()));
            self.first_device.workers().copy(now, room);
            bytes = later;
            batch.results.numbers.extend((done..done + taken).map(|index| first + index as u64));
            batch.results.values.extend(&values[done * columns..][..taken * columns]);
            self.send(batch, taken);
            done += taken;
            intake.next_frame = first + done as u64;
        }
        Ok(())
    }

    /// The last batch, if it still waits and has room, or else an empty one. So batches grow when the tracking is behind.
    pub(super) fn open_batch(&self) -> Result<FrameBatch> {
        let mut state = self.exchange.lock();
        let has_room = matches!(state.orders.back(), Some(Order::Track(batch)) if !batch.is_full());
        if has_room && let Some(Order::Track(batch)) = state.orders.pop_back() {
            return Ok(batch);
        }
        let free = state.free.pop();
        drop(state);
        free.map_or_else(|| FrameBatch::new(&self.first_device, self.layout, self.frames_per_batch), Ok)
    }

    /// Takes back a batch from [`open_batch`](Self::open_batch), to which `added_frames` have been added.
    pub(super) fn send(&self, batch: FrameBatch, added_frames: usize) {
        self.exchange.change(|state| {
            state.submitted_frames += added_frames as u64;
            match batch.frame_count() {
                0 => state.free.push(batch),
                _ => state.orders.push_back(Order::Track(batch)),
            }
        });
    }

    /// Waits until so many `frames` can be submitted, and says whether they can. It is for a source that can wait.
    pub fn wait_for_room(&self, frames: usize, timeout: Duration) -> Result<bool> {
        let most = self.buffer_frames;
        ensure!(frames <= most, LimitExceeded, "{frames} frames at once exceed the buffer of {most}");
        let has_room = |state: &exchange::State| state.waiting_frames() + frames <= most;
        let state = self.exchange.wait(timeout, has_room);
        state.check_open().map(|()| has_room(&state))
    }

    /// Waits until the frames that have been submitted so far can be collected, and says whether they can.
    pub fn catch_up(&self, timeout: Duration) -> Result<bool> {
        let submitted = self.exchange.lock().submitted_frames;
        let state = self.exchange.wait(timeout, |state| state.recorded_frames >= submitted);
        state.failure().map_or(Ok(state.recorded_frames >= submitted), Err)
    }

    /// The rows of the oldest frames that have not been collected. `None` if none come within `timeout`, and at once if the
    /// acquisition has been finished and all are collected.
    ///
    /// Rows wait until they are collected. With a trace only about the last million do, since the trace has them all.
    ///
    /// # Errors
    /// The failure that has ended the acquisition, once all rows before it have been collected.
    pub fn collect(&self, timeout: Duration) -> Result<Option<TrackedFrames>> {
        let mut state = self.exchange.wait(timeout, |state| !state.uncollected.is_empty());
        let Some(oldest) = state.uncollected.pop_front() else {
            return state.failure().map_or(Ok(None), Err);
        };
        state.uncollected_rows -= oldest.rows.len();
        if let dropped @ 1.. = std::mem::take(&mut state.dropped_rows) {
            let message = format!("{dropped} rows were not collected in time, and are only in the trace");
            state.warnings.push(Warning::new(WarningKind::RowsNotCollected, message));
        }
        Ok(Some(oldest))
    }

    /// Adds a bead from the next frame that is submitted on. Returns its number: the ROI's, or else one that was never used.
    pub fn add_bead(&self, roi: Roi) -> Result<u32> {
        let intake = &mut *lock(&self.intake);
        let mut beads = intake.beads.clone();
        let roi = roi.bead().into_iter().fold(Roi::new(roi.left(), roi.top()), Roi::with_bead);
        let bead = beads.add(roi)?;
        check_fit(&mut intake.tracker, self.layout, beads.rois(), intake.are_rois_moving)?;
        self.order(Order::Add(roi.with_bead(bead)))?;
        intake.beads = beads;
        Ok(bead)
    }

    /// Drops a bead from the next frame that is submitted on.
    pub fn remove_bead(&self, bead: u32) -> Result<()> {
        let mut intake = lock(&self.intake);
        ensure!(intake.beads.remove(bead).is_some(), InvalidInput, "there is no bead {bead}");
        self.order(Order::Remove(bead))
    }

    /// Changes the Z table or the calibration from the next frame that is submitted on, as in
    /// `acquisition.change_tracker(|tracker| tracker.set_z_table(Some(&table)))`. After an error nothing has changed.
    ///
    /// # Errors
    /// Those of `change`, and `Mismatch` if the settings or the unit of z would change.
    pub fn change_tracker(&self, change: impl FnOnce(&mut Tracker) -> Result<()>) -> Result<()> {
        let intake = &mut *lock(&self.intake);
        let host = self.first_device.host();
        let mut changed = intake.tracker.clone_to(&host)?;
        change(&mut changed)?;
        ensure!(
            changed.settings() == intake.tracker.settings(),
            Mismatch,
            "an acquisition's settings cannot change"
        );
        if let Some((old, new)) = intake.tracker.z_unit().zip(changed.z_unit()) {
            ensure!(old == new, Mismatch, "z is in {old} so far, but the new table is in {new}");
        }
        check_fit(&mut changed, self.layout, intake.beads.rois(), intake.are_rois_moving)?;
        self.order(Order::Change(Box::new(changed.clone_to(&host)?)))?;
        intake.tracker = changed;
        Ok(())
    }

    fn order(&self, order: Order) -> Result<()> {
        self.exchange.change(|state| state.check_open().map(|()| state.orders.push_back(order)))
    }

    /// Whether no more rows come, because the acquisition has been finished or has failed. Some may still wait to be
    /// collected.
    pub fn has_ended(&self) -> bool {
        self.exchange.lock().outcome.is_some()
    }

    /// The warnings that have come since the last call, the oldest first.
    pub fn take_warnings(&self) -> Vec<Warning> {
        std::mem::take(&mut self.exchange.lock().warnings)
    }

    /// The ROIs after the last frame that has been tracked, in order of bead.
    pub fn rois(&self) -> Vec<Roi> {
        self.exchange.lock().rois.clone()
    }

    /// The device that tracks now.
    pub fn device(&self) -> Device {
        self.exchange.lock().device.clone()
    }

    /// The layout of the frames.
    pub fn layout(&self) -> FrameLayout {
        self.layout
    }

    /// How many frames may wait to be tracked.
    pub fn buffer_frames(&self) -> usize {
        self.buffer_frames
    }

    /// Tracks the frames that wait, and puts the trace in the place of any older one. Rows and warnings can still be
    /// collected afterwards.
    ///
    /// # Errors
    /// The failure that has ended the acquisition. It names the partial trace, which has the rows before it.
    pub fn finish(&self) -> Result<Summary> {
        self.end(Ok(()))
    }

    /// Like [`finish`](Self::finish), but an older trace stays, and this one is left at `PATH.partial`. Dropping an
    /// acquisition does the same. Unless it had been finished before, the result is an error that names that file.
    pub fn abandon(&self) -> Result<Summary> {
        self.end(Err(crate::error::error!(Interrupted, "the acquisition was not finished")))
    }

    /// Ends the threads. The trace is finished only if `input` and the stages have had no failure.
    pub(super) fn end(&self, input: Result<()>) -> Result<Summary> {
        let mut threads = lock(&self.threads);
        let ending =
            Threads::Ended(Err(crate::error::error!(InvalidInput, "the acquisition has been finished")));
        let outcome = match std::mem::replace(&mut *threads, ending) {
            Threads::Ended(outcome) => outcome,
            Threads::Running { tracking, recording } => {
                // A call that is submitting may have taken a batch out of the queue.
                let intake = lock(&self.intake);
                self.exchange.change(|state| state.is_closed = true);
                drop(intake);
                let recorder = recording.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                tracking.into_iter().for_each(|thread| drop(thread.join()));
                let summary = Summary { frames: recorder.frames, device: self.device() };
                // A failure of the stages concerns an earlier frame than one of the input.
                let failure = self.exchange.lock().failure();
                recorder
                    .finish(failure.map_or(input, Err), &mut |warning| self.exchange.warn(warning))
                    .map(|()| summary)
            }
        };
        *threads = Threads::Ended(outcome.clone());
        outcome
    }
}

impl Drop for Acquisition {
    fn drop(&mut self) {
        self.abandon().ok();
    }
}

impl fmt::Debug for Acquisition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = self.exchange.lock();
        write!(
            f,
            "Acquisition({} beads, {} frames, on {})",
            state.rois.len(),
            state.submitted_frames,
            state.device
        )
    }
}

/// Fails unless each of the `wanted` is among the `beads`.
pub(crate) fn check_beads(wanted: &[u32], beads: &[u32]) -> Result<()> {
    wanted.iter().try_for_each(|bead| {
        ensure!(
            beads.contains(bead),
            InvalidSetting,
            "there is no bead {bead}; the beads are {}",
            listed(beads)
        );
        Ok(())
    })
}

/// Fails now for what would make the tracking of every frame fail or go wrong.
pub(super) fn check_fit(
    tracker: &mut Tracker,
    layout: FrameLayout,
    rois: &[Roi],
    are_rois_moving: bool,
) -> Result<()> {
    tracker.track_frames(&Frames::from_bytes(layout, &[])?, rois, &mut Vec::new())?;
    let is_whole_frame = |images: &crate::tracking::Calibration| {
        [images.width, images.height] == [layout.width(), layout.height()]
    };
    ensure!(
        !are_rois_moving || tracker.calibration().is_none_or(is_whole_frame),
        Mismatch,
        "images of a ROI's size cannot correct ROIs that follow their beads; give images of the whole frame"
    );
    Ok(())
}
