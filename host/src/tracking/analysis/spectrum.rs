//! The power spectrum of a series with gaps, by Welch's method.

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex64;
use rustfft::{Fft, FftPlanner};

use super::series::{Moments, Series};
use crate::Result;
use crate::error::ensure;
use crate::tracking::statistics::quantile;

/// A segment counts if it holds at least this share of its samples.
const LEAST_FILL: f64 = 0.8;
/// With gaps, no power is less than this share of the median, once the spectrum has been evened.
const LEAST_POWER_SHARE: f64 = 0.001;

/// How the variance of a series is spread over frequencies.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PowerSpectrum {
    /// The first frequency and the distance between two, in cycles a frame. Multiply by the frame rate for hertz.
    pub step_per_frame: f64,
    /// One-sided, for each frequency above zero, in the samples' unit squared, times frames. Divide by the frame rate
    /// for a density per hertz. It is empty without segments.
    pub densities: Vec<f64>,
    /// The number of segments behind it. Each overlaps the next by half.
    pub segments: usize,
}

/// The power spectral density of `(frame number, value)` samples: the mean over segments of `segment_samples`, each less
/// its mean and under a Hann window.
///
/// The samples may come in any order. Absent frames and values that are not finite are gaps. A segment with more than
/// a fifth missing is left out. In the others, the products of samples at each lag are scaled up for the pairs that are
/// missing, so gaps add scatter but no bias.
///
/// ```
/// let wave = (0..4096).map(|frame| (frame, (std::f64::consts::TAU * frame as f64 / 8.0).sin()));
/// let spectrum = beadvox::tracking::power_spectrum(wave, 64)?;
/// let variance = spectrum.densities.iter().sum::<f64>() * spectrum.step_per_frame;
/// assert!((variance - 0.5).abs() < 1e-9);
/// # Ok::<(), beadvox::Error>(())
/// ```
///
/// # Errors
/// If a segment has fewer than 4 samples, or a frame comes twice.
pub fn power_spectrum(
    samples: impl IntoIterator<Item = (u64, f64)>,
    segment_samples: usize,
) -> Result<PowerSpectrum> {
    ensure!(
        segment_samples >= 4,
        InvalidSetting,
        "a segment needs at least 4 samples, not {segment_samples}"
    );
    let series = Series::new(samples)?;
    let step_per_frame = (segment_samples as f64 * series.step_frames as f64).recip();
    let mut spectrum = PowerSpectrum { step_per_frame, densities: Vec::new(), segments: 0 };
    let segments = segments_of(&series, segment_samples);
    spectrum.segments = segments.len();
    if segments.is_empty() {
        return Ok(spectrum);
    }

    // Gaps scatter the power of the strong frequencies over the weak ones. So what each sample keeps of the one before is
    // taken out first, which evens a tether's spectrum, and put back at the end.
    let has_gaps = segments.iter().any(|segment| segment.len() < segment_samples);
    let memory = has_gaps.then(|| correlation_with_previous(&series));
    let mut products = LaggedProducts::new(segment_samples);
    for segment in segments {
        let start_time = series.times[segment.start];
        products.add(segment.filter_map(|index| {
            let kept = memory.map_or(Some(0.0), |memory| Some(memory * series.before(index)?))?;
            Some(((series.times[index] - start_time) as usize, series.values[index] - kept))
        }));
    }
    let powers = products.powers();
    // The scatter that gaps add must not make a density negative.
    let least_power = if has_gaps { LEAST_POWER_SHARE * quantile(powers.iter().copied(), 0.5) } else { 0.0 };
    let density = |(power, cycles): (f64, usize)| {
        let turn = Complex64::cis(TAU * cycles as f64 / segment_samples as f64);
        // Every frequency but the Nyquist one also stands for its negative.
        let sides = if 2 * cycles == segment_samples { 1.0 } else { 2.0 };
        sides * series.step_frames as f64 * power.max(least_power)
            / (1.0 - memory.unwrap_or(0.0) * turn).norm_sqr()
    };
    spectrum.densities = powers.into_iter().zip(0..).skip(1).take(segment_samples / 2).map(density).collect();
    Ok(spectrum)
}

/// The samples of each segment that is full enough.
fn segments_of(series: &Series, segment_samples: usize) -> Vec<Range<usize>> {
    let (times, length) = (&series.times, segment_samples as u64);
    let (mut segments, mut first) = (Vec::new(), 0);
    while times.get(first).zip(times.last()).is_some_and(|(start, last)| last - start >= length - 1) {
        let count_within = |length: u64| times[first..].partition_point(|time| time - times[first] < length);
        let count = count_within(length);
        if count as f64 >= LEAST_FILL * length as f64 {
            segments.push(first..first + count);
            first += count_within(length.div_ceil(2));
        } else {
            first += 1;
        }
    }
    segments
}

/// From 0 to 1.
fn correlation_with_previous(series: &Series) -> f64 {
    let mut steps = Moments::default();
    steps.extend(
        (0..series.values.len()).filter_map(|index| Some(series.values[index] - series.before(index)?)),
    );
    let mut values = Moments::default();
    values.extend(series.values.iter().copied());
    (1.0 - 0.5 * steps.variance() / values.variance()).max(0.0)
}

/// The products of windowed samples at every lag, summed over segments, and likewise of the window alone. Both are kept as the
/// power spectra of segments that are padded to twice their length.
struct LaggedProducts {
    window: Vec<f64>,
    fft: Arc<dyn Fft<f64>>,
    of_samples: Vec<f64>,
    of_window: Vec<f64>,
}

impl LaggedProducts {
    fn new(length: usize) -> Self {
        Self {
            window: (0..length).map(|place| 0.5 - 0.5 * (TAU * place as f64 / length as f64).cos()).collect(),
            fft: FftPlanner::new().plan_fft_forward(2 * length),
            of_samples: vec![0.0; 2 * length],
            of_window: vec![0.0; 2 * length],
        }
    }

    /// The transform of values at their places in a padded segment.
    fn transform(&self, values: impl Iterator<Item = (usize, f64)>) -> Vec<Complex64> {
        let mut waves = vec![Complex64::ZERO; self.fft.len()];
        values.for_each(|(place, value)| waves[place].re = value);
        self.fft.process(&mut waves);
        waves
    }

    /// Takes a segment's samples, each with its place in it.
    fn add(&mut self, samples: impl Iterator<Item = (usize, f64)> + Clone) {
        let mean = samples.clone().map(|(_, value)| value).sum::<f64>() / samples.clone().count() as f64;
        let of_samples = self
            .transform(samples.clone().map(|(place, value)| (place, self.window[place] * (value - mean))));
        let of_window = self.transform(samples.map(|(place, _)| (place, self.window[place])));
        for (sums, waves) in [(&mut self.of_samples, of_samples), (&mut self.of_window, of_window)] {
            sums.iter_mut().zip(waves).for_each(|(sum, wave)| *sum += wave.norm_sqr());
        }
    }

    /// The mean two-sided power at 0, 1, 2, ... cycles a segment, as segments without gaps would give it.
    fn powers(&self) -> Vec<f64> {
        let by_lag = |powers: &[f64]| self.transform(powers.iter().copied().enumerate());
        let whole: Vec<f64> =
            self.transform(self.window.iter().copied().enumerate()).iter().map(Complex64::norm_sqr).collect();
        let (products, present, whole) = (by_lag(&self.of_samples), by_lag(&self.of_window), by_lag(&whole));
        let filled = (0..whole.len()).map(|lag| match present[lag].re > f64::EPSILON * present[0].re {
            true => (lag, products[lag].re / present[lag].re * whole[lag].re / whole[0].re),
            false => (lag, 0.0),
        });
        self.transform(filled).iter().step_by(2).map(|power| power.re).collect()
    }
}
