//! The drift of the reference beads, and what is wrong with them.

use crate::run::Warn;
use crate::tracking::{Drift, Localization};
use crate::warning::{counted, listed};
use crate::{Result, Warning, WarningKind};

pub(in crate::run) struct References {
    beads: Vec<u32>,
    drift: Drift,
    /// Each kind of trouble is told once, when it begins.
    has_slipped: Vec<bool>,
    have_parted: bool,
    frames_without_drift: usize,
}

impl References {
    pub fn new(beads: &[u32]) -> Self {
        let mut beads = beads.to_vec();
        beads.sort_unstable();
        beads.dedup();
        let count = beads.len();
        Self {
            beads,
            drift: Drift::new(count),
            has_slipped: vec![false; count],
            have_parted: false,
            frames_without_drift: 0,
        }
    }

    /// The drift in the next frame, if there are references. `rows` are in order of bead.
    pub fn update(&mut self, frame: u64, rows: &[Localization], warn: Warn) -> Result<Option<[f64; 3]>> {
        if self.beads.is_empty() {
            return Ok(None);
        }
        let position = |bead: &u32| match rows.binary_search_by_key(bead, |row| row.bead) {
            Ok(place) => {
                let row = &rows[place];
                let is_trusted = row.trusted();
                [0, 1, 2].map(|axis| if is_trusted[axis] { [row.x, row.y, row.z][axis] } else { f64::NAN })
            }
            Err(_) => [f64::NAN; 3],
        };
        let drift = self.drift.update(&self.beads.iter().map(position).collect::<Vec<_>>())?;
        self.frames_without_drift += usize::from(drift[0].is_nan() || self.drift.has_parted());

        for index in self.drift.slipping() {
            if !std::mem::replace(&mut self.has_slipped[index], true) {
                let bead = self.beads[index];
                let message = format!(
                    "reference bead {bead} slips against the others, first in frame {frame}; it is left out of the drift \
                     while it is out of place"
                );
                warn(Warning::new(WarningKind::ReferenceSlips, message).about([bead]));
            }
        }
        if self.drift.has_parted() && !std::mem::replace(&mut self.have_parted, true) {
            let message = format!(
                "two of the reference beads {} have moved apart by frame {frame}, and there is no third to tell which is \
                 loose; the corrected positions are NaN while they disagree",
                listed(&self.beads)
            );
            warn(Warning::new(WarningKind::ReferencesPart, message).about(&self.beads[..]));
        }
        Ok(Some(drift))
    }

    /// For the end of a run.
    pub fn report(&self, warn: Warn) {
        if self.frames_without_drift > 0 {
            let message = format!(
                "no reference bead tells the drift in {}",
                counted(self.frames_without_drift, "frame")
            );
            warn(Warning::new(WarningKind::DriftUnknown, message));
        }
    }
}
