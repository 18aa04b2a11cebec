//! Reusable Fourier transforms.

use std::fmt;

use beadvox_gpu::volume::fourier::filter::Part;
use beadvox_gpu::volume::voxelwise::arithmetic::Operation;

use super::Filter;
use crate::volume::access::sealed::TOKEN;
use crate::volume::engine::arithmetic::{Second, compute, formula};
use crate::volume::engine::fourier::Transformer;
use crate::volume::engine::{Source, Storage, Target, copy};
use crate::volume::{Boxes, BoxesMut, Complex32};
use crate::{Result, Stream};

/// Fourier transforms of one shape, by cuFFT on a GPU and rustfft on the CPU. It keeps its plans and scratch
/// space between calls.
///
/// The conventions are numpy's: the forward transform is unscaled, the inverse divides by the number of voxels,
/// and frequency zero comes first. Any size works; those with prime factors up to 7 are fastest. A spectrum keeps
/// the spacing and origin of its volume.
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
}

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
        Ok(Self { transformer: Transformer::new(on.into(), count, shape)?, scratch: [None, None] })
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
        let Self { transformer, scratch } = self;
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
        let Self { transformer, scratch } = self;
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
        let Self { transformer, scratch } = self;
        let spectrum = transformer.adopt(spectrum.source(TOKEN), transformer.half_shape())?;
        let mut packed = packed(scratch, transformer, spectrum.shape)?;
        scale(Some(spectrum.source()), packed.target(), transformer.inverse_scale())?;
        transformer.inverse_real(packed, Some(target.target(TOKEN)))?;
        target.place(TOKEN, spectrum.placement);
        Ok(())
    }

    /// Multiplies the spectrum of `source` by a filter, for the source's spacing, and gives `target` the real
    /// part of the result. The volume counts as periodic, so pad it first if its faces differ.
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
        let (Self { transformer, scratch }, source) = (self, source.source(TOKEN));
        let placement = source.placement;
        let response = filter.response(
            transformer.shape(),
            placement.spacing,
            Part::Even,
            transformer.inverse_scale(),
        )?;
        let spectrum = packed(scratch, transformer, transformer.half_shape())?;
        transformer.filter(source, response, spectrum, target.target(TOKEN))?;
        target.place(TOKEN, placement);
        Ok(())
    }
}

impl fmt::Debug for Fft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Fft({})", self.transformer)
    }
}
