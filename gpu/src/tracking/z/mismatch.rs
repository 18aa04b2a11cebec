//! How unlike a plane of a Z table a radial profile is.

use crate::math::{fast_recip, fma};
use crate::tracking::Pair;

#[derive(Clone, Copy)]
pub enum Measure {
    /// The squared sine of the angle between profile and plane, which no gain or offset changes. It goes on up to
    /// 2 for opposite ones.
    Angle,
    /// The weighted sum of squared differences.
    Distance,
}

/// What one ring adds to the three sums behind a measure. Working from differences keeps the precision near a
/// match.
#[inline(always)]
pub fn add_difference(sums: [f32; 3], profile: Pair, table_value: f32) -> [f32; 3] {
    let difference = table_value - profile.first;
    let weighted = profile.second * difference;
    [sums[0] + weighted, fma(weighted, profile.first, sums[1]), fma(weighted, difference, sums[2])]
}

impl Measure {
    /// The mismatch, from the sums of [`add_difference`].
    #[inline(always)]
    pub fn of(self, [offset, along, squares]: [f32; 3]) -> f32 {
        match self {
            Self::Distance => squares,
            Self::Angle => {
                let across = squares - offset * offset - along * along;
                let gain = 1.0 + along;
                let sine_squared = across * fast_recip(across + gain * gain);
                if gain < 0.0 { 2.0 - sine_squared } else { sine_squared }
            }
        }
    }
}
