//! `beadvox volume transform`.

use beadvox::Device;
use beadvox::volume::{Centre, Stack, Transform};
use clap::Args;

use super::files::{Files, box_by_box};
use super::input::Opened;
use super::sampling::Sampling;
use crate::cli::console::{fail, warn};
use crate::cli::{Outcome, values};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    files: Files,
    /// EMAN2's Euler angles in degrees: about z, the new x and the new z
    #[arg(long, value_name = "AZ,ALT,PHI", default_value = "0,0,0", value_parser = values::three, allow_hyphen_values = true)]
    euler: [f64; 3],
    /// RELION's Euler angles instead: about z, the new y and the new z
    #[arg(long, value_name = "ROT,TILT,PSI", conflicts_with = "euler", value_parser = values::three, allow_hyphen_values = true)]
    relion: Option<[f64; 3]>,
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
    /// Turn in physical space, so that voxels which are not cubes distort nothing, and take --shift in the unit of the spacing
    #[arg(long)]
    physical: bool,
    #[command(flatten)]
    sampling: Sampling,
    /// Write the sums along z through all of the transformed volume
    #[arg(long, conflicts_with = "shape")]
    project: bool,
}

impl Options {
    fn transform(&self, input: &Opened) -> Outcome<Transform> {
        let [azimuth, altitude, phi] = self.euler;
        let turned = match self.relion {
            Some([rot, tilt, psi]) => Transform::relion(rot, tilt, psi),
            None => Transform::euler(azimuth, altitude, phi),
        };
        let turned = turned.scaled(self.scale);
        let turned = if self.mirror_x { turned.mirrored() } else { turned };
        let (spacing, matrix) = (input.file.spacing(), turned.matrix());
        if input.is_stack() && (self.project || self.shift[0] != 0.0 || matrix[0][1..] != [0.0; 2]) {
            fail!(usage: "{} is a stack of images, which cannot leave their plane; give --volume", input.path.display());
        }
        let mixes_unequal =
            |a: usize, b: usize| matrix[a][b] != 0.0 && (spacing[a] / spacing[b] - 1.0).abs() > 1e-3;
        let transform = turned.shifted(self.shift).about(centre_for_box(self.centre, input));
        if self.physical {
            input.require_spacing("--physical")?;
            return Ok(transform.in_physical_units(spacing));
        }
        if (0..9).any(|entry| mixes_unequal(entry / 3, entry % 3)) {
            warn(format_args!(
                "the rotation is in voxels, so it distorts a volume with the spacing {spacing:?}; give --physical"
            ));
        }
        Ok(transform)
    }
}

pub fn run(options: &Options, device: &Device) -> Outcome {
    let input = options.files.open()?;
    let transform = options.transform(&input)?;
    let [depth, height, width] =
        options.shape.map_or(Ok(input.box_shape()), |shape| input.shape_for_box(shape))?;
    let shape = [if options.project { 1 } else { depth }, height, width];
    let mut step = options.files.step("transform", &input);
    step.keeps_level = !options.project;
    step.moves_contents = !input.is_stack();
    let sampling = options.sampling.suited_to(&transform, input.box_shape(), [depth, height, width]);
    let mut resampler = sampling.resampler()?;
    step.run(device, |boxes: Stack<f32>, _| {
        box_by_box(&boxes, shape, |_, source, result| {
            // Only a volume can be projected, so this texture serves once.
            if options.project {
                return Ok(sampling.texture(&source)?.project(&transform, result)?);
            }
            sampling.check_voxels(&source)?;
            Ok(resampler.apply(&source, &transform, result)?)
        })
    })
}

/// An image of a stack has no z.
pub fn centre_for_box(centre: Centre, input: &Opened) -> Centre {
    match centre {
        Centre::At([_, y, x]) if input.is_stack() => Centre::At([0.0, y, x]),
        centre => centre,
    }
}

pub fn centre(text: &str) -> Result<Centre, &'static str> {
    match text {
        "voxel" => Ok(Centre::Voxel),
        "middle" => Ok(Centre::Middle),
        position => values::three(position).map(Centre::At).map_err(|_| "use voxel, middle or Z,Y,X"),
    }
}
