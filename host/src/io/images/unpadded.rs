//! Frames of packed 12-bit pixels whose rows follow each other without padding. At an odd width, every other row
//! then starts within a byte, and is moved so that it starts at one.

use super::{ImageFile, Packed, Plane, Storage};
use crate::Result;
use crate::error::ensure;
use crate::io::sample::ByteOrder;
use crate::io::source::{Source, zeroed};
use crate::io::{RawLayout, SampleType};
use crate::tracking::{FrameLayout, PixelFormat};

struct Unpadded {
    /// Each frame as one row of bytes.
    stored: ImageFile,
    frame: FrameLayout,
}

/// The frames of `raw`, as planes of bytes in the layout `raw.frame`.
pub(in crate::io) fn open(source: Source, raw: &RawLayout) -> Result<ImageFile> {
    let frame = raw.frame;
    let is_packed = matches!(frame.format(), PixelFormat::Mono12p | PixelFormat::Mono12Packed);
    ensure!(is_packed, InvalidSetting, "only rows of packed 12-bit pixels can lack their padding");
    let plane = Plane::new(frame.height() as u64, frame.row_stride_bytes() as u64, SampleType::U8)?;
    let stored_bytes = (3 * frame.width() * frame.height()).div_ceil(2);
    let stored_plane = Plane { height: 1, width: stored_bytes, ..plane };
    let packed = Packed::new(source, raw.header_bytes, stored_plane, ByteOrder::Little);
    let stored = packed.with_gap(raw.gap_bytes).until_the_end();
    Ok(ImageFile {
        truncation: stored.truncation.clone(),
        ..ImageFile::new(plane, stored.count, Unpadded { stored, frame })
    })
}

impl Storage for Unpadded {
    fn read(&self, plane: Plane, first: usize, samples: &mut [u8]) -> Result<()> {
        let stored_bytes = self.stored.plane.size_bytes();
        // The last pair of a row may reach past the frame.
        let mut stored = zeroed::<u8>(stored_bytes as u64 + 4)?;
        self.stored.storage.read(self.stored.plane, first, &mut stored[..stored_bytes])?;
        let (pairs, width) = (stored.as_chunks::<3>().0, self.frame.width());
        for (y, row) in samples.chunks_mut(plane.width).enumerate() {
            for (bytes, pixel) in row.chunks_mut(3).zip((y * width..(y + 1) * width).step_by(2)) {
                let pair = match pixel % 2 {
                    0 => pairs[pixel / 2],
                    _ => straddling_pair(self.frame.format(), pairs[pixel / 2], pairs[pixel / 2 + 1]),
                };
                bytes.copy_from_slice(&pair[..bytes.len()]);
            }
        }
        Ok(())
    }
}

/// The second pixel of one pair and the first of the next, packed as a pair.
fn straddling_pair(format: PixelFormat, earlier: [u8; 3], later: [u8; 3]) -> [u8; 3] {
    if format == PixelFormat::Mono12p {
        [earlier[1] >> 4 | earlier[2] << 4, earlier[2] >> 4 | later[0] << 4, later[0] >> 4 | later[1] << 4]
    } else {
        [earlier[2], earlier[1] >> 4 | later[1] << 4, later[0]]
    }
}
