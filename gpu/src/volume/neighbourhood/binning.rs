//! Averaging blocks of voxels.

use crate::portable::{Gather, Index, Sampler, builtin_kernels};

builtin_kernels! {
    /// The means of blocks that do not overlap.
    pub struct BlockMean {
        pub block: [i32; 3],
    }

    impl Gather for BlockMean {
        type Input = f32;
        type Output = f32;

        fn at(&self, index: Index, source: impl Sampler<f32>) -> f32 {
            let [depth, height, width] = self.block;
            let mut sum = 0.0;
            for dz in 0..depth {
                for dy in 0..height {
                    for dx in 0..width {
                        sum += f64::from(source.nearest_voxel([index.z * depth + dz, index.y * height + dy, index.x * width + dx]));
                    }
                }
            }
            (sum / (f64::from(depth) * f64::from(height) * f64::from(width))) as f32
        }

        fn specialized(&self, mut work: impl FnMut(Self)) {
            match self.block {
                [2, 2, 2] => work(Self { block: [2, 2, 2] }),
                [1, 2, 2] => work(Self { block: [1, 2, 2] }),
                _ => work(*self),
            }
        }
    }
}
