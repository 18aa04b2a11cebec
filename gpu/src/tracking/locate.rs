//! The order of the stages, from a loaded ROI to its measurement. Presets and methods part ways here.

use super::classic::{self, Bands};
use super::iteration::{self, Pattern};
use super::{Levels, Measurement, Method, Plan, Point, Preset, Stages};
use super::{classic_depth, defects, depth, gaussian, image_fit, start, status, verdict};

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
    R::measure(stages, plan, levels)
}

/// Whatever preset and method the plan asks for.
pub struct AnyRecipe;

impl Recipe for AnyRecipe {
    #[inline(always)]
    fn measure(stages: &mut impl Stages, plan: &Plan, levels: &Levels) -> Measurement {
        match plan.preset {
            Preset::Default if plan.method == Method::Qi => DefaultQi::measure(stages, plan, levels),
            Preset::Default => by_other_default_method(stages, plan, levels),
            Preset::Qtrk => by_qtrk_method(stages, plan, levels),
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
        if let Some((start, window_px)) = second_attempt(stages, plan) {
            iteration::refine(stages, plan, start, window_px);
        }
        let result = verdict::judge(stages, plan);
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

/// The start and the window for another try, if the first has found nothing clear. Each cure takes a pass over the
/// pixels, which a clear bead does not pay for.
#[inline(always)]
fn second_attempt(stages: &mut impl Stages, plan: &Plan) -> Option<(Point, f32)> {
    let spot_window_px = SPOT_WINDOW_PX.min(plan.rings.window_px);
    if verdict::is_doubtful(stages.all(), plan) && defects::mend(stages, plan) {
        let start = start::from_gradients(stages, plan, &Levels::current(stages.all(), plan));
        return Some((start, plan.rings.window_px));
    }
    let first = &Pattern::last(stages.all(), plan);
    if !verdict::is_found(first) {
        Some((start::at_strongest_spot(stages, plan), spot_window_px))
    } else {
        verdict::is_faint_spot(first).then_some((first.centre, spot_window_px))
    }
}

/// The centre of mass, the cross-correlation or the Gaussian fit of the default preset.
#[inline(always)]
fn by_other_default_method(stages: &mut impl Stages, plan: &Plan, levels: &Levels) -> Measurement {
    search_by_other_default_method(stages, plan, levels);
    if verdict::is_doubtful(stages.all(), plan) && defects::mend(stages, plan) {
        search_by_other_default_method(stages, plan, &Levels::current(stages.all(), plan));
    }
    let result = verdict::judge(stages, plan);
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
fn by_qtrk_method(stages: &mut impl Stages, plan: &Plan, levels: &Levels) -> Measurement {
    let start = start::centre_of_mass(stages, plan, levels);
    let centre = match plan.method {
        Method::Qi => classic::qi(stages, plan, levels, start),
        Method::CentreOfMass => start,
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
    let result = verdict::judge(stages, plan);
    classic_depth::add_z(stages, plan, levels, &Pattern::last(stages.all(), plan), result)
}
