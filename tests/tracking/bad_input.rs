//! Bad input gets a typed error that names its cause.

use beadvox::tracking::{Calibration, FrameLayout, Frames, PixelFormat, Roi, Settings, Tracker, ZTable};
use beadvox::{Device, ErrorKind, Result};

use crate::support::*;

on_devices!([cpu, emulated, cuda](
    an_empty_batch_gives_an_empty_result,
    wrong_sizes_are_refused,
    any_accepted_setting_runs
));

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(cause), "{:?}: {error}", error.kind());
}

fn an_empty_batch_gives_an_empty_result(device: &Device) {
    let mut tracker = Tracker::new(device, &Settings::new(32, 32)).unwrap();
    assert!(tracker.track_rois::<u8>(&[]).unwrap().is_empty());
    assert!(track_frames(&mut tracker, &Frames::new(&[0u8; 1600], 40, 40).unwrap(), &[]).is_empty());
    assert!(
        track_frames(&mut tracker, &Frames::new::<f32>(&[], 40, 40).unwrap(), &[Roi::new(0, 0)]).is_empty()
    );
}

fn wrong_sizes_are_refused(device: &Device) {
    let mut tracker = Tracker::new(device, &Settings::new(32, 32)).unwrap();
    assert_refused(tracker.track_rois(&[0u8; 1025]), ErrorKind::Mismatch, "1025 pixels");
    let small = Frames::new(&[0u8; 1240], 40, 31).unwrap();
    assert_refused(
        tracker.track_frames(&small, &[Roi::new(0, 0)], &mut Vec::new()),
        ErrorKind::Mismatch,
        "40×31",
    );
    tracker.set_calibration(Some(&Calibration::new(3, 3, None, Some(&[1.0; 9])).unwrap())).unwrap();
    assert_refused(tracker.track_rois(&[0u8; 1024]), ErrorKind::Mismatch, "3×3");
}

#[test]
fn impossible_layouts_and_tables_are_refused() {
    let layout = FrameLayout::new(PixelFormat::Mono12p, 11, 4).unwrap();
    assert_refused(layout.with_row_stride_bytes(16), ErrorKind::Mismatch, "17 bytes");
    assert_refused(layout.with_row_stride_bytes(usize::MAX), ErrorKind::LimitExceeded, "stride");
    assert_refused(Frames::from_bytes(layout, &[0; 67]), ErrorKind::Mismatch, "67 bytes");
    assert_refused(Frames::new(&[0u8; 4], usize::MAX, 2), ErrorKind::LimitExceeded, "side");
    assert_refused(Frames::new(&[0u8; 4], 0, 2), ErrorKind::InvalidInput, "empty");
    assert_refused(Calibration::new(0, 3, Some(&[0.0]), None), ErrorKind::Mismatch, "0×3");
    let table = |positions: &[f64]| ZTable::new(&Settings::new(32, 32), positions.to_vec(), vec![0.0; 7]);
    assert_refused(table(&[0.0, 1.0]), ErrorKind::InvalidInput, "at least 5 planes");
    assert_refused(table(&[0.0, 1.0, 1.0, 2.0, f64::NAN]), ErrorKind::InvalidInput, "rise");
    assert_refused(table(&[0.0, 1.0, 2.0, 3.0, 4.0]), ErrorKind::Mismatch, "7 values");
}

#[test]
fn impossible_settings_are_named() {
    for (preset, name, value) in [
        ("default", "roi_width", "15"),
        ("default", "roi_height", "513"),
        ("default", "iterations", "0"),
        ("default", "qi_roi_coverage", "0.1"),
        ("default", "z_weights", "1 2 3"),
        ("default", "xcor_length_px", "34"),
        ("default", "saturation_level", "NaN"),
        ("qtrk", "qi_min_radius_px", "16"),
        ("qtrk", "qi_angular_coverage", "0.05"),
        ("qtrk", "qi_angle_growth", "0.5"),
        ("qtrk", "com_background", "NaN"),
        ("qtrk", "xcor_length_px", "31"),
        ("qtrk", "gaussian_sigma_px", "0"),
        ("qtrk", "z_bias_entries", "1"),
        ("qtrk", "method", "best"),
        ("qtrk", "iterations", "-1"),
        ("qtrk", "colour", "red"),
    ] {
        let mut settings = Settings::new(32, 32).with_preset(preset.parse().unwrap());
        assert_refused(
            settings.set(name, value).and_then(|()| settings.validate()),
            ErrorKind::InvalidSetting,
            name,
        );
    }
}

/// Random settings and Z tables are refused or run, and survive the trip through text.
fn any_accepted_setting_runs(device: &Device) {
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(8), 0);
    while accepted < how_many(device, 150, 25) {
        let mut settings = Settings::new(random.usize(16..50), random.usize(16..50));
        for name in ["preset", "method", "gpu_path"] {
            let words = ["default", "qtrk", "qi", "com", "xcor", "gauss", "auto", "staged"];
            while settings.set(name, random.choice(words).unwrap()).is_err() {}
        }
        for _ in 0..3 {
            let (name, value) = (
                random.choice(settings.entries()).unwrap().0,
                random.choice(["0", "0.5", "1", "2", "3", "10", "16", "inf"]).unwrap(),
            );
            drop(settings.set(name, value));
        }
        let mut copy = Settings::new(0, 0);
        settings.entries().iter().for_each(|(name, value)| copy.set(name, value).unwrap());
        assert_eq!(copy, settings);
        let Ok(mut tracker) = Tracker::new(device, &settings) else { continue };
        if let Ok(rings) = settings.z_rings() {
            let planes = random.usize(5..12);
            let profiles = (0..planes * rings)
                .map(|_| if random.usize(..20 * rings) == 0 { f32::NAN } else { random.f32() })
                .collect();
            let positions = (0..planes).map(|plane| 3f64.powi(plane as i32)).collect();
            tracker.set_z_table(Some(&ZTable::new(&settings, positions, profiles).unwrap())).unwrap();
        }
        let mut pixels = bead_stack::<u8>(settings.roi_width(), settings.roi_height(), 2, 120.0);
        pixels
            .iter_mut()
            .take(settings.roi_width() * settings.roi_height())
            .for_each(|pixel| *pixel = random.u8(..));
        let results = tracker.track_rois(&pixels).unwrap();
        assert!(results.len() == 2 && !results[0].status.is_ok(), "{settings:?}");
        accepted += 1;
    }
}
