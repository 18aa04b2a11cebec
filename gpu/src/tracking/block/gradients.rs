//! The gradients of each cell, and the cells' votes.

use super::{Block, Memory, parts_for, split, sum_parts};
use crate::math::fma;
use crate::tracking::start::Cell;
use crate::tracking::team::add;
use crate::tracking::{Pair, Plan, Team};
use crate::{Thread, warp};

/// Each thread slides down one column of a cell, and the cell's lanes then add up.
#[inline(always)]
pub(super) fn sum_cells<T: Thread, M: Memory>(block: Block<T, M>, plan: &Plan, scale: f32) {
    let (grid, thread) = (&plan.cells, block.thread);
    let (size, columns) = (grid.size_px, grid.columns * grid.size_px);
    let middle = 0.5 * (size - 1) as f32;
    let tasks = columns * grid.rows;
    let mut first_task = thread.warp() * 32;
    while first_task < tasks {
        let task = first_task + thread.lane();
        let [x, cell_row] = split(task, columns);
        let (top, bottom) = ((cell_row * size).max(1), ((cell_row + 1) * size).min(plan.height - 1));
        let mut sums = [0.0; 5];
        if x >= 1 && x < plan.width - 1 && top < bottom {
            let local = [(x & (size - 1)) as f32 - middle, (top - cell_row * size) as f32 - middle];
            sums = sum_column(block, plan, plan.pixel_index(x, top - 1), bottom - top, local);
        }
        let mut lane_mask = 1;
        while lane_mask < size {
            sums = add(sums, warp::shuffle_xor(thread, sums, lane_mask));
            lane_mask *= 2;
        }
        if task < tasks && task & (size - 1) == 0 {
            let cell: Cell = bytemuck::cast(sums.map(|sum| sum * scale * scale));
            block.set(plan.arrays.cells, task >> size.trailing_zeros(), cell);
            block.set(plan.arrays.orientations, task >> size.trailing_zeros(), cell.orientation());
        }
        first_task += thread.block_size();
    }
    block.sync();
}

/// The fields of [`Cell`] for `rows` pixels below the one at `index`. The first is at `[x, y]` in its cell.
#[inline(always)]
fn sum_column(team: impl Team, plan: &Plan, mut index: u32, rows: u32, [x, mut y]: [f32; 2]) -> [f32; 5] {
    let mut next_row = || {
        let [left, own, right] =
            [index - 1, index, index + 1].map(|index| team.get(plan.arrays.image, index));
        index += plan.pitch;
        (right - left, fma(2.0, own, left + right))
    };
    let (mut above, mut own) = (next_row(), next_row());
    let [mut xx, mut xy, mut yy, mut y_xx, mut y_xy] = [0.0; 5];
    for _ in 0..rows {
        let below = next_row();
        let (gx, gy) = (fma(2.0, own.0, above.0 + below.0), below.1 - above.1);
        (xx, xy, yy) = (fma(gx, gx, xx), fma(gx, gy, xy), fma(gy, gy, yy));
        (y_xx, y_xy) = (fma(y * gx, gx, y_xx), fma(y * gx, gy, y_xy));
        (above, own, y) = (own, below, y + 1.0);
    }
    [xx, xy, yy, x * xy - y_xx, x * yy - y_xy]
}

/// Neighbouring candidates that one thread takes.
const RUN: u32 = 4;

/// A thread slides the weights of four candidates along a row of cells, so that two loads feed eight
/// multiplications. Up to eight threads share the candidates, and take the rows in turn.
#[inline(always)]
pub(super) fn count_votes<T: Thread, M: Memory>(block: Block<T, M>, plan: &Plan) {
    let (grid, orientations) = (&plan.cells, plan.arrays.orientations);
    let (parts, runs_per_row) = (2 * parts_for(plan), grid.columns.div_ceil(RUN));
    let first_candidate = |task: u32| {
        let [run, row] = split(task, runs_per_row);
        [RUN * run, row]
    };
    let votes = |task: u32, part: u32| {
        let [column, row] = first_candidate(task);
        let (mut sums, mut cell_row) = ([0.0; RUN as usize], part);
        while cell_row < grid.rows {
            let mut weight =
                (cell_row + grid.rows - 1 - row) * (2 * grid.columns - 1) + grid.columns - 1 - column;
            // Candidates past the end of their row get any weights.
            let mut earlier = [1, 2, 3].map(|k| block.constant(grid.vote_weights, weight.saturating_sub(k)));
            let mut vote = |cell: Pair, next: Pair| {
                let weights = [next, earlier[0], earlier[1], earlier[2]];
                sums = [0, 1, 2, 3]
                    .map(|k| fma(cell.first, weights[k].first, fma(cell.second, weights[k].second, sums[k])));
                earlier = [weights[0], weights[1], weights[2]];
            };
            let (mut cell, end) = (cell_row * grid.columns, (cell_row + 1) * grid.columns);
            while cell + 4 <= end {
                let (cells, weights): ([Pair; 4], [Pair; 4]) = (
                    block.get(orientations.run_from(cell), 0),
                    block.constant(grid.vote_weights.run_from(weight), 0),
                );
                crate::unrolled!(k in [0, 1, 2, 3] { vote(cells[k], weights[k]); });
                (cell, weight) = (cell + 4, weight + 4);
            }
            while cell < end {
                vote(block.get(orientations, cell), block.constant(grid.vote_weights, weight));
                (cell, weight) = (cell + 1, weight + 1);
            }
            cell_row += parts;
        }
        sums
    };
    sum_parts(block, runs_per_row * grid.rows, parts, votes, |task, sums| {
        let [column, row] = first_candidate(task);
        crate::unrolled!(k in [0, 1, 2, 3] {
            if column + (k as u32) < grid.columns {
                block.set(plan.arrays.votes, row * grid.columns + column + k as u32, sums[k]);
            }
        });
    });
}
