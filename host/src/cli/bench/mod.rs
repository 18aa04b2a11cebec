//! `beadvox bench`. The measurements in this folder also serve `cargo bench`.

pub mod report;
pub mod tracking;
pub mod volume;

use beadvox::Device;
use clap::{Args, ValueEnum};
use report::{Figure, Report};
use serde_json::{Value, json};

use crate::cli::Outcome;
use crate::cli::console::{note, say, spinner, warn};

#[derive(Args)]
pub struct Options {
    /// Only one half of the library
    only: Option<Half>,
    /// Use less data, which may then fit in the caches
    #[arg(long)]
    quick: bool,
    /// Print JSON, with the figures under stable names
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Half {
    Tracking,
    Volume,
}

pub fn run(options: &Options, device: &Device) -> Outcome {
    if cfg!(debug_assertions) {
        warn("this is a debug build; for true figures, build with --release");
    }
    note(format_args!("Measuring on {device}."));
    let spinner = spinner("Measuring");
    let (json, shown) = (options.json, spinner.clone());
    let mut report = Report::new(move |figure| {
        if !json {
            shown.suspend(|| say!("{figure}").ok());
        }
    });
    if options.only != Some(Half::Volume) {
        tracking::run(device, options.quick, &mut report)?;
    }
    if options.only != Some(Half::Tracking) {
        volume::run(device, options.quick, &mut report)?;
    }
    spinner.finish_and_clear();
    if json {
        let figures = Value::from_iter(report.figures.iter().map(|figure| (&figure.name, as_json(figure))));
        let version = env!("CARGO_PKG_VERSION");
        say!(
            "{:#}",
            json!({ "beadvox": version, "device": device.to_string(), "quick": options.quick, "figures": figures })
        )?;
    }
    Ok(())
}

fn as_json(Figure { value, unit, baseline, .. }: &Figure) -> Value {
    let baseline = baseline.as_ref().map(|(name, value)| json!({ "name": name, "value": value }));
    json!({ "value": value, "unit": unit, "baseline": baseline })
}
