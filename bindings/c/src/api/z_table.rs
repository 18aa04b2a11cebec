//! Z tables: building, storing and using them.

use std::ffi::{c_char, c_void};
use std::sync::{Arc, Mutex};

use beadvox::io::{ListedRoi, ZTableFile};
use beadvox::tracking::ZTableBuilder;

use super::acquisition::acquisition_of;
use super::pipeline::pipeline_of;
use super::rows::write_rois;
use super::tracker::tracker_of;
use super::{BeadvoxHandle, code_of, create, input};
use crate::failure::Outcome;
use crate::handles::{self, lock};
use crate::pointers::{self, count};

fn builder_of(handle: BeadvoxHandle) -> Outcome<Arc<Mutex<ZTableBuilder>>> {
    handles::get(handle, "builder of a Z table")
}

pub(super) fn table_of(handle: BeadvoxHandle) -> Outcome<Arc<ZTableFile>> {
    handles::get(handle, "Z table")
}

/// Starts a Z table for trackers with the settings and the calibration of `tracker`.
///
/// Unless `with_images` is 0, it also models each bead's whole image. That is more precise through imperfect optics.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_z_builder_create(
    tracker: BeadvoxHandle,
    with_images: i32,
    builder: *mut BeadvoxHandle,
) -> i32 {
    let make = || {
        let object = tracker_of(tracker)?;
        let tracker = lock(&object.tracker);
        let mut builder = ZTableBuilder::new(&tracker.devices()[0], tracker.settings())?;
        builder.set_calibration(tracker.calibration());
        Ok(Mutex::new(if with_images != 0 { builder.with_images()? } else { builder.without_images() }))
    };
    // SAFETY: `builder` can be written.
    unsafe { create(builder, make) }
}

/// Adds frames that were taken at one measured stage position, in any unit. The other arguments are those of
/// beadvox_track_frames.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_z_builder_add(
    builder: BeadvoxHandle,
    pixels: *const c_void,
    size_bytes: u64,
    format: i32,
    width: i32,
    height: i32,
    row_stride_bytes: i32,
    rois: *const i32,
    rois_length: u64,
    stage_position: f64,
) -> i32 {
    code_of(|| {
        let layout = input::layout(format, width, height, row_stride_bytes)?;
        // SAFETY: each array has its stated length.
        let (frames, rois) =
            unsafe { (input::frames(layout, pixels, size_bytes)?, input::rois(rois, rois_length)?) };
        Ok(lock(&*builder_of(builder)?).add(&frames, &rois, stage_position)?)
    })
}

/// Makes the table of what has been added. It fails, naming the cause, if the frames do not fit their stage positions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_z_builder_finish(builder: BeadvoxHandle, table: *mut BeadvoxHandle) -> i32 {
    let make = || {
        let object = builder_of(builder)?;
        let builder = lock(&object);
        builder.check()?;
        Ok(ZTableFile::new(builder.finish()?))
    };
    // SAFETY: `table` can be written.
    unsafe { create(table, make) }
}

/// Reads a table that this library, the program or the Python module has written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_z_table_read(path: *const c_char, table: *mut BeadvoxHandle) -> i32 {
    // SAFETY: `path` ends in a zero, and `table` can be written.
    unsafe { create(table, || Ok(ZTableFile::read(input::path(path)?)?)) }
}

/// Writes a table. The usual extension is .zlut.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_z_table_write(table: BeadvoxHandle, path: *const c_char) -> i32 {
    // SAFETY: `path` ends in a zero.
    code_of(|| Ok(table_of(table)?.write(unsafe { input::path(path) }?)?))
}

/// Writes the number of beads and of planes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_z_table_size(
    table: BeadvoxHandle,
    beads: *mut i32,
    planes: *mut i32,
) -> i32 {
    code_of(|| {
        let table = &table_of(table)?.table;
        // SAFETY: both can be written.
        unsafe {
            pointers::write("beads", beads, table.beads() as i32)?;
            pointers::write("planes", planes, table.stage_positions().len() as i32)
        }
    })
}

/// Writes the range of z that one bead's table serves, and its error when each plane is matched with the others.
/// All three are NaN if the bead has no usable table.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_z_table_report(
    table: BeadvoxHandle,
    bead: i32,
    lowest_z: *mut f64,
    highest_z: *mut f64,
    error_z: *mut f64,
) -> i32 {
    code_of(|| {
        let report = table_of(table)?.table.report(count("bead", bead)?)?;
        let (lowest, highest) = report.usable_range.unwrap_or(f64::NAN..=f64::NAN).into_inner();
        // SAFETY: all three can be written.
        unsafe {
            pointers::write("lowest_z", lowest_z, lowest)?;
            pointers::write("highest_z", highest_z, highest)?;
            pointers::write("error_z", error_z, report.held_out_error)
        }
    })
}

/// Writes the ROIs in which the table was measured, as beadvox_find_beads does. A table of one cut-out ROI has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_z_table_rois(
    table: BeadvoxHandle,
    rois: *mut i32,
    rois_length: u64,
    bead_count: *mut u64,
) -> i32 {
    code_of(|| {
        let list: Vec<_> = table_of(table)?.bead_rois().iter().map(ListedRoi::roi).collect();
        // SAFETY: `rois` has `rois_length` integers, and `bead_count` can be written.
        unsafe { write_rois(&list, rois, rois_length, bead_count) }
    })
}

/// Has a tracker, an acquisition or a pipeline find z from now on, or with the table 0 no longer. It keeps its own copy.
#[unsafe(no_mangle)]
pub extern "C" fn beadvox_set_z_table(user: BeadvoxHandle, table: BeadvoxHandle) -> i32 {
    code_of(|| {
        let file = (table != 0).then(|| table_of(table)).transpose()?;
        let table = file.as_ref().map(|file| &file.table);
        if let Ok(live) = acquisition_of(user) {
            return Ok(live.acquisition.change_tracker(|tracker| tracker.set_z_table(table))?);
        }
        match pipeline_of(user) {
            Ok(queue) => Ok(lock(&queue).pipeline.set_z_table(table)?),
            Err(_) => tracker_of(user)?.run(|tracker| tracker.set_z_table(table)),
        }
    })
}
