//! Padding, cropping and the shifts that centre a spectrum.

use beadvox_gpu::volume::remap::Extension;
use beadvox_gpu::volume::sampling::texture::Bounds;

use crate::Result;
use crate::error::ensure;
use crate::volume::access::sealed::TOKEN;
use crate::volume::engine::remap::{extend, roll};
use crate::volume::engine::{AnyNumber, Array, Lent, Source, Target, checked_voxel_count};
use crate::volume::placement::Placement;
use crate::volume::{Access, Boxes, BoxesMut, Scalar, Volume, VolumeView, Voxel, Writable};

/// What lies outside a volume.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Border {
    /// The median of the volume's faces, which is the solvent of a map and the air of a CT scan. It starts half a voxel
    /// beyond the outer voxels. A volume that is all one value has none, and gets 0. For real volumes only.
    #[default]
    Background,
    /// This value, rounded to the voxel type.
    Constant(f64),
    /// The volume's [edge mean](Volume::edge_mean). For real volumes only.
    EdgeMean,
    /// The nearest voxel: `a a | a b c`.
    Edge,
    /// The mirror image, with the edge repeated: `b a | a b c`. This is numpy's `symmetric`.
    Mirror,
}

impl Border {
    pub(in crate::volume) fn extension(self) -> Extension {
        match self {
            Self::Background | Self::Constant(_) | Self::EdgeMean => Extension::Constant,
            Self::Edge => Extension::Edge,
            Self::Mirror => Extension::Mirror,
        }
    }

    /// Those of a box, for sampling. The constant is this border's, if it has one.
    pub(in crate::volume) fn bounds(self, shape: [usize; 3], constant: f32) -> Bounds {
        let start = if self == Self::Background { -0.5 } else { 0.0 };
        Bounds { lengths: shape.map(|length| length as f32), extension: self.extension(), constant, start }
    }
}

/// Margins around a volume, and what fills them. They may be wider than the volume.
///
/// ```
/// use beadvox::volume::{Border, Padding, Volume};
///
/// let padding = Padding::new([0, 0, 2], [0, 0, 1], Border::Mirror);
/// let padded = Volume::from_vec([1, 1, 3], vec![1u8, 2, 3])?.padded(&padding)?;
/// assert_eq!(padded.to_vec()?, [2, 1, 1, 2, 3, 3]);
/// assert_eq!(padded.cropped(&padding)?.to_vec()?, [1, 2, 3]);
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Padding {
    pub(in crate::volume) before: [usize; 3],
    after: [usize; 3],
    pub(in crate::volume) border: Border,
    /// Dropped at the top and at the bottom before the margins are added.
    cut_rows: usize,
}

impl Padding {
    /// Margins before and after each axis, in voxels.
    pub fn new(before: [usize; 3], after: [usize; 3], border: Border) -> Self {
        Self { before, after, border, cut_rows: 0 }
    }

    /// The same margin on all six sides.
    pub fn uniform(margin: usize, border: Border) -> Self {
        Self::new([margin; 3], [margin; 3], border)
    }

    /// From `shape` to the larger `padded_shape`, so that the [centre voxel](crate::volume::Centre::Voxel) stays that.
    pub fn centred(shape: [usize; 3], padded_shape: [usize; 3], border: Border) -> Result<Self> {
        let grows = (0..3).all(|axis| shape[axis] <= padded_shape[axis]);
        ensure!(grows, InvalidSetting, "cannot pad the shape {shape:?} to the smaller {padded_shape:?}");
        let before = std::array::from_fn(|axis| padded_shape[axis] / 2 - shape[axis] / 2);
        Ok(Self::new(
            before,
            std::array::from_fn(|axis| padded_shape[axis] - shape[axis] - before[axis]),
            border,
        ))
    }

    /// As CONRAD builds a volume from an image stack: `cuty` rows are dropped at the top and at the bottom, and
    /// the rest is mirrored by `mirror` on all sides, or by one less after the last slice if `uneven` is set.
    pub fn conrad(mirror: usize, cuty: usize, uneven: bool) -> Result<Self> {
        ensure!(mirror > 0 || !uneven, InvalidSetting, "`uneven` shortens a margin, so `mirror` cannot be 0");
        let after = [mirror - usize::from(uneven), mirror, mirror];
        Ok(Self { cut_rows: cuty, ..Self::new([mirror; 3], after, Border::Mirror) })
    }

    /// The shape that padding gives to a volume of `shape`.
    pub fn padded_shape(&self, mut shape: [usize; 3]) -> Result<[usize; 3]> {
        let (cut, height) = (self.cut_rows, shape[1]);
        checked_voxel_count(1, shape)?;
        ensure!(cut < height.div_ceil(2), InvalidSetting, "cannot cut {cut} rows from both ends of {height}");
        shape[1] -= 2 * cut;
        let padded = std::array::from_fn(|axis| {
            shape[axis].saturating_add(self.before[axis]).saturating_add(self.after[axis])
        });
        checked_voxel_count(1, padded).map(|_| padded)
    }

    /// Where the first voxel of the original lies in the padded volume.
    pub(in crate::volume) fn crop_start(&self) -> Result<[usize; 3]> {
        let ([z, y, x], cut) = (self.before, self.cut_rows);
        ensure!(cut <= y, InvalidSetting, "a margin of {y} cannot give back {cut} rows that were cut");
        Ok([z, y - cut, x])
    }

    /// The rows of each layer that are not cut.
    pub(in crate::volume) fn kept<T, A: Lent>(&self, source: Array<T, A>) -> Result<Array<T, A>> {
        let height = source.shape[1];
        source.rows_from(self.cut_rows, height - 2 * self.cut_rows)
    }

    /// Pads a volume, or each layer of a stack, into a target of the [padded shape](Self::padded_shape).
    pub fn apply<T: Scalar>(&self, source: &impl Boxes<T>, target: &mut impl BoxesMut<T>) -> Result<()> {
        let placement = self.pad(source.source(TOKEN).numbers(), target.target(TOKEN).numbers())?;
        target.place(TOKEN, placement);
        Ok(())
    }

    fn pad(&self, source: Source<AnyNumber>, target: Target<AnyNumber>) -> Result<Placement> {
        let (needed, given) = (self.padded_shape(source.shape)?, target.shape);
        ensure!(
            needed == given,
            Mismatch,
            "padding {:?} gives {needed:?}, but the target is {given:?}",
            source.shape
        );
        let (kept, offset) = (self.kept(source)?, self.before.map(|margin| -(margin as isize)));
        let placement = kept.placement.starting_at(offset.map(|offset| offset as f64));
        extend(kept, target, offset, self.border).map(|()| placement)
    }
}

impl<T: Scalar, A: Access> Volume<T, A> {
    /// A padded copy. [`Padding::apply`] writes into a volume that exists.
    pub fn padded(&self, padding: &Padding) -> Result<Volume<T>> {
        let mut padded = Volume::zeros(self.stream(), padding.padded_shape(self.shape())?)?;
        padding.apply(self, &mut padded)?;
        Ok(padded)
    }
}

impl<T: Voxel, A: Access> Volume<T, A> {
    /// The part of a padded volume where the original was, without a copy. Rows that were cut come back as
    /// margin.
    pub fn cropped(&self, padding: &Padding) -> Result<VolumeView<'_, T>> {
        let (start, mut shape) = (padding.crop_start()?, self.shape());
        shape[1] = shape[1].saturating_add(padding.cut_rows.saturating_mul(2));
        let inner = |axis: usize| {
            shape[axis].saturating_sub(padding.before[axis]).saturating_sub(padding.after[axis])
        };
        let inner = std::array::from_fn(inner);
        ensure!(!inner.contains(&0), Mismatch, "the margins leave nothing of the shape {:?}", self.shape());
        self.view_box(start, inner)
    }
}

impl<T: Voxel, A: Writable> Volume<T, A> {
    fn roll_from(&mut self, source: Source<T>, offset: impl Fn(usize) -> usize) -> Result<()> {
        self.voxels.check_same_shape(&source)?;
        let offset = source.shape.map(|length| offset(length) as isize);
        roll(source.source(), self.voxels.target(), offset)?;
        self.voxels.set_placement(source.placement);
        Ok(())
    }

    /// Copies `source` with its first voxel moved to the centre, as `numpy.fft.fftshift` does.
    pub fn fft_shift_from(&mut self, source: &Volume<T, impl Access>) -> Result<()> {
        self.roll_from(source.voxels.source(), |length| length.div_ceil(2))
    }

    /// Undoes [`fft_shift_from`](Self::fft_shift_from), as `numpy.fft.ifftshift` does.
    pub fn inverse_fft_shift_from(&mut self, source: &Volume<T, impl Access>) -> Result<()> {
        self.roll_from(source.voxels.source(), |length| length / 2)
    }
}
