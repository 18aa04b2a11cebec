//! Histograms and percentiles.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use beadvox_gpu::volume::measure::distribution::{DIGIT_BITS, EqualBins, NextDigit, value_of};

use crate::Result;
use crate::error::ensure;
use crate::portable::histogram;
use crate::volume::engine::{AnyNumber, Source};
use crate::volume::{Access, Real, Statistics, Volume, VoxelType};

impl<T: Real, A: Access> Volume<T, A> {
    /// Counts the voxels in `bins` bins of equal width from `low` to `high`, as `numpy.histogram` does. A bin includes its
    /// lower edge, and the last one `high` too. NaN and what lies outside are left out.
    ///
    /// ```
    /// let volume = beadvox::volume::Volume::from_vec([1, 1, 5], vec![0u8, 1, 2, 4, 9])?;
    /// assert_eq!(volume.histogram(2, [0.0, 4.0])?, [2, 2]);
    /// assert_eq!(volume.percentiles(&[50.0, 87.5])?, [2.0, 6.5]);
    /// # Ok::<(), beadvox::Error>(())
    /// ```
    pub fn histogram(&self, bins: usize, [low, high]: [f64; 2]) -> Result<Vec<u64>> {
        equal_bins(self.numbers(), bins, low, high)
    }

    /// The range that `numpy.histogram` takes by itself: from the minimum to the maximum, or 1 around a single value.
    pub fn histogram_range(&self) -> Result<[f64; 2]> {
        let Statistics { min, max, .. } = self.statistics()?;
        Ok(if min == max { [min - 0.5, max + 0.5] } else { [min, max] })
    }

    /// The exact percentiles for numbers from 0 to 100, interpolated between voxels as `numpy.nanpercentile` does. NaN is
    /// left out, and if every voxel is NaN, so are the results.
    pub fn percentiles(&self, percents: &[f64]) -> Result<Vec<f64>> {
        percentiles(self.numbers(), percents)
    }
}

fn equal_bins(source: Source<AnyNumber>, bins: usize, low: f64, high: f64) -> Result<Vec<u64>> {
    let width = (high - low) / bins.max(1) as f64;
    ensure!(
        width.is_normal() && low + width > low && high - width < high,
        InvalidSetting,
        "the range from {low} to {high} cannot be cut into {bins} bins"
    );
    histogram(&EqualBins { low, high, bins: bins as u32 }, source, bins)
}

fn percentiles(source: Source<AnyNumber>, percents: &[f64]) -> Result<Vec<f64>> {
    let stray = percents.iter().find(|percent| !(0.0..=100.0).contains(*percent));
    ensure!(
        stray.is_none(),
        InvalidSetting,
        "percentiles lie between 0 and 100, unlike {}",
        stray.unwrap_or(&0.0)
    );
    let mut ranking = Ranking { source, histograms: HashMap::new() };
    let count: u64 = ranking.digits_after(0, 0)?.iter().sum();
    let percentile = |percent: &f64| {
        let Some(last) = count.checked_sub(1) else { return Ok(f64::NAN) };
        let place = percent / 100.0 * last as f64;
        let [below, above] =
            [ranking.value_at(place.floor() as u64)?, ranking.value_at(place.ceil() as u64)?];
        Ok(if below == above { below } else { below * (1.0 - place.fract()) + above * place.fract() })
    };
    percents.iter().map(percentile).collect()
}

/// Finds the voxel of a rank without sorting: a histogram of the first digit of all keys gives its first digit, one of
/// the keys that share that gives the second, and so on.
struct Ranking<'a> {
    source: Source<'a, AnyNumber>,
    /// By the number of known bits, and those bits.
    histograms: HashMap<(u32, u64), Vec<u64>>,
}

impl Ranking<'_> {
    fn digits_after(&mut self, known_bits: u32, known_digits: u64) -> Result<&[u64]> {
        Ok(match self.histograms.entry((known_bits, known_digits)) {
            Entry::Occupied(counted) => counted.into_mut(),
            Entry::Vacant(new) => {
                let kernel = NextDigit {
                    known_digits,
                    known_mask: !(u64::MAX >> known_bits),
                    shift: shift_after(known_bits),
                };
                new.insert(histogram(&kernel, self.source.source(), 1 << DIGIT_BITS)?)
            }
        })
    }

    fn value_at(&mut self, mut rank: u64) -> Result<f64> {
        // As an `f64`, a voxel has 12 bits of sign and exponent, and then only its own.
        let key_bits = match self.source.voxel_type() {
            VoxelType::F64 => 64,
            VoxelType::F32 => 12 + 23,
            integer => 12 + 8 * integer.size_bytes() as u32,
        };
        let mut key = 0;
        for known_bits in (0..key_bits).step_by(DIGIT_BITS as usize) {
            for (&count, digit) in self.digits_after(known_bits, key)?.iter().zip(0u64..) {
                if rank < count {
                    key |= digit << shift_after(known_bits);
                    break;
                }
                rank -= count;
            }
        }
        Ok(value_of(key))
    }
}

/// The place of the next digit.
fn shift_after(known_bits: u32) -> u32 {
    64u32.saturating_sub(known_bits + DIGIT_BITS)
}
