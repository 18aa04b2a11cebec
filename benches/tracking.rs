//! `cargo bench --bench tracking [-- cpu|gpu] [-- --quick]`: tracking on the CPU, and on a GPU if there is one.

mod support;
#[path = "../host/src/cli/bench/tracking/mod.rs"]
mod tracking;

use support::report;

fn main() -> beadvox::Result<()> {
    support::on_each_device(tracking::run)
}
