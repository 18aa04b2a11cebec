//! A soft edge at the distance to the nearest voxel that reaches a level.

use beadvox_gpu::WARP_SIZE;
use beadvox_gpu::portable::drivers::channel::CPU_RUN;
use beadvox_gpu::volume::elementary::SoftEdge;
use beadvox_gpu::volume::layout::{Divisor, Run, Walk};
use beadvox_gpu::volume::neighbourhood::distance::{
    MeasureAlongRows, Reach, STRETCH, STRIP, SeedParams, SpreadAcrossRows, SpreadParams,
};

use crate::Result;
use crate::volume::engine::tuning::BLOCK_THREADS;
use crate::volume::engine::{
    Layout, Source, Target, acquire_alike, blocks_in_a_row, covering, for_each_run, host_slice,
    host_slice_mut,
};

/// For each layer on its own. A voxel has the lengths `steps`.
pub fn soften_around(
    source: Source<f32>,
    level: f32,
    steps: [f32; 3],
    edge: SoftEdge,
    target: Target<f32>,
) -> Result<()> {
    let scratch = Layout::unwritten(target.stream.clone(), 4, target.layers, target.shape, false)?;
    let passes: [(usize, &Layout, &Layout); 3] =
        [(2, &source, &target), (1, &target, &scratch), (0, &scratch, &target)];
    for (axis, from, to) in passes {
        acquire_alike(&[from], &[to])?;
        let reach = Reach {
            voxels: ((edge.end / steps[axis]).ceil() as u32).min(to.shape[axis] as u32),
            step: steps[axis],
        };
        // SAFETY: the two are acquired, apart and of one shape, and hold `f32`s.
        unsafe {
            match (to.device().is_gpu(), axis) {
                (true, 2) => launch_along_rows(from, level, reach, to)?,
                (true, _) => launch_across_rows(from, axis, reach, edge, to)?,
                (false, 2) => spread_on_cpu(from, axis, reach, edge, to, move |value| {
                    if value >= level { 0.0 } else { f32::INFINITY }
                }),
                (false, _) => spread_on_cpu(from, axis, reach, edge, to, |squared_distance| squared_distance),
            }
        }
    }
    Ok(())
}

/// # Safety
/// The two are acquired, apart and of one shape, and hold `f32`s.
unsafe fn launch_along_rows(source: &Layout, level: f32, reach: Reach, target: &Layout) -> Result<()> {
    let walk = Walk::new(target.lengths(), STRETCH.into());
    let geometry =
        blocks_in_a_row(walk.run_count.div_ceil((BLOCK_THREADS / WARP_SIZE).into()), BLOCK_THREADS);
    let params = SeedParams { walk, source: source.rows(), target: target.rows(), level, reach };
    // SAFETY: each stretch has a warp, and the caller vouches for the volumes.
    unsafe { target.stream.launch::<MeasureAlongRows>(geometry, &params) }
}

/// # Safety
/// As for [`launch_along_rows`]. The axis is y, or z, whose pass is the last.
unsafe fn launch_across_rows(
    source: &Layout,
    axis: usize,
    reach: Reach,
    edge: SoftEdge,
    target: &Layout,
) -> Result<()> {
    let [height, slices, width] = [axis, 1 - axis, 2].map(|axis| target.shape[axis] as u64);
    let rows = |layout: &Layout| if axis == 0 { layout.rows().along_z() } else { layout.rows() };
    let params = SpreadParams {
        walk: Walk::new([target.layers as u64 * slices, height.div_ceil(STRIP as u64), width], 1),
        source: rows(source),
        target: rows(target),
        slices_per_layer: Divisor::new(slices),
        layer_pitches_bytes: [source, target].map(Layout::layer_pitch_bytes),
        height: height as u32,
        reach,
        is_last: (axis == 0).into(),
        edge,
    };
    // SAFETY: each column of a strip has a thread, and the caller vouches for the volumes.
    unsafe { target.stream.launch::<SpreadAcrossRows>(covering(&params.walk, 1), &params) }
}

/// Takes one offset at a time for a whole run, which vectorises. `squared` gives a voxel's own squared distance.
///
/// # Safety
/// As for [`launch_along_rows`], on the CPU.
unsafe fn spread_on_cpu(
    source: &Layout,
    axis: usize,
    reach: Reach,
    edge: SoftEdge,
    target: &Layout,
    squared: impl Fn(f32) -> f32 + Copy + Sync,
) {
    let pitch_bytes = [source.slice_pitch_bytes, source.row_pitch_bytes, 4][axis] as i64;
    let (length, most) = (target.shape[axis] as i64, i64::from(reach.voxels));
    for_each_run(
        target.device(),
        &Walk::new(target.lengths(), CPU_RUN as u64),
        #[inline(always)]
        |run: Run| {
            // The compiler knows local copies apart from the values.
            let (squared, edge) = (squared, edge);
            let (own, len) = (source.rows().at(run, 4), i64::from(run.len));
            // SAFETY: the run lies in the target, and belongs to this task.
            let values: &mut [f32] = unsafe { host_slice_mut(target.rows().at(run, 4), len as usize) };
            values.fill(f32::INFINITY);
            // Only along x do the voxels of a run differ in their place.
            let first = [run.slice % target.shape[0] as u64, run.y, run.x][axis] as i64;
            let last = if axis == 2 { first + len - 1 } else { first };
            for offset in (-most).max(-last)..=most.min(length - 1 - first) {
                let taken = if axis == 2 {
                    (-offset - first).max(0)..len.min(length - offset - first)
                } else {
                    0..len
                };
                let address = own.wrapping_add_signed(offset * pitch_bytes + 4 * taken.start);
                let values = &mut values[taken.start as usize..taken.end as usize];
                // SAFETY: these are the voxels that have a neighbour at this offset.
                let others: &[f32] = unsafe { host_slice(address, values.len()) };
                let added = reach.squared_distance(offset as i32);
                for (value, &other) in values.iter_mut().zip(others) {
                    let candidate = squared(other) + added;
                    *value = if candidate < *value { candidate } else { *value };
                }
            }
            if axis == 0 {
                values.iter_mut().for_each(|value| *value = edge.at_root_of(*value));
            }
        },
    );
}
