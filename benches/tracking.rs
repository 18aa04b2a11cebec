//! `cargo bench --bench tracking [-- cpu|cuda] [-- quick]`: the CPU, and with the feature `cuda` the first GPU.

#[path = "../host/src/cli/bench"]
mod bench {
    pub mod report;
    pub mod tracking;
}

use beadvox::{Device, DeviceChoice};
use bench::report::Report;

fn main() -> beadvox::Result<()> {
    let asked_for = |word: &str| std::env::args().any(|argument| argument == word);
    let mut choices = vec![DeviceChoice::Cpu];
    choices.extend(cfg!(feature = "cuda").then_some(DeviceChoice::Cuda(0)));
    choices.retain(|&choice| !asked_for(if choice == DeviceChoice::Cpu { "cuda" } else { "cpu" }));
    for choice in choices {
        let device = Device::open(choice)?;
        println!("tracking on {device}");
        bench::tracking::run(&device, asked_for("quick"), &mut Report::new(|figure| println!("{figure}")))?;
    }
    Ok(())
}
