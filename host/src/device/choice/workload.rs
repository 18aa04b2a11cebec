//! How much time a GPU saves on a job. The costs are rough: a wrong choice near the limit loses less than the GPU's start.

/// A voxel's way from ordinary memory to the GPU and back.
const GPU_NS_PER_VOXEL: f64 = 1.0;
/// A pixel's way to the GPU.
const GPU_NS_PER_PIXEL: f64 = 0.05;
/// The launches of one job, and the wait for its result.
const GPU_NS_PER_JOB: f64 = 0.2e6;

/// What an operation does with each voxel, or with each pixel of a ROI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effort {
    /// One pass over memory, which is done before the voxels would have reached a GPU.
    OnePass,
    /// Tracking with the default preset.
    Tracking,
    /// A blur, or one rotation.
    Blur,
    /// A filter by Fourier transforms.
    Fourier,
    /// Tracking with the preset `qtrk`.
    QtrkTracking,
    /// A median filter, or a mask that is grown.
    Median,
    /// The adaptive filter.
    Denoising,
    /// Projecting or aligning, which turn each voxel about a hundred times.
    ManyRotations,
}

impl Effort {
    /// What one thread of the CPU takes for each voxel or pixel.
    fn cpu_ns(self) -> f64 {
        match self {
            Self::OnePass => 0.0,
            Self::Tracking => 5.0,
            Self::Blur => 8.0,
            Self::Fourier => 20.0,
            Self::QtrkTracking => 22.0,
            Self::Median => 100.0,
            Self::Denoising => 250.0,
            Self::ManyRotations => 800.0,
        }
    }
}

/// The size of a job, by which a [`DeviceChooser`](crate::device::DeviceChooser) gives it a device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Workload {
    one_thread_ns: f64,
    gpu_ns: f64,
}

impl Workload {
    /// Work with no known end, such as a camera's frames. It gets a GPU if there is one.
    pub const OPEN_ENDED: Self = Self { one_thread_ns: f64::INFINITY, gpu_ns: 0.0 };

    /// An operation on `count` voxels that are in ordinary memory.
    pub fn voxels(count: f64, effort: Effort) -> Self {
        Self { one_thread_ns: count * effort.cpu_ns(), gpu_ns: count * GPU_NS_PER_VOXEL }
    }

    /// Tracking, with the pixels of all ROIs and of all frames of a recording.
    pub fn frames(roi_pixels: f64, frame_pixels: f64, effort: Effort) -> Self {
        Self { one_thread_ns: roi_pixels * effort.cpu_ns(), gpu_ns: frame_pixels * GPU_NS_PER_PIXEL }
    }

    /// Negative if the CPU is faster.
    pub(in crate::device) fn saved_by_gpu_ns(self, cpu_threads: usize) -> f64 {
        self.one_thread_ns / cpu_threads as f64 - self.gpu_ns - GPU_NS_PER_JOB
    }
}
