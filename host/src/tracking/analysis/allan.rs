//! The overlapping Allan deviation of a series with gaps.

use super::series::Series;
use crate::Result;

/// A window counts if it holds at least this share of its samples.
const LEAST_FILL: f64 = 0.8;

/// The Allan deviation at one averaging time.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct AllanPoint {
    /// The averaging time.
    pub window_frames: u64,
    /// In the unit of the samples.
    pub deviation: f64,
    /// The number of pairs of adjacent windows behind it. They overlap, so they are not independent.
    pub pairs: usize,
}

/// The overlapping Allan deviation of `(frame number, value)` samples, for windows of 1, 2, 4, ... samples.
///
/// The samples may come in any order. Absent frames and values that are not finite are gaps: time goes on across
/// them, and a window with more than a fifth missing is left out. A frame that comes twice is an error.
///
/// ```
/// let alternating = (0..100).map(|frame| (frame, (frame % 2) as f64));
/// let points = beadvox::tracking::allan_deviation(alternating)?;
/// assert_eq!((points[0].deviation, points[1].deviation), (0.5_f64.sqrt(), 0.0));
/// # Ok::<(), beadvox::Error>(())
/// ```
pub fn allan_deviation(samples: impl IntoIterator<Item = (u64, f64)>) -> Result<Vec<AllanPoint>> {
    let Series { step_frames, times, values } = Series::new(samples)?;
    let mut sums = vec![0.0];
    for (index, value) in values.iter().enumerate() {
        sums.push(sums[index] + (value - values[0]));
    }

    let windows = std::iter::successors(Some(1_u64), |window| Some(window * 2));
    let points =
        windows.take_while(|&window| 2.0 * LEAST_FILL * window as f64 <= times.len() as f64).map(|window| {
            let (squares, pairs) = squared_differences(&times, &sums, window);
            let deviation = (squares / (2 * pairs) as f64).sqrt();
            AllanPoint { window_frames: window.saturating_mul(step_frames), deviation, pairs }
        });
    Ok(points.filter(|point| point.pairs > 0).collect())
}

/// The sum and the number of the squared differences between the means of adjacent windows.
fn squared_differences(times: &[u64], sums: &[f64], window: u64) -> (f64, usize) {
    let last_time = times[times.len() - 1];
    let mean = |start: usize, end: usize| {
        let count = (end - start) as f64;
        (count >= LEAST_FILL * window as f64).then(|| (sums[end] - sums[start]) / count)
    };
    let (mut squares, mut pairs, mut middle, mut end) = (0.0, 0, 0, 0);
    for (start, &time) in times.iter().enumerate().take_while(|&(_, time)| last_time - time >= 2 * window - 1)
    {
        for (index, length) in [(&mut middle, window), (&mut end, 2 * window)] {
            *index = start.max(*index);
            *index += times[*index..].iter().take_while(|&later| later - time < length).count();
        }
        if let (Some(earlier), Some(later)) = (mean(start, middle), mean(middle, end)) {
            squares += (later - earlier).powi(2);
            pairs += 1;
        }
    }
    (squares, pairs)
}
