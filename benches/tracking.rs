//! `cargo bench --bench tracking [-- cpu|gpu] [-- --quick]`: tracking on the CPU, and on a GPU if there is one.

mod support;

use beadvox::cli::bench::tracking;

fn main() -> beadvox::Result<()> {
    support::on_each_device(tracking::run)
}
