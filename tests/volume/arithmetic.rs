//! Arithmetic and conversion, voxel by voxel.

use beadvox::volume::{Accepts, Complex32, ComplexPart, Real, Transform, Volume, VolumeView, VolumeViewMut};
use beadvox::{Device, Result};
use fastrand::Rng;
use num_complex::Complex64;

use crate::reference::Grid;
use crate::support::{Poisoned, assert_close, fetch, noise, normal, parts, shapes, upload};

/// The library's call, and the same on one voxel.
type Case<T, V> = (fn(&mut VolumeViewMut<T>, &VolumeView<T>) -> Result<()>, fn(V, V) -> V);

fn real_operations<T: Real + Accepts<T>>(device: &Device, cast: fn(f64) -> T, tolerance: f64) {
    let cases: [Case<T, f64>; 12] = [
        (|a, b| a.add(b), |a, b| a + b),
        (|a, b| a.subtract(b), |a, b| a - b),
        (|a, b| a.weighted_sum(0.5, b, -3.0), |a, b| 0.5 * a - 3.0 * b),
        (|a, b| a.multiply(b), |a, b| a * b),
        (|a, b| a.divide(b), |a, b| a / b),
        (|a, b| a.minimum(b), f64::min),
        (|a, b| a.maximum(b), f64::max),
        (|a, _| a.add(2.25), |a, _| a + 2.25),
        (|a, _| a.divide(0.0), |a, _| a / 0.0),
        (|a, _| a.minimum(20.0), |a, _| a.min(20.0)),
        (|a, _| a.abs(), |a, _| a.abs()),
        (|a, _| a.sqrt(), |a, _| a.sqrt()),
    ];
    let rng = &mut Rng::with_seed(2);
    for shape in shapes(rng) {
        let [a, b] = [(); 2].map(|()| noise(rng, shape).map(|value| cast(100.0 * value)).values);
        let second = Poisoned::new(device, rng, shape, &b);
        for (index, (operation, reference)) in cases.into_iter().enumerate() {
            let mut first = Poisoned::new(device, rng, shape, &a);
            operation(&mut first.view_mut(), &second.view()).unwrap();
            let expected: Vec<_> =
                a.iter().zip(&b).map(|(&a, &b)| cast(reference(a.into(), b.into())).into()).collect();
            assert_close(&fetch(&first.view()), &expected, tolerance, (shape, index));
        }
    }
}

pub fn real_operations_match_the_reference(device: &Device) {
    real_operations(device, |value| value as f32, 3e-7);
    real_operations(device, |value| value, 0.0);
    real_operations(device, |value| value.round_ties_even() as i16, 0.0);
}

pub fn complex_operations_match_the_reference(device: &Device) {
    const SCALAR: Complex32 = Complex32::new(0.5, -2.0);
    let cases: [Case<Complex32, Complex64>; 6] = [
        (|a, b| a.weighted_sum(2.0, b, -1.0), |a, b| 2.0 * a - b),
        (|a, b| a.multiply(b), |a, b| a * b),
        (|a, b| a.multiply_conjugate(b), |a, b| a * b.conj()),
        (|a, b| a.divide(b), |a, b| a / b),
        (|a, _| a.add(SCALAR), |a, _| a + Complex64::new(0.5, -2.0)),
        (|a, _| a.divide(SCALAR), |a, _| a / Complex64::new(0.5, -2.0)),
    ];
    let rng = &mut Rng::with_seed(3);
    for shape in shapes(rng) {
        let grids = [(); 4].map(|()| noise(rng, shape));
        let reals = grids.each_ref().map(|grid| Poisoned::of(device, rng, grid));
        let complex = |first: usize, at| Complex64::new(grids[first].at(at), grids[first + 1].at(at));
        let [mut first, mut second] = [(); 2].map(|()| Poisoned::<Complex32>::blank(device, rng, shape));
        second.view_mut().join_parts(&reals[2].view(), &reals[3].view()).unwrap();
        for (index, (operation, reference)) in cases.into_iter().enumerate() {
            first.view_mut().join_parts(&reals[0].view(), &reals[1].view()).unwrap();
            operation(&mut first.view_mut(), &second.view()).unwrap();
            let expected = Grid::from_fn(shape, |at| reference(complex(0, at), complex(2, at)));
            assert_close(&parts(&first.view().to_vec().unwrap()), &expected.parts(), 3e-7, (shape, index));
        }

        let mut promoted = reals[0].view().convert::<Complex32>().unwrap();
        promoted.multiply(Complex32::I).unwrap();
        promoted.add(&reals[1].view()).unwrap();
        let expected = Grid::from_fn(shape, |at| Complex64::new(grids[1].at(at), grids[0].at(at)));
        assert_close(&parts(&promoted.to_vec().unwrap()), &expected.parts(), 0.0, shape);

        let mut real = Poisoned::<f32>::blank(device, rng, shape);
        for (index, part) in
            [ComplexPart::Real, ComplexPart::Imaginary, ComplexPart::Magnitude, ComplexPart::Phase]
                .into_iter()
                .enumerate()
        {
            real.view_mut().take_part(&promoted, part).unwrap();
            let expected = expected.map(|value| [value.re, value.im, value.norm(), value.arg()][index]);
            assert_close(&fetch(&real.view()), &expected.values, 5e-7, (shape, part));
        }
    }
}

pub fn conversions_round_and_saturate(device: &Device) {
    let values = vec![
        f64::NAN,
        f64::NEG_INFINITY,
        -3e9,
        -129.5,
        -0.5,
        0.5,
        1.5,
        2.5,
        254.6,
        7e4,
        4_294_967_294.0,
        1e300,
    ];
    let source = Volume::from_vec([1, 1, values.len()], values.clone()).unwrap().to_device(device).unwrap();
    macro_rules! check {
        ($($type:ty),+) => {$(
            let converted = source.convert::<$type>().unwrap();
            let expected: Vec<_> = values.iter().map(|value| f64::from(value.round_ties_even() as $type)).collect();
            assert_eq!(fetch(&converted), expected);
            assert_eq!(converted.convert::<f64>().unwrap().to_vec().unwrap(), expected);
        )+};
    }
    check!(u8, i8, u16, i16, u32, i32);
}

pub fn eigenvalues_stay_accurate_where_they_meet(device: &Device) {
    let rng = &mut Rng::with_seed(4);
    let mut spectra =
        vec![[0.0; 3], [1.0; 3], [1.0, 1.0, 0.0], [1.0, 0.9999, 0.2], [1.0, 0.0, 0.0], [-1.0, -1.0, -2.0]];
    spectra.extend((0..100).map(|_| [normal(rng), normal(rng), normal(rng)]));
    let turns: Vec<_> = spectra
        .iter()
        .map(|_| Transform::euler(360.0 * rng.f64(), 180.0 * rng.f64(), 360.0 * rng.f64()).matrix())
        .collect();
    for scale in [1e-25, 1.0, 1e25] {
        let shape = [1, 1, spectra.len()];
        let entries = [(0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2)].map(|(row, column)| {
            let entry = |x: usize| {
                (0..3).map(|k| turns[x][row][k] * scale * spectra[x][k] * turns[x][column][k]).sum()
            };
            upload(device, &Grid::from_fn(shape, |[_, _, x]| entry(x)))
        });
        let mut largest = Volume::zeros(device, shape).unwrap();
        largest.take_largest_eigenvalue(entries.each_ref().map(Volume::view)).unwrap();
        let expected: Vec<_> = spectra.iter().map(|&[a, b, c]| scale * a.max(b).max(c)).collect();
        assert_close(&fetch(&largest), &expected, 1e-6, scale);
    }
}
