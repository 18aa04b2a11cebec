//! Statistics, edge means and peaks.

use beadvox::Device;
use beadvox::volume::{PeakSearch, Real, Refinement, Stack, Volume};
use fastrand::Rng;

use crate::reference::{Grid, deviation, indices, mean};
use crate::support::{Poisoned, assert_close, fetch, noise, shapes, upload};

fn check_statistics<T: Real>(device: &Device, cast: fn(f64) -> T) {
    let rng = &mut Rng::with_seed(5);
    for shape in shapes(rng).into_iter().chain([[9, 40, 231]]) {
        let [typed, other] = [(); 2].map(|()| noise(rng, shape).map(|value| cast(100.0 + 90.0 * value)));
        let [volume, other_volume] =
            [&typed, &other].map(|grid| Poisoned::new(device, rng, shape, &grid.values));
        let [values, others]: [Vec<f64>; 2] = [typed, other].map(|grid| grid.map(Into::into).values);
        let found = volume.view().statistics().unwrap();
        let (min, max) =
            values.iter().fold((f64::MAX, f64::MIN), |(min, max), &value| (min.min(value), max.max(value)));
        let position = indices(shape).zip(&values).find(|(_, value)| **value == max).unwrap().0;
        assert_eq!((found.min, found.max, found.max_position), (min, max, position));
        let expected = [mean(&values), mean(&values), deviation(&values, 0), deviation(&values, 1)];
        assert_close(
            &[found.sum / values.len() as f64, found.mean, found.deviation, found.sample_deviation],
            &expected,
            1e-12,
            shape,
        );

        let found = volume.view().compare(&other_volume.view()).unwrap();
        let total =
            |term: fn(f64, f64) -> f64| values.iter().zip(&others).map(|(&a, &b)| term(a, b)).sum::<f64>();
        let squares = total(|a, b| (a - b).powi(2));
        let expected =
            [total(|a, b| a * b), total(|a, b| (a - b).abs()), squares.sqrt(), squares / values.len() as f64];
        for (found, expected) in
            [found.dot_product, found.l1_distance, found.l2_distance, found.mean_squared_error]
                .into_iter()
                .zip(expected)
        {
            assert_close(&[found], &[expected], 1e-12, shape);
        }
    }
}

pub fn statistics_match_the_reference(device: &Device) {
    check_statistics(device, |value| value as f32);
    check_statistics(device, |value| value as u8);
    check_statistics(device, |value| value);
}

pub fn one_nan_rule_holds(device: &Device) {
    let row = |values: Vec<f64>| upload(device, &Grid { shape: [1, 1, values.len()], values });
    let everywhere = PeakSearch::new().with_reach([9; 3]).with_refinement(Refinement::None);
    for place in 0..4 {
        let mut values = vec![-1.0, 0.0, 1.0];
        values.insert(place, f64::NAN);
        let mut volume = row(values);
        for found in [volume.statistics().unwrap(), volume.convert::<f64>().unwrap().statistics().unwrap()] {
            assert_eq!(
                (found.min, found.max, found.max_position),
                (-1.0, 1.0, [0, 0, if place == 3 { 2 } else { 3 }])
            );
            assert!(found.mean.is_nan() && found.sum.is_nan() && found.deviation.is_nan());
        }
        assert_eq!(volume.wrapped_peak(&everywhere).unwrap().value, 1.0);
        volume.minimum(0.5).unwrap();
        assert!(fetch(&volume)[place].is_nan() && volume.edge_mean().unwrap().is_nan());
    }
    let mut values = vec![f64::NAN; 3000];
    let (found, peak) =
        (row(values.clone()).statistics().unwrap(), row(values.clone()).wrapped_peak(&everywhere).unwrap());
    assert!(found.min.is_nan() && found.max.is_nan() && peak.value.is_nan());
    assert_eq!((found.max_position, peak.offset), ([0; 3], [0.0; 3]));
    values[2500] = f64::NEG_INFINITY;
    let found = row(values).statistics().unwrap();
    assert_eq!(
        (found.min, found.max, found.max_position),
        (f64::NEG_INFINITY, f64::NEG_INFINITY, [0, 0, 2500])
    );
}

pub fn edge_means_and_peaks_match_the_reference(device: &Device) {
    let rng = &mut Rng::with_seed(6);
    for shape in shapes(rng).into_iter().chain([[5, 9, 9], [30, 40, 50]]) {
        // Whole numbers, so that there are ties.
        let grid = noise(rng, shape).map(|value| (value + 5.0).round());
        let volume = Poisoned::of(device, rng, &grid);
        assert_close(&[volume.view().edge_mean().unwrap()], &[grid.edge_mean()], 1e-14, shape);
        let reach = shape.map(|length| rng.usize(..=length / 2));
        let peak = volume
            .view()
            .wrapped_peak(&PeakSearch::new().with_reach(reach).with_refinement(Refinement::None))
            .unwrap();
        let expected = grid.wrapped_peak(reach);
        assert_eq!((peak.offset, peak.value), (expected.map(|offset| offset as f64), grid.wrapped(expected)));
    }
    let top = [-1.25, 0.4, 2.0];
    let signed = |index: usize| (index as f64 + 6.0) % 12.0 - 6.0;
    let bowl = upload(
        device,
        &Grid::from_fn([12; 3], |at| -(0..3).map(|axis| (signed(at[axis]) - top[axis]).powi(2)).sum::<f64>()),
    );
    assert_close(&bowl.wrapped_peak(&PeakSearch::new()).unwrap().offset, &top, 1e-6, "parabola");
    let without_mass =
        bowl.wrapped_peak(&PeakSearch::new().with_refinement(Refinement::CentreOfMass)).unwrap();
    assert_eq!(without_mass.offset, [-1.0, 0.0, 2.0]);
}

pub fn stacks_are_measured_and_normalized_by_layer(device: &Device) {
    let rng = &mut Rng::with_seed(7);
    for (layers, shape) in [(3, [1, 6, 5]), (2, [20, 21, 22]), (14, [3, 4, 8])] {
        let mut grids: Vec<_> = (0..layers)
            .map(|layer| noise(rng, shape).map(|value| f64::from((value + 1e3 * layer as f64) as f32)))
            .collect();
        grids[0].values.fill(4.0);
        let mut stack = Stack::<f32>::zeros(device, layers, shape).unwrap();
        stack.as_volume_mut().write_from(&grids.iter().flat_map(Grid::to_f32).collect::<Vec<_>>()).unwrap();
        let (statistics, edge_means) = (stack.statistics().unwrap(), stack.edge_means().unwrap());
        let peaks = stack.wrapped_peaks(&PeakSearch::new()).unwrap();
        stack.normalize_by_edge_mean().unwrap();
        for (layer, grid) in grids.iter().enumerate() {
            let (edge_mean, sigma) = (grid.edge_mean(), deviation(&grid.values, 1));
            let peak = grid.wrapped(grid.wrapped_peak(shape.map(|length| length / 4)));
            assert_close(
                &[statistics[layer].mean, edge_means[layer], peaks[layer].value],
                &[mean(&grid.values), edge_mean, peak],
                1e-12,
                layer,
            );
            let expected = grid.map(|value| if layer == 0 { value } else { (value - edge_mean) / sigma });
            assert_close(&fetch(&stack.layer(layer).unwrap()), &expected.values, 1e-6, layer);
        }
    }
}

pub fn a_large_offset_costs_no_accuracy(device: &Device) {
    let values = (0..4000).map(|index| 4_000_000_000u32 + index % 2).collect();
    let found =
        Volume::from_vec([10, 20, 20], values).unwrap().to_device(device).unwrap().statistics().unwrap();
    assert_eq!((found.mean, found.deviation), (4_000_000_000.5, 0.5));
}

pub fn sums_are_accurate_and_repeat(device: &Device) {
    let mut volume = Volume::<f32>::zeros(device, [320; 3]).unwrap();
    volume.fill(1000.1).unwrap();
    assert_close(&[volume.edge_mean().unwrap()], &[1000.1f32.into()], 1e-12, "edge mean");
    volume.fill(1.0).unwrap();
    volume.view_box_mut([0; 3], [1; 3]).unwrap().clear().unwrap();
    assert_eq!(volume.statistics().unwrap().sum, 320f64.powi(3) - 1.0);

    let mut noisy = upload(device, &noise(&mut Rng::with_seed(8), [61, 130, 127]));
    let first = (noisy.statistics().unwrap(), noisy.edge_mean().unwrap());
    for threads in 1..6 {
        noisy.set_stream(&device.clone().with_threads(threads).unwrap()).unwrap();
        assert_eq!((noisy.statistics().unwrap(), noisy.edge_mean().unwrap()), first);
    }
}

/// A GPU takes most of a packed volume in a loop of its own, and the rest in the general one.
pub fn packed_statistics_find_the_first_maximum(device: &Device) {
    let mut grid = noise(&mut Rng::with_seed(19), [7, 71, 67]);
    for place in [33_298, 20_001, 1027, 2] {
        grid.values[place] = 9.0;
        let mut volume = Volume::zeros_packed(device, grid.shape).unwrap();
        volume.write_from(&grid.to_f32()).unwrap();
        let found = volume.statistics().unwrap();
        assert_eq!((found.max, Some(found.max_position)), (9.0, indices(grid.shape).nth(place)));
        let expected = [mean(&grid.values), deviation(&grid.values, 0)];
        assert_close(&[found.mean, found.deviation], &expected, 1e-12, place);
    }
}
