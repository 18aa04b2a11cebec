//! Traces as CSV.

mod read;
mod row_file;
mod text;

pub(super) use read::open;
pub(super) use row_file::RowFile;
pub(super) use text::write;
