//! A filter's response along the lines that the CPU is transforming.

use beadvox_gpu::volume::fourier::filter::{Response, Terms};

use crate::volume::engine::tuning::CPU_LANES;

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

    /// The response in a line whose other two axes have the terms `line`.
    #[inline(always)]
    pub fn respond(&self, line: Terms, values: &mut [f32], response: Response) {
        response.specialized(
            #[inline(always)]
            |response| self.fill(line, values, response),
        )
    }

    #[inline(always)]
    fn fill(&self, row: Terms, values: &mut [f32], response: Response) {
        let field = |index: usize| &self.0[index][..values.len()];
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
