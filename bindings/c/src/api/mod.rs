//! beadvox's own C API. The descriptions of its constants and functions become those of the header.

pub mod constants;
mod general;
mod input;
mod pipeline;
mod rows;
mod tracker;
mod z_table;

use crate::failure::{Outcome, caught};

/// Stands for a tracker, a Z table, a builder of one, or a pipeline. It is never 0.
pub type BeadvoxHandle = u64;

/// The body of an export.
fn code_of(work: impl FnOnce() -> Outcome) -> i32 {
    caught(work).map_or_else(|failure| failure.code, |()| constants::BEADVOX_OK)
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
