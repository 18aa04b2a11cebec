//! Whether the only two references have moved apart, along one axis.

use std::collections::VecDeque;

use crate::tracking::statistics::quantile;

/// They have if their gap has changed by this many wobbles. For white noise that is 20 standard deviations.
const WOBBLES_OF_PARTING: f64 = 12.0;
/// A wobble from n frames may be too low by chance, so that limit is raised by this over n², until n is 8.
const EARLY_CAUTION: f64 = 64.0;
/// The wobble is a median over this many frames.
const WOBBLE_FRAMES: usize = 31;

#[derive(Clone, Debug, Default)]
pub(super) struct Parting {
    pub has_parted: bool,
    /// The two references, and their gap in the last frame and in the one before.
    recent: [Option<([usize; 2], f64)>; 2],
    /// How much the gap's step has changed from frame to frame. Their median is the wobble, which neither a jump nor a steady
    /// creep raises.
    changes: VecDeque<f64>,
}

impl Parting {
    /// Takes each reference that counts in this frame, with how far it has moved in all. A gap of up to `least_gap` is no
    /// parting. One reference alone cannot undo the verdict, and three need none.
    pub fn update(&mut self, mut moves: impl Iterator<Item = (usize, f64)>, least_gap: f64) {
        let [last, before] = std::mem::take(&mut self.recent);
        let (pair, gap) = match [moves.next(), moves.next(), moves.next()] {
            [Some(first), Some(second), None] => ([first.0, second.0], first.1 - second.1),
            [.., third] => {
                self.has_parted &= third.is_none();
                return;
            }
        };
        self.recent = [Some((pair, gap)), last];

        if let (Some(last), Some(before)) = (last, before)
            && [last.0, before.0] == [pair; 2]
        {
            self.changes.truncate(WOBBLE_FRAMES - 1);
            self.changes.push_front((gap - 2.0 * last.1 + before.1).abs());
        }
        // Two that have parted must come nearer than that, or the drift would come and go with the noise.
        let share = if self.has_parted { 0.5 } else { 1.0 };
        self.has_parted = gap.abs() > share * least_gap && gap.abs() > share * self.gap_of_noise();
    }

    /// The widest gap that noise explains.
    fn gap_of_noise(&self) -> f64 {
        match self.changes.len() {
            0 => f64::INFINITY,
            frames => {
                let caution = (EARLY_CAUTION / (frames as f64).powi(2)).max(1.0);
                caution * WOBBLES_OF_PARTING * quantile(self.changes.iter().copied(), 0.5)
            }
        }
    }
}
