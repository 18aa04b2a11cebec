//! Each bead's own images along z: cut out of the stack, averaged for each plane, and fitted by a spline.

mod cutout;
mod fitting;
mod means;
mod patch;
mod planes;
mod shift;
mod spline;
mod sums;

use beadvox_gpu::tracking::image_model::{IMAGE_ZERO, Knot, SplinePlace, image_pitch, image_rows};
pub(super) use cutout::Cutout;
pub(super) use fitting::{DriftSource, fit_models};
pub(super) use means::{MeanImage, MeanImages};
pub(super) use patch::Patch;
pub(crate) use sums::dot;

use crate::Result;
use crate::error::ensure;

/// One bead's image at any z of its usable range. [`beadvox_gpu::tracking::image_model`] describes the layout.
#[derive(Clone, Debug)]
pub(crate) struct ImageModel {
    pub radius_px: u32,
    /// Where the spline begins and ends, as shares of the way from the table's first stage position to its last.
    pub range: [f64; 2],
    /// How far from the centre the stack showed the bead: left, right, up and down.
    pub reach_px: [f32; 4],
    pub knots: Vec<Knot>,
    /// The image of each knot, and then the root mean square of each point's residual over the planes.
    pub images: Vec<u16>,
    /// What 1 in the last image stands for.
    pub residual_scale: f32,
    /// See [`ImageReport::jitter_px`].
    pub jitter_px: f64,
    /// See [`ImageReport::assumed_drift_px`].
    pub assumed_drift_px: f64,
    /// As a share of the table's range.
    pub held_out_error: f64,
}

/// How good one bead's image model is, in a [`ZTableReport`](super::ZTableReport).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ImageReport {
    /// The images that the model blends. The stack decides how many: a clean one that changes fast gets more.
    pub images: usize,
    /// The root mean square of what the model leaves of the planes, as a share of their contrast. It includes noise.
    pub residual: f64,
    /// The root mean square error of z, in its unit, when each plane is fitted by a model of the others.
    pub held_out_error: f64,
    /// How far the image moves sideways over the range of z, along x and y. The fit takes this out.
    pub shift_px: [f64; 2],
    /// How much the bead moved by itself from plane to plane of the stack. Above [`STILL_PX`](Self::STILL_PX) the
    /// shift is known only roughly, or not at all.
    pub jitter_px: f64,
    /// How far the image moved sideways in a single pass, by more than its shape explains. That is taken for drift of the stage.
    /// Tilted light does the same, and only a sweep that comes back tells them apart.
    pub assumed_drift_px: f64,
}

impl ImageReport {
    /// The most jitter of a bead that counts as still.
    pub const STILL_PX: f64 = 0.02;
}

/// A bead's model at one z, from [`ZTable::model_image`](super::ZTable::model_image).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelImage {
    /// The points along each side. They are a pixel apart, and the image's centre lies amid the middle four.
    pub side: usize,
    /// Row by row, with zero mean and unit variance. NaN where the stack did not show the bead.
    pub values: Vec<f32>,
    /// For each point, the root mean square over all planes of what the model leaves of them.
    pub residuals: Vec<f32>,
    /// From the bead to the image's centre, along x and y.
    pub shift_px: [f64; 2],
    /// By what share the variance of the noise grows with a unit of `values`. The fit weighs the points by that.
    pub noise_slope: f64,
}

/// The points of a model's image that every frame of its stack showed, as rows of indices into an image without
/// padding.
fn covered_rows(radius_px: u32, reach_px: [f32; 4]) -> impl Iterator<Item = std::ops::Range<usize>> + Clone {
    let side = image_rows(radius_px) as usize;
    let middle = (side - 1) as f32 / 2.0;
    let covered = |before: f32, after: f32| {
        (middle - before).ceil() as usize..((middle + after) as usize + 1).min(side)
    };
    let columns = covered(reach_px[0], reach_px[1]);
    covered(reach_px[2], reach_px[3]).map(move |row| row * side + columns.start..row * side + columns.end)
}

impl ImageModel {
    pub fn side(&self) -> usize {
        image_rows(self.radius_px) as usize
    }

    pub fn pitch(&self) -> usize {
        image_pitch(self.radius_px) as usize
    }

    /// The values in an image, with the padding.
    pub fn image_len(&self) -> usize {
        self.side() * self.pitch()
    }

    pub fn pieces(&self) -> u32 {
        self.knots.len() as u32 - 3
    }

    /// The images of the knots from `first` on.
    pub fn images_from(&self, first: usize) -> &[u16] {
        &self.images[first * self.image_len()..self.knots.len() * self.image_len()]
    }

    /// Fails unless a tracker can use the model on rings of this radius.
    pub fn check(&self, radius_px: u32) -> Result<()> {
        let own = self.radius_px;
        ensure!(
            own == radius_px,
            Mismatch,
            "its images have a radius of {own} px, but its rings {radius_px} px"
        );
        let [first, last] = self.range;
        let is_sound = self.knots.len() > 3
            && self.images.len() == (self.knots.len() + 1) * self.image_len()
            && 0.0 <= first
            && first < last
            && last <= 1.0
            && self.reach_px.iter().all(|reach| (1.0..=own as f32 + 2.0).contains(reach))
            && bytemuck::cast_slice::<_, f32>(&self.knots).iter().all(|value| value.is_finite());
        ensure!(is_sound, Malformed, "its image model is damaged");
        Ok(())
    }

    fn place_of(&self, share_of_table: f64) -> SplinePlace {
        let [first, last] = self.range;
        SplinePlace::new(
            ((share_of_table - first) / (last - first) * f64::from(self.pieces())) as f32,
            self.pieces(),
        )
    }

    pub(super) fn curve_at(&self, place: &SplinePlace, value: impl Fn(&Knot) -> f32) -> f64 {
        let knots = self.knots[place.first as usize..].iter().zip(place.weights);
        knots.map(|(knot, weight)| f64::from(value(knot) * weight)).sum()
    }

    pub(super) fn shift_at(&self, place: &SplinePlace) -> [f64; 2] {
        [0, 1].map(|axis| self.curve_at(place, |knot| knot.shift_px[axis]))
    }

    /// Older tables lack it. For shot noise, the slope of the noise is the same number.
    pub(super) fn relative_contrast(knot: &Knot) -> f32 {
        (if knot.relative_contrast > 0.0 { knot.relative_contrast } else { knot.noise_slope }).max(1e-3)
    }

    pub(super) fn relative_contrast_at(&self, place: &SplinePlace) -> f32 {
        self.curve_at(place, Self::relative_contrast) as f32
    }

    /// Without padding.
    pub(super) fn knot_image(&self, knot: usize) -> Vec<f32> {
        let rows = self.images[knot * self.image_len()..][..self.image_len()].chunks_exact(self.pitch());
        let (scale, mut values) = (self.knots[knot].image_scale, Vec::with_capacity(self.image_len()));
        rows.for_each(|row| {
            values.extend(
                row[..self.side()].iter().map(|&level| scale * (f32::from(level) - f32::from(IMAGE_ZERO))),
            )
        });
        values
    }

    /// The same model with other images for its knots.
    pub(super) fn with_images(&self, knot_images: &[Vec<f32>]) -> Self {
        let (mut knots, mut images) = (self.knots.clone(), Vec::with_capacity(self.images.len()));
        for (knot, image) in knots.iter_mut().zip(knot_images) {
            knot.image_scale = fitting::store(image, self.side(), self.pitch(), &mut images);
        }
        images.extend_from_slice(&self.images[images.len()..]);
        Self { knots, images, ..*self }
    }

    /// The mean of an image on the model's grid at each of some radii.
    pub(super) fn ring_means(&self, image: &[f32], radii_px: &[f64]) -> Vec<f32> {
        let (side, mut by_radius) = (self.side(), vec![[0.0; 2]; self.side()]);
        let offset = |point: usize| point as f32 - (side - 1) as f32 / 2.0;
        for index in covered_rows(self.radius_px, self.reach_px).flatten() {
            let radius_px = offset(index % side).hypot(offset(index / side));
            for (step, share) in [(0, 1.0 - radius_px.fract()), (1, radius_px.fract())] {
                let [sum, weight] = &mut by_radius[radius_px as usize + step];
                (*sum, *weight) = (*sum + share * image[index], *weight + share);
            }
        }
        let means: Vec<f64> = by_radius
            .iter()
            .take_while(|[_, weight]| *weight > 0.0)
            .map(|[sum, weight]| f64::from(sum / weight))
            .collect();
        radii_px
            .iter()
            .map(|radius_px| super::interpolate(&means, radius_px.min((means.len() - 1) as f64)) as f32)
            .collect()
    }

    /// The sum of some images by their factors, without padding.
    fn blend(&self, images: &[(usize, f32)]) -> Vec<f32> {
        let (side, pitch) = (self.side(), self.pitch());
        let mut values = vec![f32::NAN; side * side];
        for index in covered_rows(self.radius_px, self.reach_px).flatten() {
            let level =
                |image: usize| self.images[image * self.image_len() + index / side * pitch + index % side];
            values[index] = images
                .iter()
                .map(|&(image, factor)| factor * (f32::from(level(image)) - f32::from(IMAGE_ZERO)))
                .sum();
        }
        values
    }

    pub(super) fn image_at(&self, share_of_table: f64) -> ModelImage {
        let place = self.place_of(share_of_table);
        let knots = (place.first as usize..).zip(place.weights);
        ModelImage {
            side: self.side(),
            values: self.blend(
                &knots
                    .map(|(knot, weight)| (knot, weight * self.knots[knot].image_scale))
                    .collect::<Vec<_>>(),
            ),
            residuals: self.blend(&[(self.knots.len(), self.residual_scale)]),
            shift_px: self.shift_at(&place),
            noise_slope: self.curve_at(&place, |knot| knot.noise_slope),
        }
    }

    /// `table_span` is the table's range in the unit of z.
    pub(super) fn report(&self, table_span: f64) -> ImageReport {
        let residuals = self.blend(&[(self.knots.len(), self.residual_scale)]);
        let squares: Vec<f64> = residuals
            .into_iter()
            .filter(|value| value.is_finite())
            .map(|value| f64::from(value * value))
            .collect();
        let shifts = || {
            (0..=4 * self.pieces())
                .map(|step| self.shift_at(&SplinePlace::new(step as f32 / 4.0, self.pieces())))
        };
        let span = |axis: usize| {
            let along = || shifts().map(|shift| shift[axis]);
            along().fold(f64::MIN, f64::max) - along().fold(f64::MAX, f64::min)
        };
        ImageReport {
            images: self.knots.len(),
            residual: (squares.iter().sum::<f64>() / squares.len() as f64).sqrt(),
            held_out_error: self.held_out_error * table_span,
            shift_px: [span(0), span(1)],
            jitter_px: self.jitter_px,
            assumed_drift_px: self.assumed_drift_px,
        }
    }
}
