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
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
