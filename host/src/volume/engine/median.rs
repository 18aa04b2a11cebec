//! Medians of windows, with the volume mirrored at its faces.

use beadvox_gpu::volume::layout::{Divisor, HostMemory, Memory, Walk};
use beadvox_gpu::volume::median::{
    COLUMN_DEPTH, CubesParams, MedianOfCubes, MedianOfWindows, Sortable, WindowMedian, medians_along_z,
};
use beadvox_gpu::volume::remap::Extension;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::generate::{Generator, generate};
use super::remap::{Outside, remap};
use super::tuning::{CPU_LANES, CPU_MEDIAN_BRICK as BRICK};
use super::{acquire_alike, covering, for_each_task, store_lanes};
use crate::Result;
use crate::device::interrupt::stop_if_asked;
use crate::volume::region::Region;

/// The regions hold `f32`s and are apart, and the source has no NaN. `padded` is scratch space that is kept.
pub fn median(
    source: &Region,
    radius: [usize; 3],
    target: &Region,
    padded: &mut Option<Region>,
) -> Result<()> {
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
        // SAFETY: the regions are acquired, apart and of one shape, and each column has a thread.
        return unsafe { target.stream.launch::<MedianOfCubes>(covering(&params.walk, 1), &params) };
    }

    // The CPU takes whole vectors, so its rows are longer.
    let taken = [depth, height, if on_gpu { width } else { width.next_multiple_of(CPU_LANES) }];
    let shape = std::array::from_fn(|axis| taken[axis] + 2 * radius[axis]);
    let padded = match padded.take().filter(|kept| (kept.layers, kept.shape) == (target.layers, shape)) {
        Some(kept) => padded.insert(kept),
        None => padded.insert(Region::zeros(target.stream.clone(), 4, target.layers, shape, false)?),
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
    let function = WindowMedian { padded: padded.rows(), target_depth: Divisor::new(depth as u64), sides };
    // SAFETY: the padded copy holds every window, also those that fill up a vector.
    unsafe { generate(function, &[padded], target) }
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
unsafe fn cubes_of_brick<S: Simd>(simd: S, padded: &Region, target: &Region, [front, top]: [usize; 2]) {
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
                            HostMemory.load::<[f32; CPU_LANES]>(address)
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

impl Generator for WindowMedian {
    type Kernel = MedianOfWindows;

    #[inline(always)]
    unsafe fn fill(&self, [slice, y, left]: [u32; 3], values: &mut [f32]) {
        for (values, x) in values.chunks_mut(CPU_LANES).zip((left..).step_by(CPU_LANES)) {
            stop_if_asked();
            // SAFETY: on the CPU the padded rows have room for whole vectors of windows.
            let medians = unsafe { self.bisect::<CPU_LANES>(HostMemory, [slice, y, x]) };
            values.copy_from_slice(&medians[..values.len()]);
        }
    }
}
