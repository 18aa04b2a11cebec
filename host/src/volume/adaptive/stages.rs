//! The filter on one periodic tile: 31 real transforms, all in place, in eight buffers. For most shapes a
//! GPU filters while it transforms, which takes a third fewer passes over memory.

use beadvox_gpu::volume::filter::{Part, Response};
use beadvox_gpu::volume::formula::Operation;
use beadvox_gpu::volume::tensor::{
    Magnitude, MultiplyAdd, MultiplyAddTwice, Steering, TensorNorm, ZipMagnitude, ZipMultiplyAdd,
    ZipMultiplyAddTwice, ZipSteering, ZipTensorNorm,
};

use super::settings::Bank;
use crate::Result;
use crate::volume::engine::line_filter::LineFilters;
use crate::volume::engine::map::{Second, formula, map};
use crate::volume::engine::spectrum::multiply_spectrum;
use crate::volume::engine::zip::zip;
use crate::volume::fourier::Transformer;
use crate::volume::region::Region;
use crate::volume::{Filter, VoxelType};

/// The filters on the frequencies of a tile, scaled for the inverse transform.
pub(super) struct Responses {
    /// Their even parts.
    quadratures: Vec<Response>,
    high_passes: Vec<Response>,
    smoothing: Response,
}

impl Responses {
    pub fn new(bank: &Bank, shape: [usize; 3], spacing: [f64; 3], tapered: bool) -> Result<Self> {
        let gain = 1.0 / shape.iter().product::<usize>() as f64;
        let response = |filter: &Filter| {
            filter.response(shape, spacing, Part::Even, gain).map(|plain| Response { tapered, ..plain })
        };
        Ok(Self {
            quadratures: bank.quadratures.iter().map(response).collect::<Result<_>>()?,
            high_passes: bank.high_passes.iter().map(response).collect::<Result<_>>()?,
            smoothing: response(&bank.smoothing)?,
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
    line_filters: Option<LineFilters>,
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

    pub fn new(fft: &Transformer, responses: &Responses) -> Result<Self> {
        let new = || fft.new_buffer(fft.half_shape());
        Ok(Self {
            input: new()?,
            spare: new()?,
            directions: [new()?, new()?, new()?, new()?, new()?, new()?],
            line_filters: LineFilters::new(&fft.stream, fft.shape, responses.smoothing)?,
        })
    }

    /// From the tile in `input` to the smoothed magnitudes of its quadrature responses. The tensor is linear in
    /// those, so smoothing them smooths it.
    pub fn measure(&self, fft: &mut Transformer, responses: &Responses, step: Step) -> Result<()> {
        fft.forward_real(&fft.real_rows(&self.input), &self.input)?;
        for (buffer, &quadrature) in self.directions.iter().zip(&responses.quadratures) {
            if let Some(line_filters) = &self.line_filters {
                line_filters.invert_parts_along_z(&self.input, quadrature, [buffer, &self.spare])?;
                fft.inverse_planes(buffer)?;
                fft.inverse_planes(&self.spare)?;
                line_filters.smooth_magnitude(buffer, &self.spare)?;
            } else {
                filter(fft, &self.input, quadrature, buffer)?;
                filter(fft, &self.input, Response { part: Part::Odd, ..quadrature }, &self.spare)?;
                zip(ZipMagnitude, Magnitude, [&flat(buffer), &flat(&self.spare)], [&flat(buffer)])?;
                fft.forward_real(&fft.real_rows(buffer), buffer)?;
                filter(fft, buffer, responses.smoothing, buffer)?;
            }
            step()?;
        }
        Ok(())
    }

    /// Leaves the filtered tile in the real rows of `target`, which is not `input`.
    fn filter_input(&self, fft: &mut Transformer, response: Response, target: &Region) -> Result<()> {
        let Some(line_filters) = &self.line_filters else {
            return filter(fft, &self.input, response, target);
        };
        line_filters.invert_along_z(&self.input, response, target)?;
        fft.inverse_planes(target)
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
        let mut find_detail = |direction: usize, target: &Region| {
            self.filter_input(fft, responses.high_passes[direction], target).and_then(|()| step())
        };
        let sum = &weights[0];
        find_detail(0, &self.spare)?;
        let first_detail = Second::Volume((&detail, VoxelType::F32));
        map((sum, VoxelType::F32), (sum, VoxelType::F32), first_detail, formula(Operation::Multiply))?;
        find_detail(1, &self.spare)?;
        zip(ZipMultiplyAdd, MultiplyAdd, [&weights[1], &detail, sum], [sum])?;
        // That frees a second buffer, so the rest can be added in pairs, which passes over the sum less often.
        let next_detail = &weights[1];
        for direction in [2, 4] {
            find_detail(direction, &self.spare)?;
            find_detail(direction + 1, &self.directions[1])?;
            let terms = [&weights[direction], &detail, &weights[direction + 1], next_detail, sum];
            zip(ZipMultiplyAddTwice, MultiplyAddTwice, terms, [sum])?;
        }
        Ok(&self.directions[0])
    }
}

/// Leaves the filtered tile in `target`'s real rows.
fn filter(fft: &mut Transformer, spectrum: &Region, response: Response, target: &Region) -> Result<()> {
    multiply_spectrum(spectrum, target, response)?;
    fft.inverse_real(target, &fft.real_rows(target))
}
