//! What the Python module and the C library need beyond the API. It changes without notice.

use std::ops::ControlFlow;

pub use crate::device::interrupt::{interruptible, stop_if_asked};
use crate::tracking::z::{LEAST_PLANES, Smoother};
use crate::tracking::{Frames, Localization, Roi, Settings, Tracker, simulation};
use crate::{Device, Error, ErrorKind, Result};

/// The fewest planes that [`smooth_profiles`] takes.
pub const LEAST_SMOOTHED_PLANES: usize = LEAST_PLANES;

/// An error like the library's own.
pub fn error(kind: ErrorKind, message: String) -> Error {
    Error::new(kind, message)
}

/// Tracks `rois` in every frame, or without any each frame as one ROI, and gives `take` the rows in order, a part at a
/// time. On a GPU that overlaps the tracking of later parts. If `take` breaks, the rest is not tracked.
pub fn track_in_parts<B>(
    tracker: &mut Tracker,
    frames: &Frames,
    rois: Option<&[Roi]>,
    take: impl FnMut(&[Localization]) -> ControlFlow<B>,
) -> Result<ControlFlow<B>> {
    tracker.track_in_parts(frames, rois, take)
}

/// All that a set of beads knows, for this version's [`restore_beads`].
#[cfg(feature = "io")]
pub fn store_beads(beads: &crate::tracking::BeadSet) -> Result<String> {
    Ok(serde_json::to_string(&beads.memory()).map_err(std::io::Error::from)?)
}

/// Puts `beads` in the state that [`store_beads`] has stored.
#[cfg(feature = "io")]
pub fn restore_beads(beads: &mut crate::tracking::BeadSet, stored: &str) -> Result<()> {
    beads.restore(serde_json::from_str(stored).map_err(std::io::Error::from)?)
}

/// Calls `work` on every item, on the host threads of `device`.
pub fn on_threads<I: Iterator + Send>(device: &Device, items: I, work: impl Fn(I::Item) + Sync) {
    device.workers().for_each(items, work);
}

/// The sum of the products of two slices of one length, in vectors.
#[inline]
pub fn dot(a: &[f32], b: &[f32]) -> f64 {
    crate::tracking::z::dot(a, b)
}

/// Gives `values` the mean 0 and the variance 1 by `weights`. Constant values become NaN.
pub fn normalise(values: &mut [f32], weights: &[f32]) {
    crate::tracking::z::normalise(values, weights);
}

/// Smooths normalised profiles along their rising `positions`, as those of a Z table are. Returns even positions,
/// `steps_per_plane` to each plane, and a profile for each.
pub fn smooth_profiles(
    positions: &[f64],
    profiles: &[Vec<f32>],
    weights: &[f32],
    steps_per_plane: usize,
) -> (Vec<f64>, Vec<Vec<f32>>) {
    let smoother = Smoother::new(positions, profiles, weights);
    let mut usable: Vec<usize> = (0..positions.len()).collect();
    smoother.drop_outliers(&mut usable);
    let reach = smoother.best_reach(&usable);
    let [first, last] = [usable[0], usable[usable.len() - 1]].map(|plane| positions[plane]);
    let steps = (usable.len() - 1) * steps_per_plane;
    let at_step = |step: usize| first + (last - first) * step as f64 / steps as f64;
    (0..=steps).map(at_step).map(|z| (z, smoother.profile_at(&usable, reach, z))).unzip()
}

/// A source of noise: it draws a Poisson count for a mean.
pub fn poisson_counts(seed: u64) -> impl FnMut(f64) -> f64 {
    let mut noise = simulation::ShotNoise::new(seed);
    move |mean| noise.count(mean)
}

/// A source of normal numbers with the deviation 1.
pub fn normal_numbers(seed: u64) -> impl FnMut() -> f64 {
    let mut noise = simulation::ShotNoise::new(seed);
    move || noise.normal()
}

/// A tracker that finds centres as qtrk does while it builds a table: by QI without its window, from a centre of mass
/// without a background. Of `settings` it takes the ROI's size, and QI's sampling and iterations.
pub fn table_centre_tracker(device: &Device, settings: &Settings) -> Result<Tracker> {
    Tracker::for_qtrk_tables(device, settings)
}
