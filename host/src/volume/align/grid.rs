//! Bringing two volumes onto one grid, with their centre voxels in one place.

use std::array::from_fn;

use crate::Result;
use crate::error::ensure;
use crate::volume::placement::SPACING_TOLERANCE;
use crate::volume::{Border, GaussianBlur, Interpolation, Padding, Resampler, Transform, Volume, VolumeView};

/// Boxes that differ more in their extent than this do not show the same object.
const MAX_EXTENT_RATIO: f64 = 8.0;

/// The spacings of the moving and the fixed volume, in one unit. If one has none, it takes the other's.
pub fn spacings(moving: &VolumeView<f32>, fixed: &VolumeView<f32>) -> [[f64; 3]; 2] {
    let (moving, fixed) = (moving.placement().in_unit_of(&fixed.placement()), fixed.placement());
    [[moving, fixed], [fixed, moving]].map(|[own, other]| {
        if own.is_spacing_known.contains(&true) || !other.is_spacing_known.contains(&true) {
            own
        } else {
            other
        }
        .assumed_spacing()
    })
}

/// Copies of the two with the fixed one's spacing, in a box that holds both, unless they have one grid already.
pub fn on_one_grid(moving: &VolumeView<f32>, fixed: &VolumeView<f32>) -> Result<Option<[Volume<f32>; 2]>> {
    let [from, to] = spacings(moving, fixed);
    let scales: [f64; 3] = from_fn(|axis| if fixed.shape()[axis] == 1 { 1.0 } else { from[axis] / to[axis] });
    if moving.shape() == fixed.shape() && scales.iter().all(|scale| (scale - 1.0).abs() <= SPACING_TOLERANCE)
    {
        return Ok(None);
    }
    let lengths: [f64; 3] = from_fn(|axis| moving.shape()[axis] as f64 * scales[axis]);
    ensure!(
        (0..3).all(|axis| (MAX_EXTENT_RATIO.recip()..=MAX_EXTENT_RATIO)
            .contains(&(lengths[axis] / fixed.shape()[axis] as f64))),
        Mismatch,
        "the boxes differ too much in size: {:?} voxels of {from:?}, and {:?} of {to:?}",
        moving.shape(),
        fixed.shape()
    );
    let shape = from_fn(|axis| fixed.shape()[axis].max(lengths[axis].round() as usize));
    // What the coarser grid cannot hold would alias.
    let sigmas = scales.map(|scale| 0.5 * (scale.powi(-2) - 1.0).max(0.0).sqrt());
    let mut blurred = Volume::zeros(fixed.stream(), moving.shape())?;
    GaussianBlur::new(fixed.stream(), sigmas)?.apply(moving, &mut blurred)?;
    let mut resampled = Volume::zeros(fixed.stream(), shape)?;
    let scaling = Transform::linear(from_fn(|row| from_fn(|column| f64::from(row == column) * scales[row])));
    Resampler::new(Interpolation::Cubic, Border::Background).apply(
        &blurred,
        &scaling.in_voxels(),
        &mut resampled,
    )?;
    Ok(Some([resampled, fixed.padded(&Padding::centred(fixed.shape(), shape, Border::Background)?)?]))
}
