//! The kernels of the tests.

pub mod timed;

use beadvox_gpu::portable::*;

kernels! {
    #[derive(Debug, PartialEq)]
    pub struct Colour {
        pub red: u8,
        pub green: u8,
        pub blue: u8,
    }

    impl Element for Colour {}

    /// Takes four types, and gives three.
    pub struct Mix {
        pub gain: f32,
    }

    impl Map for Mix {
        type Input = (u8, i16, f64, Complex32);
        type Output = (Complex32, Colour, [i32; 4]);

        fn at(&self, index: Index, (byte, short, double, complex): Self::Input) -> Self::Output {
            let colour = Colour { red: byte, green: short as u8, blue: double as u8 };
            (complex * self.gain + f32::from(short), colour, [index.layer, index.z, index.y, index.x])
        }
    }

    pub struct Exchange;

    impl Map for Exchange {
        type Input = (u16, u16);
        type Output = (u16, u16);

        fn at(&self, _: Index, (a, b): (u16, u16)) -> (u16, u16) {
            (b, a)
        }
    }

    pub struct LookUp<'a> {
        pub table: Table<'a, f32>,
    }

    impl Map for LookUp<'_> {
        type Input = u8;
        type Output = f32;

        fn at(&self, _: Index, label: u8) -> f32 {
            self.table.at(label.into())
        }
    }

    impl Reduce for LookUp<'_> {
        type Input = u8;
        type Total = f32;
        const IDENTITY: f32 = 0.0;

        fn term(&self, _: Index, label: u8) -> f32 {
            self.table.at(label.into())
        }

        fn combine(a: f32, b: f32) -> f32 {
            a + b
        }
    }

    /// It panics for a zero.
    pub struct Quotient;

    impl Map for Quotient {
        type Input = i32;
        type Output = i32;

        fn at(&self, _: Index, divisor: i32) -> i32 {
            1000 / divisor
        }
    }

    #[derive(Debug)]
    pub enum Function {
        Sqrt, Floor, Ceil, Round, Hypot, Exp, Exp2, Ln, Log2, Log10, Cube, Powf, Sin, Cos, Tan, Atan2, Atan, Asin, Acos, Tanh,
    }

    pub fn evaluate<T: math::Float>(function: Function, x: T, y: T) -> T {
        match function {
            Function::Sqrt => math::sqrt(x),
            Function::Floor => math::floor(x),
            Function::Ceil => math::ceil(x),
            Function::Round => math::round(x),
            Function::Hypot => math::hypot(x, y),
            Function::Exp => math::exp(x),
            Function::Exp2 => math::exp2(x),
            Function::Ln => math::ln(x),
            Function::Log2 => math::log2(x),
            Function::Log10 => math::log10(x),
            Function::Cube => math::powi(x, 3),
            Function::Powf => math::powf(x, y),
            Function::Sin => math::sin(x),
            Function::Cos => math::cos(x),
            Function::Tan => math::tan(x),
            Function::Atan2 => math::atan2(x, y),
            Function::Atan => math::atan(x),
            Function::Asin => math::asin(x),
            Function::Acos => math::acos(x),
            Function::Tanh => math::tanh(x),
        }
    }

    pub struct Evaluate {
        pub function: Function,
    }

    impl Map for Evaluate {
        type Input = (f64, f64);
        type Output = (f32, f64);

        fn at(&self, _: Index, (x, y): (f64, f64)) -> (f32, f64) {
            (evaluate(self.function, x as f32, y as f32), evaluate(self.function, x, y))
        }
    }

    /// Differs for each offset, so that no two neighbours can be mistaken.
    pub fn weight_at([dz, dy, dx]: [i32; 3]) -> i32 {
        1 + 49 * (dz + 3) + 7 * (dy + 3) + dx + 3
    }

    pub struct WideWindow;

    impl Stencil for WideWindow {
        type Input = u8;
        type Output = i32;
        const RADIUS: [i32; 3] = [3, 2, 3];

        fn at(&self, window: impl Window<u8>) -> i32 {
            window.fold(0, |sum, offset, value| sum + weight_at(offset) * i32::from(value))
        }
    }

    /// For images, with two sources and two targets, and offsets that depend on the data.
    pub struct Displace;

    impl Stencil for Displace {
        type Input = (i8, Complex32);
        type Output = (Complex32, [i32; 4]);
        const RADIUS: [i32; 3] = [0, 1, 2];

        fn at(&self, window: impl Window<(i8, Complex32)>) -> Self::Output {
            let Index { layer, z, y, x } = window.index();
            (window.at(0, -1, window.centre().0.into()).1, [layer, z, y, x])
        }
    }

    /// Samples at `scale * index + shift`.
    pub struct Zoom {
        pub scale: f32,
        pub shift: [f32; 3],
    }

    impl Zoom {
        pub fn position(&self, index: Index) -> [f32; 3] {
            [0, 1, 2].map(|axis| self.scale * index.position()[axis] + self.shift[axis])
        }
    }

    impl Gather for Zoom {
        type Input = i16;
        type Output = (f32, i16);

        fn at(&self, index: Index, source: impl Sampler<i16>) -> (f32, i16) {
            (source.sample(self.position(index)), source.voxel([index.z - 2, 2 * index.y - 3, source.shape()[2] + 1 - index.x]))
        }
    }

    pub struct ComplexZoom {
        pub zoom: Zoom,
    }

    impl Gather for ComplexZoom {
        type Input = Complex32;
        type Output = Complex32;

        fn at(&self, index: Index, source: impl Sampler<Complex32>) -> Complex32 {
            source.sample(self.zoom.position(index))
        }
    }

    /// It has padding, and numbers of every size.
    #[derive(Debug, PartialEq)]
    pub struct Extent {
        pub is_found: bool,
        pub count: u64,
        pub brightest: u16,
        pub lowest: [i32; 4],
    }

    /// Of the voxels above a level.
    pub struct FindExtent {
        pub level: u16,
    }

    impl Reduce for FindExtent {
        type Input = u16;
        type Total = Extent;
        const IDENTITY: Extent = Extent { is_found: false, count: 0, brightest: 0, lowest: [i32::MAX; 4] };

        fn term(&self, Index { layer, z, y, x }: Index, value: u16) -> Extent {
            let own = Extent { is_found: true, count: 1, brightest: value, lowest: [layer, z, y, x] };
            if value > self.level { own } else { Self::IDENTITY }
        }

        fn combine(a: Extent, b: Extent) -> Extent {
            Extent {
                is_found: a.is_found | b.is_found,
                count: a.count + b.count,
                brightest: a.brightest.max(b.brightest),
                lowest: [0, 1, 2, 3].map(|axis| a.lowest[axis].min(b.lowest[axis])),
            }
        }
    }

    /// Label 0 is left out.
    pub struct SumByLabel;

    impl Histogram for SumByLabel {
        type Input = (u16, f32);
        type Weight = f32;

        fn bin(&self, _: Index, (label, value): (u16, f32)) -> Option<(u32, f32)> {
            (label > 0).then_some((label.into(), value))
        }
    }

    pub struct SumByRow;

    impl Histogram for SumByRow {
        type Input = u32;
        type Weight = u32;

        fn bin(&self, index: Index, value: u32) -> Option<(u32, u32)> {
            Some((index.y as u32, value))
        }
    }
}
