//! What the benchmarks share. Their measurements are those of `beadvox bench`.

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
