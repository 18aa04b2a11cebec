//! Transforms, filters and correlation.

use std::f64::consts::PI;

use beadvox::Device;
use beadvox::ErrorKind::{InvalidInput, InvalidSetting, Mismatch};
use beadvox::volume::{Complex32, Correlator, Fft, Filter, PeakSearch, Stack, Volume};
use fastrand::Rng;
use num_complex::Complex64;

use crate::reference::{Grid, frequency, indices};
use crate::support::{Poisoned, assert_close, assert_refused, fetch, noise, parts, shapes, upload};

pub fn transforms_match_the_reference(device: &Device) {
    let rng = &mut Rng::with_seed(12);
    for shape @ [depth, height, width] in shapes(rng) {
        let count = rng.usize(1..4);
        let boxes: Vec<_> = (0..count).map(|_| noise(rng, shape)).collect();
        let all = Grid {
            shape: [count * depth, height, width],
            values: boxes.iter().flat_map(|grid| grid.values.clone()).collect(),
        };
        let spectra: Vec<_> = boxes.iter().map(|grid| grid.map(Complex64::from).dft(-1.0)).collect();
        let mut fft = Fft::batched(device, count, shape).unwrap();
        let (source, mut back) = (Poisoned::of(device, rng, &all), Poisoned::blank(device, rng, all.shape));

        let half = fft.half_shape();
        let expected: Vec<_> =
            spectra.iter().flat_map(|whole| Grid::from_fn(half, |bin| whole.at(bin)).parts()).collect();
        let mut spectrum = Poisoned::blank(device, rng, [count * depth, height, half[2]]);
        fft.forward_real(&source.view(), &mut spectrum.view_mut()).unwrap();
        fft.inverse_real(&spectrum.view(), &mut back.view_mut()).unwrap();
        assert_close(&parts(&spectrum.view().to_vec().unwrap()), &expected, 2e-6, shape);
        assert_close(&fetch(&back.view()), &all.values, 3e-6, shape);

        let mut data = Poisoned::<Complex32>::blank(device, rng, all.shape);
        data.view_mut().convert_from(&source.view()).unwrap();
        fft.forward(&mut data.view_mut()).unwrap();
        let expected: Vec<_> = spectra.iter().flat_map(Grid::parts).collect();
        assert_close(&parts(&data.view().to_vec().unwrap()), &expected, 2e-6, shape);
        fft.inverse(&mut data.view_mut()).unwrap();
        assert_close(&parts(&data.view().to_vec().unwrap()), &all.map(Complex64::from).parts(), 3e-6, shape);
    }
}

pub fn round_trips_keep_their_sign(device: &Device) {
    for side in [6, 10, 150] {
        let source = upload(device, &noise(&mut Rng::with_seed(13), [side; 3]));
        let mut fft = Fft::new(device, [side; 3]).unwrap();
        let (mut spectrum, mut back) =
            (Volume::zeros(device, fft.half_shape()).unwrap(), Volume::zeros(device, [side; 3]).unwrap());
        fft.forward_real(&source, &mut spectrum).unwrap();
        fft.inverse_real(&spectrum, &mut back).unwrap();
        assert_close(&fetch(&back), &fetch(&source), 2e-6, side);
    }
}

pub fn shifts_are_right_for_odd_sizes(device: &Device) {
    let rng = &mut Rng::with_seed(14);
    for shape in shapes(rng).into_iter().chain([[5, 7, 9]]) {
        let grid = noise(rng, shape);
        let [source, mut shifted, mut back] = [(); 3].map(|()| Poisoned::of(device, rng, &grid));
        shifted.view_mut().fft_shift_from(&source.view()).unwrap();
        let expected = Grid::from_fn(shape, |at| {
            grid.wrapped([0, 1, 2].map(|axis| at[axis] as isize - shape[axis] as isize / 2))
        });
        assert_eq!(fetch(&shifted.view()), expected.values);
        back.view_mut().clear().unwrap();
        back.view_mut().inverse_fft_shift_from(&shifted.view()).unwrap();
        assert_eq!(fetch(&back.view()), grid.values);
    }
}

pub fn filtering_is_the_real_part_of_the_product(device: &Device) {
    const DIRECTION: [f64; 3] = [2.0 / 7.0, -3.0 / 7.0, 6.0 / 7.0];
    fn low_pass(rho: f64) -> f64 {
        (PI * rho.min(2.5) / 5.0).cos().powi(2)
    }
    /// The gain for ρ and the cosine to the direction.
    type Gain = fn(f64, f64) -> f64;
    let cases: [(Filter, Gain); 5] = [
        (Filter::gaussian(0.8), |rho, _| (-0.32 * rho * rho).exp()),
        (Filter::low_pass(2.5), |rho, _| low_pass(rho)),
        (Filter::high_pass(2.5).along([2.0, -3.0, 6.0], 1), |rho, cos| (1.0 - low_pass(rho)) * cos * cos),
        (Filter::directional(DIRECTION, 11), |_, cos| cos.powi(22)),
        (Filter::quadrature(DIRECTION, 2, 1.5, 3.0), |rho, cos| {
            cos.max(0.0).powi(4) * (-4.0 * (rho / 1.5).ln().powi(2) / (9.0 * 2f64.ln())).exp()
        }),
    ];
    let (rng, spacing) = (&mut Rng::with_seed(15), [2.0, 1.0, 0.75]);
    for shape in [[4, 6, 8], [5, 4, 7], [1, 6, 1], [1, 9, 10]] {
        let (grid, mut fft) = (noise(rng, shape), Fft::batched(device, 2, shape).unwrap());
        let [mut source, mut target] = [(); 2].map(|()| Stack::zeros(device, 2, shape).unwrap());
        source.layer_mut(1).unwrap().write_from(&grid.to_f32()).unwrap();
        source.set_spacing(spacing).unwrap();
        let spectrum = grid.map(Complex64::from).dft(-1.0);
        for (filter, gain) in cases {
            let gains = Grid::from_fn(shape, |bin| {
                let u = frequency(bin, shape, spacing);
                let rho = u[0].hypot(u[1]).hypot(u[2]);
                gain(rho, (0..3).map(|axis| u[axis] * DIRECTION[axis]).sum::<f64>() / rho.max(1e-300))
            });
            let product =
                Grid::from_fn(shape, |bin| spectrum.at(bin) * gains.at(bin) / grid.values.len() as f64);
            fft.filter(&source, &filter, &mut target).unwrap();
            assert_close(
                &fetch(&target.layer(1).unwrap()),
                &product.dft(1.0).map(|value| value.re).values,
                1e-5,
                (shape, filter),
            );
            filter.tabulate(&mut target.layer_mut(0).unwrap()).unwrap();
            assert_close(&fetch(&target.layer(0).unwrap()), &gains.values, 1e-5, (shape, filter));
        }
    }
}

pub fn correlation_finds_sub_voxel_shifts(device: &Device) {
    let (shape, shifts) = ([16, 17, 20], [[0.0; 3], [1.3, -2.6, 0.45], [-3.0, 0.2, 4.4]]);
    let blob = |shift: [f64; 3]| {
        Grid::from_fn(shape, |at| {
            (-(0..3).map(|axis| (at[axis] as f64 - 8.0 - shift[axis]).powi(2)).sum::<f64>() / 5.0).exp()
        })
    };
    let [mut boxes, mut maps] = [(); 2].map(|()| Stack::zeros(device, 3, shape).unwrap());
    boxes.as_volume_mut().write_from(&shifts.map(|shift| blob(shift).to_f32()).concat()).unwrap();
    let mut correlator = Correlator::new(&boxes.layer(2).unwrap(), 3).unwrap();
    correlator.set_reference(&boxes.layer(0).unwrap()).unwrap();
    for (peak, shift) in correlator.find_shifts(&boxes, &PeakSearch::new()).unwrap().iter().zip(shifts) {
        assert!((0..3).all(|axis| (peak.offset[axis] - shift[axis]).abs() < 0.02), "{peak:?} for {shift:?}");
    }
    correlator.correlate(&boxes, &mut maps).unwrap();
    let (reference, moved) = (blob(shifts[0]), blob(shifts[1]));
    let sum = |x: usize| {
        indices(shape)
            .map(|p| reference.at(p) * moved.wrapped([p[0] + 1, p[1], p[2] + x].map(|at| at as isize)))
            .sum()
    };
    let row = fetch(&maps.image(1, 1).unwrap());
    assert_close(&row[..20], &(0..20).map(sum).collect::<Vec<_>>(), 1e-5, "map");
    assert_refused(correlator.find_shifts(&boxes.layer(0).unwrap(), &PeakSearch::new()), Mismatch, "3 ×");
}

pub fn bad_filters_are_refused(device: &Device) {
    let [mut source, mut target] = [(); 2].map(|()| upload(device, &Grid::from_fn([3, 4, 5], |_| 1.0)));
    let mut fft = Fft::new(device, [3, 4, 5]).unwrap();
    for (filter, cause) in [
        (Filter::low_pass(0.0), "cutoff"),
        (Filter::gaussian(f64::NAN), "σ"),
        (Filter::band_pass(1.0, -1.0), "bandwidth"),
        (Filter::directional([0.0; 3], 1), "direction"),
        (Filter::directional([1.0; 3], 16), "order"),
        (Filter::low_pass(1.0).one_sided(), "one-sided"),
    ] {
        assert_refused(fft.filter(&source, &filter, &mut target), InvalidSetting, cause);
    }
    assert_refused(
        fft.forward_real(&source, &mut Volume::zeros(device, [3, 4, 5]).unwrap()),
        Mismatch,
        "[3, 4, 3]",
    );
    source.view_box_mut([2, 3, 4], [1; 3]).unwrap().fill(f32::NAN).unwrap();
    assert_refused(fft.filter(&source, &Filter::high_pass(1.0), &mut target), InvalidInput, "NaN");
    assert_eq!(fetch(&target), [1.0; 60]);
}
