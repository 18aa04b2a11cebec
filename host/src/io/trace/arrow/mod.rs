//! Traces as Arrow IPC files.
//!
//! Such a file is a signature, a stream of batches, and a footer that lists them. We read it as that stream, so a
//! killed run, which leaves no footer, loses no whole batch.

mod read;
mod write;

use arrow_schema::ArrowError;
pub(super) use read::{open, recognises};
pub(super) use write::{BatchFile, write};

use crate::Error;
use crate::error::error;

/// Keys in the schema's metadata.
const VERSION_KEY: &str = "beadvox.version";
const SETTINGS_KEY: &str = "beadvox.settings";
const VERSION: u64 = 1;

fn describe(cause: ArrowError) -> Error {
    match cause {
        ArrowError::IoError(_, cause) => cause.into(),
        ArrowError::InvalidArgumentError(cause) if cause.contains("zstd") => {
            error!(Unsupported, "it is compressed with Zstandard; save it with LZ4 or without compression")
        }
        cause => error!(Malformed, "the Arrow data is not valid: {:.200}", cause.to_string()),
    }
}
