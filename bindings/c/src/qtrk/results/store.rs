//! The frames of a result manager, from their first result until they have been written and forgotten.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use beadvox::tracking::Tracker;

use super::trace_files::{Row, TraceFiles};
use crate::failure::{Outcome, ensure};
use crate::pointers::count;
use crate::qtrk::queue::Queue;
use crate::qtrk::records::{FrameCounters, JobResult, ManagerConfig};

/// As in qtrk, a frame that is this far behind the number of frames with info is given up.
const GIVEN_UP_FRAMES: i32 = 1000;
/// So is one that this many whole frames have overtaken. A camera's threads do not get so far out of order.
const OVERTAKING_FRAMES: usize = 64;

/// How long a frame that lacks results holds up the later ones. None is given up while the tracker has a job of it.
#[derive(Clone, Copy)]
pub enum Patience {
    Usual,
    /// Until a later frame is whole.
    Short,
    None,
}

#[derive(Default)]
struct Frame {
    /// By bead. Empty until the first has come.
    results: Vec<Option<JobResult>>,
    /// How many of those have come.
    result_count: usize,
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
    /// By number. A frame of which nothing has come, such as one that the camera dropped, is absent.
    frames: BTreeMap<i32, Frame>,
    /// The frames that have all their results, but wait for an earlier one.
    whole: BTreeSet<i32>,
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
        Ok(Self {
            config,
            source: None,
            counters,
            frames: BTreeMap::new(),
            whole: BTreeSet::new(),
            files,
            places,
            last_write: 0,
        })
    }

    fn beads(&self) -> usize {
        self.config.beads as usize
    }

    fn warn(&self, warning: String) {
        self.source.iter().for_each(|source| source.queue.warnings.add(&warning));
    }

    /// Changes the frame with this number, unless that has left the memory. Says whether it could.
    fn change_frame(&mut self, number: i64, change: impl FnOnce(&mut Frame)) -> bool {
        if !(self.counters.first_in_memory.into()..i32::MAX.into()).contains(&number) {
            return false;
        }
        let (number, beads) = (number as i32, self.beads());
        let frame = self.frames.entry(number).or_default();
        change(frame);
        if frame.result_count == beads && number >= self.counters.complete {
            self.whole.insert(number);
        }
        true
    }

    /// Only the first info for a frame counts.
    pub fn store_info(&mut self, number: i32, time: f64, columns: Vec<f32>) {
        let is_first = self.frames.get(&number).is_none_or(|frame| frame.info.is_none());
        if is_first && self.change_frame(number.into(), |frame| frame.info = Some((time, columns))) {
            self.counters.with_info += 1;
        }
    }

    fn store_result(&mut self, mut result: JobResult, middle: [f32; 3]) {
        let (scales, offsets, beads) = (self.config.scales, self.config.offsets, self.beads());
        result.position =
            [0, 1, 2].map(|axis| (result.position[axis] - middle[axis] + offsets[axis]) * scales[axis]);
        let bead = result.job.bead as usize;
        let file = |frame: &mut Frame| {
            frame.results.resize(beads, None);
            frame.result_count += usize::from(frame.results[bead].replace(result).is_none());
        };
        if bead >= beads {
            self.warn(format!("the result manager drops results whose bead is not among its {beads}"));
        } else {
            if !(self.counters.saved..i32::MAX).contains(&(result.job.frame as i32)) {
                self.warn("the result manager cannot write results whose frame numbers it has passed".into());
            }
            if self.change_frame(result.job.frame.into(), file) {
                self.counters.results = self.counters.results.saturating_add(1);
                return;
            }
        }
        self.counters.lost = self.counters.lost.saturating_add(1);
    }

    /// Takes in the tracker's results, and counts the frames that have become complete.
    pub fn gather(&mut self, patience: Patience) {
        if let Some(Source { queue, middle }) = &self.source {
            let middle = *middle;
            queue.fetch(usize::MAX).into_iter().for_each(|result| self.store_result(result, middle));
        }
        let given_up_before = self.first_awaited_frame(patience);
        loop {
            let next = self.counters.complete;
            if self.whole.remove(&next) {
                self.counters.complete += 1;
            } else if next < given_up_before {
                self.give_up(
                    next..self.whole.first().map_or(given_up_before, |&whole| whole.min(given_up_before)),
                );
            } else {
                break;
            }
        }
    }

    fn first_awaited_frame(&self, patience: Patience) -> i32 {
        let FrameCounters { complete, with_info, .. } = self.counters;
        let overtaken_before = match patience {
            Patience::Usual => self.whole.iter().nth_back(OVERTAKING_FRAMES - 1).copied(),
            Patience::Short => self.whole.last().copied(),
            Patience::None => {
                self.frames.iter().rfind(|(_, frame)| frame.result_count > 0).map(|(number, _)| number + 1)
            }
        };
        let first = overtaken_before.unwrap_or(0).max(with_info - GIVEN_UP_FRAMES + 1);
        let source = self.source.as_ref().filter(|_| first > complete);
        let owed = source.and_then(|source| source.queue.first_owed_frame(complete as u32));
        owed.and_then(|owed| i32::try_from(owed).ok()).map_or(first, |owed| owed.min(first))
    }

    fn give_up(&mut self, frames: Range<i32>) {
        // A run need not count from 0.
        if let Some((&first_given, _)) = self.frames.first_key_value()
            && let lost @ 1.. = frames.end - frames.start.max(first_given)
        {
            self.counters.lost = self.counters.lost.saturating_add(lost);
            self.warn(
                "the result manager has gone on past frames that were not scheduled, or lack a bead".into(),
            );
        }
        self.counters.complete = frames.end;
    }

    /// Writes the complete frames. If that fails they stay in memory for the next attempt.
    pub fn write(&mut self) {
        let FrameCounters { saved, complete, .. } = self.counters;
        let row = |(&number, frame): (&i32, &Frame)| {
            let (time, info) = frame.info.clone().unwrap_or_else(|| (0.0, vec![0.0; self.files.names.len()]));
            let results = self
                .places
                .iter()
                .map(|place| place.map_or_else(JobResult::default, |bead| frame.result(bead)));
            Row { frame: number as u32, time, info, results: results.collect() }
        };
        let rows: Vec<Row> = self.frames.range(saved..complete).map(row).collect();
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
    pub fn write_and_forget(&mut self) {
        if self.counters.complete - self.last_write >= self.config.frames_between_writes.max(1) {
            self.write();
        }
        if let (Ok(kept @ 1..), Some((&last, _))) =
            (i32::try_from(self.config.frames_in_memory), self.frames.last_key_value())
        {
            let first = &mut self.counters.first_in_memory;
            *first = (last + 1 - kept).clamp(*first, self.counters.saved);
            self.frames = self.frames.split_off(first);
        }
    }

    /// Those of the frames that are complete and in memory.
    pub fn available(&self, first: i32, frames: i32) -> Range<i32> {
        first.max(self.counters.first_in_memory)..first.saturating_add(frames).min(self.counters.complete)
    }

    /// Frame by frame. The frames must be available.
    pub fn results(&self, frames: Range<i32>, beads: Range<usize>) -> Vec<JobResult> {
        let result = |number, bead| {
            self.frames.get(&number).map_or_else(JobResult::default, |frame| frame.result(bead))
        };
        frames.flat_map(|number| beads.clone().map(move |bead| result(number, bead))).collect()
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
        self.config.beads -= 1;
        for (&number, frame) in self.frames.iter_mut().filter(|(_, frame)| !frame.results.is_empty()) {
            frame.result_count -= usize::from(frame.results.remove(bead).is_some());
            if frame.result_count == frame.results.len() && number >= self.counters.complete {
                self.whole.insert(number);
            }
        }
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
