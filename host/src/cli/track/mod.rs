//! `beadvox track`.

mod engine;
mod following;
mod placement;
mod references;
mod results;
mod resume;
mod tally;
mod units;
mod z;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use beadvox::io::{Destination, FrameValues, TraceFormat, TraceSettings, TraceWriter, write_atomically};
use beadvox::tracking::{QiIteration, Tracker};
use beadvox::{Device, DeviceChoice, ErrorKind};
use clap::Args;
use following::Following;
use results::{Plotted, Results};

use crate::console::{counted, fail, file_name, note};
use crate::outputs::{self, Kind};
use crate::picture::curves::Curves;
use crate::picture::{frame, z_table};
use crate::setup::{self, Setup, SetupOptions};
use crate::{Outcome, provenance};

pub const PICTURES: [&str; 4] = ["frame.png", "traces.png", "allan.png", "z_table.png"];

#[derive(Args)]
#[group(id = "track")]
pub struct Options {
    /// The trace to write: in Arrow if it is named .arrow or .feather, and otherwise as CSV. Its settings are stored beside it
    #[arg(short, long, value_name = "OUT.csv")]
    output: PathBuf,
    #[command(flatten)]
    setup: SetupOptions,
    /// Share the work with another GPU. May be repeated
    #[arg(long, value_name = "cuda:N")]
    also_device: Vec<DeviceChoice>,
    /// Go on where this trace, or partial trace, ends. Repeat it for a run that has been resumed before
    #[arg(long, value_name = "TRACE")]
    after: Vec<PathBuf>,
    #[command(flatten)]
    z: z::Options,
    #[command(flatten)]
    units: units::Options,

    /// Move the ROIs with their beads
    #[arg(long, help_heading = "Drift")]
    follow: bool,
    /// Follow, and every N frames search for lost beads up to one ROI from where they were
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Drift")]
    refind: Option<u32>,
    /// Stuck beads whose drift is subtracted, in the columns x_corrected, y_corrected and z_corrected
    #[arg(long, value_name = "BEAD,...", value_delimiter = ',', help_heading = "Drift")]
    references: Vec<u32>,

    /// Add the columns error_px, z_mismatch, iterations, error_z and reason
    #[arg(long, help_heading = "More output")]
    diagnostics: bool,
    /// Draw the first frame, the traces, their Allan deviation and the Z table into this folder
    #[arg(long, value_name = "FOLDER", help_heading = "More output")]
    pictures: Option<PathBuf>,
    /// The beads to draw or to debug, at most 6 [default: the first]
    #[arg(long, value_name = "BEAD,...", value_delimiter = ',', help_heading = "More output")]
    show: Vec<u32>,
    /// Write the quadrants, profiles and correlations of one bead in the first frame. Needs --preset qtrk
    #[arg(long, value_name = "FILE", help_heading = "More output")]
    debug_csv: Option<PathBuf>,
}

pub fn run(options: &Options, device: &Device) -> Outcome {
    let (settings, frame_values) = options.settings()?;
    let pictures = options.check_outputs(&settings)?;
    let table_file = z::read(&settings)?;
    let mut setup = options.setup.open(settings, table_file.as_ref(), 0.0, device)?;
    let beads: Vec<_> = setup.listed_rois().iter().map(|roi| roi.bead).collect();
    if let Some(bead) =
        setup.settings.references.iter().chain(&options.show).find(|bead| !beads.contains(bead))
    {
        fail!("there is no bead {bead}; the beads are {}", crate::console::listed(&beads));
    }
    if !options.after.is_empty() && setup.frames.start > 0 {
        fail!(usage: "--after sets the first frame, so --frames can only give the end");
    }
    let table = table_file.map(|file| z::prepare(file, &mut setup.settings)).transpose()?;
    let (followed, references) = resume::start(&mut setup, &options.after)?;

    units::tell_of_stated_scales(&setup);
    frame_values.iter().for_each(|table| units::check_table(table, &setup));

    let others = options.also_device.iter().map(|&choice| Device::open(choice));
    let devices: Vec<_> = [Ok(device.clone())].into_iter().chain(others).collect::<Result<_, _>>()?;
    let mut tracker = Tracker::on_devices(&devices, &setup.settings.tracker)?;
    if let Some((table, path)) = table.as_ref().zip(setup.settings.z_table.as_ref()) {
        tracker.set_z_table(Some(table)).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    if let Some(calibration) = setup::calibration(&setup.settings)? {
        tracker.set_calibration(Some(&calibration))?;
    }
    let shown = Plotted::choose(&setup, &options.show);
    if let Some(path) = &options.debug_csv {
        let roi = setup.rois()[setup.place_of(shown[0])];
        let iterations = setup.with_frame(setup.frames.start, |frames| tracker.inspect(frames, roi))?;
        write_atomically(path, |file| QiIteration::write_csv(&iterations, file))?;
    }

    let tracker = placement::on_best_device(tracker, &mut setup)?;
    if TraceFormat::of_path(&options.output) == TraceFormat::QtrkBinary {
        crate::console::warn(
            "the trace is CSV whatever its name; `beadvox trace convert` makes qtrk's formats",
        );
    }
    options.setup.save_rois(&setup)?;
    let trace = TraceWriter::create(&options.output, &setup.settings)?;
    if let Some(partial) = trace.partial_path().filter(|path| path.extension() != Some("partial".as_ref())) {
        crate::console::warn(format_args!(
            "an earlier run has left a partial trace; until this one ends, its rows are in {}",
            partial.display()
        ));
    }
    let mut results =
        Results::new(trace, &setup, references, frame_values, pictures.as_ref().map(|_| &shown[..]));
    let truncation = track_all(tracker, followed, &mut setup, &mut results)?;
    let plotted = results.finish()?;
    if let Some((paths, plotted)) = pictures.zip(plotted).filter(|_| setup.frame_count() > 0) {
        draw(&paths, &plotted, &mut setup)?;
        if let Some(table) = table.filter(|table| (shown[0] as usize) < table.beads()) {
            z_table::draw(&table, shown[0] as usize)?.save(&paths[3])?;
        }
    }
    truncation
        .map_or(Ok(()), |cause| fail!("{cause}; {} holds the frames before that", options.output.display()))
}

impl Options {
    fn settings(&self) -> Outcome<(TraceSettings, Option<FrameValues>)> {
        let mut settings = self.setup.load()?;
        self.z.apply(&mut settings)?;
        let frame_values = self.units.apply(&mut settings)?;
        provenance::record_checksums(&mut settings)?;
        settings.refind_every_frames =
            self.refind.or(settings.refind_every_frames).filter(|&every| every > 0);
        settings.follow |= self.follow || settings.refind_every_frames.is_some();
        settings.diagnostics |= self.diagnostics;
        if !self.references.is_empty() {
            settings.references = self.references.clone();
        }
        settings.references.sort();
        settings.references.dedup();
        if self.show.len() > crate::picture::curves::MAX_BEADS {
            fail!(usage: "--show takes at most {} beads", crate::picture::curves::MAX_BEADS);
        }
        Ok((settings, frame_values))
    }

    /// Returns the paths of the pictures.
    fn check_outputs(&self, settings: &TraceSettings) -> Outcome<Option<[PathBuf; 4]>> {
        self.pictures.as_deref().map_or(Ok(()), outputs::make_folder)?;
        let pictures = self.pictures.as_ref().map(|folder| PICTURES.map(|name| folder.join(name)));
        let mut tables = Kind::Csv.at(self.debug_csv.iter().chain(self.setup.outputs()));
        tables.push((Kind::Trace, &self.output));
        let drawn = Kind::Picture.at(pictures.iter().flatten());
        let inputs = self.setup.inputs(settings).into_iter().chain(&self.after);
        outputs::check(inputs, &[tables.clone(), drawn.clone()])?;
        // A trace's own settings may be read, and then be replaced with it.
        if let Destination::File(trace) = Destination::of(&self.output)? {
            let settings_path = TraceSettings::path_beside(trace);
            outputs::check([&self.setup.input], &[tables, drawn, Kind::Settings.at([&settings_path])])?;
        }
        Ok(pictures)
    }
}

/// Tracks the chosen frames. Returns the error of a recording that is cut short, whose trace is still finished.
fn track_all(
    tracker: Tracker,
    beads: Following,
    setup: &mut Setup,
    results: &mut Results,
) -> Outcome<Option<beadvox::Error>> {
    let interrupted = Arc::new(AtomicBool::new(false));
    let flag = interrupted.clone();
    // Without the handler, as under nohup, a signal still leaves whole rows. A second signal ends the program.
    ctrlc::try_set_handler(move || {
        if flag.swap(true, Ordering::Relaxed) {
            std::process::exit(1);
        }
    })
    .ok();

    let started = Instant::now();
    let mut device = tracker.devices()[0].clone();
    let truncation =
        match placement::run_to_the_end(tracker, beads, setup, results, &interrupted, &mut device) {
            Ok(()) => None,
            Err(error) if error.kind() == ErrorKind::Truncated && results.frames > 0 => Some(error),
            Err(error) => match results.partial_path().filter(|_| results.frames > 0) {
                Some(partial) => {
                    let cause = if error.io_kind() == Some(std::io::ErrorKind::Interrupted) {
                        "interrupted".into()
                    } else {
                        error.to_string()
                    };
                    fail!("{cause}; the rows so far are in {}", partial.display())
                }
                None => return Err(error.into()),
            },
        };
    let (seconds, beads) = (started.elapsed().as_secs_f64(), setup.listed_rois().len());
    let rate = (results.frames * beads) as f64 / seconds;
    let (beads, frames) = (counted(beads, "bead"), counted(results.frames, "frame"));
    note(format_args!("Tracked {beads} in {frames} on {device}: {seconds:.2} s, {rate:.0} ROIs/s."));
    if truncation.is_some() {
        crate::console::warn("the recording is truncated, and was tracked up to its last whole frame");
    }
    Ok(truncation)
}

fn draw(paths: &[PathBuf; 4], plotted: &Plotted, setup: &mut Setup) -> Outcome {
    let (name, first) = (file_name(setup.settings.recording.as_ref()), setup.frames.start);
    let pixels = setup.with_frame(first, |frames| frames.values(0))?;
    let beads: Vec<_> = setup.listed_rois().into_iter().zip(plotted.first_frame.iter().copied()).collect();
    let width = setup.recording.layout().width();
    frame::draw(&format!("{name}, frame {first}"), &pixels, width, setup.roi_size(), &beads)?
        .save(&paths[0])?;

    let correction = if setup.settings.references.is_empty() { "" } else { ", drift subtracted" };
    let part = if setup.frame_count() > results::MAX_PLOTTED_FRAMES { ", its first frames" } else { "" };
    let caption = format!("{name}{part}{correction}; flagged positions are left out");
    let curves = Curves {
        caption: &caption,
        beads: &plotted.series,
        z_unit: setup.settings.z_unit.as_deref().unwrap_or_default(),
    };
    curves.traces()?.save(&paths[1])?;
    curves.allan_deviations(setup.settings.frame_rate_hz)?.save(&paths[2])
}
