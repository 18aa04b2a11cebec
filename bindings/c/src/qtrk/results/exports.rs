//! The `RM` exports. After a failure `QTrkGetWarnings` with a null tracker gives its cause.

use std::ffi::c_char;

use super::Manager;
use super::store::{Patience, Source, Store};
use super::trace_files::TraceFiles;
use crate::failure::{Outcome, caught, ensure};
use crate::handles;
use crate::platform::path_from;
use crate::pointers::{self, count};
use crate::qtrk::records::{FrameCounters, JobResult, ManagerConfig};
use crate::qtrk::tracker_exports::tracker_of;
use crate::qtrk::{Handle, new_handle, number_of};

const MOST_INFO_COLUMNS: usize = 1 << 16;

/// The body of an export. A failure gives the result 0.
fn with_store<T: Default>(handle: Handle, work: impl FnOnce(&mut Store) -> Outcome<T>) -> T {
    caught(|| work(&mut handles::get::<Manager>(number_of(handle), "result manager")?.store()))
        .unwrap_or_default()
}

/// A name for each column. As in qtrk, each but the first keeps the `;` before it.
fn column_names(list: &[u8], columns: usize) -> Vec<Vec<u8>> {
    let names = list.chunk_by(|_, &next| next != b';').map(Vec::from);
    names.chain(std::iter::repeat(Vec::new())).take(columns).collect()
}

/// A path that is null or empty means no file.
#[unsafe(no_mangle)]
unsafe extern "C" fn RMCreate(
    trace_path: *const c_char,
    info_path: *const c_char,
    config: *const ManagerConfig,
    names: *const c_char,
) -> Handle {
    // SAFETY: each text is null or ends in a zero.
    let bytes_of = |text| unsafe { pointers::text_bytes("the text", text) }.unwrap_or_default();
    let path_of =
        |text| Some(bytes_of(text)).filter(|bytes| !bytes.is_empty()).map(|bytes| path_from(&bytes));
    let create = || {
        // SAFETY: `config` can be read.
        let config = unsafe { pointers::read("the settings", config) }?;
        let columns = count("the number of info columns", config.info_columns)?;
        ensure!(
            columns <= MOST_INFO_COLUMNS,
            BEADVOX_ERROR_LIMIT_EXCEEDED,
            "{columns} info columns exceed {MOST_INFO_COLUMNS}"
        );
        let files = TraceFiles {
            trace: path_of(trace_path),
            info: path_of(info_path),
            names: column_names(&bytes_of(names), columns),
            is_binary: config.is_binary != 0,
        };
        new_handle(Manager::new(Store::new(config, files)?)?)
    };
    caught(create).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn RMDestroy(manager: Handle) {
    _ = caught(|| {
        handles::get::<Manager>(number_of(manager), "result manager")
            .and_then(|_| handles::remove(number_of(manager)))
    });
}

/// Null means none.
#[unsafe(no_mangle)]
extern "C" fn RMSetTracker(manager: Handle, tracker: Handle) {
    with_store(manager, |store| {
        store.source = (!tracker.is_null()).then(|| tracker_of(tracker)).transpose()?.map(|tracker| {
            let config = &tracker.computed.config;
            Source {
                queue: tracker.queue.clone(),
                middle: [config.width as f32 / 2.0, config.height as f32 / 2.0, 0.0],
            }
        });
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn RMFlush(manager: Handle) {
    with_store(manager, |store| {
        store.gather(Patience::Short);
        store.write();
        Ok(())
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn RMStoreFrameInfo(manager: Handle, frame: i32, time: f64, columns: *const f32) {
    with_store(manager, |store| {
        // SAFETY: `columns` has as many as the settings say.
        let columns =
            unsafe { pointers::read_all("the columns", columns, store.config.info_columns as usize) }?;
        store.store_info(frame, time, columns);
        Ok(())
    });
}

/// Writes one bead's results for those of the frames that are complete and in memory, and returns their number.
#[unsafe(no_mangle)]
unsafe extern "C" fn RMGetBeadResults(
    manager: Handle,
    first: i32,
    frames: i32,
    bead: i32,
    results: *mut JobResult,
) -> i32 {
    with_store(manager, |store| {
        let bead = store.check_bead(bead)?;
        let found = store.results(store.available(first, frames), bead..bead + 1);
        // SAFETY: `results` has room for `frames`.
        unsafe { pointers::write_all("the results", results, &found) }?;
        Ok(found.len() as i32)
    })
}

/// Writes all beads' results and returns the number of frames, or 0 unless all of those are complete and in memory.
#[unsafe(no_mangle)]
unsafe extern "C" fn RMGetResults(manager: Handle, first: i32, frames: i32, results: *mut JobResult) -> i32 {
    with_store(manager, |store| {
        let available = store.available(first, frames);
        if available.len() != count("the number of frames", frames)? {
            return Ok(0);
        }
        let found = store.results(available, 0..store.config.beads as usize);
        // SAFETY: `results` has room for every bead in `frames` frames.
        unsafe { pointers::write_all("the results", results, &found) }?;
        Ok(frames)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn RMGetFrameCounters(manager: Handle, counters: *mut FrameCounters) {
    // SAFETY: `counters` can be written.
    with_store(manager, |store| unsafe { pointers::write("the counters", counters, store.counters) });
}

#[unsafe(no_mangle)]
extern "C" fn RMRemoveBead(manager: Handle, bead: i32) {
    with_store(manager, |store| store.check_bead(bead).map(|bead| store.remove_bead(bead)));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn RMGetConfig(manager: Handle, config: *mut ManagerConfig) {
    // SAFETY: `config` can be written.
    with_store(manager, |store| unsafe { pointers::write("the settings", config, store.config) });
}
