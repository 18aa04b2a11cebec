//! `beadvox volume denoise`.

use std::path::PathBuf;

use beadvox::Device;
use beadvox::io::VolumeWriter;
use beadvox::volume::{AdaptiveFilter, Border, Padding, Stack, Thresholds, Volume};
use clap::{Args, ValueEnum};

use super::files::{Files, box_by_box};
use crate::cli::console::{counted, fail, note, progress_bar};
use crate::cli::{Outcome, values};

const MIB: f64 = (1 << 20) as f64;
/// The thresholds of CONRAD's projection filter.
const CONRAD_THRESHOLDS: [f64; 2] = [0.77, 1.0];

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    files: Files,
    /// The default needs no tuning; conrad reproduces CONRAD, and suits a spacing near 1
    #[arg(long, default_value = "default")]
    preset: Preset,
    /// The tensor norm below which the filter only smooths, in the voxels' unit
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    low: Option<f64>,
    /// The tensor norm above which it keeps the detail
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    high: Option<f64>,
    /// Take --low and --high as multiples of the median norm. The default preset has 1 and 3
    #[arg(long, requires_all = ["low", "high"])]
    relative: bool,
    /// Mirror this many voxels on every side while filtering
    #[arg(long, value_name = "N")]
    mirror: Option<usize>,
    /// The cutoff of the low pass that is always kept, in radians per unit of the spacing
    #[arg(long, value_parser = values::positive)]
    cutoff: Option<f64>,
    /// The frequency at which structure is measured, likewise
    #[arg(long, value_parser = values::positive)]
    centre_frequency: Option<f64>,
    /// The smoothing of the structure tensor, in the unit of the spacing
    #[arg(long, value_parser = values::positive)]
    tensor_sigma: Option<f64>,
    /// The most memory that the filter may take besides the volumes; it then works in tiles
    #[arg(long, value_name = "MIB", value_parser = values::positive)]
    memory_budget: Option<f64>,
    /// Also write the tensor norm, as a volume
    #[arg(long, value_name = "FILE")]
    norm: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Preset {
    Default,
    Conrad,
}

impl Options {
    fn filter(&self) -> Outcome<AdaptiveFilter> {
        fn set<T>(
            filter: AdaptiveFilter,
            value: Option<T>,
            setter: fn(AdaptiveFilter, T) -> AdaptiveFilter,
        ) -> AdaptiveFilter {
            value.into_iter().fold(filter, setter)
        }
        let is_conrad = self.preset == Preset::Conrad;
        let thresholds = match (self.low, self.high) {
            (None, None) => None,
            (Some(low), Some(high)) if self.relative => Some(Thresholds::TimesMedian { low, high }),
            (low, high) if is_conrad || low.and(high).is_some() => Some(Thresholds::Absolute {
                low: low.unwrap_or(CONRAD_THRESHOLDS[0]),
                high: high.unwrap_or(CONRAD_THRESHOLDS[1]),
            }),
            _ => fail!(usage: "give both --low and --high, or neither"),
        };
        let mut filter = if is_conrad { AdaptiveFilter::conrad() } else { AdaptiveFilter::new() };
        filter = set(filter, thresholds, AdaptiveFilter::with_thresholds);
        filter = set(
            filter,
            self.mirror.map(|margin| Padding::uniform(margin, Border::Mirror)),
            AdaptiveFilter::with_padding,
        );
        filter = set(filter, self.cutoff, AdaptiveFilter::with_cutoff);
        filter = set(filter, self.centre_frequency, AdaptiveFilter::with_centre_frequency);
        filter = set(filter, self.tensor_sigma, AdaptiveFilter::with_tensor_sigma);
        Ok(set(
            filter,
            self.memory_budget.map(|mib| (mib * MIB) as u64),
            AdaptiveFilter::with_memory_budget_bytes,
        ))
    }
}

pub fn run(options: &Options, device: &Device) -> Outcome {
    let (filter, files) = (options.filter()?, &options.files);
    files.output.check(&[&files.input.path], options.norm.as_ref())?;
    let input = files.input.open()?;
    let shape = input.box_shape();
    let mut plan = filter.plan(device, shape, input.file.spacing())?;
    if options.cutoff.or(options.centre_frequency).or(options.tensor_sigma).is_some() {
        input.warn_of_unknown_spacing("the filter");
    }
    let (tiles, memory_mib) = (counted(plan.tile_count(), "tile"), plan.peak_memory_bytes() as f64 / MIB);
    note(format_args!("Filtering on {device} in {tiles}, with {memory_mib:.1} MiB."));

    let step = files.step("denoise", &input);
    let mut norms = options.norm.as_ref().map(|path| step.writer(path, input.file.shape()[0])).transpose()?;
    // The volumes stay on the host, so that they need not fit on a GPU.
    let host = super::host_of(device)?;
    let mut norm = norms.as_ref().map(|_| Volume::zeros(&host, shape)).transpose()?;
    step.run(&host, |boxes: Stack<f32>, _| {
        box_by_box(&boxes, shape, |_, source, denoised| {
            if input.is_stack() {
                plan.run(&source, denoised, norm.as_mut())?;
            } else {
                let bar = progress_bar("Denoising", 1000);
                let progress = |share: f64| bar.set_position((share * 1000.0) as u64);
                let [low, high] = plan.run_with_progress(&source, denoised, norm.as_mut(), progress)?;
                drop(bar);
                note(format_args!("The thresholds were {} and {}.", low as f32, high as f32));
            }
            Ok(norms.iter_mut().zip(&norm).try_for_each(|(writer, norm)| writer.append(norm))?)
        })
    })?;
    norms.map(VolumeWriter::finish).transpose()?;
    Ok(())
}
