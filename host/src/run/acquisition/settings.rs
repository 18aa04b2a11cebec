//! What an acquisition does with its frames.

#[cfg(feature = "io")]
use crate::io::{ListedRoi, TraceSettings};
#[cfg(feature = "io")]
use crate::tracking::{Roi, Tracker};

/// The settings of an [`Acquisition`](super::Acquisition). By default the ROIs stay where they are, and nothing is
/// written.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct AcquisitionSettings {
    /// Whether the ROIs move with their beads.
    pub follow: bool,
    /// Follow, and every so many frames search for lost beads up to one ROI from where they were.
    pub refind_every_frames: Option<u32>,
    /// The beads that are stuck to the glass. Their motion is the drift.
    pub references: Vec<u32>,
    /// The names of the values that each frame is submitted with. Name time stamps in seconds `time_s`.
    pub frame_columns: Vec<String>,
    /// How many frames may wait to be tracked. By default they take 128 MiB, and are 8 to 4,096.
    pub buffer_frames: Option<usize>,
    /// A trace that is written as the rows come: in Arrow if it is named `.arrow` or `.feather`, and otherwise as CSV.
    #[cfg(feature = "io")]
    pub trace: Option<std::path::PathBuf>,
    /// The width and the height of a pixel, which give the trace columns in nanometres.
    #[cfg(feature = "io")]
    pub pixel_size_nm: Option<[f64; 2]>,
    /// It gives the trace the column `time_s`, for frames that have no time stamps.
    #[cfg(feature = "io")]
    pub frame_rate_hz: Option<f64>,
    /// Whether the trace has each row's errors and reasons.
    #[cfg(feature = "io")]
    pub diagnostics: bool,
}

#[cfg(feature = "io")]
impl AcquisitionSettings {
    /// The settings that are stored with the trace of an acquisition that starts with `tracker` and `rois`.
    pub fn trace_settings(&self, tracker: &Tracker, rois: &[Roi]) -> TraceSettings {
        let mut stored = TraceSettings::new(tracker.settings().clone());
        stored.device = tracker.devices()[0].to_string();
        stored.z_unit = tracker.z_unit().map(String::from);
        stored.learn_background = false;
        stored.follow = self.follow || self.refind_every_frames.is_some();
        stored.refind_every_frames = self.refind_every_frames;
        stored.references = self.references.clone();
        stored.references.sort_unstable();
        stored.references.dedup();
        stored.diagnostics = self.diagnostics;
        stored.pixel_size_nm = self.pixel_size_nm;
        stored.frame_rate_hz = self.frame_rate_hz;
        stored.frame_columns = self.frame_columns.clone();
        stored.rois = rois.iter().map(ListedRoi::of).collect();
        stored
    }
}
