//! The filter on one periodic tile: 31 real transforms, all in place, in eight buffers.

use beadvox_gpu::volume::filter::{Part, Response};
use beadvox_gpu::volume::formula::Operation;
use beadvox_gpu::volume::tensor::{
    Magnitude, MultiplyAdd, Steering, TensorNorm, ZipMagnitude, ZipMultiplyAdd, ZipSteering, ZipTensorNorm,
};

use super::settings::Bank;
use crate::Result;
use crate::volume::engine::map::{Second, formula, map};
use crate::volume::engine::spectrum::multiply_spectrum;
use crate::volume::engine::zip::zip;
use crate::volume::fourier::Transformer;
use crate::volume::region::Region;
use crate::volume::{Filter, VoxelType};

/// The filters on the frequencies of a tile, scaled for the inverse transform.
pub(super) struct Responses {
    /// The even and the odd part.
    quadratures: Vec<[Response; 2]>,
    high_passes: Vec<Response>,
    smoothing: Response,
}

impl Responses {
    pub fn new(bank: &Bank, shape: [usize; 3], spacing: [f64; 3], tapered: bool) -> Result<Self> {
        let gain = 1.0 / shape.iter().product::<usize>() as f64;
        let response = |filter: &Filter, part| {
            filter.response(shape, spacing, part, gain).map(|plain| Response { tapered, ..plain })
        };
        let both = |filter| Ok([response(filter, Part::Even)?, response(filter, Part::Odd)?]);
        Ok(Self {
            quadratures: bank.quadratures.iter().map(both).collect::<Result<_>>()?,
            high_passes: bank
                .high_passes
                .iter()
                .map(|filter| response(filter, Part::Even))
                .collect::<Result<_>>()?,
            smoothing: response(&bank.smoothing, Part::Even)?,
        })
    }
}

/// Half spectra, each of which also serves as a real tile with padded rows.
pub(super) struct Buffers {
    /// The tile, and then its spectrum.
    pub input: Region,
    /// Free between the stages.
    pub spare: Region,
    /// The responses along the six directions, and then the weights.
    pub directions: [Region; 6],
}

/// Called after each of a stage's [`STEPS`].
pub(super) type Step<'a> = &'a mut dyn FnMut() -> Result<()>;

pub(super) const STEPS: usize = 6;

/// All of a buffer as `f32`s. Computing on the rows' padding too is harmless, and keeps accesses aligned.
pub(super) fn flat(buffer: &Region) -> Region {
    buffer.as_units(4)
}

impl Buffers {
    pub const COUNT: u64 = 8;

    pub fn new(fft: &Transformer) -> Result<Self> {
        let new = || fft.new_buffer(fft.half_shape());
        Ok(Self {
            input: new()?,
            spare: new()?,
            directions: [new()?, new()?, new()?, new()?, new()?, new()?],
        })
    }

    /// From the tile in `input` to the smoothed magnitudes of its quadrature responses. The tensor is linear in
    /// those, so smoothing them smooths it.
    pub fn measure(&self, fft: &mut Transformer, responses: &Responses, step: Step) -> Result<()> {
        fft.forward_real(&fft.real_rows(&self.input), &self.input)?;
        for (buffer, &[even, odd]) in self.directions.iter().zip(&responses.quadratures) {
            filter(fft, &self.input, even, buffer)?;
            filter(fft, &self.input, odd, &self.spare)?;
            zip(ZipMagnitude, Magnitude, [&flat(buffer), &flat(&self.spare)], [&flat(buffer)])?;
            fft.forward_real(&fft.real_rows(buffer), buffer)?;
            filter(fft, buffer, responses.smoothing, buffer)?;
            step()?;
        }
        Ok(())
    }

    /// After `measure`: the tensor norm, into the part of `spare` that `select` picks.
    pub fn norm(&self, norm: TensorNorm, select: impl Fn(&Region) -> Result<Region>) -> Result<Region> {
        let [a, b, c, d, e, f] = self.directions.each_ref().map(&select);
        let target = select(&self.spare)?;
        zip(ZipTensorNorm, norm, [&a?, &b?, &c?, &d?, &e?, &f?], [&target])?;
        Ok(target)
    }

    /// After `measure`: the buffer that holds what the filter adds to the tile.
    pub fn correction(
        &self,
        fft: &mut Transformer,
        responses: &Responses,
        steering: Steering,
        step: Step,
    ) -> Result<&Region> {
        let (weights, detail) = (self.directions.each_ref().map(flat), flat(&self.spare));
        zip(ZipSteering, steering, weights.each_ref(), weights.each_ref())?;
        let sum = &weights[0];
        for (index, &high_pass) in responses.high_passes.iter().enumerate() {
            filter(fft, &self.input, high_pass, &self.spare)?;
            if index == 0 {
                let multiply = formula(Operation::Multiply);
                map(
                    (sum, VoxelType::F32),
                    (sum, VoxelType::F32),
                    Second::Volume((&detail, VoxelType::F32)),
                    multiply,
                )?;
            } else {
                zip(ZipMultiplyAdd, MultiplyAdd, [&weights[index], &detail, sum], [sum])?;
            }
            step()?;
        }
        Ok(&self.directions[0])
    }
}

/// Leaves the filtered tile in `target`'s real rows.
fn filter(fft: &mut Transformer, spectrum: &Region, response: Response, target: &Region) -> Result<()> {
    multiply_spectrum(spectrum, target, response)?;
    fft.inverse_real(target, &fft.real_rows(target))
}
