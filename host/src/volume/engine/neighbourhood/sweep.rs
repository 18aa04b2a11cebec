//! Launches the blur that takes one pass over memory.

use beadvox_gpu::volume::layout::Divisor;
use beadvox_gpu::volume::neighbourhood::sweep::{self, MAX_RADIUS, SweepParams, TILE_WIDTH, staged_tiles};

use crate::Result;
use crate::driver::{Geometry, Properties};
use crate::volume::engine::Layout;
use crate::volume::engine::blocks_in_a_row;
use crate::volume::engine::tuning::SWEEP_MAX_CHUNKS;

/// Whether there is a kernel for these weights and this source: one radius for all axes, and symmetric.
pub fn takes(weights: &[Vec<f32>; 3], source: &Layout) -> bool {
    let radius = weights[0].len() / 2;
    let suits =
        |weights: &Vec<f32>| weights.len() == 2 * radius + 1 && weights.iter().eq(weights.iter().rev());
    let slice_span_bytes = source.row_pitch_bytes.saturating_mul(source.shape[1] as u64);
    (2..=MAX_RADIUS).contains(&radius)
        && weights.iter().all(suits)
        && source.shape[0] > 2 * radius
        && u32::try_from(slice_span_bytes).is_ok()
}

/// The slices for each block. More chunks fill the multiprocessors more evenly, but each repeats its margins.
fn chunk_depth(gpu: &Properties, tiles: u64, depth: u32, radius: u32) -> u32 {
    let steps = |&chunk_depth: &u32| {
        let waves = (tiles * u64::from(depth.div_ceil(chunk_depth))).div_ceil(gpu.multiprocessors.into());
        waves * u64::from(chunk_depth + 2 * radius)
    };
    (1..=SWEEP_MAX_CHUNKS).map(|chunks| depth.div_ceil(chunks)).min_by_key(steps).unwrap_or(depth)
}

/// # Safety
/// The kernel [`takes`] these weights and this source. The volumes are acquired, apart, and of one shape.
pub unsafe fn launch(
    gpu: &Properties,
    weights: &[Vec<f32>; 3],
    source: &Layout,
    target: &Layout,
) -> Result<()> {
    let radius = weights[0].len() / 2;
    let shape @ [depth, height, width] = target.shape.map(|length| length as u32);
    let [tiles_per_column, tiles_per_row] =
        [height.div_ceil(sweep::tile_height(radius)), width.div_ceil(TILE_WIDTH)].map(u64::from);
    let tiles = tiles_per_row * tiles_per_column;
    // Only those of the last round over the multiprocessors are cut, so that it is full too.
    let cut_tiles = (tiles - 1) % u64::from(gpu.multiprocessors) + 1;
    let params = SweepParams {
        source: source.rows(),
        target: target.rows(),
        tiles_per_row: Divisor::new(tiles_per_row),
        cut_tiles: Divisor::new(cut_tiles),
        weights: weights
            .each_ref()
            .map(|all| std::array::from_fn(|distance| all.get(radius + distance).copied().unwrap_or(0.0))),
        shape,
        whole_tiles: (tiles - cut_tiles) as u32,
        chunk_depth: chunk_depth(gpu, cut_tiles, depth, radius as u32),
    };
    let chunks = u64::from(depth.div_ceil(params.chunk_depth));
    let blocks = blocks_in_a_row(tiles - cut_tiles + cut_tiles * chunks, sweep::threads(radius));
    let geometry = Geometry { shared_bytes: staged_tiles(radius).1, ..blocks };
    // SAFETY: each whole tile and each chunk of the others has a block, and the caller vouches for the volumes.
    unsafe {
        match radius {
            2 => target.stream.launch::<sweep::SweepRadius2>(geometry, &params),
            3 => target.stream.launch::<sweep::SweepRadius3>(geometry, &params),
            4 => target.stream.launch::<sweep::SweepRadius4>(geometry, &params),
            5 => target.stream.launch::<sweep::SweepRadius5>(geometry, &params),
            6 => target.stream.launch::<sweep::SweepRadius6>(geometry, &params),
            7 => target.stream.launch::<sweep::SweepRadius7>(geometry, &params),
            8 => target.stream.launch::<sweep::SweepRadius8>(geometry, &params),
            9 => target.stream.launch::<sweep::SweepRadius9>(geometry, &params),
            10 => target.stream.launch::<sweep::SweepRadius10>(geometry, &params),
            11 => target.stream.launch::<sweep::SweepRadius11>(geometry, &params),
            _ => target.stream.launch::<sweep::SweepRadius12>(geometry, &params),
        }
    }
}
