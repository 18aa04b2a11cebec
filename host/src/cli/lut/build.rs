//! `beadvox lut build`.

use std::path::PathBuf;

use beadvox::Device;
use beadvox::io::ZTableFile;
use beadvox::tracking::{ZTable, ZTableBuilder};
use clap::Args;

use super::{Picture, stage};
use crate::console::{fail, note, progress_bar};
use crate::setup::{self, SetupOptions};
use crate::{Outcome, outputs};

#[derive(Args)]
#[group(id = "build")]
pub struct Options {
    /// The table to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    setup: SetupOptions,
    #[command(flatten)]
    stage: stage::Options,
    /// The frames taken at each position [default: what the number of positions implies, or 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    frames_per_plane: Option<u32>,
    #[command(flatten)]
    picture: Picture,
}

pub fn run(options: &Options, device: &Device) -> Outcome {
    let mut settings = options.setup.load()?;
    settings.z_table = None;
    let inputs = options.setup.inputs(&settings).into_iter().chain(&options.stage.z_positions);
    outputs::check(
        inputs,
        [&options.output].into_iter().chain(options.setup.outputs()).chain(&options.picture.picture),
    )?;
    // The middle of the stack is most like what will be tracked.
    let mut setup = options.setup.open(settings, None, 0.5, device)?;
    let frames = setup.frames.start..setup.frames.start + setup.frame_count();
    if setup.frames.end > frames.end {
        // Reading at the end fails if the stack is cut short.
        setup.recording.seek(frames.end);
        setup.recording.read(&mut vec![0; setup.recording.layout().frame_bytes()])?;
    }
    let (positions, frames_per_position, unit) = positions(options, frames.len())?;

    let mut builder = ZTableBuilder::new(device, &setup.settings.tracker)?;
    builder.set_calibration(setup::calibration(&setup.settings)?.as_ref());
    let (rois, bar) = (setup.rois(), progress_bar("Measuring", frames.len() as u64));
    for (index, frame) in frames.enumerate() {
        setup
            .with_frame(frame, |frames| builder.add(frames, &rois, positions[index / frames_per_position]))?;
        bar.inc(1);
    }
    drop(bar);
    let mut file = ZTableFile::new(options.stage.label(builder.finish()?, &unit)?);
    file.rois = setup.settings.rois;
    super::finish(&file, &options.output, &options.picture)
}

/// The positions, the number of frames at each, and their unit.
fn positions(options: &Options, frames: usize) -> Outcome<(Vec<f64>, usize, String)> {
    let stated = options.frames_per_plane.map(|count| count as usize);
    let planes = frames / stated.unwrap_or(1);
    if frames == 0 || !frames.is_multiple_of(stated.unwrap_or(1)) {
        fail!("the stack has {frames} frames, which are not whole planes of {}", stated.unwrap_or(1));
    }
    if options.stage.z_positions.is_none() && planes > ZTable::MAX_PLANES {
        fail!("{planes} planes exceed the limit of {}; is --frames-per-plane missing?", ZTable::MAX_PLANES);
    }
    let (mut positions, unit) = options.stage.positions(planes)?;
    let count = positions.len();
    if !(count == frames || count == planes || stated.is_none() && frames.is_multiple_of(count)) {
        fail!(
            "there are {count} stage positions for {frames} frames; give one for each frame, or one for each plane"
        );
    }
    if stated.is_none() && count < frames {
        note(format_args!(
            "Each of the {count} stage positions is taken for {} frames in a row.",
            frames / count
        ));
    }
    if let Some(per_plane) = stated.filter(|_| count == frames) {
        positions =
            positions.chunks(per_plane).map(|plane| plane.iter().sum::<f64>() / per_plane as f64).collect();
    }
    let frames_per_position = frames / positions.len();
    Ok((positions, frames_per_position, unit))
}
