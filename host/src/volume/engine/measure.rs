//! The reductions that other operations build on.

use beadvox_gpu::volume::measure::edge::{EdgeMean, Normalize};
use beadvox_gpu::volume::measure::statistics::{Moments, SummarizeF32, SummarizeReal};

use super::portable::{InPlace, Indices, Reducer, map, reduce_each};
use super::{AnyNumber, Array, Source, Target};
use crate::portable::{Plain, Reduce};
use crate::volume::VoxelType;
use crate::{Result, Stream};

/// The least and the greatest value, the number in memory of the first voxel with that, and the moments.
pub type Summary = ((f64, f64, u64), Moments);

/// The same voxels with the same numbers in memory, which is all that a summary needs of their index.
fn in_long_rows<'a, T>(source: &'a Source<T>) -> Source<'a, T> {
    // SAFETY: the layout has the source's voxels, and borrows it.
    unsafe { Array::from_layout(source.in_long_rows()) }
}

/// One for each layer of a real volume.
pub fn summaries(source: Source<AnyNumber>) -> Result<Vec<Summary>> {
    let volume = source.as_parameter()?;
    let source = in_long_rows(&source);
    let Some(of_f32) = source.source().of_type::<f32>() else {
        return reduce_each(&SummarizeReal { volume, pivot: 0.0 }, source);
    };
    let found = reduce_each(&SummarizeF32 { volume, pivot: 0.0 }, of_f32)?;
    Ok(found.into_iter().map(|((min, max, at), moments)| ((min.into(), max.into(), at), moments)).collect())
}

/// The kernel for the edge means, and what it runs over.
pub(super) fn edge_mean_of<'a>(
    source: &'a Source<AnyNumber>,
    stream: &Stream,
) -> Result<(EdgeMean<'a>, Indices)> {
    crate::error::ensure!(
        source.voxel_type() != VoxelType::Complex32,
        Unsupported,
        "a complex volume has no edge mean"
    );
    let kernel = EdgeMean::new(source.as_parameter()?);
    Ok((kernel, Indices { stream: stream.clone(), layers: source.layers, shape: kernel.numbers() }))
}

pub fn edge_means(source: Source<AnyNumber>) -> Result<Vec<f64>> {
    let (kernel, numbers) = edge_mean_of(&source, &source.stream)?;
    reduce_each(&kernel, numbers)
}

/// Normalises each layer by its edge mean and deviation, without waiting.
pub fn normalize(target: Target<f32>) -> Result<()> {
    let stream = target.stream.clone();
    let reducer = Reducer::new(&stream, target.layers, 1 + <SummarizeF32 as Reduce>::Total::NUMBERS)?;
    let numbers = target.source().numbers();
    let (edge_mean, shell) = edge_mean_of(&numbers, &stream)?;
    let edge_means = reducer.keep(&edge_mean, shell)?;
    let summaries = reducer.keep(
        &SummarizeF32 { volume: numbers.as_parameter()?, pivot: 0.0 },
        in_long_rows(&target.source()),
    )?;
    drop(numbers);
    map(
        &Normalize::new(edge_means, summaries, (target.voxel_count() / target.layers) as f64),
        InPlace,
        target,
    )
}
