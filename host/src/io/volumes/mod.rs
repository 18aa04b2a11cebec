//! Reading and writing volumes.

mod file;
mod writer;

pub use file::VolumeFile;
pub use writer::{VolumeFormat, VolumeWriter, write_volume};
