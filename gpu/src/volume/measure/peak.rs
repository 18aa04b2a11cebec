//! The highest voxel near the origin of a periodic map, and its position between voxels.

use super::any_volume::AnyVolume;
use crate::portable::{Index, Reduce, builtin_kernels, builtin_parameters};

/// How a peak is placed between voxels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u32)]
pub enum Refinement {
    /// It stays on the highest voxel.
    None,
    /// At the top of a parabola through that voxel and its two neighbours, axis by axis. A constant background
    /// has no effect.
    #[default]
    Parabola,
    /// At the centre of mass of the positive values in the 5×5×5 voxels around it, as in EMAN2. A positive
    /// background pulls it to the voxel.
    CentreOfMass,
}

builtin_parameters!(Refinement);

/// The offset of the top from the middle of three values, or zero unless they bend down.
#[inline(always)]
fn parabola_top(before: f64, middle: f64, after: f64) -> f64 {
    let bend = 2.0 * middle - before - after;
    if bend > 0.0 && bend.is_finite() { (0.5 * (after - before) / bend).clamp(-0.5, 0.5) } else { 0.0 }
}

#[inline(always)]
fn centre_of_mass(value_at: impl Fn([i32; 3]) -> f64) -> [f64; 3] {
    let (mut mass, mut moments) = (0.0, [0.0; 3]);
    for index in 0..125 {
        let offset = [index / 25 - 2, index / 5 % 5 - 2, index % 5 - 2];
        let weight = value_at(offset).max(0.0);
        mass += weight;
        moments = [0, 1, 2].map(|axis| moments[axis] + weight * f64::from(offset[axis]));
    }
    if mass > 0.0 && mass.is_finite() { moments.map(|moment| moment / mass) } else { [0.0; 3] }
}

builtin_kernels! {
    /// Runs over the window that reaches to either side of a layer's first voxel.
    pub struct WrappedPeak<'a> {
        pub volume: AnyVolume<'a>,
        pub reach: [i32; 3],
        pub refinement: Refinement,
    }

    impl WrappedPeak<'_> {
        fn value(&self, [z, y, x]: [i32; 3]) -> f64 {
            let wrapped = |offset: i32, length: u32| {
                let index = if offset < 0 { offset + length as i32 } else { offset };
                if (index as u32) < length { index as u32 } else { index.rem_euclid(length.max(1) as i32) as u32 }
            };
            let [depth, height, width] = self.volume.shape();
            self.volume.at([wrapped(z, depth), wrapped(y, height), wrapped(x, width)])
        }
    }

    impl Reduce for WrappedPeak<'_> {
        type Input = ();
        /// The value, its signed voxel as (z, y, x), and once it is finished, the peak's offset from that.
        type Total = (f64, [i32; 3], [f64; 3]);
        const IDENTITY: Self::Total = (f64::NAN, [0; 3], [0.0; 3]);

        fn term(&self, index: Index, (): ()) -> Self::Total {
            let voxel = [index.z - self.reach[0], index.y - self.reach[1], index.x - self.reach[2]];
            (self.value(voxel), voxel, [0.0; 3])
        }

        /// NaN never wins, and of equal values the first does.
        fn combine(a: Self::Total, b: Self::Total) -> Self::Total {
            let is_earlier = (b.1[0], b.1[1], b.1[2]) < (a.1[0], a.1[1], a.1[2]);
            let (value, voxel, _) = if b.0 > a.0 || (b.0 == a.0 && is_earlier) || a.0.is_nan() { b } else { a };
            (value, voxel, [0.0; 3])
        }

        fn accumulate(&self, highest: Self::Total, index: Index, (): ()) -> Self::Total {
            let next = self.term(index, ());
            if (next.0 > highest.0) | highest.0.is_nan() { (next.0, next.1, highest.2) } else { highest }
        }

        fn finish(&self, (value, voxel @ [z, y, x], _): Self::Total) -> Self::Total {
            if value.is_nan() {
                return Self::IDENTITY;
            }
            let value_at = |[dz, dy, dx]: [i32; 3]| self.value([z + dz, y + dy, x + dx]);
            let mut offset = if self.refinement == Refinement::CentreOfMass { centre_of_mass(value_at) } else { [0.0; 3] };
            unrolled!(for axis in 0..3 {
                let step = [0, 1, 2].map(|other| i32::from(other == axis));
                if self.volume.shape()[axis] == 1 {
                    offset[axis] = 0.0;
                } else if self.refinement == Refinement::Parabola {
                    offset[axis] = parabola_top(value_at(step.map(|step| -step)), value, value_at(step));
                }
            });
            (value, voxel, offset)
        }

        fn specialized(&self, layer: u32, mut work: impl FnMut(Self)) {
            self.volume.specialized(layer, #[inline(always)] |volume| work(Self { volume, ..*self }))
        }
    }
}
