//! What the benchmarks share. Their measurements are those of `beadvox bench`.

use std::process::Command;

use beadvox::cli::bench::report::Report;
use beadvox::{Device, DeviceChoice, Result};

/// Calls `run(device, quick, report)` for the CPU and for a GPU, unless the arguments name only one.
pub fn on_each_device(run: impl Fn(&Device, bool, &mut Report) -> Result<()>) -> Result<()> {
    let given = |word: &str| std::env::args().any(|argument| argument == word);
    let cpu = (!given("gpu")).then(Device::cpu);
    let gpu = (!given("cpu")).then(|| Device::open(DeviceChoice::Auto)).transpose()?.filter(Device::is_gpu);
    if cfg!(feature = "cuda") && !given("cpu") && gpu.is_none() {
        println!("No GPU is usable; `beadvox devices` says why.");
    }
    for device in cpu.into_iter().chain(gpu) {
        println!("{device}");
        run(&device, given("--quick") || !given("--bench"), &mut Report::new(|figure| println!("{figure}")))?;
    }
    Ok(())
}

/// Runs a Python script that prints a line for each peer: our figure's name, the peer's, and its milliseconds.
#[allow(dead_code, reason = "not every benchmark has peers")]
pub fn compare_with_peers(script: &str, arguments: impl IntoIterator<Item = String>, report: &mut Report) {
    let mut command = Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()));
    let Ok(output) = command.args(["-c", script]).args(arguments).output() else {
        return println!("no Python, so no peers; set PYTHON");
    };
    print!("{}", String::from_utf8_lossy(&output.stderr));
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        let [name, peer, milliseconds] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        let ours = report.figures.iter().find(|figure| figure.name == name).map(|figure| figure.value);
        if let (Some(ours), Ok(theirs)) = (ours, milliseconds.parse()) {
            report.add_beside(format!("{name}.{peer}"), theirs, "ms", ("ours", ours));
        }
    }
}
