//! Unscaled transforms of regions, by cuFFT or on the CPU.

use beadvox_gpu::volume::filter::Response;

use super::cpu::CpuPlans;
use crate::device::{Buffer, FftPlan};
use crate::driver::{FftKind, FftLayout};
use crate::error::ensure;
use crate::volume::Complex32;
use crate::volume::engine::remap::fill;
use crate::volume::engine::spectrum::multiply_spectrum;
use crate::volume::region::{Region, checked_voxel_count};
use crate::volume::transfer::{copy, fetch_vec};
use crate::{Result, Stream};

/// The least length from `length` on that has no prime factor above 7, and is even unless it is 1.
pub fn fast_length(length: usize) -> usize {
    let is_smooth = |mut rest: usize| {
        for factor in [2, 3, 5, 7] {
            while rest.is_multiple_of(factor) {
                rest /= factor;
            }
        }
        rest == 1
    };
    (length..).find(|&length| length == 1 || length.is_multiple_of(2) && is_smooth(length)).unwrap_or(length)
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

/// Transforms `batch` boxes of `shape`. Every region that it takes comes from [`adopt`](Self::adopt) or
/// [`new_buffer`](Self::new_buffer).
pub struct Transformer {
    pub stream: Stream,
    pub shape: [usize; 3],
    pub batch: usize,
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

    /// The shape of a real box's spectrum.
    pub fn half_shape(&self) -> [usize; 3] {
        [self.shape[0], self.shape[1], self.shape[2] / 2 + 1]
    }

    /// Packed complex values, `shape` for each box.
    pub fn new_buffer(&self, shape: [usize; 3]) -> Result<Region> {
        Region::zeros(self.stream.clone(), 8, self.batch, shape, true)
    }

    /// A caller's boxes as this transformer's, if they are `batch` boxes of `shape` along z.
    pub fn adopt(&self, region: &Region, shape: [usize; 3]) -> Result<Region> {
        let (batch, layers) = (self.batch, region.layers);
        ensure!(
            region.shape[1..] == shape[1..]
                && region.slice_count() == batch * shape[0]
                && region.shape[0].is_multiple_of(shape[0]),
            Mismatch,
            "the plan takes {batch} × {shape:?}, not {layers} × {:?}",
            region.shape
        );
        Ok(Region { layers: batch, shape, ..region.on(&self.stream)? })
    }

    /// The real boxes that a spectrum's memory holds before or after a transform in place.
    pub fn real_rows(&self, spectrum: &Region) -> Region {
        let row_bytes = spectrum.row_bytes();
        let real = Region { shape: self.shape, voxel_bytes: 4, ..spectrum.clone() };
        real.with_pitches(row_bytes, row_bytes * self.shape[1] as u64)
    }

    /// Whether cuFFT can use the region as it is. The CPU asks the same of complex values.
    pub fn takes_directly(region: &Region) -> bool {
        region.is_packed() && (!region.device().is_gpu() || region.address.is_multiple_of(16))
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

    fn execute(&mut self, kind: FftKind, input: &Region, output: &Region, inverse: bool) -> Result<()> {
        self.execute_along(kind, Axes::All, input, output, inverse)
    }

    fn execute_along(
        &mut self,
        kind: FftKind,
        axes: Axes,
        input: &Region,
        output: &Region,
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
        // SAFETY: both regions are acquired and have the plan's layout, and the work area is large enough.
        unsafe {
            self.gpu[index].1.execute_at(input.address, output.address, self.work.insert(work), inverse)
        }
    }

    /// In place, on values that it [takes directly](Self::takes_directly).
    pub fn complex(&mut self, data: &Region, inverse: bool) -> Result<()> {
        match &self.cpu {
            Some(plans) => plans.complex(data, inverse),
            None if self.shape == [1; 3] => {}
            None => self.execute(FftKind::Complex, data, data, inverse)?,
        }
        Ok(())
    }

    /// Into a spectrum that it takes directly. `real` may be that spectrum's [own rows](Self::real_rows).
    pub fn forward_real(&mut self, real: &Region, spectrum: &Region) -> Result<()> {
        if let Some(plans) = &self.cpu {
            plans.forward_real(real, spectrum);
            return Ok(());
        }
        if Self::takes_directly(real) && self.shape[2] > 1 {
            return self.execute(FftKind::RealToComplex, real, spectrum, false);
        }
        let rows = self.real_rows(spectrum);
        if real.address != spectrum.address {
            copy(real, &rows)?;
        }
        if self.shape[2] > 1 {
            return self.execute(FftKind::RealToComplex, spectrum, spectrum, false);
        }
        // cuFFT has no real transform of length 1, but with no imaginary parts a complex one is the same.
        fill(&Region { address: rows.address + 4, ..rows }, &[0; 4])?;
        self.complex(spectrum, false)
    }

    /// The reverse, which spoils the spectrum.
    pub fn inverse_real(&mut self, spectrum: &Region, real: &Region) -> Result<()> {
        if let Some(plans) = &self.cpu {
            plans.inverse_real(spectrum, real);
            return Ok(());
        }
        match self.shape[2] {
            1 => self.complex(spectrum, true)?,
            _ if Self::takes_directly(real) => {
                return self.execute(FftKind::ComplexToReal, spectrum, real, true);
            }
            _ => self.execute(FftKind::ComplexToReal, spectrum, spectrum, true)?,
        }
        if real.address == spectrum.address { Ok(()) } else { copy(&self.real_rows(spectrum), real) }
    }

    /// On a GPU and for a width above 1: completes the inverse of a spectrum that has been taken back along z, into
    /// its own rows.
    pub fn inverse_planes(&mut self, spectrum: &Region) -> Result<()> {
        self.execute_along(FftKind::ComplexToReal, Axes::InPlane, spectrum, spectrum, true)
    }

    /// Fails if a box held a voxel that is not finite, which shows in its sum. It waits for the spectrum.
    pub fn check_finite(spectrum: &Region) -> Result<()> {
        let pitch_bytes = spectrum.layer_pitch_bytes();
        let sums = Region { shape: [1; 3], ..spectrum.clone() }.with_pitches(pitch_bytes, pitch_bytes);
        check_sums(fetch_vec::<Complex32>(&sums)?.iter().all(|sum| sum.is_finite()))
    }

    /// Multiplies the spectra of real boxes by the even part of a response, by way of `spectrum`. If a voxel is not
    /// finite, it fails before the target is written.
    pub fn filter(
        &mut self,
        source: &Region,
        response: Response,
        spectrum: &Region,
        target: &Region,
    ) -> Result<()> {
        if let Some(plans) = &self.cpu {
            return plans.filter(source, response, spectrum, target);
        }
        self.forward_real(source, spectrum)?;
        Self::check_finite(spectrum)?;
        multiply_spectrum(spectrum, spectrum, response)?;
        self.inverse_real(spectrum, target)
    }

    /// What undoes the growth of a transform and its inverse.
    pub fn inverse_scale(&self) -> f64 {
        1.0 / self.shape.iter().product::<usize>() as f64
    }
}
