//! Learning the camera's background.

use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use beadvox::io::{ListedRoi, ZTableFile};
use beadvox::tracking::BackgroundLearner;

use super::tracker::tracker_of;
use super::z_table::table_of;
use super::{BeadvoxHandle, code_of, create, input};
use crate::failure::Outcome;
use crate::handles::{self, lock};

struct Learner {
    learner: Mutex<BackgroundLearner>,
    /// Those of the table.
    rois: Vec<ListedRoi>,
}

fn learner_of(handle: BeadvoxHandle) -> Outcome<Arc<Learner>> {
    handles::get(handle, "learner of a background")
}

/// Starts to learn the background that stays with the camera, for a table with images and for trackers with the settings and the
/// calibration of `tracker`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_background_create(
    tracker: BeadvoxHandle,
    table: BeadvoxHandle,
    learner: *mut BeadvoxHandle,
) -> i32 {
    let make = || {
        let (tracker, file) = (tracker_of(tracker)?, table_of(table)?);
        let learner = BackgroundLearner::new(&lock(&tracker.tracker), &file.table)?;
        Ok(Learner { learner: Mutex::new(learner), rois: file.rois.clone() })
    };
    // SAFETY: `learner` can be written.
    unsafe { create(learner, make) }
}

/// Adds frames in which the beads move as they will in the experiment. About 160 are enough. The other arguments are those of
/// beadvox_track_frames.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_background_add(
    learner: BeadvoxHandle,
    pixels: *const c_void,
    size_bytes: u64,
    format: i32,
    width: i32,
    height: i32,
    row_stride_bytes: i32,
    rois: *const i32,
    rois_length: u64,
) -> i32 {
    code_of(|| {
        let layout = input::layout(format, width, height, row_stride_bytes)?;
        // SAFETY: each array has its stated length.
        let (frames, rois) =
            unsafe { (input::frames(layout, pixels, size_bytes)?, input::rois(rois, rois_length)?) };
        Ok(lock(&learner_of(learner)?.learner).add(&frames, &rois).map(drop)?)
    })
}

/// Makes a new table that holds the backgrounds, for beadvox_set_z_table and beadvox_z_table_write. It also writes how many beads
/// have one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_background_finish(
    learner: BeadvoxHandle,
    table: *mut BeadvoxHandle,
    bead_count: *mut i32,
) -> i32 {
    let make = || {
        let object = learner_of(learner)?;
        let mut file = ZTableFile::new(lock(&object.learner).finish()?);
        file.rois = object.rois.clone();
        let count = (0..file.table.beads()).filter_map(|bead| file.table.background(bead)).count();
        // SAFETY: `bead_count` can be written.
        unsafe { crate::pointers::write("bead_count", bead_count, count as i32) }?;
        Ok(file)
    };
    // SAFETY: `table` can be written.
    unsafe { create(table, make) }
}
