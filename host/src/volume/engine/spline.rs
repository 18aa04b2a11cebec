//! Cubic B-splines: their coefficients, and sampling them on the CPU.

use beadvox_gpu::volume::layout::{HostMemory, Memory};
use beadvox_gpu::volume::remap::Extension;
use beadvox_gpu::volume::texture::spline_weights;

use super::blur::Convolution;
use super::tuning::CPU_LANES;
use crate::volume::region::Region;
use crate::{Result, Stream};

/// The filter that turns voxels into coefficients falls off as 0.268ⁿ, so beyond this it is lost in an `f32`.
const PREFILTER_RADIUS: i32 = 12;

/// Finds the coefficients of the spline that passes through the voxels of the mirrored volume.
pub struct Prefilter {
    convolution: Convolution,
    coefficients: Region,
}

impl Prefilter {
    pub fn new(stream: &Stream, shape: [usize; 3]) -> Result<Self> {
        let pole = 3f64.sqrt() - 2.0;
        let weights = shape.map(|length| match length {
            1 => vec![1.0],
            _ => (-PREFILTER_RADIUS..=PREFILTER_RADIUS)
                .map(|offset| (3f64.sqrt() * pole.powi(offset.abs())) as f32)
                .collect(),
        });
        let convolution = Convolution::new(stream, weights, Extension::Mirror)?;
        Ok(Self { convolution, coefficients: Region::zeros(stream.clone(), 4, 1, shape, false)? })
    }

    /// The coefficients, on the source's stream. They hold until the next call.
    pub fn apply(&mut self, source: &Region) -> Result<Region> {
        let coefficients = self.coefficients.on(&source.stream)?;
        self.convolution.apply(source, &coefficients)?;
        Ok(coefficients)
    }
}

/// The spline in each lane, from the address of the first of its 4×4×4 coefficients and its fractions along z, y
/// and x. The pitches are those of slices and rows.
///
/// # Safety
/// All these coefficients are live host memory that is not being written.
#[inline(always)]
pub unsafe fn sample_lanes(
    corners: [u64; CPU_LANES],
    fractions: &[[f32; CPU_LANES]; 3],
    [slice_pitch_bytes, row_pitch_bytes]: [u64; 2],
) -> [f32; CPU_LANES] {
    let mut weights = [[[0f32; CPU_LANES]; 4]; 3];
    for (weights, fractions) in weights.iter_mut().zip(fractions) {
        for (lane, &fraction) in fractions.iter().enumerate() {
            [weights[0][lane], weights[1][lane], weights[2][lane], weights[3][lane]] =
                spline_weights(fraction);
        }
    }
    // A row of four coefficients is one short vector, so z and y are summed first.
    let mut rows = [[0f32; 4]; CPU_LANES];
    for (lane, (row, corner)) in rows.iter_mut().zip(corners).enumerate() {
        for z in 0..4 {
            let mut of_slice = [0f32; 4];
            for (y, along_y) in weights[1].iter().enumerate() {
                let address = corner + z as u64 * slice_pitch_bytes + y as u64 * row_pitch_bytes;
                // SAFETY: the row is among those that the caller vouches for.
                add_weighted(&mut of_slice, along_y[lane], unsafe { HostMemory.load(address) });
            }
            add_weighted(row, weights[0][z][lane], of_slice);
        }
    }
    let mut values = [0f32; CPU_LANES];
    for (lane, (value, row)) in values.iter_mut().zip(rows).enumerate() {
        *value = (0..4).fold(0.0, |sum, x| sum + weights[2][x][lane] * row[x]);
    }
    values
}

#[inline(always)]
fn add_weighted(sums: &mut [f32; 4], weight: f32, values: [f32; 4]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += weight * value;
    }
}
