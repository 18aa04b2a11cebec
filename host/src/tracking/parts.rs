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
    /// [`track_frames`](Self::track_frames), which gives `take` the rows in order, a part at a time. On a GPU that
    /// overlaps the tracking of later parts. If `take` breaks, the rest is not tracked.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    ///
    /// use beadvox::Device;
    /// use beadvox::tracking::{Frames, Roi, Settings, Tracker};
    ///
    /// let mut tracker = Tracker::new(&Device::cpu(), &Settings::new(32, 32))?;
    /// let blank = Frames::new(&[100u8; 3 * 32 * 32], 32, 32)?;
    /// let stopped = tracker.track_frames_with(&blank, &[Roi::new(0, 0)], |rows| {
    ///     rows.iter().find(|row| !row.status.is_ok()).map_or(ControlFlow::Continue(()), |row| ControlFlow::Break(row.bead))
    /// })?;
    /// assert_eq!(stopped, ControlFlow::Break(0));
    /// # Ok::<(), beadvox::Error>(())
    /// ```
    pub fn track_frames_with<B>(
        &mut self,
        frames: &Frames,
        rois: &[Roi],
        take: impl FnMut(&[Localization]) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>> {
        self.placement.place(&self.model, frames.layout(), rois)?;
        self.run_placed(frames, take)
    }

    /// Likewise [`track_rois`](Self::track_rois), for frames that are each one ROI.
    ///
    /// # Errors
    /// `Mismatch` if the frames have another size than the ROI.
    pub fn track_rois_with<B>(
        &mut self,
        rois: &Frames,
        take: impl FnMut(&[Localization]) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>> {
        let (width, height) = (rois.layout().width(), rois.layout().height());
        let (roi_width, roi_height) = (self.model.settings.roi_width, self.model.settings.roi_height);
        ensure!(
            (width, height) == (roi_width, roi_height),
            Mismatch,
            "images of {width}×{height} are not ROIs of {roi_width}×{roi_height}"
        );
        self.placement.place_stack(&self.model, rois.layout())?;
        self.run_placed(rois, take)
    }

    fn run_placed<B>(
        &mut self,
        frames: &Frames,
        mut take: impl FnMut(&[Localization]) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>> {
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
