//! From options and stored settings to an open recording, its ROIs and its calibration: what `track` and
//! `lut build` have in common. An option wins over the settings file.

mod rois;
mod source;
mod tracker;

use std::ops::Range;
use std::path::PathBuf;

use beadvox::Device;
use beadvox::io::{ListedRoi, Recording, RoiList, TraceSettings, ZTableFile};
use beadvox::tracking::{Frames, Roi, Settings};
use clap::Args;
pub use tracker::{Overrides, calibration};

use crate::console::fail;
use crate::{Outcome, provenance};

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

pub struct Setup {
    pub recording: Recording,
    /// The chosen frames. The end may lie beyond the recording's.
    pub frames: Range<usize>,
    pub settings: TraceSettings,
}

impl SetupOptions {
    /// The stored settings, or else the defaults, with the files that the options name. The ROI's size is zero
    /// while it is not known.
    pub fn load(&self) -> Outcome<TraceSettings> {
        let defaults = TraceSettings::new(Settings::new(0, 0));
        let mut settings = self.settings.as_ref().map_or(Ok(defaults.clone()), TraceSettings::read)?;
        settings.written_by = defaults.written_by;
        let stored = settings.clone();
        self.tracker.apply(&mut settings)?;
        self.rois.keep_middles(&mut settings, rois::size_of(&stored.tracker));
        provenance::warn_of_changed_images(&stored, &settings)?;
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

    /// Opens the recording and places the ROIs. Beads are found in the frame at the share `finding_at` of the
    /// chosen ones.
    pub fn open(
        &self,
        mut settings: TraceSettings,
        table: Option<&ZTableFile>,
        finding_at: f64,
        device: &Device,
    ) -> Outcome<Setup> {
        let (recording, frames) = self.source.open(&self.input, &mut settings, device)?;
        settings.recording = self.input.display().to_string();
        settings.device = device.to_string();
        let mut setup = Setup { recording, frames, settings };
        self.rois.place(&mut setup, table, finding_at)?;
        setup.recording.seek(setup.frames.start);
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

impl Setup {
    /// The number of chosen frames that the recording has.
    pub fn frame_count(&self) -> usize {
        self.frames.end.min(self.recording.frame_count()) - self.frames.start
    }

    pub fn roi_size(&self) -> [usize; 2] {
        [self.settings.tracker.roi_width(), self.settings.tracker.roi_height()]
    }

    /// The ROIs in order of bead, with one for the whole frame if there are no others.
    pub fn listed_rois(&self) -> Vec<ListedRoi> {
        if self.settings.rois.is_empty() { vec![ListedRoi::new(0, 0, 0)] } else { self.settings.rois.clone() }
    }

    /// Where the row of one of the beads lies within a frame's.
    pub fn place_of(&self, bead: u32) -> usize {
        self.settings.rois.partition_point(|roi| roi.bead < bead)
    }

    pub fn rois(&self) -> Vec<Roi> {
        self.listed_rois().iter().map(ListedRoi::roi).collect()
    }

    /// Reads one frame, and calls `look` with it.
    pub fn with_frame<T>(
        &mut self,
        frame: usize,
        look: impl FnOnce(&Frames) -> beadvox::Result<T>,
    ) -> Outcome<T> {
        let layout = self.recording.layout();
        let mut bytes = beadvox::PinnedBuffer::zeroed(&Device::cpu(), layout.frame_bytes())?;
        self.recording.seek(frame);
        if self.recording.read(&mut bytes)? == 0 {
            fail!("{} has no frame {frame}", self.settings.recording);
        }
        Ok(look(&Frames::from_bytes(layout, &bytes)?)?)
    }
}
