//! The default settings against the truth. Run with `--nocapture` to see the figures.

use std::path::Path;

use beadvox::Device;
use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{
    Frames, Localization, Method, Reasons, Roi, Settings, Status, Tracker, ZTableBuilder,
};

use crate::support::*;

on_devices!([cpu, emulated, cuda](
    the_synthetic_sets_meet_their_targets,
    there_is_no_pixel_locking,
    lamp_and_offset_do_not_matter,
    the_other_methods_are_unbiased,
));

/// Too many ROIs for the emulator, which `paths` ties to the CPU backend.
mod statistics {
    use super::{huge_all_the_motion_is_reported, huge_errors_are_near_the_bound};
    crate::support::on_devices!([cpu, cuda](huge_errors_are_near_the_bound, huge_all_the_motion_is_reported));
}

fn check_set(
    device: &Device,
    folder: &Path,
    name: &str,
    size: usize,
    most_xy_px: f64,
    most_z_planes: Option<f64>,
) {
    let (settings, truth) = (Settings::new(size, size), read_csv(&folder.join(format!("{name}.csv"))));
    let mut tracker = Tracker::new(device, &settings).unwrap();
    let table = most_z_planes.map(|_| {
        table_from_stack(&settings, &Npy::read(&folder.join(format!("{name}_zstack.npy"))).values())
    });
    tracker.set_z_table(table.as_ref()).unwrap();
    let results = Npy::read(&folder.join(format!("{name}.npy"))).track(&mut tracker, truth.len());
    let rows = || results.iter().zip(&truth);
    let xy_px =
        rms(rows()
            .flat_map(|(got, truth)| [got.x - number(truth, "true_x"), got.y - number(truth, "true_y")]));
    let z_planes =
        most_z_planes.map(|_| rms(rows().skip(4).map(|(got, truth)| got.z - number(truth, "true_z"))));
    let error_px = rms(results.iter().map(|got| got.error_px.into()));
    println!("{name}: xy {xy_px:.4} px (estimated {error_px:.4}), z {z_planes:.4?} planes");
    assert!(xy_px <= most_xy_px && z_planes <= most_z_planes, "{name}: {xy_px} px, {z_planes:?} planes");
    assert!((0.5..2.0).contains(&(error_px / xy_px)), "{name}: estimated {error_px} px");
    assert!(name.ends_with("edge") || results.iter().all(|got| got.status.is_ok()), "{name}: {results:#?}");
}

fn the_synthetic_sets_meet_their_targets(device: &Device) {
    check_set(device, &own_data(), "syn64", 64, 0.005, Some(0.022));
    check_set(device, &own_data(), "syn32", 32, 0.006, Some(0.038));
    check_set(device, &own_data(), "syn64_faint", 64, 0.06, None);
    check_set(device, &own_data(), "syn64_edge", 64, 0.02, None);
}

#[test]
#[ignore = "needs the shared data"]
fn shared_syn100_meets_its_targets() {
    check_set(&Device::cpu(), &shared_data(), "syn100", 100, 0.005, Some(0.018));
}

#[test]
#[ignore = "needs the shared data"]
fn shared_real_beads_move_with_their_crop() {
    for (name, size) in [("real_movie64_a", 64), ("real_movie64_b", 64), ("real_single200", 200)] {
        let values = Npy::read(&shared_data().join(format!("{name}.npy"))).values();
        let mut tracker = Tracker::new(&Device::cpu(), &Settings::new(size - 8, size - 8)).unwrap();
        let results = track_frames(
            &mut tracker,
            &Frames::new(&values, size, size).unwrap(),
            &[Roi::new(0, 1), Roi::new(5, 7)],
        );
        // The cores of these beads reach 255.
        let is_usable = |status: Status| status.is_ok() || status == Status::SATURATED;
        assert!(results.iter().all(|got| is_usable(got.status)), "{name}: {results:#?}");
        let apart_px = rms(results.chunks(2).flat_map(|pair| [pair[0].x - pair[1].x, pair[0].y - pair[1].y]));
        println!("{name}: two crops differ by {apart_px:.4} px");
        assert!(apart_px < 0.02);
    }
}

fn shapes(size: usize) -> [(&'static str, BeadShape); 5] {
    let scale = (size as f64 / 32.0).sqrt();
    [
        ("dark", BeadShape::dark(1.4 * scale)),
        ("bright", BeadShape::bright(1.6 * scale)),
        ("inverted", BeadShape::dark(1.2).with_contrast(-0.6)),
        ("rings", BeadShape::rings(4.5 * scale)),
        ("spot", BeadShape::spot(1.8 * scale).with_contrast(2.0)),
    ]
}

fn huge_errors_are_near_the_bound(device: &Device) {
    let mut random = fastrand::Rng::with_seed(3);
    let mut worst: f64 = 0.0;
    for (size, gradient) in [(32, 0.0), (32, 0.3), (64, 0.0), (64, 0.3), (128, 0.3)] {
        for (name, shape) in shapes(size) {
            let mut scene = |z: f64| {
                let [x, y] = [(); 2].map(|()| size as f64 / 2.0 - 2.5 + 4.0 * random.f64());
                (
                    Scene::new(size, size)
                        .unwrap()
                        .with_light_gradient(gradient, 0.0)
                        .with_bead(shape, [x, y, z]),
                    [x, y, z],
                )
            };
            let settings = Settings::new(size, size);
            let mut builder = ZTableBuilder::new(device, &settings).unwrap().without_images();
            for plane in 0..30 {
                let (scene, [.., z]) = scene(2.0 + 0.07 * plane as f64);
                let pixels: Vec<f32> = scene.with_photons(100_000.0).render(1.0, 1000 + plane);
                builder.add(&Frames::new(&pixels, size, size).unwrap(), &[Roi::new(0, 0)], z).unwrap();
            }
            let beads: Vec<_> = (0..200).map(|index| scene(2.8 + 0.002 * f64::from(index))).collect();
            let pixels: Vec<u16> =
                beads.iter().zip(0..).flat_map(|(bead, seed)| bead.0.render::<u16>(5000.0, seed)).collect();
            let mut tracker = Tracker::new(device, &settings).unwrap();
            tracker.set_z_table(Some(&builder.finish().unwrap())).unwrap();
            let results = tracker.track_rois(&pixels).unwrap();
            let (rows, bound) = (
                || results.iter().zip(beads.iter().map(|bead| bead.1)),
                beads[100].0.cramer_rao_bound(0).unwrap(),
            );
            let xy =
                rms(rows().flat_map(|(got, [x, y, _])| [(got.x - x) / bound[0], (got.y - y) / bound[1]]));
            let z = rms(rows().map(|(got, [.., z])| (got.z - z) / bound[2]));
            println!("{size} px, gradient {gradient}, {name}: xy {xy:.2}, z {z:.2} × the bound");
            // The width of a plain spot changes so little that its z is uncertain by a good part of a plane.
            let is_trusted = |got: &&Localization| {
                got.status.is_ok() || name == "spot" && got.reasons == Reasons::IMPRECISE_Z
            };
            let flagged: Vec<_> = results.iter().filter(|got| !is_trusted(got)).collect();
            assert!(xy > 0.8 && z > 0.8 && 100 * flagged.len() < results.len(), "{flagged:?}");
            worst = largest([worst, xy, z]);
        }
    }
    assert!(worst <= 1.5, "{worst} × the bound");
}

fn huge_all_the_motion_is_reported(device: &Device) {
    for (size, photons, contrast, count) in
        [(32, 5000.0, 1.0, 300), (100, 5000.0, 1.0, 100), (64, 500.0, 0.3, 3000)]
    {
        let offsets: Vec<f64> =
            (0..count).map(|index| 6.0 * f64::from(index) / f64::from(count - 1) - 3.0).collect();
        let scene = |offset: f64| {
            let position = [size as f64 / 2.0 + offset, size as f64 / 2.0 - 0.7 * offset, 3.0];
            Scene::new(size, size)
                .unwrap()
                .with_photons(photons)
                .with_bead(BeadShape::dark(1.8).with_contrast(contrast), position)
        };
        let pixels: Vec<u16> = offsets
            .iter()
            .zip(0..)
            .flat_map(|(&offset, seed)| scene(offset).render::<u16>(2000.0, seed))
            .collect();
        let results = track(device, &Settings::new(size, size), &pixels);
        let slope = results.iter().zip(&offsets).map(|(got, offset)| got.x * offset).sum::<f64>()
            / offsets.iter().map(|offset| offset * offset).sum::<f64>();
        println!("{size} px, {photons} photons: {:.3}% of the motion", 100.0 * slope);
        let is_astray = |(got, offset): &(&Localization, &f64)| {
            (got.x - size as f64 / 2.0 - **offset).abs().total_cmp(&1.0).is_gt()
        };
        assert!((slope - 1.0).abs() <= 0.002, "{:#?}", results.iter().zip(&offsets).find(is_astray));
    }
}

fn there_is_no_pixel_locking(device: &Device) {
    let steps = how_many(device, 100, 8);
    for (name, shape) in shapes(32) {
        let positions: Vec<_> = (0..steps)
            .map(|step| step as f64 / steps as f64)
            .map(|t| [15.0 + t, 15.3 + 0.6 * t, 3.0])
            .collect();
        let draw =
            |&position| Scene::new(32, 32).unwrap().with_bead(shape, position).render_noise_free::<f32>(1.0);
        let results =
            track(device, &Settings::new(32, 32), &positions.iter().flat_map(draw).collect::<Vec<_>>());
        let errors = results.iter().zip(&positions).flat_map(|(got, [x, y, _])| [got.x - x, got.y - y]);
        let worst_px = errors.map(f64::abs).max_by(f64::total_cmp).unwrap();
        println!("{name}: locking {worst_px:.5} px");
        assert!(worst_px <= 0.002 && results.iter().all(|got| got.status.is_ok()));
    }
}

fn lamp_and_offset_do_not_matter(device: &Device) {
    let settings = Settings::new(64, 64);
    let faint = Scene::new(64, 64)
        .unwrap()
        .with_photons(500.0)
        .with_bead(BeadShape::dark(1.8).with_contrast(0.4), [33.5, 29.5, 3.0]);
    for scene in [one_bead(64, [33.5, 31.5, 3.0]).with_light_gradient(0.3, -0.1), faint] {
        let pixels: Vec<f32> = scene.render(200.0, 5);
        let plain = track(device, &settings, &pixels);
        assert!(plain[0].status.is_ok());
        for (gain, offset) in [(1.0, 1000.0), (1.0, -200.0), (1e-9, 0.0), (3e8, 0.0), (-1.0, 60_000.0)] {
            let changed: Vec<f32> = pixels.iter().map(|value| value * gain + offset).collect();
            assert_agree(&track(device, &settings, &changed), &plain, 2e-4);
        }
    }
}

fn the_other_methods_are_unbiased(device: &Device) {
    for (method, shape, most_px) in [
        (Method::CrossCorrelation, BeadShape::dark(1.8), 0.05),
        (Method::Gaussian, BeadShape::spot(2.0).with_contrast(5.0), 0.02),
        (Method::Gaussian, BeadShape::spot(2.0).with_contrast(-0.7), 0.05),
    ] {
        let z = if method == Method::Gaussian { 0.0 } else { 2.0 };
        let pixels: Vec<u16> =
            Scene::new(48, 40).unwrap().with_bead(shape, [26.3, 17.8, z]).render(1000.0, 1);
        let got =
            track(device, &Settings::new(48, 40).with_method(method).with_gaussian_sigma_px(2.0), &pixels)[0];
        assert!((got.x - 26.3).hypot(got.y - 17.8) < most_px && got.status.is_ok(), "{method}: {got:?}");
    }
}
