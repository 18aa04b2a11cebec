//! The order of the stages, from a loaded ROI to its measurement. Presets and methods part ways here.

use super::classic::{self, Bands};
use super::iteration::{self, Pattern, length};
use super::verdict::limits::{LEAST_SIGNIFICANCE, RIVAL_RATIO};
use super::verdict::{self, lateral};
use super::{Levels, Measurement, Method, Plan, Point, Preset, Stages, Team};
use super::{classic_depth, defects, depth, gaussian, image_fit, start, status};
use crate::math::fast_sqrt;

/// A way to measure a ROI. A kernel that is built for one recipe leaves the others out.
pub trait Recipe {
    fn measure(stages: &mut impl Stages, plan: &Plan, levels: &Levels) -> Measurement;
}

/// Measures the loaded ROI. The recipe must be one for the plan's preset and method.
#[inline(always)]
pub fn locate<R: Recipe>(stages: &mut impl Stages, plan: &Plan, levels: &Levels) -> Measurement {
    if !levels.mean.is_finite() {
        return Measurement::unknown(0).with_status(status::INVALID_PIXELS);
    }
    let found = R::measure(stages, plan, levels);
    verdict::conclude(stages.all(), plan, found)
}

/// Whatever preset and method the plan asks for.
pub struct AnyRecipe;

impl Recipe for AnyRecipe {
    #[inline(always)]
    fn measure(stages: &mut impl Stages, plan: &Plan, levels: &Levels) -> Measurement {
        match (plan.preset, plan.method) {
            (Preset::Qtrk, Method::Qi) => QtrkQi::measure(stages, plan, levels),
            _ => AnyButQtrkQi::measure(stages, plan, levels),
        }
    }
}

/// Any but [`QtrkQi`].
pub struct AnyButQtrkQi;

impl Recipe for AnyButQtrkQi {
    #[inline(always)]
    fn measure(stages: &mut impl Stages, plan: &Plan, levels: &Levels) -> Measurement {
        match plan.method {
            Method::Qi => DefaultQi::measure(stages, plan, levels),
            _ => AnyButQi::measure(stages, plan, levels),
        }
    }
}

/// The other methods than QI, of either preset.
pub struct AnyButQi;

impl Recipe for AnyButQi {
    #[inline(always)]
    fn measure(stages: &mut impl Stages, plan: &Plan, levels: &Levels) -> Measurement {
        match plan.preset {
            Preset::Default => by_other_default_method(stages, plan, levels),
            Preset::Qtrk => by_other_qtrk_method(stages, plan, levels),
        }
    }
}

/// The default method of the default preset.
pub struct DefaultQi;

impl Recipe for DefaultQi {
    #[inline(always)]
    fn measure(stages: &mut impl Stages, plan: &Plan, levels: &Levels) -> Measurement {
        let start = start::from_gradients(stages, plan, levels);
        iteration::refine(stages, plan, start, plan.rings.window_px);
        // This is no loop, because the compiler would work out so much before one that the GPU's registers run out.
        let mut rival_px = 0.0;
        match second_look(stages, plan) {
            Look::Clear => {}
            Look::Rival { distance_px } => rival_px = distance_px,
            Look::Again { start, window_px } => iteration::refine(stages, plan, start, window_px),
        }
        let result = lateral::judge(stages, plan, rival_px);
        if result.is_lost() {
            return Measurement { centre: [f32::NAN; 2], ..result };
        }
        depth::add_z(stages, plan, result)
    }
}

/// A recipe, and then a fit of the bead's own images if the plan has them.
pub struct AndImages<R>(R);

impl<R: Recipe> Recipe for AndImages<R> {
    #[inline(always)]
    fn measure(stages: &mut impl Stages, plan: &Plan, levels: &Levels) -> Measurement {
        let start = R::measure(stages, plan, levels);
        image_fit::refine(stages, plan, start)
    }
}

/// The radius of the window for a small spot.
const SPOT_WINDOW_PX: f32 = 9.0;
/// A pattern of less area may be a defect on a bead, or a spot that most of the window adds only noise to. A narrower window
/// is tried if its error exceeds the second.
const SMALL_AREA_PX2: f32 = 40.0;
const PRECISE_ERROR_PX: f32 = 0.05;
/// A bead's amplitude is over a third of its ROI's range. Below this share, something else may set the range.
const DWARFED_AMPLITUDE: f32 = 0.27;
/// A pattern with fewer radians per pixel is broad enough to be a glow beneath the bead.
const BROAD_PER_PX: f32 = 0.25;

/// What is to be made of the first pattern.
enum Look {
    Clear,
    /// A spot this far away may be the bead, and the pattern a glow.
    Rival {
        distance_px: f32,
    },
    Again {
        start: Point,
        window_px: f32,
    },
}

/// Whether hot or dead pixels may have spoilt the last pattern.
#[inline(always)]
fn may_have_defects(team: impl Team, plan: &Plan) -> bool {
    let (pattern, amplitude) = (Pattern::last(team, plan), team.get(plan.arrays.fit_details, 0).amplitude);
    !(amplitude >= DWARFED_AMPLITUDE && pattern.shape.area_px2 >= SMALL_AREA_PX2)
        || lateral::is_cluttered(&pattern)
}

/// Looks closer if the first pattern is not clear. Each cure takes a pass over the pixels, which a clear bead does not pay for.
#[inline(always)]
fn second_look(stages: &mut impl Stages, plan: &Plan) -> Look {
    let team = stages.all();
    if may_have_defects(team, plan) && defects::mend(stages, &plan.afresh()) {
        let start = start::from_gradients(stages, plan, &Levels::current(team, plan));
        return Look::Again { start, window_px: plan.rings.window_px };
    }
    let on_spot = |start| Look::Again { start, window_px: SPOT_WINDOW_PX.min(plan.rings.window_px) };
    let (Pattern { centre, fit, shape, .. }, is_found) =
        (Pattern::last(team, plan), lateral::is_found(team, plan));
    if is_found && shape.fineness_per_px >= BROAD_PER_PX {
        let is_faint_spot = shape.area_px2 < SMALL_AREA_PX2 && fit.error_px > PRECISE_ERROR_PX;
        return if is_faint_spot { on_spot(centre) } else { Look::Clear };
    }
    let is_diluted = fit.significance >= 0.5 * LEAST_SIGNIFICANCE && shape.area_px2 >= SMALL_AREA_PX2;
    if !is_found && is_diluted {
        // The outer rings of a roomy ROI hold only noise.
        return Look::Again { start: centre, window_px: 0.5 * plan.rings.window_px };
    }
    let spot = start::strongest_spot(stages, &plan.afresh());
    if !is_found {
        return on_spot(spot.centre);
    }
    let amplitude = team.get(plan.arrays.fit_details, 0).amplitude;
    let of_pattern =
        start::Spot::contrast_of(amplitude, shape.fineness_per_px) + fast_sqrt(shape.fine_variance);
    let distance_px = length([spot.centre[0] - centre[0], spot.centre[1] - centre[1]]);
    let is_rival = distance_px > SPOT_WINDOW_PX / 3.0
        && spot.contrast * Levels::current(team, plan).scale() > RIVAL_RATIO * of_pattern;
    if is_rival { Look::Rival { distance_px } } else { Look::Clear }
}

/// The centre of mass, the cross-correlation or the Gaussian fit of the default preset.
#[inline(always)]
fn by_other_default_method(stages: &mut impl Stages, plan: &Plan, levels: &Levels) -> Measurement {
    search_by_other_default_method(stages, plan, levels);
    if may_have_defects(stages.all(), plan) && defects::mend(stages, &plan.afresh()) {
        search_by_other_default_method(stages, plan, &Levels::current(stages.all(), plan));
    }
    let result = lateral::judge(stages, plan, 0.0);
    if result.is_lost() { result } else { depth::add_z(stages, plan, result) }
}

#[inline(always)]
fn search_by_other_default_method(stages: &mut impl Stages, plan: &Plan, levels: &Levels) {
    let start = match plan.method {
        Method::CentreOfMass => start::centre_of_mass(stages, plan, levels),
        Method::Qi | Method::CrossCorrelation | Method::Gaussian => {
            start::from_gradients(stages, plan, levels)
        }
    };
    let centre = match plan.method {
        Method::Qi | Method::CentreOfMass => start,
        Method::CrossCorrelation => {
            classic::cross_correlate(stages, plan, Bands::without_background(levels), start)
        }
        Method::Gaussian => gaussian::fit(stages, plan, levels, start),
    };
    iteration::examine(stages, plan, centre);
}

/// The method `qi` of the preset `qtrk`.
pub struct QtrkQi;

impl Recipe for QtrkQi {
    #[inline(always)]
    fn measure(stages: &mut impl Stages, plan: &Plan, levels: &Levels) -> Measurement {
        let start = start::centre_of_mass(stages, plan, levels);
        let centre = classic::qi(stages, plan, levels, start);
        conclude_as_qtrk(stages, plan, levels, centre)
    }
}

#[inline(always)]
fn by_other_qtrk_method(stages: &mut impl Stages, plan: &Plan, levels: &Levels) -> Measurement {
    let start = start::centre_of_mass(stages, plan, levels);
    let centre = match plan.method {
        Method::Qi | Method::CentreOfMass => start,
        Method::CrossCorrelation => classic::cross_correlate(stages, plan, Bands::AS_QTRK, start),
        Method::Gaussian => gaussian::fit_as_qtrk(stages, plan, levels, start),
    };
    conclude_as_qtrk(stages, plan, levels, centre)
}

/// Judges the centre that one of qtrk's methods has found, and finds z there. Like qtrk, it gives x, y and z even
/// for a lost bead.
#[inline(always)]
pub(super) fn conclude_as_qtrk(
    stages: &mut impl Stages,
    plan: &Plan,
    levels: &Levels,
    centre: Point,
) -> Measurement {
    iteration::examine(stages, plan, centre);
    let result = lateral::judge(stages, plan, 0.0);
    classic_depth::add_z(stages, plan, levels, result)
}
