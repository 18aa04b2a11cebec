//! The options that `track` and `lut build` have in common. An option wins over the settings file.

mod rois;
mod source;
mod tracker;

use std::path::PathBuf;

use beadvox::Device;
use beadvox::io::{RoiList, TraceSettings};
use beadvox::run::Run;
use beadvox::run::recorded::Setup;
use beadvox::tracking::Settings;
use clap::Args;
pub use tracker::Overrides;

use crate::cli::Outcome;
use crate::cli::console::{counted, note, spinner, warn_with_option};

#[derive(Args)]
pub struct SetupOptions {
    /// An NPY, TIFF, PNG, JPEG, MRC or raw file, or a folder of frames or of a data set's parts
    pub input: PathBuf,
    /// Start from the settings that are stored beside an earlier trace, or inside one in Arrow
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    #[command(flatten)]
    source: source::Options,
    #[command(flatten)]
    rois: rois::Options,
    #[command(flatten)]
    tracker: tracker::Options,
}

impl SetupOptions {
    /// The stored settings, or else the defaults, with the options entered. The ROI's size is zero while it is not known.
    pub fn load(&self) -> Outcome<TraceSettings> {
        let stored = self
            .settings
            .as_ref()
            .map_or(Ok(TraceSettings::new(Settings::new(0, 0))), TraceSettings::read)?;
        let mut settings = stored.clone();
        self.tracker.apply(&mut settings)?;
        self.rois.apply(&mut settings, &stored.tracker)?;
        self.source.apply(&self.input, &mut settings)?;
        Ok(settings)
    }

    /// The files that are read. `settings` are those from [`load`](Self::load).
    pub fn inputs<'a>(&'a self, settings: &'a TraceSettings) -> Vec<&'a PathBuf> {
        let optional = [
            &self.settings,
            &self.rois.rois,
            &settings.dark,
            &settings.offset,
            &settings.gain,
            &settings.z_table,
            &settings.frame_values,
        ];
        optional.into_iter().flatten().chain([&self.input]).collect()
    }

    pub fn outputs(&self) -> Option<&PathBuf> {
        self.rois.save_rois.as_ref()
    }

    pub fn run_with(&self, settings: TraceSettings) -> Outcome<Run> {
        let rois = self.rois.source(&settings)?;
        Ok(Run { frames: self.source.frames.clone(), rois, ..Run::new(&self.input, settings) })
    }

    /// Opens the recording and places the ROIs. Beads are found in the frame at the share `finding_at` of the chosen ones.
    pub fn open(&self, settings: TraceSettings, finding_at: f64, device: &Device) -> Outcome<Setup> {
        let Run { settings, frames, rois, .. } = self.run_with(settings)?;
        let spinner = spinner("Opening");
        let warn = &mut |warning| spinner.suspend(|| warn_with_option(warning));
        let mut setup = Setup::open(&self.input, settings, frames, device, warn)?;
        setup.place_rois(&rois, None, finding_at, warn)?;
        drop(spinner);
        tell_of_rois(&setup);
        Ok(setup)
    }

    /// Writes the ROIs, if that is asked for. Call it once the run can no longer be refused.
    pub fn save_rois(&self, setup: &Setup) -> Outcome {
        if let Some(path) = self.outputs() {
            RoiList::new(setup.roi_size(), setup.listed_rois()).write(path)?;
        }
        Ok(())
    }
}

/// Says what has been done to place the ROIs.
pub fn tell_of_rois(setup: &Setup) {
    if let Some(frame) = setup.found_in_frame {
        note(format_args!("Found {} in frame {frame}.", counted(setup.settings.rois.len(), "bead")));
    }
    if let Some([right, down]) = setup.field_shift_px {
        note(format_args!(
            "The beads have moved by ({right}, {down}) px since the Z table was built, and so have their ROIs."
        ));
    }
}
