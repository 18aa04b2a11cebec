//! Resampling by cropping or padding the spectrum.

use std::array::from_fn;
use std::fmt;

use beadvox_gpu::volume::fourier::resize::ResizedSpectrum;

use super::Faces;
use super::faces::{crop, mirrored};
use crate::portable::gather;
use crate::volume::access::sealed::TOKEN;
use crate::volume::engine::fourier::{Transformer, fast_length};
use crate::volume::engine::{Layout, Source, Storage, Target};
use crate::volume::placement::first_resized_voxel;
use crate::volume::{Border, Boxes, BoxesMut, Complex32, Interpolation};
use crate::{Result, Stream};

/// Gives boxes another number of voxels over the same extent, by cropping or padding their spectra, as
/// `scipy.signal.resample` does along each axis. It keeps its plans and scratch space between calls.
///
/// The centre voxel n/2 stays in place, and so does the first if both lengths are even. [Faces](Faces) that differ are kept
/// apart.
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
    faces: Faces,
    /// For the last boxes that had margins, or were only some of a batch.
    other: Option<Box<Self>>,
}

/// The margin, in voxels of the coarser grid. Over that, the ringing of a step falls to 0.3% of its height.
const MARGIN: usize = 32;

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
            faces: Faces::default(),
            other: None,
        })
    }

    /// What it takes to lie beyond the faces. A margin is widened until it holds whole voxels of both grids.
    #[must_use]
    pub fn with_faces(self, faces: Faces) -> Self {
        Self { faces, ..self }
    }

    /// Fills `target`, which takes the source's placement, [resized](crate::volume::Placement::resized).
    ///
    /// # Errors
    /// A voxel that is NaN or infinite is refused, and the target stays as it was.
    pub fn apply(&mut self, source: &impl Boxes<f32>, target: &mut impl BoxesMut<f32>) -> Result<()> {
        let (from, to) = (self.of_source.shape(), self.of_target.shape());
        let source = self.of_source.adopt(source.source(TOKEN), from)?;
        if from[0] != to[0] {
            source.check_may_mix_slices("resizing along z")?;
        }
        let (placement, resized) = (source.placement, self.of_target.adopt(target.target(TOKEN), to)?);
        let first: [f64; 3] = from_fn(|axis| first_resized_voxel(from[axis], to[axis]));
        let margins =
            from_fn(|axis| if from[axis] == to[axis] { 0 } else { MARGIN * from[axis].div_ceil(to[axis]) });
        self.faces.for_each_group(margins, source, resized, |margins, source, target| {
            if margins == [0; 3] {
                return self.suited_to(&source, to)?.resize(source, first, target);
            }
            let lengths: [_; 3] = from_fn(|axis| padded_lengths(from[axis], to[axis], margins[axis]));
            let (padded, start) = mirrored(source, lengths.map(|[from, _]| from))?;
            let mut resized =
                Storage::zeros_packed(padded.stream.clone(), padded.layers, lengths.map(|[_, to]| to))?;
            let new_start: [usize; 3] = from_fn(|axis| start[axis] * to[axis] / from[axis]);
            let first =
                from_fn(|axis| first[axis] + (start[axis] * to[axis] % from[axis]) as f64 / to[axis] as f64);
            self.suited_to(&padded, resized.shape)?.resize(padded.source(), first, resized.target())?;
            crop(resized.source(), new_start, target)
        })?;
        target.place(TOKEN, placement.resized(from, to));
        Ok(())
    }

    /// Itself, or another for these boxes.
    fn suited_to(&mut self, boxes: &Layout, shape: [usize; 3]) -> Result<&mut Self> {
        let suits = |resizer: &Self| resizer.of_source.takes(boxes) && resizer.of_target.shape() == shape;
        if suits(self) {
            return Ok(self);
        }
        let other = match self.other.take().filter(|other| suits(other)) {
            Some(other) => other,
            None => Box::new(Self::new(boxes.stream.clone(), boxes.layers, boxes.shape, shape)?),
        };
        Ok(self.other.insert(other))
    }

    /// For periodic boxes. The target's first voxel lies at `first` in the source.
    fn resize(&mut self, source: Source<f32>, first: [f64; 3], target: Target<f32>) -> Result<()> {
        self.of_source.forward_real(Some(source), self.source_spectrum.target())?;
        Transformer::check_finite(self.source_spectrum.source())?;
        let kernel = ResizedSpectrum {
            source_shape: self.of_source.shape().map(|length| length as u32),
            target_shape: self.of_target.shape().map(|length| length as u32),
            gain: self.of_source.inverse_scale() as f32,
            offset_turns: from_fn(|axis| (first[axis] / self.of_source.shape()[axis] as f64) as f32),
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

/// Two lengths in the ratio of `from` and `to`, of which the first has room for the margin or for the whole mirror image.
fn padded_lengths(from: usize, to: usize, margin: usize) -> [usize; 2] {
    let (mut parts, mut rest) = (from, to);
    while rest > 0 {
        (parts, rest) = (rest, parts % rest);
    }
    let wanted = (from + 2 * margin.min(from)).div_ceil(from / parts);
    let padded_parts = if margin == 0 { parts } else { fast_length(wanted).min(2 * parts) };
    [from / parts * padded_parts, to / parts * padded_parts]
}

impl fmt::Debug for FourierResizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FourierResizer(to {:?} from {})", self.of_target.shape(), self.of_source)
    }
}
