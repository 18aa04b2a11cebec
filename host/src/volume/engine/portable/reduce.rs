//! Running a reduction, in an order that does not vary.

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::MutexGuard;

use beadvox_gpu::GlobalMut;
use beadvox_gpu::portable::drivers::channel::CPU_RUN;
use beadvox_gpu::portable::drivers::cover::Cover;
use beadvox_gpu::portable::drivers::kind;
use beadvox_gpu::portable::drivers::numbers::{Number, Visitor, load_slots, store_slots};
use beadvox_gpu::portable::drivers::reduce::{ReduceParams, shared_scratch};
use beadvox_gpu::portable::{Index, Plain, Reduce, Voxels};
use beadvox_gpu::volume::layout::Typed;
use beadvox_gpu::volume::measure::any_volume::Kept;

use super::Sources;
use super::launch::{
    COUNTERS_OFFSET_BYTES, acquire_tables, catching_panics, cover, launch, typed, zeroed_scratch_bytes,
};
use super::operands::Operands;
use crate::device::Scratch;
use crate::driver::Geometry;
use crate::volume::engine::tuning::{BLOCK_THREADS, CPU_LANES, REDUCTION_ITEMS_PER_THREAD, reduction_blocks};
use crate::volume::engine::{blocks_in_a_row, host_slice, runs_per_task, vectorized};
use crate::{Device, Result, Stream};

/// The total of all voxels, in all layers of a stack. It runs on the first source's device and stream, and waits.
///
/// # Errors
/// `Mismatch` unless all sources have one shape and device, and `KernelPanic`.
pub fn reduce<K: Reduce>(kernel: &K, sources: impl Sources<K::Input>) -> Result<K::Total> {
    let sources = Operands::of_sources(&sources)?;
    Ok(Reducer::new(&sources.lead()?.stream, 1, K::Total::NUMBERS)?.fetch(kernel, &sources)?[0])
}

/// [`reduce`] for each layer of a stack on its own, in one launch. For each image of a volume, first cut that into layers
/// with `Stack::from_volume`.
pub fn reduce_each<K: Reduce>(kernel: &K, sources: impl Sources<K::Input>) -> Result<Vec<K::Total>> {
    let sources = Operands::of_sources(&sources)?;
    let lead = sources.lead()?;
    Reducer::new(&lead.stream, lead.layers, K::Total::NUMBERS)?.fetch(kernel, &sources)
}

/// Runs reductions on one stream, and can keep their totals where later work reads them.
///
/// After its zeroed start, a GPU's scratch holds the totals of the blocks, and then those that are kept.
pub struct Reducer<'a> {
    stream: &'a Stream,
    groups: u64,
    /// Of one group, in all the totals together.
    numbers: u64,
    numbers_kept: Cell<u64>,
    scratch: Option<MutexGuard<'a, Scratch>>,
    kept_on_cpu: RefCell<Vec<Vec<u64>>>,
}

impl<'a> Reducer<'a> {
    /// For totals that have this many `numbers` between them, and sources that have one group or one for each layer.
    pub fn new(stream: &'a Stream, groups: usize, numbers: usize) -> Result<Self> {
        let (groups, numbers) = (groups as u64, numbers as u64);
        let reserve = |gpu| {
            stream.scratch(
                zeroed_scratch_bytes(gpu) + 8 * numbers * (reduction_blocks(gpu) + groups),
                8 * numbers * groups,
            )
        };
        let scratch = stream.device().properties().map(reserve).transpose()?;
        Ok(Self {
            stream,
            groups,
            numbers,
            numbers_kept: Cell::new(0),
            scratch,
            kept_on_cpu: RefCell::default(),
        })
    }

    fn fetch<K: Reduce>(&self, kernel: &K, sources: &Operands) -> Result<Vec<K::Total>> {
        let (cover, sources) = self.acquire(kernel, sources)?;
        let Some(scratch) = &self.scratch else {
            return on_cpu(self.stream.device(), kernel, &cover, &sources, self.groups);
        };
        self.launch(kernel, cover, sources, scratch.mapped_address)?;
        self.stream.synchronize()?;
        // SAFETY: the kernel has finished writing a total for each group there.
        let slots: &[u64] =
            unsafe { host_slice(scratch.host_address, self.groups as usize * K::Total::NUMBERS) };
        let total = |group: usize| load_slots(K::IDENTITY, |place| slots[group * K::Total::NUMBERS + place]);
        Ok((0..self.groups as usize).map(total).collect())
    }

    /// Leaves the totals on the device, for work that is queued on this stream while `self` lives.
    pub fn keep<K: Reduce>(&self, kernel: &K, sources: impl Sources<K::Input>) -> Result<Kept<'_, K::Total>> {
        let (cover, sources) = self.acquire(kernel, &Operands::of_sources(&sources)?)?;
        let before = self.numbers_kept.replace(self.numbers_kept.get() + K::Total::NUMBERS as u64);
        assert!(self.numbers_kept.get() <= self.numbers, "there is no room for these totals");
        let address = if let (Some(scratch), Some(gpu)) = (&self.scratch, self.stream.device().properties()) {
            let slots_before = self.numbers * reduction_blocks(gpu) + before * self.groups;
            let address = scratch.device_address + zeroed_scratch_bytes(gpu) + 8 * slots_before;
            self.launch(kernel, cover, sources, address).map(|()| address)?
        } else {
            let mut slots = Vec::new();
            for total in on_cpu(self.stream.device(), kernel, &cover, &sources, self.groups)? {
                store_slots(total, |_, slot| slots.push(slot));
            }
            let address = slots.as_ptr() as u64;
            self.kept_on_cpu.borrow_mut().push(slots);
            address
        };
        // SAFETY: a total for each group stays there while `self` is borrowed.
        Ok(unsafe { Kept::new(address, self.groups as u32) })
    }

    fn acquire<K: Reduce>(
        &self,
        kernel: &K,
        sources: &Operands,
    ) -> Result<(Cover, <K::Input as Voxels>::Each<Typed>)> {
        let (layouts, lead) = (sources.layouts()?, sources.lead()?);
        assert!([1, lead.layers as u64].contains(&self.groups));
        for source in &layouts {
            lead.check_same_shape(source)?;
            source.acquire_for_reading(self.stream)?;
        }
        acquire_tables(kernel, self.stream)?;
        Ok((cover(lead, &layouts, self.groups as usize, K::USES_INDEX), typed::<K::Input>(&layouts)))
    }

    fn launch<K: Reduce>(
        &self,
        kernel: &K,
        cover: Cover,
        sources: <K::Input as Voxels>::Each<Typed>,
        totals_address: u64,
    ) -> Result<()> {
        let (scratch, gpu) =
            self.scratch.as_deref().zip(self.stream.device().properties()).expect("only GPUs launch");
        let (most_blocks, numbers) = (reduction_blocks(gpu), K::Total::NUMBERS as u64);
        let items_per_thread = if sources.as_ref().is_empty() { 1 } else { REDUCTION_ITEMS_PER_THREAD };
        let wanted = cover.walk.run_count.div_ceil(u64::from(BLOCK_THREADS) * items_per_thread);
        let blocks_per_group = wanted.min(most_blocks / self.groups).max(1);
        let params = ReduceParams::<K> {
            cover,
            sources,
            totals: GlobalMut::new(totals_address, self.groups * numbers),
            partials: GlobalMut::new(
                scratch.device_address + zeroed_scratch_bytes(gpu),
                most_blocks * numbers,
            ),
            finished_blocks: GlobalMut::new(scratch.device_address + COUNTERS_OFFSET_BYTES, most_blocks),
            blocks_per_group: blocks_per_group as u32,
            kernel: *kernel,
        };
        let blocks = blocks_in_a_row(self.groups * blocks_per_group, BLOCK_THREADS);
        // SAFETY: the sources are acquired, and the scratch has the layout above, with its counters at zero.
        unsafe {
            launch::<kind::Reduce, K>(
                self.stream,
                Geometry { shared_bytes: shared_scratch::<K>().1, ..blocks },
                params,
                Some(scratch),
            )
        }
    }
}

/// The sources are acquired, and on the CPU.
fn on_cpu<K: Reduce>(
    device: &Device,
    kernel: &K,
    cover: &Cover,
    sources: &<K::Input as Voxels>::Each<Typed>,
    groups: u64,
) -> Result<Vec<K::Total>> {
    let (runs, per_task) = (cover.walk.run_count, runs_per_task(&cover.walk));
    let tasks = runs.div_ceil(per_task);
    catching_panics(K::ENTRY_NAME, || {
        let mut partials = vec![K::IDENTITY; (groups * tasks) as usize];
        device.workers().for_each(partials.iter_mut().zip(0..), |(partial, task): (_, u64)| {
            let (group, first) = (task / tasks, task % tasks * per_task);
            vectorized(
                #[inline(always)]
                || {
                    kernel.specialized(
                        group as u32,
                        #[inline(always)]
                        |kernel| {
                            // SAFETY: the sources are borrowed host memory, and have these runs.
                            *partial = unsafe {
                                total_of(kernel, cover, sources, group, first..runs.min(first + per_task))
                            }
                        },
                    )
                },
            );
        });
        let finished = |(partials, group): (&[K::Total], u32)| {
            let mut total = partials.iter().copied().fold(K::IDENTITY, K::combine);
            kernel.specialized(group, |kernel| total = kernel.finish(total));
            total
        };
        partials.chunks(tasks as usize).zip(0..).map(finished).collect()
    })
}

/// The voxels of a run that go into one running total between its load and its store.
const STEPS: usize = 4;
const LANES: usize = CPU_RUN / STEPS;

/// Running totals, with each of their numbers in an array of its own, so that a loop over them vectorises.
#[repr(align(64))]
struct Lanes<T>(MaybeUninit<[T; LANES]>);

/// Moves the numbers of one lane, each of which has an array after that of the one before.
struct Mover<const STORES: bool> {
    array: *mut u8,
    lane: usize,
}

impl<const STORES: bool> Visitor for Mover<STORES> {
    #[inline(always)]
    fn visit<N: Number>(&mut self, number: &mut N) {
        // SAFETY: a total is at least as large as its numbers together, so the lanes have room for an array of each. Every
        // array starts on a multiple of their count, and a lane is stored before it is loaded.
        unsafe {
            let place = self.array.cast::<N>().add(self.lane);
            if STORES {
                place.write(*number)
            } else {
                *number = place.read()
            }
            self.array = self.array.add(LANES * size_of::<N>());
        }
    }
}

impl<T: Plain> Lanes<T> {
    /// # Safety
    /// The lane is one of `LANES`.
    #[inline(always)]
    unsafe fn store(&mut self, lane: usize, mut total: T) {
        total.visit(&mut Mover::<true> { array: self.0.as_mut_ptr().cast(), lane });
    }

    /// # Safety
    /// The lane has been stored. Any value will do as the `model`.
    #[inline(always)]
    unsafe fn load(&mut self, lane: usize, mut model: T) -> T {
        model.visit(&mut Mover::<false> { array: self.0.as_mut_ptr().cast(), lane });
        model
    }
}

/// # Safety
/// The sources are live host memory that is not being written, and have these runs.
#[inline(always)]
unsafe fn total_of<K: Reduce>(
    kernel: K,
    cover: &Cover,
    sources: &<K::Input as Voxels>::Each<Typed>,
    group: u64,
    runs: Range<u64>,
) -> K::Total {
    let (mut lanes, mut spare) = (Lanes(MaybeUninit::uninit()), MaybeUninit::uninit());
    let lanes_used = LANES.min(cover.walk.run(0).len as usize);
    // SAFETY: no run is longer than the first, so the lanes that are used have been stored. Each place lies in its run.
    unsafe {
        for lane in 0..lanes_used {
            lanes.store(lane, K::IDENTITY);
        }
        for number in runs {
            let run = cover.run(group, number);
            let (first, inputs) = (
                cover.index([run.slice, run.y, run.x]),
                K::Input::read_run(sources, run, spare.as_mut_ptr()),
            );
            macro_rules! with_voxel {
                ($total:expr, $place:expr) => {
                    kernel.accumulate(
                        $total,
                        Index { x: first.x.wrapping_add($place as i32), ..first },
                        K::Input::get(inputs, $place),
                    )
                };
            }
            let step = LANES.min(run.len as usize / (STEPS * CPU_LANES) * CPU_LANES);
            for lane in 0..step {
                let mut total = lanes.load(lane, K::IDENTITY);
                beadvox_gpu::unrolled!(taken in [0, 1, 2, 3] {
                    let place = taken * step + lane;
                    total = with_voxel!(total, place);
                });
                lanes.store(lane, total);
            }
            for lane in 0..LANES.min(run.len as usize - STEPS * step) {
                let total = with_voxel!(lanes.load(lane, K::IDENTITY), STEPS * step + lane);
                lanes.store(lane, total);
            }
        }
        (0..lanes_used).fold(K::IDENTITY, |total, lane| K::combine(total, lanes.load(lane, K::IDENTITY)))
    }
}
