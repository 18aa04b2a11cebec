//! Resampling by cropping or padding the spectrum.

use std::fmt;

use beadvox_gpu::volume::fourier::resize::ResizedSpectrum;

use crate::portable::gather;
use crate::volume::access::sealed::TOKEN;
use crate::volume::engine::fourier::Transformer;
use crate::volume::engine::{Source, Storage, Target};
use crate::volume::{Border, Boxes, BoxesMut, Complex32, Interpolation};
use crate::{Result, Stream};

/// Gives boxes another number of voxels over the same extent, by cropping or padding their spectra, as
/// `scipy.signal.resample` does along each axis. It keeps its plans and scratch space between calls.
///
/// The first voxel stays in place and the mean is kept. The boxes count as periodic.
///
/// ```
/// use beadvox::volume::{FourierResizer, Volume};
///
/// let fine = Volume::from_vec([1, 1, 4], vec![3f32, 2.0, 1.0, 2.0])?;
/// let mut coarse = Volume::zeros(fine.device(), [1, 1, 2])?;
/// FourierResizer::new(fine.device(), 1, fine.shape(), coarse.shape())?.apply(&fine, &mut coarse)?;
/// assert_eq!((coarse.to_vec()?, coarse.spacing()), (vec![3.0, 1.0], [1.0, 1.0, 2.0]));
/// # Ok::<(), beadvox::Error>(())
/// ```
pub struct FourierResizer {
    of_source: Transformer,
    of_target: Transformer,
    source_spectrum: Storage<Complex32>,
    target_spectrum: Storage<Complex32>,
}

impl FourierResizer {
    /// For `count` boxes at a time, from `source_shape` to `target_shape`.
    pub fn new(
        on: impl Into<Stream>,
        count: usize,
        source_shape: [usize; 3],
        target_shape: [usize; 3],
    ) -> Result<Self> {
        let of_source = Transformer::new(on.into(), count, source_shape)?;
        let of_target = Transformer::new(of_source.stream().clone(), count, target_shape)?;
        Ok(Self {
            source_spectrum: of_source.new_buffer(of_source.half_shape())?,
            target_spectrum: of_target.new_buffer(of_target.half_shape())?,
            of_source,
            of_target,
        })
    }

    /// Fills `target`, which takes the source's origin and the new spacing.
    ///
    /// # Errors
    /// A voxel that is NaN or infinite is refused, and the target stays as it was.
    pub fn apply(&mut self, source: &impl Boxes<f32>, target: &mut impl BoxesMut<f32>) -> Result<()> {
        self.resize(source.source(TOKEN), target.target(TOKEN))?;
        let (from, to) = (self.of_source.shape(), self.of_target.shape());
        let factors = std::array::from_fn(|axis| from[axis] as f64 / to[axis] as f64);
        target.place(TOKEN, source.source(TOKEN).placement.coarser_by(factors));
        Ok(())
    }

    fn resize(&mut self, source: Source<f32>, target: Target<f32>) -> Result<()> {
        self.of_source.forward_real(Some(source), self.source_spectrum.target())?;
        Transformer::check_finite(self.source_spectrum.source())?;
        let kernel = ResizedSpectrum {
            source_shape: self.of_source.shape().map(|length| length as u32),
            target_shape: self.of_target.shape().map(|length| length as u32),
            gain: self.of_source.inverse_scale() as f32,
        };
        gather(
            &kernel,
            self.source_spectrum.source(),
            Interpolation::Nearest,
            Border::Edge,
            self.target_spectrum.target(),
        )?;
        self.of_target.inverse_real(self.target_spectrum.target(), Some(target))
    }
}

impl fmt::Debug for FourierResizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FourierResizer(to {:?} from {})", self.of_target.shape(), self.of_source)
    }
}
