//! Beads that drift, come and go.

use beadvox::Device;
use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{BeadSet, Frames, Localization, Roi, Settings, Status, Tracker};

use crate::support::{on_devices, track_frames};

on_devices!([cpu, emulated, cuda](a_bead_is_followed_with_no_jump_until_it_leaves, ids_stay_fixed));

fn step(tracker: &mut Tracker, beads: &mut BeadSet, positions: &[[f64; 2]]) -> Vec<Localization> {
    let scene = positions.iter().fold(Scene::new(120, 60).unwrap(), |scene, &[x, y]| {
        scene.with_bead(BeadShape::dark(1.5), [x, y, 2.0])
    });
    let mut results = track_frames(
        tracker,
        &Frames::new(&scene.with_photons(1e7).render::<f32>(1.0, 1), 120, 60).unwrap(),
        beads.rois(),
    );
    beads.follow(&mut results);
    results
}

fn a_bead_is_followed_with_no_jump_until_it_leaves(device: &Device) {
    let settings = Settings::new(32, 32);
    let (mut tracker, mut beads) = (Tracker::new(device, &settings).unwrap(), BeadSet::new(&settings));
    beads.add(Roi::centred_on(80.0, 30.0, &settings)).unwrap();
    for x in (0..55).map(|frame| 80.0 + 1.03 * f64::from(frame)) {
        let got = step(&mut tracker, &mut beads, &[[x, 30.2]])[0];
        match x {
            ..112.0 => assert!(got.status.is_ok() && (got.x - x).abs() < 0.002, "{x}: {got:?}"),
            113.0.. => assert!(!got.status.is_ok(), "{x}: {got:?}"),
            _ => {}
        }
    }
    assert!(beads.lost().eq([0]));
}

fn ids_stay_fixed(device: &Device) {
    let settings = Settings::new(40, 40);
    let (mut tracker, mut beads) = (Tracker::new(device, &settings).unwrap(), BeadSet::new(&settings));
    let ids = [[25.0, 30.0], [38.0, 30.0], [95.0, 30.0]]
        .map(|[x, y]| beads.add(Roi::centred_on(x, y, &settings)).unwrap());
    assert_eq!(ids, [0, 1, 2]);
    step(&mut tracker, &mut beads, &[[25.0, 30.0], [38.0, 30.0], [95.0, 30.0]]);

    // Bead 0 goes, and its ROI must not take over its neighbour.
    let got = step(&mut tracker, &mut beads, &[[38.0, 30.0], [95.0, 30.0]]);
    assert!(got[0].status == Status::LOST && got[1].status.is_ok(), "{got:?}");
    assert!(
        beads.remove(2).is_some()
            && beads.add(Roi::new(80, 0)).unwrap() == 3
            && beads.add(Roi::new(0, 0).with_bead(3)).is_err()
    );

    assert_eq!(beads.find_again(&[[38.2, 30.0], [65.0, 35.0], [110.0, 10.0]], 50.0).unwrap(), [0]);
    let got = step(&mut tracker, &mut beads, &[[38.0, 30.0], [65.0, 35.0]]);
    assert!(got.iter().map(|got| got.bead).eq([0, 1, 3]) && (got[0].x - 65.0).abs() < 0.01, "{got:?}");
}
