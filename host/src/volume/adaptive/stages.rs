//! The filter on one periodic tile: 31 real transforms, all in place, in eight buffers. For most shapes a
//! GPU filters while it transforms, which takes a third fewer passes over memory.

use beadvox_gpu::volume::fourier::filter::{ApplyGains, Part, Response};
use beadvox_gpu::volume::voxelwise::arithmetic::Operation;
use beadvox_gpu::volume::voxelwise::tensor::{Magnitude, MultiplyAdd, MultiplyAddTwice, Steering};

use super::settings::Bank;
use crate::Result;
use crate::portable::{InPlace, map};
use crate::volume::engine::arithmetic::{Second, compute, formula};
use crate::volume::engine::fourier::{LineFilters, Transformer};
use crate::volume::engine::{Source, Storage, Target};
use crate::volume::{Complex32, Filter};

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

/// Half spectra, each of which also serves as a real tile with padded rows. Computing on their `parts` takes in that padding,
/// which is harmless, and keeps accesses aligned.
pub(super) struct Buffers {
    /// The tile, and then its spectrum.
    pub input: Storage<Complex32>,
    /// Free between the stages.
    pub spare: Storage<Complex32>,
    /// The responses along the six directions, and then the weights.
    pub directions: [Storage<Complex32>; 6],
    line_filters: Option<LineFilters>,
}

/// Called after each of a stage's [`STEPS`].
pub(super) type Step<'a> = &'a mut dyn FnMut() -> Result<()>;

pub(super) const STEPS: usize = 6;

impl Buffers {
    pub const COUNT: u64 = 8;

    pub fn new(fft: &Transformer, responses: &Responses) -> Result<Self> {
        let new = || fft.new_buffer(fft.half_shape());
        Ok(Self {
            input: new()?,
            spare: new()?,
            directions: [new()?, new()?, new()?, new()?, new()?, new()?],
            line_filters: LineFilters::new(fft.stream(), fft.shape(), responses.smoothing)?,
        })
    }

    /// From the tile in `input` to the smoothed magnitudes of its quadrature responses. The tensor is linear in
    /// those, so smoothing them smooths it.
    pub fn measure(&mut self, fft: &mut Transformer, responses: &Responses, step: Step) -> Result<()> {
        let Self { input, spare, directions, line_filters } = self;
        fft.forward_real(None, input.target())?;
        for (buffer, &quadrature) in directions.iter_mut().zip(&responses.quadratures) {
            if let Some(line_filters) = line_filters {
                line_filters.invert_parts_along_z(
                    input.source(),
                    quadrature,
                    [buffer.target(), spare.target()],
                )?;
                fft.inverse_planes(buffer.target())?;
                fft.inverse_planes(spare.target())?;
                line_filters.smooth_magnitude(buffer.target(), spare.source())?;
            } else {
                filter(fft, None, input.source(), quadrature, buffer.target())?;
                filter(
                    fft,
                    None,
                    input.source(),
                    Response { part: Part::Odd, ..quadrature },
                    spare.target(),
                )?;
                map(&Magnitude, (InPlace, spare.source().parts()), buffer.target().parts())?;
                fft.forward_real(None, buffer.target())?;
                map(&ApplyGains { response: responses.smoothing }, InPlace, buffer.target())?;
                fft.inverse_real(buffer.target(), None)?;
            }
            step()?;
        }
        Ok(())
    }

    /// After `measure`: leaves what the filter adds to the tile in the first direction's buffer.
    pub fn correct(
        &mut self,
        fft: &mut Transformer,
        responses: &Responses,
        steering: Steering,
        step: Step,
    ) -> Result<()> {
        let Self { input, spare: detail, directions, line_filters } = self;
        let [a, b, c, d, e, f] = directions.each_mut().map(|buffer| buffer.target().parts());
        map(&steering, (InPlace, InPlace, InPlace, InPlace, InPlace, InPlace), (a, b, c, d, e, f))?;
        let mut find_detail = |direction: usize, target: Target<Complex32>| {
            filter(fft, line_filters.as_ref(), input.source(), responses.high_passes[direction], target)
                .and_then(|()| step())
        };
        let [sum, second, later @ ..] = directions;
        find_detail(0, detail.target())?;
        let first_detail = Second::Volume(detail.source().parts().numbers());
        compute(sum.target().parts().numbers(), None, first_detail, formula(Operation::Multiply))?;
        find_detail(1, detail.target())?;
        map(&MultiplyAdd, (second.source().parts(), detail.source().parts(), InPlace), sum.target().parts())?;
        // That frees a second buffer, so the rest can be added in pairs, which passes over the sum less often.
        let next_detail = second;
        for ([weight, next_weight], direction) in later.as_chunks().0.iter().zip([2, 4]) {
            find_detail(direction, detail.target())?;
            find_detail(direction + 1, next_detail.target())?;
            let [a, b, c, d] =
                [weight, detail, next_weight, next_detail].map(|buffer| buffer.source().parts());
            map(&MultiplyAddTwice, (a, b, c, d, InPlace), sum.target().parts())?;
        }
        Ok(())
    }
}

/// Leaves the filtered tile in the target's real rows.
fn filter(
    fft: &mut Transformer,
    line_filters: Option<&LineFilters>,
    spectrum: Source<Complex32>,
    response: Response,
    mut target: Target<Complex32>,
) -> Result<()> {
    if let Some(line_filters) = line_filters {
        line_filters.invert_along_z(spectrum, response, target.target())?;
        return fft.inverse_planes(target);
    }
    map(&ApplyGains { response }, spectrum, target.target())?;
    fft.inverse_real(target, None)
}
