//! `beadvox volume stats`.

use beadvox::Device;
use beadvox::volume::Real;
use clap::Args;
use serde_json::{Value, json};

use super::files::{Input, Opened, with_voxel_type};
use crate::Outcome;
use crate::console::{say, warn};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    input: Input,
    /// Print JSON. A figure that is not finite is null
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options, device: &Device) -> Outcome {
    let input = options.input.open()?;
    let figures = with_voxel_type!(real input.sample_type(), T => measure::<T>(&input, device))?;
    if options.json {
        return Ok(say!("{:#}", Value::from_iter(figures))?);
    }
    for (name, value) in figures {
        let text = match value {
            Value::Null if name == "unit" => "not given".into(),
            Value::Null => "not finite".into(),
            Value::Array(numbers) => format!("{}, {}, {} (z, y, x)", numbers[0], numbers[1], numbers[2]),
            Value::String(text) => text,
            number => number.to_string(),
        };
        say!("{name:14}{text}")?;
    }
    Ok(())
}

fn measure<T: Real>(input: &Opened, device: &Device) -> Outcome<Vec<(&'static str, Value)>> {
    let volume = input.read::<T>(device)?;
    let statistics = volume.statistics()?;
    if !statistics.mean.is_finite() {
        warn("the volume holds NaN or infinite voxels");
    }
    Ok(vec![
        ("shape", json!(volume.shape())),
        ("dtype", json!(input.sample_type().to_string())),
        ("spacing", json!(volume.spacing())),
        ("origin", json!(volume.origin())),
        ("unit", json!(input.unit.map(|unit| unit.to_string()))),
        ("min", json!(statistics.min)),
        ("max", json!(statistics.max)),
        ("max_position", json!(statistics.max_position)),
        ("mean", json!(statistics.mean)),
        ("std", json!(statistics.deviation)),
        ("edge_mean", json!(volume.edge_mean()?)),
    ])
}
