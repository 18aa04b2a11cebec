//! Drift from reference beads.

use beadvox::ErrorKind;
use beadvox::tracking::{Drift, drift_by_frame};

use crate::support::assert_fails;

/// The drift along x, for references whose x is given by frame.
fn follow<const N: usize>(frames: usize, mut positions: impl FnMut(usize) -> [f64; N]) -> Vec<f64> {
    let mut drift = Drift::new(N);
    (0..frames).map(|frame| drift.update(&positions(frame).map(|x| [x, 0.0, f64::NAN])).unwrap()[0]).collect()
}

fn only_if(present: bool, x: f64) -> f64 {
    if present { x } else { f64::NAN }
}

#[test]
fn unsorted_and_gapped_frames_give_the_drift_of_each_frame() {
    let rows = [0, 1, 3, 2, 7].map(|frame| (frame, 'a', [50.0 + 0.1 * frame as f64, 20.0, f64::NAN]));
    let drift = drift_by_frame(rows).unwrap();
    assert!(drift.keys().eq(&[0, 1, 2, 3, 7]));
    assert!(
        drift
            .iter()
            .all(|(&frame, [x, y, z])| (x - 0.1 * frame as f64).abs() < 1e-12 && *y == 0.0 && z.is_nan())
    );
    assert_fails(drift_by_frame([rows[1], rows[1]]), ErrorKind::InvalidInput, "twice in frame 1");
    assert_fails(Drift::new(2).update(&[[0.0; 3]]), ErrorKind::Mismatch, "2 reference beads, but 1");
}

#[test]
fn no_step_when_a_creeping_bead_is_lost_returns_elsewhere_or_joins_late() {
    let drift = follow(300, |frame| {
        let shift = 0.1 * frame as f64;
        let creeping = 400.0 + shift + 0.001 * frame as f64 + if frame >= 200 { 3.0 } else { 0.0 };
        [10.0 + shift, only_if(!(100..200).contains(&frame), creeping), only_if(frame >= 150, 900.0 + shift)]
    });
    assert!(drift.windows(2).all(|pair| (0.0999..0.1006).contains(&(pair[1] - pair[0]))), "{drift:?}");
}

#[test]
fn the_drift_is_unknown_while_all_are_lost_and_right_afterwards() {
    let drift = follow(6, |frame| {
        [only_if(frame == 1 || frame == 5, 10.0 + frame as f64), only_if(frame == 3, 70.0)]
    });
    assert_eq!(format!("{drift:?}"), "[NaN, 0.0, NaN, NaN, NaN, 4.0]");
}

#[test]
fn flickering_references_do_not_make_the_drift_wander() {
    let mut random = fastrand::Rng::with_seed(4);
    let drift = follow(200_000, |_| {
        [10.0, 300.0, 700.0].map(|x| only_if(random.f64() > 0.1, x + 0.02 * (random.f64() - 0.5)))
    });
    let worst = drift.iter().fold(0.0, |worst, drift| drift.abs().max(worst));
    assert!(worst < 0.06, "{worst}");
}

#[test]
fn two_references_that_part_give_no_drift_until_they_agree_again() {
    let mut random = fastrand::Rng::with_seed(6);
    for creep_per_frame in [0.0, 0.002, 0.02] {
        let apart = |frame: usize| {
            if (100..600).contains(&frame) { creep_per_frame * (frame - 100) as f64 } else { 0.0 }
        };
        let drift = follow(700, |frame| {
            [10.0, 300.0 + apart(frame)].map(|x| x + 0.05 * frame as f64 + 0.01 * (random.f64() - 0.5))
        });
        for (frame, drift) in drift.into_iter().enumerate() {
            let is_right = (drift - 0.05 * frame as f64).abs() < 0.12;
            assert!(
                is_right || drift.is_nan() && apart(frame) > 0.1,
                "{creep_per_frame}: {drift} in frame {frame}"
            );
        }
    }
}

#[test]
fn noise_alone_hardly_ever_parts_two_references() {
    let mut random = fastrand::Rng::with_seed(7);
    // In nanometres, where no fixed limit helps.
    let mut noise = || 50.0 * (random.f64() + random.f64() + random.f64());
    let alarms =
        (0..1000).filter(|_| follow(200, |_| [noise(), noise()]).iter().any(|drift| drift.is_nan())).count();
    assert!(alarms <= 5, "{alarms}");
}
