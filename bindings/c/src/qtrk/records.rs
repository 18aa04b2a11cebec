//! The records that cross the interface. None has padding.

use beadvox::tracking::Sampling;

/// As qtrk rounds it. At some widths, such as 226, the true value gives one angle fewer.
#[allow(clippy::approx_constant)]
const QTRK_PI: f32 = 3.141_593;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Job {
    pub frame: u32,
    pub time_stamp: u32,
    pub bead: i32,
    pub initial_position: [f32; 3],
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct JobResult {
    pub job: Job,
    /// x and y in the ROI's pixels, and z in planes.
    pub position: [f32; 3],
    pub centre_of_mass: [f32; 2],
    pub error: u32,
    pub mean: f32,
}

impl JobResult {
    /// For a job that could not be tracked.
    pub fn unknown(job: Job) -> Self {
        Self { job, position: [f32::NAN; 3], centre_of_mass: [f32::NAN; 2], error: 1, mean: f32::NAN }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct RoiPosition {
    pub left: i32,
    pub top: i32,
}

/// Packed rows of floats.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FloatImage {
    pub pixels: *mut f32,
    pub width: i32,
    pub height: i32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Point2 {
    pub x: f32,
    pub y: f32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Point3 {
    pub x: f32,
    pub y: f32,
    pub z: f32,
}

/// Where one stage samples the ROI.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Coverage {
    pub min_radius_px: f32,
    pub radial: f32,
    pub angular: f32,
    pub roi: f32,
}

impl Coverage {
    const DEFAULT: Self = Self { min_radius_px: 1.0, radial: 3.0, angular: 0.7, roi: 1.0 };

    pub fn sampling(self) -> Sampling {
        let mut sampling = Sampling::default();
        sampling.min_radius_px = self.min_radius_px;
        sampling.radial_coverage = self.radial;
        sampling.angular_coverage = self.angular;
        sampling.roi_coverage = self.roi;
        sampling
    }

    /// In `f32`, and cut to whole numbers, as qtrk works them out.
    fn grid(self, roi_width: i32) -> Grid {
        let radius_px = (roi_width / 2) as f32 * self.roi;
        Grid {
            rings: ((radius_px - self.min_radius_px) * self.radial) as i32,
            angles: (2.0 * QTRK_PI * radius_px * self.angular) as i32,
            radius_px,
        }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Config {
    pub width: i32,
    pub height: i32,
    /// Negative for one on each core.
    pub threads: i32,
    /// A GPU's index, or negative for any.
    pub cuda_device: i32,
    pub com_background: f32,
    pub z_coverage: Coverage,
    pub qi_iterations: i32,
    pub qi_coverage: Coverage,
    pub qi_angle_growth: f32,
    pub xcor_length_px: i32,
    pub xcor_width_px: i32,
    pub xcor_iterations: i32,
    pub gaussian_iterations: i32,
    pub gaussian_sigma_px: f32,
    pub downsample: i32,
}

impl Config {
    pub const DEFAULT: Self = Self {
        width: 150,
        height: 150,
        threads: -1,
        cuda_device: -2,
        com_background: 0.0,
        z_coverage: Coverage::DEFAULT,
        qi_iterations: 4,
        qi_coverage: Coverage::DEFAULT,
        qi_angle_growth: 1.0,
        xcor_length_px: 128,
        xcor_width_px: 32,
        xcor_iterations: 2,
        gaussian_iterations: 6,
        gaussian_sigma_px: 4.0,
        downsample: 0,
    };

    pub fn computed(self) -> ComputedConfig {
        let qi = self.qi_coverage.grid(self.width);
        // The nearest power of two, and the lower on a tie.
        let lower = 1 << qi.rings.max(1).ilog2();
        let rings = if qi.rings.max(1) - lower <= lower / 2 { lower } else { i32::saturating_mul(lower, 2) };
        let qi = Grid { rings, angles: qi.angles / 4, ..qi };
        ComputedConfig { config: self, z: self.z_coverage.grid(self.width), qi }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Grid {
    pub rings: i32,
    /// In the whole circle for z, and in a quadrant for QI.
    pub angles: i32,
    pub radius_px: f32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct ComputedConfig {
    pub config: Config,
    pub z: Grid,
    pub qi: Grid,
}

/// .NET pads its copy to 44 bytes, and C programs do not.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct ManagerConfig {
    pub beads: i32,
    pub info_columns: i32,
    pub scales: [f32; 3],
    pub offsets: [f32; 3],
    pub frames_between_writes: i32,
    /// 0 for all.
    pub frames_in_memory: u32,
    pub is_binary: u8,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct FrameCounters {
    pub first_in_memory: i32,
    pub complete: i32,
    pub saved: i32,
    pub with_info: i32,
    pub results: i32,
    pub lost: i32,
    pub file_errors: i32,
}

const _: () = {
    assert!(size_of::<Job>() == 24 && size_of::<JobResult>() == 52);
    assert!(size_of::<Config>() == 84 && size_of::<ComputedConfig>() == 108);
    assert!(size_of::<ManagerConfig>() == 41 && size_of::<FrameCounters>() == 28);
};
