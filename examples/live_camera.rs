//! A whole live experiment with a simulated microscope: find the beads, sweep the focus for their Z tables, track
//! them against reference beads while the sample drifts, lose one, and write the trace.
//!
//! Run it with `cargo run --release --example live_camera -- trace.csv`.

use beadvox::io::{TraceSettings, TraceWriter};
use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{
    BeadFinder, BeadSet, Drift, FrameLayout, Frames, Localization, Pipeline, PixelFormat, Settings, Tracker,
    ZTableBuilder,
};
use beadvox::{Device, DeviceChoice, Result};

const WIDTH: usize = 400;
const HEIGHT: usize = 96;
const FRAMES: u64 = 200;
const SLOTS: usize = 4;
/// From left to right: three beads that are stuck to the glass, and two on tethers.
const REFERENCES: [u32; 3] = [0, 1, 2];
const STRETCHED_BEAD: usize = 3;
const BREAKING_BEAD: usize = 4;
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
        let position = [40.0 + 70.0 * bead as f64 + drift_x, 48.0, focus_um + height_um + drift_z];
        scene = scene.with_bead(BeadShape::dark(2.0), position);
    }
    pixels.copy_from_slice(&scene.render(150.0, frame + focus_um.to_bits()));
    Ok(())
}

fn main() -> Result<()> {
    let trace_path =
        std::env::args_os().nth(1).map_or(std::env::temp_dir().join("live_camera.csv"), Into::into);
    let (device, settings) = (Device::open(DeviceChoice::Auto)?, Settings::new(64, 64));

    // 1. Find the beads.
    let mut pixels = vec![0; WIDTH * HEIGHT];
    expose(0, 3.0, &mut pixels)?;
    let mut found = BeadFinder::new(&settings).find(&Frames::new(&pixels, WIDTH, HEIGHT)?, 0)?;
    found.sort_by(|a, b| a.x.total_cmp(&b.x));
    let mut beads = BeadSet::new(&settings);
    for bead in found {
        beads.add(bead.roi)?;
    }

    // 2. Start the pipeline. `Pipeline::with_buffers` takes a camera's own ring instead.
    let layout = FrameLayout::new(PixelFormat::U8, WIDTH, HEIGHT)?;
    let mut pipeline = Pipeline::new(Tracker::new(&device, &settings)?, layout, 1, SLOTS)?;

    // 3. Sweep the focus. A pipeline takes new tables at any time, also for one bead alone.
    let mut builder = ZTableBuilder::new(&device, &settings)?;
    for focus_um in (0..40).map(|step| 2.0 + 0.05 * f64::from(step)) {
        expose(0, focus_um, &mut pixels)?;
        builder.add(&Frames::new(&pixels, WIDTH, HEIGHT)?, beads.rois(), focus_um)?;
    }
    builder.check()?;
    pipeline.set_z_table(Some(&builder.finish()?.with_unit("um")))?;

    // 4. Track.
    let mut trace_settings = TraceSettings::new(settings);
    trace_settings.references = REFERENCES.into();
    trace_settings.z_unit = Some("um".into());
    let trace = TraceWriter::create(&trace_path, &trace_settings)?;
    let mut experiment =
        Experiment { beads, drift: Drift::new(REFERENCES.len()), trace, worst_error_um: 0.0 };
    for frame in 0..FRAMES {
        while pipeline.is_ready() || pipeline.is_full() {
            experiment.take_frame(&mut pipeline)?;
        }
        let mut slot = pipeline.acquire()?;
        expose(frame, 3.0, slot.pixels_mut()?)?;
        slot.submit(1, experiment.beads.rois(), frame)?;
    }
    while pipeline.in_flight() > 0 {
        experiment.take_frame(&mut pipeline)?;
    }

    let Experiment { beads, trace, worst_error_um, .. } = experiment;
    trace.finish()?;
    println!("Tracked on {device} into {}.", trace_path.display());
    println!("The extension is off by at most {:.1} nm.", 1000.0 * worst_error_um);
    assert!(worst_error_um < 0.03 && beads.rois().len() == 4);
    Ok(())
}

struct Experiment {
    beads: BeadSet,
    drift: Drift,
    trace: TraceWriter,
    worst_error_um: f64,
}

impl Experiment {
    /// Waits for the oldest frame, moves the ROIs after its beads, and writes its rows.
    fn take_frame(&mut self, pipeline: &mut Pipeline<u64>) -> Result<()> {
        let Some(done) = pipeline.collect() else { return Ok(()) };
        let (frame, mut rows) = (done.tag, done.localizations?.to_vec());
        self.beads.follow(&mut rows);

        let trusted =
            |row: &Localization| if row.status.is_ok() { [row.x, row.y, row.z] } else { [f64::NAN; 3] };
        let drift = self.drift.update(&REFERENCES.map(|bead| trusted(&rows[bead as usize])))?;
        self.trace.push(frame, &rows, Some(drift));
        self.trace.flush()?;

        // To wait for a bead instead of dropping it, keep it and run a `LostBeadSearch` now and then.
        if let Some(row) = rows.get(BREAKING_BEAD).filter(|row| !row.status.is_found())
            && self.beads.remove(row.bead).is_some()
        {
            println!("Bead {} is {} in frame {frame}: {}.", row.bead, row.status, row.reasons);
        }
        let error_um = (trusted(&rows[STRETCHED_BEAD])[2] - drift[2] - 3.0 - extension_um(frame)).abs();
        self.worst_error_um = std::cmp::max_by(self.worst_error_um, error_um, f64::total_cmp);
        Ok(())
    }
}
