//! ROIs that move with their beads, and the search for lost ones.

use beadvox::Result;
use beadvox::tracking::{BeadSet, Frames, Localization, Lookahead, LostBeadSearch, Roi, Tracker};

use crate::Outcome;
use crate::setup::Setup;

pub struct Following {
    beads: BeadSet,
    lookahead: Lookahead,
    /// The search, and every how many frames it runs.
    search: Option<(LostBeadSearch, usize)>,
    /// By the recording's own numbers, so that a resumed run searches when the whole one would.
    next_frame: usize,
}

impl Following {
    /// `origin_frame` is the one in which the beads were in their listed ROIs.
    pub fn new(beads: BeadSet, setup: &mut Setup, origin_frame: usize) -> Outcome<Self> {
        let rois = setup.rois();
        let search = match setup.settings.refind_every_frames.filter(|_| setup.frame_count() > 0) {
            Some(every) => Some((
                setup.with_frame(origin_frame, |frame| LostBeadSearch::new(frame, &rois))?,
                every as usize,
            )),
            None => None,
        };
        Ok(Self { beads, lookahead: Lookahead::new(), search, next_frame: setup.frames.start })
    }

    pub fn rois(&self) -> &[Roi] {
        self.beads.rois()
    }

    /// Fills `rows` from the next frames, and moves the ROIs.
    pub fn track(
        &mut self,
        tracker: &mut Tracker,
        frames: &Frames,
        rows: &mut Vec<Localization>,
    ) -> Result<()> {
        rows.clear();
        let mut of_stretch = Vec::new();
        self.for_each_stretch(tracker, frames, |lookahead, beads, tracker, stretch, _| {
            lookahead.track(beads, tracker, stretch, &mut of_stretch).map(|()| rows.append(&mut of_stretch))
        })
    }

    /// Likewise, for `rows` that have been tracked with `earlier_rois`.
    pub fn correct(
        &mut self,
        tracker: &mut Tracker,
        frames: &Frames,
        earlier_rois: &[Roi],
        rows: &mut [Localization],
    ) -> Result<()> {
        let count = earlier_rois.len();
        self.for_each_stretch(tracker, frames, |lookahead, beads, tracker, stretch, first| {
            let rows = &mut rows[first * count..][..stretch.len() * count];
            lookahead.correct(beads, tracker, stretch, earlier_rois, rows)
        })
    }

    /// Searches for lost beads when that is due. Calls `follow` with the frames up to the next search, and the place of
    /// their first among `frames`. After a failure the ROIs are as they were, so that another device can go on.
    fn for_each_stretch(
        &mut self,
        tracker: &mut Tracker,
        frames: &Frames,
        mut follow: impl FnMut(&mut Lookahead, &mut BeadSet, &mut Tracker, &Frames, usize) -> Result<()>,
    ) -> Result<()> {
        let mut beads = self.beads.clone();
        let mut first = 0;
        while first < frames.len() {
            let mut count = frames.len() - first;
            if let Some((search, every)) = &self.search {
                let since_search = (self.next_frame + first) % every;
                if since_search == 0 {
                    search.run(tracker, &frames.part(first..first + 1)?, &mut beads)?;
                }
                count = count.min(every - since_search);
            }
            follow(&mut self.lookahead, &mut beads, tracker, &frames.part(first..first + count)?, first)?;
            first += count;
        }
        self.beads = beads;
        self.next_frame += frames.len();
        Ok(())
    }
}
