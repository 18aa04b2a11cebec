//! The Allan deviation.

use beadvox::ErrorKind;
use beadvox::tracking::allan_deviation;

use crate::support::assert_fails;

#[test]
fn it_matches_the_definition() {
    // The squared differences of single values sum to 133165, and those of pairs' means to 88654.75.
    let values = [892.0, 809.0, 823.0, 798.0, 671.0, 644.0, 883.0, 903.0, 677.0];
    let points = allan_deviation((0..).zip(values)).unwrap();
    assert_eq!(
        points.iter().map(|point| (point.window_frames, point.pairs)).collect::<Vec<_>>(),
        [(1, 8), (2, 6), (4, 2)]
    );
    assert!(
        (points[0].deviation - (133165_f64 / 16.0).sqrt()).abs() < 1e-5
            && (points[1].deviation - (88654.75_f64 / 12.0).sqrt()).abs() < 1e-5
    );
}

#[test]
fn time_goes_on_across_gaps_in_any_order() {
    let ramp = |frame: u64| (frame, 0.1 * frame as f64);
    for point in allan_deviation([0, 1, 3, 2, 7].map(ramp)).unwrap() {
        assert!(
            (point.deviation - 0.1 * point.window_frames as f64 / 2_f64.sqrt()).abs() < 1e-12,
            "{point:?}"
        );
    }
    let every_tenth = allan_deviation((0..50).map(|frame| ramp(10 * frame))).unwrap();
    assert_eq!((every_tenth[0].window_frames, every_tenth[0].pairs), (10, 49));
    let far_apart = allan_deviation([(0, 1.0), (1, 2.0), (u64::MAX - 1, 5.0), (u64::MAX, 6.0)]).unwrap();
    assert_eq!((far_apart[0].deviation, far_apart[0].pairs), (0.5_f64.sqrt(), 2));
}

#[test]
fn white_noise_with_gaps_falls_as_the_square_root() {
    let mut random = fastrand::Rng::with_seed(2);
    let sample = |frame| {
        (
            frame,
            if random.f64() < 0.03 || (5000..9000).contains(&frame) {
                f64::NAN
            } else {
                5000.0 + random.f64()
            },
        )
    };
    let points = allan_deviation((0..200_000).map(sample)).unwrap();
    for point in &points[..8] {
        assert!(
            (point.deviation * (12.0 * point.window_frames as f64).sqrt() - 1.0).abs() < 0.05,
            "{point:?}"
        );
    }
}

#[test]
fn too_few_samples_give_nothing_and_repeated_frames_an_error() {
    for samples in [&[][..], &[(3, 1.0)], &[(0, f64::NAN), (1, f64::INFINITY)]] {
        assert!(allan_deviation(samples.iter().copied()).unwrap().is_empty());
    }
    assert_fails(
        allan_deviation([(4, 1.0), (5, 1.0), (4, 2.0)]),
        ErrorKind::InvalidInput,
        "frame 4 comes twice",
    );
}
