//! The last stage of a run: the drift of each frame, and the trace.

use super::beads::References;
use super::{TrackedFrames, Warn};
use crate::Result;
#[cfg(feature = "io")]
use crate::io::TraceWriter;

pub(super) struct Recorder {
    references: References,
    #[cfg(feature = "io")]
    trace: Option<TraceWriter>,
    pub frames: u64,
}

impl Recorder {
    pub fn new(references: References) -> Self {
        Self {
            references,
            #[cfg(feature = "io")]
            trace: None,
            frames: 0,
        }
    }

    #[cfg(feature = "io")]
    pub fn writing(self, trace: TraceWriter) -> Self {
        Self { trace: Some(trace), ..self }
    }

    /// Gives the frames their drift, and writes them.
    pub fn add(&mut self, tracked: &mut TrackedFrames, warn: Warn) -> Result<()> {
        for index in 0..tracked.numbers.len() {
            let frame = tracked.frame_at(index);
            let drift = self.references.update(frame.number, frame.rows, warn)?;
            tracked.drift.extend(drift);
        }
        self.frames += tracked.numbers.len() as u64;
        #[cfg(feature = "io")]
        if let Some(trace) = &mut self.trace {
            for frame in tracked.frames() {
                trace.push_with_values(frame.number, frame.rows, frame.drift, frame.values);
            }
            trace.flush()?;
        }
        Ok(())
    }

    /// Ends the run. If its `outcome` is good, the trace takes the place of any older one. Otherwise it stays at its partial
    /// path, which the error then names.
    pub fn finish(self, outcome: Result<()>, warn: Warn) -> Result<()> {
        self.references.report(warn);
        #[cfg(feature = "io")]
        if let Some(trace) = self.trace {
            let partial = trace.partial_path().map(std::path::Path::to_owned);
            return outcome.and_then(|()| trace.finish()).map_err(|error| match partial {
                Some(partial) if partial.exists() => {
                    error.with_consequence(format_args!("the rows so far are in {}", partial.display()))
                }
                _ => error,
            });
        }
        outcome
    }
}
