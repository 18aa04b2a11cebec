//! A whole camera: finding its beads, building their table, and tracking live frames from ordinary memory.

use std::time::{Duration, Instant};

use beadvox::run::{Acquisition, AcquisitionSettings};
use beadvox::tracking::simulation::Scene;
use beadvox::tracking::{BeadFinder, Frames, Pipeline, Roi, Settings, Tracker, ZTableBuilder};
use beadvox::{Device, Result};

use super::super::report::{Report, median_seconds};
use super::workload::{Beads, PLANES};

const ROI_PX: usize = 100;
/// Each bead has a square of this side.
const PITCH_PX: usize = 160;
/// So many squares are drawn, and then repeated.
const KINDS: usize = 7;
const RUNS: usize = 3;

/// A square frame with this many beads a side.
fn draw(beads_per_side: usize, plane: f64) -> Result<Vec<u8>> {
    let square = |kind: usize| {
        let middle = PITCH_PX as f64 / 2.0 + 0.13 * kind as f64;
        let (shape, z) = Beads::Lab.at(ROI_PX, kind, plane);
        let scene = Scene::new(PITCH_PX, PITCH_PX)?.with_bead(shape, [middle, middle, z]);
        Ok(scene.render::<u8>(110.0, (KINDS as f64 * plane) as u64 + kind as u64))
    };
    let squares = (0..KINDS).map(square).collect::<Result<Vec<_>>>()?;
    let mut pixels = vec![0; (beads_per_side * PITCH_PX).pow(2)];
    for (index, piece) in pixels.chunks_mut(PITCH_PX).enumerate() {
        let (y, column) = (index / beads_per_side, index % beads_per_side);
        let square = &squares[(y / PITCH_PX * beads_per_side + column) % KINDS];
        piece.copy_from_slice(&square[y % PITCH_PX * PITCH_PX..][..PITCH_PX]);
    }
    Ok(pixels)
}

pub fn run(device: &Device, quick: bool, report: &mut Report) -> Result<()> {
    let beads_per_side = match (device.is_gpu(), quick) {
        (true, false) => 32,
        (true, true) | (false, false) => 8,
        (false, true) => 3,
    };
    let (side, settings) = (beads_per_side * PITCH_PX, Settings::new(ROI_PX, ROI_PX));
    let name = |figure: &str| format!("tracking.camera.{side}.{figure}");
    let pixels = draw(beads_per_side, PLANES as f64 / 2.0)?;
    let frame = Frames::new(&pixels, side, side)?;

    let (finder, mut found) = (BeadFinder::new(&settings).with_threads_of(device), Vec::new());
    report.add(
        name("finding"),
        median_seconds(RUNS, || finder.find(&frame, 0).map(|beads| found = beads))?,
        "s",
    );
    report.add_beside(
        name("found"),
        found.len() as f64,
        "beads",
        ("those drawn", beads_per_side.pow(2) as f64),
    );
    let rois: Vec<_> = found.iter().zip(0..).map(|(bead, number)| bead.roi.with_bead(number)).collect();

    let (mut builder, mut building) = (ZTableBuilder::new(device, &settings)?, Duration::ZERO);
    for plane in 0..PLANES {
        let pixels = draw(beads_per_side, plane as f64)?;
        let started = Instant::now();
        builder.add(&Frames::new(&pixels, side, side)?, &rois, plane as f64)?;
        building += started.elapsed();
    }
    let (mut tracker, started) = (Tracker::new(device, &settings)?, Instant::now());
    let table = builder.finish()?;
    let finished = Instant::now();
    tracker.set_z_table(Some(&table))?;
    report.add(name("table"), (building + started.elapsed()).as_secs_f64(), "s");
    report.add(name("table.adding"), building.as_secs_f64(), "s");
    report.add(name("table.setting"), finished.elapsed().as_secs_f64(), "s");

    let (count, mut rows) = (if device.is_gpu() { 200 } else { 10 }, Vec::new());
    let blocking = count as f64
        / median_seconds(RUNS, || {
            (0..count).try_for_each(|_| tracker.track_frames(&frame, &rois, &mut rows))
        })?;
    let baseline = ("the blocking call", blocking);
    let mut pipeline = Pipeline::new(tracker, frame.layout(), 1, 4)?;
    let seconds = median_seconds(RUNS, || through_pipeline(&mut pipeline, &frame, &rois, count))?;
    report.add_beside(name("pipeline"), count as f64 / seconds, "frames/s", baseline);

    let following = AcquisitionSettings { follow: true, ..Default::default() };
    let acquisition = Acquisition::new(pipeline.into_tracker(), frame.layout(), &rois, &following)?;
    let seconds = median_seconds(RUNS, || through_acquisition(&acquisition, &frame, count))?;
    report.add_beside(name("following"), count as f64 / seconds, "frames/s", baseline);
    acquisition.finish().map(drop)
}

fn through_pipeline(pipeline: &mut Pipeline<()>, frame: &Frames, rois: &[Roi], count: usize) -> Result<()> {
    let collect =
        |pipeline: &mut Pipeline<()>| pipeline.collect().map_or(Ok(()), |done| done.localizations.map(drop));
    for _ in 0..count {
        if pipeline.is_full() {
            collect(pipeline)?;
        }
        pipeline.submit_frames(frame, rois, ())?;
    }
    (0..pipeline.in_flight()).try_for_each(|_| collect(pipeline))
}

fn through_acquisition(acquisition: &Acquisition, frame: &Frames, count: usize) -> Result<()> {
    const PATIENCE: Duration = Duration::from_secs(60);
    for _ in 0..count {
        acquisition.wait_for_room(1, PATIENCE)?;
        acquisition.submit(frame)?;
        acquisition.collect(Duration::ZERO)?;
    }
    acquisition.catch_up(PATIENCE).map(drop)
}
