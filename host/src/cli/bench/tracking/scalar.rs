//! The baseline: qtrk's algorithm in straightforward scalar f32, with its tables made once and rustfft.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, TAU};
use std::sync::Arc;

use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

const ITERATIONS: usize = 5;

pub struct ScalarTracker {
    size: usize,
    image: Vec<f32>,
    window: Vec<f32>,
    quadrant_directions: Vec<(f32, f32)>,
    circle_directions: Vec<(f32, f32)>,
    pub z_rings: usize,
    transforms: [Arc<dyn Fft<f32>>; 2],
}

impl ScalarTracker {
    pub fn new(size: usize) -> Self {
        let z_rings = 3 * (size / 2 - 1);
        let rings =
            (0..12).map(|power| 1usize << power).min_by_key(|rings| rings.abs_diff(z_rings)).unwrap_or(1);
        let angles = (TAU * (size / 2) as f32 * 0.7) as usize;
        let weight = |u: f32| {
            (2.0 * u * (1.0 - (-u * u / 0.01).exp()) * (1.0 - (-(1.0 - u).powi(2) / 0.05).exp())).sqrt()
        };
        let mut planner = FftPlanner::new();
        Self {
            size,
            image: Vec::new(),
            window: (0..rings).map(|ring| weight(ring as f32 / rings as f32)).collect(),
            quadrant_directions: (0..angles / 4)
                .map(|j| (FRAC_PI_2 * (j as f32 + 0.5) / (angles / 4) as f32).sin_cos())
                .collect(),
            circle_directions: (0..angles).map(|j| (TAU * j as f32 / angles as f32).sin_cos()).collect(),
            z_rings,
            transforms: [planner.plan_fft_forward(2 * rings), planner.plan_fft_inverse(2 * rings)],
        }
    }

    /// x and y, and z if `table` has planes of `z_rings` values.
    pub fn track(&mut self, pixels: &[u8], table: &[f32]) -> [f32; 3] {
        self.image.clear();
        self.image.extend(pixels.iter().map(|&pixel| f32::from(pixel)));
        let mean = self.image.iter().sum::<f32>() / pixels.len() as f32;
        let (mut mass, mut x, mut y) = (0.0, 0.0, 0.0);
        for (row, values) in self.image.chunks(self.size).enumerate() {
            for (column, value) in values.iter().enumerate() {
                let weight = (value - mean).abs();
                (mass, x, y) = (mass + weight, x + weight * column as f32, y + weight * row as f32);
            }
        }
        let (mut centre, rings) = ([x / mass, y / mass], self.window.len());
        for _ in 0..ITERATIONS {
            let signs = [[1.0, 1.0], [-1.0, 1.0], [-1.0, -1.0], [1.0, -1.0]];
            let quadrants =
                signs.map(|signs| self.ring_means(centre, signs, &self.quadrant_directions, rings, mean));
            let half = |a: usize, b: usize| {
                (0..rings).map(|i| (quadrants[a][i] + quadrants[b][i]) * self.window[i]).collect::<Vec<_>>()
            };
            for (axis, (low, high)) in
                [(half(1, 2), half(0, 3)), (half(2, 3), half(0, 1))].into_iter().enumerate()
            {
                centre[axis] +=
                    FRAC_PI_4 * self.ring_step_px(rings) * self.mirror_lag(low.into_iter().rev().chain(high));
            }
        }
        [centre[0], centre[1], if table.is_empty() { f32::NAN } else { self.find_z(centre, mean, table) }]
    }

    fn ring_step_px(&self, rings: usize) -> f32 {
        (self.size / 2 - 1) as f32 / rings as f32
    }

    fn ring_means(
        &self,
        centre: [f32; 2],
        signs: [f32; 2],
        directions: &[(f32, f32)],
        rings: usize,
        fallback: f32,
    ) -> Vec<f32> {
        let last = (self.size - 1) as f32;
        let ring_mean = |ring: usize| {
            let (radius_px, mut sum, mut count) = (1.0 + ring as f32 * self.ring_step_px(rings), 0.0, 0);
            for (sin, cos) in directions {
                let (x, y) = (centre[0] + signs[0] * radius_px * cos, centre[1] + signs[1] * radius_px * sin);
                if x > -1.0 && y > -1.0 && x < last && y < last {
                    // SAFETY: both are in range. `as` would check again, which makes the loop slower than in C.
                    let (i, j): (i32, i32) = unsafe { (x.to_int_unchecked(), y.to_int_unchecked()) };
                    let near = &self.image[j as usize * self.size + i as usize..][..self.size + 2];
                    let (u, v) = (x - i as f32, y - j as f32);
                    let (upper, lower) = (
                        near[0] + u * (near[1] - near[0]),
                        near[self.size] + u * (near[self.size + 1] - near[self.size]),
                    );
                    (sum, count) = (sum + upper + v * (lower - upper), count + 1);
                }
            }
            if count < 4 { fallback } else { sum / count as f32 }
        };
        (0..rings).map(ring_mean).collect()
    }

    fn mirror_lag(&self, profile: impl Iterator<Item = f32>) -> f32 {
        let mut own: Vec<Complex32> = profile.map(Complex32::from).collect();
        let (mut reversed, half) = (own.iter().rev().copied().collect::<Vec<_>>(), own.len() / 2);
        self.transforms[0].process(&mut own);
        self.transforms[0].process(&mut reversed);
        own.iter_mut().zip(reversed).for_each(|(own, reversed)| *own *= reversed.conj());
        self.transforms[1].process(&mut own);
        own.rotate_left(half);
        peak(&own.iter().map(|value| value.re).collect::<Vec<_>>()) - half as f32
    }

    fn find_z(&self, centre: [f32; 2], mean: f32, table: &[f32]) -> f32 {
        let mut profile = self.ring_means(centre, [1.0; 2], &self.circle_directions, self.z_rings, mean);
        let level = profile.iter().sum::<f32>() / self.z_rings as f32;
        let deviation =
            (profile.iter().map(|value| (value - level).powi(2)).sum::<f32>() / self.z_rings as f32).sqrt();
        profile.iter_mut().for_each(|value| *value = (*value - level) / deviation);
        let score = |plane: &[f32]| -plane.iter().zip(&profile).map(|(a, b)| (a - b) * (a - b)).sum::<f32>();
        peak(&table.chunks(self.z_rings).map(score).collect::<Vec<_>>())
    }
}

/// The weighted parabola through seven points, kept inside the data.
fn peak(values: &[f32]) -> f32 {
    let top = (0..values.len())
        .fold(0, |top, index| if values[index] > values[top] { index } else { top })
        .clamp(3, values.len() - 4);
    let points = || (-3..=3).zip([0.14, 0.5, 0.85, 1.0, 0.85, 0.5, 0.14]).zip(&values[top - 3..]);
    let moment = |power: i32| points().map(|((t, weight), _)| weight * (t as f32).powi(power)).sum::<f32>();
    let product = |power: i32| {
        points()
            .map(|((t, weight), value)| weight * (t as f32).powi(power) * (value - values[top]))
            .sum::<f32>()
    };
    let curvature =
        (product(2) * moment(0) - product(0) * moment(2)) / (moment(4) * moment(0) - moment(2).powi(2));
    top as f32 - product(1) / moment(2) / (2.0 * curvature)
}
