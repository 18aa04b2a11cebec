//! The power spectrum of a series with gaps, by Welch's method.

use std::f64::consts::TAU;

use num_complex::Complex64;
use rustfft::FftPlanner;

use super::series::Series;
use crate::Result;
use crate::error::ensure;

/// A segment counts if at most this share of it is missing. Bridging that lowers white noise by at most 3%.
const MOST_MISSING: f64 = 0.01;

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
/// The samples may come in any order. Absent frames and values that are not finite are gaps. They are bridged by straight
/// lines, and a segment with more than 1% missing is left out.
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
    let least_samples = segment_samples - (MOST_MISSING * segment_samples as f64) as usize;
    if series.times.len() < least_samples {
        return Ok(spectrum);
    }

    let hann = |place: usize| 0.5 - 0.5 * (TAU * place as f64 / segment_samples as f64).cos();
    let window: Vec<_> = (0..segment_samples).map(hann).collect();
    let fft = FftPlanner::new().plan_fft_forward(segment_samples);
    let mut sums = vec![0.0; segment_samples / 2];
    let mut first = 0;
    while first < series.times.len() {
        let start_time = series.times[first];
        let count = series.times[first..].partition_point(|time| time - start_time < segment_samples as u64);
        let is_whole = series.times[first + count - 1] - start_time == segment_samples as u64 - 1;
        if count < least_samples || !is_whole {
            first += 1;
            continue;
        }
        let values = bridged(&series.times[first..][..count], &series.values[first..][..count]);
        let mean = values.iter().sum::<f64>() / segment_samples as f64;
        let mut waves: Vec<_> = values
            .iter()
            .zip(&window)
            .map(|(value, weight)| Complex64::from((value - mean) * weight))
            .collect();
        fft.process(&mut waves);
        sums.iter_mut().zip(&waves[1..]).for_each(|(sum, wave)| *sum += wave.norm_sqr());
        spectrum.segments += 1;
        first += series.times[first..]
            .partition_point(|time| time - start_time < segment_samples.div_ceil(2) as u64);
    }

    if spectrum.segments > 0 {
        let window_power: f64 = window.iter().map(|weight| weight * weight).sum();
        let scale = series.step_frames as f64 / (window_power * spectrum.segments as f64);
        // Every frequency but the Nyquist one also stands for its negative.
        let sides = |cycles: usize| if 2 * cycles == segment_samples { 1.0 } else { 2.0 };
        spectrum.densities = sums.iter().zip(1..).map(|(sum, cycles)| sum * scale * sides(cycles)).collect();
    }
    Ok(spectrum)
}

/// A value for every time from the first to the last.
fn bridged(times: &[u64], values: &[f64]) -> Vec<f64> {
    let mut all = vec![values[0]];
    for (times, values) in times.windows(2).zip(values.windows(2)) {
        let steps = times[1] - times[0];
        all.extend((1..=steps).map(|step| values[0] + (values[1] - values[0]) * step as f64 / steps as f64));
    }
    all
}
