//! Shell correlation, resizing by the spectrum, and the filters that are set by a resolution.

use std::f64::consts::{PI, TAU};

use beadvox::volume::{Fft, Filter, FourierResizer, ShellCorrelator, Stack, Volume};
use beadvox::{Device, ErrorKind};
use fastrand::Rng;
use num_complex::Complex64;

use crate::reference::{Grid, frequency, indices, mean};
use crate::support::{Poisoned, assert_close, assert_refused, fetch, noise, stack_of, upload};

fn spectrum(grid: &Grid) -> Grid<Complex64> {
    grid.map(Complex64::from).dft(-1.0)
}

fn cycles_per_unit(bin: [usize; 3], shape: [usize; 3], spacing: [f64; 3]) -> f64 {
    frequency(bin, shape, spacing).iter().map(|part| part * part).sum::<f64>().sqrt() / TAU
}

fn shell_correlation(pair: [&Grid; 2], spacing: [f64; 3], shell_width: f64, count: usize) -> Vec<f64> {
    let ([first, second], mut sums) = (pair.map(spectrum), vec![[0.0; 3]; count]);
    for bin in indices(first.shape) {
        let shell = (cycles_per_unit(bin, first.shape, spacing) / shell_width).round() as usize;
        if let Some([product, first_power, second_power]) = sums.get_mut(shell) {
            *product += (first.at(bin) * second.at(bin).conj()).re;
            *first_power += first.at(bin).norm_sqr();
            *second_power += second.at(bin).norm_sqr();
        }
    }
    sums.iter()
        .map(|[product, first_power, second_power]| product / (first_power * second_power).sqrt())
        .collect()
}

pub fn shell_correlations_match_the_reference(device: &Device) {
    let rng = &mut Rng::with_seed(51);
    for (shape, spacing, shortest_extent, count) in [
        ([12; 3], [1.5; 3], 18.0, 7),
        ([9; 3], [1.0; 3], 9.0, 5),
        ([1, 70, 70], [9.0, 0.8, 0.8], 56.0, 36),
        ([7, 10, 13], [1.0; 3], 7.0, 4),
        ([6, 11, 14], [2.1, 1.0, 0.93], 11.0, 3),
        ([10, 10, 1], [1.0; 3], 10.0, 6),
    ] {
        let firsts = [noise(rng, shape), noise(rng, shape)];
        let seconds =
            firsts.each_ref().map(|first| first.map(|value| f64::from((value + 3.0 * rng.f64()) as f32)));
        let [mut first, mut second] = [&firsts, &seconds].map(|layers| stack_of(device, layers));
        first.set_spacing(spacing).unwrap();
        second.set_spacing(spacing).unwrap();
        let mut correlator = ShellCorrelator::new(device, 2, shape).unwrap();
        let curves = correlator.correlate(&first, &second).unwrap();
        assert_eq!(curves, correlator.correlate(&first, &second).unwrap(), "the sums must repeat");
        for (layer, curve) in curves.iter().enumerate() {
            let expected =
                shell_correlation([&firsts[layer], &seconds[layer]], spacing, 1.0 / shortest_extent, count);
            assert_close(curve.correlations(), &expected, 2e-6, (shape, layer));
            assert_close(&[curve.frequency(2)], &[2.0 / shortest_extent], 1e-12, shape);
        }
    }
}

pub fn the_resolution_lies_between_two_shells(device: &Device) {
    // Waves of one to four cycles, of which the second line has the last two inverted.
    let line = |signs: [f64; 4]| {
        Grid::from_fn([1, 1, 8], |[.., x]| {
            (0..4).map(|wave| signs[wave] * (TAU * ((wave + 1) * x) as f64 / 8.0).cos()).sum()
        })
    };
    let [first, second] = [[1.0; 4], [1.0, 1.0, -1.0, -1.0]].map(|signs| upload(device, &line(signs)));
    let curve = &ShellCorrelator::new(device, 1, [1, 1, 8]).unwrap().correlate(&first, &second).unwrap()[0];
    assert_close(
        &[curve.resolution(0.5).unwrap()],
        &[8.0 / 2.25],
        1e-6,
        "from 1 at shell 2 to -1 at shell 3",
    );
}

/// The sum of the waves that both grids can hold, at the new voxels, of which n/2 stays in place. A wave at the Nyquist frequency of the source
/// is a cosine.
fn band_limited(grid: &Grid, shape: [usize; 3]) -> Grid {
    (0..3).fold(grid.clone(), |grid, axis| {
        let (from, to) = (grid.shape[axis], shape[axis]);
        let mut new_shape = grid.shape;
        new_shape[axis] = to;
        Grid::from_fn(new_shape, |index| {
            let term = |old: usize| {
                let mut at = index;
                at[axis] = old;
                let turns = (index[axis] as f64 - (to / 2) as f64) / to as f64
                    - (old as f64 - (from / 2) as f64) / from as f64;
                let wave = |cycles: usize| {
                    let copies = if cycles == 0 || 2 * cycles == from { 1.0 } else { 2.0 };
                    copies * (TAU * cycles as f64 * turns).cos()
                };
                grid.at(at) * (0..=from.min(to) / 2).map(wave).sum::<f64>()
            };
            (0..from).map(term).sum::<f64>() / from as f64
        })
    })
}

pub fn resizing_matches_the_reference(device: &Device) {
    let rng = &mut Rng::with_seed(52);
    let mut cases =
        vec![([8; 3], [4; 3]), ([4; 3], [8; 3]), ([1, 9, 12], [1, 6, 15]), ([6, 4, 2], [1, 4, 1])];
    cases.extend((0..12).map(|_| ([0; 3].map(|_| rng.usize(1..9)), [0; 3].map(|_| rng.usize(1..9)))));
    for (from, to) in cases {
        let grid = noise(rng, from).map(|value| f64::from(value as f32 + 2.0));
        let (source, mut target) = (Poisoned::of(device, rng, &grid), Poisoned::blank(device, rng, to));
        let (mut source, mut target) = (source.view(), target.view_mut());
        source.set_origin([3.0, -2.0, 1.0]).unwrap();
        FourierResizer::new(device, 1, from, to)
            .unwrap()
            .with_faces(beadvox::volume::Faces::Periodic)
            .apply(&source, &mut target)
            .unwrap();
        assert_close(&fetch(&target), &band_limited(&grid, to).values, 2e-6, (from, to));
        assert_close(&[mean(&fetch(&target))], &[mean(&grid.values)], 2e-6, "the mean");
        let centre = |shape: [usize; 3], origin: [f64; 3], spacing: [f64; 3]| {
            [0, 1, 2].map(|axis| origin[axis] + (shape[axis] / 2) as f64 * spacing[axis])
        };
        assert_close(
            &centre(to, target.origin(), target.spacing()),
            &centre(from, source.origin(), [1.0; 3]),
            1e-14,
            "the centre",
        );
        assert_eq!(target.spacing(), [0, 1, 2].map(|axis| from[axis] as f64 / to[axis] as f64));
    }
    let layers = [noise(rng, [4, 6, 5]), noise(rng, [4, 6, 5])];
    let mut resized = Stack::zeros(device, 2, [6, 4, 4]).unwrap();
    FourierResizer::new(device, 2, [4, 6, 5], [6, 4, 4])
        .unwrap()
        .apply(&stack_of(device, &layers), &mut resized)
        .unwrap();
    assert_close(
        &fetch(&resized.layer(1).unwrap()),
        &band_limited(&layers[1], [6, 4, 4]).values,
        2e-6,
        "a layer",
    );
}

pub fn flat_filters_and_b_factors_match_the_reference(device: &Device) {
    let (shape, spacing) = ([7, 10, 12], [1.7, 1.1, 1.1]);
    let grid = noise(&mut Rng::with_seed(53), shape);
    let (mut source, mut target) = (upload(device, &grid), Volume::zeros(device, shape).unwrap());
    source.set_spacing(spacing).unwrap();
    let flat = |k: f64| 0.5 + 0.5 * (PI * ((k - 0.2) / 0.1).clamp(0.0, 1.0)).cos();
    let cases: [(Filter, &dyn Fn(f64) -> f64); 6] = [
        (Filter::flat_low_pass(0.2 * TAU, 0.1 * TAU), &flat),
        (Filter::flat_low_pass(0.2 * TAU, 0.0), &|k| f64::from(k <= 0.2)),
        (Filter::flat_high_pass(0.2 * TAU, 0.1 * TAU), &|k| 1.0 - flat(k)),
        (Filter::b_factor(-30.0), &|k| (7.5 * k * k).exp() * f64::from(k < 0.50001 / 1.1)),
        (Filter::b_factor(80.0), &|k| (-20.0 * k * k).exp()),
        (Filter::b_factor_up_to(-120.0, 0.2 * TAU, 0.1 * TAU), &|k| (30.0 * k * k).exp() * flat(k)),
    ];
    let (original, mut fft) = (spectrum(&grid), Fft::new(device, shape).unwrap());
    for (filter, gain) in cases {
        fft.filter(&source, &filter, &mut target).unwrap();
        let filtered =
            Grid::from_fn(shape, |bin| original.at(bin) * gain(cycles_per_unit(bin, shape, spacing)));
        let expected = filtered.dft(1.0).map(|value| value.re / grid.values.len() as f64);
        assert_close(&fetch(&target), &expected.values, 5e-6, filter);
    }
    assert_refused(
        fft.filter(&source, &Filter::b_factor(-1e4), &mut target),
        ErrorKind::InvalidSetting,
        "limit the resolution",
    );
    assert_refused(
        fft.filter(&source, &Filter::flat_low_pass(1.0, -1.0), &mut target),
        ErrorKind::InvalidSetting,
        "width",
    );
}

pub fn volumes_on_different_grids_are_not_correlated(device: &Device) {
    let mut grid = noise(&mut Rng::with_seed(54), [4; 3]);
    let (mut first, mut second) = (upload(device, &grid), upload(device, &grid));
    first.set_spacing([1.0; 3]).unwrap();
    let mut correlator = ShellCorrelator::new(device, 1, [4; 3]).unwrap();
    let flatter = first.view_box([0; 3], [3, 4, 4]).unwrap();
    assert_refused(correlator.correlate(&first, &flatter), ErrorKind::Mismatch, "[4, 4, 4] and [3, 4, 4]");
    second.set_spacing([1.1; 3]).unwrap();
    assert_refused(
        correlator.correlate(&first, &second),
        ErrorKind::Mismatch,
        "the other voxels of [1.1, 1.1, 1.1]",
    );
    grid.values[9] = f64::NAN;
    assert_refused(correlator.correlate(&first, &upload(device, &grid)), ErrorKind::InvalidInput, "NaN");
}
