//! Whether a position can be trusted: how far noise, and whatever the bead's model does not explain, can have moved it.
//!
//! Each stage adds what it has seen to the [`Doubts`], and `conclude` compares their sums with the tolerances.

pub(super) mod axial;
pub mod clipping;
pub(super) mod images;
pub(super) mod lateral;
pub mod limits;

use limits::ERRORS_PER_TOLERANCE;

use super::shape::Shape;
use super::{Measurement, Plan, Preset, Team, reason, status};
use crate::math::{fast_sqrt, may_exceed};

super::plain_data! {
    /// The squared error of x and of y from each cause, in px².
    #[repr(align(16))]
    pub struct LateralDoubts {
        pub noise: f32,
        /// Whatever is not the same on opposite sides of the centre, and rival patterns.
        pub clutter: f32,
        pub elongation: f32,
        pub mask: f32,
        /// The way that the iteration had still to go.
        pub last_step: f32,
        /// The pattern may be a defect of the camera.
        pub defect: f32,
        pub unused: [f32; 2],
    }

    /// The squared error of z from each cause, in planes².
    #[repr(align(16))]
    pub struct AxialDoubts {
        pub noise: f32,
        /// Whatever the table does not explain.
        pub unlikeness: f32,
        /// The bead has more contrast or blur than in its table, either of which can pass for another z.
        pub change: f32,
        /// A distant plane that may match as well.
        pub twin: f32,
        /// What is tolerated, in planes. It is zero where no z was found.
        pub tolerance_planes: f32,
        pub unused: [f32; 3],
    }

    pub struct Doubts {
        pub lateral: LateralDoubts,
        pub axial: AxialDoubts,
    }
}

impl LateralDoubts {
    /// The doubt from clutter with all of the pattern's `shape` counted, as it is against a table.
    #[inline(always)]
    pub fn whole_clutter(&self, shape: &Shape) -> f32 {
        self.clutter + shape.clutter_px2 - lateral::unvouched_clutter_px2(shape)
    }

    #[inline(always)]
    pub(super) fn total(&self) -> f32 {
        self.noise + self.clutter + self.elongation + self.mask + self.last_step + self.defect
    }
}

impl AxialDoubts {
    #[inline(always)]
    pub(super) fn total(&self) -> f32 {
        self.noise + self.unlikeness + self.change + self.twin
    }
}

/// The squared error that leaves a position flagged just if it may be wrong by more than the tolerance, for one that may be
/// wrong by `distance`.
#[inline(always)]
fn doubt_of(distance: f32) -> f32 {
    distance * distance * (1.0 / (ERRORS_PER_TOLERANCE * ERRORS_PER_TOLERANCE))
}

/// The reason that goes with the largest of some doubts.
#[inline(always)]
fn largest<const N: usize>(doubts: [(f32, u32); N]) -> u32 {
    doubts.into_iter().fold(doubts[0], |largest, next| if next.0 > largest.0 { next } else { largest }).1
}

/// Gives a measurement its errors, and the status and the reasons that follow from them.
#[inline(always)]
pub(super) fn conclude(team: impl Team, plan: &Plan, found: Measurement) -> Measurement {
    if found.is_lost() {
        return found;
    }
    let Doubts { lateral, axial } = team.get(plan.arrays.doubts, 0);
    let (error_px, error_planes) = (fast_sqrt(lateral.total()), fast_sqrt(axial.total()));
    let mut result = Measurement { error_px, ..found };
    if may_exceed(ERRORS_PER_TOLERANCE * error_px, plan.tolerance_px) {
        let cause = largest([
            (lateral.noise, reason::FAINT),
            (lateral.clutter, reason::OVERLAPPED),
            (lateral.elongation, reason::NOT_ROUND),
            (lateral.mask, reason::MASKED),
            (lateral.defect, reason::TINY),
            (lateral.last_step, 0),
        ]);
        result = result
            .with_status(if cause == 0 { status::NOT_CONVERGED } else { status::POOR_MATCH })
            .with_reasons(cause);
    }
    if axial.tolerance_planes > 0.0 && found.status() & status::Z_OUTSIDE_TABLE == 0 {
        if plan.preset == Preset::Default {
            result.error_planes = error_planes;
        }
        if may_exceed(ERRORS_PER_TOLERANCE * error_planes, axial.tolerance_planes) {
            result = result.with_status(status::POOR_Z).with_reasons(largest([
                (axial.noise, reason::IMPRECISE_Z),
                (axial.unlikeness + axial.change, reason::UNLIKE_TABLE),
                (axial.twin, reason::AMBIGUOUS_Z),
            ]));
        }
    }
    result
}
