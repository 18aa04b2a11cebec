//! Moving a run between the CPU and a GPU, where the user has named no device.

use std::sync::atomic::AtomicBool;

use beadvox::tracking::Tracker;
use beadvox::{Device, Result};

use super::engine;
use super::following::Following;
use super::results::Results;
use crate::hardware::Automatic;
use crate::job_length::tracking_repays_a_gpu;
use crate::setup::Setup;

/// The same tracker on a GPU, if the run is long and a GPU can take it.
pub fn on_best_device(tracker: Tracker, setup: &mut Setup) -> Result<Tracker> {
    let device = &tracker.devices()[0];
    let Some(automatic) = Automatic::get() else { return Ok(tracker) };
    if device.is_gpu() || !tracking_repays_a_gpu(setup, device.threads()) {
        return Ok(tracker);
    }
    let Some(gpu) = automatic.first_gpu() else { return Ok(tracker) };
    match tracker.clone_to(&gpu) {
        Ok(moved) => {
            setup.settings.device = gpu.to_string();
            Ok(moved)
        }
        Err(error) if automatic.takes_over(&gpu, &error) => Ok(tracker),
        Err(error) => Err(error),
    }
}

/// [`engine::run`], with the CPU going on from the frame at which a GPU failed. `device` becomes the last one used.
pub fn run_to_the_end(
    tracker: Tracker,
    mut beads: Following,
    setup: &mut Setup,
    results: &mut Results,
    interrupted: &AtomicBool,
    device: &mut Device,
) -> Result<()> {
    let Some(automatic) = Automatic::get().filter(|_| device.is_gpu()) else {
        return engine::run(tracker, &mut beads, setup, results, interrupted);
    };
    let on_cpu = tracker.clone_to(&automatic.cpu)?;
    let Err(error) = engine::run(tracker, &mut beads, setup, results, interrupted) else { return Ok(()) };
    if !automatic.takes_over(device, &error) {
        return Err(error);
    }
    *device = automatic.cpu.clone();
    let first_frame = setup.frames.start;
    setup.frames.start += results.frames;
    let outcome = engine::run(on_cpu, &mut beads, setup, results, interrupted);
    setup.frames.start = first_frame;
    outcome
}
