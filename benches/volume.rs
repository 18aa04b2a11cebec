//! `cargo bench --bench volume [-- cpu|gpu] [-- --quick]`: the volume operations on the CPU and on a GPU if there
//! is one, and beside SciPy, CuPy and the numpy oracle if Python has them.

mod support;

use beadvox::cli::bench::volume;

const PEERS_SCRIPT: &str = include_str!("../scripts/volume_peers.py");

fn main() -> beadvox::Result<()> {
    support::on_each_device(|device, quick, report| {
        volume::run(device, quick, report)?;
        let [_, computing, adaptive] = volume::sides(device, quick);
        let kind = if device.is_gpu() { "gpu" } else { "cpu" };
        let numbers = [device.threads(), computing, adaptive].map(|number| number.to_string());
        let matrix = volume::rotation().matrix().into_iter().flatten().map(|entry| entry.to_string());
        support::compare_with_peers(
            PEERS_SCRIPT,
            [kind.into()].into_iter().chain(numbers).chain(matrix),
            report,
        );
        Ok(())
    })
}
