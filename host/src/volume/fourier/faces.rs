//! Keeping a Fourier transform from wrapping one face of a box onto the other.

use std::array::from_fn;
use std::collections::BTreeMap;

use crate::Result;
use crate::error::ensure;
use crate::volume::Border;
use crate::volume::engine::faces::joints;
use crate::volume::engine::remap::extend;
use crate::volume::engine::{Source, Storage, Target, copy};
use crate::volume::operations::statistics;

/// What a Fourier operation takes to lie beyond the faces of a box.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Faces {
    /// The box's mirror image along each axis whose two faces differ by more than neighbouring planes do. Along the others
    /// the box is periodic, as a map in its solvent is.
    #[default]
    Auto,
    /// The opposite face, as in numpy.
    Periodic,
    /// The mirror image along every axis, for this many voxels.
    Mirrored(usize),
}

impl Faces {
    /// Calls `work` for each group of layers that needs the same margins, with those. `Auto` gives an axis the `wanted`
    /// margin, where 0 stands for none and is kept for the others too.
    pub(super) fn for_each_group(
        self,
        wanted: [usize; 3],
        source: Source<f32>,
        mut target: Target<f32>,
        mut work: impl FnMut([usize; 3], Source<f32>, Target<f32>) -> Result<()>,
    ) -> Result<()> {
        let wanted: [usize; 3] = from_fn(|axis| if source.shape[axis] > 1 { wanted[axis] } else { 0 });
        match self {
            Self::Auto => {}
            Self::Periodic => return work([0; 3], source, target),
            Self::Mirrored(margin) => {
                return work(wanted.map(|wanted| if wanted > 0 { margin } else { 0 }), source, target);
            }
        }
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (layer, joints) in
            joints(source.source(), wanted.map(|margin| margin > 0))?.into_iter().enumerate()
        {
            groups
                .entry(from_fn(|axis| if joints[axis].is_broken { wanted[axis] } else { 0 }))
                .or_default()
                .push(layer);
        }
        if let [&margins] = groups.keys().collect::<Vec<_>>()[..] {
            return work(margins, source, target);
        }
        let is_finite = statistics(source.source().numbers())?.iter().all(|summary| summary.sum.is_finite());
        ensure!(is_finite, InvalidInput, "the volume holds NaN or infinite voxels");
        for (margins, layers) in groups {
            let zeros = |shape| Storage::zeros_packed(target.stream.clone(), layers.len(), shape);
            let (mut gathered, mut results) = (zeros(source.shape)?, zeros(target.shape)?);
            for (place, &layer) in layers.iter().enumerate() {
                copy(source.source().layer(layer)?, gathered.target().layer(place)?)?;
            }
            work(margins, gathered.source(), results.target())?;
            for (place, &layer) in layers.iter().enumerate() {
                copy(results.source().layer(place)?, target.target().layer(layer)?)?;
            }
        }
        Ok(())
    }
}

/// Each layer in a box of a larger shape, with its mirror image around it, and where it starts in that.
pub(super) fn mirrored(source: Source<f32>, shape: [usize; 3]) -> Result<(Storage<f32>, [usize; 3])> {
    let start: [usize; 3] = from_fn(|axis| (shape[axis] - source.shape[axis]) / 2);
    let mut padded = Storage::<f32>::zeros_packed(source.stream.clone(), source.layers, shape)?;
    extend(
        source.numbers(),
        padded.target().numbers(),
        start.map(|start| -(start as isize)),
        Border::Mirror,
    )?;
    Ok((padded, start))
}

/// Fills each layer of the target from `start` on in the source's.
pub(super) fn crop(source: Source<f32>, start: [usize; 3], target: Target<f32>) -> Result<()> {
    extend(source.numbers(), target.numbers(), start.map(|start| start as isize), Border::Edge)
}
