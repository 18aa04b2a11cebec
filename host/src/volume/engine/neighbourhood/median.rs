//! Medians of windows, with the volume mirrored at its faces.

use beadvox_gpu::volume::layout::{Direct, Divisor, Memory, Walk};
use beadvox_gpu::volume::neighbourhood::median::{
    COLUMN_DEPTH, CubesParams, MedianOfCubes, MedianOfWindows, Sortable, WindowMedian, medians_along_z,
};
use beadvox_gpu::volume::remap::Extension;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use crate::Result;
use crate::device::interrupt::stop_if_asked;
use crate::volume::engine::Layout;
use crate::volume::engine::remap::{Outside, remap};
use crate::volume::engine::tuning::{CPU_LANES, CPU_MEDIAN_BRICK as BRICK};
use crate::volume::engine::{
    Source, Storage, Target, acquire_alike, covering, for_each_run, for_each_task, store_lanes,
};

/// The source has no NaN. `padded` is scratch space that is kept.
pub fn median(
    source: Source<f32>,
    radius: [usize; 3],
    target: Target<f32>,
    padded: &mut Option<Storage<f32>>,
) -> Result<()> {
    let (source, target): (&Layout, &Layout) = (&source, &target);
    acquire_alike(&[source], &[target])?;
    let (on_gpu, [depth, height, width]) = (target.device().is_gpu(), target.shape);
    let takes_cubes = radius == [1; 3] && target.layers == 1;
    if takes_cubes && on_gpu {
        let columns = [depth.div_ceil(COLUMN_DEPTH as usize), height, width].map(|length| length as u64);
        let params = CubesParams {
            walk: Walk::new(columns, 1),
            source: source.rows(),
            target: target.rows(),
            shape: target.shape.map(|length| length as u32),
        };
        // SAFETY: the volumes are acquired, apart and of one shape, and each column has a thread.
        return unsafe { target.stream.launch::<MedianOfCubes>(covering(&params.walk, 1), &params) };
    }

    // The CPU takes whole vectors, so its rows are longer.
    let taken = [depth, height, if on_gpu { width } else { width.next_multiple_of(CPU_LANES) }];
    let shape = std::array::from_fn(|axis| taken[axis] + 2 * radius[axis]);
    let padded: &Layout = match padded
        .take()
        .filter(|kept| (kept.layers, kept.shape, kept.device()) == (target.layers, shape, target.device()))
    {
        Some(kept) => padded.insert(kept),
        None => padded.insert(Storage::zeros(target.stream.clone(), target.layers, shape)?),
    };
    remap(source, padded, radius.map(|margin| -(margin as isize)), Outside::Extended(Extension::Mirror))?;
    if takes_cubes {
        let strips = height.div_ceil(BRICK);
        for_each_task(target.device(), strips * depth.div_ceil(BRICK), &|task| {
            let corner = [task / strips * BRICK, task % strips * BRICK];
            // SAFETY: both are on the CPU, the margins are 1, and each task has its own rows.
            dispatch!(Level::new(), simd => unsafe { cubes_of_brick(simd, padded, target, corner) });
        });
        return Ok(());
    }
    let sides = radius.map(|radius| 2 * radius as u32 + 1);
    let windows = WindowMedian {
        walk: Walk::new(target.lengths(), if on_gpu { 1 } else { CPU_LANES as u64 }),
        target: target.rows(),
        padded: padded.rows(),
        target_depth: Divisor::new(depth as u64),
        sides,
    };
    if on_gpu {
        // SAFETY: the padded copy holds every window, and each voxel has a thread.
        return unsafe { target.stream.launch::<MedianOfWindows>(covering(&windows.walk, 1), &windows) };
    }
    for_each_run(
        target.device(),
        &windows.walk,
        #[inline(always)]
        |run| {
            stop_if_asked();
            let first = [run.slice, run.y, run.x];
            // SAFETY: the padded rows have room for whole vectors of windows, and the run belongs to this task.
            unsafe {
                let medians = windows.bisect::<CPU_LANES>(Direct, first.map(|index| index as u32));
                store_lanes(target, first.map(|index| index as usize), medians);
            }
        },
    );
    Ok(())
}

#[derive(Clone, Copy)]
struct Lanes<S: Simd>(f32x16<S>);

impl<S: Simd> Sortable for Lanes<S> {
    #[inline(always)]
    fn lesser(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }

    #[inline(always)]
    fn greater(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }
}

/// # Safety
/// `padded` is the source in host memory, with margins of 1 and room for whole vectors. Nothing else uses the rows
/// of the target's brick.
#[inline(always)]
unsafe fn cubes_of_brick<S: Simd>(simd: S, padded: &Layout, target: &Layout, [front, top]: [usize; 2]) {
    let [depth, height, width] = target.shape;
    for y in top..height.min(top + BRICK) {
        for x in (0..width).step_by(CPU_LANES) {
            medians_along_z(
                BRICK.min(depth - front) as u32,
                #[inline(always)]
                |square| {
                    let corner = padded.address_of([front + square as usize, y, x]);
                    let mut values = [Lanes(f32x16::splat(simd, 0.0)); 9];
                    for (value, place) in values.iter_mut().zip(0..) {
                        let address = corner + place / 3 * padded.row_pitch_bytes + place % 3 * 4;
                        // SAFETY: the square lies in the padded copy.
                        *value = Lanes(f32x16::simd_from(simd, unsafe {
                            Direct.load::<[f32; CPU_LANES]>(address)
                        }));
                    }
                    values
                },
                // SAFETY: the voxel lies in the brick.
                #[inline(always)]
                |cube, medians| unsafe {
                    store_lanes(target, [front + cube as usize, y, x], medians.0.into())
                },
            );
        }
    }
}
