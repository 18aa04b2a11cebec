//! Traces: a row for each bead in each frame, and the settings that made them.
//!
//! Every format is read into a [`RowBatch`](batch::RowBatch) of named columns, and written from one.

mod arrow;
mod batch;
mod convert;
mod csv;
mod format;
mod input;
mod layout;
mod named_files;
mod precision;
mod qtrk;
mod reader;
mod records;
mod settings;
mod writer;

pub use convert::{ConvertedTrace, TraceConverter};
pub use format::TraceFormat;
pub(crate) use named_files::{checksum_of_bytes, checksum_of_file};
pub use reader::{TraceReader, TraceRow};
pub use settings::TraceSettings;
pub use writer::TraceWriter;

/// The names of columns. Their meaning never changes.
mod name {
    pub const FRAME: &str = "frame";
    pub const BEAD: &str = "bead";
    pub const POSITION: [&str; 3] = ["x", "y", "z"];
    pub const STATUS: &str = "status";
    pub const QUALITY: &str = "quality";
    pub const CORRECTED: [&str; 3] = ["x_corrected", "y_corrected", "z_corrected"];
    pub const ERROR_PX: &str = "error_px";
    pub const Z_MISMATCH: &str = "z_mismatch";
    pub const ITERATIONS: &str = "iterations";
    pub const ERROR_Z: &str = "error_z";
    pub const REASON: &str = "reason";
    pub const POSITION_NM: [&str; 3] = ["x_nm", "y_nm", "z_nm"];
    pub const CORRECTED_NM: [&str; 3] = ["x_corrected_nm", "y_corrected_nm", "z_corrected_nm"];
    pub const TIME_S: &str = "time_s";
    /// qtrk's time, which has no stated unit.
    pub const TIME: &str = "time";
    pub const ERROR_FLAGS: &str = "error_flags";
    pub const IMAGE_MEAN: &str = "image_mean";

    /// The columns that every trace has.
    pub const REQUIRED: [&str; 4] = [FRAME, BEAD, POSITION[0], POSITION[1]];

    /// The names above, but for those of the time.
    pub fn without_time() -> impl Iterator<Item = &'static str> {
        [
            FRAME,
            BEAD,
            STATUS,
            QUALITY,
            ERROR_PX,
            Z_MISMATCH,
            ITERATIONS,
            ERROR_Z,
            REASON,
            ERROR_FLAGS,
            IMAGE_MEAN,
        ]
        .into_iter()
        .chain([POSITION, CORRECTED, POSITION_NM, CORRECTED_NM].into_iter().flatten())
    }

    /// Our spelling of a heading, if it is one of the names above.
    pub fn known(heading: &str) -> Option<&'static str> {
        without_time().chain([TIME_S, TIME]).find(|name| name.eq_ignore_ascii_case(heading))
    }

    /// The corrected column that a tidied heading means, such as `X corrected (nm)` or `corr_x`. If it went unnoticed, the
    /// uncorrected column would take its place.
    pub fn corrected(heading: &str) -> Option<&'static str> {
        let letters: String =
            heading.to_lowercase().chars().filter(|letter| letter.is_alphanumeric()).collect();
        let word = ["driftcorrected", "corrected", "corr"].into_iter().find(|word| letters.contains(word))?;
        let rest = letters.replacen(word, "", 1);
        let (axis, names) = match rest.strip_suffix("nm") {
            Some(axis) => (axis, CORRECTED_NM),
            None => (rest.strip_suffix("px").unwrap_or(&rest), CORRECTED),
        };
        POSITION.iter().position(|name| *name == axis).map(|axis| names[axis])
    }
}
