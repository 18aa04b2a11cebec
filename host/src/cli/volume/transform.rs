//! `beadvox volume transform`.

use beadvox::Device;
use beadvox::volume::{Centre, Texture, Transform};
use clap::Args;

use super::files::{Files, box_by_box};
use super::input::Opened;
use super::sampling::Sampling;
use crate::cli::console::{fail, note};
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
    /// The point to turn about: voxel (n/2 rounded down), middle ((n-1)/2), or Z,Y,X [default: voxel, but mirrors and quarter turns lose no plane]
    #[arg(long, alias = "center", value_parser = centre, allow_hyphen_values = true)]
    centre: Option<Centre>,
    /// The shape of the result, if not the input's, or for a quarter turn that turned
    #[arg(long, value_name = "Z,Y,X", value_parser = values::each::<usize, 3>)]
    shape: Option<[usize; 3]>,
    /// Take --shift in the unit of the spacing
    #[arg(long)]
    physical: bool,
    /// Turn the voxels as if they were cubes, as EMAN2 does. If they are not, that distorts the volume
    #[arg(long, conflicts_with = "physical")]
    in_voxels: bool,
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
        let moved = turned.shifted(self.shift);
        if input.is_stack() && (self.project || !moved.keeps_slices()) {
            fail!(usage: "{} is a stack of images, which cannot leave their plane; give --volume", input.path.display());
        }
        if !moved.keeps_slices() && !self.in_voxels {
            input.warn_of_partial_spacing("the rotation");
        }
        let moved =
            self.centre.into_iter().fold(moved, |moved, centre| moved.about(centre_for_box(centre, input)));
        if self.physical {
            input.require_spacing("--physical")?;
        }
        Ok(match (self.in_voxels, self.physical && (self.shift != [0.0; 3])) {
            (true, _) => moved.in_voxels(),
            (_, true) => moved.in_physical_units(input.file.placement().assumed_spacing()),
            _ => moved,
        })
    }
}

pub fn run(options: &Options, device: &Device) -> Outcome {
    let (input, sampling) = (options.files.open()?, options.sampling);
    let (transform, [_, height, width]) = (options.transform(&input)?, input.box_shape());
    let mut step = options.files.step("transform", &input);
    (step.keeps_level, step.moves_contents) = (!options.project, !input.is_stack());
    if options.project {
        return step.run(device, |boxes, _| {
            box_by_box(&boxes, [1, height, width], |_, source, image| {
                Ok(Texture::new(&source, sampling.asked().unwrap_or_default(), sampling.border()?)?
                    .project(&transform, image)?)
            })
        });
    }
    let suited = transform.target_shape(input.box_shape(), input.file.placement().assumed_spacing());
    if let Some([z, y, x]) = transform
        .turned_shape(input.box_shape())
        .filter(|&turned| turned != suited && options.shape.is_none())
    {
        note(format_args!(
            "The voxels are not cubes, so they are interpolated; --shape {z},{y},{x} keeps them, and turns the spacing."
        ));
    }
    let shape = options.shape.map_or(Ok(suited), |shape| input.shape_for_box(shape))?;
    let (mut resampler, picks_voxels) = sampling.resampler(sampling.needed(&input, device)?)?;
    step.run_in_f32(device, picks_voxels, &mut |boxes, _| {
        box_by_box(&boxes, shape, |_, source, result| Ok(resampler.apply(&source, &transform, result)?))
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
