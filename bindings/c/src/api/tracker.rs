//! Trackers.

use std::ffi::{c_char, c_void};
use std::sync::{Arc, Mutex};

use beadvox::Workload;
use beadvox::for_bindings::track_in_parts;
use beadvox::run::{Finding, find_beads};
use beadvox::tracking::{Calibration, FrameLayout, Frames, Roi, Settings, Tracker};

use super::acquisition::acquisition_of;
use super::general::write_text;
use super::rows::{Rows, write_rois};
use super::warnings::Inbox;
use super::{BeadvoxHandle, code_of, create, input};
use crate::failure::Outcome;
use crate::handles::{self, lock};
use crate::pointers::{self, count};

pub(super) struct SharedTracker {
    pub(super) tracker: Mutex<Tracker>,
    pub(super) warnings: Inbox,
}

pub(super) fn tracker_of(handle: BeadvoxHandle) -> Outcome<Arc<SharedTracker>> {
    handles::get(handle, "tracker")
}

impl SharedTracker {
    fn new(device: &str, mut settings: Settings, changes: &str) -> Outcome<Self> {
        let mut chooser = input::chooser(device)?;
        for change in input::settings(changes) {
            let (name, value) = change?;
            if name.eq_ignore_ascii_case("threads") {
                chooser = chooser.with_threads(input::number(name, value)?)?;
            } else {
                settings.set(name, value)?;
            }
        }
        let warnings = Inbox::default();
        let warn = |warning| warnings.add(warning);
        let device = chooser.device_for(Workload::OPEN_ENDED, warn)?;
        let tracker = device.or_on_cpu(warn, |device| Tracker::new(device, &settings))?;
        Ok(Self { tracker: Mutex::new(tracker), warnings })
    }

    /// Runs `work`, and again on the CPU if that takes over.
    pub(super) fn run<T>(&self, work: impl FnMut(&mut Tracker) -> beadvox::Result<T>) -> Outcome<T> {
        Ok(lock(&self.tracker).or_on_cpu(|warning| self.warnings.add(warning), work)?)
    }

    /// A tracker with the same table and calibration, on the same device.
    pub(super) fn copy(&self) -> Outcome<Tracker> {
        self.run(|tracker| tracker.clone_to(&tracker.devices()[0]))
    }

    /// Without `rois` each frame is one ROI.
    fn track(&self, frames: &Frames, rois: Option<&[Roi]>, results: &Rows) -> Outcome {
        self.run(|tracker| {
            let mut rows = results.clone();
            track_in_parts(tracker, frames, rois, |found| rows.append(found)).map(drop)
        })
    }
}

/// Makes a tracker for ROIs of this size.
///
/// `device` is "auto", "cpu", "cuda" or "cuda:N". `settings` is "" for the defaults, or changes such as
/// "preset=qtrk; iterations=3; threads=2".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_tracker_create(
    device: *const c_char,
    roi_width: i32,
    roi_height: i32,
    settings: *const c_char,
    tracker: *mut BeadvoxHandle,
) -> i32 {
    // SAFETY: both texts end in a zero, and `tracker` can be written.
    unsafe {
        create(tracker, || {
            let defaults = Settings::new(count("roi_width", roi_width)?, count("roi_height", roi_height)?);
            let (device, changes) = (input::text("device", device)?, input::text("settings", settings)?);
            SharedTracker::new(&device, defaults, &changes)
        })
    }
}

/// Writes the device that a tracker or an acquisition runs on now, such as "cpu (8 threads)".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_tracker_device(
    tracker_or_acquisition: BeadvoxHandle,
    text: *mut c_char,
    size_bytes: u64,
) -> i32 {
    code_of(|| {
        let device = match acquisition_of(tracker_or_acquisition) {
            Ok(live) => live.acquisition.device().to_string(),
            Err(_) => lock(&tracker_of(tracker_or_acquisition)?.tracker).devices()[0].to_string(),
        };
        // SAFETY: `text` has `size_bytes`.
        unsafe { write_text(&device, text, size_bytes) }
    })
}

/// Turns each pixel into (pixel + offset) * gain from now on. The offset is minus the dark frame.
///
/// The images have the size of the frame, or that of the ROI with one for each bead. An array of the length 0 is left
/// out, and two of those end the correction.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_tracker_set_calibration(
    tracker_or_acquisition: BeadvoxHandle,
    width: i32,
    height: i32,
    offsets: *const f32,
    offsets_length: u64,
    gains: *const f32,
    gains_length: u64,
) -> i32 {
    code_of(|| {
        let images = |name, start, length| -> Outcome<Option<Vec<f32>>> {
            // SAFETY: each array has its stated length.
            Ok(Some(unsafe { pointers::read_all(name, start, count(name, length)?) }?).filter(|_| length > 0))
        };
        let calibration =
            match (images("offsets", offsets, offsets_length)?, images("gains", gains, gains_length)?) {
                (None, None) => None,
                (offsets, gains) => {
                    let (width, height) = (count("width", width)?, count("height", height)?);
                    Some(Calibration::new(width, height, offsets.as_deref(), gains.as_deref())?)
                }
            };
        match acquisition_of(tracker_or_acquisition) {
            Ok(live) => Ok(live
                .acquisition
                .change_tracker(|tracker| tracker.set_calibration(calibration.as_ref()))?),
            Err(_) => tracker_of(tracker_or_acquisition)?
                .run(|tracker| tracker.set_calibration(calibration.as_ref())),
        }
    })
}

/// Tracks ROIs that are already cut out and lie one after the other. `results` gets a row for each.
///
/// x and y are in the ROI's pixels. If the Z table has several beads, the ROIs belong to them in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_track_rois(
    tracker: BeadvoxHandle,
    pixels: *const c_void,
    size_bytes: u64,
    format: i32,
    results: *mut f64,
    results_length: u64,
) -> i32 {
    code_of(|| {
        let object = tracker_of(tracker)?;
        let settings = lock(&object.tracker).settings().clone();
        let layout =
            FrameLayout::new(input::pixel_format(format)?, settings.roi_width(), settings.roi_height())?;
        // SAFETY: `pixels` has `size_bytes`.
        let rois = unsafe { input::frames(layout, pixels, size_bytes) }?;
        // SAFETY: `results` has `results_length` doubles.
        let rows = unsafe { Rows::new(results, results_length, rois.len()) }?;
        object.track(&rois, None, &rows)
    })
}

/// Tracks every ROI in every frame. `results` gets a row for each, frame by frame, with x and y in the frame's pixels.
///
/// `size_bytes` gives the number of frames. A `row_stride_bytes` of 0 means rows without padding. `rois` has
/// BEADVOX_ROI_COLUMNS integers for each ROI.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_track_frames(
    tracker: BeadvoxHandle,
    pixels: *const c_void,
    size_bytes: u64,
    format: i32,
    width: i32,
    height: i32,
    row_stride_bytes: i32,
    rois: *const i32,
    rois_length: u64,
    results: *mut f64,
    results_length: u64,
) -> i32 {
    code_of(|| {
        let layout = input::layout(format, width, height, row_stride_bytes)?;
        // SAFETY: each array has its stated length.
        let (frames, rois) =
            unsafe { (input::frames(layout, pixels, size_bytes)?, input::rois(rois, rois_length)?) };
        // SAFETY: `results` has `results_length` doubles.
        let rows = unsafe { Rows::new(results, results_length, frames.len().saturating_mul(rois.len())) }?;
        tracker_of(tracker)?.track(&frames, Some(&rois), &rows)
    })
}

/// Finds the beads in the first frame, leaving out clumps, and writes a ROI for each.
///
/// If the tracker has a Z table, each bead gets the number that it has there, also after the stage has moved. One whose
/// match is in doubt gets a number beyond the table's, and so no z; beadvox_next_warning then says so.
///
/// `bead_count` gets their number, also if `rois` has too little room for them, which is an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_find_beads(
    tracker: BeadvoxHandle,
    pixels: *const c_void,
    size_bytes: u64,
    format: i32,
    width: i32,
    height: i32,
    row_stride_bytes: i32,
    rois: *mut i32,
    rois_length: u64,
    bead_count: *mut u64,
) -> i32 {
    code_of(|| {
        let object = tracker_of(tracker)?;
        let layout = input::layout(format, width, height, row_stride_bytes)?;
        // SAFETY: `pixels` has `size_bytes`.
        let frames = unsafe { input::frames(layout, pixels, size_bytes) }?;
        let mut finding = Finding::default();
        finding.skip_clumps = true;
        let warn = |warning| object.warnings.add(warning);
        let tracker = lock(&object.tracker);
        let found = find_beads(tracker.settings(), tracker.bead_places(), &frames, finding, warn)?;
        let list: Vec<_> = found.iter().map(|bead| bead.roi).collect();
        // SAFETY: `rois` has `rois_length` integers, and `bead_count` can be written.
        unsafe { write_rois(&list, rois, rois_length, bead_count) }
    })
}
