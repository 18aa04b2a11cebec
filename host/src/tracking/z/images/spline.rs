//! Least-squares cubic splines through planes at any positions, and how well they predict a plane that is left out.

use beadvox_gpu::tracking::image_model::SplinePlace;
use fearless_simd::{Level, dispatch};

/// Which differences of neighbouring knots are kept small, and how strongly beside an average plane's weight.
#[derive(Clone, Copy)]
pub(super) struct Stiffness {
    pub order: usize,
    pub strength: f64,
}

impl Stiffness {
    /// Just enough to bridge gaps and to hold the ends.
    pub const SLIGHT: Self = Self { order: 4, strength: 1e-3 };
}

/// A spline whose knots are weighted sums of the planes.
pub(super) struct Spline {
    /// By knot and plane.
    pub knots: Vec<Vec<f64>>,
    places: Vec<SplinePlace>,
    pieces: u32,
}

/// What is left of one plane by the spline through the others, and that spline's derivative there by the share of the
/// range.
pub(super) struct HeldOut {
    pub residual: Vec<f64>,
    pub slope: Vec<f64>,
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Sums in lanes do not wait for each other.
    let ((a_runs, a_rest), (b_runs, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for (a, b) in a_runs.iter().zip(b_runs) {
        (0..8).for_each(|lane| lanes[lane] += a[lane] * b[lane]);
    }
    lanes.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}

impl Spline {
    /// `shares` place five or more planes from 0 to 1.
    pub fn new(shares: &[f64], weights: &[f64], pieces: u32, stiffness: Stiffness) -> Self {
        let places: Vec<_> =
            shares.iter().map(|share| SplinePlace::new((share * f64::from(pieces)) as f32, pieces)).collect();
        let count = pieces as usize + 3;
        let mut normal = vec![vec![0.0; count]; count];
        let mut add_products = |first: usize, factors: &[f64], weight: f64| {
            for (row, a) in factors.iter().enumerate() {
                normal[first + row][first..]
                    .iter_mut()
                    .zip(factors)
                    .for_each(|(sum, b)| *sum += weight * a * b);
            }
        };
        let mut knots = vec![vec![0.0; shares.len()]; count];
        for (plane, (place, &weight)) in places.iter().zip(weights).enumerate() {
            // The weights are rounded, and a stiff spline would magnify any error in their sum.
            let total: f64 = place.weights.map(f64::from).iter().sum();
            let (first, factors) =
                (place.first as usize, place.weights.map(|factor| f64::from(factor) / total));
            add_products(first, &factors, weight);
            knots[first..].iter_mut().zip(factors).for_each(|(knot, factor)| knot[plane] = weight * factor);
        }
        let mut difference = vec![1.0];
        for _ in 0..stiffness.order {
            let shifted = std::iter::once(0.0).chain(difference.clone());
            difference = difference.into_iter().chain([0.0]).zip(shifted).map(|(a, b)| a - b).collect();
        }
        let strength = stiffness.strength * weights.iter().sum::<f64>() / weights.len() as f64;
        (0..count.saturating_sub(stiffness.order))
            .for_each(|first| add_products(first, &difference, strength));
        dispatch!(Level::new(), _ => solve_banded(&mut normal, &mut knots));
        Self { knots, places, pieces }
    }

    /// The knots for one value at each plane.
    pub fn through(&self, values: &[f64]) -> Vec<f64> {
        self.knots.iter().map(|knot| dot(knot, values)).collect()
    }

    pub fn place(&self, plane: usize) -> &SplinePlace {
        &self.places[plane]
    }

    /// The factors on the knots about a plane, in the spline's value there and in its derivative.
    fn factors_at(&self, plane: usize) -> [[f64; 4]; 2] {
        let place = &self.places[plane];
        [place.weights.map(f64::from), place.slopes.map(|slope| f64::from(slope * self.pieces as f32))]
    }

    /// By how much a plane's residual grows when it is left out, which is all that a linear fit does then. And the plane's own
    /// weight in the derivative there.
    fn own_shares(&self, plane: usize) -> [f64; 2] {
        let own = [0, 1, 2, 3].map(|knot| self.knots[self.places[plane].first as usize + knot][plane]);
        let [in_value, in_slope] = self.factors_at(plane).map(|factors| dot(&factors, &own));
        [1.0 / (1.0 - in_value).max(1e-9), in_slope]
    }

    /// By how much each plane's value misses the spline through the others. `knots` are those [`through`](Self::through) all.
    pub fn misses(&self, values: &[f64], knots: &[f64]) -> Vec<f64> {
        let miss = |(plane, value): (usize, &f64)| {
            let fitted = dot(&self.factors_at(plane)[0], &knots[self.places[plane].first as usize..][..4]);
            (value - fitted) * self.own_shares(plane)[0]
        };
        values.iter().enumerate().map(miss).collect()
    }

    /// As weights of the planes.
    pub fn held_out(&self, plane: usize) -> HeldOut {
        let mut own = vec![0.0; self.places.len()];
        own[plane] = 1.0;
        self.held_out_of(plane, &self.knots, &own)
    }

    /// For planes that are vectors, given this plane's `own` and the `knots` through all.
    pub fn held_out_of(&self, plane: usize, knots: &[Vec<f64>], own: &[f64]) -> HeldOut {
        let [a, b, c, d] =
            [0, 1, 2, 3].map(|knot| &knots[self.places[plane].first as usize + knot][..own.len()]);
        let blend =
            |by: [f64; 4], at: usize| (by[0] * a[at] + by[1] * b[at]) + (by[2] * c[at] + by[3] * d[at]);
        let ([of_value, of_slope], [growth, in_slope]) = (self.factors_at(plane), self.own_shares(plane));
        let residual: Vec<f64> = (0..own.len()).map(|at| growth * (own[at] - blend(of_value, at))).collect();
        let slope = (0..own.len()).map(|at| blend(of_slope, at) - in_slope * residual[at]).collect();
        HeldOut { residual, slope }
    }
}

/// Turns `sides` into the solution of positive definite equations that each link an unknown with four on either side.
#[inline(always)]
fn solve_banded(matrix: &mut [Vec<f64>], sides: &mut [Vec<f64>]) {
    let count = matrix.len();
    #[inline(always)]
    fn subtract(rows: &mut [Vec<f64>], target: usize, source: usize, factor: f64) {
        let [target, source] = rows.get_disjoint_mut([target, source]).expect("these are two rows");
        target.iter_mut().zip(source).for_each(|(value, other)| *value -= factor * *other);
    }
    for pivot in 0..count {
        for row in pivot + 1..(pivot + 5).min(count) {
            let factor = matrix[row][pivot] / matrix[pivot][pivot];
            (pivot..(pivot + 5).min(count))
                .for_each(|column| matrix[row][column] -= factor * matrix[pivot][column]);
            subtract(sides, row, pivot, factor);
        }
    }
    for pivot in (0..count).rev() {
        let per_pivot = matrix[pivot][pivot].recip();
        sides[pivot].iter_mut().for_each(|value| *value *= per_pivot);
        for (row, factors) in matrix.iter().enumerate().take(pivot).skip(pivot.saturating_sub(4)) {
            subtract(sides, row, pivot, factors[pivot]);
        }
    }
}
