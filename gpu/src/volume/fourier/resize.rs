//! Cropping or padding a spectrum.

use super::phases::unit_phasor;
use crate::portable::{Complex32, Gather, Index, Sampler, builtin_kernels};

/// The frequencies along one axis of the source that make up a bin of the target.
#[derive(Clone, Copy)]
struct Share {
    frequency: i32,
    /// 0 for none, 1 for `frequency`, or 2 for its opposite as well.
    count: u32,
    weight: f32,
}

impl ResizedSpectrum {
    /// A bin of the source, for a box that starts at the target's first voxel.
    #[inline(always)]
    fn moved(&self, bin: Complex32, [z, y, x]: [i32; 3]) -> Complex32 {
        let [along_z, along_y, along_x] = self.offset_turns;
        if (along_z == 0.0) & (along_y == 0.0) & (along_x == 0.0) {
            return bin;
        }
        let turns = |frequency: i32, share: f32| frequency as f32 * share;
        bin * unit_phasor(turns(z, along_z) + turns(y, along_y) + turns(x, along_x))
    }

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

builtin_kernels! {
    /// From the half spectra of real boxes to those of boxes with another shape.
    pub struct ResizedSpectrum {
        /// Of the real boxes.
        pub source_shape: [u32; 3],
        pub target_shape: [u32; 3],
        pub gain: f32,
        /// Where the target's first voxel lies in the source, as a share of each axis.
        pub offset_turns: [f32; 3],
    }

    impl Gather for ResizedSpectrum {
        type Input = Complex32;
        type Output = Complex32;

        fn at(&self, index: Index, source: impl Sampler<Complex32>) -> Complex32 {
            let along_z = self.share(0, index.z as u32);
            let along_y = self.share(1, index.y as u32);
            let along_x = self.share(2, index.x as u32);
            let [depth, height, _] = source.shape();
            let bin = |frequency: i32, length: i32| if frequency < 0 { length + frequency } else { frequency };
            let mut sum = Complex32::new(0.0, 0.0);
            for opposite_x in 0..along_x.count {
                for opposite_y in 0..along_y.count {
                    for opposite_z in 0..along_z.count {
                        // Negative frequencies along x are not stored. They are the conjugates of the opposite bins.
                        let sign = |opposite: u32| if opposite == opposite_x { 1 } else { -1 };
                        let (z, y) = (sign(opposite_z) * along_z.frequency, sign(opposite_y) * along_y.frequency);
                        let stored = self.moved(source.nearest_voxel([bin(z, depth), bin(y, height), index.x]), [z, y, index.x]);
                        sum += if opposite_x == 0 { stored } else { stored.conj() };
                    }
                }
            }
            sum * (self.gain * along_z.weight * along_y.weight * along_x.weight)
        }
    }
}
