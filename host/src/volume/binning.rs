//! Averaging blocks of voxels.

use beadvox_gpu::volume::layout::Divisor;
use beadvox_gpu::volume::resize::BlockMean;

use super::access::sealed::Token;
use super::engine::generate::generate;
use super::{Boxes, BoxesMut};
use crate::Result;
use crate::error::ensure;

/// Replaces each block of voxels with its mean. Voxels beyond the last whole block are left out.
///
/// Unlike a [`FourierResizer`](super::FourierResizer) it does not ring at sharp edges, but it aliases.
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
        let (source, target) = (source.region(Token(())), target.region_mut(Token(())));
        let (needed, given) = (self.binned_shape(source.shape)?, target.shape);
        ensure!(
            needed == given,
            Mismatch,
            "binning {:?} gives {needed:?}, but the target is {given:?}",
            source.shape
        );
        target.check_same_layers(source)?;
        let function = BlockMean {
            source: source.rows(),
            target_depth: Divisor::new(given[0] as u64),
            source_depth: source.shape[0] as u32,
            block: self.block.map(|length| length as u32),
        };
        // SAFETY: every block of the target lies in the source, and the borrows keep the two apart.
        unsafe { generate(function, &[source], target) }?;
        target.spacing = std::array::from_fn(|axis| source.spacing[axis] * self.block[axis] as f64);
        target.origin = source.position_of(self.block.map(|length| (length - 1) as f64 / 2.0));
        Ok(())
    }
}
