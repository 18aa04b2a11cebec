//! From a recording on disk to a trace.

use std::ffi::c_char;
use std::ops::ControlFlow;

use beadvox::io::TraceSettings;
use beadvox::run::{Progress, Run};

use super::general::write_text;
use super::{code_of, input};
use crate::platform::path_from;
use crate::pointers;

/// Tracks a recording with the settings that are stored with an earlier trace, and writes a trace as `beadvox track` does.
///
/// `device` is as for beadvox_tracker_create. `earlier_traces` is "" to start at the first frame, or the paths of the
/// trace's parts so far, one on each line, to go on after them. `warnings` gets a line for each, also after an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_track_recording(
    device: *const c_char,
    recording_path: *const c_char,
    settings_path: *const c_char,
    earlier_traces: *const c_char,
    trace_path: *const c_char,
    warnings: *mut c_char,
    size_bytes: u64,
) -> i32 {
    // SAFETY: `warnings` has `size_bytes`.
    let write_warnings = |lines: &[String]| unsafe { write_text(&lines.join("\n"), warnings, size_bytes) };
    code_of(|| {
        write_warnings(&[])?;
        // SAFETY: each text ends in a zero.
        let (run, trace) = unsafe {
            let mut run =
                Run::new(input::path(recording_path)?, TraceSettings::read(input::path(settings_path)?)?);
            run.chooser = Some(input::chooser(&input::text("device", device)?)?);
            let earlier = pointers::text_bytes("earlier_traces", earlier_traces)?;
            let lines = earlier.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty());
            run.after = lines.map(path_from).collect();
            (run, input::path(trace_path)?)
        };
        let mut lines = Vec::new();
        let outcome = run.write_trace(trace, |progress| {
            if let Progress::Warning(warning) = progress {
                lines.push(warning.to_string());
            }
            ControlFlow::Continue(())
        });
        write_warnings(&lines)?;
        Ok(outcome.map(drop)?)
    })
}
