//! The background that stays with the camera: dirt, uneven light, and the pixels' own gains.
//!
//! A frame is that background times the bead's image, and a Z table holds the same product from its stack. Once the bead has
//! moved, the two backgrounds no longer coincide, and what a fit leaves of the frame is their ratio. Frames at many places
//! tell them apart. The stack's is then divided out of the table, and the camera's out of every frame.

mod evidence;
mod learner;
mod search;
mod solver;

pub use learner::BackgroundLearner;

/// What the camera shows around one bead when there is none, from [`ZTable::background`](super::ZTable::background).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Background {
    /// The width and the height of the frames that it is for.
    pub frame_size: [usize; 2],
    /// The column and the row of its first pixel in those.
    pub corner: [usize; 2],
    /// Its own width and height.
    pub size: [usize; 2],
    /// Row by row, as a factor on the light.
    pub light: Vec<f32>,
    /// The variance that a fit leaves of frames that had no part in learning, over what it left before.
    pub residual_share: f64,
}

/// Beyond its edge, a background dies away over this distance.
const FADING_PX: f32 = 8.0;

impl Background {
    /// The factor that takes it out of a pixel of the frame.
    pub(crate) fn gain_at(&self, pixel: [usize; 2]) -> f32 {
        let [x, y] =
            [0, 1].map(|axis| pixel[axis].saturating_sub(self.corner[axis]).min(self.size[axis] - 1));
        let beyond_px = pixel[0].abs_diff(self.corner[0] + x) + pixel[1].abs_diff(self.corner[1] + y);
        1.0 / (1.0 + (self.light[y * self.size[0] + x] - 1.0) * (1.0 - beyond_px as f32 / FADING_PX).max(0.0))
    }

    pub(crate) fn is_sound(&self) -> bool {
        (0..2).all(|axis| {
            self.size[axis] > 0 && self.corner[axis].saturating_add(self.size[axis]) <= self.frame_size[axis]
        }) && self.size[0].checked_mul(self.size[1]) == Some(self.light.len())
            && self.light.iter().all(|light| light.is_normal() && *light > 0.0)
    }
}
