//! Kernels broken on purpose must fail under the emulator, and their sound twin must pass.

use beadvox_gpu::{GlobalMut, SharedLayout, Thread, kernel};

use crate::device::Buffer;
use crate::driver::Geometry;
use crate::{Device, ErrorKind, Result};

const THREADS: u32 = 64;

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    MissingBarrier,
    WarpBarrierOnly,
    MissingBarrierBeforeReuse,
    BarrierInBranch,
    ShuffleInBranch,
    UnwrittenShared,
    UnwrittenGlobal,
    SharedOutOfRange,
    GlobalOutOfRange,
    Misaligned,
}

/// Reverses the values through shared memory.
unsafe fn reverse(thread: impl Thread, &(values, flaw): &(GlobalMut<u32>, Flaw)) {
    let shared = SharedLayout::new().array::<u32>(THREADS);
    let index = thread.index();
    // SAFETY: it does not hold for the flaws, which the emulator stops before they do harm.
    unsafe {
        let value = match flaw {
            Flaw::GlobalOutOfRange => thread.load_global(values.address() + 4 * u64::from(index + 1)),
            Flaw::Misaligned => thread.load_global(values.address() + 1),
            _ => values.get(thread, index),
        };
        if flaw != Flaw::UnwrittenShared || index > 0 {
            shared.set(thread, index, value);
        }
        if flaw == Flaw::MissingBarrier {
            shared.get(thread, index.saturating_sub(1));
        }
        if flaw == Flaw::WarpBarrierOnly {
            thread.sync_warp();
            shared.get(thread, index % 32);
        }
        if flaw == Flaw::ShuffleInBranch && index.is_multiple_of(2) {
            thread.shuffle_bits(value, 0);
        }
        if flaw != Flaw::BarrierInBranch || index < 32 {
            thread.sync_block();
        }
        if flaw == Flaw::SharedOutOfRange {
            thread.load_shared::<u32>(4 * THREADS);
        }
        if flaw != Flaw::BarrierInBranch {
            values.set(thread, index, shared.get(thread, THREADS - 1 - index));
        }
        if flaw == Flaw::MissingBarrierBeforeReuse && index >= 32 {
            shared.set(thread, index, 0);
        }
    }
}

kernel! { Reverse((GlobalMut<u32>, Flaw)) = reverse; }

fn run(device: &Device, flaw: Flaw) -> Result<Vec<u32>> {
    let stream = device.default_stream();
    let mut values: Vec<u32> = (0..THREADS).collect();
    let buffer = Buffer::new(device, 4 * u64::from(THREADS))?;
    buffer.write(&stream, &values[usize::from(flaw == Flaw::UnwrittenGlobal)..])?;
    let geometry = Geometry { grid: [1; 3], block_threads: THREADS, shared_bytes: 4 * THREADS };
    // SAFETY: the emulator checks every access.
    unsafe { stream.launch::<Reverse>(geometry, &(buffer.for_writing(&stream)?, flaw)) }?;
    buffer.read(&stream, &mut values)?;
    Ok(values)
}

#[test]
fn the_sound_kernel_passes() {
    assert!(run(&Device::emulated(), Flaw::None).unwrap().into_iter().eq((0..THREADS).rev()));
}

#[test]
fn each_flaw_is_named_and_loses_the_device() {
    for (flaw, expected) in [
        (Flaw::MissingBarrier, "a read follows another thread's write"),
        (Flaw::WarpBarrierOnly, "a read follows another thread's write"),
        (Flaw::MissingBarrierBeforeReuse, "a write follows another thread's access"),
        (Flaw::BarrierInBranch, "mismatched barriers"),
        (Flaw::ShuffleInBranch, "mismatched barriers"),
        (Flaw::UnwrittenShared, "uninitialised"),
        (Flaw::UnwrittenGlobal, "uninitialised global"),
        (Flaw::SharedOutOfRange, "out of range in shared"),
        (Flaw::GlobalOutOfRange, "out of range in global"),
        (Flaw::Misaligned, "misaligned"),
    ] {
        let device = Device::emulated();
        let message = run(&device, flaw).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
        assert_eq!(run(&device, Flaw::None).unwrap_err().kind(), ErrorKind::DeviceLost);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Adding {
    Atomically,
    Plainly,
    /// Only one thread of each block adds, so that only blocks race.
    PlainlyByBlock,
    AtomicallyWhileOneReads,
    AtomicallyToAConstant,
}

/// Every thread adds a half to one number, by way of shared memory if it does so atomically.
unsafe fn add_halves(thread: impl Thread, &(sum, adding): &(GlobalMut<f32>, Adding)) {
    let of_block = SharedLayout::new().array::<f64>(1);
    let is_first = thread.index() == 0;
    // SAFETY: it does not hold for the races, which the emulator stops.
    unsafe {
        if adding == Adding::Plainly || adding == Adding::PlainlyByBlock && is_first {
            return sum.set(thread, 0u32, sum.get(thread, 0u32) + 0.5);
        } else if adding == Adding::PlainlyByBlock {
            return;
        }
        if is_first {
            of_block.set(thread, 0, 0.0);
        }
        thread.sync_block();
        of_block.atomic_add(thread, 0, 0.5);
        thread.sync_block();
        match (thread.index(), adding) {
            (0, _) => sum.atomic_add(thread, 0u32, of_block.get(thread, 0) as f32),
            (1, Adding::AtomicallyWhileOneReads) => sum.get(thread, 0u32),
            (1, Adding::AtomicallyToAConstant) => sum.read_only().get(thread, 0u32),
            _ => 0.0,
        };
    }
}

kernel! { AddHalves((GlobalMut<f32>, Adding)) = add_halves; }

#[test]
fn floats_add_atomically_and_races_in_global_memory_are_caught() {
    let run = |adding: Adding| {
        let (stream, mut sum) = (Device::emulated().default_stream(), [0f32]);
        let buffer = Buffer::from_slice(&stream, &sum)?;
        let geometry = Geometry { grid: [3, 1, 1], block_threads: THREADS, shared_bytes: 16 };
        // SAFETY: the emulator checks every access.
        unsafe { stream.launch::<AddHalves>(geometry, &(buffer.for_writing(&stream)?, adding)) }?;
        buffer.read(&stream, &mut sum).map(|()| sum[0])
    };
    assert_eq!(run(Adding::Atomically).unwrap(), 96.0);
    for adding in [
        Adding::Plainly,
        Adding::PlainlyByBlock,
        Adding::AtomicallyWhileOneReads,
        Adding::AtomicallyToAConstant,
    ] {
        assert!(run(adding).unwrap_err().to_string().contains("race in global memory"));
    }
}
