//! An image of floats, and qtrk's plain measures of it.

use crate::failure::{Outcome, ensure};

/// Independent sums, which the compiler turns into vectors.
const LANES: usize = 8;

/// Rows of floats without padding. It has at least one pixel.
#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    pub(super) pixels: &'a [f32],
    pub(super) width: usize,
    pub(super) height: usize,
}

impl<'a> Image<'a> {
    /// The image whose rows have `width` pixels.
    pub fn new(pixels: &'a [f32], width: usize) -> Outcome<Self> {
        Ok(Self { pixels, width, height: row_count(pixels, width)? })
    }

    /// The mean of all pixels.
    pub fn mean(&self) -> f32 {
        (sum_of(self.pixels, f64::from) / self.pixels.len() as f64) as f32
    }

    /// qtrk's centre of mass, as x and y. A pixel weighs its distance from the mean, less `background` standard
    /// deviations. An image in which nothing weighs gives its middle pixel.
    pub fn centre_of_mass(&self, background: f32) -> [f64; 2] {
        let mean = self.mean();
        let squares = || sum_of(self.pixels, |pixel| f64::from(pixel - mean).powi(2));
        let deviation = if background == 0.0 { 0.0 } else { (squares() / self.pixels.len() as f64).sqrt() };
        let weight = |pixel: f32| f64::from(((pixel - mean).abs() - background * deviation as f32).max(0.0));

        let mut columns = vec![0.0; self.width];
        let mut y_moment = 0.0;
        for (y, row) in self.pixels.chunks_exact(self.width).enumerate() {
            columns.iter_mut().zip(row).for_each(|(sum, &pixel)| *sum += weight(pixel));
            y_moment += y as f64 * sum_of(row, weight);
        }
        let total: f64 = columns.iter().sum();
        let x_moment: f64 = columns.iter().enumerate().map(|(x, sum)| x as f64 * sum).sum();
        match total > 0.0 {
            true => [x_moment / total, y_moment / total],
            false => [(self.width / 2) as f64, (self.height / 2) as f64],
        }
    }

    /// The bilinear sample at a point, unless that is outside. As in qtrk, points from -1 to 0 are extrapolated.
    pub(super) fn sample(&self, x: f32, y: f32) -> Option<f32> {
        let is_inside = x > -1.0 && y > -1.0 && x < (self.width - 1) as f32 && y < (self.height - 1) as f32;
        let (column, row) = (x as usize, y as usize);
        (is_inside && column + 1 < self.width && row + 1 < self.height).then(|| {
            let along_row = |row: usize| {
                let pair = &self.pixels[row * self.width + column..][..2];
                pair[0] + (x - column as f32) * (pair[1] - pair[0])
            };
            along_row(row) + (y - row as f32) * (along_row(row + 1) - along_row(row))
        })
    }
}

pub(super) fn row_count(pixels: &[f32], width: usize) -> Outcome<usize> {
    let len = pixels.len();
    ensure!(
        len > 0 && len.is_multiple_of(width),
        BEADVOX_ERROR_WRONG_SIZE,
        "{len} values are not whole rows of {width}"
    );
    Ok(len / width)
}

fn sum_of(values: &[f32], term: impl Fn(f32) -> f64) -> f64 {
    let (groups, rest) = values.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for group in groups {
        sums.iter_mut().zip(group).for_each(|(sum, &value)| *sum += term(value));
    }
    sums.into_iter().chain(rest.iter().map(|&value| term(value))).sum()
}
