//! Changing the size of voxels: by cropping or padding a spectrum, or by averaging blocks.

use super::generate::{GenerateParams, VoxelFunction, address_of, generate};
use super::layout::{Divisor, Memory, Pitched};
use super::voxel::Complex;
use crate::kernel::builtin_kernel;

/// From the half spectra of real boxes to those of boxes with another shape.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ResizedSpectrum {
    pub source: Pitched,
    pub target_depth: Divisor,
    /// Of the real boxes.
    pub source_shape: [u32; 3],
    pub target_shape: [u32; 3],
    pub gain: f32,
}

/// The frequencies along one axis of the source that make up a bin of the target.
#[derive(Clone, Copy)]
struct Share {
    frequency: i32,
    /// 0 for none, 1 for `frequency`, or 2 for its opposite as well.
    count: u32,
    weight: f32,
}

impl ResizedSpectrum {
    /// An even axis has one bin for its Nyquist frequency and the opposite. So cropping joins two bins there, and
    /// padding splits one. That keeps the result real.
    #[inline(always)]
    fn share(&self, axis: usize, bin: u32) -> Share {
        let (from, to) = (self.source_shape[axis], self.target_shape[axis]);
        let frequency = if 2 * bin > to { bin as i32 - to as i32 } else { bin as i32 };
        let (twice, shorter) = (2 * frequency.unsigned_abs(), from.min(to));
        let is_nyquist = twice == shorter;
        Share {
            frequency,
            count: u32::from(twice <= shorter) + u32::from(is_nyquist && to < from),
            weight: if is_nyquist && to > from { 0.5 } else { 1.0 },
        }
    }
}

impl VoxelFunction for ResizedSpectrum {
    type Value = Complex;

    #[inline(always)]
    unsafe fn at(&self, memory: impl Memory, [slice, y, x]: [u32; 3]) -> Complex {
        let (layer, z) = self.target_depth.divide_small(slice);
        let (along_z, along_y, along_x) = (self.share(0, z), self.share(1, y), self.share(2, x));
        let [depth, height, _] = self.source_shape;
        let bin = |frequency: i32, length: u32| {
            if frequency < 0 { length.wrapping_add_signed(frequency) } else { frequency as u32 }
        };
        let mut sum = [0.0; 2];
        for opposite_x in 0..along_x.count {
            for opposite_y in 0..along_y.count {
                for opposite_z in 0..along_z.count {
                    // Negative frequencies along x are not stored. They are the conjugates of the opposite bins.
                    let sign = |opposite: u32| if opposite == opposite_x { 1 } else { -1 };
                    let z = bin(sign(opposite_z) * along_z.frequency, depth);
                    let y = bin(sign(opposite_y) * along_y.frequency, height);
                    let row = self.source.row((layer * depth + z).into(), y.into());
                    // SAFETY: no frequency exceeds the source's Nyquist frequency, so the bin lies in its spectrum.
                    let [real, imaginary]: Complex = unsafe { memory.load(row + 8 * u64::from(x)) };
                    sum = [sum[0] + real, sum[1] + if opposite_x == 0 { imaginary } else { -imaginary }];
                }
            }
        }
        let gain = self.gain * along_z.weight * along_y.weight * along_x.weight;
        [gain * sum[0], gain * sum[1]]
    }
}

/// The means of blocks that do not overlap.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BlockMean {
    pub source: Pitched,
    pub target_depth: Divisor,
    pub source_depth: u32,
    pub block: [u32; 3],
}

impl BlockMean {
    /// The first voxel of the block that a voxel of the target stands for.
    #[inline(always)]
    pub fn corner(&self, [slice, y, x]: [u32; 3]) -> [u32; 3] {
        let (layer, z) = self.target_depth.divide_small(slice);
        [layer * self.source_depth + z * self.block[0], y * self.block[1], x * self.block[2]]
    }

    #[inline(always)]
    pub fn mean(&self, sum: f64) -> f32 {
        (sum / (f64::from(self.block[0]) * f64::from(self.block[1]) * f64::from(self.block[2]))) as f32
    }
}

impl VoxelFunction for BlockMean {
    type Value = f32;

    #[inline(always)]
    unsafe fn at(&self, memory: impl Memory, index: [u32; 3]) -> f32 {
        let ([front, top, left], mut sum) = (self.corner(index), 0.0);
        for z in front..front + self.block[0] {
            for y in top..top + self.block[1] {
                for x in left..left + self.block[2] {
                    // SAFETY: the target has only voxels whose whole block lies in the source.
                    sum += f64::from(unsafe { memory.load::<f32>(address_of(self.source, [z, y, x])) });
                }
            }
        }
        self.mean(sum)
    }
}

builtin_kernel! {
    pub ResizeSpectrum(GenerateParams<ResizedSpectrum>) = generate;
    pub AverageBlocks(GenerateParams<BlockMean>) = generate;
}
