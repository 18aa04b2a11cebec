//! Where many gradients point.

use super::image::{Image, span};
use crate::device::Workers;
use crate::tracking::statistics::quantile_of;

/// The columns that are voted on at a time, so that they stay in the cache.
const TILE_WIDTH: usize = 500;
/// The votes are smoothed afterwards, so a line need not touch every pixel.
const STEP_PX: f32 = 2.0;
/// Peaks below this share of the highest are not examined.
const LEAST_SHARE: f32 = 0.02;
/// Nor are those within this many deviations of the usual votes, which come from noise.
const LEAST_DEVIATIONS: f64 = 4.0;
/// A peak is the highest up to this far.
const PEAK_REACH_PX: usize = 3;

/// Each gradient adds what it has above `threshold` to the pixels on its line, up to `reach_px` each way.
pub(super) fn cast(
    workers: &Workers,
    slopes: &[Image; 2],
    threshold: f32,
    reach_px: usize,
    votes: &mut Image,
) {
    let Image { width, height, .. } = *votes;
    let most_steps = (reach_px as f32 / STEP_PX).floor();
    votes.fill_bands(workers, |rows, band| {
        // A frame of one pixel around the tile takes what rounding puts outside.
        let pitch = TILE_WIDTH + 2;
        let mut tile = vec![0.0; pitch * (rows.len() + 2)];
        for left in (0..width).step_by(TILE_WIDTH) {
            let columns = left..width.min(left + TILE_WIDTH);
            let voters = left.saturating_sub(reach_px)..width.min(columns.end + reach_px);
            tile.fill(0.0);
            for y in rows.start.saturating_sub(reach_px)..height.min(rows.end + reach_px) {
                let [along_x, along_y] = slopes.each_ref().map(|slopes| &slopes.row(y)[voters.clone()]);
                for (x, (&along_x, &along_y)) in voters.clone().zip(along_x.iter().zip(along_y)) {
                    let squared = along_x * along_x + along_y * along_y;
                    if squared <= threshold * threshold {
                        continue;
                    }
                    let size = squared.sqrt();
                    let start = [x as f32 - left as f32 + 1.5, y as f32 - rows.start as f32 + 1.5];
                    let step = [along_x * STEP_PX / size, along_y * STEP_PX / size];
                    // The steps between which the line is in the tile. A step of zero gives infinities, which leave all or none.
                    let (mut first, mut last) = (-most_steps, most_steps);
                    for (axis, length) in [columns.len(), rows.len()].into_iter().enumerate() {
                        let [a, b] = [0.5, length as f32 + 1.5].map(|edge| (edge - start[axis]) / step[axis]);
                        (first, last) = (first.max(a.min(b)), last.min(a.max(b)));
                    }
                    if first <= last {
                        add_line(&mut tile, pitch, start, step, [first, last], STEP_PX * (size - threshold));
                    }
                }
            }
            for (votes, counted) in band.chunks_mut(width).zip(tile.chunks(pitch).skip(1)) {
                votes[columns.clone()].copy_from_slice(&counted[1..=columns.len()]);
            }
        }
    });
}

/// At each whole number of steps between `first` and `last`. Positions have 16 bits of fraction, which makes the loop short.
fn add_line(
    tile: &mut [f32],
    pitch: usize,
    start: [f32; 2],
    step: [f32; 2],
    [first, last]: [f32; 2],
    weight: f32,
) {
    /// More than any number of steps, so that a cast rounds down.
    const SHIFT: f32 = 1024.0;
    let (first, last) = (-((SHIFT - first) as i32 - SHIFT as i32), (SHIFT + last) as i32 - SHIFT as i32);
    let [step_x, step_y] = step.map(|px| (px * 65536.0) as i32);
    let (mut x, mut y) =
        ((start[0] * 65536.0) as i32 + first * step_x, (start[1] * 65536.0) as i32 + first * step_y);
    for _ in first..last + 1 {
        if let Some(votes) = tile.get_mut(((y >> 16) * pitch as i32 + (x >> 16)) as usize) {
            *votes += weight;
        }
        (x, y) = (x + step_x, y + step_y);
    }
}

/// The places, between pixels, of the peaks of the smoothed votes.
pub(super) fn peaks(workers: &Workers, votes: &Image) -> Vec<[f32; 2]> {
    let mut sample: Vec<_> =
        votes.values.iter().step_by((votes.values.len() >> 16) | 1).map(|&votes| f64::from(votes)).collect();
    // The lower half is little raised by beads.
    let [low, usual] = [0.16, 0.5].map(|share| quantile_of(&mut sample, share));
    let least =
        (LEAST_SHARE * votes.levels(workers)[2]).max((usual + LEAST_DEVIATIONS * (usual - low)) as f32);
    let is_peak = |x: usize, y: usize, reach: usize| {
        let own = (votes.at(x, y), [y, x]);
        span(y, reach, votes.height).all(|row| {
            span(x, reach, votes.width).all(|column| (votes.at(column, row), [row, column]) <= own)
        })
    };
    let vertex = |before: f32, peak: f32, after: f32| match before + after - 2.0 * peak {
        curvature if curvature < 0.0 => 0.5 * (before - after) / curvature,
        _ => 0.0,
    };
    let between_pixels = |(x, y): (usize, usize)| {
        let (right, below) = ((x + 1).min(votes.width - 1), (y + 1).min(votes.height - 1));
        let dx = vertex(votes.at(x.saturating_sub(1), y), votes.at(x, y), votes.at(right, y));
        let dy = vertex(votes.at(x, y.saturating_sub(1)), votes.at(x, y), votes.at(x, below));
        [x as f32 + dx, y as f32 + dy]
    };
    let of_bands: Vec<Vec<_>> = votes.of_each_band(workers, |rows| {
        let high = rows.flat_map(|y| {
            votes.row(y).iter().enumerate().filter(|&(_, &votes)| votes > least).map(move |(x, _)| (x, y))
        });
        high.filter(|&(x, y)| is_peak(x, y, 1) && is_peak(x, y, PEAK_REACH_PX)).map(between_pixels).collect()
    });
    of_bands.concat()
}
