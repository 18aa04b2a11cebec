//! The stage that gives frames their rows: it tracks, follows and searches, and goes on with the CPU.

use crate::Result;
use crate::run::Warn;
use crate::run::batch::FrameBatch;
use crate::tracking::{BeadSet, Frames, Localization, Lookahead, LostBeadSearch, Roi, Tracker};

pub(in crate::run) struct Follower {
    pub tracker: Tracker,
    pub beads: BeadSet,
    are_rois_moving: bool,
    lookahead: Lookahead,
    refind_every_frames: Option<u64>,
    /// Made from the run's first frame.
    pub search: Option<LostBeadSearch>,
    last_frame: Option<u64>,
}

impl Follower {
    /// Searching every so many frames implies following. A ROI that names no bead gets a number that is unused.
    pub fn new(
        tracker: Tracker,
        rois: &[Roi],
        follow: bool,
        refind_every_frames: Option<u32>,
    ) -> Result<Self> {
        let refind_every_frames = refind_every_frames.filter(|&every| every > 0).map(u64::from);
        let are_rois_moving = follow || refind_every_frames.is_some();
        let mut beads = BeadSet::new(tracker.settings());
        if !are_rois_moving {
            beads = beads.with_fixed_rois();
        }
        for roi in rois {
            // A trace's settings hold only a ROI's corner, and must give the same rows again.
            beads.add(roi.bead().into_iter().fold(Roi::new(roi.left(), roi.top()), Roi::with_bead))?;
        }
        let lookahead = Lookahead::new();
        Ok(Self {
            tracker,
            beads,
            are_rois_moving,
            lookahead,
            refind_every_frames,
            search: None,
            last_frame: None,
        })
    }

    pub fn are_rois_moving(&self) -> bool {
        self.are_rois_moving
    }

    pub fn remove(&mut self, bead: u32) {
        self.beads.remove(bead);
        self.search.iter_mut().for_each(|search| search.forget(bead));
    }

    /// Goes on with the table and the calibration of `changed`.
    pub fn take_over(&mut self, changed: &Tracker, warn: Warn) -> Result<()> {
        self.tracker = self.tracker.or_on_cpu(warn, |tracker| changed.clone_to_devices(tracker.devices()))?;
        Ok(())
    }

    /// Gives the batch its rows.
    pub fn track(&mut self, batch: &mut FrameBatch, warn: Warn) -> Result<()> {
        self.track_on_own_device(batch).or_else(|error| {
            self.tracker.move_to_cpu_after(error, warn)?;
            batch.earlier_rois.clear();
            self.track_on_own_device(batch)
        })
    }

    /// After a failure the beads are as they were, so that another device can go on.
    fn track_on_own_device(&mut self, batch: &mut FrameBatch) -> Result<()> {
        let (frames, results, earlier_rois) = batch.parts()?;
        let rois = self.beads.rois();
        if self.are_rois_moving {
            let has_same_beads = earlier_rois.iter().map(Roi::bead).eq(rois.iter().map(Roi::bead));
            let earlier_rois = has_same_beads.then_some(&earlier_rois[..]);
            return self.follow(&frames, &results.numbers, earlier_rois, &mut results.rows);
        }
        if earlier_rois != rois {
            self.tracker.track_frames(&frames, rois, &mut results.rows)?;
        }
        let bead_count = rois.len().max(1);
        results.rows.chunks_mut(bead_count).for_each(|frame| self.beads.follow(frame));
        Ok(())
    }

    /// With `earlier_rois`, `rows` have been tracked with those, and only need correcting.
    fn follow(
        &mut self,
        frames: &Frames,
        numbers: &[u64],
        earlier_rois: Option<&[Roi]>,
        rows: &mut Vec<Localization>,
    ) -> Result<()> {
        if self.refind_every_frames.is_some() && self.search.is_none() {
            self.search = Some(LostBeadSearch::new(frames, self.beads.rois())?);
        }
        if earlier_rois.is_none() {
            rows.clear();
        }
        // Searches go by the frames' own numbers, so that a resumed run searches when the whole one would.
        let every = self.refind_every_frames.unwrap_or(u64::MAX);
        let mut beads = self.beads.clone();
        let mut last_frame = self.last_frame;
        let mut of_stretch = Vec::new();
        let mut first = 0;
        for stretch in numbers.chunk_by(|earlier, later| earlier / every == later / every) {
            let is_due =
                last_frame.map_or(stretch[0] % every == 0, |last| last / every != stretch[0] / every);
            if let Some(search) = self.search.as_ref().filter(|_| is_due) {
                search.run(&mut self.tracker, &frames.part(first..first + 1)?, &mut beads)?;
            }
            let part = frames.part(first..first + stretch.len())?;
            match earlier_rois {
                Some(rois) => {
                    let rows = &mut rows[first * rois.len()..][..stretch.len() * rois.len()];
                    self.lookahead.correct(&mut beads, &mut self.tracker, &part, rois, rows)?;
                }
                None => {
                    self.lookahead.track(&mut beads, &mut self.tracker, &part, &mut of_stretch)?;
                    rows.append(&mut of_stretch);
                }
            }
            first += stretch.len();
            last_frame = stretch.last().copied();
        }
        self.beads = beads;
        self.last_frame = last_frame;
        Ok(())
    }
}
