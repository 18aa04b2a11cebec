//! Reusable Fourier transforms.

use std::fmt;

use beadvox_gpu::volume::filter::Part;
use beadvox_gpu::volume::formula::Operation;

use super::{Filter, Transformer};
use crate::volume::access::sealed::Token;
use crate::volume::engine::map::{Second, formula, map};
use crate::volume::region::Region;
use crate::volume::transfer::copy;
use crate::volume::{Boxes, BoxesMut, Complex32, VoxelType};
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
    scratch: [Option<Region>; 2],
}

fn scale(source: &Region, target: &Region, factor: f64) -> Result<()> {
    let (source, target) = (source.as_units(4), target.as_units(4));
    let factor = Second::Constant([factor, 0.0]);
    map((&target, VoxelType::F32), (&source, VoxelType::F32), factor, formula(Operation::Multiply))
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

    fn scratch(&mut self, shape: [usize; 3]) -> Result<Region> {
        Ok(match &mut self.scratch[usize::from(shape != self.transformer.half_shape())] {
            Some(scratch) => scratch.clone(),
            empty => empty.insert(self.transformer.new_buffer(shape)?).clone(),
        })
    }

    /// `numpy.fft.fftn`, in place.
    pub fn forward(&mut self, data: &mut impl BoxesMut<Complex32>) -> Result<()> {
        self.complex(data.region_mut(Token(())), false)
    }

    /// `numpy.fft.ifftn`, in place.
    pub fn inverse(&mut self, data: &mut impl BoxesMut<Complex32>) -> Result<()> {
        self.complex(data.region_mut(Token(())), true)
    }

    fn complex(&mut self, data: &Region, inverse: bool) -> Result<()> {
        let data = self.transformer.adopt(data, self.transformer.shape)?;
        let direct = Transformer::takes_directly(&data);
        let packed = if direct { data.clone() } else { self.scratch(data.shape)? };
        if !direct {
            copy(&data, &packed)?;
        }
        self.transformer.complex(&packed, inverse)?;
        match (inverse, direct) {
            (true, _) => scale(&packed, &data, self.transformer.inverse_scale()),
            (false, false) => copy(&packed, &data),
            (false, true) => Ok(()),
        }
    }

    /// `numpy.fft.rfftn`, into a spectrum of the [half shape](Self::half_shape).
    pub fn forward_real(
        &mut self,
        source: &impl Boxes<f32>,
        spectrum: &mut impl BoxesMut<Complex32>,
    ) -> Result<()> {
        let (source, target) = (source.region(Token(())), spectrum.region_mut(Token(())));
        let real = self.transformer.adopt(source, self.transformer.shape)?;
        let spectrum = self.transformer.adopt(target, self.half_shape())?;
        target.copy_placement(source);
        if Transformer::takes_directly(&spectrum) {
            return self.transformer.forward_real(&real, &spectrum);
        }
        let packed = self.scratch(spectrum.shape)?;
        self.transformer.forward_real(&real, &packed)?;
        copy(&packed, &spectrum)
    }

    /// `numpy.fft.irfftn`. The spectrum must be that of a real volume, and stays as it is.
    pub fn inverse_real(
        &mut self,
        spectrum: &impl Boxes<Complex32>,
        target: &mut impl BoxesMut<f32>,
    ) -> Result<()> {
        let (source, target) = (spectrum.region(Token(())), target.region_mut(Token(())));
        let spectrum = self.transformer.adopt(source, self.half_shape())?;
        let real = self.transformer.adopt(target, self.transformer.shape)?;
        let packed = self.scratch(spectrum.shape)?;
        target.copy_placement(source);
        scale(&spectrum, &packed, self.transformer.inverse_scale())?;
        self.transformer.inverse_real(&packed, &real)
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
        self.filter_region(source.region(Token(())), filter, target.region_mut(Token(())))
    }

    fn filter_region(&mut self, source: &Region, filter: &Filter, target: &mut Region) -> Result<()> {
        let (shape, gain) = (self.transformer.shape, self.transformer.inverse_scale());
        let (from, to) = (self.transformer.adopt(source, shape)?, self.transformer.adopt(target, shape)?);
        let response = filter.response(shape, source.spacing, Part::Even, gain)?;
        let spectrum = self.scratch(self.half_shape())?;
        self.transformer.filter(&from, response, &spectrum, &to)?;
        target.copy_placement(source);
        Ok(())
    }
}

impl fmt::Debug for Fft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Transformer { batch, shape, stream, .. } = &self.transformer;
        write!(f, "Fft({batch} × {shape:?}, on {})", stream.device())
    }
}
