//! The formats in which a trace can be stored.

use std::path::Path;

/// How a trace is stored. A reader tells that from the content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TraceFormat {
    /// Text with a header, and commas between the values.
    Csv,
    /// An Arrow IPC file, also known as Feather, compressed with LZ4 and with the settings inside.
    Arrow,
    /// qtrk's binary trace, of version 3.
    QtrkBinary,
    /// qtrk's text trace, with any values of the frames in `NAME_motors.txt` beside it.
    QtrkText,
}

impl TraceFormat {
    /// Arrow for `.arrow` and `.feather`, qtrk's formats for `.bin` and `.txt`, and otherwise CSV.
    pub fn of_path(path: impl AsRef<Path>) -> Self {
        match path.as_ref().extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("arrow" | "feather") => Self::Arrow,
            Some("bin") => Self::QtrkBinary,
            Some("txt") => Self::QtrkText,
            _ => Self::Csv,
        }
    }
}
