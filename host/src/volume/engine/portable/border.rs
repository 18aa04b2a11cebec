//! The constants of a border, which for the edge mean and the background differ from layer to layer.

use super::operands::Operands;
use crate::Result;
use crate::error::error;
use crate::volume::Border;
use crate::volume::engine::faces::backgrounds;
use crate::volume::engine::measure::edge_means;
use crate::volume::engine::{Array, Layout};

/// Layers that have the same constants, and so can go in one launch.
pub struct Pass {
    pub first_layer: usize,
    pub sources: Vec<Layout>,
    pub targets: Vec<Layout>,
    /// One for each source.
    pub constants: Vec<f64>,
}

/// The sources have as many layers as the targets, or one. It waits if the border must be measured.
pub fn passes(read: &Operands, border: Border, written: &Operands) -> Result<Vec<Pass>> {
    let (sources, targets) = (read.layouts()?, written.layouts()?);
    let whole = |constants| Pass {
        first_layer: 0,
        sources: sources.iter().copied().cloned().collect(),
        targets: targets.iter().copied().cloned().collect(),
        constants,
    };
    let measure = match border {
        Border::Background => backgrounds,
        Border::EdgeMean => edge_means,
        Border::Constant(value) => return Ok(vec![whole(vec![value; sources.len()])]),
        Border::Edge | Border::Mirror => return Ok(vec![whole(vec![0.0; sources.len()])]),
    };
    let means_of = |(source, real_type): (&&Layout, Option<_>)| {
        let voxel_type = real_type
            .ok_or_else(|| error!(Unsupported, "only a real volume has an edge mean or a background"))?;
        // SAFETY: that is the source's type, and the caller has borrowed it.
        measure(unsafe { Array::from_layout(Layout { voxel_type, ..(*source).clone() }) })
    };
    let means = sources.iter().zip(read.real_types()).map(means_of).collect::<Result<Vec<_>>>()?;
    let constants = |layer: usize| means.iter().map(|of_source| of_source[layer]).collect();
    if sources[0].layers == 1 {
        return Ok(vec![whole(constants(0))]);
    }
    let of_layer = |layer: usize| Pass {
        first_layer: layer,
        sources: sources.iter().map(|source| source.one_layer(layer)).collect(),
        targets: targets.iter().map(|target| target.one_layer(layer)).collect(),
        constants: constants(layer),
    };
    Ok((0..sources[0].layers).map(of_layer).collect())
}
