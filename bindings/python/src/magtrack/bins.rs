//! Radial profiles in bins of rounded distance, as MagScope stores them, and z from a table of those.

use beadvox::for_bindings::{LEAST_SMOOTHED_PLANES, dot, error, normalise, on_threads, smooth_profiles};
use beadvox::tracking::{Frames, ZTable};
use beadvox::{Device, ErrorKind};

use crate::failure::{Outcome, ensure};

const MOST_BINS: usize = 1 << 16;
/// The table is resampled this much finer, so that a parabola through three planes has no bias to speak of.
const STEPS_PER_PLANE: usize = 4;
/// How far z may lie past the table's ends, in those steps.
const MARGIN_STEPS: f64 = 0.5 * STEPS_PER_PLANE as f64;
/// A bead beyond the table also has a best plane, whose correlation is about 0.7 or less.
const LEAST_CORRELATION: f64 = 0.8;
/// Two bins always correlate perfectly.
const LEAST_BINS: usize = 3;

/// The radial profile of each frame about its centre, which is x and y.
///
/// There are (width div 2) × `oversample` bins for each frame. Bin k is the mean of the pixels whose distance times
/// `oversample` rounds to k, or NaN if there is none. Halves round to even, as in NumPy.
pub fn binned_profiles(frames: &Frames, centres: &[[f64; 2]], oversample: usize) -> Outcome<Vec<f64>> {
    let width = frames.layout().width();
    let bins = (width / 2).saturating_mul(oversample);
    ensure!(
        (1..=MOST_BINS).contains(&bins),
        "an oversample of {oversample} gives {bins} bins, and there must be 1 to {MOST_BINS}"
    );
    let (count, given) = (frames.len(), centres.len());
    ensure!(given == count, "there are {given} centres for {count} frames");
    let mut profiles: Vec<f64> = bytemuck::try_zeroed_vec(count.saturating_mul(bins)).map_err(|()| {
        error(ErrorKind::OutOfMemory, format!("no memory for {count} profiles of {bins} bins"))
    })?;
    on_threads(&Device::cpu(), profiles.chunks_exact_mut(bins).enumerate(), |(frame, profile)| match frames
        .values(frame)
        .ok()
        .filter(|_| centres[frame].iter().all(|at| at.is_finite()))
    {
        Some(pixels) => fill_bins(&pixels, width, centres[frame], oversample as f64, profile),
        None => profile.fill(f64::NAN),
    });
    Ok(profiles)
}

#[derive(Clone, Copy, Default)]
struct Bin {
    sum: f64,
    pixels: f64,
}

/// For a value from 0 to 2⁵². From there on an `f64` steps by 1; unlike a cast, that becomes vector code.
fn nearest_whole(value: f64) -> u64 {
    const FIRST_WHOLE: f64 = (1_u64 << 52) as f64;
    (value + FIRST_WHOLE).to_bits() - FIRST_WHOLE.to_bits()
}

fn fill_bins(pixels: &[f32], width: usize, [x, y]: [f64; 2], bins_per_px: f64, profile: &mut [f64]) {
    let mut bins = vec![Bin::default(); profile.len()];
    let squares: Vec<f64> = (0..width).map(|column| (column as f64 - x).powi(2)).collect();
    let (mut places, reach_px) = (vec![0; width], profile.len() as f64 / bins_per_px);
    for (row, values) in pixels.chunks_exact(width).enumerate() {
        let down_squared = (row as f64 - y).powi(2);
        let half_chord = (reach_px * reach_px - down_squared).max(0.0).sqrt();
        let [first, end] = [x - half_chord, x + half_chord + 1.0].map(|column| (column as usize).min(width));
        // The roots are taken in a loop of their own, which the compiler turns into vectors.
        for (place, across_squared) in places.iter_mut().zip(&squares[first..end]) {
            *place = nearest_whole((across_squared + down_squared).sqrt() * bins_per_px);
        }
        for (&place, &value) in places.iter().zip(&values[first..end]) {
            if let Some(bin) = usize::try_from(place).ok().and_then(|place| bins.get_mut(place)) {
                bin.sum += f64::from(value);
                bin.pixels += 1.0;
            }
        }
    }
    profile.iter_mut().zip(bins).for_each(|(mean, bin)| *mean = bin.sum / bin.pixels);
}

/// A Z table of [`binned_profiles`]. It is smoothed along z as a [`ZTable`] is, and a profile is matched with it by
/// their correlation, in which each bin counts by its area.
#[derive(Clone, Debug)]
pub struct BinnedTable {
    /// Zero for a bin that some plane lacks.
    weights: Vec<f32>,
    /// The z of each resampled plane, rising.
    step_z: Vec<f64>,
    /// Normalised, by resampled plane and bin.
    profiles: Vec<f32>,
}

impl BinnedTable {
    /// Takes the z of each plane, in any order, and their profiles one after the other. A plane without a z or without
    /// a profile is left out, and planes with the same z are averaged.
    pub fn new(plane_z: &[f64], profiles: &[f32]) -> Outcome<Self> {
        let (given, len) = (plane_z.len(), profiles.len());
        ensure!(len > 0 && len.is_multiple_of(given), "{len} values are not {given} whole profiles");
        let most = ZTable::MAX_PLANES;
        ensure!(given <= most, "a Z table of {given} planes exceeds {most}");
        let bins = len / given;

        // 1. Keep the planes that were measured, and the bins that all of those have.
        let mut planes: Vec<(f64, &[f32])> =
            plane_z.iter().copied().zip(profiles.chunks_exact(bins)).collect();
        planes.retain(|(z, profile)| {
            let mut known = profile.iter().filter(|value| value.is_finite());
            z.is_finite()
                && known.next().is_some_and(|first| known.filter(|&value| value != first).count() >= 2)
        });
        planes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let is_known = |bin: usize| planes.iter().all(|(_, profile)| profile[bin].is_finite());
        let weights: Vec<f32> = (0..bins).map(|bin| if is_known(bin) { bin as f32 } else { 0.0 }).collect();
        let known_bins = weights.iter().filter(|&&weight| weight > 0.0).count();
        ensure!(known_bins >= LEAST_BINS, "only {known_bins} bins have a value in every plane");

        // 2. Average the planes at each z.
        let mean_of = |group: &[(f64, &[f32])]| {
            let sum = |bin: usize| group.iter().map(|(_, profile)| profile[bin]).sum();
            let mut mean: Vec<f32> =
                (0..bins).map(|bin| if weights[bin] > 0.0 { sum(bin) } else { 0.0 }).collect();
            normalise(&mut mean, &weights);
            (group[0].0, mean)
        };
        let (positions, measured): (Vec<f64>, Vec<Vec<f32>>) =
            planes.chunk_by(|a, b| a.0 == b.0).map(mean_of).filter(|(_, mean)| mean[0].is_finite()).unzip();
        let count = positions.len();
        ensure!(
            count >= LEAST_SMOOTHED_PLANES,
            "a Z table needs {LEAST_SMOOTHED_PLANES} planes, and has {count}"
        );

        // 3. Smooth and resample them evenly.
        let (step_z, mut resampled) = smooth_profiles(&positions, &measured, &weights, STEPS_PER_PLANE);
        resampled.iter_mut().for_each(|profile| normalise(profile, &weights));
        let profiles = resampled.concat();
        Ok(Self { weights, step_z, profiles })
    }

    /// The number of bins in a profile.
    fn bins(&self) -> usize {
        self.weights.len()
    }

    /// The z of each of `profiles`. It is NaN for one that is flat or unknown, lies
    /// more than half a plane outside the table, or correlates with no plane by 0.8.
    pub fn z_of(&self, profiles: &[f64]) -> Outcome<Vec<f64>> {
        let (len, bins) = (profiles.len(), self.bins());
        ensure!(len.is_multiple_of(bins), "{len} values are not whole profiles of {bins} bins");
        let mut depths = vec![f64::NAN; len / bins];
        let pairs = depths.iter_mut().zip(profiles.chunks_exact(bins));
        on_threads(&Device::cpu(), pairs, |(z, profile)| *z = self.z_of_one(profile).unwrap_or(f64::NAN));
        Ok(depths)
    }

    fn z_of_one(&self, profile: &[f64]) -> Option<f64> {
        let known = |(value, &weight): (&f64, &f32)| if value.is_finite() { weight } else { 0.0 };
        let weights: Vec<f32> = profile.iter().zip(&self.weights).map(known).collect();
        let mut own: Vec<f32> =
            profile.iter().map(|&value| if value.is_finite() { value as f32 } else { 0.0 }).collect();
        normalise(&mut own, &weights);
        if weights.iter().filter(|&&weight| weight > 0.0).count() < LEAST_BINS || !own[0].is_finite() {
            return None;
        }
        let total = f64::from(weights.iter().sum::<f32>());
        let correlation_at = |step: usize| {
            let (mut sum, mut squares, mut products) = (0.0, 0.0, 0.0);
            for ((&value, &own), &weight) in self.profiles[step * own.len()..].iter().zip(&own).zip(&weights)
            {
                let weighted = f64::from(weight) * f64::from(value);
                sum += weighted;
                squares += weighted * f64::from(value);
                products += weighted * f64::from(own);
            }
            products / (squares - sum * sum / total).sqrt()
        };
        let best_of = |steps: &mut dyn Iterator<Item = usize>, score: &dyn Fn(usize) -> f64| {
            steps.map(|step| (step, score(step))).max_by(|a, b| a.1.total_cmp(&b.1)).map(|best| best.0)
        };
        let last = self.step_z.len() - 1;
        // With all bins known, the planes have the same spread, and their products alone rank them.
        let weighted: Vec<f32> = own.iter().zip(&weights).map(|(own, weight)| own * weight).collect();
        let is_whole = weights == self.weights;
        let score = |step: usize| match is_whole {
            true => dot(&self.profiles[step * own.len()..][..own.len()], &weighted),
            false => correlation_at(step),
        };
        let coarse = best_of(&mut (0..=last).step_by(STEPS_PER_PLANE), &score)?;
        let best = best_of(
            &mut (coarse.saturating_sub(STEPS_PER_PLANE)..=last.min(coarse + STEPS_PER_PLANE)),
            &correlation_at,
        )?;

        let middle = best.clamp(1, last - 1);
        let [before, here, after] = [middle - 1, middle, middle + 1].map(correlation_at);
        let curvature = 2.0 * here - before - after;
        let step = middle as f64 + 0.5 * (after - before) / curvature;
        let is_inside = curvature > 0.0 && (-MARGIN_STEPS..=last as f64 + MARGIN_STEPS).contains(&step);
        (is_inside && here / total.sqrt() >= LEAST_CORRELATION)
            .then(|| self.step_z[0] + step * (self.step_z[1] - self.step_z[0]))
    }
}
