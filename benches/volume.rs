//! `cargo bench --bench volume [-- cpu|gpu] [-- --quick]`: the volume operations on the CPU and on a GPU if there
//! is one, and beside SciPy, CuPy and the numpy oracle if Python has them.

mod support;

use std::process::Command;

use beadvox::Device;
use beadvox::cli::bench::report::Report;
use beadvox::cli::bench::volume;

const PEERS_SCRIPT: &str = include_str!("../scripts/volume_peers.py");

fn main() -> beadvox::Result<()> {
    support::on_each_device(|device, quick, report| {
        volume::run(device, quick, report)?;
        compare_with_peers(device, quick, report);
        Ok(())
    })
}

/// The script prints a line for each peer that it can run: our figure's name, the peer's, and its milliseconds.
fn compare_with_peers(device: &Device, quick: bool, report: &mut Report) {
    let [_, computing, adaptive] = volume::sides(device, quick);
    let kind = if device.is_gpu() { "gpu" } else { "cpu" };
    let matrix = volume::rotation().matrix().into_iter().flatten().map(|entry| entry.to_string());
    let python = std::env::var_os("PYTHON").unwrap_or("python3".into());
    let mut command = Command::new(python);
    let numbers = [device.threads(), computing, adaptive].map(|number| number.to_string());
    command.args(["-c", PEERS_SCRIPT, kind]).args(numbers).args(matrix);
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
