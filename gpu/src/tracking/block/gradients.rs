//! The gradients of each cell, and the cells' votes.

use super::{Block, Memory, Raster, parts_for, split, sum_parts};
use crate::math::fma;
use crate::tracking::start::Cell;
use crate::tracking::team::add;
use crate::tracking::{Pair, Plan, Team};
use crate::{Packet, Thread, warp};

/// Each thread slides down four columns of a cell, and the cell's lanes then add up.
#[inline(always)]
pub(super) fn sum_cells<T: Thread, M: Memory>(block: Block<T, M>, plan: &Plan, scale: f32) {
    let (grid, thread) = (&plan.cells, block.thread);
    let (size, lanes) = (grid.size_px, grid.size_px / 4);
    let middle = 0.5 * (size - 1) as f32;
    let tasks = lanes * grid.count();
    let padding = grid.pitch() - grid.columns;
    block.for_each(padding * grid.rows, |task| {
        let [column, row] = split(task, padding);
        block.set(plan.arrays.orientations, row * grid.pitch() + grid.columns + column, Pair::default());
    });
    let mut first_task = thread.warp() * 32;
    while first_task < tasks {
        let task = first_task + thread.lane();
        let [group, cell_row] = split(task, lanes * grid.columns);
        let (top, bottom) = ((cell_row * size).max(1), ((cell_row + 1) * size).min(plan.height - 1));
        let mut sums = [0.0; 5];
        if 4 * group < plan.width && top < bottom {
            let columns = sum_columns(block, plan, plan.pixel_index(4 * group, top - 1), bottom - top);
            let (left_x, bottom_y) =
                (((4 * group) & (size - 1)) as f32 - middle, (bottom - cell_row * size) as f32 - middle);
            crate::unrolled!(k in [0, 1, 2, 3] {
                let ColumnSums { xx, xy, yy, xx_by_height, xy_by_height } = columns[k];
                let x = left_x + k as f32;
                let terms = [xx, xy, yy, x * xy - bottom_y * xx + xx_by_height, x * yy - bottom_y * xy + xy_by_height];
                if (1..plan.width - 1).contains(&(4 * group + k as u32)) {
                    sums = add(sums, terms);
                }
            });
        }
        let mut lane_mask = 1;
        while lane_mask < lanes {
            sums = add(sums, warp::shuffle_xor(thread, sums, lane_mask));
            lane_mask *= 2;
        }
        if task < tasks && task & (lanes - 1) == 0 {
            let cell: Cell = bytemuck::cast(sums.map(|sum| sum * scale * scale));
            block.set(plan.arrays.cells, task >> lanes.trailing_zeros(), cell);
            block.set(
                plan.arrays.orientations,
                cell_row * grid.pitch() + (group >> lanes.trailing_zeros()),
                cell.orientation(),
            );
        }
        first_task += thread.block_size();
    }
    block.sync();
}

/// Sums of the products of the gradient's parts down a column. The height is 1 in the last row, and grows upward.
#[derive(Clone, Copy, Default)]
struct ColumnSums {
    xx: f32,
    xy: f32,
    yy: f32,
    xx_by_height: f32,
    xy_by_height: f32,
}

/// The sums over one or more `rows` of pixels below each of the four from `index` on.
#[inline(always)]
fn sum_columns<T: Thread, M: Memory>(
    block: Block<T, M>,
    plan: &Plan,
    mut index: u32,
    mut rows: u32,
) -> [ColumnSums; 4] {
    /// Six pixels, and the differences across the middle four.
    type Row = ([f32; 6], [f32; 4]);
    let mut next_row = || {
        let pixels = block.lifted_run(plan, index);
        index += plan.pitch;
        (pixels, [0, 1, 2, 3].map(|k| pixels[k + 2] - pixels[k]))
    };
    let mut columns = [ColumnSums::default(); 4];
    let mut add_row = |above: &Row, own: &Row, below: &Row| {
        let down = [0, 1, 2, 3, 4, 5].map(|k| below.0[k] - above.0[k]);
        crate::unrolled!(k in [0, 1, 2, 3] {
            let gx = fma(2.0, own.1[k], above.1[k] + below.1[k]);
            let gy = fma(2.0, down[k + 1], down[k] + down[k + 2]);
            let sums = &mut columns[k];
            (sums.xx, sums.xy, sums.yy) = (fma(gx, gx, sums.xx), fma(gx, gy, sums.xy), fma(gy, gy, sums.yy));
            // Adding up a running sum counts each row as often as its height.
            sums.xx_by_height += sums.xx;
            sums.xy_by_height += sums.xy;
        });
    };
    // Three rows take turns as the newest, so that none is copied.
    let mut held = [next_row(), next_row(), Row::default()];
    loop {
        crate::unrolled!(turn in [0, 1, 2] {
            held[(turn + 2) % 3] = next_row();
            add_row(&held[turn], &held[(turn + 1) % 3], &held[(turn + 2) % 3]);
            rows -= 1;
            if rows == 0 {
                return columns;
            }
        });
    }
}

/// A thread takes a run of four candidates and a run of four cells at a time, so that six loads feed 32
/// multiplications. Up to four threads share the candidates.
#[inline(always)]
pub(super) fn count_votes<T: Thread, M: Memory>(block: Block<T, M>, plan: &Plan) {
    const RUN: u32 = 4;
    let grid = &plan.cells;
    let (parts, runs_per_row) = (parts_for(plan).max(2), grid.pitch() / RUN);
    let (orientations, weights) =
        (plan.arrays.orientations.cast::<[Packet; 2]>(), grid.vote_weights.cast::<[Packet; 2]>());
    let first_candidate = |task: u32| {
        let [run, row] = split(task, runs_per_row);
        [RUN * run, row]
    };
    let votes = |task: u32, part: u32| {
        let [run, row] = split(task, runs_per_row);
        let first_weights = (grid.rows - 1 - row) * 2 * runs_per_row + runs_per_row - 1 - run;
        let (mut sums, mut at) = ([0.0; RUN as usize], Raster::new(part, parts, runs_per_row));
        while at.y < grid.rows {
            let own = at.y * runs_per_row + at.x;
            let cells: [Pair; 4] = bytemuck::cast(block.get(orientations, own));
            let weights: [Pair; 8] = bytemuck::cast(
                block.constant(weights.run_from::<2>(first_weights + own + at.y * runs_per_row), 0),
            );
            crate::unrolled!(cell in [0, 1, 2, 3] {
                sums = [0, 1, 2, 3].map(|candidate| {
                    let (cell, weight) = (cells[cell], weights[3 + cell - candidate]);
                    fma(cell.first, weight.first, fma(cell.second, weight.second, sums[candidate]))
                });
            });
            at.advance();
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
