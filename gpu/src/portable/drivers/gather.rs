//! The driver of gathers, and the sampler that it shares with the CPU.

use bytemuck::{Pod, Zeroable};

use super::channel::Channel;
use super::cover::Cover;
use super::{Driver, fingerprint_of, kind};
use crate::Thread;
use crate::math::{floor, fma};
use crate::portable::{Blend, Element, Gather, Index, Parameter, Sampler, Voxels};
use crate::volume::layout::{Memory, ReadOnly, Typed, item_index};
use crate::volume::sampling::texture::{Bounds, blend, overhanging_spline_weights};

/// How a sampler reads between voxels.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Order {
    Nearest,
    Linear,
    Cubic,
}

/// The source of a gather.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sampled<T> {
    pub voxels: Typed,
    /// For `Cubic`: those of the spline, as samples, in the shape of the voxels.
    pub coefficients: Typed,
    /// Of a layer.
    pub shape: [u32; 3],
    /// From the layer of one target to the next. It is 0 if all share one source.
    pub slices_per_layer: u32,
    /// Without its constant.
    pub bounds: Bounds,
    pub order: Order,
    pub constant: T,
}

/// On a GPU the walk is over single voxels, one for each thread.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct GatherParams<K: Gather> {
    pub cover: Cover,
    pub source: Sampled<K::Input>,
    pub targets: <K::Output as Voxels>::Each<Typed>,
    /// The number of the layer at which the volumes start.
    pub first_layer: i32,
    pub kernel: K,
}

impl<K: Gather> GatherParams<K> {
    /// What `kernel` gives at an index of the cover.
    ///
    /// # Safety
    /// The source is live in this memory and not being written, and has the index's layer unless all share one.
    #[inline(always)]
    pub unsafe fn at(&self, kernel: &K, memory: impl Memory, index: Index) -> K::Output {
        let first_slice = index.layer as u32 * self.source.slices_per_layer;
        let sampler = Layer { memory, source: &self.source, first_slice };
        kernel.at(Index { layer: self.first_layer + index.layer, ..index }, sampler)
    }
}

impl<K: Gather> Driver<K> for kind::Gather {
    type Params = GatherParams<K>;
    const FINGERPRINT: u64 =
        fingerprint_of::<K>([<K::Input as Parameter>::FINGERPRINT, K::Output::FINGERPRINT, 0]);

    #[inline(always)]
    unsafe fn run(thread: impl Thread, params: &GatherParams<K>) {
        let run = params.cover.run(0, item_index(thread, 0, 1));
        if run.len > 0 {
            let place = [run.slice, run.y, run.x];
            params.kernel.specialized(
                // SAFETY: the voxel lies in the targets and belongs to this thread, and the source is another volume.
                #[inline(always)]
                |kernel| unsafe {
                    let output = params.at(&kernel, ReadOnly(thread), params.cover.index(place));
                    output.store(thread, &params.targets, place);
                },
            );
        }
    }
}

/// A layer of a source that is live in this memory.
#[derive(Clone, Copy)]
struct Layer<'a, M, T> {
    memory: M,
    source: &'a Sampled<T>,
    first_slice: u32,
}

/// The `f32`s of a sample.
#[inline(always)]
fn parts<S: Pod>(sample: &mut S) -> &mut [f32] {
    bytemuck::cast_slice_mut(core::slice::from_mut(sample))
}

impl<M: Memory, T: Element> Layer<'_, M, T> {
    /// The voxel or the coefficient that is nearest to an index.
    #[inline(always)]
    fn clamped<V: Element>(self, volume: Typed, [z, y, x]: [u32; 3]) -> V {
        let [depth, height, width] = self.source.shape;
        let index = [self.first_slice + z.min(depth - 1), y.min(height - 1), x.min(width - 1)];
        // SAFETY: the index lies in the layer, and each caller names the volume's own type.
        unsafe { V::load_one(self.memory, volume, index.map(u64::from)) }
    }

    #[inline(always)]
    fn linear(self, [z, y, x]: [u32; 3], fractions: [f32; 3]) -> T::Sample
    where
        T: Blend,
    {
        let mut corners = [T::Sample::zeroed(); 8];
        crate::unrolled!(corner in [0, 1, 2, 3, 4, 5, 6, 7] {
            let index = [z + corner as u32 / 4, y + corner as u32 / 2 % 2, x + corner as u32 % 2];
            corners[corner] = self.clamped::<T>(self.source.voxels, index).to_sample();
        });
        let mut blended = T::Sample::zeroed();
        for (part, value) in parts(&mut blended).iter_mut().enumerate() {
            let mut at = |corner: usize| parts(&mut corners[corner])[part];
            *value = blend([[[at(0), at(1)], [at(2), at(3)]], [[at(4), at(5)], [at(6), at(7)]]], fractions);
        }
        blended
    }

    /// The coefficients are those of the mirrored volume, so the one beyond a face equals the one on it.
    #[inline(always)]
    fn cubic(self, [z, y, x]: [u32; 3], [mut along_z, along_y, along_x]: [[f32; 4]; 3]) -> T::Sample
    where
        T: Blend,
    {
        let mut sum = T::Sample::zeroed();
        for dz in 0..4 {
            crate::keep_rolled();
            crate::unrolled!(dy in [0, 1, 2, 3] {
                crate::unrolled!(dx in [0, 1, 2, 3] {
                    let index = [z + dz, y + dy as u32, x + dx as u32].map(|index| index.saturating_sub(1));
                    let mut coefficient: T::Sample = self.clamped(self.source.coefficients, index);
                    let weight = along_z[0] * along_y[dy] * along_x[dx];
                    for (sum, part) in parts(&mut sum).iter_mut().zip(parts(&mut coefficient)) {
                        *sum = fma(weight, *part, *sum);
                    }
                });
            });
            along_z = [along_z[1], along_z[2], along_z[3], 0.0];
        }
        sum
    }
}

impl<M: Memory, T: Element> Sampler<T> for Layer<'_, M, T> {
    #[inline(always)]
    fn shape(self) -> [i32; 3] {
        self.source.shape.map(|length| length as i32)
    }

    #[inline(always)]
    fn voxel(self, index: [i32; 3]) -> T {
        let (shape, mut inside) = (self.source.shape, index.map(|index| index as u32));
        if (inside[0] >= shape[0]) | (inside[1] >= shape[1]) | (inside[2] >= shape[2]) {
            let along = |axis: usize| self.source.bounds.extension.source(index[axis], shape[axis]);
            let (Some(z), Some(y), Some(x)) = (along(0), along(1), along(2)) else {
                return self.source.constant;
            };
            inside = [z, y, x];
        }
        inside[0] += self.first_slice;
        // SAFETY: the index lies in the layer.
        unsafe { T::load_one(self.memory, self.source.voxels, inside.map(u64::from)) }
    }

    #[inline(always)]
    fn nearest_voxel(self, [z, y, x]: [i32; 3]) -> T {
        self.clamped(self.source.voxels, [z.max(0) as u32, y.max(0) as u32, x.max(0) as u32])
    }

    #[inline(always)]
    fn sample(self, position: [f32; 3]) -> T::Sample
    where
        T: Blend,
    {
        let bounds = &self.source.bounds;
        if bounds.excludes(position) {
            return self.source.constant.to_sample();
        }
        let (mut cell, mut fractions) = ([0; 3], [0.0; 3]);
        crate::unrolled!(axis in [0, 1, 2] {
            let folded = bounds.fold(position[axis], axis);
            (cell[axis], fractions[axis]) = (folded as u32, folded - floor(folded));
        });
        match self.source.order {
            Order::Nearest => {
                let nearest = |axis: usize| cell[axis] + u32::from(fractions[axis] >= 0.5);
                self.clamped::<T>(self.source.voxels, [nearest(0), nearest(1), nearest(2)]).to_sample()
            }
            Order::Linear => self.linear(cell, fractions),
            Order::Cubic => {
                let weights = |axis: usize| {
                    overhanging_spline_weights(fractions[axis], bounds.overhang(position[axis], axis))
                };
                self.cubic(cell, [weights(0), weights(1), weights(2)])
            }
        }
    }
}
