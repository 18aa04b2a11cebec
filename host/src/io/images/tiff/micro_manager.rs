//! What Micro-Manager adds to a TIFF file. It writes this as it goes, so a killed acquisition has it too.

use std::collections::HashMap;

use super::directory::{Directory, DirectoryReader, tag};
use crate::io::images::selection::Place;

/// At byte 8, this number comes before the offset of the index.
const INDEX_OFFSET_MARK: u64 = 54_773_648;
const INDEX_MARK: u64 = 3_453_623;
/// Five 32-bit words: the channel, the slice, the time point, the position and the offset of the directory.
const ENTRY_BYTES: usize = 20;

/// The place of each of the directories at these offsets, if the file has an index that lists them all.
pub(super) fn places(reader: &mut DirectoryReader, offsets: &[u64]) -> Option<Vec<Place>> {
    let order = reader.order;
    let mut marked_word = |offset, mark| {
        let bytes = reader.source.bytes(offset, 8, "its index").ok()?;
        (order.unsigned(&bytes[..4]) == mark).then(|| order.unsigned(&bytes[4..]))
    };
    let index_offset = marked_word(8, INDEX_OFFSET_MARK)?;
    // The count that follows the mark is written last.
    marked_word(index_offset, INDEX_MARK)?;
    let index =
        reader.source.bytes(index_offset + 8, (offsets.len() * ENTRY_BYTES) as u64, "its index").ok()?;
    let entry = |bytes: &[u8]| {
        let [channel, slice, time, position, offset] =
            std::array::from_fn(|word| order.unsigned(&bytes[4 * word..][..4]));
        (offset, Place { position, time, slice, channel })
    };
    let by_offset: HashMap<_, _> = index.chunks(ENTRY_BYTES).map(entry).collect();
    offsets.iter().map(|offset| by_offset.get(offset).copied()).collect()
}

/// The size of a pixel in an image's own record. It is 0 if the microscope has not been calibrated.
pub(super) fn pixel_size_um(reader: &mut DirectoryReader, directory: &Directory) -> Option<f64> {
    let json = reader.texts(directory, tag::MICRO_MANAGER).ok()?.pop()?;
    let record: serde_json::Value = serde_json::from_str(json.trim_end_matches('\0')).ok()?;
    let size = record.get("PixelSizeUm")?;
    size.as_f64().or_else(|| size.as_str()?.parse().ok())
}
