//! `cargo bench --bench volume [-- cpu|gpu] [-- --quick]`: the volume operations on the CPU and on a GPU if there
//! is one, and beside SciPy and the numpy oracle if Python has them.

#[allow(dead_code)]
#[path = "../host/src/cli/bench/report.rs"]
mod report;
#[path = "../host/src/cli/bench/volume.rs"]
mod volume;

use std::process::Command;

use beadvox::{Device, DeviceChoice};
use report::Report;

const PEERS_SCRIPT: &str = include_str!("../scripts/volume_peers.py");

fn main() -> beadvox::Result<()> {
    let given = |word: &str| std::env::args().any(|argument| argument == word);
    let (quick, mut report) =
        (given("--quick") || !given("--bench"), Report::new(|figure| println!("{figure}")));
    if !given("gpu") {
        let cpu = Device::cpu();
        println!("{cpu}");
        volume::run(&cpu, quick, &mut report)?;
        compare_with_peers(volume::sides(&cpu, quick), &mut report);
    }
    if !given("cpu") {
        let device = Device::open(DeviceChoice::Auto)?;
        if device.is_gpu() {
            println!("{device}");
            volume::run(&device, quick, &mut report)?;
        }
    }
    Ok(())
}

/// The script prints a line for each peer that it can run: our figure's name, the peer's, and its milliseconds.
fn compare_with_peers([_, computing, adaptive]: [usize; 3], report: &mut Report) {
    let matrix = volume::rotation().matrix().into_iter().flatten().map(|entry| entry.to_string());
    let python = std::env::var_os("PYTHON").unwrap_or("python3".into());
    let mut command = Command::new(python);
    command.args(["-c", PEERS_SCRIPT, &computing.to_string(), &adaptive.to_string()]).args(matrix);
    let Ok(output) = command.output() else { return println!("no Python, so no peers; set PYTHON") };
    print!("{}", String::from_utf8_lossy(&output.stderr));
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        let [name, peer, milliseconds] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        let ours = report.figures.iter().find(|figure| figure.name == name).map(|figure| figure.value);
        if let (Some(ours), Ok(theirs)) = (ours, milliseconds.parse()) {
            report.add_beside(format!("{name}.{peer}"), theirs, "ms", ("ours", ours));
        }
    }
}
