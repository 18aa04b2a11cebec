//! Centres of radial symmetry. Bright or dark, in focus or not, a bead's gradients all point at its centre.

use std::ops::Range;

use super::image::Image;
use super::votes;
use crate::Result;
use crate::device::Workers;
use crate::tracking::statistics::quantile_of;

/// For larger patterns the frame is binned, so that the time for a pixel has a limit.
const MAX_REACH_PX: usize = 80;
/// A pattern's radius holds this share of its symmetric energy.
const ENERGY_SHARE_IN_RADIUS: f32 = 0.95;
/// The radius that a speck of a few pixels gets, in units of the smoothing.
const TINY_RADIUS: f32 = 4.5;

/// A round pattern.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pattern {
    pub x: f32,
    pub y: f32,
    pub radius_px: f32,
    /// The energy of the part of the gradients that is radial and the same at all angles.
    pub energy: f32,
    /// That energy as a share of all that is not noise, within the radius.
    pub symmetry: f32,
    /// The energy of the radial part that is the same on opposite sides but not at all angles, as a share of the symmetric one.
    pub elongation: f32,
    /// The symmetric energy over what noise alone would give.
    pub significance: f32,
    /// Whether it is hardly larger than the smoothing makes a point.
    pub is_tiny: bool,
}

impl Pattern {
    pub fn distance_px(&self, other: &Self) -> f32 {
        ((self.x - other.x).powi(2) + (self.y - other.y).powi(2)).sqrt()
    }
}

/// The gradients of a frame, less those of the lighting.
struct Gradients {
    slopes: [Image; 2],
    /// The variance that noise gives each slope.
    noise: f32,
    smoothing_px: f32,
    /// The largest radius of a pattern.
    reach_px: usize,
}

/// The pattern about each point of a frame at which many gradients point, up to a radius of `reach_px`. The frame has these
/// [levels](Image::levels).
pub(super) fn patterns(
    workers: &Workers,
    frame: &Image,
    [mean, ..]: [f32; 3],
    reach_px: usize,
) -> Result<Vec<Pattern>> {
    let bin = reach_px.div_ceil(MAX_REACH_PX);
    let (reach_px, cleaned) = (reach_px / bin, frame.cleaned(workers, mean)?.binned(workers, bin)?);
    let smoothing_px = (reach_px as f32 / 40.0).max(1.0);
    let [_, least, greatest] = cleaned.levels(workers);
    // With values up to 1, no square overflows.
    let gain = greatest.max(-least).max(f32::MIN_POSITIVE).recip();
    let zeros = || Image::zeros(cleaned.width, cleaned.height);
    let (mut smooth, mut slopes) = (zeros()?, [zeros()?, zeros()?]);
    cleaned.smooth_into(workers, smoothing_px, gain, &mut smooth);
    for (slopes, is_along_x) in slopes.iter_mut().zip([true, false]) {
        // Near the border there is less to smooth with, so the noise is higher than we reckon.
        smooth.fine_slopes_into(workers, is_along_x, [reach_px, 2 * smoothing_px as usize], slopes);
    }
    let noise = noise_of(workers, if bin == 1 { frame } else { &cleaned }, gain, &slopes, smoothing_px);

    let (mut raw_votes, mut smooth_votes) = (cleaned, smooth);
    votes::cast(workers, &slopes, 2.0 * noise.sqrt(), reach_px, &mut raw_votes);
    raw_votes.smooth_into(workers, 1.5 * smoothing_px, 1.0, &mut smooth_votes);
    let (peaks, gradients) =
        (votes::peaks(workers, &smooth_votes), Gradients { slopes, noise, smoothing_px, reach_px });
    let mut patterns = vec![Pattern::default(); peaks.len()];
    workers.for_each(patterns.iter_mut().zip(peaks), |(pattern, [x, y])| {
        let [frame_x, frame_y] = [x, y].map(|binned| (binned + 0.5) * bin as f32 - 0.5);
        let found = gradients.pattern_at(x, y);
        *pattern = Pattern { x: frame_x, y: frame_y, radius_px: found.radius_px * bin as f32, ..found };
    });
    Ok(patterns)
}

/// The variance that noise gives each slope of a frame, which was multiplied by `gain` and smoothed.
fn noise_of(workers: &Workers, frame: &Image, gain: f32, slopes: &[Image; 2], smoothing_px: f32) -> f32 {
    let (width, height) = (frame.width - 2, frame.height - 2);
    let stride = ((width * height) >> 18) | 1;
    // Padding and saturated areas have no noise, and say nothing about that of the rest.
    let lively_in = |rows: Range<usize>| {
        let [first, end] = [rows.start, rows.end].map(|y| y.saturating_sub(1).min(height) * width);
        let sample = (first.next_multiple_of(stride)..end).step_by(stride);
        sample
            .map(|index| (index % width + 1, index / width + 1))
            .filter(|&(x, y)| !frame.around(x, y, 1).all(|value| value == frame.at(x, y)))
    };
    // Also returns how many lively points there are.
    let quantile = |share: f64, figure: &(dyn Fn(usize, usize) -> f32 + Sync)| {
        let of_band = |rows| lively_in(rows).map(|(x, y)| f64::from(figure(x, y))).collect::<Vec<_>>();
        let mut figures = frame.of_each_band(workers, of_band).concat();
        let lively = figures.len();
        figures.retain(|figure| figure.is_finite());
        (quantile_of(&mut figures, share) as f32, lively)
    };
    // The lower quartile is little raised by beads. For noise it is 2 ln(4/3) variances.
    let (quartile, lively) = quantile(0.25, &|x, y| slopes[0].at(x, y).powi(2) + slopes[1].at(x, y).powi(2));
    let mut noise = quartile / 0.575;
    if 2 * lively < (width * height).div_ceil(stride) {
        // On a ground without noise, all that is left may be beads. Only from one pixel to the next does their noise show.
        let curvature = |x: usize, y: usize| {
            gain * frame.at(x - 1, y) - 2.0 * gain * frame.at(x, y) + gain * frame.at(x + 1, y)
        };
        let chequered = |x: usize, y: usize| {
            ((curvature(x, y - 1) - 2.0 * curvature(x, y) + curvature(x, y + 1)) / 6.0).powi(2)
        };
        // The median of a squared normal number is 0.455 variances. Smoothing leaves a slope this share of white noise.
        noise = noise
            .min(quantile(0.5, &chequered).0 / 0.455 / (8.0 * std::f32::consts::PI * smoothing_px.powi(4)));
    }
    if noise.is_nan() { 1.0 } else { noise.max(1e-10) }
}

impl Gradients {
    fn pattern_at(&self, x: f32, y: f32) -> Pattern {
        #[derive(Clone, Copy, Default)]
        struct Ring {
            pixels: f32,
            outward: f32,
            /// Weighted by the cosine and the sine of twice the angle.
            outward_by_axis: [f32; 2],
            energy: f32,
            sideways_energy: f32,
        }
        let mut rings = vec![Ring::default(); self.reach_px];
        let reach = self.reach_px as f32;
        for row in (y - reach) as usize..((y + reach) as usize + 1).min(self.slopes[0].height) {
            let dy = row as f32 - y;
            let half_chord = (reach * reach - dy * dy).max(0.0).sqrt();
            let columns =
                (x - half_chord) as usize..((x + half_chord) as usize + 1).min(self.slopes[0].width);
            let [slopes_x, slopes_y] = self.slopes.each_ref().map(|slopes| &slopes.row(row)[columns.clone()]);
            for (column, (&along_x, &along_y)) in columns.zip(slopes_x.iter().zip(slopes_y)) {
                let dx = column as i32 as f32 - x;
                let radius = (dx * dx + dy * dy).sqrt().max(1e-3);
                let Some(ring) = rings.get_mut(radius as u32 as usize) else { continue };
                let (cosine, sine) = (dx / radius, dy / radius);
                ring.pixels += 1.0;
                let outward = along_x * cosine + along_y * sine;
                ring.outward += outward;
                ring.outward_by_axis[0] += outward * (cosine * cosine - sine * sine);
                ring.outward_by_axis[1] += outward * 2.0 * cosine * sine;
                ring.energy += along_x * along_x + along_y * along_y;
                ring.sideways_energy += (along_y * cosine - along_x * sine).powi(2);
            }
        }
        // Smoothing makes the noise of about this many neighbours on a ring alike.
        let ring_noise = self.noise * 3.5 * self.smoothing_px;
        // Weighting by each ring's own symmetry keeps the rings that cross a neighbour from counting.
        let symmetric = |ring: &Ring| (ring.outward.powi(2) / ring.pixels.max(1.0) - ring_noise).max(0.0);
        let above_noise = |ring: &Ring| (ring.energy - 2.0 * self.noise * ring.pixels).max(symmetric(ring));
        let own = |ring: &Ring| symmetric(ring).powi(2) / ring.energy.max(f32::MIN_POSITIVE);
        let mut remaining = ENERGY_SHARE_IN_RADIUS * rings.iter().map(own).sum::<f32>();
        let last = rings.iter().position(|ring| {
            remaining -= own(ring);
            remaining <= 0.0
        });
        let inner = &rings[..last.map_or(rings.len(), |last| last + 1)];
        let energy: f32 = inner.iter().map(symmetric).sum();
        let elongated = |ring: &Ring| {
            let [along, across] = ring.outward_by_axis;
            2.0 * ((along * along + across * across) / ring.pixels.max(1.0) - ring_noise)
        };
        // Noise is not the same all over a frame. A round pattern has no slope along its rings, so that shows it.
        let mut sideways: Vec<_> =
            rings.iter().map(|ring| ring.sideways_energy / ring.pixels.max(1.0)).collect();
        let excess_noise =
            (*sideways.select_nth_unstable_by(rings.len() / 2, f32::total_cmp).1 / self.noise).max(1.0);
        Pattern {
            x,
            y,
            radius_px: inner.len() as f32,
            energy,
            symmetry: energy / inner.iter().map(above_noise).sum::<f32>().max(f32::MIN_POSITIVE),
            elongation: inner.iter().map(elongated).sum::<f32>().max(0.0) / energy.max(f32::MIN_POSITIVE),
            significance: energy / (excess_noise * ring_noise * (inner.len() as f32).sqrt()),
            is_tiny: inner.len() as f32 <= TINY_RADIUS * self.smoothing_px,
        }
    }
}
