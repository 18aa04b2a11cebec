//! What the five kinds share: covering their volumes, and running with a panic turned into an error.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::MutexGuard;

use beadvox_gpu::portable::drivers::channel::{CPU_RUN, can_be_wide};
use beadvox_gpu::portable::drivers::cover::Cover;
use beadvox_gpu::portable::drivers::panic::{Record, SHARED_BYTES};
use beadvox_gpu::portable::drivers::{Compiled, Driver, Entry, GpuCode, Launch};
use beadvox_gpu::portable::{Parameter, Voxels};
use beadvox_gpu::volume::layout::{Divisor, QUAD, Typed, Walk};
use bytemuck::Zeroable;

use crate::device::Scratch;
use crate::device::interrupt::message_of_panic;
use crate::driver::{Geometry, Place, Properties, Transfer};
use crate::error::{ensure, error};
use crate::volume::engine::Layout;
use crate::volume::engine::tuning::reduction_blocks;
use crate::{ErrorKind, Result, Stream};

pub fn typed<V: Voxels>(layouts: &[&Layout]) -> V::Each<Typed> {
    V::each(|place| layouts[place].typed())
}

/// Covers `groups` equal groups of the layers of volumes that have the shape of `lead`.
pub fn cover(lead: &Layout, volumes: &[&Layout], groups: usize, uses_index: bool) -> Cover {
    let [slices, height, width] = lead.lengths();
    let slices_per_group = slices / groups as u64;
    let is_packed =
        |volume: &&Layout| if groups == 1 { volume.is_packed() } else { volume.one_layer(0).is_packed() };
    let is_one_row = !uses_index && volumes.iter().all(is_packed);
    let lengths = if is_one_row {
        [1, 1, slices_per_group * height * width]
    } else {
        [slices_per_group, height, width]
    };
    let has_wide_quads = |volume: &&Layout| {
        let quad_bytes = QUAD * volume.voxel_bytes as u64;
        let steps_bytes = match is_one_row {
            true => u64::from(groups > 1) * volume.layer_pitch_bytes(),
            false => volume.row_pitch_bytes | volume.slice_pitch_bytes,
        };
        let has_room =
            volume.owns_padding && volume.row_pitch_bytes >= volume.row_bytes().next_multiple_of(quad_bytes);
        can_be_wide(volume.voxel_bytes)
            && (volume.address | steps_bytes).is_multiple_of(quad_bytes.min(16))
            && (lengths[2].is_multiple_of(QUAD) || has_room)
    };
    Cover {
        walk: Walk::new(lengths, if lead.device().is_gpu() { QUAD } else { CPU_RUN as u64 }),
        depth: Divisor::new(lead.shape[0] as u64),
        slices_per_group,
        is_wide: !volumes.is_empty() && volumes.iter().all(has_wide_quads),
    }
}

/// Checks that a kernel's tables are on the stream's device, and keeps them alive for what it queues next.
pub fn acquire_tables(kernel: &impl Parameter, stream: &Stream) -> Result<()> {
    let mut outcome = Ok(());
    kernel.for_each_table(&mut |owner| {
        // SAFETY: the owner of a table is the address of a layout, which the table borrows.
        let layout = unsafe { &*(owner as *const Layout) };
        outcome = outcome.clone().and_then(|()| layout.acquire_for_reading(stream));
    });
    outcome
}

/// Runs the CPU's part of a kernel.
pub fn catching_panics<R>(name: &str, work: impl FnOnce() -> R) -> Result<R> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|panic| error!(KernelPanic, "the kernel {name} panicked: {}", message_of_panic(panic)))
}

/// A stream's scratch starts with the record of a panic, and then has a counter for each block of a reduction. Both are
/// zero between launches.
pub const COUNTERS_OFFSET_BYTES: u64 = size_of::<Record>() as u64;

pub fn zeroed_scratch_bytes(gpu: &Properties) -> u64 {
    COUNTERS_OFFSET_BYTES + 8 * reduction_blocks(gpu)
}

/// A user's PTX, and whether the kernel in it can panic.
fn own_ptx(name: &str, code: GpuCode, fingerprint: u64) -> Result<(Option<&'static str>, bool)> {
    let GpuCode::Own { ptx, entry, why_absent } = code else { return Ok((None, false)) };
    let Some(entry) = entry else {
        let cause = why_absent
            .unwrap_or("it is not in the module that build.rs gives to `beadvox_gpu::build::kernels`");
        return Err(error!(Unsupported, "the kernel {name} can run on the CPU only: {cause}"));
    };
    let (compiled, remark) = entry.split_once(' ').unwrap_or((entry, ""));
    ensure!(
        compiled.parse() == Ok(fingerprint),
        Mismatch,
        "the kernel {name} has other fields or voxels on the GPU than on the host; they must not depend on a `cfg`"
    );
    Ok((Some(ptx), remark == "panics"))
}

/// Queues a kernel on a GPU. If it can panic, this waits to see whether it has. `held` is the stream's scratch, if the
/// caller has locked that.
///
/// # Safety
/// The parameters and the geometry meet the driver's requirements, and all that they name has been acquired.
pub unsafe fn launch<Kind: Driver<K>, K: Compiled<Kind>>(
    stream: &Stream,
    geometry: Geometry,
    params: Kind::Params,
    held: Option<&Scratch>,
) -> Result<()> {
    let name = K::ENTRY_NAME;
    let (ptx, can_panic) = match stream.device().is_emulated() {
        true => (None, matches!(K::gpu_code(), GpuCode::Own { .. })),
        false => own_ptx(name, K::gpu_code(), Kind::FINGERPRINT)?,
    };
    // SAFETY: the PTX has this driver's entry point, with this fingerprint, and the caller vouches for the rest.
    let queue = |panic_record, geometry| unsafe {
        stream.launch_from::<Entry<Kind, K>>(ptx, geometry, &Launch { panic_record, params })
    };
    if can_panic { watch_for_panic(name, stream, geometry, held, &queue) } else { queue(0, geometry) }
}

fn watch_for_panic(
    name: &str,
    stream: &Stream,
    geometry: Geometry,
    held: Option<&Scratch>,
    queue: &dyn Fn(u64, Geometry) -> Result<()>,
) -> Result<()> {
    let zeroed_bytes = stream.device().properties().map_or(0, zeroed_scratch_bytes);
    let guard: Option<MutexGuard<Scratch>> =
        held.is_none().then(|| stream.scratch(zeroed_bytes, 0)).transpose()?;
    let address = held.or(guard.as_deref()).expect("one of them is there").device_address;
    let outcome = queue(address, Geometry { shared_bytes: geometry.shared_bytes + SHARED_BYTES, ..geometry })
        .and_then(|()| {
            let mut record = Record::zeroed();
            let fetch = Transfer::linear(
                Place::device(address),
                Place::host(&raw mut record),
                size_of::<Record>() as u64,
            );
            // SAFETY: the scratch starts with a record, and is locked.
            unsafe { stream.copy_and_wait(fetch) }?;
            let Record { count, line, column, file } = record;
            let file = String::from_utf8_lossy(&file);
            ensure!(
                count == 0,
                KernelPanic,
                "the kernel {name} panicked at {}:{line}:{column}",
                file.trim_end_matches('\0')
            );
            Ok(())
        });
    if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::KernelPanic) {
        // SAFETY: the scratch has these bytes, and is locked.
        unsafe { stream.zero(address, zeroed_bytes) }?;
    }
    outcome
}
