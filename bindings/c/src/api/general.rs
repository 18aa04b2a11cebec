//! Messages, and freeing.

use std::ffi::c_char;

use beadvox::tracking::{Reasons, Status};

use super::constants::BEADVOX_OK;
use super::{BeadvoxHandle, code_of};
use crate::failure::{Outcome, ensure, failure, last_message};
use crate::{handles, pointers};

/// Writes as many whole characters as fit, and a zero.
///
/// # Safety
/// `text` is null or has `size_bytes`.
pub(super) unsafe fn write_text(message: &str, text: *mut c_char, size_bytes: u64) -> Outcome {
    pointers::check("text", text, 1)?;
    let size_bytes = pointers::count("size_bytes", size_bytes)?;
    ensure!(size_bytes > 0, BEADVOX_ERROR_WRONG_SIZE, "the text has no room for its final zero");
    let len = (0..size_bytes.min(message.len() + 1)).rfind(|&len| message.is_char_boundary(len)).unwrap_or(0);
    // SAFETY: these are at most `size_bytes`.
    unsafe { pointers::write_all("text", text.cast(), &[&message.as_bytes()[..len], &[0]].concat()) }
}

/// Writes the library's version, such as "0.3.0". Like all text it is cut to fit, and ends in a zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_version(text: *mut c_char, size_bytes: u64) -> i32 {
    // SAFETY: `text` has `size_bytes`.
    code_of(|| unsafe { write_text(env!("CARGO_PKG_VERSION"), text, size_bytes) })
}

/// Writes the cause of the last error that a call on this thread has returned. 1024 bytes are nearly always enough.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_last_error(text: *mut c_char, size_bytes: u64) -> i32 {
    // A failure here must not replace the message.
    // SAFETY: `text` has `size_bytes`.
    unsafe { write_text(&last_message(), text, size_bytes) }
        .map_or_else(|failure| failure.code, |()| BEADVOX_OK)
}

/// Writes a row's status and reasons in words, such as "ok" or "poor_match (faint)".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_status_text(
    status: u32,
    reasons: u32,
    text: *mut c_char,
    size_bytes: u64,
) -> i32 {
    code_of(|| {
        let unknown = || {
            failure!(BEADVOX_ERROR_INVALID_INPUT, "no row has the status {status} and the reasons {reasons}")
        };
        let (status, reasons) =
            Status::from_bits(status).zip(Reasons::from_bits(reasons)).ok_or_else(unknown)?;
        let words = if reasons.is_empty() { status.to_string() } else { format!("{status} ({reasons})") };
        // SAFETY: `text` has `size_bytes`.
        unsafe { write_text(&words, text, size_bytes) }
    })
}

/// Frees a handle of any kind. Others that were made from it go on working.
#[unsafe(no_mangle)]
pub extern "C" fn beadvox_free(handle: BeadvoxHandle) -> i32 {
    code_of(|| handles::remove(handle))
}
