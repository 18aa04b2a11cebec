//! A whole live experiment with a simulated microscope: find the beads, sweep the focus for their Z tables, track
//! them against reference beads while the sample drifts, lose one, and write the trace.
//!
//! Run it with `cargo run --release --example live_camera -- trace.csv`.

use std::time::Duration;

use beadvox::run::{Acquisition, AcquisitionSettings, Finding, find_beads};
use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{FrameLayout, Frames, PixelFormat, Roi, Settings, Tracker, ZTableBuilder};
use beadvox::{Device, DeviceChoice, Result};

const WIDTH: usize = 400;
const HEIGHT: usize = 96;
const FRAMES: u64 = 200;
const FRAME_INTERVAL_S: f64 = 0.01;
/// From left to right: three beads that are stuck to the glass, and two on tethers.
const REFERENCES: [u32; 3] = [0, 1, 2];
const STRETCHED_BEAD: u32 = 3;
const BREAKING_BEAD: u32 = 4;
const BREAK_FRAME: u64 = 120;

/// How far the magnets have pulled the tethered beads up.
fn extension_um(frame: u64) -> f64 {
    0.002 * frame as f64
}

/// Stands in for the microscope and the camera's driver. The sample drifts farther than the ROIs reach.
fn expose(frame: u64, focus_um: f64, pixels: &mut [u8]) -> Result<()> {
    let [drift_x, drift_z] = [0.2 * frame as f64, -0.001 * frame as f64];
    let mut scene = Scene::new(WIDTH, HEIGHT)?;
    for bead in (0..5).filter(|&bead| bead != BREAKING_BEAD || frame < BREAK_FRAME) {
        let height_um = if bead < STRETCHED_BEAD { 0.0 } else { extension_um(frame) };
        let position = [40.0 + 70.0 * f64::from(bead) + drift_x, 48.0, focus_um + height_um + drift_z];
        scene = scene.with_bead(BeadShape::dark(2.0), position);
    }
    pixels.copy_from_slice(&scene.render(150.0, frame + focus_um.to_bits()));
    Ok(())
}

fn main() -> Result<()> {
    let trace_path =
        std::env::args_os().nth(1).map_or(std::env::temp_dir().join("live_camera.csv"), Into::into);
    let device = Device::open(DeviceChoice::Auto)?;
    let settings = Settings::new(64, 64);
    let layout = FrameLayout::new(PixelFormat::U8, WIDTH, HEIGHT)?;
    let warn = |warning| eprintln!("warning: {warning}");

    // 1. Find the beads, and number them from the left.
    let mut pixels = vec![0; WIDTH * HEIGHT];
    expose(0, 3.0, &mut pixels)?;
    let mut found =
        find_beads(&settings, &[], &Frames::from_bytes(layout, &pixels)?, Finding::default(), warn)?;
    found.sort_by(|a, b| a.x.total_cmp(&b.x));
    let rois: Vec<Roi> = found.iter().zip(0..).map(|(bead, number)| bead.roi.with_bead(number)).collect();

    // 2. Sweep the focus for their Z tables.
    let mut builder = ZTableBuilder::new(&device, &settings)?;
    for focus_um in (0..40).map(|step| 2.0 + 0.05 * f64::from(step)) {
        expose(0, focus_um, &mut pixels)?;
        builder.add(&Frames::from_bytes(layout, &pixels)?, &rois, focus_um)?;
    }
    builder.check()?;
    let mut tracker = device.or_on_cpu(warn, |device| Tracker::new(device, &settings))?;
    tracker.set_z_table(Some(&builder.finish()?.with_unit("um")))?;

    // 3. Track. The camera's thread only submits, and another looks at the rows.
    let mut run = AcquisitionSettings::default();
    run.follow = true;
    run.references = REFERENCES.into();
    run.frame_columns = vec!["time_s".into()];
    run.trace = Some(trace_path.clone());
    let acquisition = Acquisition::new(tracker, layout, &rois, &run)?;
    let (summary, worst_error_um) = std::thread::scope(|scope| {
        let watcher = scope.spawn(|| watch(&acquisition));
        let filmed = (0..FRAMES).try_for_each(|frame| {
            expose(frame, 3.0, &mut pixels)?;
            let time_s = FRAME_INTERVAL_S * frame as f64;
            acquisition.submit_with(&Frames::from_bytes(layout, &pixels)?, Some(frame), &[time_s])
        });
        let summary = acquisition.finish();
        (filmed.and(summary), watcher.join().expect("the watcher does not panic"))
    });
    acquisition.take_warnings().into_iter().for_each(warn);

    println!("Tracked on {} into {}.", summary?.device, trace_path.display());
    let worst_error_um = worst_error_um?;
    println!("The extension is off by at most {:.1} nm.", 1000.0 * worst_error_um);
    assert!(worst_error_um < 0.03);
    Ok(())
}

/// Takes the rows as they come, and returns the largest error of the stretched bead's extension.
fn watch(acquisition: &Acquisition) -> Result<f64> {
    let mut worst_error_um = 0.0;
    let mut has_broken = false;
    while let Some(tracked) = acquisition.collect(Duration::MAX)? {
        for frame in tracked.frames() {
            // `remove_bead` would drop it, and with `refind_every_frames` it would be searched for.
            if let Some(row) =
                frame.of_bead(BREAKING_BEAD).filter(|row| !has_broken && !row.status.is_found())
            {
                println!("Bead {} is {} in frame {}: {}.", row.bead, row.status, frame.number, row.reasons);
                has_broken = true;
            }
            let stretched = frame.of_bead(STRETCHED_BEAD).filter(|row| row.status.is_ok());
            let z_um = stretched.map_or(f64::NAN, |row| frame.corrected(row)[2]);
            let error_um = (z_um - 3.0 - extension_um(frame.number)).abs();
            worst_error_um = std::cmp::max_by(worst_error_um, error_um, f64::total_cmp);
        }
    }
    Ok(worst_error_um)
}
