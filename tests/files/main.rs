//! The library's files and its analysis of recordings.

mod acquisitions;
mod allan;
mod damage;
mod drift;
mod finder;
mod output;
mod parsers;
mod recordings;
mod roi_lists;
mod shared_volumes;
mod stage_positions;
mod stored_formats;
mod support;
mod traces;
mod volumes;
