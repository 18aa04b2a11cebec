//! Masks with a soft edge.

use beadvox_gpu::volume::elementary::SoftEdge;
use beadvox_gpu::volume::voxelwise::mask::Sphere;

use crate::Result;
use crate::error::ensure;
use crate::portable::map;
use crate::volume::access::sealed::TOKEN;
use crate::volume::engine::neighbourhood::soften_around;
use crate::volume::{Boxes, BoxesMut, Centre};

/// 1 within a distance of a core, and from there a raised cosine that falls to 0. Distances are those in space, so
/// a sphere is round whatever the spacing. Their unit is the shortest side of a voxel, unless they are
/// [physical](Self::in_physical_units).
///
/// ```
/// use beadvox::volume::{Mask, Volume};
///
/// let map = Volume::from_vec([1, 1, 6], vec![5f32, 0.0, 0.0, 0.0, 0.0, 0.0])?;
/// let mut mask = Volume::zeros(map.device(), map.shape())?;
/// Mask::threshold(1.0).grown(1.0).softened(2.0).make(&map, &mut mask)?;
/// let percent: Vec<_> = mask.to_vec()?.iter().map(|weight| (100.0 * weight).round()).collect();
/// assert_eq!(percent, [100.0, 100.0, 50.0, 0.0, 0.0, 0.0]);
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mask {
    core: Core,
    distance: f64,
    edge_width: f64,
    is_physical: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Core {
    Point(Centre),
    Threshold(f64),
}

impl Mask {
    /// A sphere, or in an image a disc. Its centre is in voxels.
    pub fn sphere(centre: Centre, radius: f64) -> Self {
        Self { core: Core::Point(centre), distance: radius, edge_width: 0.0, is_physical: false }
    }

    /// The voxels that are at least `level`. NaN is not.
    pub fn threshold(level: f64) -> Self {
        Self { core: Core::Threshold(level), ..Self::sphere(Centre::Voxel, 0.0) }
    }

    /// Adds all that lies within `distance`.
    #[must_use]
    pub fn grown(self, distance: f64) -> Self {
        Self { distance: self.distance + distance, ..self }
    }

    /// Sets the width of the edge, which lies outside the part that is 1.
    #[must_use]
    pub fn softened(self, edge_width: f64) -> Self {
        Self { edge_width, ..self }
    }

    /// Takes the radius, the growth and the edge in the unit of the spacing.
    #[must_use]
    pub fn in_physical_units(self) -> Self {
        Self { is_physical: true, ..self }
    }

    /// Writes the mask for a volume, or for each layer of a stack, into a target of its shape, which takes its
    /// spacing and origin.
    pub fn make(&self, source: &impl Boxes<f32>, target: &mut impl BoxesMut<f32>) -> Result<()> {
        let (source, mask) = (source.source(TOKEN), target.target(TOKEN));
        let Self { core, distance, edge_width, is_physical } = *self;
        ensure!(
            distance >= 0.0 && edge_width >= 0.0 && (distance + edge_width).is_finite(),
            InvalidSetting,
            "a mask's reach ({distance}) and its edge ({edge_width}) must be finite and not negative"
        );
        mask.check_same_shape(&source)?;
        source.check_may_mix_slices("a mask")?;
        // Lengths are in the finest spacing, so that no unit is too large or too small for an `f32`.
        let spacing = source.placement.assumed_spacing();
        let finest = (0..3)
            .filter(|&axis| source.shape[axis] > 1)
            .map(|axis| spacing[axis])
            .reduce(f64::min)
            .unwrap_or(spacing[2]);
        let (steps, unit) =
            (spacing.map(|step| (step / finest) as f32), if is_physical { finest } else { 1.0 });
        let [start, end] =
            [distance, distance + edge_width].map(|length| ((length / unit) as f32).min(f32::MAX));
        let edge = SoftEdge { start, end };
        match core {
            Core::Point(centre) => {
                let centre = centre.of(mask.shape).map(|place| place as f32);
                ensure!(
                    centre.iter().all(|place| place.is_finite()),
                    InvalidSetting,
                    "{centre:?} is not a centre"
                );
                map(&Sphere { centre, steps, edge }, (), mask)?;
            }
            Core::Threshold(level) => {
                ensure!(!level.is_nan(), InvalidSetting, "the threshold is NaN");
                soften_around(source.source(), level as f32, steps, edge, mask)?;
            }
        }
        target.place(TOKEN, source.placement);
        Ok(())
    }
}
