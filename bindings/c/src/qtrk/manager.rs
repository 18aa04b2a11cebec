//! The result manager: it files a tracker's results by frame and bead, and writes the complete frames.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use beadvox::tracking::Tracker;

use super::queue::Queue;
use super::records::{FrameCounters, JobResult, ManagerConfig};
use super::trace_files::{Row, TraceFiles};
use crate::failure::{Outcome, caught, ensure};
use crate::handles::lock;
use crate::pointers::count;

const POLLING_INTERVAL: Duration = Duration::from_millis(20);
/// A frame that is this far behind the number of frames with info is given up.
const GIVEN_UP_FRAMES: i32 = 1000;
/// A result for a frame that is further ahead of those in memory is dropped.
const MOST_FRAMES_AHEAD: usize = 20_000;

#[derive(Default)]
struct Frame {
    /// By bead. Empty until the first has come.
    results: Vec<Option<JobResult>>,
    /// The time and the columns.
    info: Option<(f64, Vec<f32>)>,
}

impl Frame {
    /// Zeros for one that is missing.
    fn result(&self, bead: usize) -> JobResult {
        self.results.get(bead).copied().flatten().unwrap_or_default()
    }
}

/// The tracker whose results are taken.
pub struct Source {
    pub queue: Arc<Queue>,
    /// Half the ROI's width and height, and 0 for z.
    pub middle: [f32; 3],
}

pub struct Store {
    pub config: ManagerConfig,
    pub source: Option<Source>,
    pub counters: FrameCounters,
    frames: VecDeque<Frame>,
    files: TraceFiles,
    /// The bead in each place of a written row. A bead that is removed keeps its place once rows have been written.
    places: Vec<Option<usize>>,
    /// The number of complete frames at the last write, whether or not that succeeded.
    last_write: i32,
}

impl Store {
    pub fn new(config: ManagerConfig, files: TraceFiles) -> Outcome<Self> {
        let (beads, most) = (count("the number of beads", config.beads)?, Tracker::MAX_BEADS);
        ensure!(beads <= most, BEADVOX_ERROR_LIMIT_EXCEEDED, "{beads} beads exceed the limit of {most}");
        let counters =
            FrameCounters { file_errors: files.start(beads).is_err().into(), ..FrameCounters::default() };
        let places = (0..beads).map(Some).collect();
        Ok(Self { config, source: None, counters, frames: VecDeque::new(), files, places, last_write: 0 })
    }

    fn beads(&self) -> usize {
        self.config.beads as usize
    }

    fn warn(&self, warning: String) {
        self.source.iter().for_each(|source| source.queue.warnings.add(&warning));
    }

    /// The frame with this number, unless it has left the memory or is too far ahead.
    fn frame_mut(&mut self, number: i64) -> Option<&mut Frame> {
        let index = usize::try_from(number - i64::from(self.counters.first_in_memory)).ok()?;
        if index > self.frames.len() + MOST_FRAMES_AHEAD || number >= i32::MAX.into() {
            return None;
        }
        self.frames.resize_with(self.frames.len().max(index + 1), Frame::default);
        self.frames.get_mut(index)
    }

    fn frame(&self, number: i32) -> &Frame {
        &self.frames[(number - self.counters.first_in_memory) as usize]
    }

    /// Only the first info for a frame counts.
    pub fn store_info(&mut self, number: i32, time: f64, columns: Vec<f32>) {
        if let Some(frame) = self.frame_mut(number.into()).filter(|frame| frame.info.is_none()) {
            frame.info = Some((time, columns));
            self.counters.with_info += 1;
        }
    }

    fn store_result(&mut self, mut result: JobResult, middle: [f32; 3]) {
        let (scales, offsets, beads) = (self.config.scales, self.config.offsets, self.beads());
        result.position =
            [0, 1, 2].map(|axis| (result.position[axis] - middle[axis] + offsets[axis]) * scales[axis]);
        let bead = result.job.bead as usize;
        if bead >= beads {
            self.warn(format!("the result manager drops results whose bead is not among its {beads}"));
        } else if let Some(frame) = self.frame_mut(result.job.frame.into()) {
            frame.results.resize(beads, None);
            frame.results[bead] = Some(result);
            self.counters.results = self.counters.results.saturating_add(1);
            return;
        }
        self.counters.lost = self.counters.lost.saturating_add(1);
    }

    /// Takes in the tracker's results, and counts the frames that have become complete.
    fn gather(&mut self) {
        if let Some(Source { queue, middle }) = &self.source {
            let middle = *middle;
            queue.fetch(usize::MAX).into_iter().for_each(|result| self.store_result(result, middle));
        }
        let end = self.counters.first_in_memory + self.frames.len() as i32;
        while self.counters.complete < end {
            let has_all = self.frame(self.counters.complete).results.iter().flatten().count() == self.beads();
            let is_recent = self.counters.with_info - self.counters.complete < GIVEN_UP_FRAMES;
            let is_owed = |source: &Source| source.queue.owes(self.counters.complete as u32);
            if !has_all && (is_recent || self.source.as_ref().is_some_and(is_owed)) {
                break;
            }
            self.counters.lost = self.counters.lost.saturating_add((!has_all).into());
            self.counters.complete += 1;
        }
    }

    /// Writes the complete frames. If that fails they stay in memory for the next attempt.
    pub fn write(&mut self) {
        let FrameCounters { saved, complete, .. } = self.counters;
        let row = |number: i32| {
            let frame = self.frame(number);
            let (time, info) = frame.info.clone().unwrap_or_else(|| (0.0, vec![0.0; self.files.names.len()]));
            let results = self
                .places
                .iter()
                .map(|place| place.map_or_else(JobResult::default, |bead| frame.result(bead)));
            Row { frame: number as u32, time, info, results: results.collect() }
        };
        let rows: Vec<Row> = (saved..complete).map(row).collect();
        self.last_write = complete;
        if rows.is_empty() {
            return;
        }
        // The header may be missing, if the folder was made late.
        let started = if saved == 0 { self.files.start(self.places.len()) } else { Ok(()) };
        match started.and_then(|()| self.files.append(&rows)) {
            Ok(()) => self.counters.saved = complete,
            Err(cause) => {
                self.counters.file_errors += 1;
                self.warn(format!("the result manager cannot write its files: {cause}"));
            }
        }
    }

    /// Writes if enough frames have gathered, and forgets the written frames that are too many.
    fn write_and_forget(&mut self) {
        if self.counters.complete - self.last_write >= self.config.frames_between_writes.max(1) {
            self.write();
        }
        let kept = self.config.frames_in_memory as usize;
        let too_many = if kept == 0 { 0 } else { self.frames.len().saturating_sub(kept) };
        let forgotten = too_many.min((self.counters.saved - self.counters.first_in_memory) as usize);
        self.frames.drain(..forgotten);
        self.counters.first_in_memory += forgotten as i32;
    }

    /// Those of the frames that are complete and in memory.
    pub fn available(&self, first: i32, frames: i32) -> Range<i32> {
        first.max(self.counters.first_in_memory)..first.saturating_add(frames).min(self.counters.complete)
    }

    /// Frame by frame. The frames must be available.
    pub fn results(&self, frames: Range<i32>, beads: Range<usize>) -> Vec<JobResult> {
        frames.flat_map(|number| beads.clone().map(move |bead| self.frame(number).result(bead))).collect()
    }

    pub fn check_bead(&self, bead: i32) -> Outcome<usize> {
        let beads = self.beads();
        ensure!(
            (bead as usize) < beads,
            BEADVOX_ERROR_INVALID_INPUT,
            "there is no bead {bead} among {beads}"
        );
        Ok(bead as usize)
    }

    /// The later beads move down by one.
    pub fn remove_bead(&mut self, bead: usize) {
        for frame in self.frames.iter_mut().filter(|frame| !frame.results.is_empty()) {
            frame.results.remove(bead);
        }
        self.config.beads -= 1;
        for place in &mut self.places {
            *place = place
                .filter(|&other| other != bead)
                .map(|other| if other > bead { other - 1 } else { other });
        }
        if self.counters.saved == 0 {
            self.places.retain(Option::is_some);
        }
    }
}

/// A store, and the thread that keeps it up to date.
pub struct Manager {
    store: Arc<Mutex<Store>>,
    /// Dropping the sender ends the thread.
    thread: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Manager {
    pub fn new(store: Store) -> Outcome<Self> {
        let store = Arc::new(Mutex::new(store));
        let (alive, dropped) = mpsc::channel();
        let polled = store.clone();
        let poll = move || {
            while dropped.recv_timeout(POLLING_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                _ = caught(|| {
                    let mut store = lock(&polled);
                    store.gather();
                    store.write_and_forget();
                    Ok(())
                });
            }
        };
        let thread = std::thread::Builder::new().name("beadvox-results".into()).spawn(poll);
        Ok(Self { store, thread: Some((alive, thread.map_err(beadvox::Error::from)?)) })
    }

    /// The store, with all that the tracker has finished by now.
    pub fn store(&self) -> MutexGuard<'_, Store> {
        let mut store = lock(&self.store);
        store.gather();
        store
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        if let Some((alive, thread)) = self.thread.take() {
            drop(alive);
            _ = thread.join();
        }
        // What is due is written. As in qtrk, the frames after it need a flush.
        self.store().write_and_forget();
    }
}
