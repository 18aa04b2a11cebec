//! Thresholds on the tensor norm, and the sample from which they are estimated.

use std::array::from_fn;

use crate::Result;
use crate::error::ensure;
use crate::volume::Sigmoid;
use crate::volume::engine::{Array, Lent, Source};

/// The tensor norms below which the adaptive filter only smooths, and above which it keeps the detail.
///
/// Medians and percentiles come from a regular sample of about 130,000 voxels. Voxels that equal both neighbours
/// along x are left out, so that a masked background does not pass for the noise level.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Thresholds {
    /// In the volume's own unit of intensity.
    Absolute {
        /// The lower threshold.
        low: f64,
        /// The upper threshold.
        high: f64,
    },
    /// Multiples of the median norm, which is the noise level wherever most voxels show no structure.
    TimesMedian {
        /// The lower factor.
        low: f64,
        /// The upper factor.
        high: f64,
    },
    /// Percentiles of the norm, from 0 to 100.
    Percentiles {
        /// The lower percentile.
        low: f64,
        /// The upper percentile.
        high: f64,
    },
}

impl Thresholds {
    pub(super) fn check(self) -> Result<()> {
        let (Self::Absolute { low, high }
        | Self::TimesMedian { low, high }
        | Self::Percentiles { low, high }) = self;
        Sigmoid::new(low, high).step()?;
        let in_range = !matches!(self, Self::Percentiles { .. }) || low >= 0.0 && high <= 100.0;
        ensure!(in_range, InvalidSetting, "percentiles lie between 0 and 100, unlike {low} and {high}");
        Ok(())
    }

    /// The thresholds for norms that were multiplied by `scale`, which makes the volume's deviation about 1.
    /// `norms` is a sample of those, and is empty for absolute thresholds.
    pub(super) fn resolve(self, mut norms: Vec<f32>, scale: f64) -> [f64; 2] {
        const NEGLIGIBLE: f64 = 1e-9;
        let mut percentile = |percent: f64| {
            let index = ((norms.len() - 1) as f64 * percent / 100.0).round() as usize;
            f64::from(*norms.select_nth_unstable_by(index, f32::total_cmp).1).max(NEGLIGIBLE)
        };
        let [low, high] = match self {
            Self::Absolute { low, high } => [low * scale, high * scale],
            Self::TimesMedian { low, high } => {
                let median = percentile(50.0);
                [low * median, high * median]
            }
            Self::Percentiles { low, high } => [low, high].map(percentile),
        }
        .map(|threshold| threshold.clamp(-1e30, 1e30));
        [low, high.max(low.next_up())]
    }
}

const SAMPLE_VOXELS: usize = 1 << 17;
const FEWEST_ROWS: usize = 64;

/// Whole rows at regular steps along z and y, the same however the volume is tiled.
pub(super) struct Sample {
    shape: [usize; 3],
    steps: [usize; 3],
    norms: Vec<f32>,
}

impl Sample {
    pub fn new(shape @ [depth, height, width]: [usize; 3]) -> Self {
        let rows_per_sample = (depth * height / FEWEST_ROWS.max(SAMPLE_VOXELS / width)).max(1);
        let step_z = rows_per_sample.isqrt().max(rows_per_sample / height).min(depth);
        let mut sample = Self {
            shape,
            steps: [step_z, (rows_per_sample / step_z).clamp(1, height), 1],
            norms: Vec::new(),
        };
        sample.norms = vec![0.0; sample.before(shape).iter().product()];
        sample
    }

    /// How many sampled positions along each axis lie before `end`.
    fn before(&self, end: [usize; 3]) -> [usize; 3] {
        from_fn(|axis| end[axis].saturating_sub(self.steps[axis] / 2).div_ceil(self.steps[axis]))
    }

    /// Along z and y, the first sampled row of a box whose first voxel is `start` in the volume, and their number.
    fn rows_in(&self, start: [usize; 3], shape: [usize; 3]) -> [[usize; 2]; 2] {
        let (first, end) = (self.before(start), self.before(from_fn(|axis| start[axis] + shape[axis])));
        [
            from_fn(|axis| first[axis] * self.steps[axis] + self.steps[axis] / 2 - start[axis]),
            from_fn(|axis| end[axis] - first[axis]),
        ]
    }

    pub fn has_rows_in(&self, start: [usize; 3], shape: [usize; 3]) -> bool {
        !self.rows_in(start, shape)[1].contains(&0)
    }

    /// Those rows of a box that has some.
    pub fn rows_of<A: Lent>(&self, part: Array<f32, A>, start: [usize; 3]) -> Result<Array<f32, A>> {
        let [first, counts] = self.rows_in(start, part.shape);
        part.sampled_rows(first, [self.steps[0], self.steps[1]], counts)
    }

    /// Takes the norms in what [`rows_of`](Self::rows_of) gave for the box at `start`.
    pub fn record(&mut self, rows: Source<f32>, start: [usize; 3]) -> Result<()> {
        let ([first_z, first_y, first_x], [_, height, width]) = (self.before(start), self.before(self.shape));
        for (index, row) in rows.to_vec()?.chunks(rows.shape[2]).enumerate() {
            let (z, y) = (first_z + index / rows.shape[1], first_y + index % rows.shape[1]);
            self.norms[(z * height + y) * width + first_x..][..row.len()].copy_from_slice(row);
        }
        Ok(())
    }

    /// The norms where the source is not flat, or all of them if it is flat everywhere.
    pub fn into_norms(self, source: Source<f32>) -> Result<Vec<f32>> {
        let voxels = self.rows_of(source, [0; 3])?.to_vec()?;
        let rows = voxels.chunks(self.shape[2]).zip(self.norms.chunks(self.shape[2]));
        let inner = rows.flat_map(|(voxels, norms)| voxels.windows(3).zip(&norms[1..]));
        let varying: Vec<_> = inner
            .filter(|(near, _)| near[0] != near[1] || near[1] != near[2])
            .map(|(_, &norm)| norm)
            .collect();
        Ok(if varying.is_empty() { self.norms } else { varying })
    }
}
