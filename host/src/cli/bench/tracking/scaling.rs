//! Time and memory for ten times the beads, and ten times the frames.

use beadvox::tracking::{Frames, Localization};
use beadvox::{Device, Result};

use super::super::report::{Report, median_seconds};
use super::workload::{BEADS, Workload, stacked_rois};

pub fn run(device: &Device, workload: &Workload, report: &mut Report) -> Result<()> {
    let frames = (workload.count() / (10 * BEADS)).max(1);
    // Memory is what a call adds to its input: the results, and each stream's buffers.
    let measure = |beads: usize, frames: usize| -> Result<[f64; 2]> {
        let (mut tracker, rois, mut results) =
            (workload.tracker(device)?, stacked_rois(workload.size(), beads), Vec::new());
        let frames = Frames::new(
            &workload.pixels[..frames * beads * workload.roi_pixels()],
            workload.size(),
            beads * workload.size(),
        )?;
        let seconds = median_seconds(5, || tracker.track_frames(&frames, &rois, &mut results))?;
        let bytes = tracker.stream_memory_bytes().iter().sum::<u64>() as usize
            + results.capacity() * size_of::<Localization>();
        Ok([1e3 * seconds, bytes as f64 / 1e6])
    };
    let base = measure(BEADS, frames)?;
    for (grown, [time, memory]) in
        [("beads", measure(10 * BEADS, frames)?), ("frames", measure(BEADS, 10 * frames)?)]
    {
        report.add_beside(format!("tracking.scaling.10x_{grown}.time"), time, "ms", ("a tenth", base[0]));
        report.add_beside(format!("tracking.scaling.10x_{grown}.memory"), memory, "MB", ("a tenth", base[1]));
    }
    Ok(())
}
