//! Least-squares cubic splines through planes at any positions, and how well they predict a plane that is left out.

use beadvox_gpu::tracking::image_model::SplinePlace;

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
/// range. Both are weights of the planes.
pub(super) struct HeldOut {
    pub residual: Vec<f64>,
    pub slope: Vec<f64>,
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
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
        solve_banded(&mut normal, &mut knots);
        Self { knots, places, pieces }
    }

    /// The knots for one value at each plane.
    pub fn through(&self, values: &[f64]) -> Vec<f64> {
        self.knots.iter().map(|knot| dot(knot, values)).collect()
    }

    fn blend(&self, first: u32, factors: [f32; 4]) -> Vec<f64> {
        let mut sums = vec![0.0; self.places.len()];
        for (knot, factor) in self.knots[first as usize..].iter().zip(factors) {
            sums.iter_mut().zip(knot).for_each(|(sum, weight)| *sum += f64::from(factor) * weight);
        }
        sums
    }

    pub fn place(&self, plane: usize) -> &SplinePlace {
        &self.places[plane]
    }

    pub fn held_out(&self, plane: usize) -> HeldOut {
        let place = &self.places[plane];
        // Leaving a plane out of a linear fit only scales its residual.
        let mut residual = self.blend(place.first, place.weights);
        let scale = -1.0 / (1.0 - residual[plane]).max(1e-9);
        residual.iter_mut().for_each(|weight| *weight *= scale);
        residual[plane] = 1.0;
        let mut slope = self.blend(place.first, place.slopes.map(|slope| slope * self.pieces as f32));
        let own = slope[plane];
        slope.iter_mut().zip(&residual).for_each(|(weight, part)| *weight -= own * part);
        HeldOut { residual, slope }
    }
}

/// Turns `sides` into the solution of positive definite equations that each link an unknown with four on either side.
fn solve_banded(matrix: &mut [Vec<f64>], sides: &mut [Vec<f64>]) {
    let count = matrix.len();
    let subtract = |rows: &mut [Vec<f64>], target: usize, source: usize, factor: f64| {
        let [target, source] = rows.get_disjoint_mut([target, source]).expect("these are two rows");
        target.iter_mut().zip(source).for_each(|(value, other)| *value -= factor * *other);
    };
    for pivot in 0..count {
        for row in pivot + 1..(pivot + 5).min(count) {
            let factor = matrix[row][pivot] / matrix[pivot][pivot];
            subtract(matrix, row, pivot, factor);
            subtract(sides, row, pivot, factor);
        }
    }
    for pivot in (0..count).rev() {
        sides[pivot].iter_mut().for_each(|value| *value /= matrix[pivot][pivot]);
        for (row, factors) in matrix.iter().enumerate().take(pivot).skip(pivot.saturating_sub(4)) {
            subtract(sides, row, pivot, factors[pivot]);
        }
    }
}
