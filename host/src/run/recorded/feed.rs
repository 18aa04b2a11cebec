//! Feeding a recording's frames through the stages of a run.

use std::ops::{ControlFlow, Range};
use std::time::Duration;

use super::{Progress, Setup};
use crate::error::ensure;
use crate::io::{FrameValues, Recording};
use crate::run::batch::FrameBatch;
use crate::run::beads::Follower;
use crate::run::recorder::Recorder;
use crate::run::{Acquisition, Summary};
use crate::{Error, ErrorKind, Result};

/// Batches take no more memory than this, unless two do.
const MOST_BUFFER_BYTES: usize = 1 << 30;

pub(super) struct Feed<'a> {
    recording: &'a mut Recording,
    first_frame: usize,
    /// Those that are still to be read. The end may lie beyond the recording's.
    frames: Range<usize>,
    frame_values: Option<FrameValues>,
    uses_time_stamps: bool,
    observe: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
    is_interrupted: bool,
    /// What ended a recording that is cut short.
    pub truncation: Option<Error>,
}

impl<'a> Feed<'a> {
    pub fn new(
        setup: &'a mut Setup,
        frame_values: Option<FrameValues>,
        observe: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Self {
        let frames = setup.frames.clone();
        setup.recording.seek(frames.start);
        let recording = &mut setup.recording;
        Self {
            recording,
            first_frame: frames.start,
            frames,
            frame_values,
            uses_time_stamps: setup.uses_time_stamps,
            observe,
            is_interrupted: false,
            truncation: None,
        }
    }

    pub fn tell(&mut self, progress: Progress) {
        self.is_interrupted |= (self.observe)(progress).is_break();
    }

    pub fn run(&mut self, follower: Follower, recorder: Recorder) -> Result<Summary> {
        let devices = follower.tracker.devices();
        let frame_count = self.frames.end.min(self.recording.frame_count()) - self.frames.start;
        let (layout, beads) = (self.recording.layout(), follower.beads.rois().len());
        let best_length =
            FrameBatch::best_length(&devices[0], layout, beads, self.recording.frames_to_share());
        let frames_per_batch = best_length.min(frame_count).max(1);
        if !devices[0].is_gpu() && devices[0].threads() == 1 {
            return self.on_this_thread(follower, recorder, frames_per_batch);
        }
        let most_batches = (MOST_BUFFER_BYTES / (frames_per_batch * layout.frame_bytes())).max(2);
        // One batch is read while the others are tracked.
        let buffer_frames = frames_per_batch * (FrameBatch::most_in_work(devices) + 1).min(most_batches);
        let lengths = [frames_per_batch, buffer_frames];
        let acquisition = Acquisition::start(follower, recorder, layout, lengths, usize::MAX)?;
        let input = self.submit_all(&acquisition, frames_per_batch);
        let outcome = acquisition.end(input);
        self.pass_on(&acquisition);
        outcome
    }

    fn submit_all(&mut self, acquisition: &Acquisition, frames_per_batch: usize) -> Result<()> {
        loop {
            acquisition.wait_for_room(frames_per_batch, Duration::MAX)?;
            self.pass_on(acquisition);
            let mut batch = acquisition.open_batch()?;
            let read = self.read_into(&mut batch);
            acquisition.send(batch, *read.as_ref().unwrap_or(&0));
            if read? == 0 {
                return Ok(());
            }
        }
    }

    /// A failure is left for the acquisition's end to report.
    fn pass_on(&mut self, acquisition: &Acquisition) {
        while let Ok(Some(tracked)) = acquisition.collect(Duration::ZERO) {
            self.tell(Progress::Rows(&tracked));
        }
        acquisition.take_warnings().into_iter().for_each(|warning| self.tell(Progress::Warning(warning)));
    }

    fn on_this_thread(
        &mut self,
        mut follower: Follower,
        mut recorder: Recorder,
        frames_per_batch: usize,
    ) -> Result<Summary> {
        let device = follower.tracker.devices()[0].clone();
        let mut batch = FrameBatch::new(&device, self.recording.layout(), frames_per_batch)?;
        let mut track_all = || {
            while self.read_into(&mut batch)? > 0 {
                let warn = &mut |warning| self.tell(Progress::Warning(warning));
                follower.track(&mut batch, warn)?;
                let mut tracked = batch.take_results();
                recorder.add(&mut tracked, warn)?;
                self.tell(Progress::Rows(&tracked));
            }
            Ok(())
        };
        let outcome = track_all();
        let summary = Summary { frames: recorder.frames, device };
        recorder.finish(outcome, &mut |warning| self.tell(Progress::Warning(warning))).map(|()| summary)
    }

    /// Adds the next frames to the batch, and returns their number: 0 at the end.
    fn read_into(&mut self, batch: &mut FrameBatch) -> Result<usize> {
        ensure!(!self.is_interrupted, Interrupted, "interrupted");
        let frame_bytes = batch.layout.frame_bytes();
        let room = batch.room();
        let room_bytes = (room.len() / frame_bytes).min(self.frames.len()) * frame_bytes;
        let count = match (room_bytes > 0).then(|| self.recording.read(&mut room[..room_bytes])) {
            Some(Err(error))
                if error.kind() == ErrorKind::Truncated && self.frames.start > self.first_frame =>
            {
                self.truncation = Some(error);
                0
            }
            read => read.unwrap_or(Ok(0))?,
        };
        for index in self.frames.by_ref().take(count) {
            let number = self.recording.frame_number(index);
            batch.results.numbers.push(number);
            if let Some(table) = &self.frame_values {
                let value = |column| table.of(number).map_or(f64::NAN, |values: &[f64]| values[column]);
                batch.results.values.extend((0..table.names().len()).map(value));
            }
            let times_s = self.recording.frame_times_s().filter(|_| self.uses_time_stamps);
            batch.results.values.extend(times_s.map(|times_s| times_s[index]));
        }
        Ok(count)
    }
}
