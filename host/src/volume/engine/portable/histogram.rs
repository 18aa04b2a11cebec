//! Running a histogram.

use std::mem::MaybeUninit;

use beadvox_gpu::portable::drivers::histogram::{HistogramParams, count, shared_counters};
use beadvox_gpu::portable::drivers::kind;
use beadvox_gpu::portable::{Histogram, Index, Voxels, Weight};

use super::Sources;
use super::launch::{acquire_tables, catching_panics, cover, launch, typed};
use super::operands::Operands;
use crate::Result;
use crate::device::Buffer;
use crate::driver::Geometry;
use crate::error::{ensure, error};
use crate::volume::engine::tuning::{
    BLOCK_THREADS, REDUCTION_ITEMS_PER_THREAD, reduction_blocks, two_blocks_shared_bytes,
};
use crate::volume::engine::{blocks_in_a_row, runs_per_task, vectorized};

/// The most bins of a histogram: 2²⁰.
pub const MAX_BINS: usize = 1 << 20;

/// The CPU's threads together hold at most this many counters, unless one thread needs more.
const MOST_CPU_COUNTERS: usize = 1 << 25;

/// The sum of the weights in each of `bins` bins, over all layers of a stack. It runs on the first source's device and
/// stream, and waits.
///
/// # Errors
/// `Mismatch` unless all sources have one shape and device, and `KernelPanic`, also for a bin beyond the last.
pub fn histogram<K: Histogram>(
    kernel: &K,
    sources: impl Sources<K::Input>,
    bins: usize,
) -> Result<Vec<<K::Weight as Weight>::Sum>> {
    ensure!(
        (1..=MAX_BINS).contains(&bins),
        InvalidSetting,
        "a histogram has 1 to {MAX_BINS} bins, not {bins}"
    );
    let operands = Operands::of_sources(&sources)?;
    let (layouts, lead) = (operands.layouts()?, operands.lead()?);
    let (stream, per_bin) = (&lead.stream, K::Weight::COUNTERS as usize);
    for source in &layouts {
        lead.check_same_shape(source)?;
        source.acquire_for_reading(stream)?;
    }
    acquire_tables(kernel, stream)?;
    let (cover, sources) = (cover(lead, &layouts, 1, K::USES_INDEX), typed::<K::Input>(&layouts));
    let zeros = || {
        bytemuck::allocation::try_zeroed_vec::<u64>(bins * per_bin)
            .map_err(|()| error!(OutOfMemory, "cannot allocate {bins} bins"))
    };
    let mut counters = zeros()?;

    if let Some(gpu) = stream.device().properties() {
        let buffer = Buffer::new(stream.device(), size_of_val(&counters[..]) as u64)?;
        buffer.zero(stream)?;
        let fits = shared_counters(counters.len() as u32).1 <= two_blocks_shared_bytes(gpu);
        let params = HistogramParams::<K> {
            cover,
            sources,
            counters: buffer.for_writing(stream)?,
            bins: bins as u32,
            shared_counters: if fits { counters.len() as u32 } else { 0 },
            kernel: *kernel,
        };
        let wanted = cover.walk.run_count.div_ceil(u64::from(BLOCK_THREADS) * REDUCTION_ITEMS_PER_THREAD);
        let blocks = blocks_in_a_row(wanted.min(reduction_blocks(gpu)), BLOCK_THREADS);
        let geometry = Geometry { shared_bytes: shared_counters(params.shared_counters).1, ..blocks };
        // SAFETY: all is acquired, and the counters are zeroed and as many as the bins have.
        unsafe { launch::<kind::Histogram, K>(stream, geometry, params, None) }?;
        buffer.read(stream, &mut counters)?;
    } else {
        let (runs, per_task) = (cover.walk.run_count, runs_per_task(&cover.walk));
        let threads = stream
            .device()
            .threads()
            .min(runs.div_ceil(per_task) as usize)
            .min(MOST_CPU_COUNTERS / counters.len());
        let mut of_threads = (0..threads.max(1)).map(|_| zeros()).collect::<Result<Vec<_>>>()?;
        let count_runs = |counters: &mut Vec<u64>, task: u64| {
            vectorized(
                #[inline(always)]
                || {
                    let (kernel, counters, mut spare) = (*kernel, &mut counters[..], MaybeUninit::uninit());
                    for number in task * per_task..runs.min((task + 1) * per_task) {
                        let run = cover.run(0, number);
                        let first = cover.index([run.slice, run.y, run.x]);
                        // SAFETY: the run lies in the sources, which are borrowed host memory.
                        let inputs = unsafe { K::Input::read_run(&sources, run, spare.as_mut_ptr()) };
                        for place in 0..run.len as usize {
                            let index = Index { x: first.x.wrapping_add(place as i32), ..first };
                            // SAFETY: the place lies in the run.
                            let input = unsafe { K::Input::get(inputs, place) };
                            count(&kernel, bins as u32, index, input, |counter, amount| {
                                counters[counter as usize] += u64::from(amount)
                            });
                        }
                    }
                },
            )
        };
        let workers = stream.device().workers();
        catching_panics(K::ENTRY_NAME, || {
            workers.for_each_with(&mut of_threads, 0..runs.div_ceil(per_task), count_runs)
        })?;
        for of_thread in of_threads {
            counters.iter_mut().zip(of_thread).for_each(|(sum, part)| *sum += part);
        }
    }
    Ok(counters.chunks(per_bin).map(K::Weight::sum).collect())
}
