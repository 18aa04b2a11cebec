//! Where the voxels of a volume lie.

use std::array::from_fn;

use crate::Result;
use crate::error::ensure;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    pub(super) spacing: [f64; 3],
    pub(super) origin: [f64; 3],
}

impl Default for Placement {
    fn default() -> Self {
        Self { spacing: [1.0; 3], origin: [0.0; 3] }
    }
}

pub(super) fn check_spacing(spacing: [f64; 3]) -> Result<()> {
    let valid = spacing.iter().all(|step| step.is_finite() && *step > 0.0);
    ensure!(valid, InvalidSetting, "the spacing must be positive and finite, not {spacing:?}");
    Ok(())
}

impl Placement {
    /// That of a volume whose first voxel lies at a place of this one, given in voxels.
    pub(super) fn starting_at(self, place: [f64; 3]) -> Self {
        Self { origin: from_fn(|axis| self.origin[axis] + place[axis] * self.spacing[axis]), ..self }
    }

    /// That of a volume whose voxels are so many times as long.
    pub(super) fn coarser_by(self, factors: [f64; 3]) -> Self {
        Self { spacing: from_fn(|axis| self.spacing[axis] * factors[axis]), ..self }
    }

    pub(super) fn with_spacing(self, spacing: [f64; 3]) -> Result<Self> {
        check_spacing(spacing).map(|()| Self { spacing, ..self })
    }
}
