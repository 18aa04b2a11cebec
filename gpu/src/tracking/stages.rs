//! What a backend must provide: the loops over the pixels of a ROI.

use bytemuck::Pod;

use super::classic::Rays;
use super::gaussian::Spot;
use super::mismatch::Measure;
use super::{Levels, Point, Reduce, Team};

/// One bead's Z table: a row for each ring and then the [`note`](super::depth::note)s, with a value for each plane.
pub trait ZRows: Copy {
    fn value(self, row: u32, plane: u32) -> f32;
}

/// The loops over a loaded ROI, which each backend tunes. They read and write the plan's arrays, and what
/// one has written is visible to every thread when it returns.
pub trait Stages {
    /// Every thread that works on the ROI.
    type All: Team;
    /// The threads that do work too small to spread.
    type Lead: Reduce;

    type Rows: ZRows;

    fn all(&self) -> Self::All;
    /// The bead must have a table.
    fn z_rows(&self, bead_index: u32) -> Self::Rows;
    /// Runs `work` on the lead threads, and gives every thread its result, of at most 32 bytes. Two such
    /// results need another stage between them, so that a slow thread has read the first.
    fn lead<V: Pod>(&mut self, work: impl FnOnce(Self::Lead) -> V) -> V;

    fn pixel(&self, x: u32, y: u32) -> f32;
    /// Sets a pixel, and its copies beyond the edge. Each thread may set another, so this does not wait.
    fn set_pixel(&mut self, x: u32, y: u32, value: f32);
    /// The mean and the extremes of the pixels as they now are.
    fn measure_levels(&mut self) -> Levels;

    /// The sum of the squared differences from `mean`.
    fn sum_squares(&mut self, mean: f32) -> f32;
    /// The sums of `w`, `w * x` and `w * y`, where `w = max(0, |pixel - mean| - threshold)`.
    fn sum_mass(&mut self, mean: f32, threshold: f32) -> [f32; 3];
    /// The sum of the absolute second difference in x of the second difference in y, over the inner pixels of the
    /// plan's roughness rows.
    fn sum_roughness(&mut self) -> f32;
    /// The column and row with the highest score in a grid of so many columns and rows. Of equal ones, the first.
    fn best_place(&mut self, size: [u32; 2], score: impl Fn(&Self, u32, u32) -> f32) -> [u32; 2];
    /// Fills `cells` and `orientations` from the Sobel gradients of the inner pixels, times `scale`.
    fn sum_gradients(&mut self, scale: f32);
    /// Fills `votes` from `orientations`.
    fn count_votes(&mut self);
    /// Interpolates the ROI onto a grid about `centre`, which lies in it.
    fn shift_to(&mut self, centre: Point, levels: &Levels);
    /// Fills `rings` from the quadrants about `centre`, to which the ROI has been shifted.
    fn fold_quadrants(&mut self, centre: Point);
    /// Fills `z_mismatches` from `z_profile` and the bead's table.
    fn compare_planes(&mut self, bead_index: u32, measure: Measure);
    /// Fills `products` from the ROI, which has been shifted to the centre of `probe`, and the image model there.
    fn sum_image_products(&mut self);

    /// Fills `samples` with qtrk's four quadrant profiles, not yet windowed.
    fn sample_quadrants(&mut self, centre: Point, iteration: u32, fallback: f32);
    /// Fills part of `samples`.
    fn mean_along_rays(&mut self, rays: &Rays);
    /// Fills `correlations` from the two profiles, given by axis and index.
    fn correlate_with_mirror(&mut self, profile: impl Fn(Self::All, u32, u32) -> f32);
    /// The sums of [`Spot::pixel_terms`], from `gaussian_axes`.
    fn sum_gaussian_terms(&mut self, spot: &Spot) -> [f32; 8];
}
