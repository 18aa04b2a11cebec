//! The life of a Z table.

use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{Frames, Preset, Roi, Settings, Status, Tracker, ZTable, ZTableBuilder, ZWeights};
use beadvox::{Device, ErrorKind};

use crate::support::*;

const SIZE: usize = 48;
/// Stage nanometres per unit of simulated defocus.
const NANOMETRES: f64 = 1000.0;

on_devices!([cpu, emulated, cuda](
    each_bead_has_its_table_in_physical_units,
    z_is_never_extrapolated_silently,
    bad_planes_are_reported_and_bridged,
    weights_and_bias_correction_keep_z_right,
    planes_that_look_like_distant_ones_give_a_poor_z,
));

fn settings() -> Settings {
    Settings::new(SIZE, SIZE)
}

/// Two unlike beads, one above the other.
fn frame(z: [f64; 2], seed: u64) -> Vec<u16> {
    let wobble = (seed % 7) as f64 / 7.0;
    (Scene::new(SIZE, 2 * SIZE).unwrap().with_photons(20_000.0))
        .with_bead(BeadShape::dark(1.6), [23.0 + wobble, 24.3, z[0]])
        .with_bead(BeadShape::rings(5.0), [24.2, 71.0 + wobble, z[1]])
        .render(2000.0, seed)
}

fn rois() -> [Roi; 2] {
    [Roi::new(0, 0), Roi::new(0, SIZE as i32)]
}

/// 30 uneven planes from 2 to about 4, taken downward, with three jittering frames each. `spoil` may change them.
fn table(spoil: impl Fn(usize, &mut Vec<u16>)) -> ZTable {
    let mut builder = ZTableBuilder::new(&Device::cpu(), &settings()).unwrap().without_images();
    for (plane, repeat) in (0..30).rev().flat_map(|plane| (0..3).map(move |repeat| (plane, repeat))) {
        let z =
            2.0 + 0.07 * plane as f64 + 0.025 * (plane as f64 * 1.7).sin() + 0.001 * (repeat as f64 - 1.0);
        let mut pixels = frame([z; 2], (3 * plane + repeat) as u64);
        spoil(plane, &mut pixels);
        builder.add(&Frames::new(&pixels, SIZE, 2 * SIZE).unwrap(), &rois(), z * NANOMETRES).unwrap();
    }
    builder.finish().unwrap()
}

fn tracker_with(device: &Device, settings: &Settings, table: &ZTable) -> Tracker {
    let mut tracker = Tracker::new(device, settings).unwrap();
    tracker.set_z_table(Some(table)).unwrap();
    tracker
}

fn each_bead_has_its_table_in_physical_units(device: &Device) {
    let table = table(|_, _| {}).with_focal_shift(-0.88).unwrap().with_unit("nm");
    assert_eq!((table.beads(), table.stage_positions().len()), (2, 30));
    let report = table.report(1).unwrap();
    assert!(
        report.bad_planes.is_empty() && (report.usable_range.unwrap().end() + 0.88 * 2000.0).abs() < 1e-6
    );
    let (mut tracker, depths) = (tracker_with(device, &settings(), &table), [2.0, 3.9, 2.61, 3.33, 3.05]);
    let pixels = [frame([2.0, 3.9], 100), frame([2.61, 3.33], 101), frame([3.05; 2], 102)].concat();
    let results = tracker.track_rois(&pixels[..5 * SIZE * SIZE]).unwrap();
    for (got, z) in results.iter().zip(depths) {
        assert!(got.status.is_ok() && (got.z + 0.88 * z * NANOMETRES).abs() < 10.0, "{z}: {got:?}");
    }
    assert_agree(
        &results,
        &tracker.clone_to(&Device::cpu()).unwrap().track_rois(&pixels[..5 * SIZE * SIZE]).unwrap(),
        0.07,
    );
}

fn z_is_never_extrapolated_silently(device: &Device) {
    let mut tracker = tracker_with(device, &settings(), &table(|_, _| {}));
    for got in tracker.track_rois(&[frame([1.7, 4.3], 1), frame([4.3, 1.8], 2)].concat()).unwrap() {
        assert!(got.status.has(Status::Z_OUTSIDE_TABLE) && got.z.is_nan() && got.x.is_finite(), "{got:?}");
    }
    assert!(tracker.track_rois(&frame([6.5, 11.5], 1)).unwrap().iter().all(|got| !got.status.is_ok()));
    let pixels = frame([3.0; 2], 3);
    let got = track_frames(
        &mut tracker,
        &Frames::new(&pixels, SIZE, 2 * SIZE).unwrap(),
        &[rois()[0].with_bead(1), rois()[1].with_bead(2)],
    );
    assert!(!got[0].trusted()[2] && got[1].status == Status::Z_OUTSIDE_TABLE, "{got:?}");
}

fn bad_planes_are_reported_and_bridged(device: &Device) {
    let table = table(|plane, pixels| match plane {
        12 => pixels.fill(2000),
        18 => *pixels = frame([6.0, 7.5], 1),
        24..=26 => pixels[SIZE * SIZE..].fill(0),
        _ => {}
    });
    let reports = [0, 1].map(|bead| table.report(bead).unwrap());
    assert_eq!(
        (&reports[0].bad_planes[..], &reports[1].bad_planes[..]),
        (&[12, 18][..], &[12, 18, 24, 25, 26][..])
    );
    assert_eq!(*reports[1].usable_range.as_ref().unwrap().end(), table.stage_positions()[23]);
    let got = tracker_with(device, &settings(), &table)
        .track_rois(&[frame([2.85, 3.25], 1), frame([3.9; 2], 2)].concat())
        .unwrap();
    assert!(
        got.iter()
            .zip([2850.0, 3250.0, 3900.0])
            .all(|(got, z)| got.status.is_ok() && (got.z - z).abs() < 10.0),
        "{got:?}"
    );
    assert!(got[3].status.has(Status::Z_OUTSIDE_TABLE));
}

fn planes_that_look_like_distant_ones_give_a_poor_z(device: &Device) {
    assert!(table(|_, _| {}).report(1).unwrap().ambiguous_planes.is_empty());
    // The stack turns back at plane 10, so planes 0 to 20 come in pairs.
    let mut builder = ZTableBuilder::new(&Device::cpu(), &settings()).unwrap().without_images();
    for plane in 0..40 {
        let pixels = frame([2.0 + 0.06 * (f64::from(plane) - 10.2).abs(); 2], plane as u64);
        builder.add(&Frames::new(&pixels, SIZE, 2 * SIZE).unwrap(), &rois(), plane.into()).unwrap();
    }
    let table = builder.finish().unwrap();
    let ambiguous = table.report(0).unwrap().ambiguous_planes;
    assert!(
        [0, 4, 16, 20].iter().all(|plane| ambiguous.contains(plane)) && ambiguous.last() < Some(&23),
        "{ambiguous:?}"
    );
    let got = tracker_with(device, &settings(), &table).track_rois(&frame([2.45, 3.2], 1)).unwrap();
    assert!(
        got[0].status == Status::POOR_Z && got[1].status.is_ok() && (got[1].z - 30.2).abs() < 0.2,
        "{got:?}"
    );
}

fn weights_and_bias_correction_keep_z_right(device: &Device) {
    let (table, rings) = (table(|_, _| {}), settings().z_rings().unwrap());
    let inner_half = ZWeights::Custom((0..rings).map(|ring| f32::from(ring < rings / 2)).collect());
    for settings in [
        settings().with_z_weights(ZWeights::Window),
        settings().with_z_weights(inner_half),
        settings().with_z_bias_entries(40),
    ] {
        let got = tracker_with(device, &settings, &table).track_rois(&frame([2.7, 3.4], 1)).unwrap();
        assert!(
            got.iter().zip([2700.0, 3400.0]).all(|(got, z)| got.status.is_ok() && (got.z - z).abs() < 40.0),
            "{got:?}"
        );
    }
}

#[test]
fn a_table_for_other_rois_is_refused() {
    let table = table(|_, _| {});
    for (settings, cause) in [
        (Settings::new(100, 100), "roi_width 48, not 100"),
        (settings().with_preset(Preset::Qtrk), "preset default, not qtrk"),
    ] {
        let error = Tracker::new(&Device::cpu(), &settings).unwrap().set_z_table(Some(&table)).unwrap_err();
        assert!(error.kind() == ErrorKind::Mismatch && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_bead_that_was_never_seen_has_no_z() {
    let table = table(|_, pixels| pixels[..SIZE * SIZE].fill(7));
    assert_eq!(table.report(0).unwrap().usable_range, None);
    let got = tracker_with(&Device::cpu(), &settings(), &table).track_rois(&frame([3.0; 2], 1)).unwrap();
    assert!(got[0].status == Status::Z_OUTSIDE_TABLE && got[1].status.is_ok());
}

#[test]
fn a_stage_that_did_not_move_gives_no_z() {
    let table = table(|plane, pixels| *pixels = frame([3.0; 2], plane as u64));
    let got = tracker_with(&Device::cpu(), &settings(), &table).track_rois(&frame([3.0; 2], 77)).unwrap();
    assert!(got.iter().all(|got| !got.status.is_ok()), "{got:?}");
}
