//! An open recording with its settings: what tracking it and building a Z table from it have in common.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::provenance;
use crate::error::ensure;
use crate::io::{ListedRoi, Recording, TraceSettings, VolumeFile};
use crate::run::Warn;
use crate::tracking::{Calibration, Frames, Preset, Roi};
use crate::warning::counted;
use crate::{Device, Effort, PinnedBuffer, Result, Warning, WarningKind, Workload};

pub(crate) struct Setup {
    pub recording: Recording,
    /// The indices of the chosen frames. The end may lie beyond the recording's.
    pub frames: Range<usize>,
    pub settings: TraceSettings,
    /// Whether the last of the frames' values is the recording's own time stamp.
    pub uses_time_stamps: bool,
    /// The frame in which the beads were found, if they were.
    pub found_in_frame: Option<usize>,
    /// How far the ROIs of the Z table have been moved, because the whole field has.
    pub field_shift_px: Option<[i32; 2]>,
    /// Its threads do the work before the tracking.
    pub host: Device,
}

/// Passes on what was odd about a file.
pub(super) fn warn_about(path: &Path, warnings: &[String], warn: Warn) {
    for warning in warnings {
        warn(Warning::new(WarningKind::OddFile, format!("{}: {warning}", path.display())));
    }
}

impl Setup {
    /// The host threads of `device` do the reading. The ROIs are not placed yet.
    pub fn open(
        path: &Path,
        mut settings: TraceSettings,
        frames: Option<Range<usize>>,
        device: &Device,
        warn: Warn,
    ) -> Result<Self> {
        provenance::refresh_checksums(&mut settings, warn)?;
        let recording = match &settings.raw_layout {
            Some(raw) => Recording::open_raw(path, raw, device),
            None => Recording::open_selected(path, settings.selection, device),
        }?;
        let recording =
            settings.signed_bytes.into_iter().try_fold(recording, Recording::with_signed_bytes)?;
        for warning in recording.warnings() {
            let kind = if recording.is_unchosen_movie(warning) {
                WarningKind::SeveralMovies
            } else {
                WarningKind::OddFile
            };
            warn(Warning::new(kind, format!("{}: {warning}", path.display())));
        }
        if let Some(highest) = recording.highest_value() {
            settings.tracker.saturation_level.get_or_insert(highest as f32);
        }
        if let Some(Range { start, end }) = frames {
            ensure!(start < end, InvalidSetting, "there are no frames from {start} up to {end}");
            let count = recording.frame_count();
            ensure!(
                recording.index_of_frame(start as u64) < count.min(recording.index_of_frame(end as u64)),
                InvalidSetting,
                "{} has {}, and so no frame {start}",
                path.display(),
                counted(count, "frame")
            );
        }
        settings.written_by = TraceSettings::new(settings.tracker.clone()).written_by;
        settings.recording = path.display().to_string();
        let index = |number: usize| recording.index_of_frame(number as u64);
        let frames = frames.map_or(0..usize::MAX, |numbers| index(numbers.start)..index(numbers.end));
        let mut setup = Self {
            recording,
            frames,
            settings,
            uses_time_stamps: false,
            found_in_frame: None,
            field_shift_px: None,
            host: device.host(),
        };
        provenance::enter_recording(&mut setup);
        Ok(setup)
    }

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

    pub fn rois(&self) -> Vec<Roi> {
        self.listed_rois().iter().map(ListedRoi::roi).collect()
    }

    pub fn beads(&self) -> Vec<u32> {
        self.listed_rois().iter().map(|roi| roi.bead).collect()
    }

    /// Reads one frame, and calls `look` with it.
    pub fn with_frame<T>(&mut self, frame: usize, look: impl FnOnce(&Frames) -> Result<T>) -> Result<T> {
        let layout = self.recording.layout();
        let mut bytes = PinnedBuffer::zeroed(&Device::cpu(), layout.frame_bytes())?;
        self.recording.seek(frame);
        let count = self.recording.read(&mut bytes)?;
        ensure!(count == 1, InvalidInput, "{} has no frame {frame}", self.settings.recording);
        look(&Frames::from_bytes(layout, &bytes)?)
    }

    /// That of tracking the chosen frames.
    pub(super) fn workload(&self) -> Workload {
        let frames = self.frame_count() as f64;
        let layout = self.recording.layout();
        let [width, height] = self.roi_size();
        let effort = if self.settings.tracker.preset() == Preset::Qtrk {
            Effort::QtrkTracking
        } else {
            Effort::Tracking
        };
        let roi_pixels = (self.settings.rois.len().max(1) * width * height) as f64;
        Workload::frames(frames * roi_pixels, frames * (layout.width() * layout.height()) as f64, effort)
    }

    /// From the images that the settings name, if any.
    pub fn calibration(&self) -> Result<Option<Calibration>> {
        let TraceSettings { dark, offset, gain, rois, .. } = &self.settings;
        ensure!(
            dark.is_none() || offset.is_none(),
            InvalidSetting,
            "the settings name both a dark image and an offset; keep one"
        );
        let read = |path: &PathBuf| VolumeFile::open(path)?.read::<f32>(&Device::cpu());
        let offsets = dark.as_ref().or(offset.as_ref()).map(read).transpose()?;
        let gains = gain.as_ref().map(read).transpose()?;
        let Some(shape @ [images, height, width]) =
            offsets.as_ref().or(gains.as_ref()).map(|images| images.shape())
        else {
            return Ok(None);
        };
        let of_gains = gains.as_ref().map_or(shape, |gains| gains.shape());
        ensure!(
            of_gains == shape,
            Mismatch,
            "the gain has the shape {of_gains:?}, but the dark or offset image has {shape:?}"
        );
        ensure!(
            images == 1 || !rois.is_empty(),
            Mismatch,
            "the calibration has {images} images, but without ROIs there is one bead; give one image"
        );
        let [offsets, gains] =
            [&offsets, &gains].map(|images| images.as_ref().and_then(|images| images.as_slice()));
        let sign = if dark.is_some() { -1.0 } else { 1.0 };
        Ok(Some(Calibration::new(width, height, offsets, gains)?.scaled(sign, 1.0)))
    }
}
