//! `cargo bench --bench program [-- cpu|gpu] [-- --quick]`: `beadvox track` on a cached file, beside the
//! library on the same frames in memory.

mod support;

use std::io;
use std::path::Path;
use std::process::Command;

use beadvox::cli::bench::report::{Report, median_seconds};
use beadvox::cli::bench::tracking::workload::{BEADS, Beads, Workload};
use beadvox::io::ZTableFile;
use beadvox::{Device, Result};

const SIZE: usize = 100;
const RUNS: usize = 5;

fn main() -> Result<()> {
    support::on_each_device(run)
}

fn run(device: &Device, quick: bool, report: &mut Report) -> Result<()> {
    let (workload, folder) =
        (Workload::new(Beads::Round, SIZE, if quick { 0 } else { 64 << 20 }, quick)?, tempfile::tempdir()?);
    // 16 threads get 8 GB for a GPU, and 2 GB for themselves.
    let copies = Device::cpu().threads().min(16) * if device.is_gpu() { 8 } else { 2 };
    let pixels = workload.pixels.repeat(if quick { 1 } else { copies.max(8) });
    let (frames, rois, mut results) = (workload.frames(&pixels)?, workload.rois(), Vec::new());
    std::fs::write(folder.path().join("movie.raw"), &pixels[..])?;
    ZTableFile::new(workload.table.clone()).write(folder.path().join("beads.zlut"))?;
    let list: String = (0..BEADS).map(|bead| format!("0,{}\n", bead * SIZE)).collect();
    std::fs::write(folder.path().join("rois.csv"), list)?;

    let (mut tracker, count) = (workload.tracker(device)?, (frames.len() * BEADS) as f64);
    let library = median_seconds(RUNS, || tracker.track_frames(&frames, &rois, &mut results))?;
    let seconds = |options: &str| median_seconds(RUNS, || track(folder.path(), device, options));
    let (start, whole) = (seconds("-o trace.csv --frames 0:1")?, seconds("-o trace.csv")?);
    let baseline = ("the library", count / library);
    let name = |figure| format!("tracking.{}.program.{figure}", if device.is_gpu() { "gpu" } else { "cpu" });
    report.add(name("start"), start, "s");
    report.add_beside(name("whole_run"), count / whole, "ROIs/s", baseline);
    report.add_beside(name("after_start"), count / (whole - start), "ROIs/s", baseline);
    for (figure, options) in [("following", "-o trace.csv --follow"), ("arrow", "-o trace.arrow")] {
        report.add_beside(
            name(figure),
            seconds(options)? - start,
            "s after the start",
            ("plain", whole - start),
        );
    }
    Ok(())
}

fn track(folder: &Path, device: &Device, options: &str) -> Result<()> {
    let program = std::env::var_os("BEADVOX_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_beadvox").into());
    let output = Command::new(program)
        .current_dir(folder)
        .args(["track", "movie.raw", "--raw-format", "u8", "--raw-size", &format!("{SIZE}x{}", BEADS * SIZE)])
        .args(["--rois", "rois.csv", "--lut", "beads.zlut"])
        .args(options.split(' '))
        .args(["--device", if device.is_gpu() { "cuda" } else { "cpu" }])
        .output()?;
    match output.status.success() {
        true => Ok(()),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr)).into()),
    }
}
