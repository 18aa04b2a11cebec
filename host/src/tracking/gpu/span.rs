//! The bytes of a caller's frames that a chunk of ROIs needs.
//!
//! Kernels load aligned words. At either end of the frames such a word may reach up to three bytes into memory that
//! is not ours to read, so there the bytes are copied first.

use std::ops::Range;

use crate::driver::{Place, Transfer};
use crate::tracking::work::Work;
use crate::{Device, Result, Stream};

const WORD_BYTES: u64 = 4;

/// From the first byte of any of the ROIs to the last.
pub(super) struct Span {
    /// Counted from the start of the frames.
    pub bytes: Range<usize>,
    pub start: Place,
    /// Whether the aligned words around the span hold only bytes of the frames.
    pub words_lie_in_frames: bool,
}

impl Span {
    pub fn of(work: &Work, rois: Range<usize>, frames: Place, frames_bytes: usize) -> Self {
        // The extremes lie in the first and the last frame.
        let per_frame = work.placement.jobs.len();
        let first = rois.clone().take(per_frame).map(|roi| work.byte_range(roi).start).min().unwrap_or(0);
        let end = rois.rev().take(per_frame).map(|roi| work.byte_range(roi).end).max().unwrap_or(0);
        let start = Place { address: frames.address + first as u64, ..frames };
        let words_start = start.address - start.address % WORD_BYTES;
        let words_end = (frames.address + end as u64).next_multiple_of(WORD_BYTES);
        let words_lie_in_frames =
            words_start >= frames.address && words_end <= frames.address + frames_bytes as u64;
        Self { bytes: first..end, start, words_lie_in_frames }
    }

    /// The bytes of the first word that come before the span.
    pub fn lead_bytes(&self) -> u64 {
        self.start.address % WORD_BYTES
    }

    pub fn words(&self) -> u64 {
        (self.lead_bytes() + self.bytes.len() as u64).div_ceil(WORD_BYTES)
    }

    /// What may be read: the whole words if possible, or else the span alone. As an offset into the words and a size.
    fn readable_bytes(&self) -> (u64, u64) {
        match self.words_lie_in_frames {
            true => (0, self.words() * WORD_BYTES),
            false => (self.lead_bytes(), self.bytes.len() as u64),
        }
    }

    /// The address at which kernels reach a span on the host, if all that may be read of it is pinned.
    pub fn mapped_address(&self, device: &Device) -> Option<u64> {
        let (offset_bytes, size_bytes) = self.readable_bytes();
        let before_bytes = self.lead_bytes() - offset_bytes;
        let mapped =
            device.driver().mapped_address((self.start.address - before_bytes) as *const u8, size_bytes)?;
        Some(mapped + before_bytes)
    }

    /// Queues a copy of the words to the device, with zeros for what may not be read.
    ///
    /// # Safety
    /// `to` has room for the words, and the frames stay as they are, until the stream has finished.
    pub unsafe fn copy_to(&self, stream: &Stream, to: u64) -> Result<()> {
        let (offset_bytes, size_bytes) = self.readable_bytes();
        let from = Place { address: self.start.address - self.lead_bytes() + offset_bytes, ..self.start };
        // SAFETY: the source lies in the frames, and every target in the words.
        unsafe {
            if !self.words_lie_in_frames {
                for word in [0, self.words() - 1] {
                    stream.device().driver().zero(stream.handle(), to + word * WORD_BYTES, WORD_BYTES)?;
                }
            }
            stream.copy(Transfer::linear(from, Place::device(to + offset_bytes), size_bytes))
        }
    }
}
