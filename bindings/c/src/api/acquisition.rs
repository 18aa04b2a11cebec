//! A live experiment: frames go in, and rows come out.

use std::ffi::{c_char, c_void};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use beadvox::run::{Acquisition, AcquisitionSettings, TrackedFrames};
use beadvox::tracking::Roi;

use super::constants::{BEADVOX_NOT_READY, BEADVOX_OK};
use super::rows::Rows;
use super::tracker::tracker_of;
use super::warnings::Inbox;
use super::{BeadvoxHandle, code_of, create, input, outcome_code};
use crate::failure::{Outcome, ensure, failure};
use crate::handles::{self, lock};
use crate::pointers::{self, count};

pub(super) struct SharedAcquisition {
    pub(super) acquisition: Acquisition,
    pub(super) warnings: Inbox,
    /// Frames that have been collected, and how many of them the caller has had. Only collecting locks it.
    collected: Mutex<(TrackedFrames, usize)>,
}

pub(super) fn acquisition_of(handle: BeadvoxHandle) -> Outcome<Arc<SharedAcquisition>> {
    handles::get(handle, "acquisition")
}

fn parse_settings(text: &str) -> Outcome<AcquisitionSettings> {
    let mut settings = AcquisitionSettings::default();
    for change in input::settings(text) {
        let (name, value) = change?;
        let items = value.split(',').map(str::trim).filter(|item| !item.is_empty());
        let switch = || match value.to_ascii_lowercase().as_str() {
            "1" | "true" => Ok(true),
            "0" | "false" => Ok(false),
            _ => Err(failure!(BEADVOX_ERROR_INVALID_SETTING, "{name} must be 0 or 1, not `{value}`")),
        };
        match name.to_ascii_lowercase().as_str() {
            "follow" => settings.follow = switch()?,
            "refind_every_frames" => settings.refind_every_frames = Some(input::number(name, value)?),
            "references" => {
                settings.references = items.map(|bead| input::number(name, bead)).collect::<Outcome<_>>()?
            }
            "frame_columns" => settings.frame_columns = items.map(String::from).collect(),
            "buffer_frames" => settings.buffer_frames = Some(input::number(name, value)?),
            "pixel_size_nm" => {
                let (width, height) = value.split_once('x').unwrap_or((value, value));
                settings.pixel_size_nm = Some([input::number(name, width)?, input::number(name, height)?]);
            }
            "frame_rate_hz" => settings.frame_rate_hz = Some(input::number(name, value)?),
            "diagnostics" => settings.diagnostics = switch()?,
            _ => {
                return Err(failure!(
                    BEADVOX_ERROR_INVALID_SETTING,
                    "`{name}` is not a setting of an acquisition"
                ));
            }
        }
    }
    Ok(settings)
}

fn timeout(milliseconds: i32) -> Duration {
    u64::try_from(milliseconds).map_or(Duration::MAX, Duration::from_millis)
}

/// Starts an experiment on threads of its own. It tracks with a copy of the tracker, as that is now.
///
/// The frames' shape and `rois` are as for beadvox_track_frames. `trace_path` is "" for no trace. `settings` is "" for ROIs
/// that stay in place, or changes such as "follow=1; refind_every_frames=100; references=0,3; frame_columns=time_s,magnet_mm".
/// The others are buffer_frames, and for the trace pixel_size_nm, frame_rate_hz and diagnostics.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_acquisition_create(
    tracker: BeadvoxHandle,
    format: i32,
    width: i32,
    height: i32,
    row_stride_bytes: i32,
    rois: *const i32,
    rois_length: u64,
    settings: *const c_char,
    trace_path: *const c_char,
    acquisition: *mut BeadvoxHandle,
) -> i32 {
    let make = || {
        let layout = input::layout(format, width, height, row_stride_bytes)?;
        // SAFETY: `rois` has `rois_length` integers, and both texts end in a zero.
        let (rois, changes, trace) = unsafe {
            (
                input::rois(rois, rois_length)?,
                input::text("settings", settings)?,
                input::optional_path(trace_path)?,
            )
        };
        let mut settings = parse_settings(&changes)?;
        settings.trace = trace;
        let acquisition = Acquisition::new(tracker_of(tracker)?.copy()?, layout, &rois, &settings)?;
        Ok(SharedAcquisition { acquisition, warnings: Inbox::default(), collected: Mutex::default() })
    };
    // SAFETY: `acquisition` can be written.
    unsafe { create(acquisition, make) }
}

/// Copies one or more frames, and returns without waiting for them to be tracked.
///
/// `first_frame` is the number of the first, or -1 to count on. Numbers must rise, and may skip frames that were dropped.
/// `values` has one for each of the frame_columns, frame after frame. If the buffer has no room within `timeout_ms`, the
/// error is BEADVOX_ERROR_QUEUE_FULL, and no frame is taken. A camera gives 0 there, and -1 waits without limit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_acquisition_submit(
    acquisition: BeadvoxHandle,
    pixels: *const c_void,
    size_bytes: u64,
    first_frame: i64,
    values: *const f64,
    values_length: u64,
    timeout_ms: i32,
) -> i32 {
    code_of(|| {
        let acquisition = &acquisition_of(acquisition)?.acquisition;
        ensure!(first_frame >= -1, BEADVOX_ERROR_INVALID_INPUT, "first_frame cannot be {first_frame}");
        // SAFETY: `pixels` has `size_bytes`.
        let frames = unsafe { input::frames(acquisition.layout(), pixels, size_bytes) }?;
        // SAFETY: `values` has `values_length` doubles.
        let values = unsafe { pointers::read_all("values", values, count("values_length", values_length)?) }?;
        acquisition.wait_for_room(frames.len(), timeout(timeout_ms))?;
        Ok(acquisition.submit_with(&frames, u64::try_from(first_frame).ok(), &values)?)
    })
}

/// Writes the oldest frame that has not been collected: a row for each bead, their number, and the frame's.
///
/// `frame_values` gets the drift's x, y and z, and then the values that the frame was submitted with, as far as it has
/// room. Subtract the drift from a row to correct it. It is 0 without references, and NaN where they do not tell it.
///
/// It returns BEADVOX_NOT_READY if no frame comes within `timeout_ms`, where -1 sets no limit, and at once after the last
/// frame of a finished acquisition. If `results` is too short, `row_count` says what is needed and the frame stays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_acquisition_collect(
    acquisition: BeadvoxHandle,
    timeout_ms: i32,
    results: *mut f64,
    results_length: u64,
    row_count: *mut u64,
    frame: *mut u64,
    frame_values: *mut f64,
    frame_values_length: u64,
) -> i32 {
    outcome_code(|| {
        let live = acquisition_of(acquisition)?;
        let room = count("frame_values_length", frame_values_length)?;
        let (tracked, handed_out) = &mut *lock(&live.collected);
        if *handed_out == tracked.frames().len() {
            *tracked = live.acquisition.collect(timeout(timeout_ms))?.unwrap_or_default();
            *handed_out = 0;
        }
        let oldest = tracked.frame(*handed_out);
        // SAFETY: `row_count` can be written.
        unsafe {
            pointers::write("row_count", row_count, oldest.map_or(0, |oldest| oldest.rows.len() as u64))
        }?;
        let Some(oldest) = oldest else { return Ok(BEADVOX_NOT_READY) };
        let values = [&oldest.drift.unwrap_or_default()[..], oldest.values].concat();
        // SAFETY: each array has its stated length, and `frame` can be written.
        unsafe {
            _ = Rows::new(results, results_length, oldest.rows.len())?.append(oldest.rows);
            pointers::write("frame", frame, oldest.number)?;
            pointers::write_all("frame_values", frame_values, &values[..values.len().min(room)])?;
        }
        *handed_out += 1;
        Ok(BEADVOX_OK)
    })
}

/// Adds a bead from the next frame that is submitted on. Its number picks the Z table, and must not be in use.
#[unsafe(no_mangle)]
pub extern "C" fn beadvox_acquisition_add_bead(
    acquisition: BeadvoxHandle,
    left: i32,
    top: i32,
    bead: i32,
) -> i32 {
    code_of(|| {
        let roi = Roi::new(left, top).with_bead(count("bead", bead)? as u32);
        Ok(acquisition_of(acquisition)?.acquisition.add_bead(roi).map(drop)?)
    })
}

/// Drops a bead from the next frame that is submitted on.
#[unsafe(no_mangle)]
pub extern "C" fn beadvox_acquisition_remove_bead(acquisition: BeadvoxHandle, bead: i32) -> i32 {
    code_of(|| Ok(acquisition_of(acquisition)?.acquisition.remove_bead(count("bead", bead)? as u32)?))
}

/// Tracks the frames that wait, and completes the trace. Rows and warnings can still be collected afterwards.
///
/// If an acquisition is freed without this call, its trace is left with ".partial" added to its name.
#[unsafe(no_mangle)]
pub extern "C" fn beadvox_acquisition_finish(acquisition: BeadvoxHandle) -> i32 {
    code_of(|| Ok(acquisition_of(acquisition)?.acquisition.finish().map(drop)?))
}
