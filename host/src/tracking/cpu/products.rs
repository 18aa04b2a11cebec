//! The sums of the image fit, row by row, so that all but the knots' images stays in the first-level cache.

use beadvox_gpu::tracking::image_equations::{
    LEAST_VARIANCE, PRODUCTS, Probe, Products, offset_px, product_index,
};
use beadvox_gpu::tracking::image_model::{IMAGE_ZERO, SPAN, image_pitch, image_rows};
use beadvox_gpu::unrolled;
use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::shift::Shifted;
use crate::tracking::plan::Model;
use crate::tracking::vectors::{AlignedValues, LANES, counting_from, vector_at};

/// The rows that are worked on at a time.
const BAND_ROWS: usize = 4;
/// For a vector of points: their weights, which stand in the place of the offset's shape, and then the other shapes.
const TERMS: usize = 8;

/// Its buffers are empty unless a bead has a model.
pub(super) struct ProductSums {
    radius_px: u32,
    /// The model at one z, and its derivative: the rows of a band, and one on each side, laid out as in a knot's image.
    values: AlignedValues,
    slopes: AlignedValues,
    column_fades: AlignedValues,
    /// The [`TERMS`] of each vector of a band.
    terms: AlignedValues,
}

impl ProductSums {
    pub fn new(model: &Model) -> Self {
        let radius_px = model.plan.rings.radius_px;
        let zeroed = |rows: usize| {
            let len = rows * (image_pitch(radius_px) as usize + LANES) + LANES;
            AlignedValues::zeroed(if model.images.is_empty() { 0 } else { len })
        };
        let [values, slopes, column_fades, terms] =
            [BAND_ROWS + 2, BAND_ROWS + 2, 1, TERMS * BAND_ROWS].map(zeroed);
        Self { radius_px, values, slopes, column_fades, terms }
    }

    /// `images` begin with the first that the probe draws on.
    #[inline(always)]
    pub fn sum<S: Simd>(&mut self, simd: S, shifted: &Shifted, images: &[u16], probe: &Probe) -> Products {
        let (radius_px, pitch) = (self.radius_px, image_pitch(self.radius_px) as usize);
        let [columns, rows] = [0, 1].map(|axis| {
            let counts = |&index: &u32| probe.fade(axis, index, radius_px) > 0.0;
            let first = (0..2 * radius_px).find(counts).unwrap_or(0);
            first as usize..(0..2 * radius_px).rfind(counts).map_or(first, |last| last + 1) as usize
        });
        for (fade, column) in self.column_fades.iter_mut().zip(columns.start as u32..) {
            *fade = probe.fade(0, column, radius_px);
        }

        let mut sums = [S::f32s::splat(simd, 0.0); PRODUCTS];
        // The images have a border, so row `row + 1` of them lies on row `row` of the grid.
        self.blend(simd, images, probe, rows.start * pitch..(rows.start + 2) * pitch, 0);
        for top in rows.clone().step_by(BAND_ROWS) {
            let bottom = rows.end.min(top + BAND_ROWS);
            self.blend(simd, images, probe, (top + 2) * pitch..(bottom + 2) * pitch, 2 * pitch);
            let mut len = 0;
            for row in top..bottom {
                let corner = shifted.origin + row * shifted.pitch + columns.start;
                let frame = &shifted.values[corner - radius_px as usize * (shifted.pitch + 1)..];
                len = self.add_terms(simd, probe, frame, [top, row], columns.clone(), len);
            }
            // All sums at once would not fit in the registers.
            add_products::<S, 0, 2>(simd, &self.terms[..len], &mut sums);
            add_products::<S, 2, 4>(simd, &self.terms[..len], &mut sums);
            add_products::<S, 4, 8>(simd, &self.terms[..len], &mut sums);
            for band in [&mut self.values, &mut self.slopes] {
                band.copy_within(BAND_ROWS * pitch..(BAND_ROWS + 2) * pitch, 0);
            }
        }
        sums.map(|sum| sum.reduce_sum())
    }

    /// Fills `terms` from `len` on for one row of the band that begins at `top`, and returns their new length.
    #[inline(always)]
    fn add_terms<S: Simd>(
        &mut self,
        simd: S,
        probe: &Probe,
        frame: &[f32],
        [top, row]: [usize; 2],
        columns: std::ops::Range<usize>,
        len: usize,
    ) -> usize {
        // A copy, which the compiler knows apart from the terms.
        let probe = *probe;
        let (radius_px, pitch, lanes) = (self.radius_px, image_pitch(self.radius_px) as usize, S::f32s::LEN);
        let (row_fade, y_px) = (probe.fade(1, row as u32, radius_px), offset_px(row as u32, radius_px));
        let (count, first) =
            (columns.len().next_multiple_of(lanes), (row - top + 1) * pitch + columns.start + 1);
        let [above, left, own, right, below] = [first - pitch, first - 1, first, first + 1, first + pitch]
            .map(|first| &self.values[first..][..count]);
        let (slopes, frame, fades) =
            (&self.slopes[first..][..count], &frame[..count], &self.column_fades[..count]);
        let places = self.terms[len..][..TERMS * count].chunks_exact_mut(TERMS * lanes);
        let mut x_px: S::f32s = counting_from(simd, offset_px(columns.start as u32, radius_px));
        for (vector, places) in (0..count / lanes).zip(places) {
            let at = |values: &[f32]| vector_at::<S, S::f32s>(simd, values, vector * lanes);
            let own = at(own);
            let noise = own.mul_add(probe.noise_slope, S::f32s::splat(simd, 1.0)).max(LEAST_VARIANCE);
            let light = [x_px * noise, noise * y_px];
            let frame = light[1].mul_add(-probe.light_slopes[1], at(frame) - probe.offset);
            let residual = own.mul_add(-probe.gain, light[0].mul_add(-probe.light_slopes[0], frame));
            let weight = at(fades) * row_fade / (residual * probe.per_outlier).mul_add(residual, noise);
            let (across, down) = (at(left) - at(right), at(above) - at(below));
            let terms = [weight, light[0], light[1], own, across, down, at(slopes), residual];
            unrolled!(term in [0, 1, 2, 3, 4, 5, 6, 7] {
                terms[term].store_slice(&mut places[term * lanes..][..lanes]);
            });
            x_px += lanes as f32;
        }
        len + TERMS * count
    }

    /// Blends some rows of the images into the band, from `place` on.
    #[inline(always)]
    fn blend<S: Simd>(
        &mut self,
        simd: S,
        images: &[u16],
        probe: &Probe,
        points: std::ops::Range<usize>,
        place: usize,
    ) {
        let (image_len, len) =
            ((image_rows(self.radius_px) * image_pitch(self.radius_px)) as usize, points.len());
        let images: [&[u16]; SPAN] =
            std::array::from_fn(|knot| &images[knot * image_len + points.start..][..len]);
        let (values, slopes) = (&mut self.values[place..][..len], &mut self.slopes[place..][..len]);
        let (weights, slope_weights) = (probe.weights, probe.slopes);
        let zeros =
            [weights, slope_weights].map(|weights| -weights.iter().sum::<f32>() * f32::from(IMAGE_ZERO));
        // A row fills a vector. The last one overlaps the one before.
        for start in (0..len).step_by(LANES).map(|start| start.min(len - LANES)) {
            let [mut value, mut slope] = [f32x16::splat(simd, zeros[0]), f32x16::splat(simd, zeros[1])];
            unrolled!(knot in [0, 1, 2, 3] {
                let mut levels = [0.0; LANES];
                levels.iter_mut().zip(&images[knot][start..start + LANES]).for_each(|(to, &from)| *to = from.into());
                let levels = f32x16::load_array(simd, levels);
                (value, slope) = (levels.mul_add(weights[knot], value), levels.mul_add(slope_weights[knot], slope));
            });
            value.store_slice(&mut values[start..start + LANES]);
            slope.store_slice(&mut slopes[start..start + LANES]);
        }
    }
}

/// Adds the products of the shapes from `FIRST` to before `END` with themselves and with all later ones.
#[inline(always)]
fn add_products<S: Simd, const FIRST: usize, const END: usize>(
    simd: S,
    terms: &[f32],
    sums: &mut Products<S::f32s>,
) {
    let mut own_sums = *sums;
    for terms in terms.chunks_exact(TERMS * S::f32s::LEN) {
        let term = |index: usize| vector_at::<S, S::f32s>(simd, terms, index * S::f32s::LEN);
        unrolled!(row in [0, 1, 2, 3, 4, 5, 6, 7] {
            if (FIRST..END).contains(&row) {
                let weighted = if row == 0 { term(0) } else { term(0) * term(row) };
                unrolled!(column in [0, 1, 2, 3, 4, 5, 6, 7] {
                    if column >= row {
                        let sum = &mut own_sums[product_index(row, column)];
                        *sum = if column == 0 { weighted + *sum } else { weighted.mul_add(term(column), *sum) };
                    }
                });
            }
        });
    }
    *sums = own_sums;
}
