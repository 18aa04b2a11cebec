//! Whether the only two references have moved apart, along one axis.

/// They have if their gap has changed by this many wobbles. For white noise that is 20 standard deviations.
const WOBBLES_OF_PARTING: f64 = 10.0;
/// A wobble from n frames may be too low by chance, so that limit is raised by this over n², until n is 7.
const EARLY_CAUTION: f64 = 40.0;
/// The wobble is a mean over about this many frames.
const WOBBLE_MEMORY_FRAMES: f64 = 32.0;
/// A frame counts for at most this many wobbles, so that a jump does not hide itself.
const MOST_WOBBLES_A_FRAME: f64 = 4.0;

#[derive(Clone, Debug, Default)]
pub(super) struct Parting {
    pub has_parted: bool,
    /// The two references, and their gap in the last frame and in the one before.
    recent: [Option<([usize; 2], f64)>; 2],
    /// The usual change of the gap's step from one frame to the next. A steady creep does not raise it.
    wobble: f64,
    wobble_frames: f64,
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

        if self.wobble_frames > 0.0 {
            let caution = (EARLY_CAUTION / self.wobble_frames.powi(2)).max(1.0);
            // Two that have parted must come nearer than that, or the drift would come and go with the noise.
            let share = if self.has_parted { 0.5 } else { 1.0 };
            self.has_parted = gap.abs() > share * least_gap.max(caution * WOBBLES_OF_PARTING * self.wobble);
        }
        if let (Some(last), Some(before)) = (last, before)
            && [last.0, before.0] == [pair; 2]
        {
            let most = if self.wobble > 0.0 { MOST_WOBBLES_A_FRAME * self.wobble } else { f64::INFINITY };
            let change = (gap - 2.0 * last.1 + before.1).abs().min(most);
            self.wobble_frames = WOBBLE_MEMORY_FRAMES.min(self.wobble_frames + 1.0);
            self.wobble += (change - self.wobble) / self.wobble_frames;
        }
    }
}
