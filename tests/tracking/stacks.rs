//! Z stacks whose frames do not fit their stage positions, and the figures of a good one.

use beadvox::tracking::simulation::{BeadShape, Optics, Scene};
use beadvox::tracking::{Frames, Roi, Settings, ZTableBuilder};
use beadvox::{Device, ErrorKind};

/// A stack with a frame for each `(plane at which the bead is, stated position)`.
fn stack(shape: BeadShape, photons: f64, frames: impl IntoIterator<Item = (f64, f64)>) -> ZTableBuilder {
    let mut builder = ZTableBuilder::new(&Device::cpu(), &Settings::new(48, 48)).unwrap().without_images();
    for ((plane, position), seed) in frames.into_iter().zip(0..) {
        let place = [23.5 + 0.1 * (seed % 7) as f64, 23.2, 2.0 + 0.1 * plane];
        let pixels: Vec<u16> =
            Scene::new(48, 48).unwrap().with_photons(photons).with_bead(shape, place).render(2000.0, seed);
        builder.add(&Frames::new(&pixels, 48, 48).unwrap(), &[Roi::new(0, 0)], position).unwrap();
    }
    builder
}

fn beads() -> [(BeadShape, f64); 2] {
    [(BeadShape::dark(1.6), 5000.0), (BeadShape::sphere(1.0, Optics::default().with_coma(0.2, 1.0)), 2400.0)]
}

/// Frames of which so many in a row share a plane, and so many a position.
fn grouped(frames: u32, per_plane: u32, per_position: u32) -> Vec<(f64, f64)> {
    (0..frames).map(|frame| ((frame / per_plane).into(), 100.0 * f64::from(frame / per_position))).collect()
}

#[test]
fn a_stack_that_does_not_fit_its_positions_is_refused_with_the_cause() {
    let with_position = |start: f64, frame: usize, position: f64| {
        let mut frames: Vec<_> =
            grouped(30, 1, 1).into_iter().map(|(plane, at)| (plane, start + at)).collect();
        frames[frame].1 = position;
        frames
    };
    let cases = [
        (grouped(30, 30, 1), "not to have moved"),
        (grouped(40, 1, 1).into_iter().map(|(plane, at)| (plane.min(22.0), at)).collect(), "stalled"),
        (grouped(120, 4, 1), "grouped wrongly"),
        (grouped(120, 4, 5), "grouped wrongly"),
        (grouped(40, 1, 2), "grouped wrongly"),
        (grouped(60, 1, 2).into_iter().map(|(plane, at)| (plane % 30.0, at)).collect(), "several sweeps"),
        (with_position(2000.0, 29, 49_000.0), "stray"),
        (with_position(100_000.0, 0, 0.0), "stray"),
        (with_position(2000.0, 12, 32_000.0), "stray"),
    ];
    for (shape, photons) in beads() {
        for (frames, cause) in &cases {
            let error = stack(shape, photons, frames.clone()).check().expect_err(cause);
            assert!(
                error.kind() == ErrorKind::InvalidInput && error.to_string().contains(cause),
                "{cause}: {error}"
            );
        }
    }
}

#[test]
fn stacks_as_labs_take_them_pass() {
    let truthful =
        |planes: Vec<f64>| planes.into_iter().map(|plane| (plane, 100.0 * plane)).collect::<Vec<_>>();
    let mut random = fastrand::Rng::with_seed(1);
    let mut shuffled = grouped(30, 1, 1);
    random.shuffle(&mut shuffled);
    let cases = [
        grouped(30, 1, 1),
        grouped(120, 4, 4),
        grouped(90, 3, 3).into_iter().map(|(plane, at)| (plane, at + random.f64())).collect(),
        truthful((0..30).rev().map(f64::from).collect()),
        truthful((0..30).chain((0..30).rev()).map(f64::from).collect()),
        truthful((0..30).chain(0..30).map(f64::from).collect()),
        truthful((0..200).map(|frame| 0.1 * f64::from(frame)).collect()),
        truthful((0..30).map(|step| f64::from(step).powi(2) / 30.0).collect()),
        shuffled,
    ];
    for (shape, photons) in beads() {
        for (index, frames) in cases.iter().enumerate() {
            stack(shape, photons, frames.clone())
                .check()
                .unwrap_or_else(|error| panic!("case {index}: {error}"));
        }
    }
}

#[test]
fn a_stray_position_does_not_merge_the_other_planes() {
    let mut frames = grouped(30, 1, 1);
    frames[29].1 = 1e6;
    assert_eq!(stack(beads()[0].0, 5000.0, frames).finish().unwrap().stage_positions().len(), 30);
}

#[test]
fn the_report_shows_the_error_of_the_stage_and_the_sensitivity() {
    let mut random = fastrand::Rng::with_seed(2);
    let (shape, photons) = beads()[1];
    let report = |frames: Vec<(f64, f64)>| stack(shape, photons, frames).finish().unwrap().report(0).unwrap();
    let exact = report(grouped(40, 1, 1));
    // Uniform within 17 nm either way is 10 nm rms.
    let shaky = report(
        grouped(40, 1, 1).into_iter().map(|(plane, at)| (plane + 0.346 * (random.f64() - 0.5), at)).collect(),
    );
    assert!(exact.held_out_error < 3.0 && (8.0..16.0).contains(&shaky.held_out_error), "{exact:?} {shaky:?}");
    let stretched = report(grouped(40, 1, 1).into_iter().map(|(plane, at)| (plane, 2.0 * at)).collect());
    assert!(
        (exact.sensitivity / stretched.sensitivity - 2.0).abs() < 1e-3
            && (1e-4..1e-2).contains(&exact.sensitivity)
    );
}
