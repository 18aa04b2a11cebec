//! Applies a formula voxel by voxel.

use beadvox_gpu::volume::formula::{Arithmetic, Formula, Operation, Step};
use beadvox_gpu::volume::layout::{Pitched, QUAD, Typed};
use beadvox_gpu::volume::map::{F32_QUADS, MapComplex, MapF32, MapF64, MapParams};
use beadvox_gpu::volume::voxel::{Complex, VoxelType};

use super::convert::HostWorking;
use super::tuning::CPU_RUN;
use super::{acquire_alike, covering, for_each_run, host_slice_mut, walk_over};
use crate::volume::region::Region;
use crate::{Device, Result};

/// A region and the type of its voxels.
pub type Numbers<'a> = (&'a Region, VoxelType);

/// The second operand.
#[derive(Clone, Copy)]
pub enum Second<'a> {
    Volume(Numbers<'a>),
    /// The real and the imaginary part.
    Constant([f64; 2]),
}

pub const NO_SECOND: Second = Second::Constant([0.0; 2]);

pub fn formula(operation: Operation) -> Formula {
    Formula { operation, weights: [1.0; 2], constant: [0.0; 2], step: Step::default() }
}

pub fn weighted_sum(of_first: f64, of_second: f64) -> Formula {
    Formula { weights: [of_first, of_second], ..formula(Operation::WeightedSum) }
}

/// `target = formula(first, second)`. `first` may be the target itself; nothing else overlaps it. Complex
/// volumes mix with `f32` ones only.
pub fn map(target: Numbers, first: Numbers, second: Second, mut formula: Formula) -> Result<()> {
    let other = match second {
        Second::Volume(other) => other,
        Second::Constant(constant) => {
            formula.constant = constant;
            first
        }
    };
    acquire_alike(&[first.0, other.0], &[target.0])?;
    let (stream, types) = (&target.0.stream, [target.1, first.1, other.1]);
    let on_gpu = stream.device().is_gpu();
    let typed = |(region, voxel_type): Numbers| region.typed(voxel_type);
    let params = MapParams {
        walk: walk_over([target.0, first.0, other.0], if on_gpu { QUAD } else { CPU_RUN as u64 }),
        target: typed(target),
        first: typed(first),
        second: match second {
            Second::Volume(second) => typed(second),
            Second::Constant(_) => Typed { rows: Pitched::default(), ..typed(first) },
        },
        formula,
    };
    let (complex, all_f32) = (types.contains(&VoxelType::Complex32), types == [VoxelType::F32; 3]);
    // SAFETY: the regions have one shape, are acquired, and have types that suit the working type.
    unsafe {
        match (on_gpu, complex, all_f32) {
            (true, true, _) => return stream.launch::<MapComplex>(covering(&params.walk, 1), &params),
            (true, _, true) => return stream.launch::<MapF32>(covering(&params.walk, F32_QUADS), &params),
            (true, ..) => return stream.launch::<MapF64>(covering(&params.walk, 1), &params),
            (false, true, _) => map_on_cpu::<Complex>(stream.device(), &params),
            (false, _, true) => map_on_cpu::<f32>(stream.device(), &params),
            (false, ..) => map_on_cpu::<f64>(stream.device(), &params),
        }
    }
    Ok(())
}

/// # Safety
/// The parameters describe live volumes in host memory, as the kernel would take them.
unsafe fn map_on_cpu<W: Arithmetic + HostWorking>(device: &Device, params: &MapParams) {
    let &MapParams { ref walk, target, first, second, ref formula } = params;
    for_each_run(
        device,
        walk,
        || [[W::constant(formula); CPU_RUN]; 2],
        #[inline(always)]
        |[spare_a, spare_b], run| {
            let (len, direct) = (run.len as usize, target.voxel_type == W::TYPE);
            // SAFETY: each run belongs to one task, and `first` is not read through a second slice if it is
            // the target.
            unsafe {
                let a = if direct { host_slice_mut(target.at(run), len) } else { &mut spare_a[..len] };
                if !direct || first.rows.address != target.rows.address {
                    W::convert_from(first, run, a);
                }
                let b =
                    if second.rows.address == 0 { &spare_b[..len] } else { W::read(second, run, spare_b) };
                W::apply(formula, a, b);
                if !direct {
                    W::convert_to(target, run, a);
                }
            }
        },
    );
}
