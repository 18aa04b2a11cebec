//! From a loaded ROI to its measurement: the order of the stages, the iteration, and the verdict.

use bytemuck::Pod;

use super::classic::{self, Rays};
use super::gaussian::{self, Spot};
use super::rings::{self, Fit};
use super::{Levels, Measurement, Method, Plan, Point, Reduce, Team, defects, depth, start, status};
use crate::math::{fast_recip, fast_sqrt};

/// The iteration stops when it expects the next step to be shorter than this.
const TOLERANCE_PX: f32 = 5e-4;
/// The least share of a step that the next one is expected to have.
const BEST_CONTRACTION: f32 = 0.05;
const MAX_STEP_PX: f32 = 1.0;
/// Nearer to the edge than this, too few rings are left.
const LEAST_ROOM_PX: f32 = 2.5;

/// Below any of these three there is no bead to speak of.
const LOST_SIGNIFICANCE: f32 = 8.0;
const LOST_QUALITY: f32 = 0.5;
const LOST_ERROR_PX: f32 = 0.3;
/// Below these the position may be off by a good part of a pixel.
const POOR_QUALITY: f32 = 0.8;
const POOR_ERROR_PX: f32 = 0.11;
/// Clutter does not average out as noise does. It is suspected from this error on, and this much more variance
/// than the finest detail of the image shows.
const CLUTTERED_ERROR_PX: f32 = 0.045;
const CLUTTERED_VARIANCE_RATIO: f32 = 3.0;
/// A bead's amplitude is about a third of its ROI's range. Below this share, something else sets the range.
const DWARFED_AMPLITUDE: f32 = 0.15;
/// A defect has an area near 4, the least that the rings can show. One that lies on a bead has more.
const POOR_AREA_PX2: f32 = 5.6;
const DOUBTFUL_AREA_PX2: f32 = 40.0;
/// A method with a fixed number of iterations has not converged if it ends this far from the bead.
const FAR_FROM_BEAD_PX: f32 = 0.25;
/// The share of a ROI's pixels that may be saturated, which lets a few hot pixels pass.
const SATURATED_SHARE: f32 = 0.005;

/// The loops over a loaded ROI, which each backend tunes. They read and write the plan's arrays, and what
/// one has written is visible to every thread when it returns.
pub trait Stages {
    /// Every thread that works on the ROI.
    type All: Team;
    /// The threads that do work too small to spread.
    type Lead: Reduce;

    fn all(&self) -> Self::All;
    /// Runs `work` on the lead threads, and gives every thread its result, of at most 32 bytes.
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
    /// The sum over the inner pixels of the absolute second difference in x of the second difference in y.
    fn sum_roughness(&mut self) -> f32;
    /// Fills `cells` and `orientations` from the Sobel gradients of the inner pixels, times `scale`.
    fn sum_gradients(&mut self, scale: f32);
    /// Fills `votes` from `orientations`.
    fn count_votes(&mut self);
    /// Fills `rings` from the quadrants about `centre`, which lies in the ROI.
    fn fold_quadrants(&mut self, centre: Point, levels: &Levels);
    /// Fills `z_mismatches` from `z_profile` and the bead's table.
    fn compare_planes(&mut self, bead_index: u32, classic: bool);

    /// Fills `samples` with qtrk's four quadrant profiles, not yet windowed.
    fn sample_quadrants(&mut self, centre: Point, iteration: u32, fallback: f32);
    /// Fills part of `samples`.
    fn mean_along_rays(&mut self, rays: &Rays);
    /// Fills `correlations` from the two profiles, given by axis and index.
    fn correlate_with_mirror(&mut self, profile: impl Fn(Self::All, u32, u32) -> f32);
    /// The sums of [`Spot::pixel_terms`], from `gaussian_axes`.
    fn sum_gaussian_terms(&mut self, spot: &Spot) -> [f32; 8];
}

/// `value`, kept within `most` of zero. NaN stays NaN.
#[inline(always)]
pub(super) fn limit(value: f32, most: f32) -> f32 {
    let value = if value > most { most } else { value };
    if value < -most { -most } else { value }
}

#[inline(always)]
fn length([x, y]: Point) -> f32 {
    fast_sqrt(x * x + y * y)
}

/// Measures the loaded ROI. `DEFAULT_QI` promises the default method and preset, and leaves the rest out.
#[inline(always)]
pub fn locate<const DEFAULT_QI: bool>(stages: &mut impl Stages, plan: &Plan, levels: &Levels) -> Measurement {
    if !levels.mean.is_finite() {
        return Measurement::failed(status::INVALID_PIXELS);
    }
    let start = search::<DEFAULT_QI>(stages, plan, levels);
    let mut pattern = examine::<DEFAULT_QI>(stages, plan, levels, start);
    let mut levels = stages.all().get(plan.arrays.levels, 0);
    // Looking for defects takes a pass over the pixels, so only a doubtful pattern pays for it. This is no loop,
    // because the compiler would work out so much before one that the GPU's registers run out.
    if (DEFAULT_QI || !plan.is_classic())
        && pattern.is_doubtful()
        && let Some(mended) = defects::mend(stages, plan, levels)
    {
        let start = search::<DEFAULT_QI>(stages, plan, &mended);
        (levels, pattern) = (mended, examine::<DEFAULT_QI>(stages, plan, &mended, start));
    }
    judge::<DEFAULT_QI>(stages, plan, &levels, &pattern)
}

/// The result of the plan's method, or for the default QI its start.
#[inline(always)]
fn search<const DEFAULT_QI: bool>(stages: &mut impl Stages, plan: &Plan, levels: &Levels) -> Point {
    let classic = !DEFAULT_QI && plan.is_classic();
    let mut centre = match classic || (!DEFAULT_QI && plan.method == Method::CentreOfMass) {
        true => centre_of_mass(stages, plan, levels),
        false => gradient_start(stages, plan, levels),
    };
    if DEFAULT_QI {
        return centre;
    }
    match plan.method {
        Method::Qi if classic => {
            for iteration in 0..plan.iterations {
                centre = classic::qi_iteration(stages, plan, levels, centre, iteration);
            }
        }
        Method::CrossCorrelation if plan.profile_length > 0 => {
            for _ in 0..plan.iterations {
                centre = classic::cross_correlation_iteration(stages, plan, levels, centre);
            }
        }
        Method::Gaussian => centre = gaussian::fit(stages, plan, levels, centre),
        _ => {}
    }
    centre
}

#[inline(always)]
pub fn centre_of_mass(stages: &mut impl Stages, plan: &Plan, levels: &Levels) -> Point {
    let threshold = match plan.com_background > 0.0 {
        true => {
            plan.com_background
                * fast_sqrt(stages.sum_squares(levels.mean) / (plan.width * plan.height) as f32)
        }
        false => 0.0,
    };
    let [mass, x, y] = stages.sum_mass(levels.mean, threshold);
    if mass > 0.0 { [x / mass, y / mass] } else { [(plan.width / 2) as f32, (plan.height / 2) as f32] }
}

#[inline(always)]
fn gradient_start(stages: &mut impl Stages, plan: &Plan, levels: &Levels) -> Point {
    stages.sum_gradients(levels.scale());
    stages.count_votes();
    stages.lead(
        #[inline(always)]
        |team| start::intersect_gradients(team, plan),
    )
}

/// What lies where a method has ended.
pub(super) struct Pattern {
    centre: Point,
    fit: Fit,
    iterations: u32,
    is_tiny: bool,
}

impl Pattern {
    /// Whether hot or dead pixels may have spoilt it.
    #[inline(always)]
    fn is_doubtful(&self) -> bool {
        let Fit { amplitude, quality, area_px2, .. } = self.fit;
        !(amplitude >= DWARFED_AMPLITUDE && quality >= POOR_QUALITY && area_px2 >= DOUBTFUL_AREA_PX2)
    }
}

#[inline(always)]
fn refines<const DEFAULT_QI: bool>(plan: &Plan) -> bool {
    DEFAULT_QI || (!plan.is_classic() && plan.method == Method::Qi)
}

/// Refines `start` by the default method, or only fits the rings there if another method has found it.
#[inline(always)]
pub(super) fn examine<const DEFAULT_QI: bool>(
    stages: &mut impl Stages,
    plan: &Plan,
    levels: &Levels,
    start: Point,
) -> Pattern {
    let refine = refines::<DEFAULT_QI>(plan);
    let (refined, fit, passes) =
        iterate(stages, plan, levels, start, if refine { plan.iterations } else { 1 });
    let (centre, iterations) = if refine { (refined, passes) } else { (start, plan.iterations) };
    Pattern { centre, fit, iterations, is_tiny: fit.area_px2 < POOR_AREA_PX2 }
}

/// Gives the pattern its status, and finds z.
#[inline(always)]
pub(super) fn judge<const DEFAULT_QI: bool>(
    stages: &mut impl Stages,
    plan: &Plan,
    levels: &Levels,
    &Pattern { centre, fit, iterations, is_tiny }: &Pattern,
) -> Measurement {
    let (classic, refine) = (!DEFAULT_QI && plan.is_classic(), refines::<DEFAULT_QI>(plan));
    let [room_x, room_y] = plan.room_around(centre);
    let room_px = if centre[0].is_finite() && centre[1].is_finite() { room_x.min(room_y) } else { -1.0 };

    let mut result = Measurement { centre, iterations, ..Measurement::failed(0) };
    result.quality = if fit.quality > 0.0 { fit.quality } else { 0.0 };
    let found =
        fit.significance >= LOST_SIGNIFICANCE && fit.quality >= LOST_QUALITY && fit.error_px <= LOST_ERROR_PX;
    let found = found && levels.max > levels.min && room_px >= 0.0 && length(fit.step).is_finite();
    if found {
        let settled_px =
            if refine { fit.error_px.max(TOLERANCE_PX / BEST_CONTRACTION) } else { FAR_FROM_BEAD_PX };
        let flag = |raised: bool, bit: u32| if raised { bit } else { 0 };
        result.error_px = fit.error_px;
        result.status = flag(length(fit.step) > settled_px, status::NOT_CONVERGED)
            | flag(room_px < plan.edge_margin_px, status::NEAR_EDGE)
            | flag(
                levels.saturated_pixels > SATURATED_SHARE * (plan.width * plan.height) as f32,
                status::SATURATED,
            )
            | flag(is_tiny || is_poor(stages, plan, levels, &fit), status::POOR_MATCH);
    } else if refine {
        return Measurement { quality: result.quality, iterations, ..Measurement::failed(status::LOST) };
    }

    if plan.depth.rings > 0 && (found || classic) {
        let best = find_z(stages, plan, classic, levels, centre, &fit);
        (result.z_plane, result.z_mismatch) = (best.plane, best.mismatch);
        result.status |= best.status;
    }
    Measurement { status: if found { result.status } else { status::LOST }, ..result }
}

/// Whether the bead is too faint, or too much overlapped by something else, for its position to be trusted.
#[inline(always)]
fn is_poor(stages: &mut impl Stages, plan: &Plan, levels: &Levels, fit: &Fit) -> bool {
    // The mean roughness of normal noise is 6 * sqrt(2 / π) times its deviation.
    let noise_per_roughness = levels.scale() / (4.787 * ((plan.width - 2) * (plan.height - 2)) as f32);
    fit.quality < POOR_QUALITY
        || fit.error_px > POOR_ERROR_PX
        || (fit.error_px > CLUTTERED_ERROR_PX
            && fast_sqrt(fit.pixel_variance / CLUTTERED_VARIANCE_RATIO)
                > noise_per_roughness * stages.sum_roughness())
}

/// Steps from `start` until the next step would not matter. Returns the centre, the last fit and the passes.
#[inline(always)]
fn iterate(
    stages: &mut impl Stages,
    plan: &Plan,
    levels: &Levels,
    start: Point,
    most_passes: u32,
) -> (Point, Fit, u32) {
    let mut centre = plan.keep_inside(start, LEAST_ROOM_PX);
    let (mut last_step, mut passes) = ([0.0f32; 2], 0);
    loop {
        stages.fold_quadrants(centre, levels);
        let fit = stages.lead(
            #[inline(always)]
            |team| rings::fit(team, plan, levels),
        );
        passes += 1;
        let step_px = length(fit.step);
        let contraction = if passes == 1 { 0.0 } else { step_px * fast_recip(length(last_step)) };
        let overshot = contraction > 0.5 && fit.step[0] * last_step[0] + fit.step[1] * last_step[1] < 0.0;
        let gain = (MAX_STEP_PX * fast_recip(step_px)).min(1.0) * if overshot { 0.5 } else { 1.0 };
        last_step = fit.step;
        centre =
            plan.keep_inside([centre[0] + gain * fit.step[0], centre[1] + gain * fit.step[1]], LEAST_ROOM_PX);
        let moving = step_px * (BEST_CONTRACTION + limit(contraction, 1.0)) >= TOLERANCE_PX;
        let promising = passes < 4 || fit.significance >= 0.5 * LOST_SIGNIFICANCE;
        if !(moving && promising && passes < most_passes) {
            return (centre, fit, passes);
        }
    }
}

/// Fills `z_profile`, and matches it with the bead's table if there is one.
#[inline(always)]
fn find_z(
    stages: &mut impl Stages,
    plan: &Plan,
    classic: bool,
    levels: &Levels,
    centre: Point,
    fit: &Fit,
) -> depth::Match {
    let bead_index = stages.all().get(plan.arrays.bead, 0).index;
    let unknown = depth::Match { plane: f32::NAN, mismatch: f32::NAN, status: 0 };
    let has_table = plan.depth.planes > 0;
    if has_table && !has_usable_planes(stages.all(), plan, bead_index) {
        return depth::Match { status: status::Z_OUTSIDE_TABLE, ..unknown };
    }
    if classic {
        classic::sample_z_rings(stages, plan, levels, centre);
    }
    stages.lead(
        #[inline(always)]
        |team| match classic {
            true => depth::profile_from_samples(team, plan, bead_index),
            false => depth::profile_from_rings(team, plan, bead_index),
        },
    );
    if !has_table {
        return unknown;
    }
    stages.compare_planes(bead_index, classic);
    stages.lead(
        #[inline(always)]
        |team| depth::best_match(team, plan, classic, fit, bead_index),
    )
}

#[inline(always)]
fn has_usable_planes(team: impl Team, plan: &Plan, bead_index: u32) -> bool {
    bead_index < plan.depth.usable_planes.count()
        && team.constant(plan.depth.usable_planes, bead_index)[1] > 0
}

impl Measurement {
    /// No position, for the given reason.
    #[inline(always)]
    pub fn failed(status: u32) -> Self {
        let unknown = f32::NAN;
        Self {
            centre: [unknown; 2],
            z_plane: unknown,
            status,
            quality: 0.0,
            error_px: unknown,
            z_mismatch: unknown,
            iterations: 0,
        }
    }
}
