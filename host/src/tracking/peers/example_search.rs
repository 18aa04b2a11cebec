//! qtrk's bead finder: the places where a frame looks like an example.

use num_complex::Complex32;
use rustfft::{FftDirection, FftPlanner};

use super::Image;
use crate::Result;
use crate::error::ensure;

impl Image<'_> {
    /// The square of `size_px` whose first pixel is column `left` of row `top`.
    ///
    /// # Errors
    /// `InvalidInput` unless it lies wholly inside.
    pub fn square(&self, [left, top]: [usize; 2], size_px: usize) -> Result<Vec<f32>> {
        let Self { width, height, .. } = *self;
        ensure!(
            size_px > 0 && left.saturating_add(size_px) <= width && top.saturating_add(size_px) <= height,
            InvalidInput,
            "a square of {size_px} px at ({left}, {top}) does not lie in an image of {width}×{height}"
        );
        let rows = self.pixels.chunks_exact(width).skip(top).take(size_px);
        Ok(rows.flat_map(|row| &row[left..][..size_px]).copied().collect())
    }

    /// The left and top of each place that correlates with `example`, the best first. A place counts if its peak
    /// exceeds `acceptance` times the highest, and no better one lies within `least_distance_px`.
    ///
    /// # Errors
    /// `Mismatch` if the example is larger than the image, and `InvalidInput` for a pixel that is not finite.
    pub fn find_like(
        &self,
        example: &Image,
        least_distance_px: f32,
        acceptance: f32,
    ) -> Result<Vec<[usize; 2]>> {
        let fits = example.width <= self.width && example.height <= self.height;
        ensure!(fits, Mismatch, "the example is larger than the image");
        ensure!((self.mean() + example.mean()).is_finite(), InvalidInput, "a pixel is NaN or infinite");
        let scores = self.correlation_with(example);
        let score = |[left, top]: [usize; 2]| scores[top * self.width + left].re;

        let (last_left, last_top) = (self.width - example.width, self.height - example.height);
        let around = |[left, top]: [usize; 2], reach: usize| {
            let lefts = left.saturating_sub(reach)..=left.saturating_add(reach).min(last_left);
            let tops = top.saturating_sub(reach)..=top.saturating_add(reach).min(last_top);
            tops.flat_map(move |top| lefts.clone().map(move |left| [left, top]))
        };
        let everywhere = around([0, 0], usize::MAX);
        let least_score = (acceptance * everywhere.clone().map(score).fold(0.0, f32::max)).max(0.0);
        let is_peak = |&place: &[usize; 2]| {
            score(place) > least_score && around(place, 1).all(|other| score(other) <= score(place))
        };
        let mut peaks: Vec<_> = everywhere.filter(is_peak).collect();
        peaks.sort_by(|&a, &b| score(b).total_cmp(&score(a)));

        let mut is_taken = vec![false; scores.len()];
        peaks.retain(|&[left, top]| {
            let is_free = !is_taken[top * self.width + left];
            if is_free {
                for [x, y] in around([left, top], least_distance_px as usize) {
                    let distance_px = (x.abs_diff(left) as f32).hypot(y.abs_diff(top) as f32);
                    is_taken[y * self.width + x] |= distance_px < least_distance_px;
                }
            }
            is_free
        });
        Ok(peaks)
    }

    /// For each place of the example's first pixel, the sum of the products of both images less their means.
    fn correlation_with(&self, example: &Image) -> Vec<Complex32> {
        let mut planner = FftPlanner::new();
        // Transforms the rows, and returns them as columns.
        let mut transform_rows = |mut values: Vec<Complex32>, width: usize, direction| -> Vec<Complex32> {
            planner.plan_fft(width, direction).process(&mut values);
            (0..width).flat_map(|column| values[column..].iter().step_by(width)).copied().collect()
        };
        let mut transform = |values, direction: FftDirection| {
            let columns = transform_rows(values, self.width, direction);
            transform_rows(columns, self.height, direction)
        };
        let [own, wanted] = [self, example].map(|image| {
            let mean = image.mean();
            let mut padded = vec![Complex32::ZERO; self.pixels.len()];
            for (to, from) in padded.chunks_exact_mut(self.width).zip(image.pixels.chunks_exact(image.width))
            {
                to.iter_mut().zip(from).for_each(|(to, from)| to.re = from - mean);
            }
            transform(padded, FftDirection::Forward)
        });
        let per_pixel = 1.0 / self.pixels.len() as f32;
        let products = own.iter().zip(wanted).map(|(own, wanted)| own * per_pixel * wanted.conj());
        transform(products.collect(), FftDirection::Inverse)
    }
}
