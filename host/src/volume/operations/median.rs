//! The median filter.

use std::fmt;

use super::statistics;
use crate::error::ensure;
use crate::volume::access::sealed::TOKEN;
use crate::volume::engine::Storage;
use crate::volume::engine::neighbourhood::median;
use crate::volume::{Boxes, BoxesMut};
use crate::{Result, Stream};

/// Replaces each voxel with the median of the box around it. Beyond its faces the volume is
/// [mirrored](crate::volume::Border::Mirror), as in `scipy.ndimage.median_filter`. It keeps its scratch space between calls.
///
/// ```
/// use beadvox::volume::{MedianFilter, Volume};
///
/// let spiked = Volume::from_vec([1, 1, 4], vec![1f32, 99.0, 3.0, 4.0])?;
/// let mut clean = Volume::zeros(spiked.device(), spiked.shape())?;
/// MedianFilter::new(spiked.device(), [1; 3])?.apply(&spiked, &mut clean)?;
/// assert_eq!(clean.to_vec()?, [1.0, 3.0, 4.0, 4.0]);
/// # Ok::<(), beadvox::Error>(())
/// ```
pub struct MedianFilter {
    stream: Stream,
    radius: [usize; 3],
    padded: Option<Storage<f32>>,
}

impl MedianFilter {
    /// The most voxels in the box: enough for a radius of 15 in a volume, or of 90 in an image.
    pub const MAX_WINDOW_VOXELS: usize = 1 << 15;

    /// With a box that reaches `radius` voxels to either side along z, y and x.
    pub fn new(on: impl Into<Stream>, radius: [usize; 3]) -> Result<Self> {
        let voxels: f64 = radius.iter().map(|&radius| 2.0 * radius as f64 + 1.0).product();
        let most = Self::MAX_WINDOW_VOXELS;
        ensure!(
            voxels <= most as f64,
            LimitExceeded,
            "a median of radius {radius:?} takes more than {most} voxels"
        );
        Ok(Self { stream: on.into(), radius, padded: None })
    }

    /// Filters a volume, or each layer of a stack, into a target of its shape, which takes its spacing and origin.
    ///
    /// # Errors
    /// A voxel that is NaN or infinite is refused. To learn that, the call waits for one pass over the source.
    pub fn apply(&mut self, source: &impl Boxes<f32>, target: &mut impl BoxesMut<f32>) -> Result<()> {
        let (source, filtered) = (source.source(TOKEN), target.target(TOKEN).on(&self.stream)?);
        filtered.check_same_shape(&source)?;
        if self.radius[0] > 0 {
            source.check_may_mix_slices("a median along z")?;
        }
        let is_finite = statistics(source.source().numbers())?.iter().all(|summary| summary.sum.is_finite());
        ensure!(is_finite, InvalidInput, "the volume holds NaN or infinite voxels");
        // Along an axis of one voxel the mirror only repeats each value, which moves no median.
        let radius = std::array::from_fn(|axis| if source.shape[axis] == 1 { 0 } else { self.radius[axis] });
        median(source.source(), radius, filtered, &mut self.padded)?;
        target.place(TOKEN, source.placement);
        Ok(())
    }
}

impl fmt::Debug for MedianFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MedianFilter(radius {:?}, on {})", self.radius, self.stream.device())
    }
}
