//! Every bead gets an honest status.

use beadvox::Device;
use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{BeadFinder, Frames, GpuPath, Method, Preset, Settings, Status};

use crate::support::*;

on_devices!([cpu, emulated, cuda](
    empty_rois_are_lost,
    invalid_pixels_are_named_and_disturb_no_other_bead,
    beads_at_the_edge_are_right_and_flagged,
    saturation_and_a_cut_off_iteration_are_flagged,
    of_two_beads_one_is_tracked_and_not_their_middle,
    hot_pixels_are_not_beads,
    hot_and_dead_pixels_do_not_move_a_bead,
));

mod sweeps {
    use super::huge_what_is_ok_is_right;
    crate::support::on_devices!([cpu, cuda](huge_what_is_ok_is_right));
}

fn every_method(size: usize) -> impl Iterator<Item = Settings> {
    let methods = [Method::Qi, Method::CentreOfMass, Method::CrossCorrelation, Method::Gaussian];
    let base = Settings::new(size, size).with_xcor_length_px(16);
    let staged = base.clone().with_preset(Preset::Qtrk).with_gpu_path(GpuPath::Staged);
    [Preset::Default, Preset::Qtrk]
        .into_iter()
        .flat_map(move |preset| methods.map(|method| base.clone().with_preset(preset).with_method(method)))
        .chain([staged])
}

fn empty_rois_are_lost(device: &Device) {
    for size in [16, 32, 64] {
        let noise = |seed: u64| {
            let gradient = 0.15 * (seed % 3) as f64;
            Scene::new(size, size)
                .unwrap()
                .with_photons([100.0, 2.0][seed as usize % 2])
                .with_light_gradient(gradient, 0.0)
                .render::<u8>(100.0, seed)
        };
        let mut pixels: Vec<u8> = (0..how_many(device, 600, 2) as u64).flat_map(noise).collect();
        pixels.extend([0, 255, 77].into_iter().flat_map(|level| vec![level; size * size]));
        for settings in every_method(size).take(if size == 32 { 9 } else { 1 }) {
            let results = track(device, &settings, &pixels);
            assert!(results.iter().all(|got| !got.status.is_ok()), "{settings:?}");
            let found: Vec<_> = results.iter().filter(|got| got.status != Status::LOST).collect();
            assert!(found.is_empty(), "{size} px, {}: {found:#?}", settings.method());
        }
        assert!(track(device, &Settings::new(size, size), &pixels[..size * size])[0].x.is_nan());
    }
}

fn invalid_pixels_are_named_and_disturb_no_other_bead(device: &Device) {
    let clean = bead_stack::<f32>(33, 33, 8, 100.0);
    let mut pixels = clean.clone();
    (pixels[0], pixels[3 * 1089 - 1], pixels[4 * 1089 + 500]) = (f32::NAN, f32::INFINITY, f32::NEG_INFINITY);
    (pixels[6 * 1089 + 500], pixels[6 * 1089 + 501]) = (f32::MAX, f32::MIN);
    for settings in every_method(33) {
        let (got, wanted) = (track(device, &settings, &pixels), track(device, &settings, &clean));
        assert!(
            [0, 2, 4].iter().all(|&roi| got[roi].status == Status::INVALID_PIXELS && got[roi].x.is_nan())
        );
        assert!(!got[6].status.is_ok(), "{:?}", got[6]);
        [1, 3, 5, 7].into_iter().for_each(|roi| assert_agree(&got[roi..=roi], &wanted[roi..=roi], 0.0));
    }
}

fn beads_at_the_edge_are_right_and_flagged(device: &Device) {
    for [x, y] in [[6.0, 30.2], [57.0, 33.4], [31.7, 6.0], [29.1, 57.0], [6.0, 57.0]] {
        let got = track(device, &Settings::new(64, 64), &one_bead(64, [x, y, 3.0]).render::<u8>(120.0, 1))[0];
        assert!(got.status == Status::NEAR_EDGE && (got.x - x).hypot(got.y - y) < 0.05, "{got:?}");
    }
}

fn saturation_and_a_cut_off_iteration_are_flagged(device: &Device) {
    let (settings, scene) = (Settings::new(48, 48), one_bead(48, [22.5, 25.2, 3.0]));
    assert_eq!(track(device, &settings, &scene.render::<u8>(240.0, 1))[0].status, Status::SATURATED);
    let mut pixels = scene.render::<u16>(3900.0, 1);
    assert_eq!(
        track(device, &settings.clone().with_saturation_level(4095.0), &pixels)[0].status,
        Status::SATURATED
    );
    pixels[100] = u16::MAX;
    let with_hot_pixel = track(device, &settings, &pixels)[0];
    assert!(with_hot_pixel.status.is_ok() && (with_hot_pixel.x - 22.5).abs() < 0.02, "{with_hot_pixel:?}");
    let hurried = settings.with_preset(Preset::Qtrk).with_iterations(0);
    let status = track(device, &hurried, &one_bead(48, [21.0, 25.2, 2.0]).render::<u8>(120.0, 1))[0].status;
    assert!(status.has(Status::NOT_CONVERGED), "{status}");
    assert_eq!(status.to_string().parse::<Status>().unwrap(), status);
}

fn of_two_beads_one_is_tracked_and_not_their_middle(device: &Device) {
    let scene = one_bead(64, [22.0, 31.0, 2.0]).with_bead(BeadShape::dark(1.8), [41.0, 32.0, 2.0]);
    let got = track(device, &Settings::new(64, 64), &scene.render::<u8>(120.0, 1))[0];
    assert!((got.x - 22.0).abs().min((got.x - 41.0).abs()) < 0.1, "{got:?}");
}

fn hot_pixels_are_not_beads(device: &Device) {
    let (empty, mut random) = (Scene::new(32, 32).unwrap().with_photons(20.0), fastrand::Rng::with_seed(5));
    let with_hot_pixel = |seed| {
        let mut pixels = empty.render::<u8>(20.0, seed);
        // Single ones, and pairs that touch in each way.
        let (first, value) = (32 * random.usize(8..24) + random.usize(8..24), random.u8(40..));
        (pixels[first], pixels[first + [1, 0, 32, 33][seed as usize % 4]]) = (value, value);
        pixels
    };
    let pixels: Vec<u8> = (0..how_many(device, 400, 1) as u64).flat_map(with_hot_pixel).collect();
    for settings in every_method(32) {
        assert!(track(device, &settings, &pixels).iter().all(|got| !got.status.is_ok()), "{settings:?}");
    }
}

fn hot_and_dead_pixels_do_not_move_a_bead(device: &Device) {
    let mut random = fastrand::Rng::with_seed(6);
    for (size, method) in [(33, Method::Qi), (64, Method::Qi), (48, Method::CrossCorrelation)] {
        let (settings, middle) = (Settings::new(size, size).with_method(method), size as f64 / 2.0);
        let scene = one_bead(size, [middle - 1.3, middle + 0.6, 3.0]);
        let clean: Vec<f32> =
            (0..how_many(device, 100, 2) as u64).flat_map(|seed| scene.render::<f32>(100.0, seed)).collect();
        let mut pixels = clean.clone();
        for (index, roi) in pixels.chunks_mut(size * size).enumerate() {
            // One or two lie on the bead, one anywhere, and one in a corner.
            let on_bead = size * (size / 2 + random.usize(..4)) + size / 2 - random.usize(..4);
            let anywhere = size * random.usize(2..size / 2 - 1) + random.usize(..size);
            let corner = [0, size - 1, size * (size - 1), size * size - 1][index % 4];
            (roi[on_bead], roi[anywhere], roi[corner]) = ([1023.0, -900.0][index % 2], 4095.0, 65_535.0);
            roi[on_bead + [1, 0, size][index % 3]] = roi[on_bead];
        }
        for (got, wanted) in track(device, &settings, &pixels).iter().zip(track(device, &settings, &clean)) {
            let is_near = (got.x - wanted.x).hypot(got.y - wanted.y) < 0.03;
            assert!(is_near && got.status == wanted.status, "{got:?} is not {wanted:?}");
        }
    }
    // Pairs that reach inwards from each edge and from a corner, of which either pixel may be taken first.
    for size in [32, 33] {
        let (settings, last) = (Settings::new(size, size), size - 1);
        let clean = one_bead(size, [15.2, 16.4, 3.0]).render::<f32>(100.0, 1);
        let wanted = track(device, &settings, &clean)[0];
        let pairs = [
            [[0, 10], [1, 10]],
            [[10, 0], [11, 1]],
            [[last, 10], [last - 1, 10]],
            [[10, last], [10, last - 1]],
            [[0, 0], [1, 1]],
        ];
        for pair in pairs {
            let mut pixels = clean.clone();
            pair.iter().for_each(|[x, y]| pixels[y * size + x] = 65_535.0);
            let got = track(device, &settings, &pixels)[0];
            assert!(
                got.status.is_ok() && (got.x - wanted.x).hypot(got.y - wanted.y) < 0.01,
                "{pair:?}: {got:?}"
            );
        }
    }
    // A spot whose deviation is under a pixel is still a bead.
    let spot = |index: usize| ((index % 32) as f32 - 15.0).powi(2) + ((index / 32) as f32 - 16.0).powi(2);
    let pixels: Vec<f32> = (0..32 * 32).map(|index| 10.0 + 900.0 * (-spot(index) / 1.2).exp()).collect();
    let got = track(device, &Settings::new(32, 32), &pixels)[0];
    assert!(!got.status.has(Status::LOST) && (got.x - 15.0).hypot(got.y - 16.0) < 0.01, "{got:?}");
}

/// Sweeps contrast, position and crowding, down to beads whose cores touch.
fn huge_what_is_ok_is_right(device: &Device) {
    let mut random = fastrand::Rng::with_seed(4);
    for size in [32, 64, 100] {
        let mut between = |low: f64, high: f64| low + (high - low) * random.f64();
        let (side, count) = (size as f64, 4_000_000 * 3 / (size * size).max(2000));
        let mut pixels: Vec<u16> = Vec::new();
        let mut truths = Vec::new();
        for seed in 0..count as u64 {
            let radius_px = between(1.2, 1.2 + side / 40.0);
            let shape = [
                BeadShape::dark(radius_px),
                BeadShape::bright(radius_px),
                BeadShape::rings(3.0 * radius_px),
                BeadShape::spot(radius_px),
            ][seed as usize / 4 % 4];
            let (kind, z) = (seed % 4, between(1.5, 4.0));
            let (contrast, reach) = match kind {
                1 => (10f64.powf(between(-1.8, 0.0)), 0.2),
                2 => (between(0.3, 1.0), 0.6),
                _ => (between(0.6, 1.0), 0.2),
            };
            let mut beads = vec![[0; 2].map(|_| side * (0.5 + between(-reach, reach)) - 0.5)];
            for _ in 0..if kind == 3 { 1 + seed / 16 % 3 } else { 0 } {
                let ((sin, cos), apart_px) =
                    (between(0.0, 6.3).sin_cos(), between(4.0 * radius_px, 0.7 * side));
                beads.push([beads[0][0] + apart_px * cos, beads[0][1] + apart_px * sin]);
            }
            let empty = Scene::new(size, size)
                .unwrap()
                .with_photons(if kind == 1 { 1000.0 } else { 5000.0 })
                .with_light_gradient(between(-0.3, 0.3), 0.0);
            let scene = beads
                .iter()
                .fold(empty, |scene, &[x, y]| scene.with_bead(shape.with_contrast(contrast), [x, y, z]));
            pixels.extend(scene.render::<u16>(2000.0, seed));
            truths.push(beads);
        }
        let results = track(device, &Settings::new(size, size), &pixels);
        let is_wrong = |index: usize| {
            truths[index].iter().all(|[x, y]| (results[index].x - x).hypot(results[index].y - y) > 0.5)
        };
        // Beads that touch are the finder's to mark.
        let passes_the_finder = |index: usize| {
            let frames = Frames::new(&pixels[index * size * size..][..size * size], size, size).unwrap();
            let found = BeadFinder::new(&Settings::new(size, size)).find(&frames, 0).unwrap();
            truths[index].len() == 1 || found.iter().any(|bead| !bead.is_clump)
        };
        let wrong: Vec<_> = (0..count)
            .filter(|&index| results[index].status.is_ok() && is_wrong(index) && passes_the_finder(index))
            .collect();
        let ok_share = |kind: usize| {
            results.iter().skip(kind).step_by(4).filter(|got| got.status.is_ok()).count() as f64 * 4.0
                / count as f64
        };
        println!(
            "{size} px: {} of {count} ok yet wrong; ok of clear, faint, off-centre, crowded: {:.3?}",
            wrong.len(),
            [0, 1, 2, 3].map(ok_share)
        );
        let shown: Vec<_> = wrong.iter().map(|&index| (index % 16, results[index], &truths[index])).collect();
        assert!(wrong.len() * 500 < count, "{shown:.3?}");
        assert!(ok_share(0) >= 0.99);
    }
}
