//! What lies on the faces of a box, and how opposite faces fit together.

use super::any_volume::AnyVolume;
use crate::portable::{Index, Map, Reduce, Table, builtin_kernels};

/// Each face is sampled on a square lattice with this many points a side.
pub const LATTICE_SIDE: u32 = 16;

/// The steps along a line that are compared: three before the seam between its last and its first voxel, the one across
/// that, and three after.
pub const STEPS: usize = 7;
pub const SEAM: usize = STEPS / 2;

builtin_kernels! {
    /// The voxel at a place along an axis, and at two places along the other two.
    fn voxel_at(volume: &AnyVolume, axis: u32, place: u32, [slow, fast]: [u32; 2]) -> f64 {
        volume.at(match axis {
            0 => [place, slow, fast],
            1 => [slow, place, fast],
            _ => [slow, fast, place],
        })
    }

    /// The lengths along an axis, and along the other two.
    pub fn lengths_along(volume: &AnyVolume, axis: u32) -> [u32; 3] {
        let [depth, height, width] = volume.shape();
        match axis {
            0 => [depth, height, width],
            1 => [height, depth, width],
            _ => [width, depth, height],
        }
    }

    /// Fills six slices with samples of the six faces: first those across z, and last those across x.
    pub struct SampleFaces<'a> {
        pub volume: AnyVolume<'a>,
    }

    impl Map for SampleFaces<'_> {
        type Input = ();
        type Output = f64;

        fn at(&self, index: Index, (): ()) -> f64 {
            let (axis, is_last) = (index.z as u32 / 2, index.z % 2 == 1);
            let [length, slow, fast] = lengths_along(&self.volume, axis);
            let spread = |point: i32, length: u32| (2 * point as u32 + 1) * length / (2 * LATTICE_SIDE);
            let layer = self.volume.layer(index.layer as u32);
            voxel_at(&layer, axis, if is_last { length - 1 } else { 0 }, [spread(index.y, slow), spread(index.x, fast)])
        }
    }

    /// Of each of the [`STEPS`], over all lines along an axis.
    pub struct StepSums {
        pub sums: [f32; STEPS],
        pub squares: [f32; STEPS],
        pub greatest: [f32; STEPS],
    }

    /// Runs over the voxels of a face.
    pub struct Seam<'a> {
        pub volume: AnyVolume<'a>,
        pub axis: u32,
    }

    impl Reduce for Seam<'_> {
        type Input = ();
        type Total = StepSums;
        const IDENTITY: StepSums = StepSums { sums: [0.0; STEPS], squares: [0.0; STEPS], greatest: [0.0; STEPS] };

        fn term(&self, index: Index, (): ()) -> StepSums {
            let [length, ..] = lengths_along(&self.volume, self.axis);
            let (mut values, mut total) = ([0.0; STEPS + 1], Self::IDENTITY);
            crate::unrolled!(point in [0, 1, 2, 3] {
                let at = |place: u32| voxel_at(&self.volume, self.axis, place, [index.y as u32, index.x as u32]);
                (values[SEAM - point], values[SEAM + 1 + point]) = (at(length.saturating_sub(1 + point as u32)), at(point as u32));
            });
            crate::unrolled!(place in [0, 1, 2, 3, 4, 5, 6] {
                let step = (values[place + 1] - values[place]) as f32;
                (total.sums[place], total.squares[place], total.greatest[place]) = (step, step * step, step.abs());
            });
            total
        }

        fn combine(mut a: StepSums, b: StepSums) -> StepSums {
            crate::unrolled!(place in [0, 1, 2, 3, 4, 5, 6] {
                a.sums[place] += b.sums[place];
                a.squares[place] += b.squares[place];
                a.greatest[place] = a.greatest[place].max(b.greatest[place]);
            });
            a
        }

        fn specialized(&self, layer: u32, mut work: impl FnMut(Self)) {
            self.volume.specialized(layer, #[inline(always)] |volume| work(Self { volume, ..*self }))
        }
    }

    /// Takes from each layer a ramp that is zero in its middle.
    pub struct SubtractRamp<'a> {
        /// For each layer, the rise from one voxel to the next along z, y and x.
        pub slopes: Table<'a, [f32; 3]>,
        pub middle: [f32; 3],
    }

    impl Map for SubtractRamp<'_> {
        type Input = f32;
        type Output = f32;

        fn at(&self, index: Index, value: f32) -> f32 {
            let slopes = self.slopes.get(index.layer as u32).unwrap_or([0.0; 3]);
            let rise = |axis: usize| slopes[axis] * (index.position()[axis] - self.middle[axis]);
            value - (rise(0) + rise(1) + rise(2))
        }
    }
}
