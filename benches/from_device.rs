//! `cargo bench --bench from_device`: the job of `bindings/python/benches/from_cupy.py`, to compare the two rates.

use std::time::Instant;

use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{DeviceFrames, Frames, Roi, Settings, Tracker, ZTableBuilder};
use beadvox::{Device, DeviceChoice, Result};

const SIDE: usize = 100;
const DISTINCT: usize = 100;
const ROIS: usize = 200_000;

fn draw(offset_px: f64, z: f64, seed: usize) -> Result<Vec<u8>> {
    let position = [49.0 + offset_px, 50.0 - offset_px, z];
    Ok(Scene::new(SIDE, SIDE)?.with_bead(BeadShape::dark(2.0), position).render(150.0, seed as u64))
}

fn main() -> Result<()> {
    let device = Device::open(DeviceChoice::Auto)?;
    if !device.is_gpu() {
        println!("from_device needs a GPU.");
        return Ok(());
    }
    let settings = Settings::new(SIDE, SIDE);
    let whole_frame = [Roi::new(0, 0)];
    let mut builder = ZTableBuilder::new(&device, &settings)?.without_images();
    let mut rois = Vec::new();
    for step in 0..DISTINCT {
        let z = 2.0 + 0.04 * step as f64;
        builder.add(&Frames::new(&draw(0.3, z, step)?, SIDE, SIDE)?, &whole_frame, z)?;
        rois.push(draw(0.01 * step as f64, 2.5 + 0.03 * step as f64, 1000 + step)?);
    }
    let mut tracker = Tracker::new(&device, &settings)?;
    tracker.set_z_table(Some(&builder.finish()?))?;

    let mut rows = Vec::new();
    for name in ["all ok", "one in 100 lost"] {
        let pixels = rois.concat().repeat(ROIS / DISTINCT);
        let on_gpu = DeviceFrames::upload(&device, &Frames::new(&pixels, SIDE, SIDE)?)?;
        let mut seconds = [0.0; 21];
        for elapsed in &mut seconds {
            let start = Instant::now();
            tracker.track_frames(&on_gpu.frames(), &whole_frame, &mut rows)?;
            *elapsed = start.elapsed().as_secs_f64();
        }
        seconds.sort_by(f64::total_cmp);
        println!("{name}: {:.0} ROIs/s from Rust on {device}", ROIS as f64 / seconds[seconds.len() / 2]);
        rois[50].fill(150);
    }
    Ok(())
}
