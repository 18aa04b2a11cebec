//! The drift of the reference beads, and which of them slip.

use beadvox::tracking::{Drift, Localization};

use crate::allan::trusted;
use crate::console::{counted, warn};
use crate::setup::Setup;

pub struct References {
    beads: Vec<Reference>,
    drift: Drift,
}

struct Reference {
    bead: u32,
    /// Its place within a frame.
    place: usize,
    /// The first frame in which it slipped, and in how many it was left out.
    slip: Option<(u64, usize)>,
}

impl References {
    pub fn new(setup: &Setup) -> Self {
        let reference = |&bead: &u32| Reference { bead, place: setup.place_of(bead), slip: None };
        let beads: Vec<_> = setup.settings.references.iter().map(reference).collect();
        Self { drift: Drift::new(beads.len()), beads }
    }

    /// The drift in the next frame, if there are references.
    pub fn update(&mut self, frame: u64, rows: &[Localization]) -> beadvox::Result<Option<[f64; 3]>> {
        if self.beads.is_empty() {
            return Ok(None);
        }
        let positions: Vec<_> = self.beads.iter().map(|bead| trusted(&rows[bead.place], None)).collect();
        let drift = self.drift.update(&positions)?;
        for index in self.drift.slipping() {
            self.beads[index].slip.get_or_insert((frame, 0)).1 += 1;
        }
        Ok(Some(drift))
    }

    pub fn warn_of_slips(&self) {
        for Reference { bead, slip, .. } in &self.beads {
            if let Some((first_frame, frames)) = *slip {
                warn(format_args!(
                    "reference bead {bead} slips against the others, first in frame {first_frame}; it was left out of the drift in {}",
                    counted(frames, "frame")
                ));
            }
        }
    }
}
