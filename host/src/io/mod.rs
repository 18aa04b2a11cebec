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
//! Every error names its file. Every output replaces an older file of its own kind atomically, or leaves it as it was.

mod compressed;
mod images;
pub(crate) mod limits;
mod lists;
mod output;
mod recording;
mod sample;
mod source;
mod stored_settings;
mod table;
mod text;
mod trace;
mod volumes;
mod z_table;

pub use crate::unit::LengthUnit;
pub use images::Selection;
pub use lists::{AngleList, EulerConvention, FrameValues, ListedRoi, RoiList, StagePositions};
pub(crate) use output::{Destination, OutputKind, protect_input, write_atomically};
pub use recording::{RawLayout, Recording};
pub use sample::SampleType;
pub use trace::{
    ConvertedTrace, TraceConverter, TraceFormat, TraceReader, TraceRow, TraceSettings, TraceWriter,
};
pub(crate) use trace::{checksum_of_bytes, checksum_of_file};
pub use volumes::{VolumeFile, VolumeFormat, VolumeWriter, write_volume};
pub use z_table::ZTableFile;
