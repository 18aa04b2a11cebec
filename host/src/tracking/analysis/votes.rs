//! Where many gradients point.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::image::{Image, span};
use crate::device::Workers;
use crate::tracking::statistics::quantile_of;
use crate::tracking::vectors::{LANES, add_scaled};

/// The side of a square that votes at a time, so that its votes stay in the cache. It is more than twice any reach.
const TILE_PX: usize = 192;
/// The rows that vote together, column by column. Then one voter's line lies near the last one's, in the nearest cache.
const STRIP_ROWS: usize = 16;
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
    let (width, height, margin) = (votes.width, votes.height, reach_px + 1);
    assert!(2 * margin <= TILE_PX, "votes reach at most half-way into the next tile");
    votes.fill_bands(workers, |_, votes| votes.fill(0.0));
    let mut tiles: Vec<_> = (0..workers.threads()).map(|_| Tile::new(reach_px, margin)).collect();
    // Tiles that do not touch can vote at once, so there are four turns.
    for [first_column, first_row] in [[0, 0], [1, 0], [0, 1], [1, 1]] {
        let (columns, rows) =
            (Stretch::alternate(first_column, width, margin), Stretch::alternate(first_row, height, margin));
        let mut tasks = Vec::new();
        let bands = Stretch::parts(&rows, width, &mut votes.values);
        for (rows, band) in rows.iter().zip(bands) {
            let start = tasks.len();
            tasks.extend(
                columns.iter().map(|columns| (columns, rows, Vec::with_capacity(rows.reached.len()))),
            );
            for row in band.chunks_mut(width) {
                let parts = Stretch::parts(&columns, 1, row);
                tasks[start..].iter_mut().zip(parts).for_each(|((_, _, reached), part)| reached.push(part));
            }
        }
        workers.for_each_with(&mut tiles, tasks.into_iter(), |tile, (columns, rows, reached)| {
            dispatch!(Level::new(), _ => tile.count(slopes, columns.own.clone(), rows.own.clone(), threshold));
            let [left, top] = [columns, rows].map(|stretch| stretch.reached.start + margin - stretch.own.start);
            for (votes, counted) in reached.into_iter().zip(tile.votes.chunks(tile.pitch).skip(top)) {
                add_scaled(votes, &counted[left..], 1.0);
            }
        });
    }
}

/// The pixels of a tile along one axis, and those that its votes reach.
struct Stretch {
    own: Range<usize>,
    reached: Range<usize>,
}

impl Stretch {
    /// Those of every other tile, from the `first` on.
    fn alternate(first: usize, length: usize, margin: usize) -> Vec<Self> {
        let starts = (first * TILE_PX..length).step_by(2 * TILE_PX);
        let stretch = |start: usize| Self {
            own: start..length.min(start + TILE_PX),
            reached: start.saturating_sub(margin)..length.min(start + TILE_PX + margin),
        };
        starts.map(stretch).collect()
    }

    /// What each of the stretches reaches of `values`, which has `stride` of them for each place.
    fn parts<'a>(
        stretches: &[Self],
        stride: usize,
        mut values: &'a mut [f32],
    ) -> impl Iterator<Item = &'a mut [f32]> {
        let mut passed = 0;
        stretches.iter().map(move |Self { reached, .. }| {
            let (before_end, rest) =
                std::mem::take(&mut values).split_at_mut((reached.end - passed) * stride);
            let part = &mut before_end[(reached.start - passed) * stride..];
            (values, passed) = (rest, reached.end);
            part
        })
    }
}

/// The votes of a rectangle of gradients, with a margin that takes the whole of every line.
struct Tile {
    votes: Vec<f32>,
    pitch: usize,
    margin: usize,
    /// The steps of a line to either side.
    steps: usize,
}

impl Tile {
    fn new(reach_px: usize, margin: usize) -> Self {
        let steps = (reach_px as f32 / STEP_PX) as usize;
        Self { votes: Vec::new(), pitch: TILE_PX + 2 * margin, margin, steps }
    }

    #[inline(always)]
    fn count(&mut self, slopes: &[Image; 2], columns: Range<usize>, rows: Range<usize>, threshold: f32) {
        self.votes.clear();
        self.votes.resize(self.pitch * (rows.len() + 2 * self.margin), 0.0);
        let mut places = vec![0; (2 * self.steps + 1).next_multiple_of(LANES)];
        let (mut sizes, mut voters) = ([[0.0; TILE_PX]; STRIP_ROWS], [[0_u16; 2]; TILE_PX * STRIP_ROWS]);
        for top in rows.clone().step_by(STRIP_ROWS) {
            let strip = top..rows.end.min(top + STRIP_ROWS);
            for (y, sizes) in strip.clone().zip(&mut sizes) {
                let [along_x, along_y] = [0, 1].map(|axis| &slopes[axis].row(y)[columns.clone()]);
                for (size, (along_x, along_y)) in sizes.iter_mut().zip(along_x.iter().zip(along_y)) {
                    *size = (along_x * along_x + along_y * along_y).sqrt();
                }
            }
            // Which gradients vote is a matter of chance, so they are listed without a branch.
            let mut voter_count = 0;
            for x in 0..columns.len() {
                for (y, sizes) in sizes[..strip.len()].iter().enumerate() {
                    voters[voter_count] = [x as u16, y as u16];
                    voter_count += usize::from(sizes[x] > threshold);
                }
            }
            for [x, y] in voters[..voter_count].iter().map(|voter| voter.map(usize::from)) {
                let size = sizes[y][x];
                let direction = [0, 1].map(|axis| slopes[axis].at(columns.start + x, top + y) / size);
                self.fill_places([x, top + y - rows.start], direction, &mut places);
                add_at(&mut self.votes, &places[..=2 * self.steps], STEP_PX * (size - threshold));
            }
        }
    }

    /// The indices of the pixels on a voter's line, from one end on. Positions have 16 bits of fraction.
    #[inline(always)]
    fn fill_places(&self, voter: [usize; 2], direction: [f32; 2], places: &mut [u32]) {
        const ONE: i32 = 1 << 16;
        let step = direction.map(|share| (share * STEP_PX * ONE as f32) as i32);
        let end = [0, 1]
            .map(|axis| (voter[axis] + self.margin) as i32 * ONE + ONE / 2 - self.steps as i32 * step[axis]);
        for (first, places) in (0..).step_by(LANES).zip(places.as_chunks_mut::<LANES>().0) {
            *places = std::array::from_fn(|lane| {
                let [x, y] = [0, 1].map(|axis| (end[axis] + (first + lane as i32) * step[axis]) >> 16);
                (y * self.pitch as i32 + x) as u32
            });
        }
    }
}

#[inline(always)]
fn add_at(votes: &mut [f32], places: &[u32], weight: f32) {
    for &place in places {
        if let Some(votes) = votes.get_mut(place as usize) {
            *votes += weight;
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    /// One voter after the other, on the whole frame.
    fn plain_votes([along_x, along_y]: &[Image; 2], threshold: f32, reach_px: usize) -> Vec<f32> {
        let (width, height, steps) = (along_x.width, along_x.height, reach_px as i32 / 2);
        let mut votes = vec![0.0; width * height];
        for (voter, (slope_x, slope_y)) in along_x.values.iter().zip(&along_y.values).enumerate() {
            let size = slope_x.hypot(*slope_y);
            for step in (-steps..=steps).filter(|_| size > threshold) {
                let [x, y] = [(voter % width, slope_x), (voter / width, slope_y)]
                    .map(|(start, slope)| (start as f32 + STEP_PX * step as f32 * slope / size).round());
                if (0.0..width as f32).contains(&x) && (0.0..height as f32).contains(&y) {
                    votes[y as usize * width + x as usize] += STEP_PX * (size - threshold);
                }
            }
        }
        votes
    }

    #[test]
    fn votes_cross_the_seams_of_tiles() {
        // No line in these directions passes near the border of two pixels.
        const SLOPES: [[f32; 2]; 6] = [[3., 4.], [-12., 5.], [0., -2.], [7., 0.], [-8., -15.], [0.3, 0.4]];
        let mut random = fastrand::Rng::with_seed(1);
        for (width, height, reach_px) in [(600, 200, 10), (20, 5, 8), (193, 390, 31), (385, 192, 80)] {
            let mut slopes = [(); 2].map(|()| Image::zeros(width, height).unwrap());
            for pixel in 0..width * height {
                [slopes[0].values[pixel], slopes[1].values[pixel]] = SLOPES[random.usize(..SLOPES.len())];
            }
            let mut votes = Image { width, height, values: vec![f32::NAN; width * height] };
            cast(&Workers::new(3), &slopes, 1.0, reach_px, &mut votes);
            let expected = plain_votes(&slopes, 1.0, reach_px);
            assert!(votes.values.iter().zip(expected).all(|(got, expected)| (got - expected).abs() < 0.01));
        }
    }
}
