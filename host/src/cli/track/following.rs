//! ROIs that move with their beads, and the search for lost ones.

use beadvox::Result;
use beadvox::tracking::{BeadSet, Frames, Localization, LostBeadSearch, Tracker};

use crate::Outcome;
use crate::setup::Setup;

pub struct Following {
    beads: BeadSet,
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
        Ok(Self { beads, search, next_frame: setup.frames.start })
    }

    /// Fills `rows` from the next frame, and moves the ROIs.
    pub fn track(
        &mut self,
        tracker: &mut Tracker,
        frame: &Frames,
        rows: &mut Vec<Localization>,
    ) -> Result<()> {
        if let Some((search, _)) =
            self.search.as_ref().filter(|(_, every)| self.next_frame.is_multiple_of(*every))
        {
            search.run(tracker, frame, &mut self.beads)?;
        }
        tracker.track_frames(frame, self.beads.rois(), rows)?;
        self.beads.follow(rows);
        self.next_frame += 1;
        Ok(())
    }
}
