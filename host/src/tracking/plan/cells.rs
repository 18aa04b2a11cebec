//! The cells in which the start sums gradients.

use beadvox_gpu::tracking::Pair;
use beadvox_gpu::tracking::start::CellGrid;

use super::Tables;

/// Voting costs the square of the number of cells, so they grow with the ROI.
pub(super) fn grid(width: u32, height: u32, tables: &mut Tables) -> CellGrid {
    let size_px = match width * height {
        ..=2304 => 4,
        2305..=36_864 => 8,
        _ => 16,
    };
    let (columns, rows) = (width.div_ceil(size_px), height.div_ceil(size_px));
    let offsets = |count: u32| (1 - count as i32..count as i32).map(|offset| offset as f32);
    // The doubled angle of the offset, fading as one over the distance so that each ring has the same say.
    let weight = |dx: f32, dy: f32| {
        let fade = (dx * dx + dy * dy + 1.0).powf(-1.5);
        Pair { first: (dx * dx - dy * dy) * fade, second: 2.0 * dx * dy * fade }
    };
    let grid = CellGrid { size_px, columns, rows, ..CellGrid::default() };
    let across = || offsets(grid.pitch()).chain([grid.pitch() as f32]);
    let vote_weights: Vec<_> = offsets(rows).flat_map(|dy| across().map(move |dx| weight(dx, dy))).collect();
    let middle = |index: u32| (index * size_px) as f32 + (size_px - 1) as f32 / 2.0;
    let centres: Vec<_> = (0..rows * columns)
        .map(|cell| Pair { first: middle(cell % columns), second: middle(cell / columns) })
        .collect();
    CellGrid { vote_weights: tables.add(&vote_weights), centres: tables.add(&centres), ..grid }
}
