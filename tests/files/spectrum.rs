//! The power spectrum.

use beadvox::ErrorKind;
use beadvox::tracking::power_spectrum;

use crate::support::assert_fails;

#[test]
fn white_noise_with_gaps_is_flat_at_twice_its_variance() {
    let mut random = fastrand::Rng::with_seed(2);
    let sample = |frame: u64| {
        let is_gap = random.f64() < 0.1 || (5000..9000).contains(&frame);
        (3 * frame, if is_gap { f64::NAN } else { 5000.0 + random.f64() })
    };
    let spectrum = power_spectrum((0..100_000).map(sample), 256).unwrap();
    assert_eq!((spectrum.step_per_frame, spectrum.densities.len()), (1.0 / 768.0, 128));
    assert!((680..750).contains(&spectrum.segments), "{}", spectrum.segments);
    for band in spectrum.densities[3..123].chunks(30) {
        let mean = band.iter().sum::<f64>() / 30.0;
        assert!((mean / (2.0 / 12.0 * 3.0) - 1.0).abs() < 0.04, "{mean}");
    }
}

#[test]
fn a_tether_with_missing_rows_has_the_spectrum_of_the_whole() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut position = 0.0;
    let whole: Vec<(u64, f64)> = (0..100_000)
        .map(|frame| {
            position = 0.99 * position + random.f64();
            (frame, position + random.f64())
        })
        .collect();
    let expected = power_spectrum(whole.iter().copied(), 1024).unwrap().densities;
    for run_frames in [1, 7] {
        let kept = whole.chunks(run_frames).filter(|_| random.f64() > 0.1).flatten();
        let densities = power_spectrum(kept.copied(), 1024).unwrap().densities;
        for band in [2..8, 8..32, 32..128, 128..512] {
            let ratio =
                densities[band.clone()].iter().sum::<f64>() / expected[band.clone()].iter().sum::<f64>();
            assert!((ratio - 1.0).abs() < 0.08, "runs of {run_frames}, {band:?}: {ratio}");
        }
    }
}

#[test]
fn too_few_samples_give_no_segment() {
    for samples in [&[][..], &[(0, 1.0), (1, 2.0), (2, f64::NAN), (3, 1.0), (u64::MAX, 1.0)]] {
        let spectrum = power_spectrum(samples.iter().copied(), 4).unwrap();
        assert!(spectrum.segments == 0 && spectrum.densities.is_empty());
    }
    assert_fails(power_spectrum([], 3), ErrorKind::InvalidSetting, "at least 4");
}
