//! Dark-frame and flat-field correction.

use std::sync::Arc;

use beadvox_gpu::tracking::Pair;

use crate::Result;
use crate::error::ensure;

/// Turns each pixel into `(pixel + offset) * gain`. The offset is added, so it is minus the dark frame.
///
/// An image the size of the frame corrects every ROI wherever it lies. Images the size of the ROI belong to the
/// beads in turn, and a single one serves them all. Those are right only for ROIs that stay where they are.
#[derive(Clone, Debug)]
pub struct Calibration {
    pub(crate) width: usize,
    pub(crate) height: usize,
    /// The offset and gain of each pixel.
    pub(crate) pixels: Arc<Vec<Pair>>,
}

impl Calibration {
    /// Takes one or more images of offsets, of gains, or of both. A NaN marks a pixel as invalid.
    pub fn new(width: usize, height: usize, offsets: Option<&[f32]>, gains: Option<&[f32]>) -> Result<Self> {
        let len = offsets.or(gains).map_or(0, <[f32]>::len);
        ensure!(len > 0, InvalidInput, "a calibration needs offsets or gains");
        let gain_len = gains.map_or(len, <[f32]>::len);
        ensure!(gain_len == len, Mismatch, "the calibration has {len} offsets but {gain_len} gains");
        let whole = width.checked_mul(height).is_some_and(|area| len.is_multiple_of(area));
        ensure!(
            whole,
            Mismatch,
            "{len} calibration values are not a whole number of images of {width}×{height}"
        );
        ensure!(u32::try_from(len).is_ok(), LimitExceeded, "a calibration of {len} pixels exceeds 2³²");
        let pixel = |index| Pair {
            first: offsets.map_or(0.0, |offsets| offsets[index]),
            second: gains.map_or(1.0, |gains| gains[index]),
        };
        Ok(Self { width, height, pixels: Arc::new((0..len).map(pixel).collect()) })
    }

    /// Multiplies all offsets and all gains, for instance after a change of exposure.
    #[must_use]
    pub fn scaled(mut self, offset_factor: f32, gain_factor: f32) -> Self {
        for pixel in Arc::make_mut(&mut self.pixels) {
            *pixel = Pair { first: pixel.first * offset_factor, second: pixel.second * gain_factor };
        }
        self
    }

    pub(crate) fn images(&self) -> usize {
        self.pixels.len() / (self.width * self.height)
    }
}
