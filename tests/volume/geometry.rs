//! Padding, blurring and resampling.

use beadvox::Device;
use beadvox::ErrorKind::{InvalidSetting, LimitExceeded, Mismatch, Unsupported};
use beadvox::volume::{
    Border, Centre, Complex32, GaussianBlur, Interpolation, Padding, Resampler, Stack, Texture, Transform,
    Volume,
};
use fastrand::Rng;

use crate::reference::{Grid, indices};
use crate::support::{Poisoned, assert_close, assert_refused, fetch, noise, normal, shapes, upload};

const BORDERS: [Border; 4] = [Border::Constant(7.0), Border::EdgeMean, Border::Edge, Border::Mirror];

pub fn padding_matches_the_reference(device: &Device) {
    let rng = &mut Rng::with_seed(9);
    for shape in shapes(rng) {
        let grids = [(); 2].map(|()| noise(rng, shape).map(|value| (100.0 + 10.0 * value).round()));
        let source = Poisoned::of(device, rng, &grids[0]);
        let mut stack = Stack::<u8>::zeros(device, 2, shape).unwrap();
        stack
            .as_volume_mut()
            .write_from(&grids.each_ref().map(|grid| grid.map(|value| value as u8).values).concat())
            .unwrap();
        for border in BORDERS {
            let [before, after] = [(); 2].map(|()| [rng.usize(..3), rng.usize(..5), rng.usize(..12)]);
            let padding = Padding::new(before, after, border);
            let padded_shape = padding.padded_shape(shape).unwrap();
            let expected = grids.each_ref().map(|grid| {
                let border =
                    if border == Border::EdgeMean { Border::Constant(grid.edge_mean()) } else { border };
                Grid::from_fn(padded_shape, |at| {
                    grid.extended([0, 1, 2].map(|axis| at[axis] as isize - before[axis] as isize), border)
                })
            });
            let mut target = Poisoned::blank(device, rng, padded_shape);
            padding.apply(&source.view(), &mut target.view_mut()).unwrap();
            assert_close(&fetch(&target.view()), &expected[0].values, 1e-7, (shape, border));
            assert_eq!(fetch(&target.view().cropped(&padding).unwrap()), grids[0].values);

            let wide = source.view().convert::<f64>().unwrap().padded(&padding).unwrap();
            assert_close(&fetch(&wide), &expected[0].values, 1e-15, (shape, border));
            assert_eq!(wide.cropped(&padding).unwrap().origin(), source.view().origin());

            let mut padded = Stack::zeros(device, 2, padded_shape).unwrap();
            padding.apply(&stack, &mut padded).unwrap();
            assert_eq!(
                fetch(&padded.as_volume()),
                expected.map(|grid| grid.map(f64::round_ties_even).values).concat()
            );
        }
    }
}

pub fn blurs_match_the_reference(device: &Device) {
    let rng = &mut Rng::with_seed(10);
    // The last is too wide along y for shared memory.
    let sigmas = [[2.0; 3], [0.0, 0.3, 1.2], [1.5, 0.0, 0.0], [1.0, 40.0, 7.0]];
    let mut blurs = sigmas.map(|sigma| GaussianBlur::new(device, sigma).unwrap());
    for shape in shapes(rng).into_iter().chain([[35, 3, 6], [2, 70, 20]]) {
        let grid = noise(rng, shape).map(|value| f64::from(value as f32 + 2.0));
        let source = Poisoned::of(device, rng, &grid);
        for (blur, sigma) in blurs.iter_mut().zip(sigmas) {
            let mut target = Poisoned::blank(device, rng, shape);
            blur.apply(&source.view(), &mut target.view_mut()).unwrap();
            assert_close(&fetch(&target.view()), &grid.gaussian(sigma).values, 3e-6, (shape, sigma));
        }
    }
}

/// On a GPU these take one pass, with a kernel for each radius.
pub fn short_blurs_match_the_reference(device: &Device) {
    let rng = &mut Rng::with_seed(15);
    let short = [[5, 33, 3], [40, 2, 67], [9, 1, 1], [11, 9, 70], [14, 35, 66]];
    let long = [[15, 3, 2], [17, 25, 5], [19, 1, 66], [21, 2, 3], [23, 4, 1], [27, 26, 67]];
    for (radius, shape) in (2..).zip(short.into_iter().chain(long)) {
        let sigma = [0.3, 0.2, 0.1].map(|less| (f64::from(radius) - less) / 3.0);
        let mut grid = noise(rng, shape);
        // It must leave the running sums again.
        grid.values[0] = f64::NAN;
        let (source, mut target) = (Poisoned::of(device, rng, &grid), Poisoned::blank(device, rng, shape));
        GaussianBlur::new(device, sigma).unwrap().apply(&source.view(), &mut target.view_mut()).unwrap();
        assert_close(&fetch(&target.view()), &grid.gaussian(sigma).values, 3e-6, (shape, sigma));
    }
}

/// On a GPU the source is staged in shared memory, in one way for bricks inside it and in another at its faces.
pub fn a_resampler_matches_a_texture(device: &Device) {
    let rng = &mut Rng::with_seed(16);
    let whole = upload(device, &noise(rng, [44, 47, 50]));
    // The rows of the second end within a quad, and those of the last are not aligned.
    let sources = [([0; 3], [44, 47, 48]), ([0; 3], [44, 47, 50]), ([1; 3], [20, 21, 22])]
        .map(|(start, shape)| whole.view_box(start, shape).unwrap());
    let mut anyhow = || Transform::euler(360.0 * rng.f64(), 180.0 * rng.f64(), 360.0 * rng.f64());
    for (transform, border, shape) in [
        (anyhow(), Border::Constant(7.0), [16; 3]),
        (anyhow().mirrored().shifted([0.5, 2.2, -3.0]), Border::Edge, [12, 19, 70]),
        (anyhow().scaled(0.8), Border::EdgeMean, [9, 17, 90]),
        (anyhow().scaled(3.0), Border::Constant(0.0), [1, 30, 17]),
        (anyhow().scaled(0.1), Border::Constant(0.0), [6; 3]),
        (anyhow().shifted([0.0, 1e9, 0.0]), Border::Edge, [3; 3]),
        (anyhow().shifted([30.0, 0.0, 0.0]), Border::Mirror, [5; 3]),
        (Transform::euler(0.0, 90.0, 90.0), Border::Constant(1.0), [17, 16, 52]),
        (Transform::euler(0.0, 0.0, 5.0), Border::Constant(1.0), [3, 16, 60]),
    ] {
        let mut resampler = Resampler::new(Interpolation::Linear, border);
        for source in &sources {
            let mut expected = Volume::zeros(device, shape).unwrap();
            let texture = Texture::new(source, Interpolation::Linear, border).unwrap();
            texture.resample(&transform, &mut expected).unwrap();
            let mut target = Poisoned::blank(device, rng, shape);
            let mut found = target.view_mut();
            resampler.apply(source, &transform, &mut found).unwrap();
            assert_close(&fetch(&found), &fetch(&expected), 0.0, (transform, border, source.shape()));
            assert_eq!((found.spacing(), found.origin()), (expected.spacing(), expected.origin()));
        }
    }
}

pub fn a_blur_spreads_nan_only_as_far_as_it_reaches(device: &Device) {
    let grid = Grid::from_fn([11, 13, 21], |at| if at == [5, 6, 9] { f64::NAN } else { 1.0 });
    let mut target = Volume::zeros(device, grid.shape).unwrap();
    GaussianBlur::new(device, [0.5, 1.0, 1.5]).unwrap().apply(&upload(device, &grid), &mut target).unwrap();
    assert_close(&fetch(&target), &grid.gaussian([0.5, 1.0, 1.5]).values, 1e-6, "NaN");
}

pub fn resampling_matches_the_reference(device: &Device) {
    let rng = &mut Rng::with_seed(11);
    // The last is too deep for a layered texture.
    for (round, shape) in shapes(rng).into_iter().chain([[2049, 2, 3]]).enumerate() {
        let grid = noise(rng, shape);
        let source = Poisoned::of(device, rng, &grid);
        for (index, border) in BORDERS.into_iter().enumerate() {
            let linear = (round + index) % 3 > 0;
            let texture = Texture::new(
                &source.view(),
                if linear { Interpolation::Linear } else { Interpolation::Nearest },
                border,
            )
            .unwrap();
            let border = if border == Border::EdgeMean { Border::Constant(grid.edge_mean()) } else { border };
            let (scale, shift) = (0.6 + rng.f64(), [(); 3].map(|()| 0.3 * normal(rng)));
            let turn = Transform::euler(360.0 * rng.f64(), 180.0 * rng.f64(), 360.0 * rng.f64()).mirrored();
            let transform = turn.scaled(scale).shifted(shift).about(Centre::Middle);
            let middle = |shape: [usize; 3], axis: usize| (shape[axis] - 1) as f64 / 2.0;
            // The inverse of a rotation is its transpose.
            let pulled = |target: [usize; 3], at: [usize; 3]| {
                let term = |axis: usize, k: usize| {
                    turn.matrix()[k][axis] * (at[k] as f64 - middle(target, k) - shift[k]) / scale
                };
                [0, 1, 2].map(|axis| middle(shape, axis) + (0..3).map(|k| term(axis, k)).sum::<f64>())
            };
            let tolerance = if shape[0] > 2048 { 1e-3 } else { 5e-5 };

            let target_shape = [rng.usize(1..11), rng.usize(1..20), rng.usize(1..20)];
            let positions = Grid::from_fn(target_shape, |at| pulled(target_shape, at));
            let expected = positions.map(|position| grid.sample(position, linear, border));
            let mut target = Poisoned::blank(device, rng, target_shape);
            texture.resample(&transform, &mut target.view_mut()).unwrap();
            assert_close(&fetch(&target.view()), &expected.values, tolerance, (shape, border, linear));

            let positions =
                Poisoned::new(device, rng, target_shape, &positions.map(|at| at.map(|at| at as f32)).values);
            let mut target = Poisoned::blank(device, rng, target_shape);
            texture.sample_at(&positions.view(), &mut target.view_mut()).unwrap();
            assert_close(&fetch(&target.view()), &expected.values, tolerance, (shape, border, linear));

            if shape[0] < 100 {
                let deep = [shape[0], target_shape[1], target_shape[2]];
                let background = if let Border::Constant(value) = border { value } else { 0.0 };
                let ray = |y, x| {
                    let [start, next] = [0, 1].map(|z| pulled(deep, [z, y, x]));
                    let step = [0, 1, 2].map(|axis| next[axis] - start[axis]);
                    // A step is divided until it skips no voxel.
                    let parts = step.iter().fold(1.0, |most: f64, length| most.max(length.abs().ceil()));
                    let along =
                        |z: i32| [0, 1, 2].map(|axis| start[axis] + f64::from(z) * step[axis] / parts);
                    let is_inside =
                        |at: &[f64; 3]| (0..3).all(|axis| (0.0..shape[axis] as f64).contains(&at[axis]));
                    let excess = |at| grid.sample(at, linear, border) - background;
                    (-300..300).map(along).filter(is_inside).map(excess).sum::<f64>() / parts
                        + background * shape[0] as f64
                };
                let expected = Grid::from_fn([1, deep[1], deep[2]], |[_, y, x]| ray(y, x));
                let mut image = Poisoned::blank(device, rng, expected.shape);
                texture.project(&transform, &mut image.view_mut()).unwrap();
                assert_close(&fetch(&image.view()), &expected.values, tolerance, (shape, border, linear));
            }
        }
    }
}

pub fn quarter_turns_are_exact(device: &Device) {
    // Several textures live at once, and each is used twice.
    let cases = [
        (5, Centre::Voxel, [1, 0, 3]),
        (6, Centre::Voxel, [1, 2, 3]),
        (6, Centre::Middle, [1, 1, 3]),
        (5, Centre::At([0.0, 3.0, 1.0]), [1, 0, 1]),
    ];
    let spot = |side, place| Grid::from_fn([side; 3], |at| f64::from(at == place));
    let texture = |side| {
        Texture::new(&upload(device, &spot(side, [1, 3, 4])), Interpolation::Linear, Border::Constant(0.0))
            .unwrap()
    };
    for (texture, (side, centre, moved)) in cases.map(|(side, ..)| texture(side)).iter().zip(cases) {
        let mut target = Volume::zeros(device, [side; 3]).unwrap();
        for (phi, place) in [(0.0, [1, 3, 4]), (90.0, moved)] {
            texture.resample(&Transform::euler(0.0, 0.0, phi).about(centre), &mut target).unwrap();
            assert_eq!(fetch(&target), spot(side, place).values, "{side} {centre:?} {phi}");
        }
    }
}

pub fn a_quarter_turn_moves_nan_and_infinity_without_spreading_them(device: &Device) {
    let mut grid = noise(&mut Rng::with_seed(3), [5; 3]);
    (grid.values[31], grid.values[62], grid.values[93]) = (f64::NAN, f64::INFINITY, f32::MAX.into());
    let mut volume = upload(device, &grid);
    let texture = Texture::new(&volume, Interpolation::Linear, Border::Constant(0.0)).unwrap();
    texture.resample(&Transform::euler(0.0, 0.0, 90.0), &mut volume).unwrap();
    assert_close(
        &fetch(&volume),
        &Grid::from_fn([5; 3], |[z, y, x]| grid.at([z, x, 4 - y])).values,
        0.0,
        "turned",
    );
}

pub fn a_tilted_slab_keeps_its_mass_in_projection(device: &Device) {
    let slab = upload(device, &Grid::from_fn([4, 40, 6], |_| 1.0));
    let texture = Texture::new(&slab, Interpolation::Linear, Border::Constant(0.0)).unwrap();
    let mut image = Volume::zeros(device, [1, 48, 6]).unwrap();
    for (tilt, lift) in [(0.0, 0.0), (30.0, 0.0), (60.0, 1e9), (90.0, -70.0), (125.0, 0.25)] {
        texture.project(&Transform::euler(0.0, tilt, 0.0).shifted([lift, 0.0, 0.0]), &mut image).unwrap();
        assert_close(&[image.statistics().unwrap().sum], &[960.0], 0.04, tilt);
    }

    // Slices that are five pixels thick, seen from the side: a ray must meet every column.
    for column in 0..5 {
        let wire = upload(device, &Grid::from_fn([4, 6, 20], |[_, _, x]| f64::from(x == 8 + column)));
        let side = Transform::relion(0.0, 90.0, 0.0).in_physical_units([5.0, 1.0, 1.0]);
        let mut image = Volume::zeros(device, [1, 6, 20]).unwrap();
        Texture::new(&wire, Interpolation::Linear, Border::Constant(0.0))
            .and_then(|wire| wire.project(&side, &mut image))
            .unwrap();
        assert_close(&[fetch(&image)[3 * 20 + 10]], &[0.2], 1e-5, column);
    }
    let flat = Texture::new(&slab, Interpolation::Linear, Border::Constant(1.0)).unwrap();
    flat.project(&Transform::euler(0.0, 70.0, 0.0).in_physical_units([3.0, 1.0, 1.0]), &mut image).unwrap();
    assert_close(&fetch(&image), &[4.0; 48 * 6], 1e-5, "flat");
    assert_refused(texture.project(&Transform::identity().scaled(1e9), &mut image), LimitExceeded, "rays");
}

pub fn interpolation_is_exact_unless_hardware_is_asked_for(device: &Device) {
    let ramp = |top| upload(device, &Grid { shape: [1, 1, 2], values: vec![0.0, top] });
    let places =
        vec![[0.0, 0.0, 0.001], [0.0, 0.0, 0.25], [0.0, 0.0, f32::NAN], [f32::INFINITY, -1e30, 1e30]];
    let positions = Volume::from_vec([1, 1, 4], places).unwrap().to_device(device).unwrap();
    let mut samples = Volume::zeros(device, [1, 1, 4]).unwrap();
    for (interpolation, first) in [
        (Interpolation::Linear, 0.001),
        (Interpolation::HardwareLinear, if device.is_gpu() { 0.0 } else { 0.001 }),
    ] {
        let mut texture = Texture::new(&ramp(5.0), interpolation, Border::Edge).unwrap();
        texture.update(&ramp(1.0)).unwrap();
        texture.sample_at(&positions, &mut samples).unwrap();
        assert_eq!(samples.to_vec().unwrap(), [first, 0.25, 0.0, 1.0]);
    }
}

pub fn scaling_leaves_no_junk_at_the_edge(device: &Device) {
    let mut volume = upload(device, &Grid::from_fn([7, 9, 11], |_| 1.0));
    let texture = Texture::new(&volume, Interpolation::Linear, Border::Edge).unwrap();
    for scale in [1.7, 1.0 / 1.7] {
        texture.resample(&Transform::identity().scaled(scale), &mut volume).unwrap();
        assert_eq!(
            (fetch(&volume), volume.spacing()),
            (vec![1.0; indices([7, 9, 11]).count()], [1.0 / scale; 3])
        );
        assert_close(&volume.origin(), &[3.0, 4.0, 5.0].map(|centre| centre - centre / scale), 1e-15, scale);
    }
}

pub fn bad_geometry_is_refused(device: &Device) {
    let mut volume = Volume::<f32>::zeros(device, [2, 4, 4]).unwrap();
    let mut texture = Texture::new(&volume, Interpolation::Linear, Border::Edge).unwrap();
    assert_refused(
        texture.resample(&Transform::linear([[1.0; 3]; 3]), &mut volume),
        InvalidSetting,
        "singular",
    );
    assert_refused(
        texture.resample(&Transform::euler(f64::NAN, 0.0, 0.0), &mut volume),
        InvalidSetting,
        "not finite",
    );
    assert_refused(
        texture.resample(&Transform::identity().scaled(0.0), &mut volume),
        InvalidSetting,
        "scale",
    );
    assert_refused(texture.project(&Transform::identity(), &mut volume), Mismatch, "depth 1");
    assert_refused(texture.update(&volume.view_slice(0).unwrap()), Mismatch, "[1, 4, 4]");
    assert_refused(GaussianBlur::new(device, [1.0, -1.0, 1.0]), InvalidSetting, "σ");
    assert_refused(GaussianBlur::new(device, [1e30; 3]), LimitExceeded, "radius");
    assert_refused(volume.padded(&Padding::uniform(usize::MAX, Border::Edge)), LimitExceeded, "more than");
    assert_refused(volume.padded(&Padding::conrad(2, 2, false).unwrap()), InvalidSetting, "cannot cut");
    assert_refused(volume.cropped(&Padding::conrad(0, 1, false).unwrap()), InvalidSetting, "give back");
    assert_refused(volume.cropped(&Padding::uniform(1, Border::Edge)), Mismatch, "leave nothing");
    assert_refused(Padding::conrad(0, 0, true), InvalidSetting, "uneven");
    let complex = volume.convert::<Complex32>().unwrap();
    assert_refused(complex.padded(&Padding::uniform(1, Border::EdgeMean)), Unsupported, "complex");
}
