//! Frames on their way through a run.

use super::TrackedFrames;
use crate::tracking::{FrameLayout, Frames, Roi};
use crate::{Device, PinnedBuffer, Result};

/// A batch keeps every thread busy for some milliseconds, and stays in the CPU's cache.
const BATCH_BYTES_PER_THREAD: usize = 2 << 20;
/// With few threads, smaller batches lose more at their ends, where the threads wait for each other.
const LEAST_SHARED_BATCH_BYTES: usize = 16 << 20;
/// A GPU has several batches under way. Larger ones take long to pin and leave the CPU's cache, and with smaller ones the
/// threads that fill them are woken too often.
const GPU_BATCH_BYTES: usize = 16 << 20;
/// So many are under way on each GPU: one is copied while another is tracked, and a third waits its turn.
pub(super) const BATCHES_PER_GPU: usize = 3;
/// Large frames make a batch larger, so that each thread gets one to decode, but not larger than this.
const MOST_BATCH_BYTES: usize = 256 << 20;
/// With small frames, this bounds the memory of a batch's rows.
const MOST_BATCH_ROWS: usize = 1 << 16;

pub(super) struct FrameBatch {
    pub layout: FrameLayout,
    /// Pinned, so that a GPU takes them at the rate of its link.
    pub pixels: PinnedBuffer<u8>,
    /// The frames' numbers and values, and in the end their rows.
    pub results: TrackedFrames,
    /// The ROIs with which the rows have been tracked ahead. Empty if they have not.
    pub earlier_rois: Vec<Roi>,
}

impl FrameBatch {
    pub fn new(device: &Device, layout: FrameLayout, most_frames: usize) -> Result<Self> {
        // If the GPU is at fault, tracking finds that out too, and warns.
        let pixels = device.or_on_cpu(drop, |device| {
            PinnedBuffer::zeroed_on_threads(device, most_frames * layout.frame_bytes())
        })?;
        Ok(Self { layout, pixels, results: TrackedFrames::default(), earlier_rois: Vec::new() })
    }

    /// The frames that a batch should hold. Its source would like to fill `shared_frames` at once.
    pub fn best_length(device: &Device, layout: FrameLayout, beads: usize, shared_frames: usize) -> usize {
        let batch_bytes = match device.threads() {
            _ if device.is_gpu() => GPU_BATCH_BYTES,
            1 => BATCH_BYTES_PER_THREAD,
            threads => (BATCH_BYTES_PER_THREAD * threads).max(LEAST_SHARED_BATCH_BYTES),
        };
        let frames = (batch_bytes / layout.frame_bytes())
            .max(shared_frames.min(MOST_BATCH_BYTES / layout.frame_bytes()));
        frames.min(MOST_BATCH_ROWS / beads.max(1)).max(1)
    }

    /// The most batches that are being tracked at a time: one by the follower, and those that GPUs track ahead.
    pub fn most_in_work(devices: &[Device]) -> usize {
        1 + BATCHES_PER_GPU * devices.iter().filter(|device| device.is_gpu()).count()
    }

    pub fn frame_count(&self) -> usize {
        self.results.numbers.len()
    }

    /// The memory after the last frame. Frames that are put there count once their numbers have been added.
    pub fn room(&mut self) -> &mut [u8] {
        let used_bytes = self.frame_count() * self.layout.frame_bytes();
        &mut self.pixels[used_bytes..]
    }

    pub fn is_full(&self) -> bool {
        self.frame_count() * self.layout.frame_bytes() == self.pixels.len()
    }

    /// The frames, their results, and their earlier ROIs.
    pub fn parts(&mut self) -> Result<(Frames<'_>, &mut TrackedFrames, &mut Vec<Roi>)> {
        let bytes = &self.pixels[..self.frame_count() * self.layout.frame_bytes()];
        Ok((Frames::from_bytes(self.layout, bytes)?, &mut self.results, &mut self.earlier_rois))
    }

    /// Leaves the batch empty.
    pub fn take_results(&mut self) -> TrackedFrames {
        self.earlier_rois.clear();
        std::mem::take(&mut self.results)
    }
}
