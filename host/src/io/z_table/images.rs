//! A bead's image model in a Z table file: an entry in the header, and then its knots and images.

use std::sync::Arc;

use beadvox_gpu::tracking::image_model::{IMAGE_ZERO, Knot, image_pitch, image_rows};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::ensure;
use crate::io::source::Source;
use crate::tracking::{ImageModel, Settings};

const KNOT_VALUES: usize = size_of::<Knot>() / 4;

/// The fields are those of [`ImageModel`].
#[derive(Serialize, Deserialize)]
pub(in crate::io) struct StoredModel {
    radius_px: u16,
    knots: u16,
    range: [f64; 2],
    reach_px: [f32; 4],
    residual_scale: f32,
    #[serde(default)]
    jitter_px: f64,
    #[serde(default)]
    assumed_drift_px: f64,
    /// JSON has no NaN.
    held_out_error: Option<f64>,
}

impl StoredModel {
    pub fn of(model: &ImageModel) -> Self {
        Self {
            radius_px: model.radius_px as u16,
            knots: model.knots.len() as u16,
            range: model.range,
            reach_px: model.reach_px,
            residual_scale: model.residual_scale,
            jitter_px: model.jitter_px,
            assumed_drift_px: model.assumed_drift_px,
            held_out_error: Some(model.held_out_error),
        }
    }

    /// The knots, and then the images without the padding of their rows.
    pub fn bytes_of(model: &ImageModel) -> Vec<u8> {
        let knots = bytemuck::cast_slice::<_, f32>(&model.knots).iter().flat_map(|value| value.to_le_bytes());
        let levels = model.images.chunks_exact(model.pitch()).flat_map(|row| &row[..model.side()]);
        knots.chain(levels.flat_map(|level| level.to_le_bytes())).collect()
    }

    pub fn size_bytes(&self) -> u64 {
        let (knots, side) = (u64::from(self.knots), u64::from(image_rows(self.radius_px.into())));
        knots * size_of::<Knot>() as u64 + (knots + 1) * side * side * 2
    }

    /// Reads the models that follow each other from `offset` on.
    pub fn read_all(
        stored: &[Option<Self>],
        source: &mut Source,
        mut offset: u64,
    ) -> Result<Vec<Option<Arc<ImageModel>>>> {
        let mut read = |stored: &Self| {
            let bytes = source.bytes(offset, stored.size_bytes(), "its images")?;
            offset += stored.size_bytes();
            stored.restore(&bytes).map(Arc::new)
        };
        stored.iter().map(|stored| stored.as_ref().map(&mut read).transpose()).collect()
    }

    fn restore(&self, bytes: &[u8]) -> Result<ImageModel> {
        let radius_px = u32::from(self.radius_px);
        ensure!(
            radius_px as usize <= Settings::MAX_ROI_PX,
            Malformed,
            "the Z table is damaged: its images cannot have a radius of {radius_px} px"
        );
        let (side, pitch) = (image_rows(radius_px) as usize, image_pitch(radius_px) as usize);
        let (knots, levels) = bytes.split_at(usize::from(self.knots) * size_of::<Knot>());
        let knot = |words: &[[u8; 4]; KNOT_VALUES]| bytemuck::cast(words.map(f32::from_le_bytes));
        let mut images = vec![IMAGE_ZERO; (usize::from(self.knots) + 1) * side * pitch];
        for (row, stored) in images.chunks_exact_mut(pitch).zip(levels.as_chunks().0.chunks_exact(side)) {
            row.iter_mut().zip(stored).for_each(|(level, &bytes)| *level = u16::from_le_bytes(bytes));
        }
        Ok(ImageModel {
            radius_px,
            range: self.range,
            reach_px: self.reach_px,
            knots: knots.as_chunks().0.as_chunks().0.iter().map(knot).collect(),
            images,
            residual_scale: self.residual_scale,
            jitter_px: self.jitter_px,
            assumed_drift_px: self.assumed_drift_px,
            held_out_error: self.held_out_error.unwrap_or(f64::NAN),
        })
    }
}
