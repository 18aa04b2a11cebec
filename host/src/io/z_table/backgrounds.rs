//! A bead's background in a Z table file: an entry in the header, and then its pixels.

use serde::{Deserialize, Serialize};

use crate::tracking::Background;

/// The fields are those of [`Background`].
#[derive(Serialize, Deserialize)]
pub(super) struct StoredBackground {
    frame_size: [usize; 2],
    corner: [usize; 2],
    size: [u16; 2],
    residual_share: f64,
}

impl StoredBackground {
    pub fn of(&Background { frame_size, corner, size, residual_share, .. }: &Background) -> Self {
        Self { frame_size, corner, size: size.map(|side| side as u16), residual_share }
    }

    pub fn pixels(&self) -> u64 {
        u64::from(self.size[0]) * u64::from(self.size[1])
    }

    pub fn restore(&self, light: Vec<f32>) -> Background {
        let &Self { frame_size, corner, size, residual_share } = self;
        Background { frame_size, corner, size: size.map(usize::from), light, residual_share }
    }
}
