//! Live tracking over a ring of pinned frames: acquire a slot, fill it, submit it, collect the results.
//!
//! Run it with `cargo run --release --example live_camera`.

use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{
    BeadFinder, BeadSet, FrameLayout, Frames, Localization, Pipeline, PixelFormat, Settings, Tracker,
};
use beadvox::{Device, DeviceChoice, Result};

const WIDTH: usize = 320;
const HEIGHT: usize = 128;
const FRAMES: u32 = 200;
const SLOTS: usize = 4;

/// Three beads, which drift farther than their ROIs reach.
fn truth(frame: u32) -> [[f64; 3]; 3] {
    [[50.0, 40.0], [130.0, 60.0], [210.0, 80.0]].map(|[x, y]| [x + 0.3 * f64::from(frame), y, 3.0])
}

/// Stands in for the camera's driver.
fn expose(frame: u32, pixels: &mut [u8]) -> Result<()> {
    let add_bead = |scene: Scene, position| scene.with_bead(BeadShape::dark(2.0), position);
    let scene = truth(frame).into_iter().fold(Scene::new(WIDTH, HEIGHT)?, add_bead);
    pixels.copy_from_slice(&scene.render(150.0, frame.into()));
    Ok(())
}

fn main() -> Result<()> {
    let (device, settings) = (Device::open(DeviceChoice::Auto)?, Settings::new(64, 64));
    let mut first_frame = vec![0; WIDTH * HEIGHT];
    expose(0, &mut first_frame)?;
    let mut beads = BeadSet::new(&settings);
    for found in BeadFinder::new(&settings).find(&Frames::new(&first_frame, WIDTH, HEIGHT)?, 0)? {
        beads.add(found.roi)?;
    }

    // `Pipeline::with_buffers` takes a camera's own ring instead.
    let layout = FrameLayout::new(PixelFormat::U8, WIDTH, HEIGHT)?;
    let mut pipeline = Pipeline::new(Tracker::new(&device, &settings)?, layout, 1, SLOTS)?;
    let mut trace = Vec::new();
    for frame in 0..FRAMES {
        while pipeline.is_ready() || pipeline.is_full() {
            collect(&mut pipeline, &mut beads, &mut trace)?;
        }
        let mut slot = pipeline.acquire()?;
        expose(frame, slot.pixels_mut()?)?;
        slot.submit(1, beads.rois(), frame)?;
    }
    while pipeline.in_flight() > 0 {
        collect(&mut pipeline, &mut beads, &mut trace)?;
    }

    let error_px = |(frame, row): &(u32, Localization)| (row.x - truth(*frame)[row.bead as usize][0]).abs();
    let worst_px = trace.iter().map(error_px).fold(0.0, f64::max);
    println!("{} rows on {device}; the worst x is off by {worst_px:.4} px", trace.len());
    assert!(
        trace.len() == 3 * FRAMES as usize
            && trace.iter().all(|(_, row)| row.status.is_ok())
            && worst_px < 0.05
    );
    Ok(())
}

/// Waits for the oldest frame, moves the ROIs after its beads, and keeps its rows.
fn collect(
    pipeline: &mut Pipeline<u32>,
    beads: &mut BeadSet,
    trace: &mut Vec<(u32, Localization)>,
) -> Result<()> {
    if let Some(done) = pipeline.collect() {
        let mut rows = done.localizations?.to_vec();
        beads.follow(&mut rows);
        trace.extend(rows.into_iter().map(|row| (done.tag, row)));
    }
    Ok(())
}
