//! The mean of a box's outer shell, and normalisation by it.

use super::layout::{Divisor, Memory, Pitched, Typed, Walk, item_index, load_quad, store_quad};
use super::reduce::{ReduceParams, Reduction, reduce, strided};
use super::statistics::Summary;
use super::voxel::VoxelType;
use crate::kernel::builtin_kernel;
use crate::{Global, Thread, math};

/// Numbers the voxels of the shell: the first and the last slice, then a ring in each slice between. An image
/// has only a ring, whose corners count twice.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct EdgeMean {
    volume: Typed,
    depth: u64,
    height: u64,
    width: Divisor,
    ring_len: Divisor,
    in_faces: u64,
    count: u64,
}

impl EdgeMean {
    pub fn new(volume: Typed, [depth, height, width]: [u64; 3]) -> Self {
        let (in_faces, rings, side) = if depth == 1 {
            (0, 1, height)
        } else {
            (2 * height * width, depth - 2, height.saturating_sub(2))
        };
        let ring_len = Divisor::new(2 * (width + side));
        let count = in_faces + rings * ring_len.value;
        Self { volume, depth, height, width: Divisor::new(width), ring_len, in_faces, count }
    }

    #[inline(always)]
    fn position(&self, index: u64) -> [u64; 3] {
        let (height, width, inset) = (self.height, self.width.value, u64::from(self.depth > 1));
        if index < self.in_faces {
            let (row, x) = self.width.divide(index);
            return if row < height { [0, row, x] } else { [self.depth - 1, row - height, x] };
        }
        let (ring, along) = self.ring_len.divide(index - self.in_faces);
        match along.checked_sub(2 * width) {
            Some(along) => [ring + inset, along / 2 + inset, along % 2 * (width - 1)],
            None if along < width => [ring + inset, 0, along],
            None => [ring + inset, height - 1, along - width],
        }
    }

    /// # Safety
    /// The volume is live and has this layer, and the indices are below the item count.
    #[inline(always)]
    pub unsafe fn sum(&self, memory: impl Memory, layer: u64, indices: impl Iterator<Item = u64>) -> f64 {
        let mut sum = 0.0;
        for index in indices {
            let [z, y, x] = self.position(index);
            // SAFETY: the shell lies in the layer.
            sum += unsafe { self.volume.real(memory, [layer * self.depth + z, y, x]) };
        }
        sum
    }
}

impl Reduction for EdgeMean {
    type Partial = f64;
    type Output = f64;
    const EMPTY: f64 = 0.0;

    fn item_count(&self) -> u64 {
        self.count
    }

    #[inline(always)]
    unsafe fn gather(&self, thread: impl Thread, layer: u64, first: u64, stride: u64) -> f64 {
        if self.volume.voxel_type != VoxelType::F32 {
            // SAFETY: the caller vouches for the layer, and the indices stay below the count.
            return unsafe { self.sum(thread, layer, strided(first, stride, self.count)) };
        }
        // The time goes into waiting for scattered voxels, so several are asked for at once.
        const BATCH: usize = 6;
        let mut sum = 0.0;
        for start in strided(first, stride * BATCH as u64, self.count) {
            let mut values = [0f32; BATCH];
            unrolled!(for item in 0..BATCH {
                let index = start + item as u64 * stride;
                if index < self.count {
                    let [z, y, x] = self.position(index);
                    // SAFETY: the shell lies in the layer, which holds `f32`s.
                    values[item] = unsafe {
                        thread.load_constant(self.volume.rows.row(layer * self.depth + z, y) + 4 * x)
                    };
                }
            });
            sum = values.into_iter().fold(sum, |sum, value| sum + f64::from(value));
        }
        sum
    }

    #[inline(always)]
    fn combine(a: f64, b: f64) -> f64 {
        a + b
    }

    #[inline(always)]
    unsafe fn finish(&self, _: impl Memory, _: u64, total: f64) -> f64 {
        total / self.count as f64
    }
}

/// Subtracts an edge mean and divides by a deviation.
#[derive(Clone, Copy)]
pub struct Normalizer {
    /// Two parts, for the precision of an `f64`.
    offset: [f32; 2],
    scale: f32,
}

impl Normalizer {
    /// It changes nothing if the sample deviation is zero or not finite.
    #[inline(always)]
    pub fn new(edge_mean: f64, scatter: f64, voxel_count: u64) -> Self {
        let scale = math::sqrt_f64((voxel_count - 1) as f64 / scatter) as f32;
        let coarse = edge_mean as f32;
        match scale > 0.0 && scale.is_finite() {
            true => Self { offset: [coarse, (edge_mean - f64::from(coarse)) as f32], scale },
            false => Self { offset: [0.0; 2], scale: 1.0 },
        }
    }

    #[inline(always)]
    pub fn apply(&self, value: f32) -> f32 {
        (value - self.offset[0] - self.offset[1]) * self.scale
    }
}

/// The walk covers one layer, and each layer has `blocks_per_layer` blocks in a row.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct NormalizeParams {
    pub walk: Walk,
    pub volume: Pitched,
    pub layer_pitch_bytes: u64,
    pub voxel_count: u64,
    pub edge_means: Global<f64>,
    pub summaries: Global<Summary>,
    pub blocks_per_layer: Divisor,
}

#[inline(always)]
unsafe fn normalize(thread: impl Thread, params: &NormalizeParams) {
    let threads = params.blocks_per_layer.value * u64::from(thread.block_size());
    let (layer, _) = params.blocks_per_layer.divide(thread.block_index()[0].into());
    // SAFETY: both arrays have an element for each layer, and each run belongs to one thread.
    unsafe {
        let (edge_mean, summary) =
            (params.edge_means.get(thread, layer), params.summaries.get(thread, layer));
        let normalizer = Normalizer::new(edge_mean, summary.scatter, params.voxel_count);
        for index in strided(item_index(thread, 0, 1) - layer * threads, threads, params.walk.run_count) {
            let run = params.walk.run(index);
            let address = params.volume.at(run, 4) + layer * params.layer_pitch_bytes;
            let quad = load_quad(thread, address, run.len).map(|value| normalizer.apply(value));
            store_quad(thread, address, run.len, quad);
        }
    }
}

builtin_kernel! {
    pub FindEdgeMean(ReduceParams<EdgeMean>) = reduce;
    pub Normalize(NormalizeParams) = normalize;
}
