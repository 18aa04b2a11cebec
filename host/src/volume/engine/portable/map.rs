//! Running a map.

use std::mem::MaybeUninit;

use beadvox_gpu::portable::drivers::kind;
use beadvox_gpu::portable::drivers::map::{MapParams, quads_per_thread};
use beadvox_gpu::portable::{Index, Map, Voxels};
use beadvox_gpu::volume::layout::Run;

use super::launch::{acquire_tables, catching_panics, cover, launch, typed};
use super::operands::Operands;
use super::{Sources, Targets};
use crate::Result;
use crate::volume::engine::{Layout, acquire_alike, covering, for_each_run, prefetch_ahead};

/// Voxels that the CPU computes before it writes them: so few that reading and writing memory overlap.
const PIECE: u32 = 64;

/// Sets each voxel of the targets to what the kernel makes of those of the sources. It runs on the first target's device
/// and stream, and the targets take the placement of the first source that is not [`InPlace`](super::InPlace).
///
/// # Errors
/// `Mismatch` unless all volumes have one shape and device, and `KernelPanic`, after which the targets hold a mix of old
/// and new voxels.
pub fn map<K: Map>(
    kernel: &K,
    sources: impl Sources<K::Input>,
    mut targets: impl Targets<K::Output>,
) -> Result<()> {
    let (read, written) = (Operands::of_sources(&sources)?, Operands::of_targets(&mut targets)?);
    // SAFETY: the volumes have the kernel's types, and their borrows keep a target apart from all but itself.
    unsafe { map_layouts(kernel, &read.layouts_beside(&written)?, &written.layouts()?) }?;
    read.first().into_iter().for_each(|source| targets.place(source.placement));
    Ok(())
}

/// # Safety
/// The volumes are live and suit the kernel's types. A target overlaps no other volume, unless it is the same as a source.
pub unsafe fn map_layouts<K: Map>(kernel: &K, sources: &[&Layout], targets: &[&Layout]) -> Result<()> {
    let stream = &targets[0].stream;
    acquire_alike(sources, targets)?;
    acquire_tables(kernel, stream)?;
    let params = MapParams::<K> {
        cover: cover(targets[0], &[sources, targets].concat(), 1, K::USES_INDEX),
        sources: typed::<K::Input>(sources),
        targets: typed::<K::Output>(targets),
        kernel: *kernel,
    };
    if stream.device().is_gpu() {
        let geometry = covering(&params.cover.walk, quads_per_thread::<K>());
        // SAFETY: all is acquired, and each quad has a thread.
        return unsafe { launch::<kind::Map, K>(stream, geometry, params, None) };
    }
    let mut streams: Vec<_> =
        sources.iter().chain(targets).map(|volume| (volume.rows(), volume.voxel_bytes)).collect();
    streams.sort_by_key(|(rows, _)| rows.address);
    streams.dedup_by_key(|(rows, _)| rows.address);
    catching_panics(K::ENTRY_NAME, || {
        for_each_run(
            stream.device(),
            &params.cover.walk,
            #[inline(always)]
            |run| {
                // The results go to the stack first, so that the compiler knows them apart from the sources.
                let (mut spare, mut results) = (MaybeUninit::uninit(), MaybeUninit::uninit());
                let first = params.cover.index([run.slice, run.y, run.x]);
                // SAFETY: the run lies in each volume and belongs to this task, and the buffers have room for it.
                unsafe {
                    let inputs = K::Input::read_run(&params.sources, run, spare.as_mut_ptr());
                    params.kernel.specialized(
                        first.layer as u32,
                        #[inline(always)]
                        |kernel| {
                            for start in (0..run.len).step_by(PIECE as usize) {
                                let piece = Run {
                                    x: run.x + u64::from(start),
                                    len: PIECE.min(run.len - start),
                                    ..run
                                };
                                for &(rows, voxel_bytes) in &streams {
                                    prefetch_ahead(rows.at(piece, voxel_bytes), PIECE as usize * voxel_bytes);
                                }
                                for place in 0..piece.len as usize {
                                    let in_run = start as usize + place;
                                    let index = Index { x: first.x.wrapping_add(in_run as i32), ..first };
                                    kernel
                                        .at(index, K::Input::get(inputs, in_run))
                                        .set(results.as_mut_ptr(), place);
                                }
                                // A length that the compiler knows is copied without a call.
                                match piece.len {
                                    PIECE => K::Output::write_run(
                                        &params.targets,
                                        Run { len: PIECE, ..piece },
                                        results.as_mut_ptr(),
                                    ),
                                    _ => K::Output::write_run(&params.targets, piece, results.as_mut_ptr()),
                                }
                            }
                        },
                    );
                }
            },
        )
    })
}
