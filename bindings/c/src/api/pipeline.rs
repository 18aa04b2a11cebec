//! A queue of frames with fixed ROIs.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use beadvox::tracking::Pipeline;

use super::constants::{BEADVOX_NOT_READY, BEADVOX_OK};
use super::rows::Rows;
use super::tracker::tracker_of;
use super::{BeadvoxHandle, code_of, create, input, outcome_code};
use crate::failure::Outcome;
use crate::handles::{self, lock};
use crate::pointers::{self, count};

pub(super) struct Queue {
    pub(super) pipeline: Pipeline<u64>,
    /// Of each slot in flight, the oldest first.
    row_counts: VecDeque<usize>,
}

pub(super) fn pipeline_of(handle: BeadvoxHandle) -> Outcome<Arc<Mutex<Queue>>> {
    handles::get(handle, "pipeline")
}

/// Makes a queue of `slots` slots, each for up to `frames_per_slot` frames. Three or four keep a GPU busy.
///
/// It tracks with a copy of the tracker, as that is now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_pipeline_create(
    tracker: BeadvoxHandle,
    format: i32,
    width: i32,
    height: i32,
    row_stride_bytes: i32,
    frames_per_slot: i32,
    slots: i32,
    pipeline: *mut BeadvoxHandle,
) -> i32 {
    let make = || {
        let layout = input::layout(format, width, height, row_stride_bytes)?;
        let copy = tracker_of(tracker)?.copy()?;
        let pipeline =
            Pipeline::new(copy, layout, count("frames_per_slot", frames_per_slot)?, count("slots", slots)?)?;
        Ok(Mutex::new(Queue { pipeline, row_counts: VecDeque::new() }))
    };
    // SAFETY: `pipeline` can be written.
    unsafe { create(pipeline, make) }
}

/// Copies frames into the next slot, and starts tracking them. `tag`, such as a frame number, comes back with the
/// results. On a GPU the call returns at once; on the CPU it does the work.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_pipeline_submit(
    pipeline: BeadvoxHandle,
    pixels: *const c_void,
    size_bytes: u64,
    rois: *const i32,
    rois_length: u64,
    tag: u64,
) -> i32 {
    code_of(|| {
        // SAFETY: `rois` has `rois_length` integers.
        let rois = unsafe { input::rois(rois, rois_length) }?;
        let object = pipeline_of(pipeline)?;
        let queue = &mut *lock(&object);
        // SAFETY: `pixels` has `size_bytes`.
        let frames = unsafe { input::frames(queue.pipeline.layout(), pixels, size_bytes) }?;
        queue.pipeline.submit_frames(&frames, &rois, tag)?;
        queue.row_counts.push_back(frames.len() * rois.len());
        Ok(())
    })
}

/// Writes the results of the oldest slot, their number of rows and the slot's tag, and frees the slot.
///
/// It returns BEADVOX_NOT_READY if no slot is in flight, or if `wait` is 0 and the oldest has not finished. If
/// `results` is too short, `row_count` says what is needed and the slot stays. If the device has failed, `tag` says
/// which slot was not tracked.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_pipeline_collect(
    pipeline: BeadvoxHandle,
    wait: i32,
    results: *mut f64,
    results_length: u64,
    row_count: *mut u64,
    tag: *mut u64,
) -> i32 {
    outcome_code(|| {
        let object = pipeline_of(pipeline)?;
        let mut queue = lock(&object);
        // It waits without the lock, so that the camera's thread can submit meanwhile.
        while let Some(slot) = queue.pipeline.watch_oldest().filter(|_| wait != 0) {
            drop(queue);
            slot.wait();
            queue = lock(&object);
        }
        let queue = &mut *queue;
        let oldest = queue.row_counts.front().copied().filter(|_| queue.pipeline.is_ready());
        pointers::check("tag", tag, 1)?;
        // SAFETY: `row_count` can be written, and `results` has `results_length` doubles.
        let mut rows = unsafe {
            pointers::write("row_count", row_count, oldest.unwrap_or(0) as u64)?;
            Rows::new(results, results_length, oldest.unwrap_or(0))?
        };
        let Some(collected) = oldest.and_then(|_| queue.pipeline.collect()) else {
            return Ok(BEADVOX_NOT_READY);
        };
        queue.row_counts.pop_front();
        // SAFETY: `tag` can be written.
        unsafe { pointers::write("tag", tag, collected.tag) }?;
        _ = rows.append(collected.localizations?);
        Ok(BEADVOX_OK)
    })
}
