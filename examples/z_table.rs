//! Builds a Z table while the stage steps, stores it, and tracks with it.
//!
//! Run it with `cargo run --release --example z_table`.

use beadvox::io::ZTableFile;
use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{Frames, Roi, Settings, Tracker, ZTableBuilder};
use beadvox::{Device, DeviceChoice, Result};

const WIDTH: usize = 160;
const HEIGHT: usize = 80;
/// A bead's travel per travel of the stage, for oil immersion into water.
const FOCAL_SHIFT: f64 = 0.88;

/// Stands in for the camera: two unlike beads, at these distances from the focus.
fn expose(z_nm: [f64; 2], seed: u64) -> Result<Vec<u16>> {
    let scene = Scene::new(WIDTH, HEIGHT)?
        .with_bead(BeadShape::dark(2.0), [40.3, 39.1, z_nm[0] / 1000.0])
        .with_bead(BeadShape::dark(1.7), [118.6, 41.7, z_nm[1] / 1000.0]);
    Ok(scene.render(2000.0, seed))
}

fn main() -> Result<()> {
    let (device, settings) = (Device::open(DeviceChoice::Auto)?, Settings::new(64, 64));
    let rois = [Roi::centred_on(40.0, 40.0, &settings), Roi::centred_on(120.0, 40.0, &settings)];

    let mut builder = ZTableBuilder::new(&device, &settings)?;
    for step in 0..40u32 {
        // Use the position that the stage reports, not the one that was asked for.
        let stage_nm = 2200.0 + 60.0 * f64::from(step) + 10.0 * f64::from(step).sin();
        for repeat in 0..4 {
            let pixels = expose([FOCAL_SHIFT * stage_nm; 2], (4 * step + repeat).into())?;
            builder.add(&Frames::new(&pixels, WIDTH, HEIGHT)?, &rois, stage_nm)?;
        }
    }
    let table = builder.finish()?.with_unit("nm").with_focal_shift(FOCAL_SHIFT)?;
    for bead in 0..table.beads() {
        println!("bead {bead}: {:.0?}", table.report(bead)?);
    }

    let path = std::env::temp_dir().join(format!("beadvox-example-{}.zlut", std::process::id()));
    ZTableFile::new(table).write(&path)?;
    let stored = ZTableFile::read(&path)?;
    std::fs::remove_file(path)?;

    let mut tracker = Tracker::new(&device, &settings)?;
    tracker.set_z_table(Some(&stored.table))?;
    let (true_nm, mut rows) = ([2500.0, 3333.0], Vec::new());
    tracker.track_frames(&Frames::new(&expose(true_nm, 1000)?, WIDTH, HEIGHT)?, &rois, &mut rows)?;
    for (row, true_nm) in rows.iter().zip(true_nm) {
        println!("bead {} on {device}: z = {:.1} nm, truly {true_nm} nm ({})", row.bead, row.z, row.status);
        assert!(row.status.is_ok() && (row.z - true_nm).abs() < 20.0);
    }
    Ok(())
}
