//! Extremes and moments of one volume, and sums over two.

use core::hint::select_unpredictable;

use super::any_volume::AnyVolume;
use crate::portable::drivers::channel::Converted;
use crate::portable::math::sqrt;
use crate::portable::{Index, Reduce, builtin_kernels};

/// The least and the greatest value, with NaN for none, and the number in memory of the first voxel with the greatest.
type Extremes<W> = (W, W, u64);

builtin_kernels! {
    pub struct Moments {
        /// Until they are finished, both sums are of the differences from a pivot. A large offset then costs the
        /// deviation no accuracy.
        pub sum: f64,
        pub sum_of_squares: f64,
        /// Only once they are finished.
        pub mean: f64,
        pub deviation: f64,
    }

    impl Moments {
        pub const NONE: Self = Self { sum: 0.0, sum_of_squares: 0.0, mean: 0.0, deviation: 0.0 };

        fn with(self, difference: f64) -> Self {
            Self { sum: self.sum + difference, sum_of_squares: self.sum_of_squares + difference * difference, ..self }
        }

        fn join(self, other: Self) -> Self {
            Self { sum: self.sum + other.sum, sum_of_squares: self.sum_of_squares + other.sum_of_squares, ..Self::NONE }
        }

        fn finished(self, pivot: f64, count: f64) -> Self {
            let offset = self.sum / count;
            let scatter = self.sum_of_squares - self.sum * offset;
            let deviation = sqrt(if scatter < 0.0 { 0.0 } else { scatter } / count);
            Self { sum: self.sum + pivot * count, mean: pivot + offset, deviation, ..self }
        }
    }

    /// A voxel's number in the memory of a packed layer.
    fn number_of(index: Index, [_, height, width]: [u32; 3]) -> u64 {
        (u64::from(index.z as u32) * u64::from(height) + u64::from(index.y as u32)) * u64::from(width) + u64::from(index.x as u32)
    }
}

macro_rules! joined_extremes {
    ($a:expr, $b:expr) => {{
        let ((min_a, max_a, at_a), (min_b, max_b, at_b)) = ($a, $b);
        let takes_b = max_b > max_a || (max_b == max_a && at_b < at_a) || max_a.is_nan();
        if takes_b { (min_a.min(min_b), max_b, at_b) } else { (min_a.min(min_b), max_a, at_a) }
    }};
}

/// For each type to compare in: what the kernel takes, and how that becomes a number.
macro_rules! summaries {
    ($($name:ident: $working:ident, $input:ty, |$voxel:ident| $value:expr;)+) => {$(
        builtin_kernels! {
            /// For each layer on its own.
            pub struct $name<'a> {
                /// The source. Its first voxel is the pivot.
                pub volume: AnyVolume<'a>,
                pub pivot: f64,
            }

            impl Reduce for $name<'_> {
                type Input = $input;
                type Total = (Extremes<$working>, Moments);
                const IDENTITY: Self::Total = (($working::NAN, $working::NAN, 0), Moments::NONE);

                fn term(&self, index: Index, voxel: $input) -> Self::Total {
                    self.accumulate(Self::IDENTITY, index, voxel)
                }

                fn accumulate(&self, total: Self::Total, index: Index, $voxel: $input) -> Self::Total {
                    let (((min, max, at), moments), value) = (total, $value);
                    let is_higher = (value > max) | max.is_nan();
                    // A branch for each voxel would cost a GPU more than the index does.
                    let at = select_unpredictable(is_higher, number_of(index, self.volume.shape()), at);
                    let extremes = (min.min(value), select_unpredictable(is_higher, value, max), at);
                    (extremes, moments.with(Into::<f64>::into(value) - self.pivot))
                }

                fn combine(a: Self::Total, b: Self::Total) -> Self::Total {
                    (joined_extremes!(a.0, b.0), a.1.join(b.1))
                }

                fn finish(&self, (extremes, moments): Self::Total) -> Self::Total {
                    let [depth, height, width] = self.volume.shape().map(f64::from);
                    (extremes, moments.finished(self.pivot, depth * height * width))
                }

                fn specialized(&self, layer: u32, mut work: impl FnMut(Self)) {
                    let first = self.volume.layer(layer).at([0; 3]);
                    work(Self { pivot: if first.is_finite() { first } else { 0.0 }, ..*self })
                }
            }
        }
    )+};
}

summaries! {
    SummarizeF32: f32, f32, |voxel| voxel;
    SummarizeReal: f64, Converted<f64>, |voxel| voxel.0;
}

/// A voxel is within a mask from this value on. That suits masks of 1 or 255, labels, and soft edges.
const LEAST_WITHIN: f64 = 0.5;

builtin_kernels! {
    /// The same for the voxels within a mask, and their count.
    pub struct SummarizeWithin {
        pub shape: [u32; 3],
        pub pivot: f64,
    }

    impl Reduce for SummarizeWithin {
        type Input = (Converted<f64>, Converted<f64>);
        type Total = (Extremes<f64>, Moments, u64);
        const IDENTITY: Self::Total = ((f64::NAN, f64::NAN, 0), Moments::NONE, 0);

        fn term(&self, index: Index, (Converted(value), Converted(mask)): Self::Input) -> Self::Total {
            let within = ((value, value, number_of(index, self.shape)), Moments::NONE.with(value - self.pivot), 1);
            if mask >= LEAST_WITHIN { within } else { Self::IDENTITY }
        }

        fn combine(a: Self::Total, b: Self::Total) -> Self::Total {
            (joined_extremes!(a.0, b.0), a.1.join(b.1), a.2 + b.2)
        }

        fn finish(&self, (extremes, moments, count): Self::Total) -> Self::Total {
            (extremes, moments.finished(self.pivot, count as f64), count)
        }
    }

    /// The mass above a level, and its moments along z, y and x.
    pub struct Mass {
        pub level: f64,
    }

    impl Reduce for Mass {
        type Input = Converted<f64>;
        type Total = [f64; 4];
        const IDENTITY: [f64; 4] = [0.0; 4];

        fn term(&self, index: Index, Converted(value): Converted<f64>) -> [f64; 4] {
            let mass = if value <= self.level { 0.0 } else { value - self.level };
            [mass, mass * f64::from(index.z), mass * f64::from(index.y), mass * f64::from(index.x)]
        }

        fn combine(a: [f64; 4], b: [f64; 4]) -> [f64; 4] {
            [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]]
        }
    }

    /// The sums of the products, the absolute differences and the squared differences of two volumes.
    pub struct Compare;

    impl Reduce for Compare {
        type Input = (Converted<f64>, Converted<f64>);
        type Total = [f64; 3];
        const IDENTITY: [f64; 3] = [0.0; 3];

        fn term(&self, _: Index, (Converted(a), Converted(b)): Self::Input) -> [f64; 3] {
            [a * b, (a - b).abs(), (a - b) * (a - b)]
        }

        fn combine(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
            [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
        }
    }
}
