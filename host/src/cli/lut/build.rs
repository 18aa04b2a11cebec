//! `beadvox lut build`.

use std::ops::Range;
use std::path::PathBuf;

use beadvox::Device;
use beadvox::io::ZTableFile;
use beadvox::tracking::{ZTable, ZTableBuilder};
use clap::Args;

use super::{Picture, stage};
use crate::cli::Outcome;
use crate::cli::console::{fail, note, progress_bar, warn};
use crate::cli::outputs::{self, Kind};
use crate::cli::setup::SetupOptions;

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
    /// Store only the radial table, which is smaller and faster, but less precise through imperfect optics
    #[arg(long)]
    radial: bool,
    /// Store a model of each bead's whole image too. That is the default, except for the preset qtrk
    #[arg(long, conflicts_with = "radial")]
    images: bool,
    /// Beads stuck to the glass, whose sideways motion during the sweep is taken for the stage's drift
    #[arg(long, value_name = "BEADS", value_delimiter = ',', conflicts_with = "radial")]
    references: Vec<u32>,
    /// Build the table even if the frames do not seem to fit their stage positions
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    picture: Picture,
}

pub fn run(options: &Options, device: &Device) -> Outcome {
    let mut settings = options.setup.load()?;
    (settings.z_table, settings.frame_values) = (None, None);
    let inputs = options.setup.inputs(&settings).into_iter().chain(&options.stage.z_positions);
    let (rois, picture) =
        (Kind::ROI_LIST.at(options.setup.outputs()), Kind::Picture.at(&options.picture.picture));
    outputs::check(inputs, &[Kind::ZTable.at([&options.output]), rois, picture])?;
    // The middle of the stack is most like what will be tracked.
    let mut setup = options.setup.open(settings, 0.5, device)?;
    let frames = setup.frames.start..setup.frames.start + setup.frame_count();
    if setup.frames.end > frames.end {
        // Reading at the end fails if the stack is cut short.
        setup.recording.seek(frames.end);
        setup.recording.read(&mut vec![0; setup.recording.layout().frame_bytes()])?;
    }
    let is_measured = options.stage.z_positions.is_some();
    let number = |index: usize| setup.recording.frame_number(index);
    if let Some(index) =
        frames.clone().skip(1).find(|&index| !is_measured && number(index) > number(index - 1) + 1)
    {
        fail!(
            "the stack lacks frame {}, so its planes are not evenly spaced; give --z-positions for the frames that it has",
            number(index - 1) + 1
        );
    }
    let (positions, unit) = positions(options, frames.clone(), setup.recording.frame_count())?;

    let mut builder = ZTableBuilder::new(device, &setup.settings.tracker)?;
    if options.images || !options.references.is_empty() {
        builder = builder.with_images()?;
    } else if options.radial {
        builder = builder.without_images();
    }
    builder.set_references(&options.references);
    builder.set_calibration(setup.calibration()?.as_ref());
    let (rois, bar) = (setup.rois(), progress_bar("Measuring", frames.len() as u64));
    let is_listed = |bead: &&u32| (0..).zip(&rois).any(|(index, roi)| roi.bead().unwrap_or(index) == **bead);
    if let Some(bead) = options.references.iter().find(|bead| !is_listed(bead)) {
        fail!("the reference bead {bead} has no ROI");
    }
    for (frame, position) in frames.zip(positions) {
        setup.with_frame(frame, |frames| builder.add(frames, &rois, position))?;
        bar.inc(1);
    }
    drop(bar);
    let mut file = ZTableFile::new(options.stage.label(builder.finish()?, &unit)?);
    match builder.check().and_then(|()| if is_measured { Ok(()) } else { builder.check_direction() }) {
        Err(doubt) if options.force => warn(doubt),
        Err(doubt) => fail!("{doubt}. If the stack is right all the same, add --force"),
        Ok(()) => {}
    }
    options.setup.save_rois(&setup)?;
    file.rois = setup.settings.rois;
    super::finish(&file, &options.output, &options.picture)
}

/// The stage position of each of the `chosen` frames of a recording with `total` frames, and their unit.
fn positions(options: &Options, chosen: Range<usize>, total: usize) -> Outcome<(Vec<f64>, String)> {
    let stated = options.frames_per_plane.map(|count| count as usize);
    let (per_plane, frames) = (stated.unwrap_or(1), chosen.len());
    if frames == 0 || !frames.is_multiple_of(per_plane) {
        fail!("the stack has {frames} frames, which are not whole planes of {per_plane}");
    }
    let (planes, is_measured) = (frames / per_plane, options.stage.z_positions.is_some());
    if !is_measured && planes > ZTable::MAX_PLANES {
        fail!("{planes} planes exceed the limit of {}; is --frames-per-plane missing?", ZTable::MAX_PLANES);
    }
    let (positions, unit) = options.stage.positions(planes)?;
    let count = positions.len();
    let fits = |frames: usize| {
        count == frames || count * per_plane == frames || stated.is_none() && frames.is_multiple_of(count)
    };
    let covered = match (is_measured && frames < total && fits(total), fits(frames)) {
        (true, true) if stated.is_none() => fail!(
            "the {count} stage positions can be those of all {total} frames or of the chosen {frames}; give --frames-per-plane"
        ),
        (true, _) => 0..total,
        (false, true) => chosen.clone(),
        (false, false) => fail!(
            "there are {count} stage positions for {frames} frames; give one for each frame, or one for each plane"
        ),
    };
    let per_position = covered.len() / count;
    if is_measured && frames < total {
        note(format_args!("The stage positions are taken for the frames {}:{}.", covered.start, covered.end));
    }
    if stated.is_none() && per_position > 1 {
        note(format_args!(
            "Each of the {count} stage positions is taken for {per_position} frames in a row."
        ));
    }
    let mut of_frames: Vec<_> =
        chosen.map(|frame| positions[(frame - covered.start) / per_position]).collect();
    if per_position == 1 {
        for plane in of_frames.chunks_mut(per_plane) {
            plane.fill(plane.iter().sum::<f64>() / per_plane as f64);
        }
    }
    Ok((of_frames, unit))
}
