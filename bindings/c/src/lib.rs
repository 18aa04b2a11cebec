//! beadvox as a C library, with two interfaces: its own in `api`, and qtrk's in `qtrk`. See `docs/c.md`.
//!
//! # Safety
//! Every export asks the same of its caller: a pointer is null, or leads to as many elements as the function's
//! description says, which nothing else changes during the call. Text ends in a zero. A handle may have any value.

// The contract above holds for all exports, so they do not repeat it.
#![allow(clippy::missing_safety_doc, clippy::too_many_arguments)]

mod api;
mod failure;
mod handles;
mod platform;
mod pointers;
mod qtrk;
