//! `beadvox track`.

mod pictures;
mod tally;
mod units;
mod z;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use beadvox::io::{Destination, TraceFormat, TraceSettings, write_atomically};
use beadvox::run::recorded::PreparedRun;
use beadvox::run::{Progress, Run, check_beads};
use beadvox::tracking::{Frames, QiIteration};
use beadvox::{DeviceChoice, DeviceChooser};
use clap::Args;
pub use pictures::PICTURES;
use pictures::Pictures;
use tally::Tally;

use crate::cli::Outcome;
use crate::cli::console::{counted, fail, note, progress_bar, spinner, warn, warn_with_option};
use crate::cli::outputs::{self, Kind};
use crate::cli::picture::curves::MAX_BEADS;
use crate::cli::setup::{SetupOptions, tell_of_rois};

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
    /// Draw the first frame, the traces, their Allan deviation, the Z table and the background into this folder
    #[arg(long, value_name = "FOLDER", help_heading = "More output")]
    pictures: Option<PathBuf>,
    /// The beads to draw or to debug, at most 6 [default: the first]
    #[arg(long, value_name = "BEAD,...", value_delimiter = ',', help_heading = "More output")]
    show: Vec<u32>,
    /// Write the quadrants, profiles and correlations of one bead in the first frame. Needs --preset qtrk
    #[arg(long, value_name = "FILE", help_heading = "More output")]
    debug_csv: Option<PathBuf>,
}

pub fn run(options: &Options, chooser: &DeviceChooser) -> Outcome {
    let settings = options.settings()?;
    let picture_paths = options.check_outputs(&settings)?;
    let mut prepared = options.prepare(settings, chooser)?;
    let shown = pictures::shown_beads(&prepared.setup, &options.show);
    if let Some(path) = &options.debug_csv {
        let (setup, tracker) = prepared.parts();
        let roi = setup
            .rois()
            .into_iter()
            .find(|roi| roi.bead() == Some(shown[0]))
            .expect("a shown bead has a ROI");
        let inspect = |frames: &Frames| tracker.or_on_cpu(warn, |tracker| tracker.inspect(frames, roi));
        let iterations = setup.with_frame(setup.frames.start, inspect)?;
        write_atomically(path, |file| QiIteration::write_csv(&iterations, file))?;
    }
    if TraceFormat::of_path(&options.output) == TraceFormat::QtrkBinary {
        warn("the trace is CSV whatever its name; `beadvox trace convert` makes qtrk's formats");
    }
    options.setup.save_rois(&prepared.setup)?;
    let mut pictures =
        picture_paths.map(|paths| Pictures::new(paths, &prepared.setup, shown, prepared.table.take()));

    let is_interrupted = watch_for_signals();
    let bar = progress_bar("Tracking", prepared.setup.frame_count() as u64);
    let mut tally = Tally::new();
    let started = Instant::now();
    let (mut setup, summary, truncation) = prepared.write_trace(&options.output, &mut |progress| {
        match progress {
            Progress::Warning(warning) => bar.suspend(|| warn_with_option(warning)),
            Progress::Rows(tracked) => {
                bar.inc(tracked.frames().len() as u64);
                tally.add(tracked.rows());
                pictures.iter_mut().for_each(|pictures| pictures.add(tracked));
            }
        }
        if is_interrupted.load(Ordering::Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })?;
    drop(bar);

    let seconds = started.elapsed().as_secs_f64();
    let (beads, frames) = (setup.listed_rois().len(), summary.frames as usize);
    let rate = (frames * beads) as f64 / seconds;
    let (beads, frames) = (counted(beads, "bead"), counted(frames, "frame"));
    note(format_args!(
        "Tracked {beads} in {frames} on {}: {seconds:.2} s, {rate:.0} ROIs/s.",
        summary.device
    ));
    if truncation.is_some() {
        warn("the recording is truncated, and was tracked up to its last whole frame");
    }
    tally.report();
    pictures.filter(|_| summary.frames > 0).map_or(Ok(()), |pictures| pictures.draw(&mut setup))?;
    truncation.map_or(Ok(()), |error| Err(error.into()))
}

/// The flag is set by the first Ctrl-C or request to terminate. A second one ends the program.
fn watch_for_signals() -> &'static AtomicBool {
    static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);
    // Without the handler, as under nohup, a signal still leaves the rows so far.
    ctrlc::try_set_handler(|| {
        if IS_INTERRUPTED.swap(true, Ordering::Relaxed) {
            std::process::exit(1);
        }
    })
    .ok();
    &IS_INTERRUPTED
}

impl Options {
    fn settings(&self) -> Outcome<TraceSettings> {
        let mut settings = self.setup.load()?;
        self.z.apply(&mut settings)?;
        self.units.apply(&mut settings)?;
        settings.refind_every_frames = self.refind.or(settings.refind_every_frames);
        settings.follow |= self.follow;
        settings.diagnostics |= self.diagnostics;
        if !self.references.is_empty() {
            settings.references = self.references.clone();
        }
        if self.show.len() > MAX_BEADS {
            fail!(usage: "--show takes at most {MAX_BEADS} beads");
        }
        Ok(settings)
    }

    /// Prepares the run, and says what has been settled.
    fn prepare(&self, settings: TraceSettings, chooser: &DeviceChooser) -> Outcome<PreparedRun> {
        let run = Run {
            after: self.after.clone(),
            chooser: Some(chooser.clone()),
            more_gpus: self.also_device.clone(),
            ..self.setup.run_with(settings)?
        };
        if !run.after.is_empty() && run.frames.as_ref().is_some_and(|frames| frames.start > 0) {
            fail!(usage: "--after sets the first frame, so --frames can only give the end");
        }
        let spinner = spinner("Preparing");
        let prepared = run.prepare(&mut |warning| spinner.suspend(|| warn_with_option(warning)))?;
        drop(spinner);

        let setup = &prepared.setup;
        check_beads(&self.show, &setup.beads())?;
        tell_of_rois(setup);
        if setup.settings.z_table_bead != run.settings.z_table_bead {
            note("The Z table has one bead, whose table serves all.");
        }
        let with_background = prepared.table.iter().flat_map(|table| table.backgrounds()).flatten().count();
        if with_background > 0 {
            note(format_args!(
                "The camera's background is taken out around {}.",
                counted(with_background, "bead")
            ));
        }
        if !run.after.is_empty() {
            note(format_args!("Going on from frame {}.", setup.recording.frame_number(setup.frames.start)));
        }
        units::tell_of_stated_scales(setup);
        Ok(prepared)
    }

    /// Returns the paths of the pictures.
    fn check_outputs(&self, settings: &TraceSettings) -> Outcome<Option<[PathBuf; 5]>> {
        self.pictures.as_deref().map_or(Ok(()), outputs::make_folder)?;
        let pictures = self.pictures.as_ref().map(|folder| PICTURES.map(|name| folder.join(name)));
        let mut tables = Kind::ROI_LIST.at(self.setup.outputs());
        tables.extend(Kind::Table("iteration,series").at(&self.debug_csv));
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
