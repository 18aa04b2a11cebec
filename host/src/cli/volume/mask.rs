//! `beadvox volume mask`.

use beadvox::Device;
use beadvox::volume::{Centre, Mask, Stack};
use clap::{ArgGroup, Args};

use super::files::{Files, layers_like};
use super::transform::{centre, centre_for_box};
use crate::cli::Outcome;
use crate::cli::console::{fail, listed, warn};

#[derive(Args)]
#[command(group(ArgGroup::new("core").required(true)))]
pub struct Options {
    #[command(flatten)]
    files: Files,
    /// The mask is 1 in a sphere of this radius
    #[arg(long, group = "core", alias = "sphere", value_name = "R", allow_hyphen_values = true)]
    radius: Option<f64>,
    /// The sphere's centre: voxel (n/2 rounded down), middle ((n-1)/2), or Z,Y,X in voxels [default: voxel]
    #[arg(long, alias = "center", conflicts_with = "threshold", value_parser = centre, allow_hyphen_values = true)]
    centre: Option<Centre>,
    /// The mask is 1 at the voxels that have at least this value
    #[arg(long, group = "core", value_name = "LEVEL", allow_hyphen_values = true)]
    threshold: Option<f64>,
    /// And within this distance of them
    #[arg(
        long,
        value_name = "DISTANCE",
        default_value_t = 0.0,
        conflicts_with = "radius",
        allow_hyphen_values = true
    )]
    grow: f64,
    /// From there it falls to 0 over this distance, as a raised cosine; 0 gives a hard edge [default: 5 voxels]
    #[arg(long, value_name = "WIDTH", allow_hyphen_values = true)]
    edge: Option<f64>,
    /// Take --radius, --grow and --edge in the unit of the spacing instead of the shortest side of a voxel
    #[arg(long)]
    physical: bool,
    /// Write the volume times the mask, instead of the mask
    #[arg(long)]
    apply: bool,
}

const DEFAULT_EDGE_VOXELS: f64 = 5.0;

pub fn run(options: &Options, device: &Device) -> Outcome {
    let input = options.files.open()?;
    let mut mask = match options.radius {
        Some(radius) => Mask::sphere(centre_for_box(options.centre.unwrap_or_default(), &input), radius),
        None => Mask::threshold(options.threshold.expect("clap requires one")).grown(options.grow),
    };
    if options.physical {
        input.require_spacing("--physical")?;
        let edge = options.edge.unwrap_or(DEFAULT_EDGE_VOXELS * input.file.spacing()[2]);
        mask = mask.softened(edge).in_physical_units();
    } else {
        input.warn_of_partial_spacing("the mask");
        mask = mask.softened(options.edge.unwrap_or(DEFAULT_EDGE_VOXELS));
    }
    let mut step = options.files.step("mask", &input);
    step.keeps_level = options.apply;
    let mut empty_images = Vec::new();
    step.run(device, |boxes: Stack<f32>, numbers| {
        let mut weights = layers_like(&boxes, boxes.shape())?;
        mask.make(&boxes, &mut weights)?;
        let maxima = weights.statistics()?.into_iter().map(|statistics| statistics.max);
        empty_images.extend(numbers.zip(maxima).filter(|&(_, max)| max == 0.0).map(|(number, _)| number));
        if empty_images.len() == input.box_count() {
            match options.threshold {
                Some(level) => fail!("the mask would be empty, since no voxel reaches {level}"),
                None => fail!("the mask would be empty, since the sphere holds no voxel"),
            }
        }
        if options.apply {
            weights.as_volume_mut().multiply(&boxes.as_volume())?;
        }
        Ok(weights.into_volume())
    })?;
    if !empty_images.is_empty() {
        warn(format_args!("the masks of these images are empty: {}", listed(empty_images)));
    }
    Ok(())
}
