//! What the rings say about the pattern at their centre: how much of it is round, and what the rest is like.

use crate::math::{fast_recip, fast_rsqrt, fast_sqrt};
use crate::tracking::fit::PIXEL_PER_POINT_VARIANCE;
use crate::tracking::rings::{POINT_NOISE_SHARE, window_weight};
use crate::tracking::verdict::limits::{CLUTTER_RADIANS, ERRORS_PER_TOLERANCE, LOPSIDED_PER_PX};
use crate::tracking::{Levels, Plan, Reduce};

/// The outer rings, which tell what those that the ROI cuts are like, lie beyond this share of the window.
const OUTER_SHARE: f32 = 0.7;
/// What a slope adds to the even variance is known only to this share.
const SLOPE_SLACK: f32 = 0.2;
/// Shot noise varies from ring to ring, so only what exceeds this multiple of its mean is something else.
const NOISE_MARGIN: f32 = 1.3;
/// The ratio of the even to the odd variance scatters by this, over the root of the number of pixels.
const ROUNDNESS_SCATTER: f32 = 4.0;
/// The outer rings get a margin of five times that, since distrusting them costs z a good part of its precision.
const OUTER_ROUNDNESS_MARGIN: f32 = 5.0 * ROUNDNESS_SCATTER;
/// Variances below this share of the squared amplitude come from the grid of points, and say nothing.
const NEGLIGIBLE_VARIANCE_SHARE: f32 = 1e-5;

crate::tracking::plain_data! {
    #[repr(align(16))]
    pub struct Shape {
        /// The share of the pattern's variance that is round.
        pub quality: f32,
        /// The share that is the same on opposite sides of the centre, as that of an astigmatic bead is.
        pub symmetry: f32,
        /// The pixels that a flat pattern with the profile's variance and fourth moment would cover.
        pub area_px2: f32,
        /// The variance of other things in the window, such as neighbours, over that of the pattern.
        pub company: f32,
        /// The variance by which the outer rings are clearly not round, over that of the noise.
        pub unroundness: f32,
        /// By what share the noise's variance grows with a ring's mean, as shot noise does.
        pub noise_slope: f32,
        /// The variance of a pixel that the finest detail of the image shows, in the units of the rings. Unlike the
        /// variance within the rings, neither neighbours nor aberrations add to it.
        pub fine_variance: f32,
        /// The profile's typical slope over its typical contrast: a fringe's radians per pixel.
        pub fineness_per_px: f32,
        /// The squared error of the centre that the odd part, beyond noise, may cause.
        pub clutter_px2: f32,
        /// The variance of the even part that is not round, beyond noise and clutter, over that of the round part.
        pub elongation: f32,
        /// The error of the centre that the rings' disagreement about it suggests.
        pub lopsided_px: f32,
        pub unused: f32,
    }
}

crate::tracking::sums! {
    /// Sums over the trusted points of the window. The `signal` is the squared contrast of a ring's mean, and the
    /// `excess` is that of its even over its odd variance.
    struct Window {
        points, contrast, odd, even, odd_by_contrast, signal, signal_squared, signal_by_odd, signal_by_even,
        outer_points, outer_excess
    }

    /// Sums over all points that any fit may use.
    struct Surroundings { points, odd }

    /// Sums of the squared slopes on which the centre rests, each with its trust, and of what noise adds to them. `pull`
    /// has the square of the trust, and weighs the odd variance beyond noise.
    struct Slopes { steepness, noise, pull }
}

/// Describes the pattern of the last fit.
#[inline(always)]
pub(in crate::tracking) fn describe(team: impl Reduce, plan: &Plan, fine_variance: f32) -> Shape {
    let (details, levels) = (team.get(plan.arrays.fit_details, 0), Levels::current(team, plan));
    // Shot noise grows with the light. The fine variance is that at the ROI's mean, which is zero in the rings.
    let per_brightness = fast_recip((levels.mean * levels.scale()).max(1e-3));
    let ((window, surroundings), slopes) = team.total(
        plan.rings.window_rings,
        #[inline(always)]
        |index| {
            let ring = team.get(plan.arrays.rings, index);
            let note = team.get(plan.arrays.ring_notes, index);
            let contrast = ring.mean - details.level;
            let odd = ring.odd_variance;
            // The points of a ring differ a little in radius, which the even variance shows wherever there is a slope.
            let from_slope = 2.0 * note.slope * note.slope * plan.rings.radius_variance(team, index);
            let even = (ring.even_variance - from_slope).max(0.0);

            let trust = note.weight * window_weight(details.window_px, note.radius_px);
            let points = ring.points * trust;
            let signal = points * contrast * contrast;
            let outer_points =
                points * (1.0 - window_weight(OUTER_SHARE * details.window_px, note.radius_px));
            let window = Window {
                points,
                contrast: points * contrast,
                odd: points * odd,
                even: points * even,
                odd_by_contrast: points * contrast * odd,
                signal,
                signal_squared: signal * contrast * contrast,
                signal_by_odd: signal * odd,
                signal_by_even: signal * even,
                outer_points,
                outer_excess: outer_points * (even - odd - SLOPE_SLACK * from_slope),
            };

            let steepness = points * note.slope * note.slope;
            let noise = POINT_NOISE_SHARE * fine_variance * (1.0 + ring.mean * per_brightness).max(1.0);
            let slopes = Slopes {
                steepness,
                noise: points * note.slope_noise,
                pull: trust * steepness * (odd - noise),
            };

            let points = ring.points * window_weight(plan.rings.window_px, note.radius_px);
            ((window, Surroundings { points, odd: points * odd }), slopes)
        },
    );

    let squared_amplitude = details.amplitude * details.amplitude;
    let noise = details.pixel_variance * (1.0 / PIXEL_PER_POINT_VARIANCE);
    let (per_point, per_signal) = (fast_recip(window.points), fast_recip(window.signal + 1e-30));
    let per_odd = fast_recip(window.odd * per_point + NEGLIGIBLE_VARIANCE_SHARE * squared_amplitude + 1e-30);
    let per_whole =
        fast_recip(window.signal_squared + 0.5 * (window.signal_by_odd + window.signal_by_even) + 1e-30);
    let own_variance = window.signal + 0.5 * (window.even - window.odd).max(0.0);
    let other_variance = (surroundings.odd - NOISE_MARGIN * noise * surroundings.points).max(0.0);
    let unround_variance =
        window.outer_excess * fast_recip(window.outer_points + 1e-30) + 2.0 * details.lopsided_variance;
    let noise_by_contrast = window.odd_by_contrast - window.odd * window.contrast * per_point;
    let by_chance = ERRORS_PER_TOLERANCE * ROUNDNESS_SCATTER * fast_rsqrt(4.0 * window.points);

    // The errors are those of a least-squares fit whose residuals hold together over a part of a fringe.
    let steepness = (slopes.steepness - slopes.noise).max(0.25 * slopes.steepness) + 1e-30;
    let (per_steepness, squared_fineness) = (fast_recip(steepness), steepness * per_signal);
    let from_clutter = slopes.pull.max(0.0) * per_steepness * per_steepness;
    let from_lopsidedness = details.lopsided_variance * window.points * per_steepness;
    let clutter_px2 = CLUTTER_RADIANS * CLUTTER_RADIANS * from_clutter * fast_recip(squared_fineness);

    Shape {
        quality: window.signal_squared * per_whole,
        symmetry: 1.0 - window.signal_by_odd * per_whole,
        area_px2: 4.0 * window.signal * window.signal * fast_recip(window.signal_squared + 1e-30),
        company: other_variance * fast_recip(own_variance + 1e-30),
        unroundness: (unround_variance * per_odd
            - OUTER_ROUNDNESS_MARGIN * fast_rsqrt(4.0 * window.outer_points))
        .max(0.0),
        noise_slope: noise_by_contrast * per_signal * per_odd,
        fine_variance,
        fineness_per_px: fast_sqrt(squared_fineness),
        clutter_px2,
        elongation: ((window.even - (1.0 + by_chance) * window.odd) * per_signal).max(0.0),
        lopsided_px: LOPSIDED_PER_PX * from_lopsidedness * fast_recip(squared_fineness),
        unused: 0.0,
    }
}
