//! beadvox's own C API. The descriptions of its constants and functions become those of the header.

mod acquisition;
pub mod background;
pub mod constants;
mod general;
mod input;
mod pipeline;
mod recording;
mod rows;
mod tracker;
mod warnings;
mod z_table;

use crate::failure::{Outcome, caught};

/// Stands for a tracker, a Z table, a builder of one, an acquisition or a pipeline. It is never 0.
pub type BeadvoxHandle = u64;

/// The body of an export.
fn code_of(work: impl FnOnce() -> Outcome) -> i32 {
    outcome_code(|| work().map(|()| constants::BEADVOX_OK))
}

/// The body of an export that may also return `BEADVOX_NOT_READY`.
fn outcome_code(work: impl FnOnce() -> Outcome<i32>) -> i32 {
    caught(work).unwrap_or_else(|failure| failure.code)
}

/// Makes an object and writes its handle, or after a failure 0.
///
/// # Safety
/// `handle` is null or can be written.
unsafe fn create<T: Send + Sync + 'static>(
    handle: *mut BeadvoxHandle,
    make: impl FnOnce() -> Outcome<T>,
) -> i32 {
    // SAFETY: the caller vouches for the pointer.
    let write = |value| unsafe { crate::pointers::write("the place for the new handle", handle, value) };
    code_of(|| {
        write(0)?;
        write(crate::handles::insert(make()?)?)
    })
}
