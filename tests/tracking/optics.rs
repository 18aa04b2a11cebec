//! Beads that are not round, and round things that are not beads.

use std::f64::consts::TAU;

use beadvox::Device;
use beadvox::tracking::simulation::{BeadShape, Optics, Scene};
use beadvox::tracking::{BeadSet, Frames, Reasons, Roi, Settings, Status, Tracker, ZTableBuilder};

use crate::experiments::{Disturbance, Experiment, LEVEL, Random};
use crate::support::*;

on_devices!([cpu, emulated, cuda](
    z_does_not_depend_on_where_the_roi_is,
    a_bead_near_the_focus_is_not_lost,
    a_small_spot_is_found_in_any_roi,
    the_rim_of_a_mask_is_not_the_bead,
    a_ring_through_the_corners_is_no_mask,
    a_flag_says_why,
    clipping_is_seen_at_any_depth_of_bits,
));

mod statistics {
    use super::huge_z_and_its_error_are_right_through_optics;
    crate::support::on_devices!([cpu, cuda](huge_z_and_its_error_are_right_through_optics));
}

fn z_does_not_depend_on_where_the_roi_is(device: &Device) {
    const FRAME: usize = 112;
    let astigmatic = Optics::default().with_astigmatism(0.2, 0.0);
    let all = [
        astigmatic,
        astigmatic.with_coma(0.3, 2.0),
        Optics::default().with_astigmatism(0.3, 0.6).with_pixel_um(0.1),
    ];
    for optics in all.into_iter().take(how_many(device, 3, 1)) {
        let image = |z_um: f64| -> Vec<f32> {
            let scene = Scene::new(FRAME, FRAME)
                .unwrap()
                .with_bead(BeadShape::sphere(1.4, optics), [55.6, 55.4, z_um]);
            scene.render_noise_free(100.0)
        };
        let settings = Settings::new(64, 64);
        let mut builder = ZTableBuilder::new(&Device::cpu(), &settings).unwrap().without_images();
        for z_um in (50..100).map(|step| 0.1 * f64::from(step)) {
            let pixels = image(z_um);
            builder
                .add(&Frames::new(&pixels, FRAME, FRAME).unwrap(), &[Roi::new(24, 24)], 1000.0 * z_um)
                .unwrap();
        }
        let mut tracker = Tracker::new(device, &settings).unwrap();
        tracker.set_z_table(Some(&builder.finish().unwrap())).unwrap();

        for z_um in [8.04, 6.0, 7.33, 9.0].into_iter().take(how_many(device, 4, 1)) {
            let pixels = image(z_um);
            let frames = Frames::new(&pixels, FRAME, FRAME).unwrap();
            let moved = |moves: &[[i32; 2]]| -> Vec<Roi> {
                moves.iter().map(|[right, down]| Roi::new(24 + right, 24 + down).with_bead(0)).collect()
            };
            let near =
                track_frames(&mut tracker, &frames, &moved(&[[0, 0], [4, 0], [0, -4], [-3, 3], [-4, 0]]));
            let change_nm = largest(near.iter().map(|row| row.z - near[0].z));
            println!("{z_um} µm: z changes by {change_nm:.2} nm");
            assert!(change_nm <= 2.0 && near.iter().all(|row| row.status.is_ok()), "{near:#?}");
            for row in track_frames(&mut tracker, &frames, &moved(&[[8, 0], [-9, 9], [0, 14], [20, 3]])) {
                assert!(!row.status.is_ok() || (row.z - near[0].z).abs() < 25.0, "{row:?}");
            }

            // The frame moves under a ROI that follows, which is the same as a bead that drifts.
            let mut beads = BeadSet::new(&settings);
            beads.add(Roi::new(24, 24)).unwrap();
            for drift_px in 0..how_many(device, 12, 0) {
                let drifted: Vec<f32> =
                    (0..pixels.len()).map(|index| pixels[index.saturating_sub(drift_px)]).collect();
                let mut rows =
                    track_frames(&mut tracker, &Frames::new(&drifted, FRAME, FRAME).unwrap(), beads.rois());
                beads.follow(&mut rows);
                assert!(rows[0].status.is_ok() && (rows[0].z - near[0].z).abs() <= 2.0, "{rows:?}");
            }
        }
    }
}

fn a_bead_near_the_focus_is_not_lost(device: &Device) {
    let mut random = Random::new(2);
    for index in 0..how_many(device, 300, 2) {
        let [coma, astigmatism] = [[0.0, 0.2], [0.0, 0.3], [0.3, 0.0]][index % 3];
        let optics = (Optics::default().with_coma(coma, random.between(0.0, TAU)))
            .with_astigmatism(astigmatism, random.between(0.0, TAU));
        let size = [100, 64, 48, 32][random.0.usize(..4)];
        let [x, y] = [(); 2].map(|()| size as f64 / 2.0 + random.between(-2.0, 1.0));
        let bead = (BeadShape::sphere(random.between(0.5, 1.4), optics), [x, y, random.between(-1.0, 3.0)]);
        let scene = Scene::new(size, size)
            .unwrap()
            .with_photons([2400.0, 2.4e6][index % 2])
            .with_bead(bead.0, bead.1);
        let got = track(device, &Settings::new(size, size), &scene.render::<f32>(1.0, index as u64))[0];
        // Coma moves the pattern by up to two pixels.
        assert!(
            got.status.is_found() && (got.x - x).hypot(got.y - y) < 0.1 + 10.0 * coma,
            "{bead:?}: {got:?}"
        );
    }
}

fn a_small_spot_is_found_in_any_roi(device: &Device) {
    let mut random = Random::new(3);
    for (size, contrast) in [(16, 0.1), (32, -0.1), (64, 0.1), (100, -0.1)] {
        let places: Vec<[f64; 3]> = (0..how_many(device, 100, 1))
            .map(|_| {
                [
                    size as f64 / 2.0 + random.between(-1.0, 0.0),
                    size as f64 / 2.0 + random.between(-1.0, 0.0),
                    0.0,
                ]
            })
            .collect();
        let spot = BeadShape::spot(1.2).with_contrast(contrast);
        let draw = |(&place, seed)| {
            Scene::new(size, size)
                .unwrap()
                .with_photons(10_000.0)
                .with_bead(spot, place)
                .render::<u16>(500.0, seed)
        };
        let rows = track(
            device,
            &Settings::new(size, size),
            &places.iter().zip(0..).flat_map(draw).collect::<Vec<_>>(),
        );
        let is_good = |(row, [x, y, _]): &(_, &[f64; 3])| {
            let row: &&beadvox::tracking::Localization = row;
            row.status.is_ok() && (row.x - x).hypot(row.y - y) < 0.5
        };
        let good = rows.iter().zip(&places).filter(is_good).count();
        assert!(100 * good >= 95 * places.len(), "{size} px: {good} of {}", places.len());
    }
}

fn the_rim_of_a_mask_is_not_the_bead(device: &Device) {
    let mut random = Random::new(4);
    for index in 0..how_many(device, 300, 3) {
        let [x, y] = random.offset(0.0, 6.0).map(|offset| 31.5 + offset);
        let shape = [BeadShape::rings(7.0), BeadShape::dark(2.0), BeadShape::bright(2.0)][index % 3];
        let mut pixels: Vec<u16> =
            Scene::new(64, 64).unwrap().with_bead(shape, [x, y, 2.0]).render(1000.0, index as u64);
        let (radius_px, outside) = (random.between(18.0, 32.0), [0, 0, 30, 4000][random.0.usize(..4)]);
        for (place, pixel) in pixels.iter_mut().enumerate() {
            if ((place % 64) as f64 - 31.5).hypot((place / 64) as f64 - 31.5) > radius_px {
                *pixel = outside;
            }
        }
        let got = track(device, &Settings::new(64, 64), &pixels)[0];
        assert!(!got.status.is_ok() || (got.x - x).hypot(got.y - y) < 0.5, "{index}: {x}, {y}: {got:?}");
    }
}

fn a_ring_through_the_corners_is_no_mask(device: &Device) {
    let mut random = Random::new(5);
    for size in [24, 32, 36, 40, 44, 48, 52] {
        let experiment = Experiment { size, ..Experiment::usual(Optics::default()) };
        let shots =
            (0..how_many(device, 40, 1)).flat_map(|_| experiment.shot(Disturbance::None, &mut random).pixels);
        let rows = track(device, &experiment.settings(), &shots.collect::<Vec<_>>());
        assert!(rows.iter().all(|row| !row.reasons.has(Reasons::MASKED)), "{size} px: {rows:#?}");
    }
}

fn a_flag_says_why(device: &Device) {
    let experiment = Experiment { planes: 21, frames_per_plane: 1, ..Experiment::usual(Optics::default()) };
    let mut tracker = Tracker::new(device, &experiment.settings()).unwrap();
    let (empty, place) = (Scene::new(64, 64).unwrap(), [31.2, 32.1, 4.5]);
    let mut reasons_for = |scene: Scene, table| {
        tracker.set_z_table(table).unwrap();
        let row = tracker.track_rois(&scene.render::<u16>(LEVEL, 1)).unwrap()[0];
        assert_eq!(
            row.status.has(Status::LOST | Status::POOR_MATCH | Status::POOR_Z),
            !row.reasons.is_empty(),
            "{row:?}"
        );
        assert_eq!(row.reasons.to_string().parse::<Reasons>().unwrap(), row.reasons);
        assert!(row.reasons.each().all(|reason| !reason.advice().is_empty()));
        row.reasons
    };
    let with = |shape| empty.clone().with_bead(shape, place);
    assert_eq!(reasons_for(experiment.scene(place), None), Reasons::NONE);
    assert_eq!(reasons_for(empty.clone(), None), Reasons::NO_PATTERN);
    let fading =
        |step: i32| with(BeadShape::spot(3.0).with_contrast(0.5 * 0.9f64.powi(step))).with_photons(500.0);
    let first_flag = (0..20).map(|step| reasons_for(fading(step), None)).find(|reasons| !reasons.is_empty());
    assert_eq!(first_flag, Some(Reasons::FAINT));
    let spot =
        |sigma_px: f64, at: [f64; 2]| (BeadShape::spot(sigma_px).with_contrast(1.0), [at[0], at[1], 0.0]);
    let spots = |spots: &[(BeadShape, [f64; 3])]| {
        spots.iter().fold(empty.clone(), |scene, spot| scene.with_bead(spot.0, spot.1))
    };
    assert!(reasons_for(spots(&[spot(0.7, [31.0, 32.0])]), None).has(Reasons::TINY));
    assert_eq!(
        reasons_for(spots(&[spot(2.0, [31.0, 32.0])]).with_motion_blur(16.0, 0.0), None),
        Reasons::NOT_ROUND
    );
    let on_a_glow = spots(&[spot(13.0, [36.0, 29.0])])
        .with_bead(BeadShape::spot(1.4).with_contrast(0.5), [29.0, 33.0, 0.0]);
    assert_eq!(reasons_for(on_a_glow, None), Reasons::OVERLAPPED);
    let table = experiment.table(&mut Random::new(1));
    let larger = with(BeadShape::sphere(1.7, Optics::default()));
    assert_eq!(reasons_for(larger, Some(&table)), Reasons::UNLIKE_TABLE);
    assert!(reasons_for(experiment.scene(place).with_photons(3.0), Some(&table)).has(Reasons::IMPRECISE_Z));
}

fn clipping_is_seen_at_any_depth_of_bits(device: &Device) {
    for size in [32, 34] {
        let light: Vec<f32> = Scene::new(size, size)
            .unwrap()
            .with_bead(BeadShape::bright(2.0), [16.2, 15.7, 1.0])
            .render(1.0, 1);
        let brightest = light.iter().copied().fold(0.0, f32::max);
        for (bits, shift) in [(10, 0), (10, 6), (12, 0), (12, 4), (14, 0), (14, 2)] {
            let top = (1 << bits) - 1;
            let exposed = |share_of_top: f32| -> Vec<u16> {
                light
                    .iter()
                    .map(|value| ((value / brightest * share_of_top * top as f32) as u32).min(top) as u16)
                    .map(|value| value << shift)
                    .collect()
            };
            let rows = track(device, &Settings::new(size, size), &[exposed(0.95), exposed(1.3)].concat());
            assert!(rows[0].status.is_ok() && rows[1].status == Status::SATURATED, "{bits} bits: {rows:?}");
            let on_purpose = Settings::new(size, size).with_saturation_level(f32::INFINITY);
            assert!(track(device, &on_purpose, &exposed(1.3))[0].status.is_ok());
        }
    }
}

fn huge_z_and_its_error_are_right_through_optics(device: &Device) {
    let round = Optics::default();
    for (name, optics, most_over_bound) in [
        ("round", round, 1.5),
        ("astigmatism 0.1", round.with_astigmatism(0.1, 0.4), 1.8),
        ("coma 0.3", round.with_coma(0.3, 0.0), 1.8),
        ("both", round.with_astigmatism(0.2, 0.0).with_coma(0.3, 0.0), 1.8),
    ] {
        let (experiment, mut random) =
            (Experiment { frames_per_plane: 10, ..Experiment::usual(optics) }, Random::new(6));
        let mut tracker = Tracker::new(device, &experiment.settings()).unwrap();
        tracker.set_z_table(Some(&experiment.table(&mut random))).unwrap();
        let shots: Vec<_> = (0..300).map(|_| experiment.shot(Disturbance::None, &mut random)).collect();
        let rows = tracker
            .track_rois(&shots.iter().flat_map(|shot| shot.pixels.clone()).collect::<Vec<_>>())
            .unwrap();
        let scatter = rms(rows.iter().zip(&shots).map(|(row, shot)| row.z - shot.beads[0][2]));
        let bound = rms(shots[..40]
            .iter()
            .map(|shot| experiment.scene(shot.beads[0]).cramer_rao_bound(0).unwrap()[2]));
        let estimate = rms(rows.iter().map(|row| row.error_z.into()));
        println!(
            "{name}: z scatters by {:.2} × the bound, and {:.2} × its estimate",
            scatter / bound,
            scatter / estimate
        );
        assert!(rows.iter().all(|row| row.status.is_ok()));
        assert!(scatter / bound <= most_over_bound && (1.0 / 1.5..1.5).contains(&(scatter / estimate)));
    }
}
