//! The largest files that are read. Beyond a limit the error is [`LimitExceeded`](crate::ErrorKind::LimitExceeded).

/// The longest side of a frame or a volume, in pixels.
pub const MAX_SIDE: u64 = 1 << 24;
/// The largest frame, or plane of a volume.
pub const MAX_PLANE_BYTES: u64 = 4 << 30;
/// The most pages of a TIFF file, and the most frames in a folder.
pub const MAX_PAGES: usize = 1 << 24;
/// The most bytes that a volume in gzip or bzip2 may expand to. It is expanded in memory.
pub const MAX_DECOMPRESSED_BYTES: u64 = 64 << 30;
/// The largest ROI list, list of stage positions or settings file.
pub const MAX_TEXT_BYTES: u64 = 64 << 20;
/// The longest name of a bead.
pub const MAX_NAME_BYTES: usize = 200;
/// The most values in a ROI list or a list of stage positions.
pub const MAX_LIST_VALUES: usize = 1 << 23;
/// The most values that a frame can add to its rows in a trace.
pub const MAX_FRAME_COLUMNS: usize = 48;
/// The most columns of a trace that is read.
pub const MAX_TRACE_COLUMNS: usize = 1024;
