//! qtrk's C interface, as jcnossen/qtrk exports it, for programs that were built against that library.
//!
//! Its functions return no errors. So a call that fails does nothing, and leaves its cause for `QTrkGetWarnings`.
//! A job that cannot be tracked as asked gets NaN and an error flag.

#![allow(non_snake_case)]

mod images;
mod mode;
mod queue;
mod recipe;
mod records;
mod results;
mod table;
mod tracker;
mod tracker_exports;
mod warnings;

use std::ffi::c_void;

/// A tracker or a result manager. It holds a number from [`crate::handles`], and no address.
type Handle = *mut c_void;

fn new_handle(object: impl Send + Sync + 'static) -> crate::failure::Outcome<Handle> {
    Ok(std::ptr::without_provenance_mut(crate::handles::insert(object)? as usize))
}

fn number_of(handle: Handle) -> u64 {
    handle.addr() as u64
}
