//! Moves voxels without computing on them.

use beadvox_gpu::Global;
use beadvox_gpu::volume::layout::{Direct, Divisor, Memory, Pitched, QUAD, Walk};
use beadvox_gpu::volume::measure::any_volume::Kept;
use beadvox_gpu::volume::remap::{
    Extension, QUADS, Remap8, Remap16, Remap32, Remap64, RemapParams, low_unit, voxel_bits,
};
use beadvox_gpu::volume::voxel::VoxelType;
use beadvox_gpu::volume::voxelwise::fill::{Fill8, Fill16, Fill32, Fill64};
use bytemuck::Pod;

use super::faces::backgrounds;
use super::measure::edge_mean_of;
use super::portable::{Reducer, map_layouts};
use super::tuning::CPU_TASK_VOXELS;
use super::{AnyNumber, Source, Target, covering, for_each_run, host_slice, host_slice_mut};
use crate::volume::engine::Layout;
use crate::volume::{Border, Voxel};
use crate::{Device, Result};

/// What lies outside the source.
#[derive(Clone, Copy)]
pub(super) enum Outside<'a> {
    /// Not `Constant`.
    Extended(Extension),
    /// The bytes of a voxel.
    Constant(&'a [u8]),
    /// One value for each layer, on the device, for voxels of this real type.
    PerLayer(Kept<'a, f64>, VoxelType),
}

/// The widest unit in which the layouts' voxels can be moved.
fn unit_bytes(layouts: &[&Layout], most: usize) -> usize {
    let bits = |layout: &&Layout| {
        layout.address | layout.row_pitch_bytes | layout.slice_pitch_bytes | layout.voxel_bytes as u64
    };
    1 << layouts.iter().map(bits).fold(most as u64, |all, bits| all | bits).trailing_zeros()
}

/// `target[i] = source[i + offset]` in each layer. The two have one voxel size, and do not overlap.
pub(super) fn remap(source: &Layout, target: &Layout, offset: [isize; 3], outside: Outside) -> Result<()> {
    move_units(source, target, offset, outside, unit_bytes(&[source, target], 8), [0; 2])
}

/// Copies between layouts of one shape and voxel size on one device.
pub(super) fn copy_within_device(source: &Layout, target: &Layout) -> Result<()> {
    let unit = unit_bytes(&[&source.row_as_voxel(), &target.row_as_voxel()], 4);
    remap(&source.as_units(unit), &target.as_units(unit), [0; 3], Outside::Extended(Extension::Edge))
}

/// `target[i] = source[i + offset]` in each layer, with the border outside the source. The two have one type.
pub fn extend(
    source: Source<AnyNumber>,
    target: Target<AnyNumber>,
    offset: [isize; 3],
    border: Border,
) -> Result<()> {
    let voxel_type = source.voxel_type();
    assert_eq!(voxel_type, target.voxel_type());
    match border {
        Border::Constant(value) => {
            let real_type = if voxel_type == VoxelType::Complex32 { VoxelType::F32 } else { voxel_type };
            remap(&source, &target, offset, Outside::Constant(&voxel_bits(value, real_type).to_ne_bytes()))
        }
        Border::Background => {
            target.check_same_layers(&source)?;
            backgrounds(source.source())?.into_iter().enumerate().try_for_each(|(layer, value)| {
                let outside = voxel_bits(value, voxel_type).to_ne_bytes();
                remap(&source.one_layer(layer), &target.one_layer(layer), offset, Outside::Constant(&outside))
            })
        }
        Border::EdgeMean => {
            let (kernel, numbers) = edge_mean_of(&source, &target.stream)?;
            let reducer = Reducer::new(&target.stream, source.layers, 1)?;
            remap(&source, &target, offset, Outside::PerLayer(reducer.keep(&kernel, numbers)?, voxel_type))
        }
        Border::Edge | Border::Mirror => {
            remap(&source, &target, offset, Outside::Extended(border.extension()))
        }
    }
}

/// The same for a source that is periodic.
pub fn roll<T: Voxel>(source: Source<T>, target: Target<T>, offset: [isize; 3]) -> Result<()> {
    remap(&source, &target, offset, Outside::Extended(Extension::Wrap))
}

/// Copies the part of each voxel that starts at the given offsets, and is as large as the smaller voxel.
pub fn copy_channel<T: Voxel, U: Voxel>(
    source: Source<T>,
    target: Target<U>,
    offsets_bytes: [usize; 2],
) -> Result<()> {
    let size_bytes = size_of::<T>().min(size_of::<U>());
    assert!(
        offsets_bytes[0] + size_bytes <= size_of::<T>() && offsets_bytes[1] + size_bytes <= size_of::<U>()
    );
    assert!(offsets_bytes.iter().all(|offset| offset.is_multiple_of(size_bytes)));
    copy_part_of_voxels(&source, &target, offsets_bytes)
}

pub(super) fn copy_part_of_voxels(source: &Layout, target: &Layout, offsets_bytes: [usize; 2]) -> Result<()> {
    target.check_same_shape(source)?;
    move_units(
        source,
        target,
        [0; 3],
        Outside::Extended(Extension::Edge),
        unit_bytes(&[source, target], 8),
        offsets_bytes,
    )
}

pub fn fill<T: Voxel>(target: Target<T>, value: T) -> Result<()> {
    fill_layout(&target, bytemuck::bytes_of(&value))
}

/// Sets every voxel to the one with these bytes.
pub(super) fn fill_layout(target: &Layout, voxel: &[u8]) -> Result<()> {
    // A GPU must read a sector that is written in part, so where the padding is ours it is filled too.
    let mut target = target.clone();
    if target.owns_padding {
        target.shape[2] = target.row_pitch_bytes as usize / target.voxel_bytes;
    }
    // Rows are written in words where they allow it, so that each thread has 16 bytes or more.
    let unit = unit_bytes(&[&target.row_as_voxel()], if voxel.len().is_multiple_of(8) { 8 } else { 4 });
    let pattern: [u8; 8] = std::array::from_fn(|index| voxel[index % unit % voxel.len()]);
    if (0..8 * voxel.len()).any(|index| voxel[index % voxel.len()] != pattern[index % 8]) {
        // With this offset all of the source lies outside, and is never read.
        return remap(&target, &target, [target.shape[0] as isize, 0, 0], Outside::Constant(voxel));
    }
    let (units, bits) = (target.as_units(unit), u64::from_ne_bytes(pattern));
    // SAFETY: the target is aligned to its units, and each kernel gives one of that size.
    unsafe {
        match unit {
            1 => map_layouts(&Fill8 { unit: bits as u8 }, &[], &[&units]),
            2 => map_layouts(&Fill16 { unit: bits as u16 }, &[], &[&units]),
            4 => map_layouts(&Fill32 { unit: bits as u32 }, &[], &[&units]),
            _ => map_layouts(&Fill64 { unit: bits }, &[], &[&units]),
        }
    }
}

fn move_units(
    source: &Layout,
    target: &Layout,
    offset: [isize; 3],
    outside: Outside,
    unit: usize,
    [source_start, target_start]: [usize; 2],
) -> Result<()> {
    let (stream, on_gpu) = (&target.stream, target.device().is_gpu());
    target.check_same_layers(source)?;
    source.acquire_for_reading(stream)?;
    target.acquire_for_writing(stream)?;
    let run_len = if on_gpu { QUAD } else { CPU_TASK_VOXELS };
    let shifted =
        |layout: &Layout, bytes: usize| Pitched { address: layout.address + bytes as u64, ..layout.rows() };
    for start in (0..target.voxel_bytes.min(source.voxel_bytes)).step_by(unit) {
        let mut params = RemapParams {
            walk: Walk::new(target.lengths(), run_len),
            target_depth: Divisor::new(target.shape[0] as u64),
            target: shifted(target, target_start + start),
            source: shifted(source, source_start + start),
            target_step_bytes: target.voxel_bytes as u64,
            source_step_bytes: source.voxel_bytes as u64,
            constant: 0,
            layer_constants: Global::EMPTY,
            voxel_type: VoxelType::F32,
            extension: Extension::Constant,
            source_shape: source.shape.map(|length| length as u32),
            offset: offset.map(|offset| offset as i32),
        };
        match outside {
            Outside::Extended(extension) => params.extension = extension,
            Outside::Constant(voxel) => {
                bytemuck::bytes_of_mut(&mut params.constant)[..unit].copy_from_slice(&voxel[start..][..unit]);
            }
            Outside::PerLayer(values, voxel_type) => {
                (params.layer_constants, params.voxel_type) =
                    (Global::new(values.address(), target.layers as u64), voxel_type)
            }
        }
        let geometry = covering(&params.walk, QUADS);
        // SAFETY: the layouts are acquired and apart, and the unit divides their addresses and pitches.
        unsafe {
            match (on_gpu, unit) {
                (true, 1) => stream.launch::<Remap8>(geometry, &params)?,
                (true, 2) => stream.launch::<Remap16>(geometry, &params)?,
                (true, 4) => stream.launch::<Remap32>(geometry, &params)?,
                (true, _) => stream.launch::<Remap64>(geometry, &params)?,
                (false, 1) => remap_on_cpu::<u8>(stream.device(), &params),
                (false, 2) => remap_on_cpu::<u16>(stream.device(), &params),
                (false, 4) => remap_on_cpu::<u32>(stream.device(), &params),
                (false, _) => remap_on_cpu::<u64>(stream.device(), &params),
            }
        }
    }
    Ok(())
}

/// # Safety
/// The parameters describe live volumes in host memory, as the kernel would take them.
unsafe fn remap_on_cpu<U: Pod>(device: &Device, params: &RemapParams) {
    let (target_step, source_step) = (params.target_step_bytes, params.source_step_bytes);
    let (unit, width) = (size_of::<U>() as u64, params.source_shape[2]);
    for_each_run(
        device,
        &params.walk,
        #[inline(always)]
        |run| {
            let (layer, row) = params.source_row(run);
            let (start, len) = (params.target.at(run, target_step as usize), i64::from(run.len));
            let first = run.x as i64 + i64::from(params.offset[2]);
            // SAFETY: the run belongs to this task, and indices into the source are inside it.
            unsafe {
                let constant = low_unit::<U>(match params.layer_constants.is_empty() {
                    true => params.constant,
                    false => voxel_bits(
                        Direct.load(params.layer_constants.skip(layer).address()),
                        params.voxel_type,
                    ),
                });
                let mut inside = 0..0;
                match row {
                    None if target_step == unit => return host_slice_mut(start, len as usize).fill(constant),
                    Some(row) if target_step == unit && source_step == unit => {
                        inside = (-first).clamp(0, len)..(i64::from(width) - first).clamp(0, len);
                        let count = (inside.end - inside.start) as usize;
                        let from = row + (first + inside.start).clamp(0, width.into()) as u64 * unit;
                        host_slice_mut::<U>(start + inside.start as u64 * unit, count)
                            .copy_from_slice(host_slice(from, count));
                    }
                    _ => {}
                }
                for index in (0..inside.start).chain(inside.end..len) {
                    let from = row.zip(params.extension.source((first + index) as i32, width));
                    let value =
                        from.map_or(constant, |(row, x)| Direct.load(row + u64::from(x) * source_step));
                    ((start + index as u64 * target_step) as *mut U).write(value);
                }
            }
        },
    );
}
