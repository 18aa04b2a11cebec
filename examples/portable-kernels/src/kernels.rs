//! The kernels. This module is compiled twice: with the program for the CPU, and by `build.rs` for a GPU.

use beadvox::portable::*;

kernels! {
    /// Draws a ball of 1 on a ground of 0, with uniform noise.
    pub struct NoisyBall {
        pub centre: f32,
        pub radius: f32,
        pub noise_range: f32,
    }

    impl Map for NoisyBall {
        type Input = ();
        type Output = f32;

        fn at(&self, index: Index, (): ()) -> f32 {
            let [z, y, x] = index.position().map(|place| place - self.centre);
            let ball = if z * z + y * y + x * x < self.radius * self.radius { 1.0 } else { 0.0 };
            ball + self.noise_range * (random_fraction(index) - 0.5)
        }
    }

    /// A number from 0 to 1 that depends only on the index.
    fn random_fraction(index: Index) -> f32 {
        let scramble = |bits: u32| (bits ^ bits >> 15).wrapping_mul(0x2c1b_3c6d);
        let bits = scramble(scramble(scramble(scramble(index.z as u32) ^ index.y as u32) ^ index.x as u32));
        (bits >> 8) as f32 / (1 << 24) as f32
    }

    /// One step of Perona and Malik's diffusion, with a pull towards the measured volume that makes it converge.
    pub struct Diffuse {
        /// Differences well above this are edges, across which nothing flows.
        pub edge_height: f32,
        pub pull: f32,
    }

    impl Stencil for Diffuse {
        /// The estimate so far, and the measured volume.
        type Input = (f32, f32);
        type Output = f32;

        fn at(&self, window: impl Window<(f32, f32)>) -> f32 {
            const TIME_STEP: f32 = 1.0 / 8.0;
            let (own, measured) = window.centre();
            let flow = |(neighbour, _)| self.flow_from(neighbour - own);
            let along_z = flow(window.at(-1, 0, 0)) + flow(window.at(1, 0, 0));
            let along_y = flow(window.at(0, -1, 0)) + flow(window.at(0, 1, 0));
            let along_x = flow(window.at(0, 0, -1)) + flow(window.at(0, 0, 1));
            own + TIME_STEP * (along_z + along_y + along_x + self.pull * (measured - own))
        }
    }

    impl Diffuse {
        fn flow_from(&self, difference: f32) -> f32 {
            let steepness = difference / self.edge_height;
            difference * math::exp(-steepness * steepness)
        }
    }

    pub struct SquaredDifference;

    impl Reduce for SquaredDifference {
        type Input = (f32, f32);
        type Total = f64;
        const IDENTITY: f64 = 0.0;

        fn term(&self, _: Index, (a, b): (f32, f32)) -> f64 {
            f64::from((a - b) * (a - b))
        }

        fn combine(a: f64, b: f64) -> f64 {
            a + b
        }
    }
}
