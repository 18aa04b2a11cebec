//! The image fit against the Cramér-Rao bound and the true motion. Run with `--nocapture` for the figures.

use std::f64::consts::TAU;

use beadvox::Device;
use beadvox::tracking::simulation::Optics;
use beadvox::tracking::{Frames, Localization, Roi, Tracker};

use crate::experiments::{Disturbance, Experiment, LEVEL, Random, Sweep};
use crate::plain::{Equation, least_squares};
use crate::support::{largest, on_devices, rms, track_frames};

on_devices!([cpu, cuda](
    huge_the_fit_is_at_the_bound_through_imperfect_optics,
    huge_one_noisy_frame_a_plane_is_enough,
    huge_jitter_and_uneven_steps_in_the_stack_do_not_spoil_z,
));

const ROOMY: Sweep = Sweep {
    margin_px: 8,
    jitter_px: 0.0,
    unevenness_planes: 0.0,
    is_noisy: false,
    comes_back: false,
    drift_px: 0.0,
};

fn position(row: &Localization) -> [f64; 3] {
    [row.x, row.y, row.z]
}

/// About the mean, since aberrations give x and y a constant offset.
fn deviation(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let mean = values.clone().sum::<f64>() / values.clone().count() as f64;
    rms(values.map(|value| value - mean))
}

#[derive(Debug)]
struct Precision {
    over_bound: [f64; 3],
    /// Sideways, and along z.
    over_estimate: [f64; 2],
    ok_share: f64,
}

fn precision(experiment: &Experiment, tracker: &mut Tracker, random: &mut Random) -> Precision {
    let shots: Vec<_> = (0..1000).map(|_| experiment.shot(Disturbance::None, random)).collect();
    let rows =
        tracker.track_rois(&shots.iter().flat_map(|shot| shot.pixels.clone()).collect::<Vec<_>>()).unwrap();
    let good = || rows.iter().zip(&shots).filter(|(row, _)| row.status.is_ok());
    let scatter = [0, 1, 2]
        .map(|axis| deviation(good().map(move |(row, shot)| position(row)[axis] - shot.beads[0][axis])));
    let bounds: Vec<[f64; 3]> = (2..experiment.planes - 3)
        .map(|plane| [experiment.middle(), experiment.middle(), experiment.z_of(plane as f64 + 0.5)])
        .map(|place| experiment.scene(place).cramer_rao_bound(0).unwrap())
        .collect();
    Precision {
        over_bound: [0, 1, 2].map(|axis| scatter[axis] / rms(bounds.iter().map(|bound| bound[axis]))),
        over_estimate: [
            rms([scatter[0], scatter[1]]) / rms(good().map(|(row, _)| row.error_px.into())),
            scatter[2] / rms(good().map(|(row, _)| row.error_z.into())),
        ],
        ok_share: good().count() as f64 / rows.len() as f64,
    }
}

/// Of frames without noise: the largest error in the share of an axis' motion that is reported, and the largest share
/// of the motion in z that shows in x or y.
fn motion_errors(
    experiment: &Experiment,
    pixel_um: f64,
    tracker: &mut Tracker,
    random: &mut Random,
) -> [f64; 2] {
    let places: Vec<[f64; 3]> = (0..200).map(|_| experiment.any_position(random)).collect();
    let pixels: Vec<f32> =
        places.iter().flat_map(|&place| experiment.scene(place).render_noise_free::<f32>(LEVEL)).collect();
    let rows = tracker.track_rois(&pixels).unwrap();
    let responses = [0, 1, 2].map(|axis| {
        let equation = |(row, &[x, y, z]): (&Localization, &[f64; 3])| Equation {
            weight: 1.0,
            shapes: vec![x, y, z, 1.0],
            value: position(row)[axis],
        };
        least_squares(&rows.iter().zip(&places).map(equation).collect::<Vec<_>>())
    });
    [
        largest((0..3).map(|axis| responses[axis][axis] - 1.0)),
        largest((0..2).map(|axis| responses[axis][2] * pixel_um)),
    ]
}

/// The largest change of z, in nm, when the ROI moves by 8 px.
fn change_with_the_roi_nm(experiment: &Experiment, tracker: &mut Tracker) -> f64 {
    let frame = Experiment { size: experiment.size + 16, ..*experiment };
    let rois = [[8, 8], [0, 8], [16, 8], [8, 0], [8, 16]].map(|[x, y]| Roi::new(x, y).with_bead(0));
    largest([0.2, 0.53, 0.85].into_iter().flat_map(|share| {
        let place =
            [frame.middle() + 0.1, frame.middle() - 0.2, experiment.z_of(share * experiment.planes as f64)];
        let pixels: Vec<f32> = frame.scene(place).render_noise_free(LEVEL);
        let rows = track_frames(tracker, &Frames::new(&pixels, frame.size, frame.size).unwrap(), &rois);
        assert!(rows.iter().all(|row| row.status.is_ok()), "{rows:#?}");
        rows.iter().map(|row| 1000.0 * (row.z - rows[0].z)).collect::<Vec<_>>()
    }))
}

/// Returns what misses its target.
fn check_targets(
    device: &Device,
    experiment: &Experiment,
    pixel_um: f64,
    sweep: Sweep,
    seed: u64,
) -> Vec<&'static str> {
    let mut random = Random::new(seed);
    let mut tracker = experiment.tracker(device, &experiment.image_table(sweep, &mut random));
    let got = precision(experiment, &mut tracker, &mut random);
    let [motion, crosstalk] = motion_errors(experiment, pixel_um, &mut tracker, &mut random);
    let change_nm = change_with_the_roi_nm(experiment, &mut tracker);
    println!(
        "margin {} px: {got:.3?}; motion off by {:.3}%, z shows sideways by {:.4}%, a moved ROI changes z by {change_nm:.2} nm",
        sweep.margin_px,
        100.0 * motion,
        100.0 * crosstalk
    );
    let targets = [
        ("scatter", largest(got.over_bound) <= if sweep.margin_px > 0 { 1.15 } else { 1.3 }),
        ("estimates", largest(got.over_estimate.map(|ratio| ratio.recip() - 1.0)) <= 0.25),
        ("ok", got.ok_share >= 0.99),
        ("motion", motion <= 0.002),
        ("crosstalk", crosstalk < 0.0005),
        ("moved ROI", change_nm <= 1.0),
    ];
    targets.into_iter().filter(|(_, is_met)| !is_met).map(|(name, _)| name).collect()
}

fn huge_the_fit_is_at_the_bound_through_imperfect_optics(device: &Device) {
    let round = Optics::default();
    let both = round.with_coma(0.3, 1.0).with_astigmatism(0.3, 2.5);
    let cases = [(round, ROOMY), (round.with_coma(0.3, 0.0), ROOMY), (both, ROOMY), (both, Sweep::default())];
    let misses = cases.map(|(optics, sweep)| {
        check_targets(
            device,
            &Experiment { frames_per_plane: 20, ..Experiment::usual(optics) },
            0.11,
            sweep,
            21,
        )
    });
    assert!(misses.iter().all(Vec::is_empty), "{misses:?}");
}

#[test]
#[ignore = "takes a minute"]
fn long_the_fit_is_at_the_bound_for_other_beads_and_microscopes() {
    let misses = (300..312).map(|seed| {
        let mut random = Random::new(seed);
        let pixel_um = random.between(0.095, 0.13);
        let optics = (Optics::default().with_pixel_um(pixel_um).with_aperture(random.between(0.8, 1.1)))
            .with_coma(random.between(0.0, 0.3), random.between(0.0, TAU))
            .with_astigmatism(random.between(0.0, 0.3), random.between(0.0, TAU));
        let experiment = Experiment {
            radius_um: random.between(0.5, 1.4),
            first_z_um: random.between(1.5, 3.5),
            planes: 41,
            frames_per_plane: 20,
            ..Experiment::usual(optics)
        };
        let sweep = if seed % 3 == 0 { Sweep::default() } else { ROOMY };
        check_targets(&Device::cpu(), &experiment, pixel_um, sweep, seed)
    });
    let misses: Vec<_> = misses.collect();
    assert!(misses.iter().all(Vec::is_empty), "{misses:?}");
}

fn huge_one_noisy_frame_a_plane_is_enough(device: &Device) {
    let optics = Optics::default().with_coma(0.3, 4.0).with_astigmatism(0.2, 1.0);
    let (experiment, mut random) =
        (Experiment { frames_per_plane: 1, ..Experiment::usual(optics) }, Random::new(22));
    let mut tracker = experiment.tracker(device, &experiment.image_table(ROOMY, &mut random));
    let got = precision(&experiment, &mut tracker, &mut random);
    println!("one frame a plane: {got:.3?}");
    assert!(got.ok_share >= 0.95 && largest(got.over_bound) < 1.7, "{got:?}");
}

fn huge_jitter_and_uneven_steps_in_the_stack_do_not_spoil_z(device: &Device) {
    let (experiment, mut random) = (
        Experiment { frames_per_plane: 20, ..Experiment::usual(Optics::default().with_coma(0.3, 2.0)) },
        Random::new(23),
    );
    let sweep = Sweep { jitter_px: 0.5, unevenness_planes: 0.35, ..ROOMY };
    let mut tracker = experiment.tracker(device, &experiment.image_table(sweep, &mut random));
    let got = precision(&experiment, &mut tracker, &mut random);
    println!("a stack with jitter: {got:.3?}");
    // The jitter blurs how far the optics shift the image at each z, but most of that is still taken out.
    assert!(got.ok_share >= 0.99 && got.over_bound[2] <= 1.15 && largest(got.over_bound) < 10.0, "{got:?}");
}
