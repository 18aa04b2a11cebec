//! Picks the kernel for a formula and the types of its volumes.

use beadvox_gpu::volume::voxelwise::arithmetic::{
    Formula, OneComplex, OneF32, OneReal, Operation, Step, TwoComplex, TwoF32, TwoReal,
};

use super::portable::map_layouts;
use super::{AnyNumber, Layout, Source, Target};
use crate::Result;
use crate::volume::VoxelType;

/// The second operand.
#[expect(clippy::large_enum_variant, reason = "it is only ever an argument")]
pub enum Second<'a> {
    Volume(Source<'a, AnyNumber>),
    /// The real and the imaginary part.
    Constant([f64; 2]),
}

pub const NO_SECOND: Second = Second::Constant([0.0; 2]);

pub fn formula(operation: Operation) -> Formula {
    Formula { operation, weights: [1.0; 2], step: Step::default() }
}

pub fn weighted_sum(of_first: f64, of_second: f64) -> Formula {
    Formula { weights: [of_first, of_second], ..formula(Operation::WeightedSum) }
}

/// `target = formula(first, second)`, where no `first` stands for the target. Complex volumes mix with `f32` ones only.
pub fn compute(
    target: Target<AnyNumber>,
    first: Option<Source<AnyNumber>>,
    second: Second,
    formula: Formula,
) -> Result<()> {
    let first: &Layout = first.as_deref().unwrap_or(&target);
    let (sources, constant) = match &second {
        Second::Volume(second) => (&[first, second][..], None),
        Second::Constant(constant) => (&[first][..], Some(*constant)),
    };
    let targets = &[&*target];
    let all_are =
        |types: &[VoxelType]| sources.iter().chain(targets).all(|volume| types.contains(&volume.voxel_type));
    let is_complex = sources.iter().chain(targets).any(|volume| volume.voxel_type == VoxelType::Complex32);
    assert!(!is_complex || all_are(&[VoxelType::F32, VoxelType::Complex32]));
    // SAFETY: each kernel takes the types that lead to it. The borrows keep the target apart from all but itself.
    unsafe {
        match (constant, is_complex, all_are(&[VoxelType::F32])) {
            (None, true, _) => map_layouts(&TwoComplex { formula }, sources, targets),
            (None, _, true) => map_layouts(&TwoF32 { formula }, sources, targets),
            (None, ..) => map_layouts(&TwoReal { formula }, sources, targets),
            (Some(constant), true, _) => map_layouts(&OneComplex { formula, constant }, sources, targets),
            (Some(constant), _, true) => map_layouts(&OneF32 { formula, constant }, sources, targets),
            (Some(constant), ..) => map_layouts(&OneReal { formula, constant }, sources, targets),
        }
    }
}
