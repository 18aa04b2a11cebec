//! Planes that follow each other at equal distances: the body of raw, NPY and MRC files.

use super::{ImageFile, Plane, Storage};
use crate::Result;
use crate::io::sample::ByteOrder;
use crate::io::source::Source;

pub(in crate::io) struct Packed {
    source: Source,
    offset: u64,
    gap_bytes: u32,
    plane: Plane,
    order: ByteOrder,
}

impl Packed {
    pub fn new(source: Source, offset: u64, plane: Plane, order: ByteOrder) -> Self {
        Self { source, offset, gap_bytes: 0, plane, order }
    }

    /// With `gap_bytes` of something else after each plane.
    pub fn with_gap(self, gap_bytes: u32) -> Self {
        Self { gap_bytes, ..self }
    }

    /// From the start of one such plane to that of the next.
    fn stride_bytes(&self, plane: Plane) -> u64 {
        plane.size_bytes() as u64 + u64::from(self.gap_bytes)
    }

    /// The number of whole planes in the bytes known so far.
    fn whole_planes(&self) -> u64 {
        let after_first = self.body_bytes().checked_sub(self.plane.size_bytes() as u64);
        after_first.map_or(0, |bytes| 1 + bytes / self.stride_bytes(self.plane))
    }

    fn body_bytes(&self) -> u64 {
        self.source.known_bytes().saturating_sub(self.offset)
    }

    /// The stack of a file whose header promises `count` planes.
    pub fn promising(mut self, count: u64) -> Result<ImageFile> {
        let end = self.offset.saturating_add(count.saturating_mul(self.stride_bytes(self.plane)));
        let complete = self.source.reaches(end)?;
        let (whole, plane) = (self.whole_planes(), self.plane);
        let mut stack = ImageFile::new(plane, whole.min(count) as usize, self);
        if !complete {
            stack.truncation =
                Some(format!("its header promises {count} images of {plane}, but it holds {whole}"));
        } else if whole > count
            && (whole - count).saturating_mul(plane.size_bytes() as _) > super::npy::MAX_TRAILER_BYTES as _
        {
            stack
                .warnings
                .push(format!("the header counts {count} images, but the file has room for {whole}"));
        }
        Ok(stack)
    }

    /// The stack of a file that is as long as its planes.
    pub fn until_the_end(self) -> ImageFile {
        let (whole, plane) = (self.whole_planes(), self.plane);
        let left_over = self.body_bytes().saturating_sub(whole * self.stride_bytes(plane));
        let truncation = (left_over > 0 || whole == 0).then(|| {
            let size_bytes = plane.size_bytes();
            format!(
                "after {whole} whole frames of {size_bytes} bytes, {left_over} are left; is the layout right?"
            )
        });
        ImageFile { truncation, ..ImageFile::new(plane, whole as usize, self) }
    }
}

impl Storage for Packed {
    fn read(&self, plane: Plane, first: usize, samples: &mut [u8]) -> Result<()> {
        self.source.read_at(self.offset + first as u64 * self.stride_bytes(plane), samples)?;
        plane.sample_type.reorder(samples, self.order);
        Ok(())
    }

    fn is_contiguous(&self) -> bool {
        self.gap_bytes == 0
    }
}
