//! The least-squares fit of a step to the rings.

use core::mem::offset_of;

use super::rings::{Ring, RingNote};
use super::{Levels, Plan, Point, Reduce};
use crate::math::{fast_recip, fast_sqrt, limit};

super::plain_data! {
    /// What one pass tells about a centre.
    pub struct Fit {
        /// From the centre to the bead.
        pub step: Point,
        /// The standard error of the centre.
        pub error_px: f32,
        /// The share of the pattern's variance that is round.
        pub quality: f32,
        /// The radial profile's variance over what noise alone would give.
        pub significance: f32,
        /// The variance of a pixel about the radial profile, times the square of [`Levels::scale`].
        pub pixel_variance: f32,
        /// The typical height of the radial profile where it is high, times [`Levels::scale`].
        pub amplitude: f32,
        /// The pixels that a flat pattern with the profile's variance and fourth moment would cover.
        pub area_px2: f32,
    }
}

/// Fits the step to the rings. Each member of the team keeps to its own rings, so only the slopes need a barrier.
#[inline(always)]
pub(super) fn fit(team: impl Reduce, plan: &Plan, levels: &Levels) -> Fit {
    let (rings, notes, shapes) = (plan.arrays.rings, plan.arrays.ring_notes, plan.rings.shapes);
    let count = shapes.count();
    let field = |ring: u32, offset_bytes: usize| {
        team.get(rings.cast::<f32>(), ring * (size_of::<Ring>() / 4) as u32 + offset_bytes as u32 / 4)
    };

    let [points, level, power, power_squared, information, weighted_variance] = team.sum(
        count,
        #[inline(always)]
        |index| {
            let (shape, ring) = (team.constant(shapes, index), team.get(rings, index));
            let mut slope = 0.0;
            crate::unrolled!(k in [0, 1, 2, 3, 4] {
                slope += shape.slope_weights[k] * field(shape.first_neighbour + k as u32, offset_of!(Ring, mean));
            });
            // The slope explains some of the variance, and the mean and the imbalances use up three values.
            let values = 4.0 * ring.points;
            let variance = (ring.variance - slope * slope * shape.radius_variance).max(0.0);
            let variance = variance * values * fast_recip((values - 3.0).max(1.0));
            // A slope is sound only if the rings beyond it have points.
            let weight = field((index + 2).min(count - 1), offset_of!(Ring, points)).min(1.0);
            let slope_noise = shape.slope_noise * fast_recip(ring.points.max(0.5));
            team.set(notes, index, RingNote { slope, variance, weight, slope_noise });
            let (points, square) = (ring.points * weight, ring.mean * ring.mean);
            let information = points * slope * slope * fast_recip(ring.radius_px + 2.0);
            [points, points * ring.mean, points * square, points * square * square, information, information * variance]
        },
    );
    let level = level * fast_recip(points);
    let amplitude_squared = power_squared * fast_recip(power + 1e-30);
    let noise = weighted_variance * fast_recip(information + 1e-30);
    let per_clutter = fast_recip(3.0 * noise + 0.003 * amplitude_squared + 1e-12);

    let [signal, round, not_round, sharp, sharp_noise, used_rings, spread, used_points] = team.sum(
        count,
        #[inline(always)]
        |index| {
            let (ring, note) = (team.get(rings, index), team.get(notes, index));
            // Near 1 for a ring that holds the bead alone, near 0 for one that crosses a neighbour or dust.
            let trust = fast_recip(1.0 + (note.variance * per_clutter) * (note.variance * per_clutter));
            let (weight, slope_noise) =
                (note.weight * trust, note.slope_noise * note.variance.min(2.0 * noise));
            team.set(notes, index, RingNote { weight, slope_noise, ..note });
            let (points, contrast) = (weight * ring.points, (ring.mean - level) * (ring.mean - level));
            let (signal, sharp) = (points * contrast, points * note.slope * note.slope);
            let noise = note.variance;
            [signal, signal * contrast, signal * noise, sharp, sharp * noise, weight, points * noise, points]
        },
    );
    // Interpolation lowers the variance of single values more than that of sums over many.
    let pixel_variance =
        2.0 * (sharp_noise * fast_recip(sharp + 1e-30)).max(spread * fast_recip(used_points));
    // A variance from few points may be small by chance.
    let confidence = used_points * fast_recip(used_points + 20.0);
    let mut fit = Fit {
        quality: round * fast_recip(round + not_round + 1e-30),
        significance: 4.0 * signal * confidence * fast_recip(used_rings * pixel_variance + 1e-30),
        pixel_variance,
        ..Fit::default()
    };

    let axes: [AxisSums; 2] = bytemuck::cast::<[f32; 20], _>(team.sum(
        count,
        #[inline(always)]
        |index| {
            let (ring, note) = (team.get(rings, index), team.get(notes, index));
            bytemuck::cast([AxisSums::terms(&ring, &note, 0), AxisSums::terms(&ring, &note, 1)])
        },
    ));
    let mut least_information = f32::INFINITY;
    crate::unrolled!(axis in [0, 1] {
        let [step, information] = axes[axis].solve(levels.mean * levels.scale(), amplitude_squared);
        (fit.step[axis], least_information) = (step, least_information.min(information));
    });
    let error_px = fast_sqrt(0.25 * pixel_variance * fast_recip(least_information));
    let area_px2 = 4.0 * signal * signal * fast_recip(round + 1e-30);
    Fit { error_px, area_px2, amplitude: fast_sqrt(amplitude_squared), ..fit }
}

super::plain_data! {
    /// The normal equations of one axis. The imbalance is fitted by three shapes: `shift`, minus the slope, for
    /// the bead's offset; `ramp`, the radius, for a sloping background; and `tilt`, the radius times the
    /// profile, for light that is stronger on one side.
    pub struct AxisSums {
        pub shift_shift: f32,
        pub shift_ramp: f32,
        pub shift_tilt: f32,
        pub ramp_ramp: f32,
        pub ramp_tilt: f32,
        pub tilt_tilt: f32,
        pub shift_data: f32,
        pub ramp_data: f32,
        pub tilt_data: f32,
        /// The part of `shift_shift` that is noise.
        pub shift_noise: f32,
    }
}

impl AxisSums {
    #[inline(always)]
    fn terms(ring: &Ring, note: &RingNote, axis: usize) -> Self {
        let (shift, ramp, tilt) = (-note.slope, ring.radius_px, ring.radius_px * ring.mean);
        let (leverage, data) = (note.weight * ring.leverage[axis], note.weight * ring.imbalance[axis]);
        Self {
            shift_shift: leverage * shift * shift,
            shift_ramp: leverage * shift * ramp,
            shift_tilt: leverage * shift * tilt,
            ramp_ramp: leverage * ramp * ramp,
            ramp_tilt: leverage * ramp * tilt,
            tilt_tilt: leverage * tilt * tilt,
            shift_data: data * shift,
            ramp_data: data * ramp,
            tilt_data: data * tilt,
            shift_noise: leverage * note.slope_noise,
        }
    }

    /// The step, and the information behind it.
    #[inline(always)]
    fn solve(&self, brightness: f32, amplitude_squared: f32) -> [f32; 2] {
        let per_ramp = fast_recip(self.ramp_ramp);
        let (shift_on_ramp, tilt_on_ramp) = (self.shift_ramp * per_ramp, self.ramp_tilt * per_ramp);
        let signal = (self.shift_shift - self.shift_noise).max(0.4 * self.shift_shift);
        let shift_shift = (signal - shift_on_ramp * self.shift_ramp).max(0.05 * signal);
        let shift_tilt = self.shift_tilt - shift_on_ramp * self.ramp_tilt;
        let tilt_tilt = self.tilt_tilt - tilt_on_ramp * self.ramp_tilt;
        let shift_data = self.shift_data - shift_on_ramp * self.ramp_data;
        let tilt_data = self.tilt_data - tilt_on_ramp * self.ramp_data;
        let per_shift = fast_recip(shift_shift);
        let overlap = shift_tilt * shift_tilt * per_shift * fast_recip(tilt_tilt);

        // Rings tell a tilt from a shift. A plain spot cannot, so there the tilt is taken to be that of the
        // background, which is the only place where the camera's offset matters.
        let fitted_tilt = (tilt_data - shift_data * per_shift * shift_tilt)
            * fast_recip(tilt_tilt * (1.0 - overlap).max(0.5));
        let background_slope = self.ramp_data * per_ramp - shift_on_ramp * shift_data * per_shift;
        let background = brightness + tilt_on_ramp - shift_on_ramp * shift_tilt * per_shift;
        let background_tilt =
            background_slope * background * fast_recip(background * background + 0.01 * amplitude_squared);
        let like_a_spot = 0.5 + limit((overlap - 0.4) * 5.0, 0.5);
        let tilt = fitted_tilt + like_a_spot * (background_tilt - fitted_tilt);
        [(shift_data - shift_tilt * tilt) * per_shift, shift_shift]
    }
}
