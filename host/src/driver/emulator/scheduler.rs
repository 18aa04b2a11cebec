//! Runs the blocks of a launch one by one, and within a block each warp up to the next barrier.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};

use beadvox_gpu::WARP_SIZE;
use corosensei::Coroutine;
use corosensei::stack::DefaultStack;

use super::Allocations;
use super::global_memory::GlobalHistory;
use super::shared_memory::SharedMemory;
use super::thread::{Block, EmulatedThread, Fault, Wait};
use crate::device::interrupt::message_of_panic;
use crate::driver::Launch;

const STACK_BYTES: usize = 256 << 10;

type Lane<'a> = Coroutine<(), Wait, (), &'a mut DefaultStack>;

/// Why a launch has ended early.
pub(super) enum Failure {
    Fault(String),
    Panic(String),
}

/// Returns the first failure.
///
/// # Safety
/// `launch.params` is the argument that `launch.run_thread` expects.
pub(super) unsafe fn run_grid(launch: &Launch, allocations: &Allocations) -> Result<(), Failure> {
    let geometry = launch.geometry;
    let stacks: Result<Vec<_>, _> =
        (0..geometry.block_threads).map(|_| DefaultStack::new(STACK_BYTES)).collect();
    let mut stacks =
        stacks.map_err(|cause| Failure::Fault(format!("no memory for the threads' stacks: {cause}")))?;
    let global = &RefCell::new(GlobalHistory::default());
    let [width, height, depth] = geometry.grid;
    for index in (0..depth).flat_map(|z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z]))) {
        global.borrow_mut().start_block();
        let block = &Block {
            global,
            geometry,
            index,
            allocations,
            shared: RefCell::new(SharedMemory::new(geometry.shared_bytes)),
            block_barriers: Cell::new(0),
            warp_barriers: Cell::new(0),
            offered: Default::default(),
            exchanged: Cell::default(),
            recent_allocation: Cell::default(),
        };
        // SAFETY: the coroutines are dropped before the block and the launch that they borrow, and the caller
        // vouches for the argument.
        let spawn = |(stack, index)| unsafe {
            Lane::with_stack_unchecked(stack, move |yielder, ()| {
                (launch.run_thread)(EmulatedThread { index, block, yielder }, launch.params);
            })
        };
        let mut threads: Vec<_> = stacks.iter_mut().zip(0..).map(spawn).collect();
        let fault = match catch_unwind(AssertUnwindSafe(|| run_block(block, &mut threads))) {
            Ok(Ok(())) => continue,
            Ok(Err(fault)) => fault,
            Err(panic) => match panic.downcast::<Fault>() {
                Ok(fault) => fault.0,
                Err(panic) if launch.survives_panics => return Err(Failure::Panic(message_of_panic(panic))),
                Err(panic) => message_of_panic(panic),
            },
        };
        return Err(Failure::Fault(format!("block {index:?}: {fault}")));
    }
    Ok(())
}

fn run_block(block: &Block, threads: &mut [Lane]) -> Result<(), String> {
    loop {
        let waits = threads.chunks_mut(WARP_SIZE as usize).map(|warp| run_warp(block, warp));
        if common_wait(waits)?.is_none() {
            return Ok(());
        }
        block.block_barriers.update(|count| count + 1);
    }
}

/// Runs a warp to the end, or to the block barrier that it returns.
fn run_warp(block: &Block, lanes: &mut [Lane]) -> Result<Option<Wait>, String> {
    block.warp_barriers.set(0);
    loop {
        match common_wait(lanes.iter_mut().map(|lane| Ok(lane.resume(()).as_yield())))? {
            Some(Wait::WarpBarrier(_)) => block.warp_barriers.update(|count| count + 1),
            Some(Wait::Exchange(_)) => block.exchanged.set(block.offered.each_ref().map(Cell::get)),
            block_barrier_or_end => return Ok(block_barrier_or_end),
        }
    }
}

/// What all wait for, where `None` stands for having ended.
fn common_wait(
    mut waits: impl Iterator<Item = Result<Option<Wait>, String>>,
) -> Result<Option<Wait>, String> {
    let first = waits.next().transpose()?.flatten();
    for wait in waits {
        let wait = wait?;
        if wait != first {
            return Err(format!("mismatched barriers: one thread waits for {first:?}, another for {wait:?}"));
        }
    }
    Ok(first)
}
