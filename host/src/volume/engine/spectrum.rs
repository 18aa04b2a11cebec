//! Multiplies spectra by a filter's response, or writes the response out.

use beadvox_gpu::Kernel;
use beadvox_gpu::volume::filter::{
    FilterParams, FilterSpectrum, Radial, Response, SLICES, TabulateFilter, Terms,
};
use beadvox_gpu::volume::layout::{Divisor, Run, Walk};
use beadvox_gpu::volume::voxel::Complex;

use super::tuning::{BLOCK_THREADS, CPU_LANES, CPU_RUN};
use super::{acquire_alike, blocks_in_a_row, for_each_run, host_slice, host_slice_mut};
use crate::Result;
use crate::volume::region::Region;

/// # Safety
/// The target is acquired, and so is the source if the kernel has one.
unsafe fn launch<K: Kernel<Params = FilterParams>>(
    source_address: u64,
    target: &Region,
    response: Response,
) -> Result<()> {
    let [slices, height, width] = target.lengths();
    let params = FilterParams {
        walk: Walk::new([1, height, width], 1),
        blocks_per_slice: Divisor::new((height * width).div_ceil(BLOCK_THREADS.into())),
        depth: Divisor::new(target.shape[0] as u64),
        source_address,
        target: target.rows(),
        slice_count: slices as u32,
        response,
    };
    let blocks = params.blocks_per_slice.value * slices.div_ceil(SLICES as u64);
    // SAFETY: the geometry covers the target, and the caller vouches for the rest.
    unsafe { target.stream.launch::<K>(blocks_in_a_row(blocks, BLOCK_THREADS), &params) }
}

/// The terms along one axis, field by field and padded to whole registers.
pub struct AxisTerms([Vec<f32>; 5]);

impl AxisTerms {
    pub fn new(response: &Response, axis: usize, length: usize) -> Self {
        let mut fields: [Vec<f32>; 5] = Default::default();
        for bin in 0..length.next_multiple_of(CPU_LANES) {
            let Terms { rho_squared, along, opposite, lost, gain } = response.terms(axis, bin as i32);
            fields
                .iter_mut()
                .zip([rho_squared, along, opposite, lost, gain])
                .for_each(|(field, term)| field.push(term));
        }
        Self(fields)
    }

    /// The response from `start` on, in a line whose other two axes have the terms `line`.
    #[inline(always)]
    pub fn respond(&self, line: Terms, start: usize, values: &mut [f32], response: Response) {
        // Constants in place of these fields leave loops without branches.
        macro_rules! with_constants {
            ($($radial:ident $order:literal),+) => {
                match (response.radial, response.order) {
                    $((Radial::$radial, $order) => {
                        self.fill(line, start, values, Response { radial: Radial::$radial, order: $order, ..response })
                    })+
                    _ => self.fill(line, start, values, response),
                }
            };
        }
        with_constants!(Gaussian 0, LowPass 0, HighPass 0, Limited 0, BeyondLimit 0, HighPass 1, LogNormal 1)
    }

    #[inline(always)]
    fn fill(&self, row: Terms, start: usize, values: &mut [f32], response: Response) {
        let field = |index: usize| &self.0[index][start..][..values.len()];
        let (rho_squared, along, opposite, lost, gain) = (field(0), field(1), field(2), field(3), field(4));
        for x in 0..values.len() {
            let column = Terms {
                rho_squared: rho_squared[x],
                along: along[x],
                opposite: opposite[x],
                lost: lost[x],
                gain: gain[x],
            };
            values[x] = response.at(row.join(column));
        }
    }
}

/// Calls `work` with each run and the response along it.
fn for_each_response(target: &Region, response: Response, work: impl Fn(Run, &[f32]) + Sync) {
    let columns = AxisTerms::new(&response, 2, target.shape[2]);
    for_each_run(
        target.device(),
        &Walk::new(target.lengths(), CPU_RUN as u64),
        || [0f32; CPU_RUN],
        #[inline(always)]
        |values, run| {
            let (z, len) = (run.slice as u32 % target.shape[0] as u32, run.len as usize);
            let row = response.terms(0, z as i32).join(response.terms(1, run.y as i32));
            let (x, padded) = (run.x as usize, &mut values[..len.next_multiple_of(CPU_LANES)]);
            columns.respond(row, x, padded, response);
            work(run, &values[..len]);
        },
    );
}

/// Writes the response into `f32`s.
pub fn tabulate(target: &Region, response: Response) -> Result<()> {
    acquire_alike(&[], &[target])?;
    if target.device().is_gpu() {
        // SAFETY: the target is acquired.
        return unsafe { launch::<TabulateFilter>(0, target, response) };
    }
    for_each_response(target, response, |run, values| {
        // SAFETY: the run lies in the target, and belongs to this task.
        unsafe { host_slice_mut(target.rows().at(run, 4), values.len()) }.copy_from_slice(values);
    });
    Ok(())
}

/// Multiplies packed half spectra by a response. The target may be the source.
pub fn multiply_spectrum(source: &Region, target: &Region, response: Response) -> Result<()> {
    acquire_alike(&[source], &[target])?;
    if target.device().is_gpu() {
        // SAFETY: both are acquired, and have the same layout.
        return unsafe { launch::<FilterSpectrum>(source.address, target, response) };
    }
    for_each_response(
        target,
        response,
        #[inline(always)]
        |run, values| {
            let (from, to, len) = (source.rows().at(run, 8), target.rows().at(run, 8), values.len());
            // SAFETY: the run lies in both, and belongs to this task. One place is never borrowed twice.
            unsafe {
                let bins = host_slice_mut::<Complex>(to, len);
                if from != to {
                    bins.copy_from_slice(host_slice(from, len));
                }
                for (bin, &value) in bins.iter_mut().zip(values) {
                    *bin = response.apply(*bin, value);
                }
            }
        },
    );
    Ok(())
}
