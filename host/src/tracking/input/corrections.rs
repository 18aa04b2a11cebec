//! The offset and the gain of every pixel that a backend loads: the user's calibration, and each bead's background on top of it.

use std::sync::Arc;

use beadvox_gpu::tracking::Pair;

use crate::Result;
use crate::error::ensure;
use crate::tracking::{Background, Calibration, FrameLayout, Settings};

const NEUTRAL: Pair = Pair { first: 0.0, second: 1.0 };

/// One image, which holds the calibration or else a ROI that changes nothing, and below that a tile for each background.
pub(in crate::tracking) struct Corrections {
    pub width: usize,
    pub pixels: Arc<Vec<Pair>>,
    /// For each bead of the Z table.
    tiles: Vec<Option<Tile>>,
}

/// A part of the frame. It reaches a ROI's size beyond its background, so a ROI that leaves it has long left that.
#[derive(Clone, Copy)]
struct Tile {
    frame_size: [usize; 2],
    corner: [usize; 2],
    size: [usize; 2],
    first_index: usize,
}

impl Corrections {
    pub fn of_calibration(calibration: &Calibration) -> Self {
        Self { width: calibration.width, pixels: calibration.pixels.clone(), tiles: Vec::new() }
    }

    /// `backgrounds` has the number of each bead of the Z table, and its background. `None` if there is nothing to correct.
    pub fn new(
        settings: &Settings,
        calibration: Option<&Calibration>,
        backgrounds: &[(u32, Option<Arc<Background>>)],
    ) -> Result<Option<Self>> {
        let roi_size = [settings.roi_width, settings.roi_height];
        let is_for_frames =
            |own: &Calibration, frame_size| [own.width, own.height] == frame_size && own.images() == 1;
        let tile_for = |background: &Background| {
            let Background { frame_size, corner, size, .. } = *background;
            // A calibration of the ROI's size knows nothing beyond the ROI.
            let margin = match calibration.filter(|own| !is_for_frames(own, frame_size)) {
                Some(own) => ([own.width, own.height] == size && size == roi_size).then_some([0; 2])?,
                None => roi_size,
            };
            let first = [0, 1].map(|axis| corner[axis].saturating_sub(margin[axis]));
            let size = [0, 1]
                .map(|axis| (corner[axis] + size[axis] + margin[axis]).min(frame_size[axis]) - first[axis]);
            Some(Tile { frame_size, corner: first, size, first_index: 0 })
        };
        let mut tiles: Vec<_> =
            backgrounds.iter().map(|(_, background)| tile_for(background.as_deref()?)).collect();
        let Some(widest) = tiles.iter().flatten().map(|tile| tile.size[0].max(roi_size[0])).max() else {
            return Ok(calibration.map(Self::of_calibration));
        };

        let width = calibration.map_or(widest, |own| own.width);
        let bottom =
            shelve(&mut tiles, width, calibration.map_or(roi_size[1], |own| own.pixels.len() / width));
        let len = bottom * width;
        ensure!(u32::try_from(len).is_ok(), LimitExceeded, "backgrounds of {len} pixels exceed 2³²");
        let mut pixels = Vec::with_capacity(len);
        pixels.extend_from_slice(calibration.map_or(&[], |own| &own.pixels));
        pixels.resize(len, NEUTRAL);
        for (tile, (bead, background)) in tiles.iter().zip(backgrounds) {
            let Some((tile, background)) = tile.zip(background.as_deref()) else { continue };
            let first_given = calibration.map(|own| match is_for_frames(own, tile.frame_size) {
                true => tile.corner[1] * width + tile.corner[0],
                false => (*bead as usize).min(own.images() - 1) * own.width * own.height,
            });
            for (x, y) in (0..tile.size[1]).flat_map(|y| (0..tile.size[0]).map(move |x| (x, y))) {
                let given = first_given.map_or(NEUTRAL, |first| pixels[first + y * width + x]);
                let gain = given.second * background.gain_at([tile.corner[0] + x, tile.corner[1] + y]);
                pixels[tile.first_index + y * width + x] = Pair { second: gain, ..given };
            }
        }
        Ok(Some(Self { width, pixels: Arc::new(pixels), tiles }))
    }

    /// Where the pixels of a bead's ROI begin, if its background reaches there.
    pub fn index_in_tile(
        &self,
        table_index: u32,
        layout: FrameLayout,
        corner: [usize; 2],
        settings: &Settings,
    ) -> Result<Option<usize>> {
        let Some(Some(tile)) = self.tiles.get(table_index as usize) else { return Ok(None) };
        let [width, height] = tile.frame_size;
        ensure!(
            tile.frame_size == [layout.width(), layout.height()],
            Mismatch,
            "the Z table holds the background of frames of {width}×{height}, but these have {}×{}; learn it again",
            layout.width(),
            layout.height()
        );
        let roi_size = [settings.roi_width, settings.roi_height];
        let [x, y] = [0, 1].map(|axis| {
            corner[axis].checked_sub(tile.corner[axis]).filter(|at| at + roi_size[axis] <= tile.size[axis])
        });
        Ok(x.zip(y).map(|(x, y)| tile.first_index + y * self.width + x))
    }
}

/// Stands the tiles side by side on shelves of this width, from the row `top` on. Returns the row below the last shelf.
fn shelve(tiles: &mut [Option<Tile>], width: usize, mut top: usize) -> usize {
    let (mut left, mut bottom) = (0, top);
    for tile in tiles.iter_mut().flatten() {
        if left + tile.size[0] > width {
            (top, left) = (bottom, 0);
        }
        tile.first_index = top * width + left;
        (left, bottom) = (left + tile.size[0], bottom.max(top + tile.size[1]));
    }
    bottom
}
