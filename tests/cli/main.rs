//! The `beadvox` program, run as a user runs it.

mod background;
mod faults;
mod identity;
#[cfg(target_os = "linux")]
mod outputs;
mod program;
mod resuming;
mod shared_recordings;
#[allow(dead_code)]
#[path = "../files/support.rs"]
mod support;
mod traces;
mod track;
mod usage;
mod volume;
mod volume_headers;
mod volume_jobs;
mod volume_stacks;
#[cfg(windows)]
mod windows;
mod z_tables;
