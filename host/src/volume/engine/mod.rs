//! All of the volume operations that needs `unsafe`: memory, launches on a GPU, and vectorised loops on the CPU's threads.
//!
//! What the rest of the module can call here is safe. It takes [`Source`]s and [`Target`]s, checks their shapes and
//! devices, and runs on the stream of what it writes.

#![allow(unsafe_code)]

pub(super) mod arithmetic;
pub(super) mod faces;
pub(super) mod fourier;
pub(super) mod measure;
pub(super) mod neighbourhood;
pub(crate) mod portable;
pub(super) mod remap;
pub(super) mod sampling;
mod storage;
pub(super) mod tuning;

pub(super) use storage::{
    AnyNumber, Array, Layout, Lent, Source, Storage, Target, checked_voxel_count, copy,
};
pub use storage::{MAX_AXIS_LENGTH, MAX_VOXELS};

use beadvox_gpu::volume::layout::{Run, Walk};
use fearless_simd::{Level, dispatch};

use crate::driver::Geometry;
use crate::{Device, Result};

/// Runs `work`, which must be `#[inline(always)]`, compiled for the best instruction set of this CPU.
#[inline(always)]
fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    dispatch!(Level::new(), _simd => work())
}

/// Asks for the `bytes` that lie a page after `address`. The processor's own prefetching stops at the end of each page.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn prefetch_ahead(address: u64, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    for offset_bytes in (4096..4096 + bytes as u64).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: a prefetch of any address is harmless, and every x86-64 has it.
        unsafe { _mm_prefetch::<_MM_HINT_T0>((address + offset_bytes) as *const i8) };
    }
}

/// A walk over layouts of one shape: as a single row, if all are packed.
fn walk_over<'a>(layouts: impl IntoIterator<Item = &'a Layout>, run_len: u64) -> Walk {
    let (mut packed, mut lengths) = (true, [1; 3]);
    for layout in layouts {
        packed &= layout.is_packed();
        lengths = layout.lengths();
    }
    Walk::new(if packed { [1, 1, lengths.iter().product()] } else { lengths }, run_len)
}

/// Checks that the layouts can be combined voxel by voxel, and orders the work on the first target's stream.
fn acquire_alike(sources: &[&Layout], targets: &[&Layout]) -> Result<()> {
    let lead = targets[0];
    sources.iter().chain(targets).try_for_each(|layout| lead.check_same_shape(layout))?;
    sources.iter().try_for_each(|source| source.acquire_for_reading(&lead.stream))?;
    targets.iter().try_for_each(|target| target.acquire_for_writing(&lead.stream))
}

/// A row of `blocks` blocks. Too many for a grid stay too many, so that the launch refuses them.
fn blocks_in_a_row(blocks: u64, block_threads: u32) -> Geometry {
    Geometry { grid: [u32::try_from(blocks).unwrap_or(u32::MAX), 1, 1], block_threads, shared_bytes: 0 }
}

/// Enough blocks to give each thread `items_per_thread` of the walk's runs.
fn covering(walk: &Walk, items_per_thread: usize) -> Geometry {
    let per_block = u64::from(tuning::BLOCK_THREADS) * items_per_thread as u64;
    blocks_in_a_row(walk.run_count.div_ceil(per_block), tuning::BLOCK_THREADS)
}

/// How many of the walk's runs make one task for a CPU thread.
fn runs_per_task(walk: &Walk) -> u64 {
    tuning::CPU_TASK_VOXELS.div_ceil(walk.run(0).len.into())
}

/// Calls `work`, which must be `#[inline(always)]`, once for each run, on the device's threads.
#[inline(always)]
fn for_each_run(device: &Device, walk: &Walk, work: impl Fn(Run) + Sync) {
    let runs = runs_per_task(walk);
    for_each_task(device, walk.run_count.div_ceil(runs) as usize, &|task| {
        let first = task as u64 * runs;
        vectorized(
            #[inline(always)]
            || {
                for number in first..walk.run_count.min(first + runs) {
                    work(walk.run(number));
                }
            },
        );
    });
}

/// Calls `work` for each index below `count`, on the device's threads.
fn for_each_task(device: &Device, count: usize, work: &(dyn Fn(usize) + Sync)) {
    device.workers().for_each(0..count, work);
}

/// # Safety
/// `len` aligned values lie at `address` in host memory, and nothing writes them during `'a`.
#[inline(always)]
unsafe fn host_slice<'a, T>(address: u64, len: usize) -> &'a [T] {
    // SAFETY: passed on to the caller.
    unsafe { std::slice::from_raw_parts(address as *const T, len) }
}

/// # Safety
/// `len` aligned values lie at `address` in host memory, and nothing else uses them during `'a`.
#[inline(always)]
unsafe fn host_slice_mut<'a, T>(address: u64, len: usize) -> &'a mut [T] {
    // SAFETY: passed on to the caller.
    unsafe { std::slice::from_raw_parts_mut(address as *mut T, len) }
}

/// Writes as many of `values` as the row has room for, from the voxel `first` on.
///
/// # Safety
/// The voxel lies in the target, which holds `f32`s in host memory, and nothing else uses those places.
#[inline(always)]
unsafe fn store_lanes(target: &Layout, first: [usize; 3], values: [f32; tuning::CPU_LANES]) {
    let count = tuning::CPU_LANES.min(target.shape[2] - first[2]);
    // SAFETY: the places lie in the row, and the caller has sole use of them.
    let row = unsafe { host_slice_mut(target.address_of(first), count) };
    match row.first_chunk_mut() {
        Some(whole) => *whole = values,
        None => row.copy_from_slice(&values[..count]),
    }
}
