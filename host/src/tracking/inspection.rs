//! The inside of qtrk's QI, for debugging.

use beadvox_gpu::tracking::classic::{joined_quadrants, qi_iteration};
use beadvox_gpu::tracking::start::centre_of_mass;
use beadvox_gpu::tracking::{Point, Stages, Team};

use super::cpu::Worker;
use super::work::Work;

/// One iteration of qtrk's QI on one ROI, from [`Tracker::inspect`](super::Tracker::inspect).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QiIteration {
    /// The mean of each ring, before the window, in the quadrants (+x, +y), (-x, +y), (-x, -y) and (+x, -y).
    pub quadrants: [Vec<f32>; 4],
    /// The x and the y profile.
    pub profiles: [Vec<f32>; 2],
    /// Each profile's correlation with its reverse, with zero lag at half the length.
    pub correlations: [Vec<f32>; 2],
    /// x and y in the ROI after this iteration.
    pub centre: [f32; 2],
}

impl QiIteration {
    pub(super) fn new(
        length: usize,
        centre: Point,
        quadrant_value: impl Fn(usize) -> f32,
        profile: impl Fn(usize, usize) -> f32,
        correlation: impl Fn(usize, usize) -> f32,
    ) -> Self {
        Self {
            quadrants: [0, 1, 2, 3].map(|quadrant| {
                (0..length / 2).map(|ring| quadrant_value(quadrant * length / 2 + ring)).collect()
            }),
            profiles: [0, 1].map(|axis| (0..length).map(|index| profile(axis, index)).collect()),
            correlations: [0, 1].map(|axis| (0..length).map(|lag| correlation(axis, lag)).collect()),
            centre,
        }
    }

    /// Writes iterations as CSV with the columns `iteration,series,index,value`.
    #[cfg(feature = "cli")]
    pub(crate) fn write_csv(iterations: &[Self], mut output: impl std::io::Write) -> crate::Result<()> {
        const NAMES: [&str; 9] = [
            "quadrant0",
            "quadrant1",
            "quadrant2",
            "quadrant3",
            "profile_x",
            "profile_y",
            "correlation_x",
            "correlation_y",
            "centre",
        ];
        writeln!(output, "iteration,series,index,value")?;
        for (number, Self { quadrants, profiles, correlations, centre }) in iterations.iter().enumerate() {
            let series =
                quadrants.iter().chain(profiles).chain(correlations).map(Vec::as_slice).chain([&centre[..]]);
            for (name, values) in NAMES.iter().zip(series) {
                for (index, value) in values.iter().enumerate() {
                    writeln!(output, "{number},{name},{index},{value}")?;
                }
            }
        }
        Ok(output.flush()?)
    }
}

pub(super) fn on_cpu(work: &Work, bytes: &[u8]) -> Vec<QiIteration> {
    let (plan, mut worker) = (&work.model.plan, Worker::new(work.model));
    let (mut stages, levels) = worker.load(work, bytes, 0);
    let (mut centre, team) = (centre_of_mass(&mut stages, plan, &levels), stages.all());
    let sample = |index| team.get(plan.arrays.samples, index);
    let iteration = |number| {
        centre = qi_iteration(&mut stages, plan, &levels, centre, number);
        QiIteration::new(
            plan.profile_length as usize,
            centre,
            |index| sample(index as u32),
            |axis, index| joined_quadrants(team, plan, axis as u32, index as u32, sample),
            |axis, lag| team.get(plan.arrays.correlations, axis as u32 * plan.profile_length + lag as u32),
        )
    };
    (0..plan.iterations).map(iteration).collect()
}
