//! A frame as floats, and its filters. Each works on bands of rows, on all threads.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use crate::Result;
use crate::device::Workers;
use crate::error::error;
use crate::tracking::Frames;
use crate::tracking::vectors::{LANES, add_scaled};

/// The rows that a thread takes at a time.
const BAND_ROWS: usize = 64;

pub(super) struct Image {
    pub width: usize,
    pub height: usize,
    pub values: Vec<f32>,
}

/// The places up to `reach` to either side of `middle`, within `0..length`.
pub(super) fn span(middle: usize, reach: usize, length: usize) -> Range<usize> {
    middle.saturating_sub(reach)..(middle + reach + 1).min(length)
}

impl Image {
    pub fn zeros(width: usize, height: usize) -> Result<Self> {
        let values = bytemuck::try_zeroed_vec(width * height)
            .map_err(|()| error!(OutOfMemory, "no memory to find beads in a frame of {width}×{height}"))?;
        Ok(Self { width, height, values })
    }

    /// A pixel that is not finite becomes NaN.
    pub fn of_frame(workers: &Workers, frames: &Frames, frame: usize) -> Result<Self> {
        let (layout, bytes) = (frames.layout(), frames.bytes_of(frame)?);
        let mut image = Self::zeros(layout.width(), layout.height())?;
        image.fill_rows(workers, |y, row| {
            layout.format().convert(&bytes[y * layout.row_stride_bytes()..], 0, row);
            row.iter_mut().for_each(|value| *value = if value.is_finite() { *value } else { f32::NAN });
        });
        Ok(image)
    }

    pub fn at(&self, x: usize, y: usize) -> f32 {
        self.values[y * self.width + x]
    }

    pub fn row(&self, y: usize) -> &[f32] {
        &self.values[y * self.width..][..self.width]
    }

    /// The pixels up to `reach` away along each axis.
    pub fn around(&self, x: usize, y: usize, reach: usize) -> impl Iterator<Item = f32> {
        span(y, reach, self.height).flat_map(move |row| &self.row(row)[span(x, reach, self.width)]).copied()
    }

    /// Calls `fill` with the rows of each band, and its values. What is inlined into it gets the widest vectors.
    pub fn fill_bands(&mut self, workers: &Workers, fill: impl Fn(Range<usize>, &mut [f32]) + Sync) {
        let width = self.width;
        workers.for_each(self.values.chunks_mut(BAND_ROWS * width).enumerate(), |(band, values)| {
            dispatch!(Level::new(), _ => fill(band * BAND_ROWS..band * BAND_ROWS + values.len() / width, values))
        });
    }

    fn fill_rows(&mut self, workers: &Workers, fill: impl Fn(usize, &mut [f32]) + Sync) {
        let width = self.width;
        self.fill_bands(workers, |rows, values| {
            rows.zip(values.chunks_mut(width)).for_each(|(y, row)| fill(y, row))
        });
    }

    /// What `measure` finds in the rows of each band, from the top.
    pub fn of_each_band<R: Send + Default>(
        &self,
        workers: &Workers,
        measure: impl Fn(Range<usize>) -> R + Sync,
    ) -> Vec<R> {
        let mut found: Vec<_> = (0..self.height.div_ceil(BAND_ROWS)).map(|_| R::default()).collect();
        workers.for_each(found.iter_mut().enumerate(), |(band, found)| {
            *found = measure(band * BAND_ROWS..self.height.min((band + 1) * BAND_ROWS));
        });
        found
    }

    /// The mean, the least and the greatest of the values that are not NaN. The mean of none is 0.
    pub fn levels(&self, workers: &Workers) -> [f32; 3] {
        const NONE: (f64, f64, f32, f32) = (0.0, 0.0, f32::MAX, f32::MIN);
        let join = |a: (f64, f64, f32, f32), b: (f64, f64, f32, f32)| {
            (a.0 + b.0, a.1 + b.1, lesser(a.2, b.2), greater(a.3, b.3))
        };
        let of_bands = self.of_each_band(workers, |rows| {
            let (runs, rest) =
                self.values[rows.start * self.width..rows.end * self.width].as_chunks::<LANES>();
            let last_run = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(f32::NAN));
            let (mut sums, mut counts) = ([0.0; LANES], [0_u32; LANES]);
            let (mut lows, mut highs) = ([f32::MAX; LANES], [f32::MIN; LANES]);
            dispatch!(Level::new(), _ => for runs in [runs, &[last_run]] {
                for run in runs {
                    for (lane, &value) in run.iter().enumerate() {
                        sums[lane] += f64::from(if value.is_nan() { 0.0 } else { value });
                        counts[lane] += u32::from(!value.is_nan());
                        (lows[lane], highs[lane]) = (lesser(lows[lane], value), greater(highs[lane], value));
                    }
                }
            });
            (0..LANES).map(|lane| (sums[lane], counts[lane].into(), lows[lane], highs[lane])).fold(NONE, join)
        });
        let (sum, count, least, greatest) = of_bands.into_iter().fold(NONE, join);
        [(sum / count.max(1.0)) as f32, least, greatest]
    }

    /// Without hot, dead and invalid pixels: none lies beyond the range of its neighbours. One that has no valid neighbour
    /// becomes `mean`.
    pub fn cleaned(&self, workers: &Workers, mean: f32) -> Result<Self> {
        let (width, mut cleaned) = (self.width, Self::zeros(self.width, self.height)?);
        cleaned.fill_bands(
            workers,
            #[inline(always)]
            |rows, values| {
                let (mut lows, mut highs) = (vec![0.0; width], vec![0.0; width]);
                for (y, cleaned) in rows.zip(values.chunks_mut(width)) {
                    lows.fill(f32::MAX);
                    highs.fill(f32::MIN);
                    let neighbours =
                        span(y, 1, self.height).flat_map(|row| [(row, 1, 0), (row, 0, 0), (row, 0, 1)]);
                    for (row, own_start, start) in neighbours.filter(|&neighbour| neighbour != (y, 0, 0)) {
                        let ranges = lows[own_start..].iter_mut().zip(&mut highs[own_start..]);
                        for ((low, high), &value) in ranges.zip(&self.row(row)[start..]) {
                            (*low, *high) = (lesser(*low, value), greater(*high, value));
                        }
                    }
                    for ((cleaned, &value), (&low, &high)) in
                        cleaned.iter_mut().zip(self.row(y)).zip(lows.iter().zip(&highs))
                    {
                        let within = if value.is_nan() {
                            0.5 * low + 0.5 * high
                        } else {
                            lesser(greater(value, low), high)
                        };
                        *cleaned = if low > high { mean } else { within };
                    }
                }
            },
        );
        Ok(cleaned)
    }

    /// The means of whole squares of this side.
    pub fn binned(self, workers: &Workers, side: usize) -> Result<Self> {
        if side == 1 {
            return Ok(self);
        }
        let mut binned = Self::zeros(self.width / side, self.height / side)?;
        binned.fill_rows(workers, |y, means| {
            for row in y * side..(y + 1) * side {
                for (mean, values) in means.iter_mut().zip(self.row(row).chunks(side)) {
                    *mean += values.iter().map(|value| value / (side * side) as f32).sum::<f32>();
                }
            }
        });
        Ok(binned)
    }

    /// Fills an image of the same size with this one, blurred and times `gain`.
    pub fn smooth_into(&self, workers: &Workers, sigma_px: f32, gain: f32, smooth: &mut Self) {
        let (width, reach) = (self.width, (3.0 * sigma_px).ceil() as usize);
        let weight = |a: usize, b: usize| (-0.5 * (a.abs_diff(b) as f32 / sigma_px).powi(2)).exp();
        let total = |middle: usize, length: usize| {
            span(middle, reach, length).map(|at| weight(at, middle)).sum::<f32>()
        };
        let scales: Vec<_> = (0..width).map(|x| total(x, width).recip()).collect();
        smooth.fill_bands(
            workers,
            #[inline(always)]
            |rows, values| {
                let mut line = vec![0.0; width + 2 * reach];
                for (y, smooth) in rows.zip(values.chunks_mut(width)) {
                    let scale = gain / total(y, self.height);
                    let rows = span(y, reach, self.height).map(|row| (self.row(row), scale * weight(row, y)));
                    weighted_sum(&rows.collect::<Vec<_>>(), &mut line[reach..][..width]);
                    let shifts = (0..=2 * reach).map(|tap| (&line[tap..], weight(tap, reach)));
                    weighted_sum(&shifts.collect::<Vec<_>>(), smooth);
                    smooth.iter_mut().zip(&scales).for_each(|(value, scale)| *value *= scale);
                }
            },
        );
    }

    /// Fills an image of the same size with the slopes along x or y, less their mean over a square that extends `reach`
    /// pixels each way. A border of this width gets zeros.
    pub fn fine_slopes_into(
        &self,
        workers: &Workers,
        is_along_x: bool,
        [reach, border]: [usize; 2],
        slopes: &mut Self,
    ) {
        let Self { width, height, .. } = *self;
        let slopes_of = |y: usize, slopes: &mut [f32]| {
            dispatch!(Level::new(), _ => {
                let (row, rows) = (self.row(y), span(y, 1, height));
                let (before, after, scale, start) = match is_along_x {
                    true => (row, &row[2..], 0.5, 1),
                    false => (self.row(rows.start), self.row(rows.end - 1), ((rows.len() - 1) as f32).recip(), 0),
                };
                (slopes[0], slopes[width - 1]) = (row[1] - row[0], row[width - 1] - row[width - 2]);
                slopes[start..]
                    .iter_mut()
                    .zip(before.iter().zip(after))
                    .for_each(|(slope, (before, after))| *slope = scale * (after - before));
            })
        };
        let shares: Vec<_> = (0..width).map(|x| (span(x, reach, width).len() as f64).recip()).collect();
        slopes.fill_bands(
            workers,
            #[inline(always)]
            |rows, values| {
                let (mut columns, mut line, mut sums) = (
                    vec![0.0; (width + reach).next_multiple_of(4)],
                    vec![0.0; width],
                    vec![0.0; width + 2 * reach + 4],
                );
                let mut summed = span(rows.start, reach, height).start..span(rows.start, reach, height).start;
                for (y, slopes) in rows.zip(values.chunks_mut(width)) {
                    let wanted = span(y, reach, height);
                    for (row, sign) in (summed.start..wanted.start)
                        .map(|row| (row, -1.0))
                        .chain((summed.end..wanted.end).map(|row| (row, 1.0)))
                    {
                        slopes_of(row, &mut line);
                        add_scaled(&mut columns, &line, sign);
                    }
                    summed = wanted;
                    running_sums(columns.as_chunks().0, sums[reach + 1..].as_chunks_mut().0);
                    slopes_of(y, slopes);
                    let of_rows = (summed.len() as f64).recip();
                    for ((slope, share), (before, after)) in
                        slopes.iter_mut().zip(&shares).zip(sums.iter().zip(&sums[2 * reach + 1..]))
                    {
                        *slope -= ((after - before) * share * of_rows) as f32;
                    }
                    let inner =
                        if y >= border && y + border < height { border..width - border } else { 0..0 };
                    slopes[..inner.start].fill(0.0);
                    slopes[inner.end..].fill(0.0);
                }
            },
        );
    }
}

/// These two pass over an `other` that is NaN, and vectorise.
fn lesser(value: f32, other: f32) -> f32 {
    if other < value { other } else { value }
}

fn greater(value: f32, other: f32) -> f32 {
    if other > value { other } else { value }
}

/// Fills `sums` with those of some rows, each times its weight. A run of sums stays in registers until it is complete.
#[inline(always)]
fn weighted_sum(rows: &[(&[f32], f32)], sums: &mut [f32]) {
    const RUN: usize = 64;
    let (runs, rest) = sums.as_chunks_mut::<RUN>();
    for (index, run) in runs.iter_mut().enumerate() {
        let mut totals = [0.0; RUN];
        for &(row, weight) in rows {
            add_scaled(&mut totals, &row[index * RUN..][..RUN], weight);
        }
        *run = totals;
    }
    rest.fill(0.0);
    rows.iter().for_each(|&(row, weight)| add_scaled(rest, &row[runs.len() * RUN..], weight));
}

/// Each sum is that of the values up to its place. Only one addition in four waits for the last.
#[inline(always)]
fn running_sums(values: &[[f32; 4]], sums: &mut [[f64; 4]]) {
    let mut total = 0.0;
    for (sums, values) in sums.iter_mut().zip(values) {
        let [a, b, c, d] = values.map(f64::from);
        *sums = [total + a, total + (a + b), total + (a + b + c), total + (a + b + (c + d))];
        total = sums[3];
    }
}
