//! Fourier operations do no damage: at the faces, beyond the Nyquist frequency, or through a mask.

use beadvox::Device;
use beadvox::ErrorKind::{InvalidInput, InvalidSetting};
use beadvox::volume::{
    Centre, Correlator, Faces, Fft, Filter, FourierResizer, Mask, PeakSearch, ShellCorrelator, Stack, Volume,
};
use fastrand::Rng;

use crate::reference::Grid;
use crate::support::{assert_close, assert_refused, fetch, noise, stack_of, upload};

fn filtered(source: &Volume<f32>, filter: Filter, faces: Faces) -> Volume<f32> {
    let mut target = Volume::zeros(source.device(), source.shape()).unwrap();
    Fft::new(source.device(), source.shape())
        .unwrap()
        .with_faces(faces)
        .filter(source, &filter, &mut target)
        .unwrap();
    target
}

fn resized(source: &Volume<f32>, shape: [usize; 3]) -> Volume<f32> {
    let mut target = Volume::zeros(source.device(), shape).unwrap();
    FourierResizer::new(source.device(), 1, source.shape(), shape)
        .unwrap()
        .apply(source, &mut target)
        .unwrap();
    target
}

pub fn faces_that_differ_are_kept_apart(device: &Device) {
    // Half a wave is the same as its mirror image goes on, so it must pass unchanged.
    let wave = |place: f64, length: usize| (std::f64::consts::PI * (place + 0.5) / length as f64).cos();
    let source = upload(device, &Grid::from_fn([15, 2, 6], |[z, ..]| wave(z as f64, 15)));
    let low_pass = Filter::flat_low_pass(1.2, 0.8);
    assert_close(&fetch(&filtered(&source, low_pass, Faces::Auto)), &fetch(&source), 1e-5, "filtered");
    let wrapped = fetch(&filtered(&source, low_pass, Faces::Periodic))[0];
    assert!(wrapped < 0.7, "{wrapped}");
    for depth in [6, 7, 40] {
        let found = resized(&source, [depth, 2, 6]);
        let expected = Grid::from_fn(found.shape(), |[z, ..]| {
            wave(found.origin()[0] + z as f64 * found.spacing()[0], 15)
        });
        assert_close(&fetch(&found), &expected.values, 1e-5, depth);
        assert_close(
            &[found.origin()[0] + (depth / 2) as f64 * found.spacing()[0]],
            &[7.0],
            1e-12,
            "the centre",
        );
    }
    // Here the margin is less than the whole mirror image. The step of 2 at its end rings, by 2 / (π² × the distance).
    let long = upload(device, &Grid::from_fn([1, 1, 300], |[.., x]| wave(x as f64, 300)));
    let expected = Grid::from_fn([1, 1, 200], |[.., x]| wave(1.5 * x as f64, 300));
    assert_close(&fetch(&resized(&long, expected.shape)), &expected.values, 1e-2, "a margin");
}

pub fn each_image_has_its_own_faces(device: &Device) {
    let rng = &mut Rng::with_seed(1);
    let ramp =
        |rng: &mut Rng, axis: usize| Grid::from_fn([1, 12, 16], |index| index[axis] as f64 + 0.1 * rng.f64());
    let images = [noise(rng, [1, 12, 16]), ramp(rng, 1), ramp(rng, 2), ramp(rng, 1)];
    let (mut target, filter) = (Stack::zeros(device, 4, [1, 12, 16]).unwrap(), Filter::gaussian(1.5));
    Fft::batched(device, 4, [1, 12, 16])
        .unwrap()
        .filter(&stack_of(device, &images), &filter, &mut target)
        .unwrap();
    for (layer, image) in images.iter().enumerate() {
        let faces = if layer == 0 { Faces::Periodic } else { Faces::Auto };
        let alone = fetch(&filtered(&upload(device, image), filter, faces));
        assert_close(&fetch(&target.layer(layer).unwrap()), &alone, 1e-5, layer);
        assert!(layer == 0 || alone[0] < 1.0);
    }
}

pub fn sharpening_ends_at_the_nyquist_frequency(device: &Device) {
    let mut gains = Volume::zeros(device, [1, 8, 8]).unwrap();
    Filter::b_factor(-16.0).tabulate(&mut gains).unwrap();
    let gains = fetch(&gains);
    assert_close(
        &[gains[4], gains[8 + 4], gains[4 * 8 + 4]],
        &[1f64.exp(), 0.0, 0.0],
        1e-5,
        "on an axis, and beyond",
    );
    let mut table = Volume::zeros(device, [8; 3]).unwrap();
    assert_refused(Filter::flat_low_pass(30.0, 3.0).tabulate(&mut table), InvalidSetting, "resolution");
}

pub fn a_ramp_of_light_moves_no_shift(device: &Device) {
    let lit = |[top, left]: [f64; 2], slope: f64| {
        let blob = |y: f64, x: f64| (-((y - top).powi(2) + (x - left).powi(2)) / 18.0).exp();
        Grid::from_fn([1, 40, 48], |[_, y, x]| {
            5.0 + blob(y as f64, x as f64) + slope * (x as f64 - 0.5 * y as f64)
        })
    };
    for reference_slope in [0.0, 0.05] {
        let mut correlator =
            Correlator::new(&upload(device, &lit([20.0, 24.0], reference_slope)), 2).unwrap();
        let boxes = stack_of(device, &[lit([23.0, 19.5], 0.05), lit([23.0, 19.5], 0.0)]);
        for peak in correlator.find_shifts(&boxes, &PeakSearch::new()).unwrap() {
            assert_close(&peak.offset, &[0.0, 3.0, -4.5], 0.005, reference_slope);
        }
    }
}

pub fn a_tight_mask_does_not_raise_the_resolution(device: &Device) {
    let (rng, shape) = (&mut Rng::with_seed(2), [40; 3]);
    let mut signal =
        filtered(&upload(device, &noise(rng, shape)), Filter::low_pass_at_resolution(7.0, 0.0), Faces::Auto);
    signal.multiply(60.0).unwrap();
    let mut halves = [(); 2].map(|()| upload(device, &noise(rng, shape)));
    halves.iter_mut().for_each(|half| half.add(&signal).unwrap());
    let mut mask = Volume::zeros(device, shape).unwrap();
    Mask::sphere(Centre::Voxel, 12.0).make(&signal, &mut mask).unwrap();
    let mut correlator = ShellCorrelator::new(device, 1, shape).unwrap();
    let found = correlator.correlate_masked(&halves[0], &halves[1], &mask).unwrap().remove(0);
    let (masked, randomized) = (found.masked.correlations(), found.randomized.correlations());
    assert!(masked[12] > 0.3 && found.unmasked.correlations()[12].abs() < 0.1, "{found:?}");
    assert!(
        found.corrected.correlations()[10..].iter().all(|correlation| correlation.abs() < 0.143),
        "{found:?}"
    );
    assert_close(
        &[found.corrected.correlations()[12]],
        &[(masked[12] - randomized[12]) / (1.0 - randomized[12])],
        1e-12,
        "the formula",
    );

    halves.iter_mut().for_each(|half| half.add(100.0).unwrap());
    let offset = correlator.correlate_masked(&halves[0], &halves[1], &mask).unwrap().remove(0);
    assert_close(offset.corrected.correlations(), found.corrected.correlations(), 1e-3, "with a constant");
}

pub fn the_b_factor_of_blurred_atoms_is_found(device: &Device) {
    let (rng, shape) = (&mut Rng::with_seed(3), [40; 3]);
    let mut correlator = ShellCorrelator::new(device, 1, shape).unwrap();
    let white = upload(device, &noise(rng, shape));
    let flat = correlator.power_spectra(&white).unwrap().remove(0);
    assert_close(&flat.powers()[10..], &[64000.0; 11], 0.1, "white noise");

    let signal = filtered(&white, Filter::b_factor(80.0), Faces::Auto);
    let spectrum = correlator.power_spectra(&signal).unwrap().remove(0);
    assert_close(&[spectrum.b_factor(10.0, 3.0, None).unwrap()], &[-80.0], 0.04, "without noise");
    assert_refused(spectrum.b_factor(10.0, 9.0, None), InvalidInput, "three shells");

    let mut halves = [(); 2].map(|()| upload(device, &noise(rng, shape)));
    halves.iter_mut().for_each(|half| half.weighted_sum(0.3, &signal, 1.0).unwrap());
    let curve = correlator.correlate(&halves[0], &halves[1]).unwrap().remove(0);
    let [mut sum, second] = halves;
    sum.add(&second).unwrap();
    let spectrum = correlator.power_spectra(&sum).unwrap().remove(0);
    assert_close(&[spectrum.b_factor(10.0, 3.0, Some(&curve)).unwrap()], &[-80.0], 0.06, "with noise");
}
