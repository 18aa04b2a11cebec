//! Reduces each layer of a region to a few numbers, in an order that does not vary.

use std::ops::Range;
use std::sync::MutexGuard;

use beadvox_gpu::volume::edge::{EdgeMean, FindEdgeMean, Normalize, NormalizeParams, Normalizer};
use beadvox_gpu::volume::layout::{Divisor, HostMemory, QUAD, Typed, Walk};
use beadvox_gpu::volume::peak::{FindWrappedPeak, Highest, WrappedPeak};
use beadvox_gpu::volume::reduce::{ReduceParams, Reduction, shared_scratch};
use beadvox_gpu::volume::statistics::{
    Compare, CompareVolumes, Moments, Ordered, Summarize, SummarizeF32, SummarizeF64, Summary,
};
use beadvox_gpu::volume::voxel::VoxelType;
use beadvox_gpu::{Global, GlobalMut, Kernel};

use super::convert::HostWorking;
use super::map::Numbers;
use super::tuning::{
    BLOCK_THREADS, CPU_LANES, CPU_RUN, CPU_TASK_VOXELS, REDUCTION_ITEMS_PER_THREAD, reduction_blocks,
};
use super::{
    blocks_in_a_row, for_each_run, host_slice, host_slice_mut, runs_per_task, vectorized, walk_over,
};
use crate::device::Scratch;
use crate::driver::Geometry;
use crate::volume::region::Region;
use crate::{Result, Stream};

/// A reduction with its kernel and its CPU code.
pub trait Runnable: Reduction {
    type Kernel: Kernel<Params = ReduceParams<Self>>;
    /// For a kernel whose threads have many loads in flight: how many of its blocks a multiprocessor holds. One wave
    /// of those is the fastest for a single layer.
    const BLOCKS_PER_MULTIPROCESSOR: Option<u64> = None;

    fn items_per_task(&self) -> u64 {
        CPU_TASK_VOXELS
    }

    /// # Safety
    /// The volumes are live host memory, not being written, and have this layer and these items.
    unsafe fn gather_on_cpu(&self, layer: u64, items: Range<u64>) -> Self::Partial;
}

/// Room for any partial or output.
const SLOT_BYTES: u64 = 64;

/// Runs reductions on one stream, and keeps up to two sets of results where later work can read them.
///
/// A GPU's scratch holds the block counters, then the partials, then those results.
pub struct Reducer<'a> {
    stream: &'a Stream,
    layers: u64,
    /// With the most blocks of a launch.
    scratch: Option<(MutexGuard<'a, Scratch>, u64)>,
    on_cpu: [Vec<u64>; 2],
}

impl<'a> Reducer<'a> {
    pub fn new(stream: &'a Stream, sources: &[&Region]) -> Result<Self> {
        sources.iter().try_for_each(|source| source.acquire_for_reading(stream))?;
        let layers = sources[0].layers as u64;
        let reserve = |blocks| {
            Ok::<_, crate::Error>((
                stream.scratch(2 * (blocks + layers) * SLOT_BYTES, layers * SLOT_BYTES)?,
                blocks,
            ))
        };
        let scratch = stream.device().properties().map(reduction_blocks).map(reserve).transpose()?;
        Ok(Self { stream, layers, scratch, on_cpu: Default::default() })
    }

    /// The result for each layer. It waits for them.
    pub fn fetch<R: Runnable>(&mut self, reduction: R) -> Result<Vec<R::Output>> {
        let Some((scratch, _)) = &self.scratch else { return Ok(self.run_on_cpu(&reduction)) };
        self.launch(reduction, scratch.mapped_address)?;
        self.stream.synchronize()?;
        // SAFETY: the kernel has finished writing an output for each layer there.
        Ok(unsafe { host_slice(scratch.host_address, self.layers as usize) }.to_vec())
    }

    /// Leaves the results on the device as set 0 or 1, for work that is queued while `self` lives.
    pub fn keep<R: Runnable>(&mut self, reduction: R, set: usize) -> Result<Global<R::Output>> {
        let Some((scratch, blocks)) = &self.scratch else {
            self.on_cpu[set] = bytemuck::pod_collect_to_vec(&self.run_on_cpu(&reduction));
            return Ok(Global::new(self.on_cpu[set].as_ptr() as u64, self.layers));
        };
        let address = scratch.device_address + (2 * blocks + set as u64 * self.layers) * SLOT_BYTES;
        self.launch(reduction, address)?;
        Ok(Global::new(address, self.layers))
    }

    fn blocks_per_layer<R: Runnable>(&self, items: u64, most_blocks: u64) -> u64 {
        let multiprocessors = self.stream.device().properties().map_or(1, |gpu| gpu.multiprocessors);
        let most = match R::BLOCKS_PER_MULTIPROCESSOR {
            Some(blocks) if self.layers == 1 => most_blocks.min(blocks * u64::from(multiprocessors)),
            _ => most_blocks / self.layers,
        };
        items.div_ceil(u64::from(BLOCK_THREADS) * REDUCTION_ITEMS_PER_THREAD).min(most).max(1)
    }

    fn launch<R: Runnable>(&self, reduction: R, outputs_address: u64) -> Result<()> {
        const {
            assert!(
                size_of::<R::Partial>() <= SLOT_BYTES as usize
                    && size_of::<R::Output>() <= SLOT_BYTES as usize
            )
        };
        let (scratch, blocks) = self.scratch.as_ref().expect("only GPUs launch");
        let blocks_per_layer = self.blocks_per_layer::<R>(reduction.item_count(), *blocks);
        let params = ReduceParams {
            reduction,
            outputs: GlobalMut::new(outputs_address, self.layers),
            partials: GlobalMut::new(scratch.device_address + blocks * SLOT_BYTES, *blocks),
            finished_blocks: GlobalMut::new(scratch.device_address, *blocks),
            blocks_per_layer: blocks_per_layer as u32,
        };
        let geometry = blocks_in_a_row(self.layers * blocks_per_layer, BLOCK_THREADS);
        // SAFETY: the sources are acquired, and the scratch has the layout above, with its counters at zero.
        unsafe {
            self.stream
                .launch::<R::Kernel>(Geometry { shared_bytes: shared_scratch::<R>().1, ..geometry }, &params)
        }
    }

    fn run_on_cpu<R: Runnable>(&self, reduction: &R) -> Vec<R::Output> {
        let (items, per_task) = (reduction.item_count(), reduction.items_per_task());
        let tasks = items.div_ceil(per_task);
        let mut partials = vec![R::EMPTY; (self.layers * tasks) as usize];
        self.stream.device().workers().for_each(partials.iter_mut().zip(0..), |(partial, task): (_, u64)| {
            let first = task % tasks * per_task;
            // SAFETY: the sources are borrowed host memory, and the items are in range.
            *partial = unsafe { reduction.gather_on_cpu(task / tasks, first..items.min(first + per_task)) };
        });
        let total = |partials: &[R::Partial]| partials.iter().copied().fold(R::EMPTY, R::combine);
        // SAFETY: as above.
        let finish = |(partials, layer)| unsafe { reduction.finish(HostMemory, layer, total(partials)) };
        partials.chunks(tasks as usize).zip(0..).map(finish).collect()
    }
}

/// A walk over one layer of each region.
fn layer_walk(regions: &[&Region]) -> Walk {
    let layers: Vec<_> = regions.iter().map(|region| region.first_layer()).collect();
    walk_over(&layers, if regions[0].device().is_gpu() { QUAD } else { CPU_RUN as u64 })
}

fn summarize<const F32: bool>((region, voxel_type): Numbers) -> Summarize<F32> {
    Summarize {
        walk: layer_walk(&[region]),
        volume: region.typed(voxel_type),
        layer_pitch_bytes: region.layer_pitch_bytes(),
        voxel_count: (region.voxel_count() / region.layers) as u64,
    }
}

pub fn summaries(numbers @ (region, voxel_type): Numbers) -> Result<Vec<Summary>> {
    let mut reducer = Reducer::new(&region.stream, &[region])?;
    match voxel_type {
        VoxelType::F32 => reducer.fetch(summarize::<true>(numbers)),
        _ => reducer.fetch(summarize::<false>(numbers)),
    }
}

pub fn edge_mean((region, voxel_type): Numbers) -> EdgeMean {
    EdgeMean::new(region.typed(voxel_type), region.shape.map(|length| length as u64))
}

/// The sums of products, absolute differences and squared differences.
pub fn compare(a: Numbers, b: Numbers) -> Result<[f64; 3]> {
    a.0.check_same_shape(b.0)?;
    let compare = Compare { walk: layer_walk(&[a.0, b.0]), volumes: [a.0.typed(a.1), b.0.typed(b.1)] };
    Ok(Reducer::new(&a.0.stream, &[a.0, b.0])?.fetch(compare)?[0])
}

/// Normalises each layer of `f32`s by its edge mean and deviation, without waiting.
pub fn normalize(region: &Region) -> Result<()> {
    let (stream, numbers) = (&region.stream, (region, VoxelType::F32));
    region.acquire_for_writing(stream)?;
    let mut reducer = Reducer::new(stream, &[region])?;
    let summarize @ Summarize { walk, layer_pitch_bytes, voxel_count, .. } = summarize::<true>(numbers);
    let (edge_means, summaries) = (reducer.keep(edge_mean(numbers), 0)?, reducer.keep(summarize, 1)?);
    let volume = region.rows();
    if stream.device().is_gpu() {
        let blocks = walk.run_count.div_ceil(u64::from(BLOCK_THREADS) * REDUCTION_ITEMS_PER_THREAD);
        let blocks_per_layer = Divisor::new(blocks);
        let params = NormalizeParams {
            walk,
            volume,
            layer_pitch_bytes,
            voxel_count,
            edge_means,
            summaries,
            blocks_per_layer,
        };
        // SAFETY: the region is acquired, and the reducer holds a mean and a summary for each layer.
        return unsafe {
            stream.launch::<Normalize>(blocks_in_a_row(blocks * reducer.layers, BLOCK_THREADS), &params)
        };
    }
    // SAFETY: on the CPU the reducer holds them in host memory.
    let (edge_means, summaries) = unsafe {
        (
            host_slice::<f64>(edge_means.address(), region.layers),
            host_slice::<Summary>(summaries.address(), region.layers),
        )
    };
    for_each_run(
        stream.device(),
        &Walk::new(region.lengths(), CPU_TASK_VOXELS),
        || (usize::MAX, Normalizer::new(0.0, 0.0, 1)),
        #[inline(always)]
        |(known, normalizer), run| {
            let layer = run.slice as usize / region.shape[0];
            if std::mem::replace(known, layer) != layer {
                *normalizer = Normalizer::new(edge_means[layer], summaries[layer].scatter, voxel_count);
            }
            // SAFETY: the run lies in the region, and belongs to this task.
            for value in unsafe { host_slice_mut::<f32>(volume.at(run, 4), run.len as usize) } {
                *value = normalizer.apply(*value);
            }
        },
    );
    Ok(())
}

/// Independent running results, one for each lane of a register.
struct Lanes<W> {
    min: [W; CPU_LANES],
    max: [W; CPU_LANES],
    sum: [f64; CPU_LANES],
    sum_of_squares: [f64; CPU_LANES],
}

impl<W: Ordered> Lanes<W> {
    #[inline(always)]
    fn add(&mut self, lane: usize, value: W, pivot: f64) {
        // A comparison with NaN fails, which skips it.
        self.min[lane] = if value < self.min[lane] { value } else { self.min[lane] };
        self.max[lane] = if value > self.max[lane] { value } else { self.max[lane] };
        let difference = value.into() - pivot;
        self.sum[lane] += difference;
        self.sum_of_squares[lane] += difference * difference;
    }
}

/// # Safety
/// The runs lie in live host memory that is not being written, and whose type suits `W`.
#[inline(always)]
unsafe fn moments<W: Ordered + HostWorking>(
    volume: Typed,
    walk: &Walk,
    runs: Range<u64>,
    pivot: f64,
) -> Moments {
    let (lowest, highest) = (W::from(f32::NEG_INFINITY), W::from(f32::INFINITY));
    let zeros = [0.0; CPU_LANES];
    let mut lanes =
        Lanes { min: [highest; CPU_LANES], max: [lowest; CPU_LANES], sum: zeros, sum_of_squares: zeros };
    let (mut spare, mut max, mut run_of_max) = ([lowest; CPU_RUN], lowest, runs.start);
    for index in runs.clone() {
        // SAFETY: passed on to the caller.
        let (groups, rest) = unsafe { W::read(volume, walk.run(index), &mut spare) }.as_chunks::<CPU_LANES>();
        for group in groups {
            for (lane, &value) in group.iter().enumerate() {
                lanes.add(lane, value, pivot);
            }
        }
        for &value in rest {
            lanes.add(0, value, pivot);
        }
        if lanes.max.iter().fold(false, |any, &value| any | (value > max)) {
            (max, run_of_max) = (lanes.max.into_iter().fold(max, W::greater), index);
        }
    }
    // Unless the maximum is minus infinity or absent, its first place is in the first run tried.
    let place = (run_of_max..runs.end).map(|index| walk.run(index)).find_map(|run| {
        // SAFETY: passed on to the caller.
        let offset = unsafe { W::read(volume, run, &mut spare) }.iter().position(|&value| value == max)?;
        Some(walk.flat_index(run) + offset as u64)
    });
    Moments {
        min: place.map_or(f64::NAN, |_| lanes.min.into_iter().fold(highest, W::lesser).into()),
        max: place.map_or(Highest::NONE, |index| Highest { value: max.into(), index: index as f64 }),
        sum: lanes.sum.iter().sum(),
        sum_of_squares: lanes.sum_of_squares.iter().sum(),
    }
}

macro_rules! runnable_summaries {
    ($($f32:literal: $kernel:ty, $working:ty;)+) => {$(
        impl Runnable for Summarize<$f32> {
            type Kernel = $kernel;
            const BLOCKS_PER_MULTIPROCESSOR: Option<u64> = if $f32 { Some(2) } else { None };

            fn items_per_task(&self) -> u64 {
                runs_per_task(&self.walk)
            }

            unsafe fn gather_on_cpu(&self, layer: u64, runs: Range<u64>) -> Moments {
                // SAFETY: passed on to the caller.
                unsafe {
                    let pivot = self.pivot(HostMemory, layer);
                    vectorized(#[inline(always)] || moments::<$working>(self.layer(layer), &self.walk, runs, pivot))
                }
            }
        }
    )+};
}

runnable_summaries! {
    true: SummarizeF32, f32;
    false: SummarizeF64, f64;
}

impl Runnable for Compare {
    type Kernel = CompareVolumes;

    fn items_per_task(&self) -> u64 {
        runs_per_task(&self.walk)
    }

    unsafe fn gather_on_cpu(&self, _: u64, runs: Range<u64>) -> [f64; 3] {
        let (mut sums, [mut a, mut b]) = ([[0.0; CPU_LANES]; 3], [[0.0; CPU_RUN]; 2]);
        vectorized(
            #[inline(always)]
            || {
                for run in runs.map(|index| self.walk.run(index)) {
                    let (len, padded) = (run.len as usize, (run.len as usize).next_multiple_of(CPU_LANES));
                    for (values, volume) in [&mut a, &mut b].into_iter().zip(self.volumes) {
                        // SAFETY: passed on to the caller.
                        unsafe { f64::convert_from(volume, run, &mut values[..len]) };
                        values[len..padded].fill(0.0);
                    }
                    for (a, b) in
                        a[..padded].as_chunks::<CPU_LANES>().0.iter().zip(b.as_chunks::<CPU_LANES>().0)
                    {
                        for lane in 0..CPU_LANES {
                            for (sum, term) in sums.iter_mut().zip(Self::terms(a[lane], b[lane])) {
                                sum[lane] += term;
                            }
                        }
                    }
                }
            },
        );
        sums.map(|lanes| lanes.iter().sum())
    }
}

impl Runnable for EdgeMean {
    type Kernel = FindEdgeMean;
    const BLOCKS_PER_MULTIPROCESSOR: Option<u64> = Some(5);

    unsafe fn gather_on_cpu(&self, layer: u64, items: Range<u64>) -> f64 {
        // SAFETY: passed on to the caller.
        unsafe { self.sum(HostMemory, layer, items) }
    }
}

impl Runnable for WrappedPeak {
    type Kernel = FindWrappedPeak;

    unsafe fn gather_on_cpu(&self, layer: u64, items: Range<u64>) -> Highest {
        // SAFETY: passed on to the caller.
        unsafe { self.search(HostMemory, layer, items) }
    }
}
