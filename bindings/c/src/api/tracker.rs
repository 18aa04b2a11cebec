//! Trackers.

use std::ffi::{c_char, c_void};
use std::sync::{Arc, Mutex};

use beadvox::tracking::{BeadFinder, Calibration, FrameLayout, Frames, Roi, Settings, Tracker};
use beadvox::{Device, DeviceChoice};

use super::general::write_text;
use super::rows::Rows;
use super::{BeadvoxHandle, code_of, create, input};
use crate::failure::{Outcome, ensure, failure};
use crate::handles::{self, lock};
use crate::pointers::{self, count};

pub(super) struct CalibratedTracker {
    pub(super) tracker: Tracker,
    /// Kept for the builders of Z tables.
    pub(super) calibration: Option<Calibration>,
}

pub(super) fn tracker_of(handle: BeadvoxHandle) -> Outcome<Arc<Mutex<CalibratedTracker>>> {
    handles::get(handle, "tracker")
}

fn make_tracker(device: &str, mut settings: Settings, changes: &str) -> Outcome<Tracker> {
    let choice = if device.trim().is_empty() { DeviceChoice::Auto } else { device.parse()? };
    let mut device = Device::open(choice)?;
    for change in changes.split([';', '\n']).map(str::trim).filter(|change| !change.is_empty()) {
        let malformed =
            |form| failure!(BEADVOX_ERROR_INVALID_SETTING, "the setting `{change}` is not {form}");
        let (name, value) = change.split_once('=').ok_or_else(|| malformed("name=value"))?;
        if name.trim().eq_ignore_ascii_case("threads") {
            device = device.with_threads(value.trim().parse().map_err(|_| malformed("a whole number"))?)?;
        } else {
            settings.set(name, value)?;
        }
    }
    Ok(Tracker::new(&device, &settings)?)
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
            Ok(Mutex::new(CalibratedTracker {
                tracker: make_tracker(&device, defaults, &changes)?,
                calibration: None,
            }))
        })
    }
}

/// Writes the device that the tracker runs on, such as "cpu (8 threads)".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_tracker_device(
    tracker: BeadvoxHandle,
    text: *mut c_char,
    size_bytes: u64,
) -> i32 {
    code_of(|| {
        let device = lock(&*tracker_of(tracker)?).tracker.devices()[0].to_string();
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
    tracker: BeadvoxHandle,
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
        let object = tracker_of(tracker)?;
        let mut calibrated = lock(&object);
        calibrated.tracker.set_calibration(calibration.as_ref())?;
        calibrated.calibration = calibration;
        Ok(())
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
        let tracker = &mut lock(&object).tracker;
        let settings = tracker.settings();
        let layout =
            FrameLayout::new(input::pixel_format(format)?, settings.roi_width(), settings.roi_height())?;
        // SAFETY: `pixels` has `size_bytes`.
        let rois = unsafe { input::frames(layout, pixels, size_bytes) }?;
        // SAFETY: `results` has `results_length` doubles.
        let mut rows = unsafe { Rows::new(results, results_length, rois.len()) }?;
        Ok(tracker.track_rois_with(&rois, |found| rows.append(found)).map(drop)?)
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
        let mut rows =
            unsafe { Rows::new(results, results_length, frames.len().saturating_mul(rois.len())) }?;
        Ok(lock(&*tracker_of(tracker)?)
            .tracker
            .track_frames_with(&frames, &rois, |found| rows.append(found))
            .map(drop)?)
    })
}

fn single_beads(settings: &Settings, frames: &Frames) -> Outcome<Vec<Roi>> {
    let found = BeadFinder::new(settings).find(frames, 0)?;
    Ok(found.into_iter().filter(|bead| !bead.is_clump).map(|bead| bead.roi).collect())
}

/// Finds the beads in the first frame, leaving out clumps, and writes a ROI for each.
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
        let settings = lock(&*tracker_of(tracker)?).tracker.settings().clone();
        let layout = input::layout(format, width, height, row_stride_bytes)?;
        pointers::check("rois", rois, count("rois_length", rois_length)?)?;
        // SAFETY: `pixels` has `size_bytes`.
        let found = single_beads(&settings, &unsafe { input::frames(layout, pixels, size_bytes) }?)?;
        // SAFETY: `bead_count` can be written.
        unsafe { pointers::write("bead_count", bead_count, found.len() as u64) }?;
        let values: Vec<i32> =
            found.iter().zip(0..).flat_map(|(roi, bead)| [roi.left(), roi.top(), bead]).collect();
        let (beads, needed) = (found.len(), values.len() as u64);
        ensure!(
            needed <= rois_length,
            BEADVOX_ERROR_WRONG_SIZE,
            "rois has {rois_length} integers, but {beads} beads need {needed}"
        );
        // SAFETY: `rois` has room for them.
        unsafe { pointers::write_all("rois", rois, &values) }
    })
}
