//! `beadvox volume stats`.

use std::path::PathBuf;

use beadvox::Device;
use beadvox::volume::{Real, Statistics};
use clap::Args;
use serde_json::{Value, json};

use super::companion::Pairing;
use super::input::{Input, Opened, with_voxel_type};
use crate::cli::Outcome;
use crate::cli::console::{progress_bar, say, warn};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    input: Input,
    /// Print JSON. A figure that is not finite is null
    #[arg(long)]
    json: bool,
    /// Print a row of CSV for each image; with --json, add them under `images`. It implies --stack
    #[arg(long, conflicts_with = "volume")]
    per_image: bool,
    #[command(flatten)]
    extras: Extras,
}

/// Figures that need the whole file in memory.
#[derive(Args)]
struct Extras {
    /// Add the count, min, max, mean and std of the voxels at which this volume is at least 0.5
    #[arg(long, value_name = "FILE", conflicts_with = "per_image")]
    mask: Option<PathBuf>,
    /// Add these percentiles, such as 1,50,99
    #[arg(long, value_name = "P,...", value_delimiter = ',', conflicts_with = "per_image")]
    percentiles: Vec<f64>,
    /// Add the counts in this many bins from the minimum to the maximum, and the bins' edges
    #[arg(long, value_name = "BINS", conflicts_with = "per_image")]
    histogram: Option<usize>,
    /// Add the centre of mass of what lies above the median of the faces, in voxels
    #[arg(long, alias = "center-of-mass", conflicts_with = "per_image")]
    centre_of_mass: bool,
    #[command(flatten)]
    pairing: Pairing,
}

type Figures = Vec<(&'static str, Value)>;

fn extra_figures<T: Real>(options: &Options, input: &Opened, device: &Device) -> Outcome<Figures> {
    let Extras { mask, percentiles, histogram, centre_of_mass, pairing } = &options.extras;
    let mut figures = Vec::new();
    if mask.is_none() && percentiles.is_empty() && histogram.is_none() && !centre_of_mass {
        return Ok(figures);
    }
    let volume = input.file.read::<T>(device)?;
    if let Some(path) = mask {
        let masks = pairing.open(path, &options.input.reading, input)?.read(0..input.box_count(), device)?;
        let Statistics { count, min, max, mean, deviation, .. } =
            volume.statistics_within(&masks.as_volume().by_index())?;
        figures.extend([
            ("mask_count", json!(count)),
            ("mask_min", json!(min)),
            ("mask_max", json!(max)),
            ("mask_mean", json!(mean)),
            ("mask_std", json!(deviation)),
        ]);
    }
    if !percentiles.is_empty() {
        figures.push(("percentiles", json!(volume.percentiles(percentiles)?)));
    }
    if let &Some(bins) = histogram {
        let [low, high] = volume.histogram_range()?;
        figures.push(("histogram", json!(volume.histogram(bins, [low, high])?)));
        figures.push((
            "bin_edges",
            (0..=bins).map(|edge| low + (high - low) * edge as f64 / bins as f64).collect(),
        ));
    }
    if *centre_of_mass {
        figures.push(("centre_of_mass", json!(volume.centre_of_mass(volume.background()?)?)));
    }
    Ok(figures)
}

/// What is measured of a volume, or of one image of a stack.
struct Measured {
    statistics: Statistics,
    edge_mean: f64,
}

impl Measured {
    const COLUMNS: [&str; 5] = ["min", "max", "mean", "std", "edge_mean"];

    fn row(&self) -> [f64; 5] {
        let Statistics { min, max, mean, deviation, .. } = self.statistics;
        [min, max, mean, deviation, self.edge_mean]
    }
}

pub fn run(options: &Options, device: &Device) -> Outcome {
    let mut input = options.input.open()?;
    if options.per_image {
        input.file = input.file.with_image_stack(true);
    }
    let boxes = with_voxel_type!(real input.file.sample_type(), T => measure::<T>(&input, device))?;
    if boxes.iter().any(|measured| !measured.statistics.mean.is_finite()) {
        warn("the volume holds NaN or infinite voxels");
    }
    let mut figures = describe(&input, &boxes);
    figures.extend(
        with_voxel_type!(real input.file.sample_type(), T => extra_figures::<T>(options, &input, device))?,
    );
    match (options.json, options.per_image) {
        (true, per_image) => {
            let as_json = |(image, measured): (usize, &Measured)| {
                let cells = Measured::COLUMNS.into_iter().zip(measured.row().map(Value::from));
                Value::from_iter(cells.chain([("image", image.into())]))
            };
            figures.extend(per_image.then(|| ("images", boxes.iter().enumerate().map(as_json).collect())));
            figures.push(("spacing_known", json!(input.file.is_spacing_known())));
            say!("{:#}", Value::from_iter(figures))?;
        }
        (false, true) => {
            say!("image,{}", Measured::COLUMNS.join(","))?;
            for (image, measured) in boxes.iter().enumerate() {
                say!("{image},{}", measured.row().map(|number| format!("{number:?}")).join(","))?;
            }
        }
        (false, false) => {
            for (name, value) in figures {
                say!("{name:13} {}", as_text(name, value, input.file.is_spacing_known()))?;
            }
        }
    }
    Ok(())
}

fn as_text(name: &str, value: Value, is_spacing_known: [bool; 3]) -> String {
    match value {
        Value::Null if name == "unit" => "not given".into(),
        Value::Null => "not finite".into(),
        Value::Array(numbers) if matches!(name, "percentiles" | "histogram" | "bin_edges") => {
            numbers.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
        }
        Value::Array(numbers) => {
            let is_unknown = |axis: usize| name == "spacing" && !is_spacing_known[axis];
            let words = [0, 1, 2]
                .map(|axis| if is_unknown(axis) { "unknown".into() } else { numbers[axis].to_string() });
            format!("{} (z, y, x)", words.join(", "))
        }
        Value::String(text) => text,
        number => number.to_string(),
    }
}

fn measure<T: Real>(input: &Opened, device: &Device) -> Outcome<Vec<Measured>> {
    let (bar, mut measured) = (progress_bar("Measuring", input.box_count() as u64), Vec::new());
    for batch in input.batches() {
        let boxes = input.read::<T>(batch, device)?;
        let figures = boxes.statistics()?.into_iter().zip(boxes.edge_means()?);
        measured.extend(figures.map(|(statistics, edge_mean)| Measured { statistics, edge_mean }));
        bar.set_position(measured.len() as u64);
    }
    Ok(measured)
}

/// The figures of all boxes together.
fn describe(input: &Opened, boxes: &[Measured]) -> Figures {
    let average =
        |figure: &dyn Fn(&Measured) -> f64| boxes.iter().map(figure).sum::<f64>() / boxes.len() as f64;
    let mean = average(&|measured| measured.statistics.mean);
    let variance = average(&|measured| {
        measured.statistics.deviation.powi(2) + (measured.statistics.mean - mean).powi(2)
    });
    let min = boxes.iter().map(|measured| measured.statistics.min).fold(f64::NAN, f64::min);
    let max = boxes.iter().map(|measured| measured.statistics.max).fold(f64::NAN, f64::max);
    let highest = boxes.iter().position(|measured| measured.statistics.max == max).unwrap_or(0);
    let [z, y, x] = boxes[highest].statistics.max_position;
    let file = &input.file;
    vec![
        ("shape", json!(file.shape())),
        ("stack", json!(input.is_stack())),
        ("dtype", json!(file.sample_type().to_string())),
        ("spacing", json!(file.spacing())),
        ("origin", json!(file.origin())),
        ("unit", json!(file.unit().map(|unit| unit.to_string()))),
        ("min", json!(min)),
        ("max", json!(max)),
        ("max_position", json!([highest + z, y, x])),
        ("mean", json!(mean)),
        ("std", json!(variance.sqrt())),
        ("edge_mean", json!(average(&|measured| measured.edge_mean))),
    ]
}
