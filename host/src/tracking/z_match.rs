//! A bead's radial profile and its match with each plane, for display.

use super::cpu::Worker;
use super::plan::{Model, ZUse, z_ring_radii_px};
use super::work::{Placement, Work};
use super::{Frames, Localization, Roi};
use crate::Result;
use crate::error::ensure;

/// How one bead's z comes about, from [`Tracker::z_match`](super::Tracker::z_match).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ZMatch {
    /// The bead's row.
    pub localization: Localization,
    /// The radius of each ring. This and the next two are empty if the bead was not found.
    pub radii_px: Vec<f64>,
    /// The mean of each ring, normalised to zero mean and unit variance.
    pub profile: Vec<f32>,
    /// What each ring counts for. A ring outside the ROI has the weight 0.
    pub weights: Vec<f32>,
    /// The z of each usable plane. This and the next are empty if the bead has no table.
    pub plane_z: Vec<f64>,
    /// How unlike each of those planes the profile is. z lies at the lowest point.
    pub mismatches: Vec<f32>,
}

impl ZMatch {
    pub(super) fn new(model: &Model, frames: &Frames, roi: Roi) -> Result<Self> {
        ensure!(!frames.is_empty(), InvalidInput, "there is no frame to match");
        let lookup = model.z.as_deref();
        let bead = lookup.map_or(0, |lookup| lookup.index_of(roi.bead().unwrap_or(0)));
        let table =
            lookup.and_then(|lookup| lookup.beads.get(bead as usize)).filter(|table| table.last_plane > 0);
        let profile_only;
        let model = match table {
            Some(_) => model,
            None => {
                profile_only = Model::new(&model.settings, ZUse::Profile)?
                    .with_calibration(model.calibration.clone())?;
                &profile_only
            }
        };
        let mut placement = Placement::default();
        placement.place(model, frames.layout(), &[roi])?;
        let mut worker = Worker::new(model);
        let measurement = worker.measure(&Work::new(model, &placement, frames), frames.host_bytes()?, 0);
        let localization = placement.localization(model, 0, &measurement);

        let is_found = localization.status.is_found();
        let rings = if is_found { worker.z_profile(model) } else { &[] };
        let planes = table
            .filter(|_| is_found)
            .map_or(0..0, |table| table.first_plane as usize..table.last_plane as usize + 1);
        Ok(Self {
            localization,
            radii_px: z_ring_radii_px(&model.settings)?[..rings.len()].to_vec(),
            profile: rings.iter().map(|ring| ring.first).collect(),
            weights: rings.iter().map(|ring| ring.second).collect(),
            plane_z: planes.clone().filter_map(|plane| Some(lookup?.z_at(bead, plane as f32).0)).collect(),
            mismatches: worker.array(model.plan.arrays.z_mismatches)[planes].to_vec(),
        })
    }
}
