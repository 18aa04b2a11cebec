//! The tuning constants of tracking. None of them changes a result.

use std::time::Duration;

use beadvox_gpu::WARP_SIZE;

use crate::driver::Properties;

/// Pixels that are worth waking another thread for: about 60 µs of work.
const PIXELS_PER_CPU_THREAD: usize = 40_000;

/// The threads to use for `items` of `item_pixels` each, and the items that one takes at a time.
pub(super) fn cpu_threads(available: usize, items: usize, item_pixels: usize) -> (usize, usize) {
    let threads = (items.saturating_mul(item_pixels) / PIXELS_PER_CPU_THREAD).clamp(1, available);
    (threads, (items / (8 * threads)).min(2 * PIXELS_PER_CPU_THREAD / item_pixels.max(1)).max(1))
}

/// Streams per GPU in a blocking call, so that staging, upload, compute and download all overlap.
pub(super) const STREAMS_PER_GPU: usize = 4;
/// The pixels that one stream takes at a time from the host, and from the device's own memory.
const HOST_CHUNK_BYTES: usize = 8 << 20;
pub(super) const DEVICE_CHUNK_BYTES: usize = 24 << 20;
/// Pixels that are not pinned go in larger chunks, because the threads that stage them must be woken for each.
/// There are still this many chunks to overlap.
const STAGED_CHUNK_BYTES: usize = 32 << 20;
const LEAST_STAGED_CHUNKS: usize = 8;

/// The chunk for a call with `total_bytes` of ROIs on the host. `is_pinned` is asked only if it matters.
pub(super) fn host_chunk_bytes(total_bytes: usize, is_pinned: impl FnOnce() -> bool) -> usize {
    let staged = (total_bytes / LEAST_STAGED_CHUNKS).min(STAGED_CHUNK_BYTES);
    if staged <= HOST_CHUNK_BYTES || is_pinned() { HOST_CHUNK_BYTES } else { staged }
}

/// The most ROIs in one launch of a blocking call.
pub(super) const MAX_CHUNK_ROIS: usize = 1 << 15;
/// For up to this many bytes of ROIs the kernel reads pinned memory itself. That saves the latency of a copy, but
/// has less than half its rate.
pub(super) const DIRECT_READ_BYTES: usize = 128 << 10;
/// For up to this many it writes the results into pinned memory itself.
pub(super) const DIRECT_WRITE_BYTES: usize = 2 << 20;
/// How long a blocking call watches those results arrive before it leaves the waiting to the driver. Windows
/// holds launches back until then.
pub(super) const WATCH_TIME: Duration = Duration::from_micros(if cfg!(windows) { 0 } else { 250 });
/// The piece of a copy into pinned memory that one thread takes.
pub(super) const STAGING_PIECE_BYTES: usize = 256 << 10;
/// The pinned memory through which a table's images go to the GPU.
pub(super) const TABLE_STAGING_BYTES: usize = 32 * STAGING_PIECE_BYTES;
/// The results that one thread puts into frame coordinates at a time: about as much work as it takes to wake it.
pub(super) const RESULTS_PER_PIECE: usize = 4096;
/// The scratch memory of one stream on the staged path.
pub(super) const STAGED_SCRATCH_BYTES: usize = 256 << 20;
/// Threads in the staged path's kernels that touch each profile value once.
pub(super) const PROFILE_BLOCK_THREADS: u32 = 128;

/// The threads that a multiprocessor holds of the kernels for QI, which are capped at 80 registers, and of those
/// for any method or for images, which have 128.
pub(super) const QI_THREADS: u32 = 768;
pub(super) const ANY_METHOD_THREADS: u32 = 512;
pub(super) const IMAGES_THREADS: u32 = 512;
/// Likewise of the one that fits images in scratch memory, which has 255.
pub(super) const IMAGES_IN_SCRATCH_THREADS: u32 = 256;
/// What the driver sets aside for each block.
const RESERVED_SHARED_BYTES: u32 = 1024;

/// What a block may prefetch of each of two tables, so that both stay in the first-level cache.
const PREFETCH_BYTES: u32 = 64 << 10;

/// How much of a table each of `rois` blocks prefetches: nothing, if there are other blocks to run meanwhile.
pub(super) fn prefetched_bytes(gpu: &Properties, table_bytes: u32, rois: usize) -> u32 {
    if rois <= gpu.multiprocessors as usize { table_bytes.min(PREFETCH_BYTES) } else { 0 }
}

/// Threads for each of `rois` blocks. The blocks that a multiprocessor holds share its `resident_threads`, so
/// large ROIs and small batches get more. Since the memory grows with the square of the rings' radius, there is always
/// a thread for every four columns within it, which the kernels need.
pub(super) fn block_threads(
    gpu: &Properties,
    resident_threads: u32,
    roi_pixels: usize,
    shared_bytes: u32,
    rois: usize,
) -> u32 {
    let by_memory = gpu.shared_bytes_per_multiprocessor / (shared_bytes + RESERVED_SHARED_BYTES);
    let blocks = by_memory.min(rois.div_ceil(gpu.multiprocessors as usize) as u32).max(1);
    let threads = (resident_threads.min(gpu.threads_per_multiprocessor) / blocks).min(roi_pixels as u32 / 4);
    let least = if shared_bytes == 0 { 256 } else { WARP_SIZE };
    (threads / WARP_SIZE * WARP_SIZE).max(least)
}
