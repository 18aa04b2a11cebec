//! What the rings say about the pattern at their centre: how round it is, and whether it looks like a bead.

use super::fit::PIXEL_PER_POINT_VARIANCE;
use super::rings::window_weight;
use super::{Plan, Reduce, reason};
use crate::math::{fast_recip, fast_rsqrt};

/// A defect has an area near 4, the least that the rings can show. One that lies on a bead has more.
const TINY_AREA_PX2: f32 = 5.6;
/// The core reaches to this share of the radius at which the slopes lie.
const CORE_SHARE: f32 = 0.7;
/// The outer rings, which tell what those that the ROI cuts are like, lie beyond this share of the window.
const OUTER_SHARE: f32 = 0.7;
/// What a slope adds to the even variance is known only to this share.
const SLOPE_SLACK: f32 = 0.2;
/// A core with a larger odd share may be the edge of something else, whose centre lies elsewhere.
const MOST_CORE_ASYMMETRY: f32 = 0.25;
/// A rim has its slopes beyond this share of the window.
const RIM_RADIUS_SHARE: f32 = 0.5;
/// A Gaussian hump has this compactness when its deviation is half the window's radius.
const LEAST_COMPACTNESS: f32 = 0.3;
/// A pattern with a larger even part beside its round one may be two beads. If its core is flat, as where two
/// patterns cancel, the second limit holds.
const MOST_ELONGATION: f32 = 0.15;
const MOST_ELONGATION_OF_FLAT_CORE: f32 = 0.05;
const FLAT_CORE_SHARE: f32 = 0.13;
/// Inside a mask, a bead off its middle makes the pattern at least this lopsided.
const LOPSIDED_SHARE: f32 = 0.002;
/// Shot noise varies from ring to ring, so only what exceeds this multiple of its mean is something else.
const NOISE_MARGIN: f32 = 1.3;
/// The ratio of the even to the odd variance scatters by 4 over the root of the number of pixels.
const ROUNDNESS_MARGIN: f32 = 15.0;
/// The outer rings need a wider one, since distrusting them costs z a good part of its precision.
const OUTER_ROUNDNESS_MARGIN: f32 = 20.0;
/// Variances below this share of the squared amplitude come from the grid of points, and say nothing.
const NEGLIGIBLE_VARIANCE_SHARE: f32 = 1e-5;

super::plain_data! {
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
        /// Nonzero if the pattern is mostly a rim, or more lopsided than a step and uneven light explain.
        pub may_be_mask: u32,
        /// The [`reason`]s to think that this is no bead.
        pub reasons: u32,
    }
}

super::sums! {
    /// Sums over the trusted points of the window. The `signal` is the squared contrast of a ring's mean, and the
    /// `excess` is that of its even over its odd variance.
    struct Window {
        points, contrast, odd, even, odd_by_contrast, signal, signal_squared, signal_by_odd, signal_by_even,
        outer_points, outer_excess
    }

    /// Sums over all points that any fit may use.
    struct Surroundings { points, odd }

    /// Sums over the core, in which every ring has about the same say.
    struct Core { points, contrast, signal, odd, even, ramp_ramp, ramp_x, ramp_y }
}

/// Describes the pattern of the last fit.
#[inline(always)]
pub(super) fn describe(team: impl Reduce, plan: &Plan) -> Shape {
    let details = team.get(plan.arrays.fit_details, 0);
    let core_radius_px = CORE_SHARE * details.slope_radius_px;
    let ((window, surroundings), core) = team.total(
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

            let points = ring.points * note.weight * window_weight(details.window_px, note.radius_px);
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

            let points = ring.points * window_weight(plan.rings.window_px, note.radius_px);
            let surroundings = Surroundings { points, odd: points * odd };

            let say = window_weight(core_radius_px, note.radius_px) * fast_recip(note.radius_px + 2.0);
            let points = say * ring.points;
            let [right, down] = ring.imbalance;
            let lopsided = 2.0 * (right * right + down * down) * fast_recip(ring.points.max(1e-3));
            let core = Core {
                points,
                contrast: points * contrast,
                signal: points * contrast * contrast,
                odd: 0.5 * points * odd + say * lopsided,
                even: 0.5 * points * even,
                ramp_ramp: 0.5 * points * note.radius_px * note.radius_px,
                ramp_x: say * right * note.radius_px,
                ramp_y: say * down * note.radius_px,
            };
            ((window, surroundings), core)
        },
    );

    let squared_amplitude = details.amplitude * details.amplitude;
    let noise = details.pixel_variance * (1.0 / PIXEL_PER_POINT_VARIANCE);
    let per_point = fast_recip(window.points);
    let per_odd = fast_recip(window.odd * per_point + NEGLIGIBLE_VARIANCE_SHARE * squared_amplitude + 1e-30);
    let per_whole =
        fast_recip(window.signal_squared + 0.5 * (window.signal_by_odd + window.signal_by_even) + 1e-30);
    let area_px2 = 4.0 * window.signal * window.signal * fast_recip(window.signal_squared + 1e-30);
    let own_variance = window.signal + 0.5 * (window.even - window.odd).max(0.0);
    let other_variance = (surroundings.odd - NOISE_MARGIN * noise * surroundings.points).max(0.0);
    let unround_variance =
        window.outer_excess * fast_recip(window.outer_points + 1e-30) + 2.0 * details.lopsided_variance;
    let noise_by_contrast = window.odd_by_contrast - window.odd * window.contrast * per_point;

    let core_round = core.signal - core.contrast * core.contrast * fast_recip(core.points + 1e-30);
    let core_ramp =
        (core.ramp_x * core.ramp_x + core.ramp_y * core.ramp_y) * fast_recip(core.ramp_ramp + 1e-30);
    let core_odd = core.odd - core_ramp;
    let core_asymmetry =
        (core_odd - 2.0 * noise * core.points) * fast_recip(core_round + core.even + core_odd + 1e-30);
    let core_share = (core_round + core.even) * fast_recip(squared_amplitude * core.points);
    let is_rim = details.slope_radius_px > RIM_RADIUS_SHARE * plan.rings.window_px;
    let by_chance = ROUNDNESS_MARGIN * fast_rsqrt(4.0 * window.points);
    let elongation = (window.even - (1.0 + by_chance) * window.odd) * fast_recip(window.signal + 1e-30);
    let most_elongation =
        if core_share < FLAT_CORE_SHARE { MOST_ELONGATION_OF_FLAT_CORE } else { MOST_ELONGATION };

    Shape {
        quality: window.signal_squared * per_whole,
        symmetry: 1.0 - window.signal_by_odd * per_whole,
        area_px2,
        company: other_variance * fast_recip(own_variance + 1e-30),
        unroundness: (unround_variance * per_odd
            - OUTER_ROUNDNESS_MARGIN * fast_rsqrt(4.0 * window.outer_points))
        .max(0.0),
        noise_slope: noise_by_contrast * fast_recip(window.signal + 1e-30) * per_odd,
        may_be_mask: (is_rim || details.lopsided_variance > LOPSIDED_SHARE * window.signal * per_point)
            .into(),
        reasons: reason::when(area_px2 < TINY_AREA_PX2, reason::TINY)
            | reason::when(elongation > most_elongation, reason::NOT_ROUND)
            | reason::when(core_asymmetry > MOST_CORE_ASYMMETRY, reason::LOPSIDED)
            | reason::when(details.compactness < LEAST_COMPACTNESS, reason::NOT_A_BEAD),
    }
}
