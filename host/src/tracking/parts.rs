//! Results that are handed over in parts, while the rest is still being tracked.

use std::ops::ControlFlow;

use super::tracker::Engine;
use super::work::Work;
use super::{Frames, Localization, Roi, Tracker};
use crate::Result;
use crate::error::ensure;

/// What each thread of the CPU tracks between two parts. It takes some 20 ms.
const PART_PIXELS_PER_THREAD: usize = 1 << 22;

impl Tracker {
    /// See [`track_in_parts`](crate::for_bindings::track_in_parts).
    pub(crate) fn track_in_parts<B>(
        &mut self,
        frames: &Frames,
        rois: Option<&[Roi]>,
        mut take: impl FnMut(&[Localization]) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>> {
        let layout = frames.layout();
        if let Some(rois) = rois {
            self.placement.place(&self.model, layout, rois)?;
        } else {
            let (width, height) = (layout.width(), layout.height());
            let (roi_width, roi_height) = (self.model.settings.roi_width, self.model.settings.roi_height);
            ensure!(
                (width, height) == (roi_width, roi_height),
                Mismatch,
                "images of {width}×{height} are not ROIs of {roi_width}×{roi_height}"
            );
            self.placement.place_stack(&self.model, layout)?;
        }
        let threads = self.devices()[0].threads();
        let mut flow = ControlFlow::Continue(());
        let work = Work::new(&self.model, &self.placement, frames);
        self.engine.run_in_parts(&work, threads, &mut |part| {
            flow = take(part);
            part.clear();
            flow.is_continue()
        })?;
        Ok(flow)
    }
}

impl Engine {
    /// `goes_on` gets the results after each part.
    fn run_in_parts(
        &mut self,
        work: &Work,
        threads: usize,
        goes_on: &mut dyn FnMut(&mut Vec<Localization>) -> bool,
    ) -> Result<()> {
        let mut part = Vec::new();
        match self {
            _ if work.count == 0 => {}
            Self::Gpu(engine) => engine.run(work, &mut part, goes_on)?,
            Self::Cpu(engine) => {
                let bytes = work.memory.host_bytes()?;
                let part_rois = threads * (PART_PIXELS_PER_THREAD / work.model.roi_pixels());
                for first in (0..work.count).step_by(part_rois) {
                    engine.run(work, first..work.count.min(first + part_rois), bytes, &mut part);
                    if !goes_on(&mut part) {
                        break;
                    }
                }
            }
        }
        Ok(())
    }
}
