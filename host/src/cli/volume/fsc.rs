//! `beadvox volume fsc` and `spectrum`.

use std::path::{Path, PathBuf};

use beadvox::Device;
use beadvox::io::{LengthUnit, write_atomically};
use beadvox::volume::{FscCurve, PowerSpectrum, ShellCorrelator};
use clap::Args;

use super::companion::Pairing;
use super::input::{Input, Opened, Reading};
use crate::cli::console::{fail, note, say, warn};
use crate::cli::outputs::{self, Kind};
use crate::cli::{Outcome, picture, values};

/// The criterion for two half maps, and that for a map against a model.
const THRESHOLDS: [f64; 2] = [0.143, 0.5];
/// At coarser resolutions a protein's spectrum shows its shape, and not its B factor.
const FIT_FROM_ANGSTROM: f64 = 10.0;

#[derive(Args)]
pub struct Options {
    /// The first volume, such as a half map
    #[arg(value_name = "A")]
    first: PathBuf,
    /// The second, on the same grid
    #[arg(value_name = "B")]
    second: PathBuf,
    /// The CSV file to write, with the columns frequency (cycles per unit of the spacing) and fsc. For a stack it starts with the column image
    #[arg(short, long, value_name = "OUT.csv")]
    output: PathBuf,
    /// Multiply both by this volume first. The column fsc is then corrected by random phases, and fsc_masked and fsc_unmasked follow it
    #[arg(long, value_name = "FILE")]
    mask: Option<PathBuf>,
    /// Draw the curve; for a stack, that of the middle image
    #[arg(long, value_name = "PNG")]
    picture: Option<PathBuf>,
    #[command(flatten)]
    fit: Fit,
    #[command(flatten)]
    pairing: Pairing,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Args)]
pub struct SpectrumOptions {
    #[command(flatten)]
    input: Input,
    /// The CSV file to write, with the columns frequency (cycles per unit of the spacing) and power. For a stack it starts with the column image
    #[arg(short, long, value_name = "OUT.csv")]
    output: PathBuf,
    /// Print the B factor that is fitted up to this resolution, in the unit of the spacing
    #[arg(long, value_parser = values::positive)]
    resolution: Option<f64>,
    #[command(flatten)]
    fit: Fit,
}

#[derive(Args)]
struct Fit {
    /// The resolution from which the B factor is fitted, in the unit of the spacing [default: 10 angstrom]
    #[arg(long, value_name = "RESOLUTION", value_parser = values::positive)]
    fit_from: Option<f64>,
}

impl Fit {
    fn coarsest_resolution(&self, input: &Opened) -> Option<f64> {
        self.fit_from
            .or(input.file.unit().map(|unit| FIT_FROM_ANGSTROM * LengthUnit::Angstrom.in_units_of(unit)))
    }
}

pub fn run(options: &Options, device: &Device) -> Outcome {
    let inputs = [&options.first, &options.second].into_iter().chain(&options.mask);
    outputs::check(
        inputs,
        &[Kind::Table("frequency,fsc").at([&options.output]), Kind::Picture.at(&options.picture)],
    )?;
    let first = options.reading.open(&options.first)?;
    first.warn_of_unknown_spacing("the frequencies");
    let (curves, of_average) = correlate(options, &first, device)?;
    let headings = if options.mask.is_some() { "fsc,fsc_masked,fsc_unmasked" } else { "fsc" };
    let columns: Vec<Vec<_>> =
        curves.iter().map(|curves| curves.iter().map(FscCurve::correlations).collect()).collect();
    write_table(&options.output, &first, headings, curves[0][0].frequency(1), &columns)?;

    let unit = unit_of(&first);
    for (image, curve) in curves.iter().map(|curves| &curves[0]).enumerate() {
        let place = if first.is_stack() { format!("Image {image}: ") } else { String::new() };
        for threshold in THRESHOLDS {
            say!("{place}Resolution at FSC {threshold}: {}", resolution_as_text(curve, threshold, &unit))?;
        }
    }
    let shown = &curves[curves.len() / 2][0];
    if let Some(spectrum) = of_average {
        if let Some(later) = shown.resolution_after_dip(THRESHOLDS[0]) {
            note(format_args!(
                "After that dip the curve is above {} again, up to {} {unit}.",
                THRESHOLDS[0],
                four_digits(later)
            ));
        }
        let finest = shown.resolution(THRESHOLDS[0]).unwrap_or(nyquist_limit(shown));
        match options
            .fit
            .coarsest_resolution(&first)
            .map(|coarsest| spectrum.b_factor(coarsest, finest, Some(shown)))
        {
            Some(Ok(b_factor)) => say!("B factor: {b_factor:.1}")?,
            Some(Err(error)) if options.fit.fit_from.is_some() => return Err(error.into()),
            _ => {}
        }
    }
    if let Some(path) = &options.picture {
        let marks = THRESHOLDS.map(|threshold| (threshold, resolution_as_text(shown, threshold, &unit)));
        picture::fsc::draw(shown, &marks, &unit)?.save(path)?;
    }
    Ok(())
}

/// The curves of each box, of which the first counts; and for two volumes the spectrum of their sum.
fn correlate(
    options: &Options,
    first: &Opened,
    device: &Device,
) -> Outcome<(Vec<Vec<FscCurve>>, Option<PowerSpectrum>)> {
    let open = |path: &PathBuf| options.pairing.open(path, &options.reading, first);
    let (second, mask) = (open(&options.second)?, options.mask.as_ref().map(open).transpose()?);
    let progress = first.progress("Correlating");
    let (mut curves, mut of_sum) = (Vec::new(), None);
    for batch in first.batches() {
        let mut boxes = first.read::<f32>(batch.clone(), device)?;
        let others = second.read_beside(&boxes, batch.clone())?;
        let mut correlator = ShellCorrelator::new(device, batch.len(), first.box_shape())?;
        if let Some(mask) = &mask {
            let found = correlator.correlate_masked(&boxes, &others, &mask.read_beside(&boxes, batch)?)?;
            curves.extend(found.into_iter().map(|fsc| vec![fsc.corrected, fsc.masked, fsc.unmasked]));
        } else {
            curves.extend(correlator.correlate(&boxes, &others)?.into_iter().map(|curve| vec![curve]));
        }
        if !first.is_stack() {
            boxes.as_volume_mut().add(&others.as_volume())?;
            of_sum = correlator.power_spectra(&boxes)?.pop();
        }
        progress.set_position(curves.len() as u64);
    }
    drop(progress);
    let shells = || curves.iter().flat_map(|curves| curves[0].correlations().iter().skip(1));
    if shells().all(|correlation| correlation.is_nan()) {
        fail!("there is nothing to correlate: a volume is flat, or the mask is empty");
    }
    if shells().any(|correlation| correlation.is_nan()) {
        warn("some shells hold no power, so their fsc is NaN; for the resolution they count as 0");
    }
    Ok((curves, of_sum))
}

pub fn spectrum(options: &SpectrumOptions, device: &Device) -> Outcome {
    outputs::check([&options.input.path], &[Kind::Table("frequency,power").at([&options.output])])?;
    let (input, mut spectra) = (options.input.open()?, Vec::new());
    input.warn_of_unknown_spacing("the frequencies");
    for batch in input.batches() {
        let mut correlator = ShellCorrelator::new(device, batch.len(), input.box_shape())?;
        spectra.extend(correlator.power_spectra(&input.read(batch, device)?)?);
    }
    if let Some(finest) = options.resolution {
        let Some(coarsest) = options.fit.coarsest_resolution(&input) else {
            fail!(usage: "{}: its spacing has no unit; give --unit or --fit-from", input.path.display());
        };
        for spectrum in &spectra {
            say!("B factor: {:.1}", spectrum.b_factor(coarsest, finest, None)?)?;
        }
    }
    let columns: Vec<_> = spectra.iter().map(|spectrum| vec![spectrum.powers()]).collect();
    Ok(write_table(&options.output, &input, "power", spectra[0].frequency(1), &columns)?)
}

/// Each box has some columns, with a number for each shell.
fn write_table(
    path: &Path,
    input: &Opened,
    headings: &str,
    shell_width: f64,
    boxes: &[Vec<&[f64]>],
) -> beadvox::Result<()> {
    write_atomically(path, |file| {
        writeln!(file, "{}frequency,{headings}", if input.is_stack() { "image," } else { "" })?;
        for (image, columns) in boxes.iter().enumerate() {
            let place = if input.is_stack() { format!("{image},") } else { String::new() };
            for shell in 0..columns[0].len() {
                let cells: Vec<_> =
                    columns.iter().map(|column| format!("{:?}", column[shell] as f32)).collect();
                writeln!(file, "{place}{:?},{}", shell as f64 * shell_width, cells.join(","))?;
            }
        }
        Ok(())
    })
}

fn unit_of(input: &Opened) -> String {
    match input.file.unit() {
        _ if !input.file.is_spacing_known().contains(&true) => "voxels".into(),
        Some(unit) => unit.to_string(),
        None => "units of the spacing".into(),
    }
}

fn nyquist_limit(curve: &FscCurve) -> f64 {
    curve.frequency(curve.correlations().len() - 1).recip()
}

fn four_digits(length: f64) -> String {
    format!("{length:.*}", (3.0 - length.log10().floor()).clamp(0.0, 20.0) as usize)
}

fn resolution_as_text(curve: &FscCurve, threshold: f64, unit: &str) -> String {
    match curve.resolution(threshold) {
        Some(length) => format!("{} {unit}", four_digits(length)),
        None => format!(
            "{} {unit} or better; the curve stays above up to the Nyquist limit",
            four_digits(nyquist_limit(curve))
        ),
    }
}
