//! The least-squares fit of a step to the rings.

use core::mem::offset_of;

use crate::math::{fast_recip, fast_sqrt, limit};
use crate::tracking::rings::{Ring, RingNote, window_weight};
use crate::tracking::{Levels, Plan, Point, Reduce};

/// A ring counts half if its variance is this many times the noise...
const CLUTTER_PER_NOISE: f32 = 3.0;
/// ...plus this share of the squared amplitude, so that bright light does not make every flaw of the optics clutter.
const CLUTTER_PER_SQUARED_AMPLITUDE: f32 = 0.003;
/// Interpolation lowers the variance of single values more than that of sums over many.
pub(in crate::tracking) const PIXEL_PER_POINT_VARIANCE: f32 = 2.0;
/// Even a drawn image has the noise of its rounding.
const ROUNDING_VARIANCE: f32 = 1e-14;
/// A variance from few points may be small by chance. With this many, the significance is halved.
const FEW_POINTS: f32 = 20.0;

crate::tracking::plain_data! {
    /// What one pass tells the iteration.
    pub struct Fit {
        /// From the centre to the bead.
        pub step: Point,
        /// The standard error of the centre.
        pub error_px: f32,
        /// The radial profile's variance over what noise alone would give.
        pub significance: f32,
    }

    /// What else a pass finds out. Values are in the units of [`Ring`].
    #[repr(align(16))]
    pub struct FitDetails {
        /// How far from the centre rings counted.
        pub window_px: f32,
        /// The mean of the window.
        pub level: f32,
        /// The typical height of the radial profile where it is high.
        pub amplitude: f32,
        /// The variance of a pixel, from noise and clutter.
        pub pixel_variance: f32,
        /// The typical radius of the slopes that the step rests on.
        pub slope_radius_px: f32,
        /// The variance of the imbalances that neither the step nor uneven light explains, as from coma.
        pub lopsided_variance: f32,
        pub unused: [f32; 2],
    }
}

crate::tracking::sums! {
    /// Sums over the points of the window, before any ring is distrusted. The powers are those of the ring's mean.
    struct Overview { points, first_power, second_power, fourth_power, steepness, steepness_by_variance }

    /// Sums over the points of the window, each weighted by the trust in its ring.
    struct Trusted {
        rings, points, variance, squared_contrast, squared_slope, squared_slope_by_variance, squared_slope_by_radius
    }

    /// The normal equations of one axis. The imbalance is fitted by three shapes: `shift`, minus the slope, for
    /// the bead's offset; `ramp`, the radius, for a sloping background; and `tilt`, the radius times the
    /// profile, for light that is stronger on one side. `shift_noise` is the part of `shift_shift` that is noise.
    struct AxisSums {
        shift_shift, shift_ramp, shift_tilt, ramp_ramp, ramp_tilt, tilt_tilt,
        shift_data, ramp_data, tilt_data, data_data, shift_noise
    }
}

/// Fits the step to the rings within `window_px`, and fills `ring_notes` and `fit_details`. Each member of the team
/// keeps to its own rings, so no barrier is needed.
#[inline(always)]
pub(in crate::tracking) fn fit(team: impl Reduce, plan: &Plan, levels: &Levels, window_px: f32) -> Fit {
    // 1. Find each ring's slope, and how high and how noisy the pattern is.
    let overview = note_slopes(team, plan, window_px);
    let level = overview.first_power * fast_recip(overview.points);
    let squared_amplitude = overview.fourth_power * fast_recip(overview.second_power + 1e-30);
    let noise = overview.steepness_by_variance * fast_recip(overview.steepness + 1e-30);

    // 2. Distrust the rings that cross a neighbour or dust, and measure the noise again without them.
    let clutter = CLUTTER_PER_NOISE * noise + CLUTTER_PER_SQUARED_AMPLITUDE * squared_amplitude + 1e-12;
    let trusted = note_trust(team, plan, window_px, level, noise, clutter);
    let per_slope = fast_recip(trusted.squared_slope + 1e-30);
    let per_point = fast_recip(trusted.points);
    let pixel_variance = PIXEL_PER_POINT_VARIANCE
        * (trusted.squared_slope_by_variance * per_slope)
            .max(trusted.variance * per_point)
            .max(ROUNDING_VARIANCE);
    let confidence = trusted.points * fast_recip(trusted.points + FEW_POINTS);
    let significance =
        4.0 * trusted.squared_contrast * confidence * fast_recip(trusted.rings * pixel_variance + 1e-30);

    // 3. Solve each axis for its step.
    let (along_x, along_y) = team.total(
        plan.rings.window_rings,
        #[inline(always)]
        |index| {
            let ring = team.get(plan.arrays.rings, index);
            let note = team.get(plan.arrays.ring_notes, index);
            (AxisSums::terms(&ring, &note, window_px, 0), AxisSums::terms(&ring, &note, window_px, 1))
        },
    );
    let brightness = levels.mean * levels.scale();
    let x = along_x.solve(brightness, squared_amplitude);
    let y = along_y.solve(brightness, squared_amplitude);

    if team.rank() == 0 {
        let details = FitDetails {
            window_px,
            level,
            amplitude: fast_sqrt(squared_amplitude),
            pixel_variance,
            slope_radius_px: trusted.squared_slope_by_radius * per_slope,
            lopsided_variance: (x.unexplained + y.unexplained) * per_point,
            unused: [0.0; 2],
        };
        team.set(plan.arrays.fit_details, 0, details);
    }
    let error_px = fast_sqrt(0.25 * pixel_variance * fast_recip(x.information.min(y.information)));
    Fit { step: [x.step_px, y.step_px], error_px, significance }
}

#[inline(always)]
fn note_slopes(team: impl Reduce, plan: &Plan, window_px: f32) -> Overview {
    let rings = plan.arrays.rings;
    let count = plan.rings.shapes.count();
    let field = |ring: u32, offset_bytes: usize| {
        team.get(rings.cast::<f32>(), ring * (size_of::<Ring>() / 4) as u32 + offset_bytes as u32 / 4)
    };
    team.total(
        count,
        #[inline(always)]
        |index| {
            let shape = team.constant(plan.rings.shapes, index);
            let ring = team.get(rings, index);
            let mut slope = 0.0;
            crate::unrolled!(k in [0, 1, 2, 3, 4] {
                slope += shape.slope_weights[k] * field(shape.first_neighbour + k as u32, offset_of!(Ring, mean));
            });
            // A slope is sound only if the rings beyond it have points.
            let weight = field((index + 2).min(count - 1), offset_of!(Ring, points)).min(1.0);
            let slope_noise = shape.slope_noise * fast_recip(ring.points.max(0.5));
            team.set(plan.arrays.ring_notes, index, RingNote { slope, weight, slope_noise, radius_px: shape.radius_px });

            let points = ring.points * weight * window_weight(window_px, shape.radius_px);
            let square = ring.mean * ring.mean;
            // Every ring has about the same say, so that the wide ones, which meet neighbours, do not set the noise.
            let steepness = points * slope * slope * fast_recip(shape.radius_px + 2.0);
            Overview {
                points,
                first_power: points * ring.mean,
                second_power: points * square,
                fourth_power: points * square * square,
                steepness,
                steepness_by_variance: steepness * ring.odd_variance,
            }
        },
    )
}

/// A ring whose odd variance is `clutter` gets half the trust.
#[inline(always)]
fn note_trust(
    team: impl Reduce,
    plan: &Plan,
    window_px: f32,
    level: f32,
    noise: f32,
    clutter: f32,
) -> Trusted {
    let per_clutter = fast_recip(clutter);
    team.total(
        plan.rings.shapes.count(),
        #[inline(always)]
        |index| {
            let ring = team.get(plan.arrays.rings, index);
            let note = team.get(plan.arrays.ring_notes, index);
            let excess = ring.odd_variance * per_clutter;
            let weight = note.weight * fast_recip(1.0 + excess * excess);
            let slope_noise = note.slope_noise * ring.odd_variance.min(2.0 * noise);
            team.set(plan.arrays.ring_notes, index, RingNote { weight, slope_noise, ..note });

            let share = weight * window_weight(window_px, note.radius_px);
            let points = share * ring.points;
            let squared_slope = points * note.slope * note.slope;
            Trusted {
                rings: share,
                points,
                variance: points * ring.odd_variance,
                squared_contrast: points * (ring.mean - level) * (ring.mean - level),
                squared_slope,
                squared_slope_by_variance: squared_slope * ring.odd_variance,
                squared_slope_by_radius: squared_slope * note.radius_px,
            }
        },
    )
}

struct AxisSolution {
    step_px: f32,
    /// The sum of the squared slopes behind the step.
    information: f32,
    /// The sum of the squared imbalances that the fit leaves.
    unexplained: f32,
}

impl AxisSums {
    /// However much of the slopes seems to be noise, or like a ramp, these shares are taken for the bead's.
    const LEAST_SHARE_ABOVE_NOISE: f32 = 0.4;
    const LEAST_SHARE_BESIDE_RAMP: f32 = 0.05;

    #[inline(always)]
    fn terms(ring: &Ring, note: &RingNote, window_px: f32, axis: usize) -> Self {
        let (shift, ramp, tilt) = (-note.slope, note.radius_px, note.radius_px * ring.mean);
        let weight = note.weight * window_weight(window_px, note.radius_px);
        let leverage = weight * ring.leverage[axis];
        let data = weight * ring.imbalance[axis];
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
            data_data: data * ring.imbalance[axis] * fast_recip(ring.leverage[axis].max(1e-6)),
            shift_noise: leverage * note.slope_noise,
        }
    }

    #[inline(always)]
    fn solve(&self, brightness: f32, squared_amplitude: f32) -> AxisSolution {
        // Take the ramp out of the other two shapes, and out of the data.
        let per_ramp = fast_recip(self.ramp_ramp);
        let shift_on_ramp = self.shift_ramp * per_ramp;
        let tilt_on_ramp = self.ramp_tilt * per_ramp;
        let signal =
            (self.shift_shift - self.shift_noise).max(Self::LEAST_SHARE_ABOVE_NOISE * self.shift_shift);
        let shift_shift =
            (signal - shift_on_ramp * self.shift_ramp).max(Self::LEAST_SHARE_BESIDE_RAMP * signal);
        let shift_tilt = self.shift_tilt - shift_on_ramp * self.ramp_tilt;
        let tilt_tilt = self.tilt_tilt - tilt_on_ramp * self.ramp_tilt;
        let shift_data = self.shift_data - shift_on_ramp * self.ramp_data;
        let tilt_data = self.tilt_data - tilt_on_ramp * self.ramp_data;
        let per_shift = fast_recip(shift_shift);
        let overlap = shift_tilt * shift_tilt * per_shift * fast_recip(tilt_tilt);

        // Rings tell a tilt from a shift. A plain spot cannot, so there the tilt is taken to be that of the
        // background, which is the only place where the camera's offset matters.
        let tilt_beside_shift = tilt_data - shift_data * per_shift * shift_tilt;
        let fitted_tilt = tilt_beside_shift * fast_recip(tilt_tilt * (1.0 - overlap).max(0.5));
        let background_slope = self.ramp_data * per_ramp - shift_on_ramp * shift_data * per_shift;
        let background = brightness + tilt_on_ramp - shift_on_ramp * shift_tilt * per_shift;
        let background_tilt =
            background_slope * background * fast_recip(background * background + 0.01 * squared_amplitude);
        let like_a_spot = 0.5 + limit((overlap - 0.4) * 5.0, 0.5);
        let tilt = fitted_tilt + like_a_spot * (background_tilt - fitted_tilt);

        let explained = self.ramp_data * self.ramp_data * per_ramp
            + shift_data * shift_data * per_shift
            + tilt_beside_shift * fitted_tilt;
        AxisSolution {
            step_px: (shift_data - shift_tilt * tilt) * per_shift,
            information: shift_shift,
            unexplained: (self.data_data - explained).max(0.0),
        }
    }
}
