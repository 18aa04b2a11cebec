//! Discrete Fourier transforms of 2 to 15 values, in registers.

use core::f32::consts::FRAC_1_SQRT_2;

use crate::math::fma;
use crate::volume::voxel::Complex;

/// The lengths that have a transform, in the order in which a longer one is best split into them.
pub const RADICES: [u32; 8] = [8, 4, 2, 15, 9, 3, 5, 7];

/// The values of one butterfly.
pub trait Butterfly: Sized {
    /// Unscaled, with the negative sign.
    fn transformed(self) -> Self;
}

#[inline(always)]
pub fn product([a, b]: Complex, [c, d]: Complex) -> Complex {
    [fma(a, c, -b * d), fma(a, d, b * c)]
}

#[inline(always)]
fn sum(a: Complex, b: Complex) -> Complex {
    [a[0] + b[0], a[1] + b[1]]
}

#[inline(always)]
fn difference(a: Complex, b: Complex) -> Complex {
    [a[0] - b[0], a[1] - b[1]]
}

#[inline(always)]
fn times_minus_i([real, imaginary]: Complex) -> Complex {
    [imaginary, -real]
}

#[inline(always)]
fn plus_scaled(start: Complex, factor: f32, value: Complex) -> Complex {
    [fma(factor, value[0], start[0]), fma(factor, value[1], start[1])]
}

impl Butterfly for [Complex; 2] {
    #[inline(always)]
    fn transformed(self) -> Self {
        [sum(self[0], self[1]), difference(self[0], self[1])]
    }
}

impl Butterfly for [Complex; 4] {
    #[inline(always)]
    fn transformed(self) -> Self {
        let even = [self[0], self[2]].transformed();
        let odd = [self[1], self[3]].transformed();
        let turned = times_minus_i(odd[1]);
        [sum(even[0], odd[0]), sum(even[1], turned), difference(even[0], odd[0]), difference(even[1], turned)]
    }
}

impl Butterfly for [Complex; 8] {
    #[inline(always)]
    fn transformed(self) -> Self {
        let even = [self[0], self[2], self[4], self[6]].transformed();
        let odd = [self[1], self[3], self[5], self[7]].transformed();
        // The odd half, turned by 0 to 3 eighths. The diagonal turns leave a factor for the sums below.
        let turned = [
            (1.0, odd[0]),
            (FRAC_1_SQRT_2, sum(times_minus_i(odd[1]), odd[1])),
            (1.0, times_minus_i(odd[2])),
            (FRAC_1_SQRT_2, difference(times_minus_i(odd[3]), odd[3])),
        ];
        let mut bins = self;
        unrolled!(for bin in 0..4 {
            let (factor, value) = turned[bin];
            bins[bin] = plus_scaled(even[bin], factor, value);
            bins[bin + 4] = plus_scaled(even[bin], -factor, value);
        });
        bins
    }
}

/// For an odd length, given the cosine and sine of 1 to `N / 2` steps around the circle. Opposite values share their
/// cosines and opposite bins their two sums, which saves three quarters of the products.
#[inline(always)]
fn transform_odd<const N: usize>(values: [Complex; N], steps: &[[f32; 2]]) -> [Complex; N] {
    let mut bins = values;
    unrolled!(for outer in 0..(N / 2) {
        let bin = outer + 1;
        let (mut of_cosines, mut of_sines) = (values[0], [-0.0; 2]);
        unrolled!(for inner in 0..(N / 2) {
            let place = inner + 1;
            let step = bin * place % N;
            let [cosine, sine] = if step == 0 { [1.0, 0.0] } else { steps[step.min(N - step) - 1] };
            let sine = if 2 * step < N { sine } else { -sine };
            of_cosines = plus_scaled(of_cosines, cosine, sum(values[place], values[N - place]));
            of_sines = plus_scaled(of_sines, sine, difference(values[place], values[N - place]));
        });
        bins[0] = sum(bins[0], sum(values[bin], values[N - bin]));
        bins[bin] = sum(of_cosines, times_minus_i(of_sines));
        bins[N - bin] = difference(of_cosines, times_minus_i(of_sines));
    });
    bins
}

impl Butterfly for [Complex; 3] {
    #[inline(always)]
    fn transformed(self) -> Self {
        transform_odd(self, &[[-0.5, 0.8660254]])
    }
}

impl Butterfly for [Complex; 5] {
    #[inline(always)]
    fn transformed(self) -> Self {
        transform_odd(self, &[[0.309017, 0.95105654], [-0.809017, 0.58778524]])
    }
}

impl Butterfly for [Complex; 7] {
    #[inline(always)]
    fn transformed(self) -> Self {
        transform_odd(self, &[[0.6234898, 0.7818315], [-0.22252093, 0.9749279], [-0.90096885, 0.43388373]])
    }
}

impl Butterfly for [Complex; 9] {
    #[inline(always)]
    fn transformed(self) -> Self {
        let steps =
            [[0.76604444, 0.64278764], [0.17364818, 0.9848077], [-0.5, 0.8660254], [-0.9396926, 0.34202015]];
        transform_odd(self, &steps)
    }
}

/// Good and Thomas's way: since 3 and 5 share no factor, the right order of the values needs no turns between the two steps.
impl Butterfly for [Complex; 15] {
    #[inline(always)]
    fn transformed(self) -> Self {
        let (mut triples, mut bins) = ([[[0.0; 2]; 3]; 5], self);
        unrolled!(for column in 0..5 {
            triples[column] = [0, 1, 2].map(|row| self[(5 * row + 3 * column) % 15]).transformed();
        });
        unrolled!(for row in 0..3 {
            let five = triples.map(|triple| triple[row]).transformed();
            unrolled!(for column in 0..5 {
                bins[(10 * row + 6 * column) % 15] = five[column];
            });
        });
        bins
    }
}
