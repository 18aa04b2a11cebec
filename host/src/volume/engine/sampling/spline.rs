//! Cubic B-splines: their coefficients, and sampling them on the CPU.

use beadvox_gpu::volume::layout::{Direct, Divisor, Memory, Pitched};
use beadvox_gpu::volume::remap::Extension;
use beadvox_gpu::volume::sampling::spline::{
    MARGIN, PLANES_THREADS, POLE, PrefilterColumns, PrefilterParams, PrefilterPlanes, STRIP, TILE_WIDTH,
    staged_tile,
};
use beadvox_gpu::volume::sampling::texture::overhanging_spline_weights;

use crate::driver::Geometry;
use crate::volume::engine::neighbourhood::convolve_on_cpu;
use crate::volume::engine::tuning::CPU_LANES;
use crate::volume::engine::{Layout, Source, Storage};
use crate::volume::engine::{acquire_alike, blocks_in_a_row};
use crate::{Result, Stream};

/// Finds the coefficients of the spline that passes through the voxels of the mirrored volume.
pub struct Prefilter {
    coefficients: Storage<f32>,
    /// On a GPU: the result of the pass along z, unless there is only one slice.
    between: Option<Storage<f32>>,
}

impl Prefilter {
    pub fn new(stream: &Stream, shape: [usize; 3]) -> Result<Self> {
        let zeros = || Storage::zeros(stream.clone(), 1, shape);
        let between = (stream.device().is_gpu() && shape[0] > 1).then(zeros).transpose()?;
        Ok(Self { coefficients: zeros()?, between })
    }

    /// Whether it was made for this shape and device.
    pub fn takes(&self, source: &Layout) -> bool {
        self.coefficients.shape == source.shape && self.coefficients.device() == source.device()
    }

    /// Those of the last source.
    pub fn coefficients(&self) -> Source<'_, f32> {
        self.coefficients.source()
    }

    /// The coefficients, on the source's stream. It has one layer.
    pub fn apply(&mut self, source: Source<f32>) -> Result<Source<'_, f32>> {
        let (source, stream): (&Layout, _) = (&source, &source.stream);
        // It is written through its layout, before anyone else has it.
        let coefficients = self.coefficients.source().on(stream)?;
        acquire_alike(&[source], &[&coefficients])?;
        if !stream.device().is_gpu() {
            convolve_on_cpu(&source.shape.map(weights), Extension::Mirror, source, &coefficients);
            return Ok(coefficients);
        }
        let [depth, height, width] = source.shape.map(|length| length as u32);
        let mut rows = source.rows();
        if let Some(between) = &self.between {
            between.acquire_for_writing(stream)?;
            let (params, blocks) = tiles(rows.along_z(), between.rows().along_z(), [height, depth, width]);
            // SAFETY: the volumes are acquired, apart and of one shape, and each tile has a block.
            unsafe { stream.launch::<PrefilterColumns>(blocks_in_a_row(blocks, TILE_WIDTH), &params) }?;
            rows = between.rows();
        }
        let (params, blocks) = tiles(rows, coefficients.rows(), [depth, height, width]);
        let geometry = Geometry { shared_bytes: staged_tile().1, ..blocks_in_a_row(blocks, PLANES_THREADS) };
        // SAFETY: the volumes are acquired, apart and of one shape, and each tile has a block.
        unsafe { stream.launch::<PrefilterPlanes>(geometry, &params) }?;
        Ok(coefficients)
    }
}

/// What the two recursions along an axis come to.
fn weights(length: usize) -> Vec<f32> {
    if length == 1 {
        return vec![1.0];
    }
    let reach = MARGIN as i32;
    (-reach..=reach).map(|offset| (3f64.sqrt() * POLE.powi(offset.abs())) as f32).collect()
}

/// A kernel's argument, and the number of its tiles.
fn tiles(source: Pitched, target: Pitched, [slices, height, width]: [u32; 3]) -> (PrefilterParams, u64) {
    let tiles_per_row = Divisor::new(width.div_ceil(TILE_WIDTH).into());
    let tiles_per_column = Divisor::new(height.div_ceil(STRIP as u32).into());
    let count = tiles_per_row.value * tiles_per_column.value * u64::from(slices);
    (PrefilterParams { source, target, tiles_per_row, tiles_per_column, width, height }, count)
}

/// The spline in each lane, from the address of the first of its 4×4×4 coefficients and its fractions and overhangs
/// along z, y and x. The pitches are those of slices and rows.
///
/// # Safety
/// All these coefficients are live host memory that is not being written.
#[inline(always)]
pub(super) unsafe fn sample_lanes(
    corners: [u64; CPU_LANES],
    fractions: &[[f32; CPU_LANES]; 3],
    overhangs: &[[f32; CPU_LANES]; 3],
    [slice_pitch_bytes, row_pitch_bytes]: [u64; 2],
) -> [f32; CPU_LANES] {
    let mut weights = [[[0f32; CPU_LANES]; 4]; 3];
    for (axis, weights) in weights.iter_mut().enumerate() {
        for (lane, &fraction) in fractions[axis].iter().enumerate() {
            [weights[0][lane], weights[1][lane], weights[2][lane], weights[3][lane]] =
                overhanging_spline_weights(fraction, overhangs[axis][lane]);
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
                add_weighted(&mut of_slice, along_y[lane], unsafe { Direct.load(address) });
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
