//! A Z table in the form that the backends search.

use super::smoothing::{LEAST_PLANES, Smoother};
use super::table::Survey;
use super::{ZTable, bias, interpolate, normalise, twins};
use crate::error::ensure;
use crate::tracking::Settings;
use crate::tracking::plan::z_weight_factors;
use crate::{Device, Result};

/// Rows are padded to whole vectors.
const PITCH_MULTIPLE: usize = 16;
/// Planes are added until neighbours are no farther apart than this angle, so that the mismatch is smooth.
const LARGEST_TURN_RADIANS: f64 = 0.2;
const MOST_PLANES_PER_MEASURED: f64 = 8.0;
/// How far z may lie past the last usable plane, in measured planes.
const MARGIN_PLANES: f64 = 0.5;

/// The default preset has evenly spaced, smoothed planes. qtrk has the measured ones.
#[derive(Clone)]
pub(in crate::tracking) struct Lookup {
    /// By bead, ring and plane.
    pub values: Vec<f32>,
    pub pitch: usize,
    pub(super) rings: usize,
    /// By bead and ring.
    pub ring_weights: Vec<f32>,
    /// The first and last of each bead. Both are zero if it has none.
    pub usable_planes: Vec<[u32; 2]>,
    pub margin_planes: f32,
    plane_z: Vec<f64>,
    /// For each bead, if z is corrected.
    biases: Vec<Vec<f64>>,
    /// By bead and plane, or empty if no plane is.
    ambiguous: Vec<bool>,
}

impl Lookup {
    pub fn new(table: &ZTable, settings: &Settings, device: &Device) -> Result<Self> {
        table.check_fits(settings)?;
        let (rings, beads, factors) = (table.rings(), table.beads(), z_weight_factors(settings)?);
        let full_weights: Vec<f32> =
            table.ring_sizes()?.iter().zip(&factors).map(|(size, factor)| size * factor).collect();
        let mut surveys: Vec<Option<Survey>> = (0..beads).map(|_| None).collect();
        device.workers().for_each(surveys.iter_mut().enumerate(), |(bead, survey)| {
            *survey = Some(table.survey(bead, &full_weights))
        });
        let surveys: Vec<Survey> = surveys.into_iter().flatten().collect();

        let measured = table.stage_positions();
        let positions =
            if settings.is_qtrk() { measured.to_vec() } else { even_positions(measured, &surveys) };
        let pitch = positions.len().next_multiple_of(PITCH_MULTIPLE);
        let len = beads * rings * pitch;
        ensure!(
            len <= 2 * ZTable::MAX_VALUES,
            LimitExceeded,
            "the Z table comes to {len} values, which is too many"
        );
        let (mut values, mut usable_planes) = (vec![0.0; len], vec![[0; 2]; beads]);
        let mut ambiguous = vec![false; beads * positions.len()];
        let beads = values.chunks_exact_mut(rings * pitch).zip(&mut usable_planes).zip(&surveys);
        let beads = beads.zip(ambiguous.chunks_exact_mut(positions.len()));
        device.workers().for_each(beads, |(((values, usable), survey), ambiguous)| {
            for twin in twins::ambiguous_planes(survey) {
                let near = measured[twin.saturating_sub(1)]..=measured[(twin + 1).min(measured.len() - 1)];
                ambiguous[positions.partition_point(|at| at < near.start())
                    ..positions.partition_point(|at| at <= near.end())]
                    .fill(true);
            }
            *usable = resample(survey, measured, &positions, settings.is_qtrk(), |plane, profile| {
                values[plane..]
                    .iter_mut()
                    .step_by(pitch)
                    .zip(profile)
                    .for_each(|(place, value)| *place = *value);
            });
        });

        let mut lookup = Self {
            values,
            pitch,
            rings,
            ring_weights: table
                .ring_coverage()
                .iter()
                .zip(factors.iter().cycle())
                .map(|(share, factor)| share * factor)
                .collect(),
            usable_planes,
            margin_planes: (MARGIN_PLANES * (positions.len() - 1) as f64 / (measured.len() - 1) as f64)
                .min(1.0) as f32,
            plane_z: positions.iter().map(|position| position * table.focal_shift()).collect(),
            biases: Vec::new(),
            ambiguous: if ambiguous.contains(&true) { ambiguous } else { Vec::new() },
        };
        if settings.z_bias_entries > 0 {
            lookup.biases = bias::measure(&lookup, settings, device)?;
        }
        Ok(lookup)
    }

    pub fn planes(&self) -> usize {
        self.plane_z.len()
    }

    /// A row of `pitch` planes for each ring.
    pub fn table_of(&self, bead: usize) -> &[f32] {
        &self.values[bead * self.rings * self.pitch..][..self.rings * self.pitch]
    }

    /// Whether a measured fractional plane looks like a distant one.
    #[inline]
    pub fn is_ambiguous(&self, bead: u32, plane: f32) -> bool {
        let index = || bead as usize * self.planes() + ((plane + 0.5) as usize).min(self.planes() - 1);
        !self.ambiguous.is_empty() && plane.is_finite() && self.ambiguous.get(index()) == Some(&true)
    }

    /// z for a measured fractional plane.
    #[inline]
    pub fn z_at(&self, bead: u32, plane: f32) -> f64 {
        let corrected = |biases: &Vec<f64>| bias::correct(biases, plane.into(), self.planes());
        interpolate(&self.plane_z, self.biases.get(bead as usize).map_or(plane.into(), corrected))
    }
}

/// As many evenly spaced positions as were measured, or more where profiles change fast.
fn even_positions(measured: &[f64], surveys: &[Survey]) -> Vec<f64> {
    let (first, span, gaps) =
        (measured[0], measured[measured.len() - 1] - measured[0], (measured.len() - 1) as f64);
    let typical_turn = |survey: &Survey| {
        let turn_over_span = |pair: &[usize]| {
            let rings = survey.profiles[pair[0]].iter().zip(&survey.profiles[pair[1]]).zip(&survey.weights);
            let squared = rings.map(|((a, b), weight)| weight * (a - b) * (a - b)).sum::<f32>()
                / survey.weights.iter().sum::<f32>();
            f64::from(squared).sqrt() * span / (measured[pair[1]] - measured[pair[0]])
        };
        let mut turns: Vec<f64> = survey.usable.windows(2).map(turn_over_span).collect();
        turns.sort_by(f64::total_cmp);
        turns.get(turns.len() * 3 / 4).copied().unwrap_or(0.0)
    };
    let turn = surveys.iter().map(typical_turn).fold(0.0, f64::max);
    let per_measured = (turn / LARGEST_TURN_RADIANS / gaps).ceil().clamp(1.0, MOST_PLANES_PER_MEASURED);
    let steps = ((gaps * per_measured) as usize).min(ZTable::MAX_PLANES - 1);
    (0..=steps).map(|step| first + span * step as f64 / steps as f64).collect()
}

/// Gives `store` the profile at each of `positions` in the bead's usable range, and returns that range.
fn resample(
    survey: &Survey,
    measured: &[f64],
    positions: &[f64],
    classic: bool,
    mut store: impl FnMut(usize, &[f32]),
) -> [u32; 2] {
    let Survey { usable, profiles, weights, .. } = survey;
    let (Some(&first), Some(&last)) = (usable.first(), usable.last()) else { return [0; 2] };
    let slack = 1e-3 * (positions[1] - positions[0]);
    let planes = positions.partition_point(|&at| at < measured[first] - slack)
        ..positions.partition_point(|&at| at <= measured[last] + slack);
    if planes.len() < LEAST_PLANES {
        return [0; 2];
    }
    let smoother = Smoother::new(measured, profiles, weights);
    let reach = if classic { 2 } else { smoother.best_reach(usable) };
    for plane in planes.clone() {
        if classic && usable.binary_search(&plane).is_ok() {
            store(plane, &profiles[plane]);
        } else {
            let mut profile = smoother.profile_at(usable, reach, positions[plane]);
            if !classic {
                normalise(&mut profile, weights);
            }
            store(plane, &profile);
        }
    }
    [planes.start as u32, planes.end as u32 - 1]
}
