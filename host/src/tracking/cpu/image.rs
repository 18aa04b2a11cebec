//! The ROI as padded f32 rows, and the sums over its pixels.

use beadvox_gpu::tracking::gaussian::Spot;
use beadvox_gpu::tracking::pixels::Job;
use beadvox_gpu::tracking::verdict::clipping::Pile;
use beadvox_gpu::tracking::{Levels, PAD_COLUMNS, Rows};
use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::tracking::vectors::{AlignedValues, LANES, counting_from, vector_at};
use crate::tracking::work::Work;

/// A ROI's pixels. Rows are padded so that a vector may start at any pixel. Beyond the copies of the edge pixels, the padding
/// holds rubbish, which must be masked and not multiplied away.
pub(super) struct Image {
    pub width: usize,
    pub height: usize,
    pub pitch: usize,
    pub values: AlignedValues,
}

impl Image {
    pub fn new(width: usize, height: usize) -> Self {
        let pitch = (width + 2 * PAD_COLUMNS as usize).next_multiple_of(LANES);
        Self { width, height, pitch, values: AlignedValues::zeroed(pitch * height + 3 * LANES) }
    }

    #[inline(always)]
    pub fn row_start(&self, y: usize) -> usize {
        LANES + y * self.pitch
    }

    #[inline(always)]
    fn row_mut(&mut self, y: usize) -> &mut [f32] {
        let start = self.row_start(y);
        &mut self.values[start..start + self.width]
    }

    /// `bytes` start at the ROI's first pixel.
    #[inline(always)]
    pub fn load<S: Simd>(&mut self, simd: S, work: &Work, job: &Job, bytes: &[u8]) -> Levels {
        let plan = &work.model.plan;
        for (y, row) in bytes.chunks(work.row_stride_bytes).enumerate() {
            work.format.convert(row, job.skipped_pixels as usize, self.row_mut(y));
        }
        self.blank(plan.blank_pixels as usize, plan.blanks_are_zero != 0);
        let mut levels = self.levels(simd, work.saturation_level());
        if plan.detects_clipping != 0 {
            let clipped_pixels = self.clipped_pixels(simd, &levels, plan.blank_pixels as usize);
            levels.saturated_pixels = levels.saturated_pixels.max(clipped_pixels);
        }
        if let Some(corrections) = &work.model.corrections {
            let rows = corrections.pixels[job.calibration_index as usize..].chunks(corrections.width);
            for (y, row) in rows.take(self.height).enumerate() {
                self.row_mut(y)
                    .iter_mut()
                    .zip(row)
                    .for_each(|(value, pixel)| *value = (*value + pixel.first) * pixel.second);
            }
            if plan.blanks_are_zero == 0 {
                self.blank(plan.blank_pixels as usize, false);
            }
            levels = Levels { saturated_pixels: levels.saturated_pixels, ..self.levels(simd, f32::INFINITY) };
        }
        (0..self.height).for_each(|y| self.pad_row(y));
        levels
    }

    /// How many of the raw pixels, whose `levels` are given, have been clipped.
    #[inline(always)]
    fn clipped_pixels<S: Simd>(&self, simd: S, levels: &Levels, blank_pixels: usize) -> f32 {
        let (roi_pixels, zero, one) =
            ((self.width * self.height) as f32, f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
        let [at_highest] = self.sum(
            simd,
            #[inline(always)]
            |pixels, _, _| [pixels.simd_ge(levels.max).select(one, zero)],
        );
        if !Pile::may_matter(at_highest, roi_pixels) {
            return 0.0;
        }
        let pixels = (0..self.height).flat_map(|y| &self.values[self.row_start(y)..][..self.width]);
        let piles = pixels.skip(blank_pixels).map(|&raw| Pile::of_pixel(raw, [levels.min, levels.max]));
        piles.fold(Pile::EMPTY, Pile::joined).clipped_pixels(levels.max, roi_pixels)
    }

    #[inline(always)]
    fn pad_row(&mut self, y: usize) {
        const PAD: usize = PAD_COLUMNS as usize;
        let (start, width) = (self.row_start(y), self.width);
        let row = &mut self.values[start - PAD..start + width + PAD];
        let (first, last) = (row[PAD], row[PAD + width - 1]);
        row[..PAD].fill(first);
        row[PAD + width..][..PAD].fill(last);
    }

    pub fn set_pixel(&mut self, x: usize, y: usize, value: f32) {
        self.row_mut(y)[x] = value;
        self.pad_row(y);
    }

    fn blank(&mut self, pixels: usize, with_zeros: bool) {
        let (first, below) = (self.row_start(0), self.row_start(1));
        match with_zeros {
            true => self.values[first..first + pixels].fill(0.0),
            false => self.values.copy_within(below..below + pixels, first),
        }
    }

    /// Sums `terms(pixels, x, y)` over the image. Columns are summed in f32, and their totals in f64.
    #[inline(always)]
    fn sum<S: Simd, const N: usize>(
        &self,
        simd: S,
        mut terms: impl FnMut(f32x16<S>, usize, usize) -> [f32x16<S>; N],
    ) -> [f32; N] {
        let (mut totals, zero) = ([0.0f64; N], f32x16::splat(simd, 0.0));
        for x in (0..self.width).step_by(LANES) {
            // The last vector overlaps the one before, so that all its lanes are pixels.
            let start = x.min(self.width - LANES);
            let mut sums = [zero; N];
            for y in 0..self.height {
                let terms = terms(vector_at(simd, &self.values, self.row_start(y) + start), start, y);
                for k in 0..N {
                    sums[k] += terms[k];
                }
            }
            for k in 0..N {
                totals[k] += sums[k].as_slice()[x - start..].iter().map(|&sum| f64::from(sum)).sum::<f64>();
            }
        }
        totals.map(|total| total as f32)
    }

    #[inline(always)]
    pub fn levels<S: Simd>(&self, simd: S, saturation_level: f32) -> Levels {
        let splat = |value| f32x16::splat(simd, value);
        let (mut min, mut max, zero, one) =
            (splat(f32::INFINITY), splat(f32::NEG_INFINITY), splat(0.0), splat(1.0));
        let [sum, saturated_pixels] = self.sum(
            simd,
            #[inline(always)]
            |pixels, _, _| {
                (min, max) = (min.min(pixels), max.max(pixels));
                [pixels, pixels.simd_ge(saturation_level).select(one, zero)]
            },
        );
        Levels {
            mean: sum / (self.width * self.height) as f32,
            min: min.reduce_min(),
            max: max.reduce_max(),
            saturated_pixels,
        }
    }

    #[inline(always)]
    pub fn sum_squares<S: Simd>(&self, simd: S, mean: f32) -> f32 {
        self.sum(
            simd,
            #[inline(always)]
            |pixels, _, _| [(pixels - mean) * (pixels - mean)],
        )[0]
    }

    #[inline(always)]
    pub fn sum_mass<S: Simd>(&self, simd: S, mean: f32, threshold: f32) -> [f32; 3] {
        self.sum(
            simd,
            #[inline(always)]
            |pixels, x, y| {
                let weight = ((pixels - mean).abs() - threshold).max(0.0);
                [weight, weight * counting_from::<S, f32x16<S>>(simd, x as f32), weight * y as f32]
            },
        )
    }

    #[inline(always)]
    pub fn sum_roughness<S: Simd>(&self, simd: S, rows: Rows) -> f32 {
        #[inline(always)]
        fn bend<S: Simd>(simd: S, values: &[f32], start: usize) -> f32x16<S> {
            let (left, own): (f32x16<S>, f32x16<S>) =
                (vector_at(simd, values, start - 1), vector_at(simd, values, start));
            left + vector_at::<S, f32x16<S>>(simd, values, start + 1) - own * 2.0
        }
        let zero = f32x16::splat(simd, 0.0);
        let mut total = zero;
        for y in (0..rows.count).map(|row| (rows.first + row * rows.stride) as usize) {
            for x in (0..self.width).step_by(LANES) {
                let start = self.row_start(y) + x;
                let outer = bend(simd, &self.values, start - self.pitch)
                    + bend(simd, &self.values, start + self.pitch);
                let columns: f32x16<S> = counting_from(simd, x as f32);
                let inner = columns.simd_gt(0.0) & columns.simd_lt((self.width - 1) as f32);
                total += inner.select((outer - bend(simd, &self.values, start) * 2.0).abs(), zero);
            }
        }
        total.reduce_sum()
    }

    /// `axes` holds the columns' integrals and then the rows'. The lanes are left to the auto-vectoriser.
    #[inline(always)]
    pub fn sum_gaussian_terms<S: Simd>(&self, simd: S, spot: &Spot, axes: &[[f32; 3]]) -> [f32; 8] {
        let mut columns = [[0.0; LANES]; 3];
        self.sum(
            simd,
            #[inline(always)]
            |pixels, x, y| {
                if y == 0 {
                    columns = [0, 1, 2].map(|order| std::array::from_fn(|lane| axes[x + lane][order]));
                }
                let (pixels, along_y, mut terms) = (pixels.to_array(), axes[self.width + y], [[0.0; LANES]; 8]);
                for lane in 0..LANES {
                    let own = spot.pixel_terms(pixels[lane], [columns[0][lane], columns[1][lane], columns[2][lane]], along_y);
                    beadvox_gpu::unrolled!(k in [0, 1, 2, 3, 4, 5, 6, 7] { terms[k][lane] = own[k]; });
                }
                let mut vectors = [f32x16::splat(simd, 0.0); 8];
                beadvox_gpu::unrolled!(k in [0, 1, 2, 3, 4, 5, 6, 7] { vectors[k] = f32x16::load_array(simd, terms[k]); });
                vectors
            },
        )
    }
}
