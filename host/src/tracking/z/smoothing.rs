//! Profiles between planes, by local polynomial regression along z.
//!
//! This copes with uneven spacing and missing planes. The window is chosen by leaving out one plane at a time:
//! a clean, coarse table is interpolated, and a noisy, fine one is smoothed.

use fearless_simd::{Level, dispatch};

use crate::tracking::statistics::quantile;
use crate::tracking::vectors::add_scaled;

pub const LEAST_PLANES: usize = 5;
/// The planes on each side that a fit may draw on.
const REACHES: [usize; 7] = [2, 3, 5, 8, 12, 18, 27];
/// A wider fit must lower the miss to this share. It also smooths away the stage's uneven steps, which the miss hardly shows.
const WORTH_MORE_REACH: f64 = 0.9;
const TERMS: usize = 5;
/// A plane is an outlier if its miss is this many times the median, and this share of a profile's variance.
const OUTLIER_RATIO: f64 = 25.0;
const OUTLIER_MISS: f64 = 0.02;
/// The stage stood still if the profile changed by less than this share of what it does in the next few steps.
const STILL_SHARE: f64 = 0.4;
const COMPARED_STEPS: usize = 8;

/// The errors in position of planes that were left out, and the rate at which the profile changes with the position.
pub struct HeldOut {
    pub rms_error: f64,
    pub median_error: f64,
    pub median_rate: f64,
}

pub struct Smoother<'a> {
    positions: &'a [f64],
    profiles: &'a [Vec<f32>],
    ring_weights: &'a [f32],
}

impl<'a> Smoother<'a> {
    pub fn new(positions: &'a [f64], profiles: &'a [Vec<f32>], ring_weights: &'a [f32]) -> Self {
        Self { positions, profiles, ring_weights }
    }

    /// The reach that best predicts each of `planes` from the others.
    pub fn best_reach(&self, planes: &[usize]) -> usize {
        let score =
            |reach| (0..planes.len()).map(|left_out| self.miss(planes, reach, left_out).0).sum::<f64>();
        let mut best = (REACHES[0], score(REACHES[0]));
        for reach in REACHES.into_iter().skip(1).filter(|reach| 2 * reach < planes.len()) {
            match score(reach) {
                better if better < WORTH_MORE_REACH * best.1 => best = (reach, better),
                far_worse if far_worse > 2.0 * best.1 => break,
                _ => {}
            }
        }
        best.0
    }

    /// The mean squared error within which each of these shares of the planes is predicted from the others.
    pub fn misses<const N: usize>(&self, planes: &[usize], reach: usize, shares: [f64; N]) -> [f64; N] {
        let misses: Vec<f64> =
            (0..planes.len()).map(|left_out| self.miss(planes, reach, left_out).0).collect();
        shares.map(|share| quantile(misses.iter().copied(), share))
    }

    /// Removes from `planes` those that their neighbours predict badly, the worst first.
    pub fn drop_outliers(&self, planes: &mut Vec<usize>) {
        for _ in 0..(planes.len() / 5).min(planes.len().saturating_sub(LEAST_PLANES + 2)).min(64) {
            let scaled_miss = |left_out| {
                let (miss, noise_gain) = self.miss(planes, REACHES[1], left_out);
                (miss / noise_gain, left_out)
            };
            let mut misses: Vec<_> = (0..planes.len()).map(scaled_miss).collect();
            misses.sort_by(|a, b| a.0.total_cmp(&b.0));
            let ((worst, place), (median, _)) = (misses[misses.len() - 1], misses[misses.len() / 2]);
            if worst <= OUTLIER_MISS.max(OUTLIER_RATIO * median) {
                return;
            }
            planes.remove(place);
        }
    }

    /// Removes the planes at either end that were taken before the stage had started, or after it had stopped.
    pub fn drop_still_ends(&self, planes: &mut Vec<usize>) {
        let rate = |pair: &[usize]| {
            let rings = self.profiles[pair[0]].iter().zip(&self.profiles[pair[1]]).zip(self.ring_weights);
            let change = rings.map(|((a, b), weight)| weight * (a - b) * (a - b)).sum::<f32>().sqrt();
            f64::from(change) / (self.positions[pair[1]] - self.positions[pair[0]]).abs()
        };
        for _ in ["last", "first"] {
            while planes.len() > COMPARED_STEPS {
                let end = &planes[planes.len() - 1 - COMPARED_STEPS..];
                if rate(&end[COMPARED_STEPS - 1..]) >= STILL_SHARE * quantile(end.windows(2).map(rate), 0.75)
                {
                    break;
                }
                planes.pop();
            }
            planes.reverse();
        }
    }

    /// The profile at `position`.
    pub fn profile_at(&self, planes: &[usize], reach: usize, position: f64) -> Vec<f32> {
        self.blend(&self.plane_weights(planes, reach, position, None))
    }

    /// How far from a position `profile` lies, to first order, and the rate at which profiles change there. `step` is about the
    /// distance between planes.
    pub fn offset_and_rate(
        &self,
        planes: &[usize],
        reach: usize,
        profile: &[f32],
        [position, step]: [f64; 2],
        left_out: Option<usize>,
    ) -> (f64, f64) {
        let [before, own, after] = [-0.25, 0.0, 0.25]
            .map(|steps| self.blend(&self.plane_weights(planes, reach, position + steps * step, left_out)));
        let (mut along, mut squared_rate) = (0.0, 0.0);
        for (ring, &weight) in self.ring_weights.iter().enumerate() {
            let rate = f64::from(after[ring] - before[ring]) / (0.5 * step);
            along += f64::from(weight * (profile[ring] - own[ring])) * rate;
            squared_rate += f64::from(weight) * rate * rate;
        }
        (along / squared_rate, (squared_rate / f64::from(self.ring_weights.iter().sum::<f32>())).sqrt())
    }

    /// Matches each inner plane with the others.
    pub fn held_out(&self, planes: &[usize], reach: usize) -> HeldOut {
        let error_and_rate = |around: &[usize]| {
            let (plane, step) = (around[1], (self.positions[around[2]] - self.positions[around[0]]) / 2.0);
            self.offset_and_rate(
                planes,
                reach,
                &self.profiles[plane],
                [self.positions[plane], step],
                Some(plane),
            )
        };
        let (errors, rates): (Vec<f64>, Vec<f64>) = planes.windows(3).map(error_and_rate).unzip();
        let mean_square = errors.iter().map(|error| error * error).sum::<f64>() / errors.len() as f64;
        HeldOut {
            rms_error: mean_square.sqrt(),
            median_error: quantile(errors.into_iter().map(f64::abs), 0.5),
            median_rate: quantile(rates, 0.5),
        }
    }

    /// The mean squared error of predicting one plane from the others, and what unit noise would make of it.
    fn miss(&self, planes: &[usize], reach: usize, left_out: usize) -> (f64, f64) {
        let plane = planes[left_out];
        let weights = self.plane_weights(planes, reach, self.positions[plane], Some(plane));
        let (predicted, total) = (self.blend(&weights), self.ring_weights.iter().sum::<f32>());
        let rings = predicted.iter().zip(&self.profiles[plane]).zip(self.ring_weights);
        let miss = rings.map(|((a, b), weight)| weight * (a - b) * (a - b)).sum::<f32>() / total;
        let noise_gain = 1.0 + weights.iter().map(|(_, weight)| weight * weight).sum::<f64>();
        // The end planes are extrapolated here but never in use, so they have no say in the reach.
        let is_end = left_out == 0 || left_out + 1 == planes.len();
        if is_end { (f64::from(miss) / noise_gain, 1.0) } else { (miss.into(), noise_gain) }
    }

    pub fn blend(&self, weights: &[(usize, f64)]) -> Vec<f32> {
        let mut blend = vec![0.0; self.ring_weights.len()];
        dispatch!(Level::new(), _ => for &(plane, weight) in weights {
            add_scaled(&mut blend, &self.profiles[plane], weight as f32);
        });
        blend
    }

    /// The weight of each nearby plane in the fitted value at `position`.
    pub fn plane_weights(
        &self,
        planes: &[usize],
        reach: usize,
        position: f64,
        left_out: Option<usize>,
    ) -> Vec<(usize, f64)> {
        let offset = |plane: usize| self.positions[plane] - position;
        let after = planes.partition_point(|&plane| offset(plane) < 0.0);
        let nearby = &planes[after.saturating_sub(2 * reach + 1)..(after + 2 * reach + 1).min(planes.len())];
        let mut distances: Vec<f64> = nearby.iter().map(|&plane| offset(plane).abs()).collect();
        let farthest = (2 * reach).min(distances.len() - 1);
        // The window holds the nearest planes, and reaches across a gap to both sides.
        let sides = planes[after.saturating_sub(2)..(after + 2).min(planes.len())]
            .iter()
            .map(|&plane| offset(plane).abs());
        let half_width = sides.fold(*distances.select_nth_unstable_by(farthest, f64::total_cmp).1, f64::max)
            * (1.0 + 0.5 / reach as f64);
        let mut members = Vec::with_capacity(nearby.len());
        members.extend(
            (nearby.iter().filter(|&&plane| Some(plane) != left_out))
                .map(|&plane| (plane, offset(plane) / half_width))
                .filter(|(_, t)| t.abs() < 0.999)
                .map(|(plane, t)| Member {
                    plane,
                    t,
                    weight: (1.0 - t * t).powi(2),
                    before: 0.0,
                    own: 1.0,
                    share: 0.0,
                }),
        );

        // Polynomials orthogonal over the members, by their three-term recurrence.
        let (mut before_at_zero, mut own_at_zero, mut norm_before) = (0.0, 1.0, 1.0);
        for _ in 0..TERMS.min(members.len()) {
            let (mut norm, mut moment) = (0.0, 0.0);
            for &Member { t, weight, own, .. } in &members {
                (norm, moment) = (norm + weight * own * own, moment + weight * own * own * t);
            }
            if norm < 1e-4 * norm_before {
                break;
            }
            let (shift, carry) = (moment / norm, norm / norm_before);
            let at_zero = own_at_zero / norm;
            for Member { t, weight, before, own, share, .. } in &mut members {
                *share += *weight * *own * at_zero;
                (*before, *own) = (*own, (*t - shift) * *own - carry * *before);
            }
            (before_at_zero, own_at_zero, norm_before) =
                (own_at_zero, -shift * own_at_zero - carry * before_at_zero, norm);
        }
        members.iter().map(|member| (member.plane, member.share)).collect()
    }
}

/// A plane in the window of a fit.
struct Member {
    plane: usize,
    /// Its place in the window, from -1 to 1, and what it counts for there.
    t: f64,
    weight: f64,
    /// The values there of the last two orthogonal polynomials.
    before: f64,
    own: f64,
    /// Its share in the fitted value, from the polynomials so far.
    share: f64,
}
