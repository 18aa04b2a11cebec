//! Cubic interpolation, RELION's angles and rotations in physical space.

use beadvox::Device;
use beadvox::volume::{Border, Interpolation, Resampler, Texture, Transform, Volume};
use fastrand::Rng;

use crate::reference::{Grid, indices};
use crate::support::{Poisoned, assert_close, fetch, noise, shapes, upload};

/// The coefficients c for which (c[i-1] + 4 c[i] + c[i+1]) / 6 gives the mirrored voxels, by Jacobi's iteration.
fn coefficients(grid: &Grid) -> Grid {
    (0..3).fold(grid.clone(), |voxels, axis| {
        (0..40).fold(voxels.clone(), |guess, _| {
            Grid::from_fn(voxels.shape, |index| {
                let neighbour = |step: isize| {
                    let mut at = index.map(|at| at as isize);
                    at[axis] += step;
                    guess.extended(at, Border::Mirror)
                };
                (6.0 * voxels.at(index) - neighbour(-1) - neighbour(1)) / 4.0
            })
        })
    })
}

fn spline_at(coefficients: &Grid, position: [f64; 3]) -> f64 {
    let basis =
        |distance: f64| ((2.0 - distance).max(0.0).powi(3) - 4.0 * (1.0 - distance).max(0.0).powi(3)) / 6.0;
    let term = |corner: [usize; 3]| {
        let index = [0, 1, 2].map(|axis| position[axis].floor() - 1.0 + corner[axis] as f64);
        let weight: f64 = (0..3).map(|axis| basis((index[axis] - position[axis]).abs())).product();
        weight * coefficients.extended(index.map(|at| at as isize), Border::Mirror)
    };
    indices([4; 3]).map(term).sum()
}

pub fn splines_match_the_reference(device: &Device) {
    let rng = &mut Rng::with_seed(61);
    for shape in shapes(rng).into_iter().chain([[40, 37, 6]]) {
        let grid = noise(rng, shape);
        let (source, coefficients) = (Poisoned::of(device, rng, &grid), coefficients(&grid));
        let mut anywhere = || shape.map(|length| rng.f32() * (length - 1) as f32);
        let positions: Vec<[f32; 3]> = (0..200).map(|_| anywhere()).chain([[0.0; 3]]).collect();
        let expected: Vec<_> =
            positions.iter().map(|at| spline_at(&coefficients, at.map(f64::from))).collect();
        let positions = Volume::from_vec([1, 1, 201], positions).unwrap().to_device(device).unwrap();
        let mut samples = Volume::zeros(device, [1, 1, 201]).unwrap();
        for border in [Border::Constant(7.0), Border::Mirror, Border::Edge] {
            let texture = Texture::new(&source.view(), Interpolation::Cubic, border).unwrap();
            texture.sample_at(&positions, &mut samples).unwrap();
            assert_close(&fetch(&samples), &expected, 5e-6, (shape, border));

            let mut same = Poisoned::blank(device, rng, shape);
            texture.resample(&Transform::identity(), &mut same.view_mut()).unwrap();
            assert_close(&fetch(&same.view()), &grid.values, 5e-6, "the spline passes through the voxels");
        }
    }
}

pub fn cubic_rotations_match_the_reference(device: &Device) {
    let rng = &mut Rng::with_seed(62);
    let grid = noise(rng, [19, 22, 37]);
    let (source, coefficients) = (upload(device, &grid), coefficients(&grid));
    let shift = [0.3, -1.1, 2.6];
    for (scale, border) in [
        (1.0, Border::Constant(7.0)),
        (1.0, Border::Mirror),
        (0.4, Border::Constant(0.0)),
        (1.7, Border::Edge),
    ] {
        let transform = Transform::euler(360.0 * rng.f64(), 180.0 * rng.f64(), 360.0 * rng.f64())
            .scaled(scale)
            .shifted(shift);
        let texture = Texture::new(&source, Interpolation::Cubic, border).unwrap();
        let mut turned = Poisoned::blank(device, rng, grid.shape);
        texture.resample(&transform, &mut turned.view_mut()).unwrap();
        let (matrix, centre) = (transform.matrix(), grid.shape.map(|length| (length / 2) as f64));
        let expected = Grid::from_fn(grid.shape, |index| {
            let pulled = |axis: usize| {
                (0..3)
                    .map(|row| matrix[row][axis] * (index[row] as f64 - centre[row] - shift[row]))
                    .sum::<f64>()
            };
            let position = [0, 1, 2].map(|axis| centre[axis] + pulled(axis) / (scale * scale));
            let is_outside = (0..3).any(|axis| !(0.0..grid.shape[axis] as f64).contains(&position[axis]));
            let held = |axis: usize| {
                let length = grid.shape[axis] as f64;
                let in_period = (position[axis] + 0.5).rem_euclid(2.0 * length);
                let mirrored = in_period.min(2.0 * length - in_period) - 0.5;
                if border == Border::Mirror { mirrored } else { position[axis].clamp(0.0, length - 1.0) }
            };
            match border {
                Border::Constant(value) if is_outside => value,
                _ => spline_at(&coefficients, [0, 1, 2].map(held)),
            }
        });
        assert_close(&fetch(&turned.view()), &expected.values, 2e-5, (scale, border));
    }

    let texture = Texture::new(&source, Interpolation::Cubic, Border::Constant(0.0)).unwrap();
    let mut image = Volume::zeros(device, [1, 22, 37]).unwrap();
    texture.project(&Transform::identity(), &mut image).unwrap();
    let sums = Grid::from_fn([1, 22, 37], |[_, y, x]| (0..19).map(|z| grid.at([z, y, x])).sum::<f64>());
    assert_close(&fetch(&image), &sums.values, 5e-6, "a projection");
}

pub fn rotations_keep_shapes_in_physical_space(device: &Device) {
    let (shape, spacing) = ([16, 30, 30], [2.0, 1.0, 1.0]);
    let blob_at = |place: [f64; 3]| {
        Grid::from_fn(shape, |index| {
            let offset =
                |axis: usize| (index[axis] as f64 - (shape[axis] / 2) as f64) * spacing[axis] - place[axis];
            (-(0..3).map(|axis| offset(axis).powi(2)).sum::<f64>() / 14.0).exp()
        })
    };
    let texture =
        Texture::new(&upload(device, &blob_at([0.0, 0.0, 4.0])), Interpolation::Cubic, Border::Constant(0.0))
            .unwrap();
    let mut turned = Volume::zeros(device, shape).unwrap();
    // The axes turn by 30° about y, so a point on +x moves toward +z.
    let transform = Transform::relion(0.0, 30.0, 0.0).shifted([1.0, -2.0, 0.0]).in_physical_units(spacing);
    texture.resample(&transform, &mut turned).unwrap();
    assert_close(&fetch(&turned), &blob_at([3.0, -2.0, 12f64.sqrt()]).values, 0.01, "the blob");
}

#[test]
fn relions_angles_are_eman2s_with_the_tilt_axis_a_quarter_turn_on() {
    let (relion, eman2) = (Transform::relion(20.0, 50.0, -110.0), Transform::euler(110.0, 50.0, -200.0));
    assert_close(relion.matrix().as_flattened(), eman2.matrix().as_flattened(), 1e-14, "the matrix");
    // The direction of view has the polar angles tilt and rot.
    let (rot, tilt) = (20f64.to_radians(), 50f64.to_radians());
    assert_close(
        &relion.matrix()[0],
        &[tilt.cos(), tilt.sin() * rot.sin(), tilt.sin() * rot.cos()],
        1e-14,
        "the view",
    );
}

/// These have bricks well inside the source, of which a GPU stages only a part, and several tiles of coefficients.
pub fn large_splines_match_the_cpu(device: &Device) {
    let rng = &mut Rng::with_seed(17);
    for border in [Border::Edge, Border::Constant(2.0)] {
        let mut resampler = Resampler::new(Interpolation::Cubic, border);
        for (shape, transform, target_shape) in [
            ([34; 3], Transform::euler(30.0, 40.0, 50.0), [16, 16, 48]),
            ([1, 35, 131], Transform::euler(0.0, 0.0, 3.0), [1, 38, 135]),
        ] {
            let grid = noise(rng, shape);
            let [expected, found] = [&Device::cpu(), device].map(|device| {
                let mut target = Volume::zeros(device, target_shape).unwrap();
                resampler.apply(&upload(device, &grid), &transform, &mut target).unwrap();
                fetch(&target)
            });
            assert_close(&found, &expected, 5e-6, (shape, border));
        }
    }
}
