//! The image models of a Z table, numbered as the backends read them.

use std::collections::HashMap;
use std::sync::Arc;

use beadvox_gpu::tracking::image_model::{BeadModel, ImageModels};

use super::Tables;
use crate::Result;
use crate::error::ensure;
use crate::tracking::z::{ImageModel, Lookup};

/// The knots lie among the plan's tables, which are addressed in 32 bits.
const MOST_KNOTS: usize = 1 << 24;

/// Each model once, however many beads share it, with the number of its first knot.
#[derive(Default)]
pub(in crate::tracking) struct KnotImages(Vec<(u32, Arc<ImageModel>)>);

impl KnotImages {
    pub(super) fn plan(lookup: &Lookup, tables: &mut Tables) -> Result<(Self, ImageModels)> {
        let (mut images, mut knots, mut first_knots) = (Self::default(), Vec::new(), HashMap::new());
        let mut beads = vec![BeadModel::default(); lookup.beads.len()];
        for (bead, (model, [first_plane, last_plane])) in lookup.image_models() {
            let first_knot = *first_knots.entry(Arc::as_ptr(model)).or_insert_with(|| {
                let first_knot = knots.len() as u32;
                images.0.push((first_knot, model.clone()));
                knots.extend_from_slice(&model.knots);
                first_knot
            });
            ensure!(knots.len() <= MOST_KNOTS, LimitExceeded, "the Z table has over {MOST_KNOTS} images");
            beads[bead] = BeadModel {
                reach_px: model.reach_px,
                first_knot,
                pieces: model.pieces(),
                first_plane: first_plane as f32,
                pieces_per_plane: (f64::from(model.pieces()) / (last_plane - first_plane)) as f32,
            };
        }
        let models = match images.is_empty() {
            true => ImageModels::default(),
            false => ImageModels { beads: tables.add(&beads), knots: tables.add(&knots) },
        };
        Ok((images, models))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The images of one model, from that of `knot` on.
    #[inline]
    pub fn starting_at(&self, knot: u32) -> &[u16] {
        let (first_knot, model) = &self.0[self.0.partition_point(|(first_knot, _)| *first_knot <= knot) - 1];
        model.images_from((knot - first_knot) as usize)
    }

    /// The images of each model, in order.
    pub fn by_model(&self) -> impl Iterator<Item = &[u16]> {
        self.0.iter().map(|(_, model)| model.images_from(0))
    }
}
