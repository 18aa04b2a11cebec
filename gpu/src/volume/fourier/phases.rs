//! Changing the phases of a spectrum.

use core::f32::consts::TAU;

use crate::portable::{Complex32, Index, Map, Table, builtin_kernels, math};

/// exp(2πi `turns`).
#[inline(always)]
pub fn unit_phasor(turns: f32) -> Complex32 {
    Complex32::new(math::cos(TAU * turns), math::sin(TAU * turns))
}

builtin_kernels! {
    /// Gives the outer bins of half spectra random phases, in such a way that their boxes stay real.
    pub struct RandomPhases<'a> {
        /// Of a real box.
        pub shape: [i32; 3],
        /// The length of a bin along each axis, in shells.
        pub bin_sizes: [f32; 3],
        /// For each layer, the radius in shells from which phases are random.
        pub first_radii: Table<'a, f32>,
        pub seed: u32,
    }

    impl RandomPhases<'_> {
        fn random_turns(&self, [z, y, x]: [i32; 3]) -> f32 {
            let mixed = |bits: u32, more: i32| {
                let bits = (bits ^ more as u32).wrapping_mul(0x9e37_79b1);
                let bits = (bits ^ bits >> 15).wrapping_mul(0x85eb_ca77);
                bits ^ bits >> 13
            };
            (mixed(mixed(mixed(mixed(self.seed, 0), z), y), x) >> 8) as f32 / (1 << 24) as f32
        }
    }

    impl Map for RandomPhases<'_> {
        type Input = Complex32;
        type Output = Complex32;

        fn at(&self, index: Index, bin: Complex32) -> Complex32 {
            let own = [index.z, index.y, index.x];
            let opposite = [0, 1, 2].map(|axis| if own[axis] == 0 { 0 } else { self.shape[axis] - own[axis] });
            let [z, y, x] = [0, 1, 2].map(|axis| own[axis].min(opposite[axis]) as f32 * self.bin_sizes[axis]);
            let first_radius = self.first_radii.get(index.layer as u32).unwrap_or(0.0);
            let turned = bin * unit_phasor(self.random_turns(own) - self.random_turns(opposite));
            if z * z + y * y + x * x >= first_radius * first_radius { turned } else { bin }
        }
    }
}
