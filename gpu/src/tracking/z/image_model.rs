//! A bead's image at any z, as the backends read it.
//!
//! The model is a cubic B-spline along z whose coefficients are images, one for each *knot*. They lie on the grid of
//! points that the [`Interpolator`](crate::tracking::rings::Interpolator) gives about the bead, with one more point on each
//! side. So the frame is interpolated onto the model, and the model itself never is.

use crate::tracking::{Array, Team};

/// The knots that one z draws on.
pub const SPAN: usize = 4;
/// The images hold 16-bit levels, of which this one stands for zero.
pub const IMAGE_ZERO: u16 = 1 << 15;

/// The models of all beads.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct ImageModels {
    /// For each bead of the Z table. Empty if none has a model.
    pub beads: Array<BeadModel>,
    pub knots: Array<Knot>,
}

/// The rows of a knot's image, for a grid with this many points along each side of a quadrant.
#[inline(always)]
pub const fn image_rows(radius_px: u32) -> u32 {
    2 * radius_px + 2
}

/// The values in such a row, which is padded so that six can be read from every fourth.
#[inline(always)]
pub const fn image_pitch(radius_px: u32) -> u32 {
    (2 * radius_px).next_multiple_of(4) + 4
}

crate::tracking::plain_data! {
    #[repr(align(16))]
    pub struct BeadModel {
        /// How far from the centre the stack showed the bead: left, right, up and down.
        pub reach_px: [f32; 4],
        /// The place of the bead's first knot among all knots, and of its image among all images.
        pub first_knot: u32,
        /// The pieces of the spline, which has three more knots than that. Zero if the bead has no model.
        pub pieces: u32,
        /// Where the first piece begins among the planes of the radial table.
        pub first_plane: f32,
        pub pieces_per_plane: f32,
    }

    /// What else changes along z, as coefficients of the same spline.
    #[repr(align(16))]
    pub struct Knot {
        /// From the bead to the centre of its image.
        pub shift_px: [f32; 2],
        /// Along x and y: the image's true slope over the difference quotient of two neighbours.
        pub slope_ratio: [f32; 2],
        /// By what share the noise's variance grows with a unit of the model.
        pub noise_slope: f32,
        /// The share of a plane's variance that the model of the other planes misses.
        pub own_mismatch: f32,
        /// What 1 in the knot's own image stands for. The model has zero mean and unit variance.
        pub image_scale: f32,
        /// The image's deviation over its mean, as the camera showed it. Zero in tables of version 2.
        pub relative_contrast: f32,
    }
}

/// One place on a spline.
#[derive(Clone, Copy)]
pub struct SplinePlace {
    /// The first of the knots that count.
    pub first: u32,
    pub weights: [f32; SPAN],
    /// The weights of the derivative by the piece.
    pub slopes: [f32; SPAN],
}

impl SplinePlace {
    /// `place` counts pieces. Beyond the ends, the outer pieces go on.
    #[inline(always)]
    pub fn new(place: f32, pieces: u32) -> Self {
        let first = (place as u32).min(pieces - 1);
        let t = place - first as f32;
        let u = 1.0 - t;
        let inner = |t: f32| 2.0 / 3.0 + t * t * (0.5 * t - 1.0);
        let inner_slope = |t: f32| t * (1.5 * t - 2.0);
        Self {
            first,
            weights: [u * u * u * (1.0 / 6.0), inner(t), inner(u), t * t * t * (1.0 / 6.0)],
            slopes: [-0.5 * u * u, inner_slope(t), -inner_slope(u), 0.5 * t * t],
        }
    }
}

impl BeadModel {
    /// The place of a fractional plane among all knots, with slopes by the plane.
    #[inline(always)]
    pub fn place_of(&self, plane: f32) -> SplinePlace {
        let place = SplinePlace::new((plane - self.first_plane) * self.pieces_per_plane, self.pieces);
        SplinePlace {
            first: self.first_knot + place.first,
            slopes: place.slopes.map(|slope| slope * self.pieces_per_plane),
            ..place
        }
    }
}

impl ImageModels {
    #[inline(always)]
    pub fn has_model(&self, team: impl Team, bead_index: u32) -> bool {
        bead_index < self.beads.count() && team.constant(self.beads, bead_index).pieces > 0
    }

    /// The sum of the knots from `first` on, by `weights`.
    #[inline(always)]
    pub fn blend(&self, team: impl Team, first: u32, weights: [f32; SPAN]) -> Knot {
        let mut sums = [0.0f32; 8];
        crate::unrolled!(k in [0, 1, 2, 3] {
            let knot: [f32; 8] = bytemuck::cast(team.constant(self.knots, first + k as u32));
            sums = crate::tracking::team::add(sums, knot.map(|value| value * weights[k]));
        });
        bytemuck::cast(sums)
    }
}
