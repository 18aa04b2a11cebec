//! Changing a running pipeline, and what a live display reads.

use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{
    Calibration, FrameLayout, Frames, Pipeline, PixelFormat, Roi, Settings, Status, Tracker, ZTable,
    ZTableBuilder,
};
use beadvox::{Device, ErrorKind};

use crate::support::*;

on_devices!([cpu, emulated, cuda](tables_and_calibration_change_between_slots, a_beads_match_can_be_read));

const SIZE: usize = 32;

fn image(z: f64) -> Vec<f32> {
    Scene::new(SIZE, SIZE)
        .unwrap()
        .with_photons(1e5)
        .with_bead(BeadShape::dark(1.4), [15.3, 15.8, z])
        .render(1000.0, 1)
}

/// A table whose z is the bead's plus `offset`.
fn table(planes: u32, offset: f64) -> ZTable {
    let mut builder = ZTableBuilder::new(&Device::cpu(), &Settings::new(SIZE, SIZE)).unwrap();
    for z in (0..planes).map(|plane| 2.0 + 0.05 * f64::from(plane)) {
        builder.add(&Frames::new(&image(z), SIZE, SIZE).unwrap(), &[Roi::new(0, 0)], z + offset).unwrap();
    }
    builder.finish().unwrap()
}

fn tables_and_calibration_change_between_slots(device: &Device) {
    let tracker = Tracker::new(device, &Settings::new(SIZE, SIZE)).unwrap();
    let mut pipeline =
        Pipeline::new(tracker, FrameLayout::new(PixelFormat::F32, SIZE, SIZE).unwrap(), 1, 6).unwrap();
    let submit = |pipeline: &mut Pipeline<[f64; 2]>, pixels: &[f32], wanted_z: [f64; 2]| {
        let mut slot = pipeline.acquire().unwrap();
        slot.pixels_mut().unwrap().copy_from_slice(pixels);
        slot.submit(1, &[0, 3].map(|bead| Roi::new(0, 0).with_bead(bead)), wanted_z).unwrap();
    };
    let (pixels, none) = (image(2.5), f64::NAN);
    submit(&mut pipeline, &pixels, [none, none]);
    pipeline.set_z_table(Some(&table(20, 0.0))).unwrap();
    submit(&mut pipeline, &pixels, [2.5, none]);
    pipeline.set_bead_table(3, &table(37, 10.0), 0).unwrap();
    submit(&mut pipeline, &pixels, [2.5, 12.5]);
    pipeline.set_bead_table(0, &table(15, 20.0), 0).unwrap();
    submit(&mut pipeline, &pixels, [22.5, 12.5]);
    let error = pipeline.set_bead_table(0, &table(15, 0.0).with_unit("nm"), 0).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Mismatch);

    let stripes: Vec<f32> = (0..SIZE * SIZE).map(|index| if index % 8 < 4 { 2.0 } else { 1.0 }).collect();
    let striped: Vec<f32> = pixels.iter().zip(&stripes).map(|(value, gain)| value / gain).collect();
    let calibration = Calibration::new(SIZE, SIZE, None, Some(&stripes)).unwrap();
    pipeline.set_calibration(Some(&calibration)).unwrap();
    submit(&mut pipeline, &striped, [22.5, 12.5]);

    assert_eq!(pipeline.in_flight(), 5);
    while let Some(done) = pipeline.collect() {
        for (row, z) in done.localizations.unwrap().iter().zip(done.tag) {
            let is_right =
                if z.is_nan() { row.z.is_nan() } else { row.status.is_ok() && (row.z - z).abs() < 0.01 };
            assert!(is_right && (row.x - 15.3).abs() < 0.01, "{z}: {row:?}");
        }
    }
}

fn a_beads_match_can_be_read(device: &Device) {
    let (settings, pixels) = (Settings::new(SIZE, SIZE), image(2.6));
    let (mut tracker, frames) =
        (Tracker::new(device, &settings).unwrap(), Frames::new(&pixels, SIZE, SIZE).unwrap());
    let without_table = tracker.z_match(&frames, Roi::new(0, 0)).unwrap();
    assert!(
        without_table.profile.len() == settings.z_rings().unwrap() && without_table.mismatches.is_empty()
    );

    tracker.set_z_table(Some(&table(20, 0.0))).unwrap();
    let shown = tracker.z_match(&frames, Roi::new(0, 0)).unwrap();
    assert_agree(&[shown.localization], &tracker.track_rois(&pixels).unwrap(), 1e-3);
    let (_, lowest_z) =
        shown.mismatches.iter().zip(&shown.plane_z).min_by(|a, b| a.0.total_cmp(b.0)).unwrap();
    let variance: f32 =
        shown.profile.iter().zip(&shown.weights).map(|(value, weight)| weight * value * value).sum();
    assert!((lowest_z - 2.6).abs() < 0.01 && (variance - 1.0).abs() < 1e-3 && shown.radii_px.is_sorted());

    let empty =
        tracker.z_match(&Frames::new(&[5.0f32; SIZE * SIZE], SIZE, SIZE).unwrap(), Roi::new(0, 0)).unwrap();
    assert!(
        empty.localization.status == Status::LOST && empty.profile.is_empty() && empty.mismatches.is_empty()
    );
}
