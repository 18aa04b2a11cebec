//! The CPU backend beside a scalar version of qtrk.

use std::hint::black_box;

use beadvox::tracking::{BeadSet, Frames, Tracker};
use beadvox::{Device, Result};

use super::super::report::{Report, median_seconds, sorted_seconds};
use super::scalar::ScalarTracker;
use super::workload::{BEADS, PLANES, Workload, report_latency, stacked_rois};

const RUNS: usize = 5;
const UNIT: &str = "ROIs/s";

pub fn run(device: &Device, workload: &Workload, quick: bool, report: &mut Report) -> Result<()> {
    let (size, one_thread) = (workload.size(), device.clone().with_threads(1)?);
    let rate = |mut tracker: Tracker, rois: usize| -> Result<f64> {
        let pixels = &workload.pixels[..rois * workload.roi_pixels()];
        Ok(rois as f64 / median_seconds(RUNS, || tracker.track_rois(pixels).map(drop))?)
    };
    let scalar_rois = if quick { BEADS } else { 4 * BEADS };
    let mut qtrk = Tracker::new(&one_thread, &workload.qtrk_settings())?;
    let (first_roi, mut scalar) = (&workload.pixels[..workload.roi_pixels()], ScalarTracker::new(size));
    report.add(
        format!("tracking.cpu.scalar.difference.{size}"),
        (qtrk.track_rois(first_roi)?[0].x - f64::from(scalar.track(first_roi, &[])[0])).abs(),
        "px",
    );
    let baseline = ("scalar", scalar_rate(workload, &mut scalar, scalar_rois, 0)?);
    report.add_beside(format!("tracking.cpu.qtrk.{size}"), rate(qtrk, 2 * scalar_rois)?, UNIT, baseline);

    let baseline = ("scalar with z", scalar_rate(workload, &mut scalar, scalar_rois, PLANES)?);
    let alone = rate(workload.tracker(&one_thread)?, workload.count())?;
    report.add_beside(format!("tracking.cpu.one_thread.{size}"), alone, UNIT, baseline);
    report.add_beside(
        format!("tracking.cpu.following.{size}"),
        following_rate(&one_thread, workload)?,
        UNIT,
        baseline,
    );
    let together = rate(workload.tracker(device)?, workload.count())?;
    report.add_beside(format!("tracking.cpu.all_threads.{size}"), together, UNIT, ("one thread", alone));

    if size == 64 {
        let (mut tracker, rois, mut results) = (workload.tracker(device)?, stacked_rois(size, 4), Vec::new());
        let mut frames = workload.pixels.chunks(BEADS * workload.roi_pixels()).cycle();
        let seconds = sorted_seconds(if quick { 2000 } else { 20_000 }, || {
            let frame = Frames::new(frames.next().unwrap_or_default(), size, BEADS * size)?;
            tracker.track_frames(&frame, &rois, &mut results)
        })?;
        report_latency(report, "tracking.cpu.latency.4_beads", &seconds);
    }
    Ok(())
}

/// The image fit on one thread, and the radial table alone.
pub fn run_images(
    device: &Device,
    with_images: &Workload,
    radial: &Workload,
    report: &mut Report,
) -> Result<()> {
    let (one_thread, size) = (device.clone().with_threads(1)?, radial.size());
    let scalar = scalar_rate(radial, &mut ScalarTracker::new(size), BEADS, PLANES)?;
    for (workload, figure) in [(with_images, "one_thread"), (radial, "radial_one_thread")] {
        let mut tracker = workload.tracker(&one_thread)?;
        let seconds = median_seconds(RUNS, || tracker.track_rois(&workload.pixels).map(drop))?;
        let name = format!("tracking.cpu.{}{figure}.{size}", with_images.name());
        report.add_beside(name, workload.count() as f64 / seconds, UNIT, ("scalar with z", scalar));
    }
    Ok(())
}

/// The tables' values do not affect the time, so they are arbitrary.
fn scalar_rate(workload: &Workload, scalar: &mut ScalarTracker, rois: usize, planes: usize) -> Result<f64> {
    let tables: Vec<Vec<f32>> = (0..BEADS)
        .map(|bead| (0..planes * scalar.z_rings).map(|i| ((i + bead) as f32).sin()).collect())
        .collect();
    let seconds = median_seconds(RUNS, || {
        for (roi, table) in
            workload.pixels.chunks(workload.roi_pixels()).take(rois).zip(tables.iter().cycle())
        {
            black_box(scalar.track(roi, table));
        }
        Ok(())
    })?;
    Ok(rois as f64 / seconds)
}

/// Frame by frame, with the ROIs moved after each.
fn following_rate(device: &Device, workload: &Workload) -> Result<f64> {
    let (mut tracker, mut results) = (workload.tracker(device)?, Vec::new());
    let mut beads = BeadSet::new(tracker.settings());
    workload.rois().into_iter().try_for_each(|roi| beads.add(roi).map(drop))?;
    let seconds = median_seconds(RUNS, || {
        workload.pixels.chunks(BEADS * workload.roi_pixels()).try_for_each(|frame| {
            tracker
                .track_frames(&workload.frames(frame)?, beads.rois(), &mut results)
                .map(|()| beads.follow(&mut results))
        })
    })?;
    Ok(workload.count() as f64 / seconds)
}
