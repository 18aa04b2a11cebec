//! What the adaptive filter promises beyond its stored results.

use std::f64::consts::TAU;

use beadvox::Device;
use beadvox::ErrorKind::{InvalidInput, InvalidSetting, LimitExceeded, Mismatch};
use beadvox::volume::{AdaptiveFilter, Border, GaussianBlur, Padding, Thresholds, Volume};
use fastrand::Rng;

use crate::reference::Grid;
use crate::support::{Poisoned, assert_close, assert_refused, fetch, noise, normal, upload};

/// A ball, a block, a slanted sheet and two tubes, of height 1.
fn phantom(shape: [usize; 3]) -> Grid {
    Grid::from_fn(shape, |at| {
        let [z, y, x] = at.map(|index| (index % 48) as f64);
        let parts = [
            (z - 17.0).hypot(y - 17.0).hypot(x - 17.0) < 10.7,
            (z - 36.0).abs() < 6.0 && (y - 14.0).abs() < 7.0 && (x - 34.0).abs() < 7.0,
            (0.3 * z + 0.9 * y + 0.316 * x - 53.0).abs() < 1.2,
            (y - 29.0).hypot(0.894 * (x - 0.5 * z - 5.0)) < 2.0,
            (z - 7.0).hypot(x - 38.0) < 1.6,
        ];
        f64::from(parts.contains(&true))
    })
}

fn noisy(clean: &Grid, deviation: f64) -> Grid {
    let rng = &mut Rng::with_seed(16);
    clean.map(|value| value + deviation * normal(rng))
}

/// The result, the norm and the number of tiles.
fn run(filter: AdaptiveFilter, device: &Device, source: &Volume<f32>) -> (Volume<f32>, Volume<f32>, usize) {
    let [mut target, mut norm] = [(); 2].map(|()| Volume::zeros(source.device(), source.shape()).unwrap());
    let (mut plan, mut shares) = (filter.plan(device, source.shape(), source.spacing()).unwrap(), Vec::new());
    plan.run_with_progress(source, &mut target, Some(&mut norm), |share| shares.push(share)).unwrap();
    assert!(shares.is_sorted() && shares.last() == Some(&1.0));
    (target, norm, plan.tile_count())
}

/// The same filter with a share of the memory that it would like.
fn squeezed(filter: AdaptiveFilter, device: &Device, source: &Volume<f32>, share: f64) -> AdaptiveFilter {
    let whole = filter.plan(device, source.shape(), source.spacing()).unwrap().peak_memory_bytes();
    let budget = (whole as f64 * share) as u64;
    let filter = filter.with_memory_budget_bytes(budget);
    assert!(filter.plan(device, source.shape(), source.spacing()).unwrap().peak_memory_bytes() <= budget);
    filter
}

fn largest_difference(a: &Volume<f32>, b: &Volume<f32>) -> f64 {
    fetch(a).iter().zip(fetch(b)).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap()
}

/// A GPU transforms these lengths itself, in one to three stages. The last shape is left to cuFFT.
pub fn every_radix_matches_the_cpu(device: &Device) {
    let rng = &mut Rng::with_seed(18);
    for (shape, order) in [
        ([35, 3, 48], 1),
        ([64, 5, 2], 2),
        ([256, 2, 2], 1),
        ([4, 42, 10], 1),
        ([9, 16, 14], 1),
        ([75, 6, 30], 1),
        ([15, 45, 18], 1),
        ([6, 11, 8], 1),
    ] {
        let filter = AdaptiveFilter::new()
            .with_order(order)
            .with_thresholds(Thresholds::Absolute { low: 0.05, high: 0.4 })
            .with_padding(Padding::uniform(0, Border::Mirror));
        let grid = noise(rng, shape);
        let [expected, found] = [&Device::cpu(), device].map(|device| {
            let mut source = upload(device, &grid);
            source.set_spacing([1.3, 1.0, 1.1]).unwrap();
            run(filter, device, &source)
        });
        assert_close(&fetch(&found.0), &fetch(&expected.0), 1e-5, ("result", shape));
        assert_close(&fetch(&found.1), &fetch(&expected.1), 3e-6, ("norm", shape));
    }
}

pub fn a_constant_comes_back_unchanged(device: &Device) {
    for (shape, value) in
        [([8; 3], 0.0), ([8; 3], -1000.1), ([1, 5, 3], 3e30), ([1; 3], 2.0), ([4, 3, 1], 1.0)]
    {
        let source = upload(device, &Grid::from_fn(shape, |_| value));
        for filter in [AdaptiveFilter::new(), AdaptiveFilter::conrad()] {
            let (target, norm, _) = run(filter, device, &source);
            assert_eq!((fetch(&target), norm.statistics().unwrap().sum), (fetch(&source), 0.0));
        }
    }
}

pub fn the_norm_does_not_depend_on_orientation(device: &Device) {
    let norms = |filter: AdaptiveFilter| {
        [[0.0, 5.0], [3.0, 4.0]].map(|[along_y, along_x]| {
            let wave = Grid::from_fn([2, 24, 24], |[_, y, x]| {
                (TAU * (along_y * y as f64 + along_x * x as f64) / 24.0).cos()
            });
            run(filter.with_padding(Padding::uniform(0, Border::Mirror)), device, &upload(device, &wave))
                .1
                .statistics()
                .unwrap()
                .mean
        })
    };
    let ([straight, slanted], [conrad_straight, conrad_slanted]) =
        (norms(AdaptiveFilter::new()), norms(AdaptiveFilter::conrad()));
    assert_close(&[slanted], &[straight], 1e-5, "default");
    assert!(conrad_slanted > 1.5 * conrad_straight);
}

pub fn huge_trials_show_the_default_beating_every_gaussian(device: &Device) {
    let clean = phantom([48; 3]);
    for deviation in [0.03, 0.1, 0.2, 0.3, 0.5] {
        let gains_db =
            [(1.0, 0.0, 1.0), (1000.0, -1000.0, 0.2), (1e-20, 0.0, 1e-9)].map(|(scale, offset, step)| {
                let [truth, mut source] = [clean.clone(), noisy(&clean, deviation)]
                    .map(|grid| upload(device, &grid.map(|value| value * scale + offset)));
                source.set_spacing([step; 3]).unwrap();
                let mut blurred = Volume::zeros(device, clean.shape).unwrap();
                let blurs = (0..25).map(|tenths| {
                    GaussianBlur::new(device, [0.1 * f64::from(tenths); 3])
                        .unwrap()
                        .apply(&source, &mut blurred)
                        .unwrap();
                    blurred.compare(&truth).unwrap().mean_squared_error
                });
                let error =
                    AdaptiveFilter::new().apply(&source).unwrap().compare(&truth).unwrap().mean_squared_error;
                10.0 * (blurs.fold(f64::INFINITY, f64::min) / error).log10()
            });
        println!("noise {deviation}: {gains_db:.2?} dB above the best Gaussian");
        assert!(
            gains_db.iter().all(|gain| *gain > 0.5 && (gain - gains_db[0]).abs() < 0.01),
            "{deviation}: {gains_db:?}"
        );
    }
}

pub fn huge_tilings_agree_with_the_whole(device: &Device) {
    const DEVIATION: f64 = 0.3;
    let source = upload(device, &noisy(&phantom([90, 83, 96]), DEVIATION));
    let percentiles =
        AdaptiveFilter::new().with_thresholds(Thresholds::Percentiles { low: 50.0, high: 95.0 });
    let conrad = AdaptiveFilter::conrad().with_thresholds(Thresholds::Absolute { low: 0.1, high: 0.3 });
    for (filter, share) in [(AdaptiveFilter::new(), 0.45), (percentiles, 0.9), (conrad, 0.55)] {
        let (whole, whole_norm, _) = run(filter, device, &source);
        let (tiled, tiled_norm, tiles) = run(squeezed(filter, device, &source, share), device, &source);
        let (largest, typical) =
            (largest_difference(&whole, &tiled), whole.compare(&tiled).unwrap().mean_squared_error.sqrt());
        println!(
            "{tiles} tiles differ by {:.3}% of the noise, and at most {:.2}%",
            100.0 * typical / DEVIATION,
            100.0 * largest / DEVIATION
        );
        assert!(tiles > 1 && typical < 0.01 * DEVIATION);
        // Without the taper, the filters ring beyond any overlap.
        assert!(
            filter == conrad || largest.max(largest_difference(&whole_norm, &tiled_norm)) < 0.01 * DEVIATION
        );
    }
}

pub fn tiles_join_in_a_thin_volume(device: &Device) {
    let rng = &mut Rng::with_seed(17);
    let grid = noise(rng, [1, 5, 101]);
    let source = upload(device, &grid);
    let filter = AdaptiveFilter::new().with_padding(Padding::new([0; 3], [0, 1, 3], Border::EdgeMean));
    let mut plan = squeezed(filter, device, &source, 0.9).plan(device, grid.shape, [1.0; 3]).unwrap();
    let (boxed, mut tiled) = (Poisoned::of(device, rng, &grid), Poisoned::blank(device, rng, grid.shape));
    plan.run(&boxed.view(), &mut tiled.view_mut(), None).unwrap();
    assert!(plan.tile_count() > 1);
    assert_close(&fetch(&tiled.view()), &fetch(&filter.apply(&source).unwrap()), 0.005, "tiles");
}

pub fn a_volume_on_the_host_goes_through_the_gpu(gpu: &Device) {
    let source = upload(&Device::cpu(), &noise(&mut Rng::with_seed(18), [101, 2, 3]));
    let filter = AdaptiveFilter::new().with_padding(Padding::uniform(1, Border::Mirror));
    let (expected, expected_norm, _) = run(filter, &Device::cpu(), &source);
    for (share, tolerance) in [(1.0, 2e-5), (0.9, 0.005)] {
        let (target, norm, tiles) = run(squeezed(filter, gpu, &source, share), gpu, &source);
        assert_eq!(tiles > 1, share < 1.0);
        assert_close(&fetch(&target), &fetch(&expected), tolerance, share);
        assert_close(&fetch(&norm), &fetch(&expected_norm), tolerance, share);
    }
}

pub fn a_masked_background_is_not_taken_for_the_noise(device: &Device) {
    let grid = noise(&mut Rng::with_seed(19), [96, 24, 24]);
    let source = upload(device, &Grid::from_fn(grid.shape, |at| if at[0] < 30 { grid.at(at) } else { 0.0 }));
    let denoised = AdaptiveFilter::new().apply(&source).unwrap();
    assert!(denoised.statistics().unwrap().deviation < 0.2 * source.statistics().unwrap().deviation);
}

pub fn bad_input_is_refused(device: &Device) {
    let (shape, filter) = ([6, 7, 8], AdaptiveFilter::new());
    let plan = |filter: AdaptiveFilter| filter.plan(device, shape, [1.0; 3]);
    for step in [0.0, -1.0] {
        assert_refused(filter.plan(device, shape, [1.0, step, 1.0]), InvalidSetting, "spacing");
    }
    for high in [1.0, 0.5, f64::NAN] {
        assert_refused(
            plan(filter.with_thresholds(Thresholds::Absolute { low: 1.0, high })),
            InvalidSetting,
            "low (1) must be below",
        );
    }
    assert_refused(
        plan(filter.with_thresholds(Thresholds::Percentiles { low: 1.0, high: 101.0 })),
        InvalidSetting,
        "percentiles",
    );
    assert_refused(plan(filter.with_cutoff(0.0)), InvalidSetting, "cutoff");
    assert_refused(
        plan(filter.with_padding(Padding::conrad(2, 3, false).unwrap())),
        InvalidSetting,
        "give back",
    );
    assert_refused(
        plan(filter.with_memory_budget_bytes(1000)),
        LimitExceeded,
        "budget of 1000 bytes is too small",
    );

    let mut grid = noise(&mut Rng::with_seed(20), shape);
    let mut target = Volume::zeros(device, shape).unwrap();
    for bad in [f64::NAN, f64::INFINITY] {
        grid.values[200] = bad;
        let source = upload(device, &grid);
        assert_refused(
            plan(filter).unwrap().run(&source, &mut target, None),
            InvalidInput,
            "NaN or infinite",
        );
        assert_close(&fetch(&source), &grid.values, 0.0, "source");
        assert_refused(
            filter.plan(device, shape, [2.0; 3]).unwrap().run(&source, &mut target, None),
            Mismatch,
            "spacing",
        );
    }
    assert_eq!(fetch(&target), vec![0.0; 336]);
}

/// Other tests that run meanwhile disturb the reading, so this takes the best of a few.
pub fn huge_plans_allocate_what_they_report(device: &Device) {
    let [source, mut target] = [(); 2].map(|()| Volume::zeros(device, [400; 3]).unwrap());
    let free = || device.free_memory_bytes().unwrap().unwrap() as f64;
    let agrees = (0..20).any(|_| {
        let (mut plan, before) = (AdaptiveFilter::new().plan(device, [400; 3], [1.0; 3]).unwrap(), free());
        plan.run(&source, &mut target, None).unwrap();
        ((before - free()) / plan.peak_memory_bytes() as f64 - 1.0).abs() < 0.02
    });
    assert!(agrees);
}
