//! Traces: a CSV file with a row for each bead in each frame, and beside it the settings that made it.

mod reader;
mod row_file;
mod settings;
mod writer;

pub use reader::{TraceReader, TraceRow};
pub use settings::TraceSettings;
pub use writer::TraceWriter;

/// The columns of every trace. Their meaning never changes; others may follow them.
const COLUMNS: [&str; 7] = ["frame", "bead", "x", "y", "z", "status", "quality"];
const CORRECTED_COLUMNS: [&str; 3] = ["x_corrected", "y_corrected", "z_corrected"];
const DIAGNOSTIC_COLUMNS: [&str; 3] = ["error_px", "z_mismatch", "iterations"];
/// Written with the diagnostics, but absent from those of beadvox 0.1.0.
const ERROR_Z_COLUMN: &str = "error_z";
const REASON_COLUMN: &str = "reason";
