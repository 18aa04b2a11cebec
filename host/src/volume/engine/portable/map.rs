//! Running a map.

use std::mem::MaybeUninit;

use beadvox_gpu::portable::drivers::channel::CPU_RUN;
use beadvox_gpu::portable::drivers::kind;
use beadvox_gpu::portable::drivers::map::{MapParams, quads_per_thread};
use beadvox_gpu::portable::{Index, Map, Voxels};

use super::launch::{acquire_tables, catching_panics, cover, launch, typed};
use super::operands::Operands;
use super::{Sources, Targets};
use crate::Result;
use crate::volume::engine::{Layout, acquire_alike, covering, for_each_run};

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
                            for place in 0..CPU_RUN.min(run.len as usize) {
                                let index = Index { x: first.x.wrapping_add(place as i32), ..first };
                                kernel
                                    .at(index, K::Input::get(inputs, place))
                                    .set(results.as_mut_ptr(), place);
                            }
                        },
                    );
                    K::Output::write_run(&params.targets, run, results.as_mut_ptr());
                }
            },
        )
    })
}
