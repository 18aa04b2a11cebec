//! Files: recordings, volumes, traces, Z tables, settings and the lists that people write. Needs the feature `io`.
//!
//! Every error names its file. Every output replaces an older file atomically, or leaves it as it was.

pub mod limits;
mod output;
mod sample;
mod source;
mod stack;
mod stage_positions;
mod table;
mod unit;
mod volume_file;

pub use output::{protect_input, write_atomically};
pub use sample::SampleType;
pub use stage_positions::StagePositions;
pub use unit::LengthUnit;
pub use volume_file::{VolumeFile, VolumeFormat, write_volume};
