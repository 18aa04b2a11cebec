//! `cargo bench --bench program [-- cpu|gpu] [-- --quick]`: `beadvox track` on a cached NPY file, beside the
//! library on the same frames in memory.

mod support;
#[allow(dead_code)]
#[path = "../host/src/cli/bench/tracking"]
mod tracking {
    pub mod workload;
}

use std::io;
use std::path::Path;
use std::process::Command;

use beadvox::io::{ZTableFile, write_volume};
use beadvox::volume::Volume;
use beadvox::{Device, Result};
use support::report::{self, Report, median_seconds};
use tracking::workload::{BEADS, Workload};

const SIZE: usize = 100;
const RUNS: usize = 3;

fn main() -> Result<()> {
    support::on_each_device(run)
}

fn run(device: &Device, quick: bool, report: &mut Report) -> Result<()> {
    let (workload, folder) = (Workload::new(SIZE, if quick { 0 } else { 64 << 20 })?, tempfile::tempdir()?);
    let pixels = workload.pixels.repeat(if quick { 1 } else { (4 * Device::cpu().threads()).min(32) });
    let (frames, rois, mut results) = (workload.frames(&pixels)?, workload.rois(), Vec::new());
    let movie = Volume::from_vec([frames.len(), BEADS * SIZE, SIZE], pixels.clone())?;
    write_volume(folder.path().join("movie.npy"), &movie, None)?;
    ZTableFile::new(workload.table.clone()).write(folder.path().join("beads.zlut"))?;
    let list: String = (0..BEADS).map(|bead| format!("0,{}\n", bead * SIZE)).collect();
    std::fs::write(folder.path().join("rois.csv"), list)?;

    let (mut tracker, count) = (workload.tracker(device)?, (frames.len() * BEADS) as f64);
    let library = median_seconds(RUNS, || tracker.track_frames(&frames, &rois, &mut results))?;
    let [start, whole] =
        ["0:1", "0:"].map(|part| median_seconds(RUNS, || track(folder.path(), device, part)));
    let (start, whole, baseline) = (start?, whole?, ("the library", count / library));
    let name = |figure| format!("tracking.{}.program.{figure}", if device.is_gpu() { "gpu" } else { "cpu" });
    report.add(name("start"), start, "s");
    report.add_beside(name("whole_run"), count / whole, "ROIs/s", baseline);
    report.add_beside(name("after_start"), count / (whole - start), "ROIs/s", baseline);
    Ok(())
}

fn track(folder: &Path, device: &Device, frames: &str) -> Result<()> {
    let program = std::env::var_os("BEADVOX_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_beadvox").into());
    let output = Command::new(program)
        .current_dir(folder)
        .args(["track", "movie.npy", "--rois", "rois.csv", "--lut", "beads.zlut", "-o", "trace.csv"])
        .args(["--frames", frames, "--device", if device.is_gpu() { "cuda" } else { "cpu" }])
        .output()?;
    match output.status.success() {
        true => Ok(()),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr)).into()),
    }
}
