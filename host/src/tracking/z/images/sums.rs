//! Sums over whole images, in the processor's widest vectors. They are most of the work of fitting a model.

use std::ops::Range;

use beadvox_gpu::unrolled;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use crate::tracking::vectors::{AlignedValues, LANES, counting_from, vector_at};

/// The values that a weighted sum keeps in registers.
const RUN: usize = 4 * LANES;
/// The images on each side of a tile of products, and the rows that the tiles take at a time, to stay in the cache.
const TILE: [usize; 2] = [4, 3];
const BAND_ROWS: usize = 10;

/// Images of one size, each followed by zeros so that a vector may start at any of its points.
pub(super) struct Images {
    points: usize,
    stride: usize,
    values: AlignedValues,
}

impl Images {
    pub fn zeros(count: usize, points: usize) -> Self {
        let stride = (points + LANES).next_multiple_of(RUN);
        Self { points, stride, values: AlignedValues::zeroed(count * stride) }
    }

    fn count(&self) -> usize {
        self.values.len() / self.stride
    }

    pub fn get(&self, image: usize) -> &[f32] {
        &self.padded(image)[..self.points]
    }

    #[inline(always)]
    pub fn padded(&self, image: usize) -> &[f32] {
        &self.values[image * self.stride..][..self.stride]
    }

    pub fn get_mut(&mut self, image: usize) -> &mut [f32] {
        &mut self.values[image * self.stride..][..self.points]
    }

    /// Sets each image of `sums` to a sum of these, whose numbers and weights are given.
    pub fn blend_into(&self, blends: &[Vec<(usize, f32)>], sums: &mut Self) {
        let (stride, values, sums): (_, &[f32], &mut [f32]) = (self.stride, &self.values, &mut sums.values);
        dispatch!(Level::new(), simd => {
            for start in (0..stride).step_by(RUN) {
                for (blend, sums) in blends.iter().zip(sums.chunks_exact_mut(stride)) {
                    let mut totals = [f32x16::splat(simd, 0.0); RUN / LANES];
                    for &(image, weight) in blend {
                        let values = &values[image * stride + start..][..RUN];
                        unrolled!(part in [0, 1, 2, 3] {
                            totals[part] = vector(simd, values, part * LANES).mul_add(weight, totals[part]);
                        });
                    }
                    unrolled!(part in [0, 1, 2, 3] {
                        totals[part].store_slice(&mut sums[start + part * LANES..][..LANES]);
                    });
                }
            }
        });
    }

    /// The sum over `rows` of the product of every two images.
    pub fn products(&self, rows: &[Range<usize>]) -> Vec<Vec<f64>> {
        let (count, room) = (self.count(), self.count().next_multiple_of(TILE[0] * TILE[1]));
        let mut products = vec![vec![0.0; room]; room];
        let mut band = Self::zeros(room, BAND_ROWS * rows[0].len());
        for rows in rows.chunks(BAND_ROWS) {
            for image in 0..count {
                let mut places = band.get_mut(image).chunks_exact_mut(rows[0].len());
                rows.iter()
                    .zip(&mut places)
                    .for_each(|(row, place)| place.copy_from_slice(&self.get(image)[row.clone()]));
                places.for_each(|place| place.fill(0.0));
            }
            dispatch!(Level::new(), simd => band.add_lower_products(simd, count, &mut products));
        }
        (0..count).map(|a| (0..count).map(|b| products[a.max(b)][a.min(b)]).collect()).collect()
    }

    #[inline(always)]
    fn add_lower_products<S: Simd>(&self, simd: S, count: usize, products: &mut [Vec<f64>]) {
        let lanes = S::f32s::LEN;
        let len = self.points.next_multiple_of(lanes);
        for top in (0..count).step_by(TILE[0]) {
            for left in (0..count.min(top + TILE[0])).step_by(TILE[1]) {
                let firsts = [0, 1, 2, 3].map(|row| &self.padded(top + row)[..len]);
                let seconds = [0, 1, 2].map(|column| &self.padded(left + column)[..len]);
                let mut sums = [[S::f32s::splat(simd, 0.0); TILE[1]]; TILE[0]];
                for start in (0..len).step_by(lanes) {
                    let at = |image: &[f32]| vector_at::<S, S::f32s>(simd, image, start);
                    unrolled!(row in [0, 1, 2, 3] {
                        unrolled!(column in [0, 1, 2] {
                            sums[row][column] = at(firsts[row]).mul_add(at(seconds[column]), sums[row][column]);
                        });
                    });
                }
                unrolled!(row in [0, 1, 2, 3] {
                    unrolled!(column in [0, 1, 2] {
                        products[top + row][left + column] += f64::from(sums[row][column].reduce_sum());
                    });
                });
            }
        }
    }
}

/// [`vector_at`], for the widest vector.
#[inline(always)]
pub(super) fn vector<S: Simd>(simd: S, values: &[f32], start: usize) -> f32x16<S> {
    vector_at(simd, values, start)
}

/// The means of `N` terms over the points of some rows. `terms` gives those of the vector from a point on.
#[inline(always)]
pub(super) fn means_over<S: Simd, const N: usize>(
    simd: S,
    rows: impl Iterator<Item = Range<usize>>,
    terms: impl Fn(usize) -> [f32x16<S>; N],
) -> [f64; N] {
    let (zero, lanes) = (f32x16::splat(simd, 0.0), counting_from::<S, f32x16<S>>(simd, 0.0));
    let (mut totals, mut count) = ([0.0; N], 0);
    for row in rows {
        let mut sums = [zero; N];
        for start in row.clone().step_by(LANES) {
            let (terms, is_in_row) = (terms(start), lanes.simd_lt((row.end - start) as f32));
            for term in 0..N {
                sums[term] += is_in_row.select(terms[term], zero);
            }
        }
        for term in 0..N {
            totals[term] += f64::from(sums[term].reduce_sum());
        }
        count += row.len();
    }
    totals.map(|total| total / count.max(1) as f64)
}

/// The lowest and the highest of some values.
pub(super) fn extremes(values: &[f32]) -> [f32; 2] {
    let (runs, rest) = values.as_chunks::<LANES>();
    let of_runs = dispatch!(Level::new(), simd => {
        let (mut lowest, mut highest) = (f32x16::splat(simd, f32::MAX), f32x16::splat(simd, f32::MIN));
        for run in runs {
            let run = f32x16::load_array_ref(simd, run);
            (lowest, highest) = (lowest.min(run), highest.max(run));
        }
        [lowest.reduce_min(), highest.reduce_max()]
    });
    rest.iter().fold(of_runs, |[lowest, highest], &value| [lowest.min(value), highest.max(value)])
}

/// The nearest whole number to a value from 0 to 65,535. From 2²³ on an `f32` steps by 1; unlike a cast, that becomes vector code.
#[inline(always)]
pub(super) fn nearest_level(value: f32) -> u16 {
    (value + 8_388_608.0).to_bits() as u16
}

/// In lanes, which the compiler may not choose by itself, since they change the rounding.
#[inline(always)]
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f64 {
    let ((a_runs, a_rest), (b_runs, b_rest)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    let mut lanes = [0.0; 32];
    for (a, b) in a_runs.iter().zip(b_runs) {
        (0..32).for_each(|lane| lanes[lane] += a[lane] * b[lane]);
    }
    f64::from(lanes.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>())
}
