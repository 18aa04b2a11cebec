//! Unscaled transforms of arrays, by cuFFT or on the CPU.

use beadvox_gpu::volume::fourier::filter::{ApplyGains, Response};

use super::cpu::CpuPlans;
use crate::device::{Buffer, FftPlan};
use crate::driver::{FftKind, FftLayout};
use crate::error::ensure;
use crate::volume::Complex32;
use crate::volume::engine::portable::{InPlace, map};
use crate::volume::engine::remap::fill_layout;
use crate::volume::engine::storage::copy_layouts;
use crate::volume::engine::{Array, Layout, Lent, Source, Storage, Target, checked_voxel_count};
use crate::{Result, Stream};

/// The least length from `length` on that has no prime factor above 7.
pub fn fast_complex_length(length: usize) -> usize {
    let is_smooth = |mut rest: usize| {
        for factor in [2, 3, 5, 7] {
            while rest.is_multiple_of(factor) {
                rest /= factor;
            }
        }
        rest == 1
    };
    (length.max(1)..).find(|&length| is_smooth(length)).unwrap_or(length)
}

/// Likewise for real rows, whose length must also be even unless it is 1.
pub fn fast_length(length: usize) -> usize {
    if length == 1 { 1 } else { 2 * fast_complex_length(length.div_ceil(2)) }
}

pub(super) fn check_sums(are_finite: bool) -> Result<()> {
    ensure!(are_finite, InvalidInput, "the volume holds NaN or infinite voxels, or its sum exceeds an f32");
    Ok(())
}

/// The axes along which a plan transforms.
#[derive(Clone, Copy, PartialEq)]
pub enum Axes {
    All,
    /// y and x.
    InPlane,
}

/// Transforms `batch` boxes of `shape`. A spectrum must be one that it [takes directly](Self::takes_directly).
pub struct Transformer {
    stream: Stream,
    shape: [usize; 3],
    batch: usize,
    cpu: Option<CpuPlans>,
    /// Made when first needed.
    gpu: Vec<((FftKind, Axes), FftPlan)>,
    work: Option<Buffer>,
}

impl Transformer {
    pub fn new(stream: Stream, batch: usize, shape: [usize; 3]) -> Result<Self> {
        checked_voxel_count(batch, shape)?;
        let cpu = (!stream.device().is_gpu()).then(|| CpuPlans::new(stream.device(), shape));
        Ok(Self { stream, shape, batch, cpu, gpu: Vec::new(), work: None })
    }

    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// Whether these are its boxes, each in a layer.
    pub fn takes(&self, boxes: &Layout) -> bool {
        (boxes.layers, boxes.shape) == (self.batch, self.shape)
    }

    /// The shape of a real box's spectrum.
    pub fn half_shape(&self) -> [usize; 3] {
        [self.shape[0], self.shape[1], self.shape[2] / 2 + 1]
    }

    /// Packed complex values, `shape` for each box.
    pub fn new_buffer(&self, shape: [usize; 3]) -> Result<Storage<Complex32>> {
        Storage::zeros_packed(self.stream.clone(), self.batch, shape)
    }

    /// A caller's boxes as this transformer's, if they are `batch` boxes of `shape` along z.
    pub fn adopt<T, A: Lent>(&self, boxes: Array<T, A>, shape: [usize; 3]) -> Result<Array<T, A>> {
        let (batch, layers) = (self.batch, boxes.layers);
        ensure!(
            boxes.shape[1..] == shape[1..]
                && boxes.slice_count() == batch * shape[0]
                && boxes.shape[0].is_multiple_of(shape[0]),
            Mismatch,
            "the plan takes {batch} × {shape:?}, not {layers} × {:?}",
            boxes.shape
        );
        boxes.on(&self.stream)?.in_layers(batch)
    }

    fn adopt_spectrum<'a>(
        &self,
        spectrum: Target<'a, Complex32>,
        shape: [usize; 3],
    ) -> Result<Target<'a, Complex32>> {
        assert!(Self::takes_directly(&spectrum), "a spectrum with gaps must be copied first");
        self.adopt(spectrum, shape)
    }

    /// The real boxes that a spectrum's memory holds before or after a transform in place.
    pub fn real_rows<A: Lent>(&self, spectrum: Array<Complex32, A>) -> Array<f32, A> {
        spectrum.real_rows(self.shape[2])
    }

    /// Whether cuFFT can use the layout as it is. The CPU asks the same of complex values.
    pub fn takes_directly(layout: &Layout) -> bool {
        layout.is_packed() && (!layout.device().is_gpu() || layout.address.is_multiple_of(16))
    }

    fn plan(&mut self, kind: FftKind, axes: Axes) -> Result<usize> {
        if let Some(index) = self.gpu.iter().position(|(known, _)| *known == (kind, axes)) {
            return Ok(index);
        }
        let [depth, height, width] = self.shape.map(|length| length as u64);
        let (batch, depth) = match axes {
            Axes::All => (self.batch as u64, depth),
            Axes::InPlane => (self.batch as u64 * depth, 1),
        };
        let keeps_width = kind != FftKind::Complex || width > 1;
        let shape =
            [depth, height].into_iter().filter(|&length| length > 1).chain(keeps_width.then_some(width));
        let layout = FftLayout { kind, shape: shape.collect(), batch };
        self.gpu.push(((kind, axes), FftPlan::new(&self.stream, &layout)?));
        Ok(self.gpu.len() - 1)
    }

    /// The work area of the real transforms, which is not allocated yet.
    pub fn real_work_bytes(&mut self, inverse_axes: Axes) -> Result<u64> {
        if self.cpu.is_some() || self.shape == [1; 3] {
            return Ok(0);
        }
        let plans = if self.shape[2] == 1 {
            &[(FftKind::Complex, Axes::All)][..]
        } else {
            &[(FftKind::RealToComplex, Axes::All), (FftKind::ComplexToReal, inverse_axes)]
        };
        plans.iter().try_fold(0, |most, &(kind, axes)| {
            self.plan(kind, axes).map(|index| self.gpu[index].1.work_bytes().max(most))
        })
    }

    fn execute(&mut self, kind: FftKind, input: &Layout, output: &Layout, inverse: bool) -> Result<()> {
        self.execute_along(kind, Axes::All, input, output, inverse)
    }

    fn execute_along(
        &mut self,
        kind: FftKind,
        axes: Axes,
        input: &Layout,
        output: &Layout,
        inverse: bool,
    ) -> Result<()> {
        match kind {
            FftKind::RealToComplex => input.acquire_for_reading(&self.stream)?,
            _ => input.acquire_for_writing(&self.stream)?,
        }
        output.acquire_for_writing(&self.stream)?;
        self.plan(kind, axes)?;
        let needed_bytes = self.gpu.iter().map(|(_, plan)| plan.work_bytes()).fold(0, u64::max);
        let work = match self.work.take().filter(|work| work.size_bytes() >= needed_bytes) {
            Some(work) => work,
            None => Buffer::new(self.stream.device(), needed_bytes)?,
        };
        let index = self.plan(kind, axes)?;
        // SAFETY: both layouts are acquired and have the plan's layout, and the work area is large enough.
        unsafe {
            self.gpu[index].1.execute_at(input.address, output.address, self.work.insert(work), inverse)
        }
    }

    /// In place.
    pub fn complex(&mut self, data: Target<Complex32>, inverse: bool) -> Result<()> {
        let data = self.adopt_spectrum(data, self.shape)?;
        match &self.cpu {
            Some(plans) => plans.complex(&data, inverse),
            None if self.shape == [1; 3] => {}
            None => self.execute(FftKind::Complex, &data, &data, inverse)?,
        }
        Ok(())
    }

    /// Without `real`, it transforms the spectrum's [own rows](Self::real_rows).
    pub fn forward_real(&mut self, real: Option<Source<f32>>, spectrum: Target<Complex32>) -> Result<()> {
        let real = real.map(|real| self.adopt(real, self.shape)).transpose()?;
        let mut spectrum = self.adopt_spectrum(spectrum, self.half_shape())?;
        let own_rows = Layout::clone(&self.real_rows(spectrum.target()));
        if let Some(plans) = &self.cpu {
            plans.forward_real(real.as_deref().unwrap_or(&own_rows), &spectrum);
            return Ok(());
        }
        match real {
            Some(real) if Self::takes_directly(&real) && self.shape[2] > 1 => {
                return self.execute(FftKind::RealToComplex, &real, &spectrum, false);
            }
            Some(real) => copy_layouts(&real, &own_rows)?,
            None => {}
        }
        if self.shape[2] > 1 {
            return self.execute(FftKind::RealToComplex, &spectrum, &spectrum, false);
        }
        // cuFFT has no real transform of length 1, but with no imaginary parts a complex one is the same.
        fill_layout(&Layout { address: own_rows.address + 4, ..own_rows }, &[0; 4])?;
        self.complex(spectrum, false)
    }

    /// The reverse, which spoils the spectrum. Without `real`, the result is left in its own rows.
    pub fn inverse_real(&mut self, spectrum: Target<Complex32>, real: Option<Target<f32>>) -> Result<()> {
        let real = real.map(|real| self.adopt(real, self.shape)).transpose()?;
        let mut spectrum = self.adopt_spectrum(spectrum, self.half_shape())?;
        let own_rows = Layout::clone(&self.real_rows(spectrum.target()));
        if let Some(plans) = &self.cpu {
            plans.inverse_real(&spectrum, real.as_deref().unwrap_or(&own_rows));
            return Ok(());
        }
        match &real {
            _ if self.shape[2] == 1 => self.complex(spectrum.target(), true)?,
            Some(real) if Self::takes_directly(real) => {
                return self.execute(FftKind::ComplexToReal, &spectrum, real, true);
            }
            _ => self.execute(FftKind::ComplexToReal, &spectrum, &spectrum, true)?,
        }
        real.map_or(Ok(()), |real| copy_layouts(&own_rows, &real))
    }

    /// On a GPU and for a width above 1: completes the inverse of a spectrum that has been taken back along z, into
    /// its own rows.
    pub fn inverse_planes(&mut self, spectrum: Target<Complex32>) -> Result<()> {
        assert!(self.cpu.is_none() && self.shape[2] > 1);
        let spectrum = self.adopt_spectrum(spectrum, self.half_shape())?;
        self.execute_along(FftKind::ComplexToReal, Axes::InPlane, &spectrum, &spectrum, true)
    }

    /// Fails if a box held a voxel that is not finite, which shows in its sum. It waits for the spectrum.
    pub fn check_finite(spectrum: Source<Complex32>) -> Result<()> {
        check_sums(spectrum.start_of_each_layer(1).to_vec()?.iter().all(|sum| sum.is_finite()))
    }

    /// Multiplies the spectra of real boxes by the even part of a response, by way of `spectrum`. If a voxel is not
    /// finite, it fails before the target is written.
    pub fn filter(
        &mut self,
        source: Source<f32>,
        response: Response,
        spectrum: Target<Complex32>,
        target: Target<f32>,
    ) -> Result<()> {
        let (source, target) = (self.adopt(source, self.shape)?, self.adopt(target, self.shape)?);
        let mut spectrum = self.adopt_spectrum(spectrum, self.half_shape())?;
        if let Some(plans) = &self.cpu {
            return plans.filter(&source, response, &spectrum, &target);
        }
        self.forward_real(Some(source), spectrum.target())?;
        Self::check_finite(spectrum.source())?;
        map(&ApplyGains { response }, InPlace, spectrum.target())?;
        self.inverse_real(spectrum, Some(target))
    }

    /// What undoes the growth of a transform and its inverse.
    pub fn inverse_scale(&self) -> f64 {
        1.0 / self.shape.iter().product::<usize>() as f64
    }
}

impl std::fmt::Display for Transformer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} × {:?}, on {}", self.batch, self.shape, self.stream.device())
    }
}
