//! The `QTrk` exports. A `bool` comes as a byte, and an enumeration as an `i32`.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use beadvox::tracking::ZTable;

use super::mode::Mode;
use super::records::{ComputedConfig, Config, Job, JobResult, Point2, RoiPosition};
use super::tracker::QueuedTracker;
use super::{Handle, new_handle, number_of};
use crate::failure::{Outcome, caught, ensure, last_message};
use crate::handles;
use crate::pointers::{self, count};

pub(super) fn tracker_of(handle: Handle) -> Outcome<Arc<QueuedTracker>> {
    handles::get(number_of(handle), "qtrk tracker")
}

/// The body of the export `name`. A failure becomes a warning, and the result 0.
fn with_tracker<T: Default>(
    name: &str,
    handle: Handle,
    work: impl FnOnce(&QueuedTracker) -> Outcome<T>,
) -> T {
    let Ok(tracker) = caught(|| tracker_of(handle)) else { return T::default() };
    caught(|| work(&tracker)).unwrap_or_else(|failure| {
        tracker.queue.warnings.add(format!("{name}: {}", failure.message));
        T::default()
    })
}

fn as_i32(count: usize) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}

/// As in qtrk, text that fills the buffer gets no final zero.
///
/// # Safety
/// `to` is null or has `size_bytes`.
unsafe fn write_text(text: &str, to: *mut c_char, size_bytes: i32) -> Outcome {
    let bytes: Vec<u8> = text.bytes().chain([0]).take(count("the size", size_bytes)?).collect();
    // SAFETY: these are at most `size_bytes`.
    unsafe { pointers::write_all("the text", to.cast(), &bytes) }
}

#[unsafe(no_mangle)]
extern "C" fn TestDLLCallConv(_: i32) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn QTrkGetDefaultConfig(config: *mut Config) {
    // SAFETY: `config` can be written.
    _ = caught(|| unsafe { pointers::write("the settings", config, Config::DEFAULT) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn QTrkGetComputedConfig(config: *const Config, computed: *mut ComputedConfig) {
    // SAFETY: `config` can be read, and `computed` written.
    _ = caught(|| unsafe {
        pointers::write("the computed settings", computed, pointers::read("the settings", config)?.computed())
    });
}

/// Settings that we cannot serve still give a tracker, since programs do not expect null. It has a warning.
#[unsafe(no_mangle)]
unsafe extern "C" fn QTrkCreateInstance(config: *const Config) -> Handle {
    // SAFETY: `config` can be read.
    caught(|| new_handle(QueuedTracker::new(unsafe { pointers::read("the settings", config) }?)?))
        .unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn QTrkFreeInstance(tracker: Handle) {
    with_tracker("QTrkFreeInstance", tracker, |_| handles::remove(number_of(tracker)));
}

#[unsafe(no_mangle)]
extern "C" fn QTrkSetLocalizationMode(tracker: Handle, mode: i32) {
    with_tracker("QTrkSetLocalizationMode", tracker, |tracker| {
        tracker.queue.wait_until_idle();
        Mode(mode).refusal().into_iter().for_each(|refusal| tracker.queue.warnings.add(refusal));
        tracker.change(|setup| {
            setup.mode = Mode(mode);
            Ok(())
        })
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn QTrkScheduleLocalization(
    tracker: Handle,
    pixels: *const c_void,
    pitch_bytes: i32,
    pixel_type: i32,
    job: *const Job,
) {
    with_tracker("QTrkScheduleLocalization", tracker, |tracker| {
        // SAFETY: `job` can be read.
        let job = unsafe { pointers::read("the job", job) }?;
        // SAFETY: `pixels` holds one ROI.
        tracker.schedule(job, || unsafe { tracker.copy_rois(pixels, pitch_bytes, pixel_type, [0, 0], 1) });
        Ok(())
    });
}

/// Returns the number of ROIs that lie wholly in the frame. The others get no result.
#[unsafe(no_mangle)]
unsafe extern "C" fn QTrkScheduleFrame(
    tracker: Handle,
    pixels: *const c_void,
    pitch_bytes: i32,
    width: i32,
    height: i32,
    positions: *const RoiPosition,
    position_count: i32,
    pixel_type: i32,
    job: *const Job,
) -> i32 {
    with_tracker("QTrkScheduleFrame", tracker, |tracker| {
        let position_count = count("the number of ROIs", position_count)?;
        // SAFETY: `job` can be read, and so can that many positions.
        let (job, positions) = unsafe {
            (pointers::read("the job", job)?, pointers::read_all("the positions", positions, position_count)?)
        };
        let config = &tracker.computed.config;
        let fits = |start: i32, size: i32, room: i32| {
            start >= 0 && i64::from(start) + i64::from(size) <= room.into()
        };
        let mut queued = 0;
        for (RoiPosition { left, top }, index) in positions.into_iter().zip(0..) {
            if fits(left, config.width, width) && fits(top, config.height, height) {
                let corner = [left as usize, top as usize];
                // SAFETY: the ROI lies in the frame.
                let copy = || unsafe { tracker.copy_rois(pixels, pitch_bytes, pixel_type, corner, 1) };
                tracker.schedule(Job { bead: job.bead.wrapping_add(index), ..job }, copy);
                queued += 1;
            }
        }
        Ok(queued)
    })
}

/// No job is ever held back, so there is nothing to do.
#[unsafe(no_mangle)]
extern "C" fn QTrkFlush(tracker: Handle) {
    with_tracker("QTrkFlush", tracker, |_| Ok(()));
}

#[unsafe(no_mangle)]
extern "C" fn QTrkClearResults(tracker: Handle) {
    with_tracker("QTrkClearResults", tracker, |tracker| Ok(tracker.queue.fetch(usize::MAX)));
}

#[unsafe(no_mangle)]
extern "C" fn QTrkGetResultCount(tracker: Handle) -> i32 {
    with_tracker("QTrkGetResultCount", tracker, |tracker| Ok(as_i32(tracker.queue.result_count())))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn QTrkFetchResults(tracker: Handle, results: *mut JobResult, most: i32) -> i32 {
    with_tracker("QTrkFetchResults", tracker, |tracker| {
        let most = count("the number of results", most)?;
        pointers::check("the results", results, most.min(1))?;
        let fetched = tracker.queue.fetch(most);
        // SAFETY: `results` has room for `most`.
        unsafe { pointers::write_all("the results", results, &fetched) }?;
        Ok(as_i32(fetched.len()))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn QTrkGetQueueLength(tracker: Handle, limit: *mut i32) -> i32 {
    with_tracker("QTrkGetQueueLength", tracker, |tracker| {
        if !limit.is_null() {
            // SAFETY: `limit` can be written.
            unsafe { pointers::write("the limit", limit, as_i32(tracker.queue.limit)) }?;
        }
        Ok(as_i32(tracker.queue.len()))
    })
}

/// C reads one byte of the result, and .NET four, so it fills the register.
#[unsafe(no_mangle)]
extern "C" fn QTrkIsIdle(tracker: Handle) -> usize {
    usize::from(with_tracker("QTrkIsIdle", tracker, |tracker| Ok(tracker.queue.len())) == 0)
}

/// Null gives a table of zeros. After a failure the tracker has no table, rather than another than the program thinks.
#[unsafe(no_mangle)]
unsafe extern "C" fn QTrkSetRadialZLUT(tracker: Handle, values: *const f32, beads: i32, planes: i32) {
    with_tracker("QTrkSetRadialZLUT", tracker, |tracker| {
        let read = || {
            let (beads, planes) =
                (count("the number of beads", beads)?, count("the number of planes", planes)?);
            let len =
                beads.saturating_mul(planes).saturating_mul(count("the Z rings", tracker.computed.z.rings)?);
            let most = ZTable::MAX_VALUES;
            ensure!(len <= most, BEADVOX_ERROR_LIMIT_EXCEEDED, "a Z table of {len} values exceeds {most}");
            if values.is_null() {
                let mut zeros = pointers::room_for("the Z table", len)?;
                zeros.resize(len, 0.0);
                return Ok((beads, planes, zeros));
            }
            // SAFETY: `values` has a ring for each plane of each bead.
            Ok((beads, planes, unsafe { pointers::read_all("the Z table", values, len) }?))
        };
        tracker.change(|setup| {
            let (beads, planes, values) = read().inspect_err(|_| setup.table.set(0, 0, Vec::new()))?;
            setup.table.set(beads, planes, values);
            Ok(())
        })
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn QTrkGetRadialZLUT(tracker: Handle, values: *mut f32) {
    with_tracker("QTrkGetRadialZLUT", tracker, |tracker| {
        // SAFETY: `values` has room for the table.
        tracker.look(|setup| unsafe { pointers::write_all("the Z table", values, &setup.table.values) })
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn QTrkGetRadialZLUTSize(
    tracker: Handle,
    beads: *mut i32,
    planes: *mut i32,
    rings: *mut i32,
) {
    with_tracker("QTrkGetRadialZLUTSize", tracker, |tracker| {
        // SAFETY: all three can be written.
        tracker.look(|setup| unsafe {
            pointers::write("the number of beads", beads, as_i32(setup.table.beads))?;
            pointers::write("the number of planes", planes, as_i32(setup.table.planes))?;
            pointers::write("the number of rings", rings, tracker.computed.z.rings)
        })
    });
}

/// Null means no weights.
#[unsafe(no_mangle)]
unsafe extern "C" fn QTrkSetRadialWeights(tracker: Handle, weights: *const f32) {
    with_tracker("QTrkSetRadialWeights", tracker, |tracker| {
        let rings = count("the Z rings", tracker.computed.z.rings)?;
        // SAFETY: `weights` has one for each ring.
        let weights =
            (!weights.is_null()).then(|| unsafe { pointers::read_all("the weights", weights, rings) });
        tracker.change(|setup| weights.transpose().map(|weights| setup.weights = weights))
    });
}

#[unsafe(no_mangle)]
extern "C" fn QTrkBeginLUT(tracker: Handle, flags: u32) {
    with_tracker("QTrkBeginLUT", tracker, |tracker| tracker.change(|setup| setup.table.begin(flags)));
}

/// Takes a ROI for each bead of the table, one under the other, and their centres or null.
#[unsafe(no_mangle)]
unsafe extern "C" fn QTrkBuildLUT(
    tracker: Handle,
    pixels: *const c_void,
    pitch_bytes: i32,
    pixel_type: i32,
    plane: i32,
    centres: *const Point2,
) {
    with_tracker("QTrkBuildLUT", tracker, |tracker| {
        tracker.change(|setup| {
            let table = &mut setup.table;
            ensure!(!table.values.is_empty(), BEADVOX_ERROR_INVALID_INPUT, "set a Z table of zeros first");
            // SAFETY: there is a ROI for each bead.
            let rois = unsafe { tracker.copy_rois(pixels, pitch_bytes, pixel_type, [0, 0], table.beads) }?;
            // SAFETY: there is a centre for each bead.
            let centres = (!centres.is_null())
                .then(|| unsafe { pointers::read_all("the centres", centres, table.beads) });
            table.add(
                &tracker.computed,
                tracker.preset()?,
                &rois,
                count("the plane", plane)?,
                centres.transpose()?,
            )
        })
    });
}

#[unsafe(no_mangle)]
extern "C" fn QTrkFinalizeLUT(tracker: Handle) {
    with_tracker("QTrkFinalizeLUT", tracker, |tracker| tracker.change(|setup| setup.table.finish()));
}

/// Names the GPU. As in qtrk, it is empty on the CPU.
#[unsafe(no_mangle)]
unsafe extern "C" fn QTrkGetProfileReport(tracker: Handle, text: *mut c_char, size_bytes: i32) {
    with_tracker("QTrkGetProfileReport", tracker, |tracker| {
        let report =
            if tracker.device.is_gpu() { format!("beadvox on {}", tracker.device) } else { String::new() };
        // SAFETY: `text` has `size_bytes`.
        unsafe { write_text(&report, text, size_bytes) }
    });
}

/// For null, or any other handle that is no tracker, it gives the last failure of any export on this thread.
#[unsafe(no_mangle)]
unsafe extern "C" fn QTrkGetWarnings(tracker: Handle, text: *mut c_char, size_bytes: i32) {
    _ = caught(|| {
        let room_bytes = count("the size", size_bytes)?;
        pointers::check("the text", text, room_bytes)?;
        let report = match tracker_of(tracker) {
            Ok(tracker) => tracker.queue.warnings.report(tracker.standing_warnings(), room_bytes),
            Err(_) => last_message(),
        };
        // SAFETY: `text` has `size_bytes`.
        unsafe { write_text(&report, text, size_bytes) }
    });
}
