//! One step of Quadrant Interpolation, as beadvox does it by default.
//!
//! The four quadrants about the current centre are interpolated onto one grid, folded onto each other, and
//! summed in rings. At the true centre opposite halves are equal, whatever the bead looks like. Off it, their
//! difference is the offset times the slope of the radial profile, and a least-squares fit gives the step.
//! Uneven light adds differences of two other shapes, which the same fit takes out.
//!
//! What is the same on opposite sides of the centre is *even*, and the rest is *odd*. Astigmatism is even and does
//! not move the centre. Noise, dust and neighbours are half even and half odd, so the odd part measures them.

use core::mem::offset_of;

use crate::math::{fast_recip, floor};
use crate::tracking::{Array, Team};

/// Pixels that one interpolated value draws on, along each axis.
pub const TAPS: usize = 8;
/// See [`RingGrid::points`].
pub const SPARE_POINTS: usize = 4;
/// The share of a white noise's variance that an interpolated point keeps.
pub(in crate::tracking) const POINT_NOISE_SHARE: f32 = 0.33;
/// Rings that the slope at one ring draws on.
pub const SLOPE_RINGS: usize = 5;

/// The rings of a quadrant whose points lie at (i + ½, j + ½) from the centre.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct RingGrid {
    /// Points along each side of a quadrant.
    pub radius_px: u32,
    /// The radius of the window in which the centre is fitted. It moves with the bead, and the ROI's edge does not
    /// cut it until the bead is a sixteenth of the ROI off the middle.
    pub window_px: f32,
    /// The rings that begin within that window.
    pub window_rings: u32,
    pub shapes: Array<RingShape>,
    /// The points of each ring in turn, as `i | j << 8`, and then [`SPARE_POINTS`] that may be fetched but are not used.
    pub points: Array<u16>,
}

impl RingGrid {
    /// One word of a ring's shape, which is cheaper to load than the whole.
    #[inline(always)]
    fn word(&self, team: impl Team, ring: u32, offset_bytes: usize) -> u32 {
        team.constant(
            self.shapes.cast(),
            ring * (size_of::<RingShape>() / 4) as u32 + offset_bytes as u32 / 4,
        )
    }

    /// The points of a ring that nothing cuts.
    #[inline(always)]
    pub fn whole_points(&self, team: impl Team, ring: u32) -> f32 {
        self.word(team, ring, offset_of!(RingShape, points)) as f32
    }

    #[inline(always)]
    pub fn radius_variance(&self, team: impl Team, ring: u32) -> f32 {
        f32::from_bits(self.word(team, ring, offset_of!(RingShape, radius_variance)))
    }
}

crate::tracking::plain_data! {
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

    /// One ring of the folded quadrants, in pixel values less the ROI's mean and times `Levels::scale`.
    #[repr(align(16))]
    pub struct Ring {
        pub mean: f32,
        /// The variance of a point, were all of it like the odd part that no offset explains.
        pub odd_variance: f32,
        /// The right half less the left, weighted by the cosine; likewise the lower half less the upper.
        pub imbalance: [f32; 2],
        /// The sums of the squared cosine and sine.
        pub leverage: [f32; 2],
        /// How many of the ring's points have all four mirror images in the ROI.
        pub points: f32,
        /// The variance of a point, were all of it like the even part.
        pub even_variance: f32,
    }

    /// What the fit has found out about a ring.
    #[repr(align(16))]
    pub struct RingNote {
        /// Of the radial profile.
        pub slope: f32,
        pub radius_px: f32,
        /// From 0 to 1: how far the ring is trusted, wherever the window ends.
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

/// The weight of a ring in a window, which fades over its last pixel.
#[inline(always)]
pub(in crate::tracking) fn window_weight(window_px: f32, radius_px: f32) -> f32 {
    (window_px - radius_px).clamp(0.0, 1.0)
}

crate::tracking::plain_data! {
    /// Sums over the points (x, y) of a ring, each weighted by its fade. The four mirror images of a point are two
    /// pairs of opposite values.
    pub struct RingSums {
        /// Of the four values.
        pub value: f32,
        /// Of the values times their x, and times their y.
        pub x_moment: f32,
        pub y_moment: f32,
        /// Of the squared difference of each pair.
        pub odd_squares: f32,
        /// Of the squared sum of each pair.
        pub even_squares: f32,
        /// Of 1, x² and y².
        pub points: f32,
        pub xx: f32,
        pub yy: f32,
    }
}

impl Ring {
    #[inline(always)]
    pub fn from_sums(shape: &RingShape, sums: &RingSums) -> Self {
        let per_radius = shape.inverse_radius;
        let mean = 0.25 * sums.value * fast_recip(sums.points.max(1e-6));
        let imbalance = [0.25 * sums.x_moment * per_radius, 0.25 * sums.y_moment * per_radius];
        let leverage = [sums.xx * per_radius * per_radius, sums.yy * per_radius * per_radius];
        let explained =
            |axis: usize| imbalance[axis] * imbalance[axis] * fast_recip(leverage[axis].max(1e-6));
        // Each part has two values for a point. The imbalances use up two odd ones, and the mean an even one.
        let odd = 0.5 * sums.odd_squares - 4.0 * (explained(0) + explained(1));
        let even = 0.5 * sums.even_squares - mean * sums.value;
        Self {
            mean,
            odd_variance: odd.max(0.0) * fast_recip((2.0 * sums.points - 2.0).max(1.0)),
            even_variance: even.max(0.0) * fast_recip((2.0 * sums.points - 1.0).max(1.0)),
            imbalance,
            leverage,
            points: sums.points,
        }
    }
}
