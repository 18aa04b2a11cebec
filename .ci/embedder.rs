//! A program outside the repository that embeds beadvox, for `.ci/install`.

use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{Settings, Tracker};
use beadvox::{Device, DeviceChoice};

fn main() -> beadvox::Result<()> {
    let device = Device::open(DeviceChoice::Auto)?;
    let pixels: Vec<u8> =
        Scene::new(64, 64)?.with_bead(BeadShape::dark(2.0), [30.25, 33.5, 3.0]).render(150.0, 1);
    let bead = Tracker::new(&device, &Settings::new(64, 64))?.track_rois(&pixels)?[0];
    println!("{bead:?} on {device}");
    assert!(bead.status.is_ok() && (bead.x - 30.25).hypot(bead.y - 33.5) < 0.03);
    Ok(())
}
