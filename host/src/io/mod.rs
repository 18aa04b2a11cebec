//! Files: recordings, volumes, traces, Z tables, settings and the lists that people write. Needs the feature `io`.
//!
//! | For | Use |
//! |---|---|
//! | Frames, streamed | [`Recording`] |
//! | ROIs, stage positions and values for each frame | [`RoiList`], [`StagePositions`] and [`FrameValues`] |
//! | Results | [`TraceWriter`], [`TraceReader`], [`TraceConverter`] and [`TraceSettings`] |
//! | Z tables | [`ZTableFile`] |
//! | Volumes | [`VolumeFile`], [`write_volume`] and [`VolumeWriter`] |
//! | Directions of projections | [`AngleList`] |
//!
//! Every error names its file. Every output replaces an older file atomically, or leaves it as it was.

mod angle_list;
mod destination;
mod frame_values;
pub mod limits;
mod output;
mod recording;
mod roi_list;
mod sample;
mod source;
mod stack;
mod stage_positions;
mod stored_images;
mod stored_settings;
mod table;
mod text;
mod trace;
mod volume_file;
mod volume_writer;
mod z_table_file;

pub use angle_list::{AngleList, EulerConvention};
pub use destination::Destination;
pub use frame_values::FrameValues;
pub use output::{protect_input, write_atomically};
pub use recording::{RawLayout, Recording};
pub use roi_list::{ListedRoi, RoiList};
pub use sample::SampleType;
pub use stack::Selection;
pub use stage_positions::StagePositions;
pub use trace::{
    ConvertedTrace, TraceConverter, TraceFormat, TraceReader, TraceRow, TraceSettings, TraceWriter,
};
pub use volume_file::VolumeFile;
pub use volume_writer::{VolumeFormat, VolumeWriter, write_volume};
pub use z_table_file::ZTableFile;

pub use crate::unit::LengthUnit;
