//! The library's files and its analysis of recordings.

mod acquisitions;
mod allan;
mod damage;
mod drift;
mod finder;
mod frame_values;
mod output;
mod parsers;
mod placements;
mod recordings;
mod roi_lists;
mod runs;
mod shared_volumes;
mod spectrum;
mod stage_positions;
mod stored_formats;
mod support;
mod trace_formats;
mod traces;
mod volumes;
