//! Whether a job is long enough to repay the start of a GPU.
//!
//! The estimates follow from sizes, and not from a clock, so a command picks the same device every time. Their costs
//! are rough: a wrong choice near the limit loses less than the GPU's start.

use std::path::PathBuf;

use beadvox::io::VolumeFile;
use beadvox::tracking::Preset;
use clap::ArgMatches;

use crate::setup::Setup;

/// Loading the driver, making a context and loading kernels from the driver's cache.
const GPU_START_NS: f64 = 0.5e9;
/// A voxel's way from ordinary memory to the GPU and back.
const GPU_NS_PER_VOXEL: f64 = 1.0;
/// A pixel's way to the GPU.
const GPU_NS_PER_PIXEL: f64 = 0.05;
/// A launch and its result, which following the beads waits for in every frame.
const GPU_NS_PER_FOLLOWED_FRAME: f64 = 50e3;

// What one thread of the CPU takes.
const NS_PER_TRACKED_PIXEL: f64 = 5.0;
const NS_PER_TRACKED_PIXEL_OF_QTRK: f64 = 22.0;
const NS_PER_BLURRED_OR_MOVED_VOXEL: f64 = 8.0;
const NS_PER_FILTERED_VOXEL: f64 = 20.0;
const NS_PER_MEDIAN_VOXEL: f64 = 100.0;
const NS_PER_DENOISED_VOXEL: f64 = 250.0;
/// Projecting and aligning turn each voxel many times. This stands for a hundred.
const NS_PER_OFTEN_MOVED_VOXEL: f64 = 100.0 * NS_PER_BLURRED_OR_MOVED_VOXEL;

/// `track` gets `false` here, and decides for itself once it knows its ROIs.
pub fn command_repays_a_gpu(arguments: &ArgMatches, threads: usize) -> bool {
    let Some((name, options)) = arguments.subcommand() else { return false };
    let (cpu_ns_per_voxel, options) = match (name, options.subcommand()) {
        // These are about the device.
        ("bench" | "demo" | "devices", _) => return true,
        // One pass over memory is done before the voxels would have reached the GPU.
        ("volume", Some(("convert" | "crop" | "math" | "normalize" | "pad" | "slices" | "stats", _))) => {
            return false;
        }
        ("volume", Some(("gaussian" | "transform", options))) => (NS_PER_BLURRED_OR_MOVED_VOXEL, options),
        ("volume", Some(("median", options))) => (NS_PER_MEDIAN_VOXEL, options),
        ("volume", Some(("align" | "project", options))) => (NS_PER_OFTEN_MOVED_VOXEL, options),
        ("volume", Some(("denoise", options))) => (NS_PER_DENOISED_VOXEL, options),
        ("volume", Some((_, options))) => (NS_PER_FILTERED_VOXEL, options),
        ("lut", Some(("build", options))) => (NS_PER_TRACKED_PIXEL, options),
        _ => return false,
    };
    let saved_ns_per_voxel = cpu_ns_per_voxel / threads as f64 - GPU_NS_PER_VOXEL;
    saved_ns_per_voxel > 0.0 && input_voxels(options) * saved_ns_per_voxel > GPU_START_NS
}

/// Zero for an input that does not open, which the command will report, and for a pipe, which can be read only once.
fn input_voxels(options: &ArgMatches) -> f64 {
    let named = |id| options.try_get_one::<PathBuf>(id).ok().flatten();
    let input = ["path", "input", "moving", "first"].into_iter().find_map(named);
    let Some(path) = input.filter(|path| path.is_file() || path.is_dir()) else { return 0.0 };
    let is_compressed =
        path.extension().is_some_and(|end| end.eq_ignore_ascii_case("gz") || end.eq_ignore_ascii_case("bz2"));
    match is_compressed {
        // Opening it would expand all of it, so count a voxel for each byte.
        true => path.metadata().map_or(0.0, |file| file.len() as f64),
        false => VolumeFile::open(path)
            .map_or(0.0, |file| file.shape().iter().map(|&length| length as f64).product()),
    }
}

pub fn tracking_repays_a_gpu(setup: &Setup, threads: usize) -> bool {
    let [width, height] = setup.roi_size();
    let beads = setup.listed_rois().len();
    let roi_pixels = (beads * width * height) as f64;
    let is_qtrk = setup.settings.tracker.preset() == Preset::Qtrk;
    let one_thread_ns =
        roi_pixels * if is_qtrk { NS_PER_TRACKED_PIXEL_OF_QTRK } else { NS_PER_TRACKED_PIXEL };

    let layout = setup.recording.layout();
    let upload_ns = GPU_NS_PER_PIXEL * (layout.width() * layout.height()) as f64;
    let saved_ns_per_frame = match setup.settings.follow {
        true => one_thread_ns / threads.min(beads) as f64 - upload_ns - GPU_NS_PER_FOLLOWED_FRAME,
        false => one_thread_ns / threads as f64 - upload_ns,
    };
    saved_ns_per_frame * setup.frame_count() as f64 > GPU_START_NS
}
