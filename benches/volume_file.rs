//! `cargo bench --bench volume_file [-- cpu|gpu] [-- --quick]`: `beadvox volume gaussian` on a cached MRC file, beside
//! a copy of that file with a flush. The files lie in the temporary folder.

mod support;

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use beadvox::cli::bench::report::Report;
use beadvox::io::write_volume;
use beadvox::volume::Volume;
use beadvox::{Device, Result};

const RUNS: usize = 5;
/// A volume this small takes no time beyond the program's start.
const TINY_SIDE: usize = 16;

fn main() -> Result<()> {
    support::on_each_device(run)
}

fn run(device: &Device, quick: bool, report: &mut Report) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [tiny, large, output] = ["tiny.mrc", "large.mrc", "output.mrc"].map(|name| folder.path().join(name));
    for (path, side) in [(&tiny, TINY_SIDE), (&large, if quick { 128 } else { 512 })] {
        let voxels = (0..side.pow(3)).map(|_| fastrand::f32()).collect();
        write_volume(path, &Volume::from_vec([side; 3], voxels)?, None)?;
    }
    let copy =
        || fs::copy(&large, &output).and_then(|_| File::options().write(true).open(&output)?.sync_data());
    let jobs: [&dyn Fn() -> io::Result<()>; 3] =
        [&copy, &|| blur(&tiny, &output, device), &|| blur(&large, &output, device)];
    // The three take turns, since the speed of a disk drifts.
    let mut seconds = jobs.map(|_| Vec::new());
    for _ in 0..RUNS {
        for (job, seconds) in jobs.iter().zip(&mut seconds) {
            let start = Instant::now();
            job()?;
            seconds.push(start.elapsed().as_secs_f64());
            fs::remove_file(&output)?;
        }
    }
    let [copy, start, whole] = seconds.map(|mut seconds| {
        seconds.sort_by(f64::total_cmp);
        seconds[RUNS / 2]
    });
    let name = |figure| format!("volume.{}.program.{figure}", if device.is_gpu() { "gpu" } else { "cpu" });
    report.add(name("start"), start, "s");
    report.add_beside(name("gaussian"), whole, "s", ("a copy with a flush", copy));
    report.add_beside(name("gaussian_after_start"), whole - start, "s", ("a copy with a flush", copy));
    Ok(())
}

fn blur(input: &Path, output: &Path, device: &Device) -> io::Result<()> {
    let program = std::env::var_os("BEADVOX_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_beadvox").into());
    let run = Command::new(program)
        .args([
            "volume",
            "gaussian",
            "--sigma",
            "2",
            "--device",
            if device.is_gpu() { "cuda" } else { "cpu" },
        ])
        .args([input, output])
        .output()?;
    if run.status.success() { Ok(()) } else { Err(io::Error::other(String::from_utf8_lossy(&run.stderr))) }
}
