//! `beadvox volume project`.

use std::path::PathBuf;

use beadvox::Device;
use beadvox::io::{AngleList, EulerConvention};
use beadvox::volume::{Placement, Texture, Transform, Volume};
use clap::{ArgGroup, Args, ValueEnum};

use super::files::Files;
use super::input::images_per_batch;
use super::sampling::Sampling;
use crate::cli::console::{counted, fail, note, progress_bar};
use crate::cli::{Outcome, values};

/// More tilts than this come from a mistyped step.
const MAX_TILTS: f64 = 1e6;

#[derive(Args)]
#[command(group(ArgGroup::new("views").required(true)))]
pub struct Options {
    #[command(flatten)]
    files: Files,
    /// A list in degrees: three Euler angles a line, one tilt about y a line, or a STAR file, whose shifts are applied too
    #[arg(long, group = "views", value_name = "FILE")]
    angles: Option<PathBuf>,
    /// Whose Euler angles the list has, if its header does not say [default: eman2]
    #[arg(long, conflicts_with = "tilts")]
    convention: Option<Convention>,
    /// A series of tilts about y, in degrees
    #[arg(long, group = "views", value_name = "FIRST:LAST:STEP", value_parser = tilts, allow_hyphen_values = true)]
    tilts: Option<Tilts>,
    /// The shape of each image, if not that of the volume's slices
    #[arg(long, value_name = "Y,X", value_parser = values::each::<usize, 2>)]
    shape: Option<[usize; 2]>,
    #[command(flatten)]
    sampling: Sampling,
}

#[derive(Clone, Copy, ValueEnum)]
enum Convention {
    /// az, alt, phi: about z, the new x and the new z
    Eman2,
    /// rot, tilt, psi: about z, the new y and the new z
    Relion,
}

#[derive(Clone)]
struct Tilts(Vec<f64>);

fn tilts(text: &str) -> Result<Tilts, String> {
    let [first, last, step] =
        values::three(&text.replace(':', ",")).map_err(|_| "give FIRST:LAST:STEP, such as -60:60:3")?;
    // The margin keeps a last tilt that rounding puts just beyond the end.
    let steps = (last - first) / step + 1e-9;
    if !(step.is_finite() && (0.0..MAX_TILTS).contains(&steps)) {
        return Err(format!("steps of {step} do not lead from {first} to {last} within {MAX_TILTS} tilts"));
    }
    Ok(Tilts((0..=steps as usize).map(|index| first + index as f64 * step).collect()))
}

impl Options {
    fn views(&self, placement: &Placement, image_shape: [usize; 2]) -> Outcome<Vec<Transform>> {
        let Some(path) = &self.angles else {
            let tilts = self.tilts.iter().flat_map(|tilts| &tilts.0);
            return Ok(tilts.map(|&tilt| Transform::relion(0.0, tilt, 0.0)).collect());
        };
        let list = AngleList::read(path)?;
        let asked = self.convention.map(|convention| match convention {
            Convention::Eman2 => EulerConvention::Eman2,
            Convention::Relion => EulerConvention::Relion,
        });
        match (list.convention(), asked) {
            (Some(stated), Some(asked)) if stated != asked => {
                fail!(usage: "{} has the angles of {stated}, but --convention says {asked}", path.display())
            }
            (None, None) => {
                note("The angles are taken as EMAN2's az, alt and phi; --convention relion says otherwise.")
            }
            _ => {}
        }
        Ok(list.views(asked.unwrap_or(EulerConvention::Eman2), placement, image_shape)?)
    }
}

pub fn run(options: &Options, device: &Device) -> Outcome {
    let files = &options.files;
    let inputs: Vec<_> = [&files.input.path].into_iter().chain(&options.angles).collect();
    files.output.check(&inputs, None)?;
    let input = files.input.open()?;
    if input.is_stack() {
        fail!(usage: "{} is a stack of images, which cannot leave their plane; give --volume", input.path.display());
    }
    let [_, slice_height, slice_width] = input.box_shape();
    let [height, width] = options.shape.unwrap_or([slice_height, slice_width]);
    let views = options.views(&input.file.placement(), [height, width])?;
    input.warn_of_partial_spacing("the rotations");

    let mut step = files.step("project", &input);
    step.keeps_level = false;
    step.moves_contents = true;
    step.writes_stack = true;
    let progress = progress_bar("Projecting", views.len() as u64);
    let texture = Texture::new(
        &input.read(0..1, device)?.layer(0)?,
        options.sampling.asked().unwrap_or_default(),
        options.sampling.border()?,
    )?;
    let mut writer = step.writer(&files.output.path, views.len())?;
    for batch in views.chunks(images_per_batch(height.saturating_mul(width))) {
        let mut images = Volume::zeros(device, [batch.len(), height, width])?;
        texture.project_each(batch, &mut images)?;
        progress.inc(batch.len() as u64);
        writer.append(&images)?;
    }
    drop(progress);
    note(format_args!("Made a stack of {}.", counted(views.len(), "projection")));
    step.finish(writer)
}
