//! Building and using tables with images.

use beadvox::tracking::simulation::{BeadShape, Optics, Scene};
use beadvox::tracking::{Frames, ImageReport, Preset, Roi, Settings, Status, Tracker, ZTable, ZTableBuilder};
use beadvox::{Device, ErrorKind};

use crate::experiments::{Experiment, LEVEL, Random, Sweep};
use crate::support::{assert_agree, largest, on_devices, track_frames};

on_devices!([cpu, emulated, cuda](
    a_setting_turns_the_fit_off,
    the_centre_settles_quickly_through_strong_coma,
    each_bead_is_fitted_to_its_own_images,
    dust_is_weighted_out_or_flagged,
    z_beyond_the_table_is_flagged,
));

fn small(radius_um: f64) -> Experiment {
    let optics = Optics::default().with_coma(0.25, 0.5);
    Experiment { size: 40, radius_um, first_z_um: 2.0, planes: 15, ..Experiment::usual(optics) }
}

fn table_of(experiment: &Experiment) -> ZTable {
    experiment.image_table(Sweep { margin_px: 4, ..Sweep::default() }, &mut Random::new(41))
}

fn a_setting_turns_the_fit_off(device: &Device) {
    let experiment = small(0.6);
    let (table, pixels) =
        (table_of(&experiment), experiment.scene([19.2, 20.1, 2.63]).render::<u16>(LEVEL, 1));
    let mut radial = Tracker::new(device, &experiment.settings().with_fit_images(false)).unwrap();
    radial.set_z_table(Some(&table)).unwrap();
    let without_table = Tracker::new(device, &experiment.settings()).unwrap().track_rois(&pixels).unwrap()[0];
    let [off, on] = [radial, experiment.tracker(device, &table)]
        .map(|mut tracker| tracker.track_rois(&pixels).unwrap()[0]);
    assert_eq!((off.x, off.y, off.iterations), (without_table.x, without_table.y, without_table.iterations));
    assert!(on.iterations > off.iterations && largest([on.z - 2.63, off.z - 2.63]) < 0.01, "{on:?} {off:?}");
}

/// Plain steps would take five to eight passes.
fn the_centre_settles_quickly_through_strong_coma(device: &Device) {
    let shape = BeadShape::sphere(1.0, Optics::default().with_coma(0.9, 0.3).with_astigmatism(0.15, 1.0));
    let mut tracker = Tracker::new(device, &Settings::new(100, 100)).unwrap();
    for z_um in [5.5, 7.0] {
        let [first, second] = [[49.2, 49.9], [50.57, 48.29]].map(|[x, y]| {
            let pixels: Vec<f32> =
                Scene::new(100, 100).unwrap().with_bead(shape, [x, y, z_um]).render_noise_free(LEVEL);
            let found = tracker.track_rois(&pixels).unwrap()[0];
            assert!(found.status.is_ok() && found.iterations <= 4, "{found:?}");
            [found.x - x, found.y - y]
        });
        assert!(largest([first[0] - second[0], first[1] - second[1]]) < 0.002, "{first:?} {second:?}");
    }
}

fn each_bead_is_fitted_to_its_own_images(device: &Device) {
    let beads = [small(0.6), small(0.9)];
    let image = |z: f64, seed: u64| -> Vec<u16> {
        beads.iter().flat_map(|bead| bead.scene([19.3, 19.8, z]).render::<u16>(LEVEL, seed)).collect()
    };
    let mut builder = ZTableBuilder::new(device, &beads[0].settings()).unwrap().with_images().unwrap();
    let rois = [Roi::new(0, 0), Roi::new(0, 40)];
    for plane in 0..15 {
        let z = beads[0].z_of(plane as f64);
        builder.add(&Frames::new(&image(z, plane), 40, 80).unwrap(), &rois, z).unwrap();
    }
    let (table, pixels) = (builder.finish().unwrap(), image(2.74, 99));
    let frames = Frames::new(&pixels, 40, 80).unwrap();
    let own = track_frames(&mut beads[0].tracker(device, &table), &frames, &rois);
    assert!(own.iter().all(|row| row.status.is_ok() && (row.z - 2.74).abs() < 0.01), "{own:#?}");

    let mut reordered = beads[0].tracker(device, &table.select(&[1, 1, 0]).unwrap());
    assert_agree(
        &track_frames(&mut reordered, &frames, &[rois[0].with_bead(2), rois[1].with_bead(0)]),
        &own,
        0.0,
    );
    let swapped = track_frames(&mut reordered, &frames, &[rois[0].with_bead(1), rois[1].with_bead(2)]);
    assert!(swapped.iter().all(|row| !row.trusted()[2]), "{swapped:#?}");
}

fn dust_is_weighted_out_or_flagged(device: &Device) {
    let experiment = small(0.6);
    let mut tracker = experiment.tracker(device, &table_of(&experiment));
    let clean = experiment.scene([19.2, 20.1, 2.63]);
    let dusty = |contrast: f64, [x, y]: [f64; 2]| {
        clean.clone().with_bead(BeadShape::spot(1.5).with_contrast(contrast), [x, y, 0.0])
    };
    let scenes = [clean.clone(), dusty(-0.4, [30.0, 26.0]), dusty(-0.6, [23.0, 20.0])];
    let rows = tracker
        .track_rois(&scenes.iter().flat_map(|scene| scene.render::<u16>(LEVEL, 1)).collect::<Vec<_>>())
        .unwrap();
    let is_right = |index: usize| {
        (rows[index].x - rows[0].x).hypot(rows[index].y - rows[0].y) < 0.05
            && (rows[index].z - rows[0].z).abs() < 0.01
    };
    assert!(rows[1].status.is_ok() && is_right(1), "{rows:#?}");
    assert!(!rows[2].status.is_ok() || is_right(2), "{rows:#?}");
}

fn z_beyond_the_table_is_flagged(device: &Device) {
    let experiment = small(0.6);
    let mut tracker = experiment.tracker(device, &table_of(&experiment));
    for z in [1.8, 3.6] {
        let row = tracker.track_rois(&experiment.scene([19.2, 20.1, z]).render::<u16>(LEVEL, 1)).unwrap()[0];
        assert!(row.status.has(Status::Z_OUTSIDE_TABLE) && row.z.is_nan(), "{row:?}");
    }
}

/// The stage drifts by 0.6 px in x while it sweeps, and the optics are perfect.
#[test]
fn references_tell_the_drift_of_the_stage_from_a_shift_by_the_optics() {
    let report = |references: &[u32]| {
        let mut builder =
            ZTableBuilder::new(&Device::cpu(), &Settings::new(40, 40)).unwrap().with_images().unwrap();
        builder.set_references(references);
        for plane in 0..31 {
            let (x, z) = (19.0 + 0.02 * plane as f64, 2.0 + 0.05 * plane as f64);
            let bead = |scene: Scene, y: f64| scene.with_bead(BeadShape::dark(2.0), [x, y, z]);
            let pixels: Vec<u16> =
                [19.5, 69.5].into_iter().fold(Scene::new(40, 90).unwrap(), bead).render(LEVEL, plane);
            builder
                .add(&Frames::new(&pixels, 40, 90).unwrap(), &[Roi::new(0, 0), Roi::new(0, 50)], z)
                .unwrap();
        }
        builder.finish().map(|table| table.report(0).unwrap().images.unwrap())
    };
    let [assumed, measured] = [&[][..], &[1]].map(|references| report(references).unwrap());
    assert!((assumed.assumed_drift_px - 0.6).abs() < 0.02 && assumed.shift_px[0] < 0.02);
    assert!(measured.assumed_drift_px == 0.0 && measured.shift_px[0] < 0.02);
    assert!(report(&[2]).unwrap_err().to_string().contains("reference bead 2 was found in no frame"));
}

/// The model of a round bead from 41 planes, each of which `scene` draws from its number and its z.
fn table_from(mut scene: impl FnMut(usize, f64) -> Scene) -> ZTable {
    let mut builder =
        ZTableBuilder::new(&Device::cpu(), &Settings::new(48, 48)).unwrap().with_images().unwrap();
    for plane in 0..41 {
        let z = 2.0 + 0.1 * plane as f64;
        let pixels: Vec<u16> = scene(plane, z).render(LEVEL, plane as u64);
        builder.add(&Frames::new(&pixels, 64, 64).unwrap(), &[Roi::new(8, 8)], z).unwrap();
    }
    builder.finish().unwrap()
}

fn round_bead(x: f64, z: f64) -> Scene {
    Scene::new(64, 64).unwrap().with_bead(BeadShape::sphere(1.0, Optics::default()), [x, 31.5, z])
}

#[test]
fn the_beads_own_motion_in_the_stack_is_not_taken_for_a_shift_by_the_optics() {
    let mut random = Random::new(42);
    for (step_px, memory, slip_px) in
        [(1.5, 0.5, 0.0), (0.5, 0.8, 0.0), (0.2, 0.9, 0.0), (0.0, 0.0, 3.0), (0.0, 0.0, 1.0)]
    {
        let mut offset_px = 0.0;
        let table = table_from(|plane, z| {
            offset_px = memory * offset_px + random.between(-step_px, step_px);
            round_bead(31.0 + offset_px + if plane > 20 { slip_px } else { 0.0 }, z)
        });
        let report = table.report(0).unwrap().images.unwrap();
        assert!(
            report.shift_px[0] <= if slip_px > 0.0 { 0.01 } else { 0.7 }
                && report.jitter_px > ImageReport::STILL_PX,
            "{step_px}, {slip_px}: {report:?}"
        );
    }
    let bowed = table_from(|_, z| round_bead(31.0 + 0.25 * (z - 4.0).powi(2) + random.between(-0.1, 0.1), z));
    let believed_px = bowed.report(0).unwrap().images.unwrap().shift_px[0];
    assert!(
        (0.4..=0.7).contains(&believed_px),
        "of a curve like that of coma, a part is believed: {believed_px}"
    );
    let slanted = table_from(|_, z| round_bead(29.0 + 0.6 * z + random.between(-0.1, 0.1), z));
    assert!((slanted.report(0).unwrap().images.unwrap().assumed_drift_px - 2.4).abs() < 0.1);
}

#[test]
fn a_plane_through_which_something_passes_is_left_out() {
    let passer = BeadShape::sphere(1.0, Optics::default());
    let table = table_from(|plane, z| match plane {
        20 => round_bead(31.5, z).with_bead(passer, [54.0, 38.0, 2.0]),
        _ => round_bead(31.5, z),
    });
    let mut tracker = Tracker::new(&Device::cpu(), table.settings()).unwrap();
    tracker.set_z_table(Some(&table)).unwrap();
    for z in (0..10).map(|step| 3.8 + 0.04 * f64::from(step)) {
        let pixels: Vec<u16> = round_bead(31.5, z).render(LEVEL, 7);
        let row = track_frames(&mut tracker, &Frames::new(&pixels, 64, 64).unwrap(), &[Roi::new(8, 8)])[0];
        assert!(!row.status.is_ok() || (row.z - z).abs() < 0.01, "{z}: {row:?}");
    }
}

/// 44 images of 102 by 104 values in 16 bits are 0.93 MB.
#[test]
fn a_hundred_planes_need_at_most_44_images() {
    let optics = Optics::default().with_astigmatism(0.2, 1.0);
    let experiment = Experiment {
        size: 48,
        planes: 100,
        first_z_um: 1.0,
        frames_per_plane: 5,
        ..Experiment::usual(optics)
    };
    let report = table_of(&experiment).report(0).unwrap().images.unwrap();
    assert!(report.images <= 44 && report.held_out_error < 0.003, "{report:?}");
}

#[test]
fn images_are_refused_where_they_cannot_work() {
    let builder = |settings: &Settings| ZTableBuilder::new(&Device::cpu(), settings).unwrap();
    let for_qtrk = builder(&Settings::new(40, 40).with_preset(Preset::Qtrk)).with_images();
    assert_eq!(for_qtrk.unwrap_err().kind(), ErrorKind::InvalidSetting);

    let (experiment, mut begun) = (small(0.6), builder(&Settings::new(40, 40)));
    let pixels = experiment.scene([19.2, 20.1, 2.0]).render::<u16>(LEVEL, 1);
    begun.add(&Frames::new(&pixels, 40, 40).unwrap(), &[Roi::new(0, 0)], 0.0).unwrap();
    assert_eq!(begun.with_images().unwrap_err().kind(), ErrorKind::InvalidInput);

    let table = table_of(&experiment);
    let other_size = Tracker::new(&Device::cpu(), &Settings::new(48, 48)).unwrap().set_z_table(Some(&table));
    assert_eq!(other_size.unwrap_err().kind(), ErrorKind::Mismatch);
    assert!(table.model_image(0, 9.0).is_err() && table.model_image(1, 2.5).is_err());
}
