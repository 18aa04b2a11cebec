//! Finding beads.

use beadvox::io::Recording;
use beadvox::tracking::simulation::{BeadShape, Optics, Scene};
use beadvox::tracking::{BeadFinder, FoundBead, Frames, Settings, Tracker};
use beadvox::{Device, ErrorKind};

use crate::support::{assert_fails, shared};

fn find(pixels: &[f32], width: usize, roi_px: usize) -> Vec<FoundBead> {
    let frames = Frames::new(pixels, width, pixels.len() / width).unwrap();
    BeadFinder::new(&Settings::new(roi_px, roi_px)).find(&frames, 0).unwrap()
}

fn near(beads: &[FoundBead], [x, y]: [f64; 2], within_px: f64) -> Option<&FoundBead> {
    beads.iter().find(|bead| (bead.x - x).hypot(bead.y - y) < within_px)
}

#[test]
fn beads_of_any_shape_are_found_in_noise_and_uneven_light_among_dust() {
    let mut random = fastrand::Rng::with_seed(6);
    for (shape, roi_px, z, photons) in [
        (BeadShape::dark(2.0), 64, 2.0..5.0, 5000.0),
        (BeadShape::dark(2.0).with_contrast(0.5), 64, 2.0..4.0, 500.0),
        (BeadShape::bright(2.0), 64, 2.0..5.0, 2000.0),
        (BeadShape::dark(1.2), 32, 2.0..4.0, 2000.0),
        (BeadShape::dark(4.0), 128, 2.0..5.0, 1000.0),
        (BeadShape::rings(7.0), 64, 0.0..2.0, 1000.0),
        (BeadShape::spot(2.0).with_contrast(10.0), 24, 0.0..0.3, 20.0),
    ] {
        let (pitch, width) = (1.5 * roi_px as f64, 6 * roi_px);
        let places: Vec<_> = (0..12)
            .map(|cell| {
                [cell % 4, cell / 4].map(|index| pitch * (f64::from(index) + 0.5) + 4.0 * random.f64())
            })
            .collect();
        let mut scene =
            Scene::new(width, 9 * roi_px / 2).unwrap().with_photons(photons).with_light_gradient(0.8, -0.3);
        for [x, y] in &places {
            scene = scene.with_bead(shape, [*x, *y, z.start + (z.end - z.start) * random.f64()]);
            scene = scene
                .with_bead(BeadShape::spot(1.0).with_contrast(-0.2), [x + pitch / 2.0, y + pitch / 2.0, 0.0]);
        }
        let mut pixels: Vec<f32> = scene.render(100.0, 1);
        (pixels[5 * width + 9], pixels[7 * width + 40]) = (65535.0, f32::NAN);
        for (scale, offset) in [(1.0, 0.0), (1e-6, 0.0), (30.0, 500.0)] {
            let beads =
                find(&pixels.iter().map(|pixel| pixel * scale + offset).collect::<Vec<_>>(), width, roi_px);
            let all_found =
                places.iter().all(|&place| near(&beads, place, 1.0).is_some_and(|bead| !bead.is_clump));
            assert!(all_found && beads.len() == 12, "{shape:?} at {scale}: {beads:#?}");
        }
    }
}

#[test]
fn merged_beads_are_told_from_those_that_the_optics_deform() {
    let places = [[50.0, 50.0], [150.0, 50.0], [250.0, 50.0], [50.0, 150.0], [150.0, 150.0], [250.0, 150.0]];
    let clumps = |optics: Optics, more: &[[f64; 2]]| {
        let add =
            |scene: Scene, &[x, y]: &[f64; 2]| scene.with_bead(BeadShape::sphere(1.0, optics), [x, y, 4.0]);
        let scene = places.iter().chain(more).fold(Scene::new(300, 200).unwrap().with_photons(3000.0), add);
        let pixels: Vec<u16> = scene.render(2000.0, 1);
        let beads = BeadFinder::new(&Settings::new(64, 64))
            .find(&Frames::new(&pixels, 300, 200).unwrap(), 0)
            .unwrap();
        places.map(|place| near(&beads, place, 5.0).unwrap().is_clump)
    };
    assert_eq!(clumps(Optics::default(), &[[154.0, 51.0]]), [false, true, false, false, false, false]);
    assert_eq!(clumps(Optics::default().with_astigmatism(0.5, 1.0), &[]), [false; 6]);
}

#[test]
fn two_kinds_of_bead_are_found_in_one_field() {
    let (large, small) = (BeadShape::dark(3.0), BeadShape::dark(1.3).with_contrast(0.4));
    let beads_with = |small_count: usize| {
        let shapes = [large; 4].into_iter().chain([small].repeat(small_count));
        let add = |scene: Scene, (shape, cell): (BeadShape, u8)| {
            scene.with_bead(shape, [50.3 + 100.0 * f64::from(cell), 50.0, 3.0])
        };
        find(&shapes.zip(0..).fold(Scene::new(700, 100).unwrap(), add).render(100.0, 1), 700, 80)
    };
    let beads = beads_with(3);
    assert!(beads.len() == 7 && beads.iter().all(|bead| !bead.is_clump), "{beads:#?}");
    assert_eq!(beads.iter().filter(|bead| bead.strength < 0.15).count(), 3);
    assert_eq!(beads_with(1).len(), 4, "one alone may be dust");
}

#[test]
fn spots_are_found_on_a_ground_without_noise() {
    for (sigma_px, roi_px) in [(1.2, 24), (2.0, 64), (5.0, 64), (12.0, 256), (30.0, 500)] {
        let places = [[300.4, 280.0], [700.0, 330.7]];
        let add = |scene: Scene, [x, y]: [f64; 2]| {
            scene.with_bead(BeadShape::spot(sigma_px).with_contrast(50.0), [x, y, 0.0])
        };
        let lit: Vec<f32> =
            places.into_iter().fold(Scene::new(1000, 600).unwrap().with_photons(10.0), add).render(10.0, 1);
        let clipped: Vec<_> = lit.iter().map(|value| (value - 35.0).max(0.0)).collect();
        let beads = find(&clipped, 1000, roi_px);
        assert!(
            beads.len() == 2 && places.iter().all(|&place| near(&beads, place, 0.7).is_some()),
            "{sigma_px}: {beads:#?}"
        );
    }
}

#[test]
fn an_empty_frame_has_no_beads() {
    for (seed, roi_px) in [16, 32, 64, 128].into_iter().enumerate() {
        for photons in [2.0, 100.0, 50_000.0] {
            let scene = Scene::new(500, 400).unwrap().with_photons(photons).with_light_gradient(0.6, 0.3);
            let rounded: Vec<_> = scene.render::<u8>(60.0, seed as u64).into_iter().map(f32::from).collect();
            assert_eq!(find(&rounded, 500, roi_px), [], "{roi_px} px, {photons} photons");
            assert_eq!(find(&scene.render_noise_free(60.0), 500, roi_px), []);
        }
    }
    let (dim, lit) = [5.0, 500.0]
        .map(|photons| Scene::new(500, 300).unwrap().with_photons(photons).render::<f32>(photons, 9))
        .into();
    assert_eq!(find(&[dim, lit].concat(), 500, 64), [], "half of the frame is in the dark");
    for constant in [0.0, 255.0, f32::NAN, f32::MAX] {
        assert_eq!(find(&[constant; 64 * 64], 64, 64), []);
    }
}

#[test]
fn clumps_are_flagged_and_the_border_is_respected() {
    let places = [[22.0, 60.0], [150.0, 60.0], [168.0, 66.0], [3.0, 150.0], [250.0, 150.0]];
    let add = |scene: Scene, [x, y]: [f64; 2]| scene.with_bead(BeadShape::dark(2.0), [x, y, 3.0]);
    let pixels = places.into_iter().fold(Scene::new(320, 200).unwrap(), add).render(100.0, 1);
    let beads = find(&pixels, 320, 64);
    assert_eq!(
        places.map(|place| near(&beads, place, 1.5).map(|bead| bead.is_clump)),
        [Some(false), Some(true), Some(true), None, Some(false)]
    );
    assert_eq!((beads.len(), near(&beads, places[0], 1.5).unwrap().roi.left()), (4, 0));

    let frames = Frames::new(&pixels, 320, 200).unwrap();
    assert_fails(
        BeadFinder::new(&Settings::new(256, 256)).find(&frames, 0),
        ErrorKind::Mismatch,
        "too few for ROIs",
    );
    assert_fails(
        BeadFinder::new(&Settings::new(64, 64)).with_least_strength(f32::NAN).find(&frames, 0),
        ErrorKind::InvalidSetting,
        "NaN",
    );
}

/// Model-labelled, from looking at the frame.
#[rustfmt::skip]
const ISOLATED: [[u16; 2]; 45] = [
    [297, 43], [816, 49], [204, 59], [461, 69], [118, 121], [180, 147], [797, 159], [644, 168], [489, 179], [344, 208],
    [186, 280], [914, 310], [607, 319], [365, 331], [190, 337], [863, 340], [291, 345], [664, 404], [581, 428], [270, 459],
    [115, 484], [819, 501], [221, 508], [332, 518], [304, 579], [486, 596], [360, 597], [852, 606], [612, 636], [415, 642],
    [364, 679], [160, 690], [793, 701], [406, 731], [60, 756], [760, 757], [392, 813], [314, 860], [821, 915], [244, 946],
    [898, 952], [641, 958], [560, 960], [490, 978], [440, 1004],
];
/// Likewise: those of them that are larger and elongated, as two beads that stick together are.
const ELONGATED: [[f64; 2]; 2] = [[332.0, 518.0], [314.0, 860.0]];
/// Likewise: the beads whose rings touch another's.
#[rustfmt::skip]
const CLUMPED: [[u16; 2]; 26] = [
    [440, 18], [485, 14], [556, 70], [560, 97], [469, 289], [476, 321], [804, 326], [804, 346], [118, 590], [163, 592],
    [107, 616], [137, 612], [259, 722], [259, 743], [510, 784], [534, 777], [466, 794], [467, 816], [470, 835], [548, 828],
    [523, 851], [535, 867], [243, 884], [245, 904], [764, 897], [743, 927],
];

#[test]
#[ignore = "needs ../shared"]
fn shared_real_frame_gives_every_isolated_bead_and_no_dust() {
    let (device, settings) = (Device::cpu(), Settings::new(64, 64));
    let mut recording =
        Recording::open_selected(shared("tracking/data/real_field_frame.png"), Default::default(), &device)
            .unwrap();
    let mut bytes = vec![0; recording.layout().frame_bytes()];
    recording.read(&mut bytes).unwrap();
    let frames = Frames::from_bytes(recording.layout(), &bytes).unwrap();
    let beads = BeadFinder::new(&settings).find(&frames, 0).unwrap();

    let (mut tracker, mut rows) = (Tracker::new(&device, &settings).unwrap(), Vec::new());
    for place in ISOLATED.map(|place| place.map(f64::from)) {
        let bead = near(&beads, place, 2.0).unwrap_or_else(|| panic!("{place:?} is not found"));
        tracker.track_frames(&frames, &[bead.roi], &mut rows).unwrap();
        let is_judged_right = bead.is_clump == ELONGATED.contains(&place) && rows[0].trusted()[0];
        assert!(
            is_judged_right && (rows[0].x - place[0]).hypot(rows[0].y - place[1]) < 2.0,
            "{place:?}: {rows:?}"
        );
    }
    let clumps: Vec<_> = CLUMPED.iter().filter_map(|place| near(&beads, place.map(f64::from), 3.0)).collect();
    assert_eq!(clumps.iter().find(|bead| !bead.is_clump), None);
    assert_eq!(beads.len(), ISOLATED.len() + clumps.len(), "something else was taken for a bead");
}
