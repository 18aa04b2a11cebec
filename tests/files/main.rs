//! The library's files and its analysis of recordings.

mod damage;
mod output;
mod shared_volumes;
mod stage_positions;
mod support;
mod volumes;
