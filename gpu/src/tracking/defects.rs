//! Hot and dead pixels. Each is a perfectly round pattern, which can pass for the bead or hide it.

use super::{Levels, Plan, Stages, Team};

/// A defect lies this many times its neighbours' range beyond them. The peak of a spot whose deviation is
/// 0.65 px or more does not.
const LEAST_EXCESS: f32 = 3.0;
/// A round mends the defects that lie at least this share as far from the mean as the ROI's extreme.
const SHARE_OF_EXTREME: f32 = 0.5;
const MOST_ROUNDS: u32 = 8;

/// If the pixel is a defect of at least `least_height`, the mean of its neighbours. The one that lies farthest
/// its way is left out, since it may be a defect too.
#[inline(always)]
fn replacement(
    stages: &impl Stages,
    plan: &Plan,
    [x, y]: [u32; 2],
    mean: f32,
    least_height: f32,
) -> Option<f32> {
    // The third pixel inwards stands in for one beyond the edge. The first would count twice, and the second may be
    // changing.
    let beside = |own: u32, size: u32| {
        [if own > 0 { own - 1 } else { 3 }, if own + 1 < size { own + 1 } else { own - 3 }]
    };
    let ([left, right], [above, below]) = (beside(x, plan.width), beside(y, plan.height));
    let (columns, rows) = ([left, x, right], [above, y, below]);
    // A dead pixel is a hot one upside down.
    let sign = if stages.pixel(x, y) > mean { 1.0 } else { -1.0 };
    let mut highest = sign * stages.pixel(left, above);
    let (mut low, mut high, mut sum) = (highest, f32::NEG_INFINITY, 0.0);
    let mut add = |value: f32| {
        let lesser = value.min(highest);
        (low, high, highest, sum) = (low.min(lesser), high.max(lesser), highest.max(value), sum + lesser);
    };
    crate::unrolled!(place in [1, 2, 3, 5, 6, 7, 8] {
        add(sign * stages.pixel(columns[place % 3], rows[place / 3]));
    });
    let excess = sign * stages.pixel(x, y) - high;
    (excess > (LEAST_EXCESS * (high - low)).max(least_height)).then_some(sign * sum * (1.0 / 7.0))
}

/// Replaces defects for as long as they are the ROI's extremes. Returns whether there were any, and updates the
/// plan's `levels`.
#[inline(always)]
pub(super) fn mend(stages: &mut impl Stages, plan: &Plan) -> bool {
    let (mut levels, mut rounds) = (Levels::current(stages.all(), plan), 0);
    while rounds < MOST_ROUNDS {
        mend_outliers(stages, plan, &levels);
        let mended = Levels { saturated_pixels: levels.saturated_pixels, ..stages.measure_levels() };
        if mended.min == levels.min && mended.max == levels.max {
            break;
        }
        (levels, rounds) = (mended, rounds + 1);
    }
    stages.all().set_once(plan.arrays.levels, levels);
    stages.all().sync();
    rounds > 0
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
                    && let Some(value) = replacement(stages, plan, [x, y], levels.mean, least_deviation)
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
