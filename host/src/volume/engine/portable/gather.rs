//! Running a gather.

use std::mem::MaybeUninit;

use beadvox_gpu::portable::drivers::channel::CPU_RUN;
use beadvox_gpu::portable::drivers::cover::Cover;
use beadvox_gpu::portable::drivers::gather::{GatherParams, Order, Sampled};
use beadvox_gpu::portable::drivers::kind;
use beadvox_gpu::portable::{Element, Gather, Index, Voxels};
use beadvox_gpu::volume::layout::{Direct, Walk};
use beadvox_gpu::volume::voxelwise::arithmetic::Operation;

use super::border::{Pass, passes};
use super::launch::{acquire_tables, catching_panics, cover, launch, typed};
use super::operands::Operands;
use super::{Sources, Targets};
use crate::error::error;
use crate::volume::engine::arithmetic::{NO_SECOND, compute, formula};
use crate::volume::engine::remap::copy_part_of_voxels;
use crate::volume::engine::sampling::Prefilter;
use crate::volume::engine::{Array, Layout, Storage, acquire_alike, covering, for_each_run};
use crate::volume::{Border, Interpolation, VoxelType};
use crate::{Result, Stream};

/// Sets each voxel of the targets to what the kernel gathers from the source. The targets have any one shape, and keep
/// their placement. Each of their layers reads that of the source, unless the source has only one. It runs on the first
/// target's device and stream.
///
/// `HardwareLinear` counts as `Linear`. `Cubic` first works out the spline of the whole source, in memory of its own.
///
/// # Errors
/// `Mismatch` unless all volumes are on one device, and `KernelPanic`.
pub fn gather<K: Gather>(
    kernel: &K,
    source: impl Sources<K::Input>,
    interpolation: Interpolation,
    border: Border,
    mut targets: impl Targets<K::Output>,
) -> Result<()> {
    let (read, written) = (Operands::of_sources(&source)?, Operands::of_targets(&mut targets)?);
    let (whole_source, all_targets) = (read.layouts()?[0], written.layouts()?);
    let stream = &all_targets[0].stream;
    if whole_source.layers > 1 {
        all_targets[0].check_same_layers(whole_source)?;
    }
    whole_source.acquire_for_reading(stream)?;
    acquire_alike(&[], &all_targets)?;
    acquire_tables(kernel, stream)?;
    let order = match interpolation {
        Interpolation::Nearest => Order::Nearest,
        Interpolation::Linear | Interpolation::HardwareLinear => Order::Linear,
        Interpolation::Cubic => Order::Cubic,
    };
    for Pass { first_layer, sources, targets, constants } in passes(&read, border, &written)? {
        let (source, targets) = (&sources[0], targets.iter().collect::<Vec<_>>());
        let spline =
            (order == Order::Cubic).then(|| spline_of(source, K::Input::NUMBER_TYPE, stream)).transpose()?;
        let mut params = GatherParams::<K> {
            cover: cover(targets[0], &targets, 1, true),
            source: Sampled {
                voxels: source.typed(),
                coefficients: spline.as_ref().unwrap_or(source).typed(),
                shape: source.shape.map(|length| length as u32),
                slices_per_layer: if source.layers > 1 { source.shape[0] as u32 } else { 0 },
                bounds: border.bounds(source.shape, 0.0),
                order,
                constant: K::Input::of_border(constants[0]),
            },
            targets: typed::<K::Output>(&targets),
            first_layer: first_layer as i32,
            kernel: *kernel,
        };
        if stream.device().is_gpu() {
            params.cover = Cover { walk: Walk::new(targets[0].lengths(), 1), ..params.cover };
            // SAFETY: all is acquired, the borrows keep the targets apart, and each voxel has a thread.
            unsafe { launch::<kind::Gather, K>(stream, covering(&params.cover.walk, 1), params, None) }?;
            continue;
        }
        catching_panics(K::ENTRY_NAME, || {
            for_each_run(
                stream.device(),
                &params.cover.walk,
                #[inline(always)]
                |run| {
                    let (first, mut results) =
                        (params.cover.index([run.slice, run.y, run.x]), MaybeUninit::uninit());
                    // SAFETY: the source is borrowed host memory. The run lies in the targets and belongs to this task.
                    unsafe {
                        params.kernel.specialized(
                            #[inline(always)]
                            |kernel| {
                                for place in 0..CPU_RUN.min(run.len as usize) {
                                    let index = Index { x: first.x + place as i32, ..first };
                                    params.at(&kernel, Direct, index).set(results.as_mut_ptr(), place);
                                }
                            },
                        );
                        K::Output::write_run(&params.targets, run, results.as_mut_ptr());
                    }
                },
            )
        })?;
    }
    Ok(())
}

/// The coefficients of each layer's spline, with an `f32` for each number of a voxel.
fn spline_of(source: &Layout, number_type: Option<VoxelType>, stream: &Stream) -> Result<Layout> {
    let voxel_type =
        number_type.ok_or_else(|| error!(Unsupported, "voxels of this type have no cubic spline"))?;
    let (number_bytes, shape) = (voxel_type.size_bytes(), source.shape);
    let numbers = source.voxel_bytes / number_bytes;
    let spline = Layout::zeros(stream.clone(), 4 * numbers, source.layers, shape, false)?;
    let stored = Layout { voxel_type, ..Layout::zeros(stream.clone(), number_bytes, 1, shape, false)? };
    let (mut converted, mut prefilter) =
        (Storage::<f32>::zeros(stream.clone(), 1, shape)?, Prefilter::new(stream, shape)?);
    for layer in 0..source.layers {
        for number in 0..numbers {
            copy_part_of_voxels(&source.one_layer(layer), &stored, [number * number_bytes, 0])?;
            // SAFETY: the layout names its type, and nothing else uses it during the call.
            let stored = unsafe { Array::from_layout(stored.clone()) };
            compute(converted.target().numbers(), Some(stored), NO_SECOND, formula(Operation::Keep))?;
            let coefficients = prefilter.apply(converted.source())?;
            copy_part_of_voxels(&coefficients, &spline.one_layer(layer), [0, 4 * number])?;
        }
    }
    Ok(spline)
}
