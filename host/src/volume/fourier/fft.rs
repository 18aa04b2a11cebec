//! Reusable Fourier transforms.

use std::fmt;

use beadvox_gpu::volume::fourier::filter::Part;
use beadvox_gpu::volume::voxelwise::arithmetic::Operation;

use super::faces::{crop, mirrored};
use super::{Faces, Filter};
use crate::volume::access::sealed::TOKEN;
use crate::volume::engine::arithmetic::{Second, compute, formula};
use crate::volume::engine::fourier::{Transformer, fast_length};
use crate::volume::engine::{Layout, Source, Storage, Target, copy};
use crate::volume::{Boxes, BoxesMut, Complex32};
use crate::{Result, Stream};

/// Fourier transforms of one shape, by cuFFT on a GPU and rustfft on the CPU. It keeps its plans and scratch
/// space between calls.
///
/// The conventions are numpy's: the forward transform is unscaled, the inverse divides by the number of voxels,
/// and frequency zero comes first. Any size works; those with prime factors up to 7 are fastest. A spectrum keeps
/// the placement of its volume.
///
/// ```
/// use beadvox::volume::{Fft, Filter, Volume};
///
/// let volume = Volume::from_vec([1, 2, 3], vec![1f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
/// let mut fft = Fft::new(volume.device(), volume.shape())?;
/// let mut spectrum = Volume::zeros_packed(volume.device(), fft.half_shape())?;
/// fft.forward_real(&volume, &mut spectrum)?;
/// assert_eq!(spectrum.to_vec()?[0].re, 21.0);
///
/// let mut smooth = Volume::zeros(volume.device(), volume.shape())?;
/// fft.filter(&volume, &Filter::low_pass(1.5), &mut smooth)?;
/// # Ok::<(), beadvox::Error>(())
/// ```
pub struct Fft {
    transformer: Transformer,
    /// For half spectra and for whole ones.
    scratch: [Option<Storage<Complex32>>; 2],
    faces: Faces,
    /// For the last boxes that had margins, or were only some of a batch.
    other: Option<Box<Self>>,
}

/// In voxels. A gain that is cut off at the Nyquist frequency rings for a while, however short the filter's own reach.
const LEAST_MARGIN: usize = 32;

/// Without a source, it scales the target.
fn scale(source: Option<Source<Complex32>>, target: Target<Complex32>, factor: f64) -> Result<()> {
    let source = source.map(|source| source.parts().numbers());
    compute(target.parts().numbers(), source, Second::Constant([factor, 0.0]), formula(Operation::Multiply))
}

/// The packed buffer of a shape, which is allocated when it is first needed.
fn packed<'a>(
    kept: &'a mut [Option<Storage<Complex32>>; 2],
    transformer: &Transformer,
    shape: [usize; 3],
) -> Result<Target<'a, Complex32>> {
    Ok(match &mut kept[usize::from(shape != transformer.half_shape())] {
        Some(scratch) => scratch.target(),
        empty => empty.insert(transformer.new_buffer(shape)?).target(),
    })
}

impl Fft {
    /// Transforms of one volume, or of one image if the depth is 1.
    pub fn new(on: impl Into<Stream>, shape: [usize; 3]) -> Result<Self> {
        Self::batched(on, 1, shape)
    }

    /// Transforms of `count` boxes at once: the layers of a stack, or boxes that follow each other along z in a
    /// volume. With a depth of 1 this transforms a volume slice by slice.
    pub fn batched(on: impl Into<Stream>, count: usize, shape: [usize; 3]) -> Result<Self> {
        Ok(Self {
            transformer: Transformer::new(on.into(), count, shape)?,
            scratch: [None, None],
            faces: Faces::default(),
            other: None,
        })
    }

    /// What [`filter`](Self::filter) takes to lie beyond the faces.
    #[must_use]
    pub fn with_faces(self, faces: Faces) -> Self {
        Self { faces, ..self }
    }

    /// The shape of a real box's spectrum, which holds the frequencies 0 to ⌊n/2⌋ along x.
    pub fn half_shape(&self) -> [usize; 3] {
        self.transformer.half_shape()
    }

    /// `numpy.fft.fftn`, in place.
    pub fn forward(&mut self, data: &mut impl BoxesMut<Complex32>) -> Result<()> {
        self.complex(data.target(TOKEN), false)
    }

    /// `numpy.fft.ifftn`, in place.
    pub fn inverse(&mut self, data: &mut impl BoxesMut<Complex32>) -> Result<()> {
        self.complex(data.target(TOKEN), true)
    }

    fn complex(&mut self, data: Target<Complex32>, inverse: bool) -> Result<()> {
        let Self { transformer, scratch, .. } = self;
        let mut data = transformer.adopt(data, transformer.shape())?;
        if Transformer::takes_directly(&data) {
            transformer.complex(data.target(), inverse)?;
            return if inverse { scale(None, data, transformer.inverse_scale()) } else { Ok(()) };
        }
        let mut packed = packed(scratch, transformer, data.shape)?;
        copy(data.source(), packed.target())?;
        transformer.complex(packed.target(), inverse)?;
        if inverse {
            scale(Some(packed.source()), data, transformer.inverse_scale())
        } else {
            copy(packed.source(), data)
        }
    }

    /// `numpy.fft.rfftn`, into a spectrum of the [half shape](Self::half_shape).
    pub fn forward_real(
        &mut self,
        source: &impl Boxes<f32>,
        spectrum: &mut impl BoxesMut<Complex32>,
    ) -> Result<()> {
        let Self { transformer, scratch, .. } = self;
        let target = transformer.adopt(spectrum.target(TOKEN), transformer.half_shape())?;
        if Transformer::takes_directly(&target) {
            transformer.forward_real(Some(source.source(TOKEN)), target)?;
        } else {
            let mut packed = packed(scratch, transformer, target.shape)?;
            transformer.forward_real(Some(source.source(TOKEN)), packed.target())?;
            copy(packed.source(), target)?;
        }
        spectrum.place(TOKEN, source.source(TOKEN).placement);
        Ok(())
    }

    /// `numpy.fft.irfftn`. The spectrum must be that of a real volume, and stays as it is.
    pub fn inverse_real(
        &mut self,
        spectrum: &impl Boxes<Complex32>,
        target: &mut impl BoxesMut<f32>,
    ) -> Result<()> {
        let Self { transformer, scratch, .. } = self;
        let spectrum = transformer.adopt(spectrum.source(TOKEN), transformer.half_shape())?;
        let mut packed = packed(scratch, transformer, spectrum.shape)?;
        scale(Some(spectrum.source()), packed.target(), transformer.inverse_scale())?;
        transformer.inverse_real(packed, Some(target.target(TOKEN)))?;
        target.place(TOKEN, spectrum.placement);
        Ok(())
    }

    /// Multiplies the spectrum of `source` by a filter, for the source's spacing, and gives `target` the real
    /// part of the result. [Faces](Faces) that differ are kept apart.
    ///
    /// # Errors
    /// A voxel that is NaN or infinite is refused, and the target stays as it was. To learn that, the call waits
    /// for the forward transform.
    pub fn filter(
        &mut self,
        source: &impl Boxes<f32>,
        filter: &Filter,
        target: &mut impl BoxesMut<f32>,
    ) -> Result<()> {
        let shape = self.transformer.shape();
        let source = self.transformer.adopt(source.source(TOKEN), shape)?;
        source.check_may_mix_slices("a Fourier filter")?;
        let (placement, spacing) = (source.placement, source.placement.assumed_spacing());
        let filter = filter.fitted(shape, spacing)?;
        let (faces, filtered) = (self.faces, self.transformer.adopt(target.target(TOKEN), shape)?);
        let margins = spacing.map(|step| ((filter.reach() / step).ceil() as usize).max(LEAST_MARGIN));
        faces.for_each_group(margins, source, filtered, |margins, source, target| {
            if margins == [0; 3] {
                return self.suited_to(&source)?.filter_periodic(source, &filter, spacing, target);
            }
            // With its whole mirror image a box is periodic, so more would not help.
            let padded_shape = std::array::from_fn(|axis| match (shape[axis], margins[axis]) {
                (length, margin) if margin == 0 || faces != Faces::Auto => {
                    length.saturating_add(margin.saturating_mul(2))
                }
                (length, margin) => fast_length(length + 2 * margin.min(length)).min(2 * length),
            });
            let (padded, start) = mirrored(source, padded_shape)?;
            let mut filtered = Storage::zeros_packed(padded.stream.clone(), padded.layers, padded_shape)?;
            self.suited_to(&padded)?.filter_periodic(padded.source(), &filter, spacing, filtered.target())?;
            crop(filtered.source(), start, target)
        })?;
        target.place(TOKEN, placement);
        Ok(())
    }

    /// Itself, or another for these boxes.
    fn suited_to(&mut self, boxes: &Layout) -> Result<&mut Self> {
        if self.transformer.takes(boxes) {
            return Ok(self);
        }
        let other = match self.other.take().filter(|other| other.transformer.takes(boxes)) {
            Some(other) => other,
            None => Box::new(Self::batched(boxes.stream.clone(), boxes.layers, boxes.shape)?),
        };
        Ok(self.other.insert(other))
    }

    fn filter_periodic(
        &mut self,
        source: Source<f32>,
        filter: &Filter,
        spacing: [f64; 3],
        target: Target<f32>,
    ) -> Result<()> {
        let Self { transformer, scratch, .. } = self;
        let response =
            filter.response(transformer.shape(), spacing, Part::Even, transformer.inverse_scale())?;
        let spectrum = packed(scratch, transformer, transformer.half_shape())?;
        transformer.filter(source, response, spectrum, target)
    }
}

impl fmt::Debug for Fft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Fft({})", self.transformer)
    }
}
