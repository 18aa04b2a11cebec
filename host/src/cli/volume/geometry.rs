//! `beadvox volume pad` and `transform`.

use beadvox::Device;
use beadvox::volume::{Border, Centre, Interpolation, Padding, Texture, Transform, Volume};
use clap::Args;

use super::files::{Files, with_voxel_type};
use crate::console::warn;
use crate::{Outcome, values};

#[derive(Args)]
pub struct PadOptions {
    #[command(flatten)]
    files: Files,
    /// The voxels to add on each side: one number, or Z,Y,X
    #[arg(long, value_parser = values::each::<usize, 3>, required_unless_present = "shape")]
    margin: Option<[usize; 3]>,
    /// The shape to pad to, with the volume in its centre
    #[arg(long, value_name = "Z,Y,X", value_parser = values::each::<usize, 3>, conflicts_with = "margin")]
    shape: Option<[usize; 3]>,
    /// What fills the margins: a number, edge-mean, edge or mirror
    #[arg(long, default_value = "0", value_parser = border, allow_hyphen_values = true)]
    border: Border,
}

pub fn pad(options: &PadOptions, device: &Device) -> Outcome {
    let PadOptions { files, margin, shape, border } = options;
    let input = files.open()?;
    with_voxel_type!(input.sample_type(), T => {
        let volume = input.read::<T>(device)?;
        let padding = match (*margin, *shape) {
            (Some(margin), _) => Padding::new(margin, margin, *border),
            (_, shape) => Padding::centred(volume.shape(), shape.expect("clap requires one"), *border)?,
        };
        files.finish(&input, &volume.padded(&padding)?, true)
    })
}

#[derive(Args)]
pub struct TransformOptions {
    #[command(flatten)]
    files: Files,
    /// EMAN2's Euler angles in degrees: about z, the new x and the new z
    #[arg(long, value_name = "AZ,ALT,PHI", default_value = "0,0,0", value_parser = values::three, allow_hyphen_values = true)]
    euler: [f64; 3],
    /// Magnify by this factor
    #[arg(long, default_value = "1", value_parser = values::positive)]
    scale: f64,
    /// Negate x after rotating
    #[arg(long)]
    mirror_x: bool,
    /// Then move by this many voxels
    #[arg(long, value_name = "Z,Y,X", default_value = "0,0,0", value_parser = values::three, allow_hyphen_values = true)]
    shift: [f64; 3],
    /// The point to turn about: voxel (n/2 rounded down), middle ((n-1)/2), or Z,Y,X
    #[arg(long, alias = "center", default_value = "voxel", value_parser = centre, allow_hyphen_values = true)]
    centre: Centre,
    /// The shape of the result, if not that of the input
    #[arg(long, value_name = "Z,Y,X", value_parser = values::each::<usize, 3>)]
    shape: Option<[usize; 3]>,
    /// What lies outside the volume: a number, edge-mean, edge or mirror
    #[arg(long, default_value = "0", value_parser = border, allow_hyphen_values = true)]
    border: Border,
    /// Take the nearest voxel instead of interpolating linearly
    #[arg(long)]
    nearest: bool,
    /// Write the sum along z of the transformed volume
    #[arg(long, conflicts_with = "shape")]
    project: bool,
}

pub fn transform(options: &TransformOptions, device: &Device) -> Outcome {
    let [azimuth, altitude, phi] = options.euler;
    let turned = Transform::euler(azimuth, altitude, phi).scaled(options.scale);
    let transform = if options.mirror_x { turned.mirrored() } else { turned }
        .shifted(options.shift)
        .about(options.centre);
    let interpolation = if options.nearest { Interpolation::Nearest } else { Interpolation::Linear };
    options.files.process(device, !options.project, |volume| {
        let (spacing, matrix) = (volume.spacing(), transform.matrix());
        let mixes_unequal =
            |a: usize, b: usize| matrix[a][b] != 0.0 && (spacing[a] / spacing[b] - 1.0).abs() > 1e-3;
        if (0..9).any(|entry| mixes_unequal(entry / 3, entry % 3)) {
            warn(format_args!(
                "the rotation is in voxels, so it distorts a volume with the spacing {spacing:?}"
            ));
        }
        let texture = Texture::new(&volume, interpolation, options.border)?;
        let [depth, height, width] = options.shape.unwrap_or(volume.shape());
        drop(volume);
        let mut result = Volume::zeros(device, [if options.project { 1 } else { depth }, height, width])?;
        match options.project {
            true => texture.project(&transform, &mut result)?,
            false => texture.resample(&transform, &mut result)?,
        }
        Ok(result)
    })
}

fn border(text: &str) -> Result<Border, &'static str> {
    match text {
        "edge-mean" => Ok(Border::EdgeMean),
        "edge" => Ok(Border::Edge),
        "mirror" => Ok(Border::Mirror),
        number => number.parse().map(Border::Constant).map_err(|_| "use a number, edge-mean, edge or mirror"),
    }
}

fn centre(text: &str) -> Result<Centre, &'static str> {
    match text {
        "voxel" => Ok(Centre::Voxel),
        "middle" => Ok(Centre::Middle),
        position => values::three(position).map(Centre::At).map_err(|_| "use voxel, middle or Z,Y,X"),
    }
}
