//! Separable convolution of `f32` volumes, with the edge repeated. The CPU can also mirror it.

use beadvox_gpu::volume::layout::Divisor;
use beadvox_gpu::volume::neighbourhood::blur::{
    BlurColumns, BlurParams, BlurPlanes, TILE_HEIGHT, TILE_WIDTH, Taps, staged_rows,
};
use beadvox_gpu::volume::remap::Extension;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::sweep;
use crate::device::Buffer;
use crate::device::interrupt::stop_if_asked;
use crate::driver::Geometry;
use crate::volume::engine::Layout;
use crate::volume::engine::tuning::{
    BLUR_COLUMNS_THREADS, BLUR_PLANES_THREADS, CPU_BLUR_ROWS, CPU_BLUR_SLICES, CPU_LANES,
    two_blocks_shared_bytes,
};
use crate::volume::engine::{
    Source, Target, acquire_alike, blocks_in_a_row, for_each_task, host_slice, host_slice_mut,
};
use crate::{Result, Stream};

/// The weights of each axis, an odd number of them, ready for one device.
pub struct Convolution {
    weights: [Vec<f32>; 3],
    /// On a GPU: the padded weights of each axis, and then a single one, with their reach.
    on_gpu: Vec<(Buffer, u32)>,
    /// On a GPU: the result of the first pass, kept for the next volume of its shape.
    between: Option<Layout>,
}

const Z: usize = 0;
const Y: usize = 1;
const X: usize = 2;
const IDENTITY: usize = 3;

impl Convolution {
    pub fn new(stream: &Stream, weights: [Vec<f32>; 3]) -> Result<Self> {
        let upload = |(axis, weights): (usize, &Vec<f32>)| {
            let radius = weights.len() / 2;
            let reach = if axis == X { radius.next_multiple_of(4) } else { radius };
            let mut padded = vec![0.0; reach - radius];
            padded.extend(weights);
            padded.resize(padded.len().next_multiple_of(4), 0.0);
            Ok((Buffer::from_slice(stream, &padded)?, reach as u32))
        };
        let on_gpu = match stream.device().is_gpu() {
            true => weights.iter().chain([&vec![1.0]]).enumerate().map(upload).collect::<Result<_>>()?,
            false => Vec::new(),
        };
        Ok(Self { weights, on_gpu, between: None })
    }

    /// Blurs across the layers, if there are several.
    pub fn apply(&mut self, source: Source<f32>, target: Target<f32>) -> Result<()> {
        let (source, target): (&Layout, &Layout) = (&source.in_one_layer(), &target.in_one_layer());
        acquire_alike(&[source], &[target])?;
        let Some(gpu) = target.device().properties() else {
            convolve_on_cpu(&self.weights, Extension::Edge, source, target);
            return Ok(());
        };
        if sweep::takes(&self.weights, source) {
            // SAFETY: the kernel takes them, and the volumes were acquired above.
            return unsafe { sweep::launch(gpu, &self.weights, source, target) };
        }
        let fused = staged_rows(self.on_gpu[Y].1).1 <= two_blocks_shared_bytes(gpu);
        let along_z = target.shape[Z] > 1 && self.weights[Z].len() > 1;
        let passes = [Some(if fused { Y } else { IDENTITY }), (!fused).then_some(Y), along_z.then_some(Z)];
        let mut passes_left = passes.iter().flatten().count();
        if passes_left > 1 && self.between.as_ref().is_none_or(|between| between.shape != target.shape) {
            self.between = None;
            self.between = Some(Layout::zeros(target.stream.clone(), 4, 1, target.shape, false)?);
        }
        let mut from = source;
        for (index, across) in passes.into_iter().flatten().enumerate() {
            let to = self.between.as_ref().filter(|_| passes_left.is_multiple_of(2)).unwrap_or(target);
            self.launch(from, to, across, index == 0)?;
            (from, passes_left) = (to, passes_left - 1);
        }
        Ok(())
    }

    fn launch(&self, source: &Layout, target: &Layout, across: usize, with_x: bool) -> Result<()> {
        let (stream, [depth, height, width]) = (&target.stream, target.shape.map(|length| length as u32));
        acquire_alike(&[source], &[target])?;
        let taps = |axis: usize| {
            let (buffer, reach) = &self.on_gpu[axis];
            buffer.for_reading(stream).map(|weights| Taps { weights, reach: *reach })
        };
        let (slices, height) = if across == Z { (height, depth) } else { (depth, height) };
        let rows = |layout: &Layout| if across == Z { layout.rows().along_z() } else { layout.rows() };
        let params = BlurParams {
            source: rows(source),
            target: rows(target),
            across: taps(across)?,
            along: taps(X)?,
            tiles_per_row: Divisor::new(width.div_ceil(TILE_WIDTH).into()),
            tiles_per_column: Divisor::new(height.div_ceil(TILE_HEIGHT).into()),
            width,
            height,
        };
        let blocks = params.tiles_per_row.value * params.tiles_per_column.value * u64::from(slices);
        let shared_bytes = staged_rows(params.across.reach).1;
        let planes = Geometry { shared_bytes, ..blocks_in_a_row(blocks, BLUR_PLANES_THREADS) };
        let columns = blocks_in_a_row(blocks, BLUR_COLUMNS_THREADS);
        // SAFETY: the volumes are acquired and apart, each tile has a block, and the weights are padded.
        unsafe {
            if with_x {
                stream.launch::<BlurPlanes>(planes, &params)
            } else {
                stream.launch::<BlurColumns>(columns, &params)
            }
        }
    }
}

/// One pass over memory: each strip of rows is blurred along z into the cache, and from there along y and x.
///
/// The volumes are on the CPU, apart and of one shape. The extension is `Edge` or `Mirror`.
pub(in crate::volume::engine) fn convolve_on_cpu(
    weights: &[Vec<f32>; 3],
    extension: Extension,
    source: &Layout,
    target: &Layout,
) {
    let [depth, height, width] = target.shape;
    let [along_z, along_y, along_x] = weights;
    let along_z = if depth == 1 { &[1.0][..] } else { along_z };
    let [reach_z, reach_y, reach_x] = [along_z, along_y, along_x].map(|weights| weights.len() / 2);
    let strip_rows = CPU_BLUR_ROWS.max(4 * reach_y);
    let strips = height.div_ceil(strip_rows);
    let inside = |index: i32, length: usize| extension.source(index, length as u32).unwrap_or(0) as usize;
    let around = |centre: usize, reach: usize, length: usize| {
        (centre..=centre + 2 * reach).map(move |index| inside(index as i32 - reach as i32, length))
    };
    for_each_task(target.device(), strips * depth.div_ceil(CPU_BLUR_SLICES), &|task| {
        let (top, front) = (task % strips * strip_rows, task / strips * CPU_BLUR_SLICES);
        let bottom = height.min(top + strip_rows);
        let halo = top.saturating_sub(reach_y)..height.min(bottom + reach_y);
        let (mut strip, mut line) = (vec![0f32; halo.len() * width], vec![0f32; width + 2 * reach_x]);
        let mut starts = Vec::new();
        for z in front..depth.min(front + CPU_BLUR_SLICES) {
            stop_if_asked();
            // SAFETY: every start has `width` values after it, apart from the sums. The source is not being
            // written, and the target's rows belong to this task.
            unsafe {
                for (y, sums) in halo.clone().zip(strip.chunks_exact_mut(width)) {
                    let rows = around(z, reach_z, depth).map(|z| source.address_of([z, y, 0]));
                    weighted_sum(along_z, rows, &mut starts, sums);
                }
                for y in top..bottom {
                    let rows =
                        around(y, reach_y, height).map(|y| strip[(y - halo.start) * width..].as_ptr() as u64);
                    weighted_sum(along_y, rows, &mut starts, &mut line[reach_x..][..width]);
                    for place in (0..reach_x).chain(reach_x + width..line.len()) {
                        line[place] = line[reach_x + inside(place as i32 - reach_x as i32, width)];
                    }
                    let shifts = (0..along_x.len()).map(|shift| line[shift..].as_ptr() as u64);
                    weighted_sum(
                        along_x,
                        shifts,
                        &mut starts,
                        host_slice_mut(target.address_of([z, y, 0]), width),
                    );
                }
            }
        }
    });
}

/// # Safety
/// There is a row for each weight, as long as `sums` and apart from it, in host memory that is not being written.
unsafe fn weighted_sum(
    weights: &[f32],
    rows: impl Iterator<Item = u64>,
    starts: &mut Vec<u64>,
    sums: &mut [f32],
) {
    starts.clear();
    starts.extend(rows);
    // SAFETY: passed on to the caller.
    unsafe { sum_rows(weights, starts, sums) }
}

/// # Safety
/// As for [`weighted_sum`].
#[inline(never)]
unsafe fn sum_rows(weights: &[f32], starts: &[u64], sums: &mut [f32]) {
    // SAFETY: passed on to the caller.
    dispatch!(Level::new(), simd => unsafe {
        match sums.len() / CPU_LANES {
            0 => {
                for (x, sum) in sums.iter_mut().enumerate() {
                    *sum = weights.iter().zip(starts).map(|(weight, &start)| weight * host_slice::<f32>(start, x + 1)[x]).sum();
                }
            }
            1..4 => sum_in_groups::<_, 1>(simd, weights, starts, sums),
            _ => sum_in_groups::<_, 4>(simd, weights, starts, sums),
        }
    });
}

/// Keeps `N` vectors of sums in registers. The last group overlaps the one before.
///
/// # Safety
/// As for [`weighted_sum`], and there are sums for at least one group.
#[inline(always)]
unsafe fn sum_in_groups<S: Simd, const N: usize>(simd: S, weights: &[f32], starts: &[u64], sums: &mut [f32]) {
    let len = N * CPU_LANES;
    for group in 0..sums.len().div_ceil(len) {
        let (x, mut totals) = ((group * len).min(sums.len() - len), [f32x16::splat(simd, 0.0); N]);
        for (&weight, &start) in weights.iter().zip(starts) {
            // SAFETY: the group lies in the row.
            let values = unsafe { host_slice::<[f32; CPU_LANES]>(start + 4 * x as u64, N) };
            for (total, &values) in totals.iter_mut().zip(values) {
                *total = f32x16::simd_from(simd, values).mul_add(weight, *total);
            }
        }
        for (total, sums) in totals.into_iter().zip(sums[x..x + len].chunks_exact_mut(CPU_LANES)) {
            total.store_slice(sums);
        }
    }
}
