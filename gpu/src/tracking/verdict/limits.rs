//! Every constant that decides a status. The tolerances themselves are settings.
//!
//! The factors on the errors were fitted to the first seeds of tests/tracking/sweep.rs and to real beads, as the least that
//! catch the wrong rows there. docs/accuracy.md has the figures for the seeds that were held back.

/// A row is flagged if its tolerance is less than so many errors. Normal noise exceeds that once in 16,000 times.
pub const ERRORS_PER_TOLERANCE: f32 = 4.0;

/// A pattern's variance is at least this multiple of what noise gives. The best of a ROI's places reaches 5 by chance.
pub const LEAST_SIGNIFICANCE: f32 = 8.0;
/// The share of a pattern that is the same on opposite sides of its centre. About any point of a texture it is a half.
pub const LEAST_SYMMETRY: f32 = 0.5;
/// With a larger error from noise the iteration wanders, and the centre at which it ends means nothing.
pub const LOST_ERROR_PX: f32 = 0.3;
/// A defect has an area near 4, the least that the rings can show. One that lies on a bead has a little more.
pub const TINY_AREA_PX2: f32 = 5.6;

/// The share of a ROI's pixels that may be saturated, which lets a few hot pixels pass.
pub const SATURATED_SHARE: f32 = 0.005;
/// Pixels are clipped if the highest value is this many times as common as those just below. Unclipped, it is rarer.
pub const PILE_UP_RATIO: f32 = 2.0;

/// Neighbours and dust do not average out from pixel to pixel, but only from one of the pattern's fringes to the next. This is
/// the length over which they hold together, in radians of a fringe.
pub const CLUTTER_RADIANS: f32 = 1.5;
/// Without a table clutter cannot be told from the bead's own aberrations, which do no harm. So only this share of its error
/// counts, unless a neighbour is in view. Aberrations show in wide patterns, so a compact one gets more: all at the area below.
pub const UNVOUCHED_SHARE: f32 = 0.3;
pub const COMPACT_AREA_PX2: f32 = 80.0;
/// Nor does elongation count up to this. Real beads in the corner of a field reach 0.25; the point between two has more.
pub const UNVOUCHED_ELONGATION: f32 = 0.3;
/// The error over the square of the distance by which the rings disagree about the centre. Coma makes them disagree by up to
/// two pixels, and does no harm; a glow beneath a spot makes it more.
pub const LOPSIDED_PER_PX: f32 = 0.0105;
/// The error, in radians of a fringe, of a bead whose new elongated part is as strong as its round one. Two beads that
/// have merged leave no other trace.
pub const ELONGATION_RADIANS: f32 = 0.25;
/// Something else with this many times the contrast may be the bead, and the pattern a speck or a glow.
pub const RIVAL_RATIO: f32 = 2.0;
/// Corners are flat, and a core is even, within this share of the contrast. A lab's background has up to 5% of texture.
pub const TEXTURE_SHARE: f32 = 0.05;
/// A bead may be this many times as cluttered or elongated as in its table, since that changes as it moves.
pub const OWN_MARGIN: f32 = 2.0;

/// The error of z as a share of the move that leaving out the smooth part of the profile causes. Glows and vignetting lie in
/// that part, and the noise of the move is as large as that of z.
pub const SMOOTH_SHARE: f32 = 0.375;
/// The factor on the error of z that the rings' residuals would give if they were independent. About eight go together.
pub const RING_RESIDUAL_FACTOR: f32 = 2.8;
/// The error of z, in radians of the profile, for each share by which the contrast is more than any lamp explains. Far from
/// the focus a larger bead has the profile of a nearer one, and only its contrast tells.
pub const CONTRAST_RADIANS: f32 = 0.22;
/// The error of z, in radians of the profile, that goes with a new elongated part as strong as the round one, where blur looks
/// just like defocus. For a fluorescent spot it nearly does, and for a hologram hardly.
pub const BLUR_SHARE: f32 = 0.5;
/// A parabola through three planes can miss the floor of a trough by this share of its bend.
pub const PARABOLA_SLACK: f32 = 0.06;
/// The share of the radial profile's errors, and of its disagreement with them, that a good fit of the images keeps.
pub const IMAGE_SHARE: f32 = 0.5;
/// For the preset qtrk: a table that leaves this share of a profile's variance is not this bead's.
pub const FOREIGN_MISMATCH: f32 = 0.05;
