//! The kernels of the benchmark.

use beadvox_gpu::portable::*;

kernels! {
    pub struct Axpy {
        pub a: f32,
    }

    impl Map for Axpy {
        type Input = (f32, f32);
        type Output = f32;

        fn at(&self, _: Index, (x, y): (f32, f32)) -> f32 {
            self.a * x + y
        }
    }

    /// The share of light that gets through, by Beer's law.
    pub struct Transmission {
        pub absorption: f32,
    }

    impl Map for Transmission {
        type Input = f32;
        type Output = f32;

        fn at(&self, _: Index, thickness: f32) -> f32 {
            math::exp(-self.absorption * thickness)
        }
    }

    pub struct Laplacian;

    impl Stencil for Laplacian {
        type Input = f32;
        type Output = f32;

        fn at(&self, w: impl Window<f32>) -> f32 {
            w.at(-1, 0, 0) + w.at(1, 0, 0) + w.at(0, -1, 0) + w.at(0, 1, 0) + w.at(0, 0, -1) + w.at(0, 0, 1) - 6.0 * w.centre()
        }
    }

    pub struct Convolution {
        pub weights: [[[f32; 3]; 3]; 3],
    }

    impl Stencil for Convolution {
        type Input = f32;
        type Output = f32;

        fn at(&self, window: impl Window<f32>) -> f32 {
            window.fold(0.0, |sum, [dz, dy, dx], value| {
                sum + self.weights[(dz + 1) as usize][(dy + 1) as usize][(dx + 1) as usize] * value
            })
        }
    }

    pub struct MaskedSum {
        pub level: f32,
    }

    impl Reduce for MaskedSum {
        type Input = (f32, f32);
        type Total = f64;
        const IDENTITY: f64 = 0.0;

        fn term(&self, _: Index, (value, mask): (f32, f32)) -> f64 {
            f64::from(if mask > self.level { value } else { 0.0 })
        }

        fn combine(a: f64, b: f64) -> f64 {
            a + b
        }
    }
}
