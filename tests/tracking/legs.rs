//! Sweeps that drift, come back, or have noisy readings.

use beadvox::tracking::simulation::Optics;
use beadvox::tracking::{Frames, Roi, ZTable, ZTableBuilder};
use beadvox::{Device, ErrorKind};

use crate::experiments::{Experiment, LEVEL, Look, Random, Sweep};
use crate::support::{assert_fails, largest};

fn experiment(optics: Optics) -> Experiment {
    Experiment { size: 48, planes: 31, electrons: 20_000.0, frames_per_plane: 1, ..Experiment::usual(optics) }
}

/// How far a bead that moves only in z seems to move along x.
fn false_motion_px(experiment: &Experiment, table: &ZTable) -> f64 {
    let image =
        |plane| experiment.scene([23.3, 23.6, experiment.z_of(plane)]).render_noise_free::<f32>(LEVEL);
    let rows =
        experiment.tracker(&Device::cpu(), table).track_rois(&[2.0, 15.0, 28.0].map(image).concat()).unwrap();
    largest(rows.iter().map(|row| row.x - rows[0].x))
}

/// A frame for each pair of a true and a stated plane.
fn builder_of(experiment: &Experiment, planes: impl IntoIterator<Item = (f64, f64)>) -> ZTableBuilder {
    let mut builder = ZTableBuilder::new(&Device::cpu(), &experiment.settings()).unwrap();
    for (seed, (plane, stated)) in (0..).zip(planes) {
        let pixels: Vec<u16> = experiment.scene([23.3, 23.6, experiment.z_of(plane)]).render(LEVEL, seed);
        builder
            .add(&Frames::new(&pixels, 48, 48).unwrap(), &[Roi::new(0, 0)], experiment.z_of(stated))
            .unwrap();
    }
    builder
}

#[test]
fn a_round_pattern_that_moves_in_a_single_pass_is_drifting() {
    let round = experiment(Optics::default());
    for drift_px in [0.005, 0.03] {
        let table = round.image_table(Sweep { drift_px, ..Sweep::default() }, &mut Random::new(1));
        let assumed_px = table.report(0).unwrap().images.unwrap().assumed_drift_px;
        assert!(
            (assumed_px - 30.0 * drift_px).abs() < 0.01 && false_motion_px(&round, &table) < 0.01,
            "{assumed_px}"
        );
    }
}

#[test]
fn a_sweep_that_comes_back_tells_drift_from_tilted_light() {
    let tilted = experiment(Optics::default().with_shifted_lamp(0.04, 0.0));
    let [single, both] = [false, true].map(|comes_back| {
        let sweep = Sweep { comes_back, drift_px: 0.02, unevenness_planes: 0.2, ..Sweep::default() };
        false_motion_px(&tilted, &tilted.image_table(sweep, &mut Random::new(2)))
    });
    assert!(single > 0.2 && both < 0.02, "{single}, {both}");
}

#[test]
fn hysteresis_is_measured_and_averaged_out() {
    let (round, planes) = (experiment(Optics::default()), || (0..31).map(f64::from));
    let builder = builder_of(
        &round,
        planes().map(|plane| (plane - 0.4, plane)).chain(planes().rev().map(|plane| (plane + 0.4, plane))),
    );
    builder.check().unwrap();
    let table = builder.finish().unwrap();
    assert!(table.hysteresis().is_some_and(|lag| (lag - 0.08).abs() < 0.005), "{:?}", table.hysteresis());
    let pixels: Vec<f32> = round.scene([23.3, 23.6, 5.0]).render_noise_free(LEVEL);
    assert!((round.tracker(&Device::cpu(), &table).track_rois(&pixels).unwrap()[0].z - 5.0).abs() < 0.005);
    assert_eq!(builder_of(&round, planes().zip(planes())).finish().unwrap().hysteresis(), None);
}

#[test]
fn a_turn_that_the_positions_lack_is_refused_but_the_focus_is_not() {
    let stated = || (0..).map(f64::from);
    for way_back in [0..25, 17..26] {
        let planes = (0..26).chain(way_back.rev()).map(f64::from);
        let builder = builder_of(&experiment(Optics::default()), planes.zip(stated()));
        assert_fails(builder.check_direction(), ErrorKind::InvalidInput, "turn back");
    }
    let spot =
        Experiment { look: Look::Spot, first_z_um: -1.5, electrons: 500.0, ..experiment(Optics::default()) };
    builder_of(&spot, stated().zip(stated()).take(31)).check_direction().unwrap();
}

#[test]
fn a_noisy_reading_for_each_frame_is_accepted() {
    let mut random = Random::new(3);
    let planes =
        (0..200).map(|frame| f64::from(frame / 10)).map(|plane| (plane, plane + random.between(-0.04, 0.04)));
    builder_of(&experiment(Optics::default()), planes).check().unwrap();
}

#[test]
fn planes_before_the_stage_has_started_are_left_out() {
    let planes = [3, 3, 3].into_iter().chain(3..25).map(f64::from).zip((0..).map(f64::from));
    let table = builder_of(&experiment(Optics::default()), planes).finish().unwrap();
    assert!((table.report(0).unwrap().usable_range.unwrap().start() - 3.8).abs() < 1e-9);
}

#[test]
fn a_sweep_that_comes_a_part_of_the_way_back_shows_its_drift() {
    let round = experiment(Optics::default());
    let mut builder = ZTableBuilder::new(&Device::cpu(), &round.settings()).unwrap();
    for (step, plane) in (0..).zip((0..31).chain((18..30).rev())) {
        let z = round.z_of(plane.into());
        let pixels: Vec<u16> = round.scene([23.0 + 0.025 * step as f64, 23.6, z]).render(LEVEL, step);
        builder.add(&Frames::new(&pixels, 48, 48).unwrap(), &[Roi::new(0, 0)], z).unwrap();
    }
    assert!(false_motion_px(&round, &builder.finish().unwrap()) < 0.02);
}
