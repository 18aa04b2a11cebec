//! qtrk's bead finder: the places where a frame looks like an example.

use rustfft::num_complex::Complex32;
use rustfft::{FftDirection, FftPlanner};

use super::Image;
use crate::failure::{Outcome, ensure};

/// A ROI that cuts off part of its bead finds a centre of mass that falls short, so it is moved up to so many times.
const CENTRING_STEPS: usize = 4;
/// In that centre of mass, pixels within so many standard deviations of the mean weigh nothing.
const CENTRING_BACKGROUND: f32 = 1.0;

impl Image<'_> {
    /// The square of `size_px` whose first pixel is column `left` of row `top`.
    pub fn square(&self, [left, top]: [usize; 2], size_px: usize) -> Outcome<Vec<f32>> {
        let Self { width, height, .. } = *self;
        ensure!(
            size_px > 0 && left.saturating_add(size_px) <= width && top.saturating_add(size_px) <= height,
            BEADVOX_ERROR_INVALID_INPUT,
            "a square of {size_px} px at ({left}, {top}) does not lie in an image of {width}×{height}"
        );
        let rows = self.pixels.chunks_exact(width).skip(top).take(size_px);
        Ok(rows.flat_map(|row| &row[left..][..size_px]).copied().collect())
    }

    /// The left and top of a ROI about each bead that looks like the one in the square at `corner`, from top to bottom.
    ///
    /// A bead counts if its correlation with the example exceeds `acceptance` times the highest. Two that lie within
    /// `least_distance_px` are both left out.
    pub fn find_like(
        &self,
        corner: [usize; 2],
        size_px: usize,
        least_distance_px: f32,
        acceptance: f32,
    ) -> Outcome<Vec<[usize; 2]>> {
        ensure!(self.mean().is_finite(), BEADVOX_ERROR_INVALID_INPUT, "a pixel is NaN or infinite");
        let pixels = self.square(self.centred(corner, size_px)?, size_px)?;
        let example = &Image::new(&pixels, size_px)?;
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

        // A bead's rings also give peaks around its own. A peak is another bead only if it stands out from those.
        let likeness = example.likeness_to_itself();
        let mut nearest_bead: Vec<Option<usize>> = vec![None; scores.len()];
        let mut beads: Vec<([usize; 2], bool)> = Vec::new();
        for peak @ [left, top] in peaks {
            let rival = nearest_bead[top * self.width + left];
            if let Some((stronger, is_alone)) = rival.map(|index| &mut beads[index]) {
                let offset = [0, 1].map(|axis| peak[axis] as isize - stronger[axis] as isize);
                if score(peak) - score(*stronger) * likeness(offset) <= least_score {
                    continue;
                }
                *is_alone = false;
            }
            for [x, y] in around(peak, least_distance_px as usize) {
                if (x.abs_diff(left) as f32).hypot(y.abs_diff(top) as f32) < least_distance_px {
                    nearest_bead[y * self.width + x].get_or_insert(beads.len());
                }
            }
            beads.push((peak, rival.is_none()));
        }
        let mut corners: Vec<_> =
            beads.into_iter().filter_map(|(at, is_alone)| is_alone.then_some(at)).collect();
        corners.sort_by_key(|&[left, top]| (top, left));
        Ok(corners)
    }

    /// The corner of the square once it has been moved onto its centre of mass, as far as the image allows.
    fn centred(&self, corner: [usize; 2], size_px: usize) -> Outcome<[usize; 2]> {
        (0..CENTRING_STEPS).try_fold(corner, |corner, _| {
            let centre =
                Image::new(&self.square(corner, size_px)?, size_px)?.centre_of_mass(CENTRING_BACKGROUND);
            let room = [self.width - size_px, self.height - size_px];
            let moved = |axis: usize| (corner[axis] as f64 + centre[axis] - (size_px / 2) as f64).round();
            Ok([0, 1].map(|axis| (moved(axis) as usize).min(room[axis])))
        })
    }

    /// For a shift, the image's correlation with its shifted self, as a share of that without one.
    fn likeness_to_itself(&self) -> impl Fn([isize; 2]) -> f32 {
        let (width, height) = (2 * self.width, 2 * self.height);
        let mut padded = vec![self.mean(); width * height];
        for (to, from) in padded.chunks_exact_mut(width).zip(self.pixels.chunks_exact(self.width)) {
            to[..from.len()].copy_from_slice(from);
        }
        let sums = Image { pixels: &padded, width, height }.correlation_with(self);
        move |[right, down]| match 2 * right.unsigned_abs() < width && 2 * down.unsigned_abs() < height {
            true => {
                let place = down.rem_euclid(height as isize) as usize * width
                    + right.rem_euclid(width as isize) as usize;
                sums[place].re / sums[0].re
            }
            false => 0.0,
        }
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
