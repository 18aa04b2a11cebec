//! Samples in order of time, without those that are not finite.

use crate::Result;
use crate::error::error;

pub(super) struct Series {
    /// The frames are a multiple of this apart.
    pub step_frames: u64,
    /// In steps from the first sample.
    pub times: Vec<u64>,
    pub values: Vec<f64>,
}

impl Series {
    /// From `(frame number, value)` in any order.
    pub fn new(samples: impl IntoIterator<Item = (u64, f64)>) -> Result<Self> {
        let mut samples: Vec<_> = samples.into_iter().collect();
        samples.sort_by_key(|&(frame, _)| frame);
        if let Some(pair) = samples.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(error!(InvalidInput, "frame {} comes twice in one series", pair[0].0));
        }
        let step_frames =
            samples.windows(2).map(|pair| pair[1].0 - pair[0].0).fold(0, greatest_common_divisor).max(1);
        samples.retain(|(_, value)| value.is_finite());
        let (times, values) =
            samples.iter().map(|&(frame, value)| ((frame - samples[0].0) / step_frames, value)).unzip();
        Ok(Self { step_frames, times, values })
    }

    /// The value one step before that at `index`, unless there is a gap.
    pub fn before(&self, index: usize) -> Option<f64> {
        (index > 0 && self.times[index] - self.times[index - 1] == 1).then(|| self.values[index - 1])
    }
}

/// The variance of values that come one by one.
#[derive(Clone, Copy, Default)]
pub(super) struct Moments {
    pub count: f64,
    mean: f64,
    squares: f64,
}

impl Moments {
    /// NaN without values.
    pub fn variance(&self) -> f64 {
        self.squares / self.count
    }
}

impl Extend<f64> for Moments {
    fn extend<I: IntoIterator<Item = f64>>(&mut self, values: I) {
        for value in values {
            let deviation = value - self.mean;
            self.count += 1.0;
            self.mean += deviation / self.count;
            self.squares += deviation * (value - self.mean);
        }
    }
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
