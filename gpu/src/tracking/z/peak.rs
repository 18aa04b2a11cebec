//! Positions of peaks between samples.

use crate::math::{fast_recip, limit};
use crate::tracking::Reduce;

/// qtrk's weights of the outermost points of a fit.
pub(in crate::tracking) const XY_END_WEIGHT: f32 = 0.14;
pub(in crate::tracking) const Z_END_WEIGHT: f32 = 0.15;

/// qtrk's peak: the vertex of a weighted parabola through up to seven points about the first maximum.
#[inline(always)]
pub(in crate::tracking) fn parabola_peak(
    team: impl Reduce,
    count: u32,
    end_weight: f32,
    value: impl Fn(u32) -> f32,
) -> f32 {
    let top = team.arg_max(count, &value);
    let (before, after) = (top.min(3), (count - 1 - top).min(3));
    // Away from the ends the fit's matrix is a constant, which the compiler works out.
    let offset = match before + after == 6 {
        true => parabola_vertex(3, 3, end_weight, |point| value(top - 3 + point)),
        false => parabola_vertex(before, after, end_weight, |point| value(top - before + point)),
    };
    top as f32 + offset
}

/// The vertex's offset from the highest point, which has so many points before and after it.
#[inline(always)]
fn parabola_vertex(before: u32, after: u32, end_weight: f32, value: impl Fn(u32) -> f32) -> f32 {
    let (points, top_value) = (before + 1 + after, value(before));
    let (mut powers, mut moments) = ([0.0f32; 5], [0.0f32; 3]);
    crate::unrolled!(point in [0, 1, 2, 3, 4, 5, 6] {
        let point = point as u32;
        let weight = match point.abs_diff(3) {
            0 => 1.0,
            1 => 0.85,
            2 => 0.5,
            _ => end_weight,
        };
        let index = point.min(points - 1);
        let (t, height) = (index as f32 - before as f32, value(index) - top_value);
        let weight = if point < points { weight } else { 0.0 };
        let weighted = [weight, weight * t, weight * t * t, weight * t * t * t, weight * t * t * t * t];
        powers = crate::tracking::team::add(powers, weighted);
        moments =
            crate::tracking::team::add(moments, [weighted[0] * height, weighted[1] * height, weighted[2] * height]);
    });
    let [s0, s1, s2, s3, s4] = powers;
    let (tt, tq, qq) = (s2 - s1 * s1 / s0, s3 - s1 * s2 / s0, s4 - s2 * s2 / s0);
    let (th, qh) = (moments[1] - s1 / s0 * moments[0], moments[2] - s2 / s0 * moments[0]);
    let (quadratic, linear) = (qh * tt - th * tq, th * qq - qh * tq);
    let flat = points < 3 || quadratic.abs() < 1e-9 * (tt * qq - tq * tq);
    if flat { 0.0 } else { -0.5 * linear / quadratic }
}

pub(in crate::tracking) struct Trough {
    /// From the middle sample.
    pub offset: f32,
    pub value: f32,
}

/// The minimum nearest to `start` of the quartic through five equally spaced values.
#[inline(always)]
pub(in crate::tracking) fn quartic_trough([a, b, c, d, e]: [f32; 5], start: f32) -> Trough {
    let (odd_near, odd_far) = (d - b, e - a);
    let (even_near, even_far) = ((b - c) + (d - c), (a - c) + (e - c));
    let (k1, k3) = ((8.0 * odd_near - odd_far) * (1.0 / 12.0), (odd_far - 2.0 * odd_near) * (1.0 / 12.0));
    let (k2, k4) =
        ((16.0 * even_near - even_far) * (1.0 / 24.0), (even_far - 4.0 * even_near) * (1.0 / 24.0));
    let mut t = start;
    for _ in 0..4 {
        let slope = k1 + t * (2.0 * k2 + t * (3.0 * k3 + t * 4.0 * k4));
        let curvature = 2.0 * k2 + t * (6.0 * k3 + t * 12.0 * k4);
        t -= limit(slope * fast_recip(curvature.max(1e-20)), 0.75);
    }
    Trough { offset: t, value: c + t * (k1 + t * (k2 + t * (k3 + t * k4))) }
}
