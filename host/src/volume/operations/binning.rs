//! Averaging blocks of voxels.

use crate::Result;
use crate::error::ensure;
use crate::volume::access::sealed::TOKEN;
use crate::volume::engine::neighbourhood::block_means;
use crate::volume::{Boxes, BoxesMut};

/// Replaces each block of voxels with its mean. Voxels beyond the last whole block are left out.
///
/// Unlike a [`FourierResizer`](crate::volume::FourierResizer) it does not ring at sharp edges, but it aliases.
///
/// ```
/// use beadvox::volume::{Binning, Volume};
///
/// let (fine, binning) = (Volume::from_vec([1, 1, 5], vec![1f32, 3.0, 5.0, 7.0, 9.0])?, Binning::new([1, 1, 2]));
/// let mut coarse = Volume::zeros(fine.device(), binning.binned_shape(fine.shape())?)?;
/// binning.apply(&fine, &mut coarse)?;
/// assert_eq!((coarse.to_vec()?, coarse.origin()), (vec![2.0, 6.0], [0.0, 0.0, 0.5]));
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binning {
    block: [usize; 3],
}

impl Binning {
    /// With blocks of this shape.
    pub fn new(block: [usize; 3]) -> Self {
        Self { block }
    }

    /// The number of whole blocks in `shape`.
    pub fn binned_shape(&self, shape: [usize; 3]) -> Result<[usize; 3]> {
        let block = self.block;
        let fits = (0..3).all(|axis| (1..=shape[axis]).contains(&block[axis]));
        ensure!(fits, InvalidSetting, "the shape {shape:?} holds no block of {block:?}");
        Ok(std::array::from_fn(|axis| shape[axis] / block[axis]))
    }

    /// Bins a volume, or each layer of a stack, into a target of the [binned shape](Self::binned_shape). Its
    /// origin becomes the middle of the first block.
    pub fn apply(&self, source: &impl Boxes<f32>, target: &mut impl BoxesMut<f32>) -> Result<()> {
        let (source, binned) = (source.source(TOKEN), target.target(TOKEN));
        let (needed, given) = (self.binned_shape(source.shape)?, binned.shape);
        ensure!(
            needed == given,
            Mismatch,
            "binning {:?} gives {needed:?}, but the target is {given:?}",
            source.shape
        );
        if self.block[0] > 1 {
            source.check_may_mix_slices("binning along z")?;
        }
        let middle = source.placement.starting_at(self.block.map(|length| (length - 1) as f64 / 2.0));
        block_means(source, self.block, binned)?;
        target.place(TOKEN, middle.coarser_by(self.block.map(|length| length as f64)));
        Ok(())
    }
}
