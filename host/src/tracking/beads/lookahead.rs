//! Following beads through many frames at once.

use crate::Result;
use crate::error::ensure;
use crate::tracking::{BeadSet, Frames, Localization, Roi, Status, Tracker};

/// A ROI is trusted to stay for this share of the frames for which it, or the one before it, has stayed.
const TRUSTED_SHARE: usize = 4;

/// Tracks the beads of a [`BeadSet`] through a batch of frames, about as fast as if their ROIs stood still.
///
/// The rows are those of [`Tracker::track_frames`] and [`BeadSet::follow`], frame by frame. But a ROI seldom moves, so
/// many frames are tracked ahead, and a bead is tracked again from where its ROI does move.
///
/// ```
/// use beadvox::Device;
/// use beadvox::tracking::simulation::{BeadShape, Scene};
/// use beadvox::tracking::{BeadSet, Frames, Lookahead, Roi, Settings, Tracker};
///
/// let settings = Settings::new(48, 48);
/// let (mut tracker, mut beads) = (Tracker::new(&Device::cpu(), &settings)?, BeadSet::new(&settings));
/// beads.add(Roi::centred_on(40.0, 30.0, &settings))?;
/// let mut pixels = Vec::<u8>::new();
/// for x in 40..100 {
///     pixels.extend(Scene::new(130, 60)?.with_bead(BeadShape::dark(2.0), [x.into(), 30.0, 3.0]).render::<u8>(150.0, 1));
/// }
/// let mut rows = Vec::new();
/// Lookahead::new().track(&mut beads, &mut tracker, &Frames::new(&pixels, 130, 60)?, &mut rows)?;
/// assert!((rows[59].x - 99.0).abs() < 0.1);
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Lookahead {
    /// One for each bead. They decide only how much is tracked in vain.
    forecasts: Vec<Forecast>,
    /// The beads of one call to the tracker: their places in the set, their ROIs and their rows.
    places: Vec<usize>,
    rois: Vec<Roi>,
    rows: Vec<Localization>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Forecast {
    roi: Option<Roi>,
    /// The frames for which that ROI has stayed, and for which the one before it stayed.
    age_frames: usize,
    earlier_age_frames: usize,
    /// The ROI with which the batch's rows were tracked, and the first frame that was not.
    tracked: Option<(Roi, usize)>,
}

impl Forecast {
    fn enter(&mut self, roi: Roi) {
        if self.roi.replace(roi) != Some(roi) {
            self.earlier_age_frames = std::mem::take(&mut self.age_frames);
        }
        self.age_frames += 1;
    }

    fn has_row_for(&self, frame: usize) -> bool {
        self.tracked.is_some_and(|(roi, end)| Some(roi) == self.roi && frame < end)
    }

    fn trusted_frames(&self) -> usize {
        (self.age_frames.max(self.earlier_age_frames) / TRUSTED_SHARE).max(1)
    }
}

impl Lookahead {
    /// Knows nothing yet of how often the ROIs move. Keep it from batch to batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Tracks `frames`, which are on the host, and moves the ROIs. `results` is emptied, then gets a row for each bead,
    /// frame by frame.
    ///
    /// # Errors
    /// Those of [`Tracker::track_frames`]. `results` is then empty, and the ROIs may have moved.
    pub fn track(
        &mut self,
        beads: &mut BeadSet,
        tracker: &mut Tracker,
        frames: &Frames,
        results: &mut Vec<Localization>,
    ) -> Result<()> {
        results.clear();
        results.resize(frames.len() * beads.rois().len(), Localization::new(0, [f64::NAN; 3], Status::LOST));
        self.fill(beads, tracker, frames, &[], results).inspect_err(|_| results.clear())
    }

    /// Like [`track`](Self::track), for `results` that another tracker has got from `frames` with `earlier_rois`: those that the same beads had some frames ago. A GPU then never waits for a ROI.
    ///
    /// # Errors
    /// Also if there is not one earlier ROI for each bead, and one result for each bead in each frame.
    pub(crate) fn correct(
        &mut self,
        beads: &mut BeadSet,
        tracker: &mut Tracker,
        frames: &Frames,
        earlier_rois: &[Roi],
        results: &mut [Localization],
    ) -> Result<()> {
        let (count, rois, rows) = (beads.rois().len(), earlier_rois.len(), results.len());
        ensure!(
            rois == count && rows == frames.len() * count,
            Mismatch,
            "{rois} ROIs and {rows} results are not those of {count} beads in {} frames",
            frames.len()
        );
        self.fill(beads, tracker, frames, earlier_rois, results)
    }

    fn fill(
        &mut self,
        beads: &mut BeadSet,
        tracker: &mut Tracker,
        frames: &Frames,
        earlier_rois: &[Roi],
        results: &mut [Localization],
    ) -> Result<()> {
        let count = beads.rois().len();
        self.forecasts.resize(count, Forecast::default());
        for (place, forecast) in self.forecasts.iter_mut().enumerate() {
            forecast.tracked =
                earlier_rois.get(place).map(|roi| (roi.as_tracked(tracker.settings()), frames.len()));
        }
        for frame in 0..frames.len() {
            for (forecast, roi) in self.forecasts.iter_mut().zip(beads.rois()) {
                forecast.enter(roi.as_tracked(tracker.settings()));
            }
            // The beads that can go ahead do so first, so that a restless one does not hold them back.
            for least_frames in [2, 1] {
                self.track_ahead(tracker, frames, frame, least_frames, results)?;
            }
            beads.follow(&mut results[frame * count..][..count]);
        }
        Ok(())
    }

    /// Tracks the beads that have no row for the frame `first`, and whose ROIs are trusted for `least_frames`.
    fn track_ahead(
        &mut self,
        tracker: &mut Tracker,
        frames: &Frames,
        first: usize,
        least_frames: usize,
        results: &mut [Localization],
    ) -> Result<()> {
        let Self { forecasts, places, rois, rows } = self;
        let is_due =
            |forecast: &Forecast| !forecast.has_row_for(first) && forecast.trusted_frames() >= least_frames;
        places.clear();
        places.extend((0..forecasts.len()).filter(|&place| is_due(&forecasts[place])));
        let Some(trusted_frames) = places.iter().map(|&place| forecasts[place].trusted_frames()).min() else {
            return Ok(());
        };
        let end = frames.len().min(first + trusted_frames);
        rois.clear();
        rois.extend(places.iter().filter_map(|&place| forecasts[place].roi));

        tracker.track_frames(&frames.part(first..end)?, rois, rows)?;
        for (frame, rows) in (first..).zip(rows.chunks(places.len())) {
            for (&place, row) in places.iter().zip(rows) {
                results[frame * forecasts.len() + place] = *row;
            }
        }
        for (&place, &roi) in places.iter().zip(rois.iter()) {
            forecasts[place].tracked = Some((roi, end));
        }
        Ok(())
    }
}
