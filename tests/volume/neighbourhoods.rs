//! Medians, masks and block averages.

use beadvox::volume::{Binning, Border, Centre, Mask, MedianFilter, Stack, Volume};
use beadvox::{Device, ErrorKind};
use fastrand::Rng;

use crate::reference::{Grid, indices, mean};
use crate::support::{Poisoned, assert_close, assert_refused, fetch, noise, shapes, stack_of, upload};

fn median(grid: &Grid, radius: [usize; 3]) -> Grid {
    Grid::from_fn(grid.shape, |centre| {
        let neighbour = |offset: [usize; 3]| {
            let index = [0, 1, 2].map(|axis| (centre[axis] + offset[axis]) as isize - radius[axis] as isize);
            grid.extended(index, Border::Mirror)
        };
        let mut window: Vec<_> = indices(radius.map(|radius| 2 * radius + 1)).map(neighbour).collect();
        window.sort_by(f64::total_cmp);
        window[window.len() / 2]
    })
}

pub fn medians_match_the_reference(device: &Device) {
    let rng = &mut Rng::with_seed(41);
    for shape in shapes(rng).into_iter().chain([[35, 3, 4], [66, 2, 3], [18, 19, 17]]) {
        for radius in [[1; 3], [0; 3], [0, 1, 1], [2, 1, 3]] {
            // Whole numbers give many ties.
            let has_ties = rng.bool();
            let grid = noise(rng, shape).map(|value| if has_ties { value.round() } else { value });
            let (source, mut target) =
                (Poisoned::of(device, rng, &grid), Poisoned::blank(device, rng, shape));
            MedianFilter::new(device, radius).unwrap().apply(&source.view(), &mut target.view_mut()).unwrap();
            assert_close(&fetch(&target.view()), &median(&grid, radius).values, 0.0, (shape, radius));
        }
    }
    let extremes = [f32::MAX, f32::MIN, 1e-45, 0.0, -1e-45, 1.0, 1.0 + f32::EPSILON].map(f64::from);
    let grid = Grid::from_fn([3, 5, 6], |_| rng.choice(extremes).unwrap());
    let mut target = Volume::zeros(device, grid.shape).unwrap();
    MedianFilter::new(device, [1, 2, 1]).unwrap().apply(&upload(device, &grid), &mut target).unwrap();
    assert_close(&fetch(&target), &median(&grid, [1, 2, 1]).values, 0.0, "extremes");
}

/// The raised cosine at the distance from the nearest of `seeds`.
fn soft_mask(shape: [usize; 3], seeds: &[[f64; 3]], steps: [f64; 3], reach: f64, edge: f64) -> Grid {
    Grid::from_fn(shape, |index| {
        let distance_to = |seed: &[f64; 3]| {
            (0..3).map(|axis| ((index[axis] as f64 - seed[axis]) * steps[axis]).powi(2)).sum::<f64>().sqrt()
        };
        match seeds.iter().map(distance_to).fold(f64::INFINITY, f64::min) - reach {
            beyond if beyond <= 0.0 => 1.0,
            beyond if beyond >= edge => 0.0,
            beyond => 0.5 + 0.5 * (std::f64::consts::PI * beyond / edge).cos(),
        }
    })
}

fn voxels_from(grid: &Grid, level: f64) -> Vec<[f64; 3]> {
    let reaching = indices(grid.shape).filter(|&index| grid.at(index) >= level);
    reaching.map(|index| index.map(|at| at as f64)).collect()
}

pub fn masks_match_the_reference(device: &Device) {
    let rng = &mut Rng::with_seed(42);
    for shape in shapes(rng).into_iter().chain([[1, 2, 1100]]) {
        let grid = noise(rng, shape);
        let (source, mut target) = (Poisoned::of(device, rng, &grid), Poisoned::blank(device, rng, shape));
        for (steps, reach, edge) in [([1.0; 3], 2.0, 0.0), ([1.0; 3], 0.0, 3.5), ([3.0, 0.7, 1.5], 2.2, 4.0)]
        {
            let mut source = source.view();
            source.set_spacing(steps).unwrap();
            let centre = shape.map(|length| (length / 3) as f64);
            for (mask, seeds) in [
                (Mask::sphere(Centre::At(centre), reach), vec![centre]),
                (Mask::threshold(2.1).grown(reach), voxels_from(&grid, 2.1)),
            ] {
                mask.softened(edge).in_physical_units().make(&source, &mut target.view_mut()).unwrap();
                let expected = soft_mask(shape, &seeds, steps, reach, edge);
                assert_close(&fetch(&target.view()), &expected.values, 2e-6, (shape, mask, steps));
            }
        }
    }
}

fn block_means(grid: &Grid, block: [usize; 3]) -> Grid {
    Grid::from_fn([0, 1, 2].map(|axis| grid.shape[axis] / block[axis]), |index| {
        let voxel =
            |offset: [usize; 3]| grid.at([0, 1, 2].map(|axis| index[axis] * block[axis] + offset[axis]));
        mean(&indices(block).map(voxel).collect::<Vec<_>>())
    })
}

pub fn block_averages_match_the_reference(device: &Device) {
    let rng = &mut Rng::with_seed(43);
    for shape in shapes(rng).into_iter().chain([[1, 2, 2300]]) {
        let (grid, block) = (noise(rng, shape), shape.map(|length| rng.usize(1..=length.min(3))));
        let expected = block_means(&grid, block);
        let (source, mut target) =
            (Poisoned::of(device, rng, &grid), Poisoned::blank(device, rng, expected.shape));
        Binning::new(block).apply(&source.view(), &mut target.view_mut()).unwrap();
        assert_close(&fetch(&target.view()), &expected.values, 1e-7, (shape, block));
    }
}

pub fn neighbourhoods_end_at_the_faces_of_a_layer(device: &Device) {
    let rng = &mut Rng::with_seed(44);
    for shape in [[5, 6, 7], [1, 9, 20]] {
        let layers = [noise(rng, shape), noise(rng, shape), noise(rng, shape)];
        let of_each = |operation: &dyn Fn(&Grid) -> Grid| -> Vec<f64> {
            layers.iter().flat_map(|layer| operation(layer).values).collect()
        };
        let (source, mut target) = (stack_of(device, &layers), Stack::zeros(device, 3, shape).unwrap());
        MedianFilter::new(device, [1; 3]).unwrap().apply(&source, &mut target).unwrap();
        assert_close(&fetch(&target.as_volume()), &of_each(&|layer| median(layer, [1; 3])), 0.0, "median");

        Mask::threshold(2.0).grown(1.0).softened(2.5).make(&source, &mut target).unwrap();
        let expected = of_each(&|layer| soft_mask(shape, &voxels_from(layer, 2.0), [1.0; 3], 1.0, 2.5));
        assert_close(&fetch(&target.as_volume()), &expected, 2e-6, "mask");

        let block = [shape[0].min(2), 2, 3];
        let binning = Binning::new(block);
        let mut binned = Stack::zeros(device, 3, binning.binned_shape(shape).unwrap()).unwrap();
        binning.apply(&source, &mut binned).unwrap();
        assert_close(
            &fetch(&binned.as_volume()),
            &of_each(&|layer| block_means(layer, block)),
            1e-7,
            "binning",
        );
    }
}

pub fn bad_neighbourhoods_are_refused(device: &Device) {
    let mut grid = noise(&mut Rng::with_seed(45), [3, 4, 5]);
    grid.values[17] = f64::NAN;
    let (source, mut target) = (upload(device, &grid), Volume::zeros(device, grid.shape).unwrap());
    assert_refused(
        MedianFilter::new(device, [1; 3]).unwrap().apply(&source, &mut target),
        ErrorKind::InvalidInput,
        "NaN",
    );
    assert_refused(MedianFilter::new(device, [usize::MAX; 3]), ErrorKind::LimitExceeded, "more than");
    for (mask, cause) in [
        (Mask::threshold(f64::NAN), "NaN"),
        (Mask::sphere(Centre::Voxel, -1.0), "not negative"),
        (Mask::threshold(0.0).softened(f64::INFINITY), "finite"),
    ] {
        assert_refused(mask.make(&source, &mut target), ErrorKind::InvalidSetting, cause);
    }
    for block in [[0, 1, 1], [4, 1, 1]] {
        assert_refused(
            Binning::new(block).apply(&source, &mut target),
            ErrorKind::InvalidSetting,
            "holds no block",
        );
    }
    assert_refused(Binning::new([1, 2, 1]).apply(&source, &mut target), ErrorKind::Mismatch, "[3, 2, 5]");
}
