//! Matching the beads of a frame with those of a Z table.
//!
//! The stage may have moved, so a bead's own place does not tell which it is. The shift of the whole field is found first:
//! each pair of a found bead and a table's bead votes for one, and the likeliest shifts are tried on all beads. A shift is
//! believed only if no other does nearly as well, as one does in a lattice, and if chance does not explain it.

use std::collections::HashMap;
use std::f64::consts::PI;

use crate::tracking::statistics::quantile;
use crate::tracking::{FrameLayout, Settings, distance_px};

type Point = [f64; 2];

/// A bead is at its place if it is within this share of the ROI. That leaves a tethered bead room to sway, and keeps out a
/// neighbour that is far enough away to be tracked.
pub(in crate::run) const SAME_PLACE_SHARE: f64 = 0.25;
/// A bead is matched only if the second nearest is this many times as far away.
const RUNNER_UP_RATIO: f64 = 2.0;
/// So many of the shifts with the most votes are tried.
const TRIED_SHIFTS: usize = 64;
/// In a large field only some of the table's beads vote, so that there are at most this many votes.
const MOST_VOTES: usize = 1 << 21;
/// A shift is not believed if as good a one would turn up in this share of unrelated fields.
const MOST_CHANCE: f64 = 0.05;
/// No agreement counts as closer than this, which is about how well beads are found and how still they stay.
const LEAST_SCATTER_PX: f64 = 2.0;

/// How found beads lie against a table's.
pub(in crate::run) struct FieldMatch {
    /// From the table's places to the found ones.
    #[cfg_attr(not(feature = "io"), expect(dead_code))]
    pub shift_px: Point,
    /// For each found bead, its number in the table.
    pub beads: Vec<Option<u32>>,
}

/// Points in order of x, each with its index in the caller's list.
struct Points(Vec<(Point, usize)>);

impl Points {
    fn new(points: impl Iterator<Item = (Point, usize)>) -> Self {
        let mut points: Vec<_> = points.collect();
        points.sort_by(|a, b| a.0[0].total_cmp(&b.0[0]));
        Self(points)
    }

    /// The point within `reach_px` of `to`, unless there is none, or another is nearly as near.
    fn only_one_near(&self, to: Point, reach_px: f64) -> Option<(Point, usize)> {
        let window_px = RUNNER_UP_RATIO * reach_px;
        let first = self.0.partition_point(|(point, _)| point[0] < to[0] - window_px);
        let near = self.0[first..].iter().take_while(|(point, _)| point[0] <= to[0] + window_px);
        let distance = |entry: &&(Point, usize)| distance_px(entry.0, to);
        let nearest = near.clone().min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        let nearest_px = distance(&nearest);
        let rivals = near.filter(|entry| distance(entry) <= RUNNER_UP_RATIO * nearest_px).count();
        (nearest_px <= reach_px && rivals == 1).then_some(*nearest)
    }
}

struct Field {
    found: Points,
    table: Points,
    frame_size_px: Point,
    roi_size_px: Point,
    tolerance_px: f64,
}

/// One shift, tried on all beads.
struct Trial {
    shift_px: Point,
    pairs: Vec<Pair>,
    /// The table's beads that would be in view, and have no partner.
    missing: usize,
}

struct Pair {
    found: usize,
    bead: usize,
    offset_px: Point,
}

/// `None` if it is in doubt.
pub(in crate::run) fn match_field(
    found: &[Point],
    table_places: &[Option<Point>],
    layout: FrameLayout,
    settings: &Settings,
) -> Option<FieldMatch> {
    let field = Field {
        found: Points::new(found.iter().copied().zip(0..)),
        table: Points::new(table_places.iter().zip(0..).filter_map(|(&place, bead)| Some((place?, bead)))),
        frame_size_px: [layout.width() as f64, layout.height() as f64],
        roi_size_px: [settings.roi_width() as f64, settings.roi_height() as f64],
        tolerance_px: SAME_PLACE_SHARE * settings.smaller_side_px() as f64,
    };
    let trial = field.believed_trial()?;
    let mut beads = vec![None; found.len()];
    trial.pairs.iter().for_each(|pair| beads[pair.found] = Some(pair.bead as u32));
    Some(FieldMatch { shift_px: trial.shift_px, beads })
}

impl Field {
    fn believed_trial(&self) -> Option<Trial> {
        // A single pair fits any shift, so it is no evidence for one.
        let mut moved: Vec<_> = self.likely_shifts().into_iter().map(|shift| self.settle(shift)).collect();
        moved.retain(|trial| trial.pairs.len() >= 2);
        let differs = |a: &Trial, b: &Trial| distance_px(a.shift_px, b.shift_px) > self.tolerance_px;

        // Most stages stay where they are. That is believed unless a shift explains the beads better.
        let stayed = self.settle([0.0; 2]);
        let is_better = |rival: &Trial| {
            let (own, other) = (stayed.pairs.len(), rival.pairs.len());
            other > own || other == own && rival.missing < stayed.missing && 2 * other > self.found.0.len()
        };
        let is_near = distance_px(stayed.shift_px, [0.0; 2]) <= self.tolerance_px;
        if is_near
            && !stayed.pairs.is_empty()
            && !moved.iter().any(|rival| differs(rival, &stayed) && is_better(rival))
        {
            return Some(stayed);
        }
        if let ([(found, _)], [(place, _)]) = (&self.found.0[..], &self.table.0[..]) {
            // One bead alone has no neighbour to be confused with, as long as it is within its old ROI.
            return (distance_px(*found, *place) < 2.0 * self.tolerance_px)
                .then(|| self.try_shift(minus(*found, *place)));
        }

        moved.sort_by_key(|trial| trial.pairs.len());
        let best = moved.pop()?;
        let is_outdone = |rival: &Trial| {
            let (own, other) = (best.pairs.len(), rival.pairs.len());
            2 * other <= own || other < own && rival.missing > best.missing
        };
        let is_alone = moved.iter().all(|rival| !differs(rival, &best) || is_outdone(rival));
        (is_alone && self.chance_of(&best) < MOST_CHANCE).then_some(best)
    }

    fn likely_shifts(&self) -> Vec<Point> {
        let stride = (self.found.0.len() * self.table.0.len()).div_ceil(MOST_VOTES).max(1);
        let mut cells: HashMap<[i64; 2], (usize, Point)> = HashMap::new();
        for (place, _) in self.table.0.iter().step_by(stride) {
            for shift in self.found.0.iter().map(|(found, _)| minus(*found, *place)) {
                let (votes, sum) =
                    cells.entry(shift.map(|px| (px / self.tolerance_px).round() as i64)).or_default();
                *votes += 1;
                *sum = [sum[0] + shift[0], sum[1] + shift[1]];
            }
        }
        let mut cells: Vec<_> = cells.into_iter().collect();
        cells.sort_unstable_by_key(|&(cell, (votes, _))| (std::cmp::Reverse(votes), cell));
        cells
            .into_iter()
            .take(TRIED_SHIFTS)
            .map(|(_, (votes, sum))| sum.map(|px| px / votes as f64))
            .collect()
    }

    /// Tries a rough shift, and then the median shift of the pairs that it gives.
    fn settle(&self, shift_px: Point) -> Trial {
        let rough = self.try_shift(shift_px);
        if rough.pairs.is_empty() {
            return rough;
        }
        self.try_shift([0, 1].map(|axis| quantile(rough.pairs.iter().map(|pair| pair.offset_px[axis]), 0.5)))
    }

    fn try_shift(&self, shift_px: Point) -> Trial {
        let mut trial = Trial { shift_px, pairs: Vec::new(), missing: 0 };
        for &(place, bead) in &self.table.0 {
            let expected = [place[0] + shift_px[0], place[1] + shift_px[1]];
            let partner = self.found.only_one_near(expected, self.tolerance_px).filter(|&(found, _)| {
                self.table
                    .only_one_near(minus(found, shift_px), self.tolerance_px)
                    .is_some_and(|back| back.1 == bead)
            });
            let is_in_view = |axis: usize| {
                let margin_px = self.roi_size_px[axis] / 2.0;
                (margin_px..=self.frame_size_px[axis] - margin_px).contains(&expected[axis])
            };
            match partner {
                Some((at, found)) => trial.pairs.push(Pair { found, bead, offset_px: minus(at, place) }),
                None => trial.missing += usize::from(is_in_view(0) && is_in_view(1)),
            }
        }
        trial
    }

    /// The number of shifts that would match as many beads as closely, if the found ones lay at random.
    fn chance_of(&self, trial: &Trial) -> f64 {
        let (found, pairs) = (self.found.0.len() as f64, trial.pairs.len());
        let misses_px = trial.pairs.iter().map(|pair| distance_px(pair.offset_px, trial.shift_px));
        let scatter_px = misses_px.fold(LEAST_SCATTER_PX, f64::max);
        let hit_chance = found * PI * scatter_px.powi(2) / (self.frame_size_px[0] * self.frame_size_px[1]);
        // One pair sets the shift. The others are any of the remaining beads in view.
        let others_in_view = pairs - 1 + trial.missing;
        let log_of_others: f64 =
            (1..pairs).map(|nth| ((others_in_view + 1 - nth) as f64 / nth as f64 * hit_chance).ln()).sum();
        found * self.table.0.len() as f64 / pairs as f64 * log_of_others.exp()
    }
}

fn minus(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1]]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tracking::PixelFormat;

    const SIDE_PX: f64 = 1000.0;

    fn beads_of(found: &[Point], places: &[Point]) -> Option<Vec<Option<u32>>> {
        let layout = FrameLayout::new(PixelFormat::U8, SIDE_PX as usize, SIDE_PX as usize).unwrap();
        let places: Vec<_> = places.iter().copied().map(Some).collect();
        match_field(found, &places, layout, &Settings::new(64, 64)).map(|matched| matched.beads)
    }

    /// Beads at least a ROI apart, in and around the frame.
    fn scattered(random: &mut fastrand::Rng, count: usize) -> Vec<Point> {
        let mut beads: Vec<Point> = Vec::new();
        while beads.len() < count {
            let bead = [(); 2].map(|()| 1.6 * SIDE_PX * random.f64() - 0.3 * SIDE_PX);
            if beads.iter().all(|&other| distance_px(other, bead) > 64.0) {
                beads.push(bead);
            }
        }
        beads
    }

    fn is_in_view(point: &Point) -> bool {
        point.iter().all(|at| (32.0..SIDE_PX - 32.0).contains(at))
    }

    #[test]
    fn a_field_that_has_moved_and_lost_beads_is_recognised() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut matched, mut matchable) = (0, 0);
        for round in 0..400 {
            let sample = scattered(&mut random, [25, 60, 200, 250][round % 4]);
            // The table has only some of the beads.
            let places: Vec<_> =
                sample.iter().copied().filter(|bead| is_in_view(bead) && random.f64() < 0.8).collect();
            let shift = [(); 2].map(|()| [0.0, 80.0, 400.0][round % 3] * (random.f64() - 0.5));
            let now = |bead: &Point| {
                let at = [0, 1].map(|axis| bead[axis] + shift[axis] + 8.0 * (random.f64() - 0.5));
                let number = places.iter().position(|place| place == bead).map(|number| number as u32);
                (is_in_view(&at) && random.f64() < 0.85).then_some((at, number))
            };
            let (found, truth): (Vec<_>, Vec<_>) = sample.iter().filter_map(now).unzip();
            matchable += truth.iter().flatten().count();
            for (bead, truth) in beads_of(&found, &places).unwrap_or_default().into_iter().zip(truth) {
                assert!(bead.is_none() || bead == truth, "round {round}");
                matched += usize::from(bead.is_some());
            }
        }
        assert!(matched as f64 > 0.99 * matchable as f64, "{matched} of {matchable}");
    }

    #[test]
    fn another_field_is_not_matched() {
        let mut random = fastrand::Rng::with_seed(2);
        let fooled = (0..300).filter(|round| {
            let [found, places] = [(); 2].map(|()| {
                scattered(&mut random, [12, 40, 200][round % 3])
                    .into_iter()
                    .filter(is_in_view)
                    .collect::<Vec<_>>()
            });
            beads_of(&found, &places).is_some()
        });
        assert!(fooled.count() <= 6);
    }

    #[test]
    fn a_lattice_is_matched_only_where_it_has_stayed() {
        let lattice = |shift_px: f64| -> Vec<Point> {
            let all = (0..400)
                .map(|index| [f64::from(index % 20 - 3) * 70.0 + shift_px, f64::from(index / 20) * 70.0]);
            all.filter(is_in_view).collect()
        };
        let places = lattice(0.0);
        let stayed = beads_of(&lattice(3.0), &places).unwrap();
        assert!(stayed.into_iter().eq((0..places.len() as u32).map(Some)));
        for shift_px in [25.0, 35.0, 45.0, 110.0] {
            assert_eq!(beads_of(&lattice(shift_px), &places), None, "{shift_px}");
        }
    }

    #[test]
    fn a_neighbour_does_not_inherit_the_table_of_a_bead_that_has_gone() {
        let places = [[100.0, 100.0], [300.0, 140.0]];
        assert_eq!(beads_of(&[[128.0, 100.0], [301.0, 140.0]], &places), Some(vec![None, Some(1)]));
        assert_eq!(beads_of(&[[128.0, 100.0]], &places[..1]), Some(vec![Some(0)]));
        assert_eq!(beads_of(&[[140.0, 100.0]], &places[..1]), None);
    }
}
