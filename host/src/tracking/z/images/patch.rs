//! A rectangle of a frame, and its values on a model's grid of points.

use beadvox_gpu::tracking::rings::{Interpolator, TAPS};

#[derive(Clone)]
pub(in crate::tracking) struct Patch {
    pub size: [usize; 2],
    pub values: Vec<f32>,
}

/// The filter along one axis, and the pixels that it draws on. Those at the edge repeat.
fn filter_about(centre: f32, side: usize, size: usize) -> ([f32; TAPS], Vec<usize>) {
    let Interpolator { first_pixel, weights } = Interpolator::new(centre, side as u32 / 2);
    let pixels = (first_pixel..).take(side + TAPS - 1).map(|pixel| pixel.clamp(0, size as i32 - 1) as usize);
    (weights, pixels.collect())
}

/// Fills `sums` with the filtered `values`, whose taps lie `stride` apart.
#[inline(always)]
fn apply(weights: [f32; TAPS], values: &[f32], stride: usize, sums: &mut [f32]) {
    let taps: [&[f32]; TAPS] = std::array::from_fn(|tap| &values[tap * stride..][..sums.len()]);
    for (index, sum) in sums.iter_mut().enumerate() {
        *sum = (0..TAPS).fold(0.0, |sum, tap| sum + weights[tap] * taps[tap][index]);
    }
}

impl Patch {
    pub fn zeros(size: [usize; 2]) -> Self {
        Self { size, values: vec![0.0; size[0] * size[1]] }
    }

    pub fn row_mut(&mut self, y: usize) -> &mut [f32] {
        &mut self.values[y * self.size[0]..][..self.size[0]]
    }

    /// The `side` by `side` points about `centre`.
    #[inline(always)]
    pub fn interpolate(&self, centre: [f32; 2], side: usize) -> Vec<f32> {
        let [(across, columns), (down, rows)] =
            [0, 1].map(|axis| filter_about(centre[axis], side, self.size[axis]));
        let (mut filtered, mut line) = (vec![0.0; rows.len() * side], vec![0.0; columns.len()]);
        let repeats_none = columns[columns.len() - 1] - columns[0] == columns.len() - 1;
        for (sums, y) in filtered.chunks_exact_mut(side).zip(rows) {
            let row = &self.values[y * self.size[0]..];
            if !repeats_none {
                line.iter_mut().zip(&columns).for_each(|(value, &x)| *value = row[x]);
            }
            apply(across, if repeats_none { &row[columns[0]..] } else { &line }, 1, sums);
        }
        let mut points = vec![0.0; side * side];
        apply(down, &filtered, side, &mut points);
        points
    }

    /// The transpose of [`interpolate`](Self::interpolate): adds to each pixel its share of the `points`.
    #[inline(always)]
    pub fn spread(&mut self, centre: [f32; 2], side: usize, points: &[f32]) {
        let [(mut across, columns), (mut down, rows)] =
            [0, 1].map(|axis| filter_about(centre[axis], side, self.size[axis]));
        across.reverse();
        down.reverse();
        let padding = vec![0.0; (TAPS - 1) * side];
        let mut filtered = vec![0.0; rows.len() * side];
        apply(down, &[&padding, points, &padding].concat(), side, &mut filtered);
        let (mut padded, mut line) = (vec![0.0; side + 2 * (TAPS - 1)], vec![0.0; columns.len()]);
        for (values, y) in filtered.chunks_exact(side).zip(rows) {
            padded[TAPS - 1..][..side].copy_from_slice(values);
            apply(across, &padded, 1, &mut line);
            let row = self.row_mut(y);
            line.iter().zip(&columns).for_each(|(value, &x)| row[x] += value);
        }
    }
}
