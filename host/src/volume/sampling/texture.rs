//! Volumes that are kept for sampling.

use std::fmt;

use beadvox_gpu::TextureRef;
use beadvox_gpu::volume::sampling::texture::Fetch;

use crate::device::interrupt::stop_if_asked;
use crate::error::ensure;
use crate::volume::engine::Layout;
use crate::volume::engine::sampling::Sampler;
use crate::volume::placement::Placement;
use crate::volume::{Access, Border, Transform, Volume, Writable};
use crate::{Device, Result, Stream};

/// How a [`Texture`] is read between voxel centres.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// The nearest voxel, and halfway the later one.
    Nearest,
    /// Linear along each axis, with weights in full `f32` precision.
    #[default]
    Linear,
    /// Linear by the GPU's texture unit, which rounds positions to 1/256 voxel. On the CPU it is `Linear`.
    HardwareLinear,
    /// The cubic B-spline through the voxels, as SciPy's `order=3` with `mode="reflect"`. It blurs far less than
    /// `Linear`, and overshoots at sharp edges. It would spread a NaN, and so refuses one. The texture keeps up to two
    /// more copies of the volume, and on a GPU it can have 2,048 slices.
    Cubic,
}

/// A copy of an `f32` volume or image, laid out for sampling at any position. Any number can exist at once.
///
/// Voxel centres lie at whole numbers. With a number or the edge mean as the border, a position is outside if a
/// coordinate is below 0 or at least n, and from n - 1 to n the last voxel holds, as on EMAN2's CPU path.
///
/// ```
/// use beadvox::volume::{Border, Interpolation, Texture, Transform, Volume};
///
/// let mut image = Volume::from_vec([1, 3, 3], vec![0f32, 0.0, 0.0, 0.0, 1.0, 2.0, 0.0, 0.0, 0.0])?;
/// let texture = Texture::new(&image, Interpolation::Linear, Border::Constant(0.0))?;
/// texture.resample(&Transform::euler(0.0, 0.0, 90.0), &mut image)?;
/// assert_eq!(image.to_vec()?, [0.0, 2.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0]);
/// # Ok::<(), beadvox::Error>(())
/// ```
pub struct Texture {
    sampler: Sampler,
    interpolation: Interpolation,
    border: Border,
    shape: [usize; 3],
    placement: Placement,
    device: Device,
}

impl Texture {
    /// Copies a volume into a new texture on its device. On a GPU each axis can have 16,384 voxels.
    pub fn new(
        source: &Volume<f32, impl Access>,
        interpolation: Interpolation,
        border: Border,
    ) -> Result<Self> {
        let fetch = match interpolation {
            Interpolation::Nearest => Fetch::Nearest,
            Interpolation::Linear => Fetch::Gathered,
            Interpolation::HardwareLinear => Fetch::Filtered,
            Interpolation::Cubic => Fetch::Cubic,
        };
        let sampler = Sampler::new(source.stream(), source.shape(), fetch, border)?;
        let mut texture = Self {
            sampler,
            interpolation,
            border,
            shape: source.shape(),
            placement: source.voxels.placement,
            device: source.device().clone(),
        };
        texture.update(source)?;
        Ok(texture)
    }

    /// Replaces the contents with those of a volume of the same shape, without allocating. It waits only if the
    /// border must be measured, or the interpolation is cubic.
    pub fn update(&mut self, source: &Volume<f32, impl Access>) -> Result<()> {
        let (own, other) = (self.shape(), source.shape());
        ensure!(own == other, Mismatch, "a texture of shape {own:?} cannot take a volume of {other:?}");
        check_can_interpolate(source, self.interpolation)?;
        self.sampler.write(source.voxels.source(), constant_around(source, self.border)?)?;
        self.placement = source.voxels.placement;
        Ok(())
    }

    /// Whether it can be updated from this source, to sample it in this way.
    pub(in crate::volume) fn takes(
        &self,
        source: &Layout,
        interpolation: Interpolation,
        border: Border,
    ) -> bool {
        (self.interpolation, self.border) == (interpolation, border)
            && self.shape() == source.shape
            && &self.device == source.device()
    }

    /// Depth, height and width.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// Fills `target`, of any shape, with the transformed volume. It takes the spacing, divided by the
    /// transform's scale, and an origin that leaves the centre where it was.
    pub fn resample(&self, transform: &Transform, target: &mut Volume<f32, impl Writable>) -> Result<()> {
        let transform = in_voxels_of(transform, self.placement, self.shape)?;
        self.sampler.resample(transform.pull(self.shape(), target.shape())?, target.voxels.target())?;
        target.voxels.set_placement(transform.placed(self.placement, self.shape, target.shape()));
        Ok(())
    }

    /// Fills an image with the sums along z of the transformed volume. Each ray is followed through all of it.
    ///
    /// A border of one value counts as a background as thick as the texture is deep, so a volume
    /// of just that value gives a flat image. Any other border adds nothing.
    pub fn project(&self, transform: &Transform, image: &mut Volume<f32, impl Writable>) -> Result<()> {
        let shape = image.shape();
        ensure!(shape[0] == 1, Mismatch, "a projection is an image of depth 1, not {shape:?}");
        let as_deep = [self.shape()[0], shape[1], shape[2]];
        ensure!(
            !self.placement.is_stack || self.shape[0] == 1,
            Mismatch,
            "a stack of images cannot be projected"
        );
        let transform = transform.for_spacing(self.placement.assumed_spacing());
        let rays = transform.rays(self.shape(), as_deep)?;
        self.sampler.project(rays, image.voxels.target())?;
        if rays.samples_per_voxel > 1 {
            image.divide(f64::from(rays.samples_per_voxel))?;
        }
        image.voxels.set_placement(transform.placed(self.placement, self.shape, as_deep));
        Ok(())
    }

    /// [Projects](Self::project) it for each of the views into a slice of `images`, which become a stack.
    pub fn project_each(&self, views: &[Transform], images: &mut Volume<f32, impl Writable>) -> Result<()> {
        let (count, slices) = (views.len(), images.shape()[0]);
        ensure!(count == slices, Mismatch, "{count} views do not fill {slices} slices");
        let mut placement = self.placement;
        for (slice, view) in views.iter().enumerate() {
            stop_if_asked();
            let mut image = images.view_slice_mut(slice)?;
            self.project(view, &mut image)?;
            placement = image.placement();
        }
        images.set_placement(placement.with_stack(true));
        Ok(())
    }

    /// Sets each voxel of `target` to the sample at the (z, y, x) that `positions` holds for it. This serves any
    /// warp, such as unwrapping to polar coordinates.
    pub fn sample_at(
        &self,
        positions: &Volume<[f32; 3], impl Access>,
        target: &mut Volume<f32, impl Writable>,
    ) -> Result<()> {
        self.sampler.sample_at(positions.voxels.source(), target.voxels.target())
    }

    /// The texture as an argument of the next launch on `stream`. See [`Volume::kernel_view`].
    pub fn kernel_view(&self, stream: &Stream) -> Result<TextureRef> {
        self.sampler.for_kernel(stream)
    }
}

/// The transform for the voxels of a source, unless it would mix the images of a stack.
pub(super) fn in_voxels_of(
    transform: &Transform,
    placement: Placement,
    shape: [usize; 3],
) -> Result<Transform> {
    let keeps_images = transform.keeps_slices() && transform.matrix()[0][0] == 1.0;
    ensure!(
        !placement.is_stack || shape[0] == 1 || keeps_images,
        Mismatch,
        "the images of a stack cannot leave their plane"
    );
    Ok(transform.for_spacing(placement.assumed_spacing()))
}

pub(super) fn check_can_interpolate(
    source: &Volume<f32, impl Access>,
    interpolation: Interpolation,
) -> Result<()> {
    ensure!(
        interpolation != Interpolation::Cubic || source.statistics()?.sum.is_finite(),
        InvalidInput,
        "the volume holds NaN or infinite voxels, which cubic interpolation would spread; interpolate linearly"
    );
    Ok(())
}

/// The value outside a volume, if its border has one.
pub(in crate::volume) fn constant_around(source: &Volume<f32, impl Access>, border: Border) -> Result<f32> {
    Ok(match border {
        Border::Constant(value) => value as f32,
        Border::Background => source.background()? as f32,
        Border::EdgeMean => source.edge_mean()? as f32,
        Border::Edge | Border::Mirror => 0.0,
    })
}

impl fmt::Debug for Texture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Texture({:?}, {:?})", self.shape(), self.border)
    }
}
