//! Beads that drift, come and go.

use beadvox::Device;
use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{
    BeadSet, Drift, Frames, Localization, Lookahead, LostBeadSearch, Roi, Settings, Status, Tracker,
};

use crate::support::{how_many, largest, on_devices, track_frames};

on_devices!([cpu, emulated, cuda](
    a_bead_is_followed_with_no_jump_until_it_leaves,
    ids_stay_fixed,
    looking_ahead_gives_the_rows_of_following_frame_by_frame,
    a_broken_tether_does_not_hand_its_roi_to_a_neighbour
));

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

fn looking_ahead_gives_the_rows_of_following_frame_by_frame(device: &Device) {
    // One bead drifts, one rests until it vanishes, and one is restless.
    let render = |frame: u32| {
        let time = f64::from(frame);
        let resting = (frame < 25).then_some([62.0, 20.3]);
        let positions =
            [[18.0 + 0.15 * time, 20.0], [100.0 + 2.0 * time.sin(), 20.0]].into_iter().chain(resting);
        let add = |scene: Scene, [x, y]: [f64; 2]| scene.with_bead(BeadShape::dark(1.5), [x, y, 2.0]);
        positions.fold(Scene::new(120, 40).unwrap(), add).render::<u8>(150.0, frame.into())
    };
    let pixels: Vec<u8> = (0..32).flat_map(render).collect();
    let frames = Frames::new(&pixels, 120, 40).unwrap();
    let settings = Settings::new(32, 32);
    let mut tracker = Tracker::new(device, &settings).unwrap();
    let mut first_beads = BeadSet::new(&settings);
    for x in [18.0, 62.0, 100.0] {
        first_beads.add(Roi::centred_on(x, 20.0, &settings)).unwrap();
    }

    let (mut beads, mut expected) = (first_beads.clone(), Vec::new());
    for frame in 0..frames.len() {
        let mut rows = track_frames(&mut tracker, &frames.part(frame..frame + 1).unwrap(), beads.rois());
        beads.follow(&mut rows);
        expected.append(&mut rows);
    }
    assert_eq!(expected.iter().filter(|row| row.status.is_found()).count(), 3 * 32 - 7);

    let (mut beads, mut lookahead) = (first_beads, Lookahead::new());
    let mut found = Vec::new();
    for batch in [0..3, 3..3, 3..21, 21..32].map(|batch| frames.part(batch).unwrap()) {
        let mut rows = Vec::new();
        lookahead.track(&mut beads, &mut tracker, &batch, &mut rows).unwrap();
        found.append(&mut rows);
    }
    assert_eq!(format!("{found:?}"), format!("{expected:?}"));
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
    let got = step(&mut tracker, &mut beads, &[[25.0, 30.0], [38.0, 30.0]]);
    assert!(got.iter().map(|got| got.bead).eq([0, 1, 3]) && (got[1].x - 38.0).abs() < 2.0, "{got:?}");
}

/// A frame of 200×100 with beads at these places.
fn field(places: &[[f64; 2]]) -> Vec<u16> {
    let with_bead = |scene: Scene, &[x, y]: &[f64; 2]| scene.with_bead(BeadShape::dark(2.0), [x, y, 3.0]);
    places.iter().fold(Scene::new(200, 100).unwrap(), with_bead).render(2000.0, places.len() as u64)
}

fn a_broken_tether_does_not_hand_its_roi_to_a_neighbour(device: &Device) {
    let settings = Settings::new(64, 64);
    let mut tracker = Tracker::new(device, &settings).unwrap();
    const OVERLAPPING: [f64; 2] = [74.0, 62.0];
    let neighbours = [[96.0, 50.0], [84.0, 50.0], OVERLAPPING, [60.0, 21.0], [30.0, 75.0]];
    for neighbour in neighbours.into_iter().take(how_many(device, 5, 1)) {
        let (before, after, back) =
            (field(&[[60.0, 50.0], neighbour]), field(&[neighbour]), field(&[[62.0, 49.0], neighbour]));
        let mut beads = BeadSet::new(&settings);
        beads.add(Roi::centred_on(60.0, 50.0, &settings)).unwrap();
        let search = LostBeadSearch::new(&Frames::new(&before, 200, 100).unwrap(), beads.rois()).unwrap();
        let frames = [
            (&before, true),
            (&before, true),
            (&after, false),
            (&after, false),
            (&after, false),
            (&back, true),
        ];
        for (pixels, has_bead) in frames {
            let frame = Frames::new(pixels, 200, 100).unwrap();
            if how_many(device, 1, 0) > 0 {
                search.run(&mut tracker, &frame, &mut beads).unwrap();
            }
            let mut rows = track_frames(&mut tracker, &frame, beads.rois());
            beads.follow(&mut rows);
            let (is_found, may_be_hidden) = (rows[0].status.is_found(), neighbour == OVERLAPPING);
            assert!(is_found == has_bead || !is_found && may_be_hidden, "{neighbour:?}: {rows:?}");
            assert!(!is_found || (rows[0].x - 61.0).abs() < 2.0, "{neighbour:?}: {rows:?}");
        }
    }
}

/// With other beads, the lost one's place drifts along. Alone, its ROI keeps an eye on the neighbour.
#[test]
fn a_neighbour_that_drifts_to_where_a_bead_was_lost_is_not_taken_for_it() {
    let settings = Settings::new(48, 48);
    let mut tracker = Tracker::new(&Device::cpu(), &settings).unwrap();
    for listed in [&[[70.0, 30.0]][..], &[[70.0, 30.0], [170.0, 70.0]]] {
        let pixels_of = |frame: u32| {
            let places = listed.iter().skip(usize::from(frame >= 3)).chain(&[[115.0, 30.0]]);
            field(&places.map(|&[x, y]| [x - f64::from(frame), y]).collect::<Vec<_>>())
        };
        let mut beads = BeadSet::new(&settings);
        for &[x, y] in listed {
            beads.add(Roi::centred_on(x, y, &settings)).unwrap();
        }
        let search =
            LostBeadSearch::new(&Frames::new(&pixels_of(0), 200, 100).unwrap(), beads.rois()).unwrap();
        for frame in 0..50 {
            let pixels = pixels_of(frame);
            let frames = Frames::new(&pixels, 200, 100).unwrap();
            if listed.len() > 1 && frame % 5 == 4 {
                search.run(&mut tracker, &frames, &mut beads).unwrap();
            }
            let mut rows = track_frames(&mut tracker, &frames, beads.rois());
            beads.follow(&mut rows);
            assert_eq!(rows[0].status.is_found(), frame < 3, "frame {frame}: {rows:?}");
        }
    }
}

#[test]
fn a_lost_bead_is_found_near_where_it_was_and_not_far_away() {
    let settings = Settings::new(48, 48);
    let mut tracker = Tracker::new(&Device::cpu(), &settings).unwrap();
    for (place, is_near) in [([95.0, 60.0], true), ([30.0, 25.0], true), ([160.0, 50.0], false)] {
        let (before, after) = (field(&[[60.0, 50.0]]), field(&[place]));
        let frames = [&before, &after].map(|pixels| Frames::new(pixels, 200, 100).unwrap());
        let mut beads = BeadSet::new(&settings);
        beads.add(Roi::centred_on(60.0, 50.0, &settings)).unwrap();
        let search = LostBeadSearch::new(&frames[0], beads.rois()).unwrap();
        for frame in &frames {
            let mut rows = track_frames(&mut tracker, frame, beads.rois());
            beads.follow(&mut rows);
        }
        assert_eq!(search.run(&mut tracker, &frames[1], &mut beads).unwrap().len(), usize::from(is_near));
        let row = track_frames(&mut tracker, &frames[1], beads.rois())[0];
        assert_eq!(row.status.is_ok() && (row.x - place[0]).abs() < 0.05, is_near, "{row:?}");
    }
}

#[test]
fn one_slipping_reference_does_not_move_the_others() {
    let mut random = fastrand::Rng::with_seed(8);
    let jump: fn(f64) -> f64 = |frame| if frame >= 100.0 { 1.0 } else { 0.0 };
    let creep: fn(f64) -> f64 = |frame| (frame - 100.0).max(0.0) / 200.0;
    for (references, axis, slip) in
        [(3, 0, jump), (5, 2, jump), (3, 1, creep), (8, 0, creep), (4, 0, |_| 0.0)]
    {
        let mut drift = Drift::new(references);
        let mut errors = Vec::new();
        for frame in (0..400).map(f64::from) {
            let truth = 0.01 * frame + (frame / 30.0).sin();
            let mut positions: Vec<[f64; 3]> = (0..references)
                .map(|bead| [(); 3].map(|()| 50.0 * bead as f64 + truth + 0.01 * (random.f64() - 0.5)))
                .collect();
            positions[1][axis] += slip(frame);
            errors.push(drift.update(&positions).unwrap()[axis] - truth);
            assert!(drift.slipping().all(|bead| bead == 1 && slip(frame) > 0.0), "frame {frame}");
        }
        assert_eq!(drift.slipping().count(), usize::from(slip(400.0) > 0.0));
        assert!(largest(errors[200..].iter().copied()) < 0.015 && largest(errors) < 0.04);
    }
}
