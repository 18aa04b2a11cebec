//! Moves voxels without computing on them.

use beadvox_gpu::Global;
use beadvox_gpu::volume::layout::{Divisor, HostMemory, Memory, Pitched, QUAD, Walk};
use beadvox_gpu::volume::remap::{
    Extension, QUADS, Remap8, Remap16, Remap32, Remap64, RemapParams, low_unit, voxel_bits,
};
use beadvox_gpu::volume::voxel::VoxelType;
use bytemuck::Pod;

use super::tuning::CPU_TASK_VOXELS;
use super::{covering, for_each_run, host_slice, host_slice_mut, walk_over};
use crate::volume::region::Region;
use crate::{Device, Result};

/// What lies outside the source.
#[derive(Clone, Copy)]
pub enum Outside<'a> {
    /// Not `Constant`.
    Extended(Extension),
    /// The bytes of a voxel.
    Constant(&'a [u8]),
    /// One value for each layer, on the device, for voxels of this real type.
    PerLayer(Global<f64>, VoxelType),
}

/// The widest unit in which the regions' voxels can be moved.
fn unit_bytes(regions: &[&Region], most: usize) -> usize {
    let bits = |region: &&Region| {
        region.address | region.row_pitch_bytes | region.slice_pitch_bytes | region.voxel_bytes as u64
    };
    1 << regions.iter().map(bits).fold(most as u64, |all, bits| all | bits).trailing_zeros()
}

/// `target[i] = source[i + offset]` in each layer. The two have one voxel size, and do not overlap.
pub fn remap(source: &Region, target: &Region, offset: [isize; 3], outside: Outside) -> Result<()> {
    move_units(Some(source), target, offset, outside, unit_bytes(&[source, target], 8), [0; 2])
}

/// Copies between regions of one shape and voxel size on one device.
pub fn copy_within_device(source: &Region, target: &Region) -> Result<()> {
    let unit = unit_bytes(&[&source.row_as_voxel(), &target.row_as_voxel()], 4);
    remap(&source.as_units(unit), &target.as_units(unit), [0; 3], Outside::Extended(Extension::Edge))
}

/// Copies the part of each voxel that starts at the given offsets, and is as large as the smaller voxel.
pub fn copy_channel(source: &Region, target: &Region, offsets_bytes: [usize; 2]) -> Result<()> {
    target.check_same_shape(source)?;
    let outside = Outside::Extended(Extension::Edge);
    move_units(Some(source), target, [0; 3], outside, unit_bytes(&[source, target], 8), offsets_bytes)
}

/// Sets every voxel to the one with these bytes.
pub fn fill(target: &Region, voxel: &[u8]) -> Result<()> {
    // A GPU must read a sector that is written in part, so where the padding is ours it is filled too.
    let mut target = target.clone();
    if target.owns_padding {
        target.shape[2] = target.row_pitch_bytes as usize / target.voxel_bytes;
    }
    let target = &target;
    // A pattern that repeats within a word is written in words, where the rows allow that.
    let unit = unit_bytes(&[&target.row_as_voxel()], 4);
    let word: [u8; 4] = std::array::from_fn(|index| voxel[index % unit % voxel.len()]);
    if (0..4 * voxel.len()).all(|index| voxel[index % voxel.len()] == word[index % 4]) {
        return move_units(None, &target.as_units(unit), [0; 3], Outside::Constant(&word), unit, [0; 2]);
    }
    move_units(None, target, [0; 3], Outside::Constant(voxel), unit_bytes(&[target], 8), [0; 2])
}

fn move_units(
    source: Option<&Region>,
    target: &Region,
    offset: [isize; 3],
    outside: Outside,
    unit: usize,
    [source_start, target_start]: [usize; 2],
) -> Result<()> {
    let (stream, on_gpu) = (&target.stream, target.device().is_gpu());
    if let Some(source) = source {
        target.check_same_layers(source)?;
        source.acquire_for_reading(stream)?;
    }
    target.acquire_for_writing(stream)?;
    let run_len = if on_gpu { QUAD } else { CPU_TASK_VOXELS };
    let like = source.unwrap_or(target);
    let shifted =
        |region: &Region, bytes: usize| Pitched { address: region.address + bytes as u64, ..region.rows() };
    for start in (0..target.voxel_bytes.min(like.voxel_bytes)).step_by(unit) {
        let mut params = RemapParams {
            walk: source
                .map_or_else(|| walk_over([target], run_len), |_| Walk::new(target.lengths(), run_len)),
            target_depth: Divisor::new(target.shape[0] as u64),
            target: shifted(target, target_start + start),
            source: source.map_or(Pitched::default(), |source| shifted(source, source_start + start)),
            target_step_bytes: target.voxel_bytes as u64,
            source_step_bytes: like.voxel_bytes as u64,
            constant: 0,
            layer_constants: Global::EMPTY,
            voxel_type: VoxelType::F32,
            extension: Extension::Constant,
            source_shape: like.shape.map(|length| length as u32),
            offset: offset.map(|offset| offset as i32),
        };
        match outside {
            Outside::Extended(extension) => params.extension = extension,
            Outside::Constant(voxel) => {
                bytemuck::bytes_of_mut(&mut params.constant)[..unit].copy_from_slice(&voxel[start..][..unit]);
            }
            Outside::PerLayer(values, voxel_type) => {
                (params.layer_constants, params.voxel_type) = (values, voxel_type)
            }
        }
        let geometry = covering(&params.walk, QUADS);
        // SAFETY: the regions are acquired and apart, and the unit divides their addresses and pitches.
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
        || (),
        #[inline(always)]
        |(), run| {
            let (layer, row) = if params.source.address == 0 { (0, None) } else { params.source_row(run) };
            let (start, len) = (params.target.at(run, target_step as usize), i64::from(run.len));
            let first = run.x as i64 + i64::from(params.offset[2]);
            // SAFETY: the run belongs to this task, and indices into the source are inside it.
            unsafe {
                let constant = low_unit::<U>(match params.layer_constants.is_empty() {
                    true => params.constant,
                    false => voxel_bits(
                        HostMemory.load(params.layer_constants.skip(layer).address()),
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
                        from.map_or(constant, |(row, x)| HostMemory.load(row + u64::from(x) * source_step));
                    ((start + index as u64 * target_step) as *mut U).write(value);
                }
            }
        },
    );
}
