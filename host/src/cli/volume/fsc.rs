//! `beadvox volume fsc`.

use std::path::PathBuf;

use beadvox::Device;
use beadvox::io::write_atomically;
use beadvox::volume::{FscCurve, ShellCorrelator};
use clap::Args;

use super::companion::Companion;
use super::input::{Opened, Reading};
use crate::cli::Outcome;
use crate::cli::console::{fail, say, warn};
use crate::cli::outputs::{self, Kind};
use crate::cli::picture;

/// The criterion for two half maps, and that for a map against a model.
const THRESHOLDS: [f64; 2] = [0.143, 0.5];

#[derive(Args)]
pub struct Options {
    /// The first volume, such as a half map
    #[arg(value_name = "A")]
    first: PathBuf,
    /// The second, of the same shape and spacing
    #[arg(value_name = "B")]
    second: PathBuf,
    /// The CSV file to write, with the columns frequency (cycles per unit of the spacing) and fsc. For a stack it starts with the column image
    #[arg(short, long, value_name = "OUT.csv")]
    output: PathBuf,
    /// Multiply both by this volume first. Its edge should be soft, or the mask itself raises the curve
    #[arg(long, value_name = "FILE")]
    mask: Option<PathBuf>,
    /// Draw the curve; for a stack, that of the middle image
    #[arg(long, value_name = "PNG")]
    picture: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(options: &Options, device: &Device) -> Outcome {
    let inputs = [&options.first, &options.second].into_iter().chain(&options.mask);
    outputs::check(inputs, &[Kind::Csv.at([&options.output]), Kind::Picture.at(&options.picture)])?;
    let first = options.reading.open(&options.first)?;
    first.warn_of_unknown_spacing("the frequencies", first.spacing_or_cubes());
    let curves = correlate(options, &first, device)?;
    write_curves(options, &curves, first.is_stack())?;

    let unit = match first.file.unit() {
        _ if !first.is_spacing_known() => "voxels".into(),
        Some(unit) => unit.to_string(),
        None => "units of the spacing".into(),
    };
    for (image, curve) in curves.iter().enumerate() {
        let place = if first.is_stack() { format!("Image {image}: ") } else { String::new() };
        for threshold in THRESHOLDS {
            say!("{place}Resolution at FSC {threshold}: {}", resolution_as_text(curve, threshold, &unit))?;
        }
    }
    if let Some(path) = &options.picture {
        let shown = &curves[curves.len() / 2];
        let marks = THRESHOLDS.map(|threshold| (threshold, resolution_as_text(shown, threshold, &unit)));
        picture::fsc::draw(shown, &marks, &unit)?.save(path)?;
    }
    Ok(())
}

/// A curve for each box.
fn correlate(options: &Options, first: &Opened, device: &Device) -> Outcome<Vec<FscCurve>> {
    let open = |path: &PathBuf| Companion::open_in_place(path, &options.reading, first);
    let second = open(&options.second)?;
    let mask = options.mask.as_ref().map(open).transpose()?;
    let progress = first.progress("Correlating");
    let mut curves = Vec::new();
    for batch in first.batches() {
        let mut pair = [first.read::<f32>(batch.clone(), device)?, second.read(batch.clone(), device)?];
        if let Some(mask) = &mask {
            let weights = mask.read(batch.clone(), device)?;
            pair.iter_mut().try_for_each(|boxes| boxes.as_volume_mut().multiply(&weights.as_volume()))?;
        }
        pair.iter_mut().try_for_each(|boxes| boxes.set_spacing(first.spacing_or_cubes()))?;
        let mut correlator = ShellCorrelator::new(device, batch.len(), first.box_shape())?;
        curves.extend(correlator.correlate(&pair[0], &pair[1])?);
        progress.set_position(curves.len() as u64);
    }
    drop(progress);
    let shells = || curves.iter().flat_map(|curve| curve.correlations().iter().skip(1));
    if shells().all(|correlation| correlation.is_nan()) {
        fail!("there is nothing to correlate: a volume is flat, or the mask is empty");
    }
    if shells().any(|correlation| correlation.is_nan()) {
        warn("some shells hold no power, so their fsc is NaN; for the resolution they count as 0");
    }
    Ok(curves)
}

fn write_curves(options: &Options, curves: &[FscCurve], is_stack: bool) -> beadvox::Result<()> {
    write_atomically(&options.output, |file| {
        writeln!(file, "{}frequency,fsc", if is_stack { "image," } else { "" })?;
        for (image, curve) in curves.iter().enumerate() {
            let place = if is_stack { format!("{image},") } else { String::new() };
            for (shell, &correlation) in curve.correlations().iter().enumerate() {
                writeln!(file, "{place}{:?},{:?}", curve.frequency(shell), correlation as f32)?;
            }
        }
        Ok(())
    })
}

fn resolution_as_text(curve: &FscCurve, threshold: f64, unit: &str) -> String {
    let four_digits =
        |length: f64| format!("{length:.*}", (3.0 - length.log10().floor()).clamp(0.0, 20.0) as usize);
    match curve.resolution(threshold) {
        Some(length) => format!("{} {unit}", four_digits(length)),
        None => {
            let limit = curve.frequency(curve.correlations().len() - 1).recip();
            format!("{} {unit} or better; the curve stays above up to the Nyquist limit", four_digits(limit))
        }
    }
}
