//! Hot and dead pixels. Each is a perfectly round pattern, which can pass for the bead or hide it.

use super::rings::Fit;
use super::{Levels, Plan, Point, Stages, Team};
use crate::math::fast_recip;

/// A defect lies this many times its neighbours' range beyond them. The peak of a spot whose deviation is
/// 0.65 px or more does not.
const LEAST_EXCESS: f32 = 3.0;
/// A round mends the defects that lie at least this share as far from the mean as the ROI's extreme.
const SHARE_OF_EXTREME: f32 = 0.5;
const MOST_ROUNDS: u32 = 8;

/// If the pixel is a defect of at least `least_height`, the mean of its eight neighbours. They are mirrored at
/// the ROI's edges.
#[inline(always)]
fn replacement(stages: &impl Stages, plan: &Plan, [x, y]: [u32; 2], least_height: f32) -> Option<f32> {
    let beside = |own: u32, size: u32| [own.abs_diff(1), if own + 1 < size { own + 1 } else { own - 1 }];
    let ([left, right], [above, below]) = (beside(x, plan.width), beside(y, plan.height));
    let (columns, rows) = ([left, x, right], [above, y, below]);
    let (mut low, mut high, mut sum) = (f32::INFINITY, f32::NEG_INFINITY, 0.0);
    crate::unrolled!(place in [0, 1, 2, 3, 5, 6, 7, 8] {
        let value = stages.pixel(columns[place % 3], rows[place / 3]);
        (low, high, sum) = (low.min(value), high.max(value), sum + value);
    });
    let own = stages.pixel(x, y);
    ((own - high).max(low - own) > (LEAST_EXCESS * (high - low)).max(least_height)).then_some(sum / 8.0)
}

/// Whether the pattern that was fitted at `centre` is a defect. Interpolation leaves one a third of its height.
#[inline(always)]
pub(super) fn is_pattern(
    stages: &impl Stages,
    plan: &Plan,
    levels: &Levels,
    centre: Point,
    fit: &Fit,
) -> bool {
    let [x, y] = plan.keep_inside(centre, 0.0).map(|position| (position + 0.5) as u32);
    let least_height = 2.0 * fit.amplitude * fast_recip(levels.scale());
    // One neighbour clears nearly every bead.
    (stages.pixel(x, y) - stages.pixel(x.abs_diff(1), y)).abs() > least_height
        && replacement(stages, plan, [x, y], least_height).is_some()
}

/// Replaces defects for as long as they are the ROI's extremes. Returns the new levels if there were any.
#[inline(always)]
pub(super) fn mend(stages: &mut impl Stages, plan: &Plan, mut levels: Levels) -> Option<Levels> {
    let mut rounds = 0;
    while rounds < MOST_ROUNDS {
        mend_outliers(stages, plan, &levels);
        let mended = Levels { saturated_pixels: levels.saturated_pixels, ..stages.measure_levels() };
        if mended.min == levels.min && mended.max == levels.max {
            break;
        }
        (levels, rounds) = (mended, rounds + 1);
    }
    (rounds > 0).then_some(levels)
}

/// Takes the four corners of every 2×2 square in turn, so that no two neighbours change at once.
#[inline(always)]
fn mend_outliers(stages: &mut impl Stages, plan: &Plan, levels: &Levels) {
    let team = stages.all();
    let least_deviation = SHARE_OF_EXTREME * (levels.max - levels.mean).max(levels.mean - levels.min);
    // A warp takes a row.
    let (across, mut corner) = (team.size().min(crate::WARP_SIZE), 0);
    while corner < 4 {
        team.sync();
        let mut y = corner / 2 + 2 * (team.rank() / across);
        while y < plan.height {
            let mut x = corner % 2 + 2 * (team.rank() % across);
            while x < plan.width {
                if (stages.pixel(x, y) - levels.mean).abs() > least_deviation
                    && let Some(value) = replacement(stages, plan, [x, y], least_deviation)
                {
                    stages.set_pixel(x, y, value);
                }
                x += 2 * across;
            }
            y += 2 * (team.size() / across);
        }
        corner += 1;
    }
    team.sync();
}
