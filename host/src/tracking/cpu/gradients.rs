//! The gradients of each cell, and the cells' votes.

use beadvox_gpu::tracking::start::Cell;
use beadvox_gpu::tracking::{Pair, Plan, Team};
use beadvox_gpu::unrolled;
use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x16};

use super::image::Image;
use super::team::Alone;
use crate::tracking::plan::Model;
use crate::tracking::vectors::{AlignedValues, LANES, counting_from, vector_at};

/// The rows of candidates that share each vector of weights.
const VOTING_ROWS: usize = 4;

pub(super) struct Gradients {
    /// The five sums of each column in a row of cells.
    column_sums: [AlignedValues; 5],
    /// Each column's offset from the middle of its cell.
    offsets_px: AlignedValues,
    /// The two parts of the plan's vote weights, apart.
    vote_weights: [Vec<f32>; 2],
    /// With `VOTING_ROWS - 1` rows of zeros before and after.
    orientations: Vec<Pair>,
}

impl Gradients {
    pub fn new(model: &Model) -> Self {
        let (grid, zeroed) = (&model.plan.cells, || AlignedValues::zeroed(model.settings.roi_width));
        let mut offsets_px = zeroed();
        (0..)
            .zip(offsets_px.iter_mut())
            .for_each(|(x, offset)| *offset = (x % grid.size_px) as f32 - 0.5 * (grid.size_px - 1) as f32);
        let weights = model.tables.get(grid.vote_weights);
        let part = |pick: fn(&Pair) -> f32| weights.iter().map(pick).chain([0.0; LANES]).collect();
        Self {
            column_sums: std::array::from_fn(|_| zeroed()),
            offsets_px,
            vote_weights: [part(|weight| weight.first), part(|weight| weight.second)],
            orientations: vec![
                Pair::default();
                (grid.rows as usize + 2 * (VOTING_ROWS - 1)) * grid.columns as usize
            ],
        }
    }

    #[inline(always)]
    pub fn sum_cells<S: Simd>(&mut self, simd: S, team: Alone, plan: &Plan, image: &Image, scale: f32) {
        let (grid, size) = (&plan.cells, plan.cells.size_px as usize);
        for cell_row in 0..grid.rows as usize {
            let rows = (cell_row * size).max(1)..((cell_row + 1) * size).min(image.height - 1);
            let first_offset_px = (rows.start - cell_row * size) as f32 - 0.5 * (size - 1) as f32;
            for x in (0..self.offsets_px.len()).step_by(S::f32s::LEN) {
                self.sum_columns(simd, image, x, rows.clone(), first_offset_px);
            }
            for column in 0..grid.columns as usize {
                let mut sums = [0.0; 5];
                for (sum, columns) in sums.iter_mut().zip(&self.column_sums) {
                    let mut total = f32x4::splat(simd, 0.0);
                    for four in columns[column * size..][..size].as_chunks::<4>().0 {
                        total += f32x4::load_array_ref(simd, four);
                    }
                    *sum = total.reduce_sum() * scale * scale;
                }
                let (cell, index): (Cell, _) =
                    (bytemuck::cast(sums), cell_row * grid.columns as usize + column);
                team.set(plan.arrays.cells, index as u32, cell);
                self.orientations[(VOTING_ROWS - 1) * grid.columns as usize + index] = cell.orientation();
            }
        }
    }

    /// Slides a vector of columns down `rows`.
    #[inline(always)]
    fn sum_columns<S: Simd>(
        &mut self,
        simd: S,
        image: &Image,
        x: usize,
        rows: std::ops::Range<usize>,
        mut y_px: f32,
    ) {
        #[inline(always)]
        fn difference_and_blur<S: Simd>(simd: S, image: &Image, x: usize, y: usize) -> [S::f32s; 2] {
            let pixels = &image.values[image.row_start(y) + x - 1..][..S::f32s::LEN + 2];
            let (left, own, right): (S::f32s, S::f32s, S::f32s) =
                (vector_at(simd, pixels, 0), vector_at(simd, pixels, 1), vector_at(simd, pixels, 2));
            [right - left, own.mul_add(2.0, left + right)]
        }
        let zero = S::f32s::splat(simd, 0.0);
        let [mut xx, mut xy, mut yy, mut y_xx, mut y_xy] = [zero; 5];
        let (mut above, mut own) = (
            difference_and_blur(simd, image, x, rows.start - 1),
            difference_and_blur(simd, image, x, rows.start),
        );
        for y in rows {
            let below = difference_and_blur(simd, image, x, y + 1);
            let (gx, gy) = (own[0].mul_add(2.0, above[0] + below[0]), below[1] - above[1]);
            (xx, xy, yy) = (gx.mul_add(gx, xx), gx.mul_add(gy, xy), gy.mul_add(gy, yy));
            (y_xx, y_xy) = ((gx * y_px).mul_add(gx, y_xx), (gx * y_px).mul_add(gy, y_xy));
            (above, own, y_px) = (own, below, y_px + 1.0);
        }
        let (offsets, columns): (S::f32s, S::f32s) =
            (vector_at(simd, &self.offsets_px, x), counting_from(simd, x as f32));
        let inner = columns.simd_gt(0.0) & columns.simd_lt((image.width - 1) as f32);
        for (sums, sum) in
            self.column_sums.iter_mut().zip([xx, xy, yy, offsets * xy - y_xx, offsets * yy - y_xy])
        {
            inner.select(sum, zero).store_slice(&mut sums[x..x + S::f32s::LEN]);
        }
    }

    /// A vector holds a row of candidates. The weights are the same for opposite offsets.
    #[inline(always)]
    pub fn count_votes<S: Simd>(&self, simd: S, team: Alone, plan: &Plan) {
        let (columns, rows) = (plan.cells.columns as usize, plan.cells.rows as usize);
        let pitch = plan.cells.pitch() as usize;
        for (top, first_column) in (0..rows)
            .step_by(VOTING_ROWS)
            .flat_map(|top| (0..columns).step_by(LANES).map(move |column| (top, column)))
        {
            let mut votes = [[f32x16::splat(simd, 0.0); 2]; VOTING_ROWS];
            // Each row of candidates meets the row of cells that lies as far from it.
            for first_row in (top + VOTING_ROWS).saturating_sub(rows)..rows + VOTING_ROWS - 1 {
                let start =
                    (top + rows + VOTING_ROWS - 2 - first_row) * 2 * pitch + pitch - columns + first_column;
                let [first, second] =
                    [0, 1].map(|part| self.vote_weights[part][start..][..columns + LANES - 1].windows(LANES));
                let cells =
                    [0, 1, 2, 3].map(|row| &self.orientations[(first_row + row) * columns..][..columns]);
                for ((column, first), second) in (0..columns).rev().zip(first).zip(second) {
                    let (first, second) = (f32x16::from_slice(simd, first), f32x16::from_slice(simd, second));
                    unrolled!(row in [0, 1, 2, 3] {
                        let cell = cells[row][column];
                        votes[row] = [first.mul_add(cell.first, votes[row][0]), second.mul_add(cell.second, votes[row][1])];
                    });
                }
            }
            for (row, [first, second]) in (top..rows).zip(votes) {
                for (column, vote) in (first_column..columns).zip((first + second).to_array()) {
                    team.set(plan.arrays.votes, (row * columns + column) as u32, vote);
                }
            }
        }
    }
}
