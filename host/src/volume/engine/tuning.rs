//! Every choice that affects the speed of a volume operation but not its meaning. Those that kernels are
//! compiled for stand beside the kernels.

use crate::driver::Properties;

/// For all kernels but the blurs.
pub const BLOCK_THREADS: u32 = beadvox_gpu::portable::drivers::BLOCK_THREADS;
pub const BLUR_PLANES_THREADS: u32 = 128;
pub const BLUR_COLUMNS_THREADS: u32 = 256;

/// Slices that a thread resamples one after the other.
pub const RESAMPLE_BRICK_DEPTH: u32 = 16;

/// A reduction gives each thread at least this many items, if there are enough.
pub const REDUCTION_ITEMS_PER_THREAD: u64 = 8;

/// The most blocks among which a reduction is split: a whole number of waves at most occupancies.
pub fn reduction_blocks(gpu: &Properties) -> u64 {
    u64::from(gpu.multiprocessors * gpu.threads_per_multiprocessor / BLOCK_THREADS) * 3 / 2
}

/// The groups among which the rows of all spectra are dealt out for their shell sums: about one wave of warps.
pub fn shell_groups(gpu: &Properties) -> u64 {
    8 * u64::from(gpu.multiprocessors)
}

/// The most parts into which the blur in one pass cuts the depth.
pub const SWEEP_MAX_CHUNKS: u32 = 32;

/// The depths of a brick that resampling through shared memory tries, in this order, each with the most bytes that it
/// may take. It is fastest if three blocks fit and leave room for the first-level cache, which holds loads in flight.
pub fn staged_bricks(gpu: &Properties) -> [(usize, u32); 6] {
    let most_bytes = two_blocks_shared_bytes(gpu);
    let ample_bytes = most_bytes.min(gpu.shared_bytes_per_multiprocessor / 7 * 2);
    [
        (16, ample_bytes),
        (12, ample_bytes),
        (16, most_bytes),
        (12, most_bytes),
        (8, most_bytes),
        (4, most_bytes),
    ]
}

/// A block that transforms lines takes 2 to the first of these powers that fits in shared memory.
pub const LINE_FILTER_BITS: [u32; 2] = [4, 3];

/// Kernels that stage in shared memory are used while at least two blocks fit on a multiprocessor.
pub fn two_blocks_shared_bytes(gpu: &Properties) -> u32 {
    gpu.shared_bytes_per_block.min(gpu.shared_bytes_per_multiprocessor / 2)
}

/// Voxels that a CPU thread takes at a time. Sums depend on it, but not on the number of threads.
pub const CPU_TASK_VOXELS: u64 = 1 << 16;
/// Independent values in a vectorised loop: the widest register of `f32`.
pub const CPU_LANES: usize = 16;
/// Rows of a slice that a CPU thread blurs at a time, so that their neighbours along z stay in its cache.
pub const CPU_BLUR_ROWS: usize = 64;
/// Slices through which it follows them.
pub const CPU_BLUR_SLICES: usize = 32;
/// The depth and height of the boxes in which the CPU resamples.
pub const CPU_RESAMPLE_BRICK: usize = 16;
/// The depth and height of the boxes in which the CPU takes medians of 3×3×3.
pub const CPU_MEDIAN_BRICK: usize = 16;
/// Lines that the CPU's FFT gathers at a time.
pub const CPU_FFT_LINES: usize = 16;

/// The share of a GPU's free memory that the adaptive filter takes at most.
pub const ADAPTIVE_MEMORY_SHARE: f64 = 0.9;
