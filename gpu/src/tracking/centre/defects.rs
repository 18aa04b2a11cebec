//! Hot and dead pixels. Each is a perfectly round pattern, which can pass for the bead or hide it.

use crate::math::{fast_recip, fast_sqrt};
use crate::tracking::{Levels, Plan, Stages, Team};

/// A defect that is alone or one of a pair lies the first of these times the range of its sound neighbours beyond them, and one
/// of three or four the second. The peak of a spot whose deviation is 0.65 px or more does neither.
const LEAST_EXCESS: [f32; 2] = [3.0, 11.0];
/// So narrow a spot has died away three pixels out. A pattern that has not is at least a pixel wide, and stays below these.
const LEAST_EXCESS_ON_PATTERN: [f32; 2] = [1.5, 3.0];
const PATTERN_REACH_PX: u32 = 3;
/// The pixels there then differ by this share of the peak, and by so many deviations of the noise more.
const LEAST_PATTERN_SHARE: f32 = 0.05;
const NOISE_RANGE: f32 = 5.0;
/// A fine fringe can be as sharp as a cluster, but is less than this many times as high as the pattern around it. The second
/// is for a bead's core near the focus, which lies in a moat that is at least the third share of it deep.
const MOST_FRINGE_RATIO: f32 = 1.5;
const MOST_CORE_RATIO: f32 = 3.0;
const LEAST_MOAT_SHARE: f32 = 0.1;
/// A round mends the defects that lie at least this share as far from the mean as the ROI's extreme.
const SHARE_OF_EXTREME: f32 = 0.5;
const MOST_ROUNDS: u32 = 8;

/// If the pixel is a defect of at least `least_height`, the mean of its neighbours. Those that lie farthest
/// its way are left out, since they may be defects too.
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
    let (mut highest, mut lowest, mut sum) = ([f32::NEG_INFINITY; 4], f32::INFINITY, 0.0);
    crate::unrolled!(place in [0, 1, 2, 3, 5, 6, 7, 8] {
        let mut value = sign * stages.pixel(columns[place % 3], rows[place / 3]);
        (lowest, sum) = (lowest.min(value), sum + value);
        crate::unrolled!(rank in [0, 1, 2] {
            (highest[rank], value) = (highest[rank].max(value), highest[rank].min(value));
        });
        highest[3] = highest[3].max(value);
    });
    let own = sign * stages.pixel(x, y);
    let exceeds =
        |sound: f32, least_excess: f32| own - sound > (least_excess * (sound - lowest)).max(least_height);
    if !exceeds(highest[1], LEAST_EXCESS_ON_PATTERN[0]) && !exceeds(highest[3], LEAST_EXCESS_ON_PATTERN[1]) {
        return None;
    }
    let (height, around) = (own - lowest, range_around(stages, plan, [x, y]));
    let is_in_moat = sign * mean - lowest > LEAST_MOAT_SHARE * height;
    if height < around * if is_in_moat { MOST_CORE_RATIO } else { MOST_FRINGE_RATIO } {
        return None;
    }
    let team = stages.all();
    let noise = fast_sqrt(team.get(plan.arrays.shape, 0).fine_variance)
        * fast_recip(Levels::current(team, plan).scale());
    let is_on_pattern = around > LEAST_PATTERN_SHARE * height + NOISE_RANGE * noise;
    let [of_pair, of_cluster] = if is_on_pattern { LEAST_EXCESS_ON_PATTERN } else { LEAST_EXCESS };
    if exceeds(highest[1], of_pair) {
        return Some(sign * (sum - highest[0]) * (1.0 / 7.0));
    }
    exceeds(highest[3], of_cluster).then_some(sign * (sum - highest[0] - highest[1] - highest[2]) * 0.2)
}

/// By how much the pixels differ at which a narrow peak has died away.
#[inline(always)]
fn range_around(stages: &impl Stages, plan: &Plan, [x, y]: [u32; 2]) -> f32 {
    // The opposite pixel stands in for one beyond the edge. None of them is changing.
    let around = |own: u32, size: u32| {
        let before = if own >= PATTERN_REACH_PX { own - PATTERN_REACH_PX } else { own + PATTERN_REACH_PX };
        [before, own, if own + PATTERN_REACH_PX < size { own + PATTERN_REACH_PX } else { before }]
    };
    let (columns, rows) = (around(x, plan.width), around(y, plan.height));
    let (mut lowest, mut highest) = (f32::INFINITY, f32::NEG_INFINITY);
    crate::unrolled!(place in [0, 1, 2, 3, 5, 6, 7, 8] {
        let value = stages.pixel(columns[place % 3], rows[place / 3]);
        (lowest, highest) = (lowest.min(value), highest.max(value));
    });
    highest - lowest
}

/// Replaces the defects that are among the ROI's extremes. Returns whether there were any, and updates the plan's `levels`.
#[inline(always)]
pub(in crate::tracking) fn mend(stages: &mut impl Stages, plan: &Plan) -> bool {
    let (mut levels, mut rounds) = (Levels::current(stages.all(), plan), 0);
    while rounds < MOST_ROUNDS {
        let least_height = SHARE_OF_EXTREME * (levels.max - levels.mean).max(levels.mean - levels.min);
        mend_outliers(stages, plan, levels.mean, least_height);
        let mended = Levels { saturated_pixels: levels.saturated_pixels, ..stages.measure_levels() };
        let removed = (mended.mean - levels.mean).abs() * (plan.width * plan.height) as f32;
        if mended.min == levels.min && mended.max == levels.max && removed <= 0.5 * least_height {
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
fn mend_outliers(stages: &mut impl Stages, plan: &Plan, mean: f32, least_height: f32) {
    let team = stages.all();
    // A warp takes a row.
    let (across, mut corner) = (team.size().min(crate::WARP_SIZE), 0);
    while corner < 4 {
        team.sync();
        let mut y = corner / 2 + 2 * (team.rank() / across);
        while y < plan.height {
            let mut x = corner % 2 + 2 * (team.rank() % across);
            while x < plan.width {
                if (stages.pixel(x, y) - mean).abs() > least_height
                    && let Some(value) = replacement(stages, plan, [x, y], mean, least_height)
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
