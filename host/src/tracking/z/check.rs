//! Whether the frames of a Z stack fit their stage positions.
//!
//! The picture should change when the stage does, and only then. The *change* between two frames is the mean squared
//! difference of their normalised radial profiles.

use beadvox_gpu::tracking::Pair;

use super::ZTable;
use crate::Result;
use crate::error::{ensure, error};
use crate::tracking::statistics::quantile;

/// A step of the stage is compared with this many on each side.
const NEARBY_STEPS: usize = 5;
/// A position is stray if the stage seems to step this many times as far as usual, while the picture changes by less
/// than the second factor times the usual. A true step of that size changes it by the square of the first.
const STRAY_STEP_RATIO: f64 = 8.0;
const STRAY_CHANGE_RATIO: f64 = 3.0;
/// Noise makes no step larger than this multiple of the usual one that it undoes.
const JITTER_RATIO: f64 = 8.0;
/// The sweep starts again where the picture changes by this many times the usual, and by at least the second.
const RESTART_CHANGE_RATIO: f64 = 25.0;
const LEAST_RESTART_CHANGE: f64 = 0.05;
/// The picture changes at every nth frame if most changes there are this many times most others.
const RHYTHM_RATIO: f64 = 2.0;
const LEAST_BEATS: usize = 8;
const LONGEST_RHYTHM_FRAMES: usize = 500;
/// The stage has moved if distant planes differ by this many times as much as neighbours, and by the second.
const MOVED_RATIO: f64 = 2.0;
const CLEARLY_MOVED_RATIO: f64 = 8.0;
const LEAST_MOVED_CHANGE: f64 = 0.002;
/// A stall lasts this many planes, over which a profile changes by less than this share of a brisk step.
const STALLED_PLANES: usize = 10;
const STALLED_SHARE: f64 = 0.2;

/// The frames so far, in order.
#[derive(Default)]
pub(super) struct History {
    frames: Vec<Frame>,
    /// By bead.
    recent: Vec<Recent>,
}

#[derive(Clone, Copy)]
struct Frame {
    position: f64,
    /// The median change of the beads since one and two frames before. NaN if none was seen in both.
    changes: [f64; 2],
}

/// The last two profiles of a bead, and the changes that have not been handed to the history yet.
#[derive(Clone, Default)]
pub(super) struct Recent {
    profiles: [Vec<Pair>; 2],
    changes: Vec<[f64; 2]>,
}

impl Recent {
    /// Takes the bead's profile in the next frame, if it was found there.
    pub fn compare(&mut self, profile: Option<&[Pair]>) {
        let profile = profile.unwrap_or_default();
        self.changes.push(self.profiles.each_ref().map(|earlier| {
            let rings =
                || profile.iter().zip(earlier).map(|(a, b)| (a.second.min(b.second), a.first - b.first));
            let squares: f32 = rings().map(|(weight, difference)| weight * difference * difference).sum();
            f64::from(squares / rings().map(|(weight, _)| weight).sum::<f32>())
        }));
        self.profiles.swap(0, 1);
        profile.clone_into(&mut self.profiles[0]);
    }
}

impl History {
    pub fn frame_count(&self) -> usize {
        self.frames.len()
    }

    pub fn take_recent(&mut self, bead: usize) -> Recent {
        self.recent.get_mut(bead).map(std::mem::take).unwrap_or_default()
    }

    /// Adds frames at one position, which each of `beads` has compared.
    pub fn add(&mut self, position: f64, frames: usize, beads: Vec<(usize, Recent)>) {
        for frame in 0..frames {
            let median =
                |lag: usize| quantile(beads.iter().map(|(_, recent)| recent.changes[frame][lag]), 0.5);
            self.frames.push(Frame { position, changes: [median(0), median(1)] });
        }
        for (bead, recent) in beads {
            self.recent.resize(self.recent.len().max(bead + 1), Recent::default());
            self.recent[bead] = Recent { changes: Vec::new(), ..recent };
        }
    }

    /// How far the stage has moved before a frame other than the first.
    fn step(&self, frame: usize) -> f64 {
        (self.frames[frame].position - self.frames[frame - 1].position).abs()
    }

    fn change(&self, frame: usize) -> f64 {
        self.frames[frame].changes[0]
    }

    /// The frames before which the stage has moved by more than its jitter.
    fn moves(&self) -> Vec<usize> {
        let positions = || self.frames.iter().map(|frame| frame.position);
        let range = quantile(positions(), 0.9) - quantile(positions(), 0.1);
        // A sensor's noise shows as small steps, most of which undo the one before.
        let triples = self.frames.windows(3).map(|three| [0, 1, 2].map(|frame| three[frame].position));
        let reversals: Vec<f64> = triples
            .filter(|[a, b, c]| (b - a) * (c - b) < 0.0)
            .map(|[a, b, c]| (b - a).abs().min((c - b).abs()))
            .collect();
        let is_noisy = 4 * reversals.len() > self.frames.len();
        let jitter =
            Some(JITTER_RATIO * quantile(reversals, 0.5)).filter(|&jitter| is_noisy && jitter < range / 4.0);
        let least_step = (range / self.frames.len() as f64 / 2.0).max(jitter.unwrap_or(0.0));
        (1..self.frames.len()).filter(|&frame| self.step(frame) > least_step).collect()
    }

    /// Fails if a position is stray, or if the sweep starts again while the positions go on.
    pub fn check_positions(&self) -> Result<()> {
        let moves = self.moves();
        let around = |frame: usize| {
            let place = moves.partition_point(|&other| other < frame);
            let nearby =
                &moves[place.saturating_sub(NEARBY_STEPS)..(place + NEARBY_STEPS + 1).min(moves.len())];
            let usual_step = quantile(nearby.iter().map(|&other| self.step(other)), 0.5);
            let usual_change = quantile(nearby.iter().map(|&other| self.change(other)), 0.7);
            (usual_step, usual_change)
        };
        for frame in 1..self.frames.len() {
            let (usual_step, usual_change) = around(frame);
            let is_long_step = self.step(frame) > STRAY_STEP_RATIO * usual_step;
            if is_long_step && self.change(frame) < STRAY_CHANGE_RATIO * usual_change {
                let (from, to) = (self.frames[frame - 1].position, self.frames[frame].position);
                return Err(error!(
                    InvalidInput,
                    "a stage position is stray: it leaps from {from} to {to} at frame {frame}, where the picture changes \
                     as it does for a step of {}",
                    usual_step as f32
                ));
            }
            // One spoilt frame is no new sweep: the frames on its two sides are alike.
            let least = (RESTART_CHANGE_RATIO * usual_change).max(LEAST_RESTART_CHANGE);
            let lasts = |frame: usize| self.frames.get(frame).is_some_and(|frame| frame.changes[1] > least);
            let is_restart = self.change(frame) > least
                && lasts(frame)
                && lasts(frame + 1)
                && self.is_only_leap(frame, least);
            ensure!(
                !(is_restart && self.step(frame) < 2.0 * usual_step),
                InvalidInput,
                "the picture leaps at frame {frame}, but the stage position does not; the stack seems to hold several \
                 sweeps with the positions of one"
            );
        }
        Ok(())
    }

    /// Whether no other frame within a few planes changes by `least`, as those at the other end of some spoilt planes do.
    fn is_only_leap(&self, frame: usize, least: f64) -> bool {
        let reach = 4 * self.frames.len() / (self.moves().len() + 1);
        let nearby = frame.saturating_sub(reach).max(1)..(frame + reach + 1).min(self.frames.len());
        nearby.filter(|&other| other != frame).all(|other| self.change(other) < least)
    }

    /// Fails if the picture changes in another rhythm than the positions.
    pub fn check_grouping(&self) -> Result<()> {
        let moves = self.moves();
        let stated = self.frames.len() as f64 / (moves.len() + 1) as f64;
        let wrongly_grouped = |per_plane: usize| {
            error!(
                InvalidInput,
                "the frames seem to be grouped wrongly: the picture changes with {}, but the stage position with every {stated:.0}",
                if per_plane == 1 { "every frame".into() } else { format!("every {per_plane} frames") }
            )
        };
        if let Some((period, first)) = self.rhythm(&moves) {
            let beats = || (first..self.frames.len()).step_by(period);
            let travel =
                |frames: &mut dyn Iterator<Item = usize>| frames.map(|frame| self.step(frame)).sum::<f64>();
            let moves_on_beats = travel(&mut beats()) > 0.6 * travel(&mut moves.iter().copied());
            let beats_with_moves =
                4 * beats().filter(|beat| moves.binary_search(beat).is_ok()).count() > 3 * beats().count();
            if !(moves_on_beats && beats_with_moves) && stated.round() as usize == period {
                return Err(error!(
                    InvalidInput,
                    "the frames are out of step with the stage positions: the picture first changes at frame {first}, \
                     and the position at frame {}",
                    moves.first().unwrap_or(&0)
                ));
            }
            return if moves_on_beats && beats_with_moves { Ok(()) } else { Err(wrongly_grouped(period)) };
        }
        // While the stage runs on, every frame changes the picture alike, and two change it four times as much as one.
        let rests = || (2..self.frames.len()).filter(|frame| moves.binary_search(frame).is_err());
        let over_two = quantile(rests().map(|frame| self.frames[frame].changes[1] / self.change(frame)), 0.5);
        let after_moves = rests().filter(|frame| moves.binary_search(&(frame - 1)).is_ok());
        let move_over_rest =
            quantile(after_moves.map(|frame| self.change(frame - 1) / self.change(frame)), 0.5);
        let is_running = stated > 1.5
            && over_two > 2.5
            && move_over_rest < 1.5
            && self.frames.windows(2).any(|pair| pair[0].position == pair[1].position);
        if is_running { Err(wrongly_grouped(1)) } else { Ok(()) }
    }

    /// The least period in which the picture changes while it rests in between, and the first frame with a change.
    fn rhythm(&self, moves: &[usize]) -> Option<(usize, usize)> {
        let count = self.frames.len();
        let periods = 2..=(count / (LEAST_BEATS + 1)).min(LONGEST_RHYTHM_FRAMES);
        let at_rest = quantile((1..count).map(|frame| self.change(frame)), 0.4);
        periods.flat_map(|period| (1..=period).map(move |first| (period, first))).find(|&(period, first)| {
            let on_beats = quantile((first..count).step_by(period).map(|frame| self.change(frame)), 0.25);
            let stands_out_from = |frames: &mut dyn Iterator<Item = usize>| {
                let between = frames.filter(|frame| frame % period != first % period);
                let usual = quantile(between.map(|frame| self.change(frame)), 0.75);
                usual.is_nan() || on_beats > RHYTHM_RATIO * usual
            };
            // The first test is the quick one. The last rules out a chance rhythm among the true moves.
            on_beats > RHYTHM_RATIO * at_rest
                && stands_out_from(&mut (1..count))
                && stands_out_from(&mut moves.iter().copied())
        })
    }
}

/// Fails if no bead looks different at distant planes.
pub(super) fn check_movement(table: &ZTable) -> Result<()> {
    let ring_sizes = table.ring_sizes()?;
    let has_moved = |bead: usize| {
        let survey = table.survey(bead, &ring_sizes);
        let total: f32 = survey.weights.iter().sum();
        let typical_change = |planes: &[usize], apart: usize| {
            let change = |(&a, &b): (&usize, &usize)| {
                let rings = survey.profiles[a].iter().zip(&survey.profiles[b]).zip(&survey.weights);
                f64::from(rings.map(|((a, b), weight)| weight * (a - b) * (a - b)).sum::<f32>() / total)
            };
            quantile(planes.iter().zip(planes.iter().skip(apart)).map(change), 0.5)
        };
        let moves_in = |planes: &[usize]| {
            // Neighbours that differ this much are a coarse table, and not noise.
            let least = (MOVED_RATIO * typical_change(planes, 1)).clamp(LEAST_MOVED_CHANGE, 0.2);
            typical_change(planes, planes.len() / 2) > least
        };
        // A stretch has stalled if it shows only noise, which is far less than one step of a stretch that clearly moves.
        let stretches = || {
            let changes =
                |planes| (planes, typical_change(planes, 1), typical_change(planes, STALLED_PLANES - 3));
            survey.usable.windows(STALLED_PLANES).map(changes)
        };
        let moving = stretches().filter(|&(_, step, across)| across > CLEARLY_MOVED_RATIO * step);
        let brisk_step = moving.map(|(_, step, _)| step).fold(0.0, f64::max);
        let mean_step = |planes: &[usize]| {
            let positions = table.stage_positions();
            (positions[planes[planes.len() - 1]] - positions[planes[0]]) / (planes.len() - 1) as f64
        };
        let stall = stretches().find(|&(planes, step, across)| {
            across < (MOVED_RATIO * step).min(STALLED_SHARE * brisk_step)
                && mean_step(planes) > 0.5 * mean_step(&survey.usable)
        });
        (!survey.usable.is_empty()).then(|| (moves_in(&survey.usable), stall.map(|(planes, ..)| planes[0])))
    };
    let verdicts: Vec<(bool, Option<usize>)> = (0..table.bead_count()).filter_map(has_moved).collect();
    ensure!(
        verdicts.is_empty() || verdicts.iter().any(|&(has_moved, _)| has_moved),
        InvalidInput,
        "the beads look the same at every stage position; the stage seems not to have moved"
    );
    let stalls: Option<Vec<usize>> = verdicts.iter().map(|&(_, stall)| stall).collect();
    if let Some(&plane) = stalls.as_ref().and_then(|planes| planes.first()) {
        let position = table.stage_positions()[plane];
        return Err(crate::error::error!(
            InvalidInput,
            "the beads stop changing at the stage position {position}; the stage seems to have stalled there"
        ));
    }
    Ok(())
}
