//! The `beadvox` program, run as a user runs it.

mod faults;
mod program;
mod resuming;
mod shared_recordings;
#[allow(dead_code)]
#[path = "../files/support.rs"]
mod support;
mod track;
mod usage;
mod volume;
mod z_tables;
