//! One step of Quadrant Interpolation, as beadvox does it by default.
//!
//! The four quadrants about the current centre are interpolated onto one grid, folded onto each other, and
//! summed in rings. At the true centre opposite halves are equal, whatever the bead looks like. Off it, their
//! difference is the offset times the slope of the radial profile, and a least-squares fit gives the step.
//! Uneven light adds differences of two other shapes, which the same fit takes out.

use super::Array;
use crate::math::{fast_recip, floor};

/// Pixels that one interpolated value draws on, along each axis.
pub const TAPS: usize = 8;
/// Rings that the slope at one ring draws on.
pub const SLOPE_RINGS: usize = 5;

/// The rings of a quadrant whose points lie at (i + ½, j + ½) from the centre.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct RingGrid {
    /// Points along each side of a quadrant.
    pub radius_px: u32,
    pub shapes: Array<RingShape>,
    /// The points of each ring in turn, as `i | j << 16`.
    pub points: Array<u32>,
}

super::plain_data! {
    #[repr(align(16))]
    pub struct RingShape {
        pub first_point: u32,
        pub points: u32,
        /// The mean distance of the points.
        pub radius_px: f32,
        /// The variance of their distances.
        pub radius_variance: f32,
        /// The slope is the sum of these weights times the means of the rings from `first_neighbour` on.
        pub slope_weights: [f32; SLOPE_RINGS],
        pub first_neighbour: u32,
        /// The slope's variance for pixels of unit variance.
        pub slope_noise: f32,
        pub inverse_radius: f32,
    }

    /// One ring of the folded quadrants, in pixel values less the ROI's mean and times [`Levels::scale`].
    #[repr(align(16))]
    pub struct Ring {
        pub mean: f32,
        /// What neither the mean nor an offset explains.
        pub variance: f32,
        /// The right half less the left, weighted by the cosine; likewise the lower half less the upper.
        pub imbalance: [f32; 2],
        /// The sums of the squared cosine and sine.
        pub leverage: [f32; 2],
        /// How many of the ring's points have all four mirror images in the ROI.
        pub points: f32,
        pub radius_px: f32,
    }

    /// What the fit has found out about a ring.
    #[repr(align(16))]
    pub struct RingNote {
        /// Of the radial profile.
        pub slope: f32,
        /// Of one value, from noise and clutter.
        pub variance: f32,
        /// From 0 to 1.
        pub weight: f32,
        /// The variance of the slope.
        pub slope_noise: f32,
    }
}

/// Interpolates along one axis at points that all lie the same fraction past a pixel.
#[derive(Clone, Copy)]
pub struct Interpolator {
    /// The first pixel that the first point draws on. It may lie outside the ROI.
    pub first_pixel: i32,
    pub weights: [f32; TAPS],
}

impl Interpolator {
    /// For the `2 * radius_px` points about `centre`.
    ///
    /// The kernel is a quintic B-spline, which shifts every frequency alike and so does not lock onto pixels,
    /// sharpened to undo its blur. It damps the highest frequencies, where a camera's images are aliased.
    #[inline(always)]
    pub fn new(centre: f32, radius_px: u32) -> Self {
        let whole = floor(centre + 0.5);
        let after = centre + 0.5 - whole;
        let spline_half = |t: f32| {
            let fifth = t * t * t * t * t;
            let middle = 1.0 + t * (5.0 + t * (10.0 + t * (10.0 + t * (5.0 - 5.0 * t))));
            [fifth, middle, 26.0 + t * (50.0 + t * (20.0 + t * (-20.0 + t * (-20.0 + 10.0 * t))))]
        };
        let ([a, b, c], [f, e, d]) = (spline_half(1.0 - after), spline_half(after));
        let sharpen = |before: f32, own: f32, next: f32| (6.0 * own - before - next) * (1.0 / 480.0);
        Self {
            first_pixel: whole as i32 - radius_px as i32 - 3,
            weights: [
                sharpen(0.0, 0.0, a),
                sharpen(0.0, a, b),
                sharpen(a, b, c),
                sharpen(b, c, d),
                sharpen(c, d, e),
                sharpen(d, e, f),
                sharpen(e, f, 0.0),
                sharpen(f, 0.0, 0.0),
            ],
        }
    }
}

/// The weight of a point `offset_px` from the centre, with `room_px` to the nearest edge. It fades to zero,
/// so that the result moves smoothly with the centre.
#[inline(always)]
pub fn edge_fade(room_px: f32, offset_px: f32) -> f32 {
    (room_px - offset_px).clamp(0.0, 1.0)
}

impl Ring {
    /// From sums over the ring's points (x, y), each weighted by its fade. `values` sums, over the four mirror
    /// images, the value, the value times x, the value times y and its square; `geometry` sums 1, x² and y².
    #[inline(always)]
    pub fn from_sums(shape: &RingShape, values: [f32; 4], geometry: [f32; 3]) -> Self {
        let (per_point, per_radius) = (fast_recip(geometry[0].max(1e-6)), shape.inverse_radius);
        let mean = 0.25 * values[0] * per_point;
        let imbalance = [0.25 * values[1] * per_radius, 0.25 * values[2] * per_radius];
        let leverage = [geometry[1] * per_radius * per_radius, geometry[2] * per_radius * per_radius];
        let explained =
            |axis: usize| imbalance[axis] * imbalance[axis] * fast_recip(leverage[axis].max(1e-6));
        let variance = (0.25 * values[3] - explained(0) - explained(1)) * per_point - mean * mean;
        Self { mean, variance, imbalance, leverage, points: geometry[0], radius_px: shape.radius_px }
    }
}
