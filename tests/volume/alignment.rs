//! Finding rotations and shifts. Both volumes are drawn from a formula, so no interpolation of ours makes them.

use beadvox::volume::{Aligner, Transform, Volume};
use beadvox::{Device, ErrorKind};
use fastrand::Rng;

use crate::reference::{Grid, deviation, indices};
use crate::support::{assert_refused, noise, normal, upload};

/// Gaussian blobs within a sphere, in physical space about the centre voxel.
struct Phantom {
    shape: [usize; 3],
    spacing: [f64; 3],
    /// The place and the σ of each.
    blobs: Vec<([f64; 3], f64)>,
}

impl Phantom {
    fn new(rng: &mut Rng, shape: [usize; 3], spacing: [f64; 3]) -> Self {
        let extent = shape[2] as f64 * spacing[2];
        let blob = |_| {
            let place = shape.map(|length| if length > 1 { (rng.f64() - 0.5) * 0.38 * extent } else { 0.0 });
            (place, (0.02 + 0.025 * rng.f64()) * extent)
        };
        Self { shape, spacing, blobs: (0..24).map(blob).collect() }
    }

    /// A volume gets noise of the signal's own deviation, which is a signal-to-noise ratio of 1. An image has too few
    /// pixels to fix its angle to 1° at that, and gets a quarter of it.
    fn draw(
        &self,
        device: &Device,
        rng: &mut Rng,
        matrix: [[f64; 3]; 3],
        shift_voxels: [f64; 3],
    ) -> Volume<f32> {
        let mut grid = Grid::from_fn(self.shape, |_| 0.0);
        for (place, sigma) in &self.blobs {
            let profiles = [0, 1, 2].map(|axis| {
                let turned: f64 = (0..3).map(|from| matrix[axis][from] * place[from]).sum();
                let centre = (self.shape[axis] / 2) as f64 + shift_voxels[axis] + turned / self.spacing[axis];
                let height =
                    |index| (-0.5 * ((index as f64 - centre) * self.spacing[axis] / sigma).powi(2)).exp();
                (0..self.shape[axis]).map(height).collect::<Vec<_>>()
            });
            for (value, [z, y, x]) in grid.values.iter_mut().zip(indices(self.shape)) {
                *value += profiles[0][z] * profiles[1][y] * profiles[2][x];
            }
        }
        let noise_level = deviation(&grid.values, 0) * if self.shape[0] > 1 { 1.0 } else { 0.25 };
        let mut volume = upload(device, &grid.map(|value| 5.0 + value + noise_level * normal(rng)));
        volume.set_spacing(self.spacing).unwrap();
        volume
    }
}

/// Aligns a phantom with a copy in a random pose, and checks the result to 1° and 0.2 voxels.
fn check_random_pose(device: &Device, aligner: Aligner, seed: u64, shape: [usize; 3], spacing: [f64; 3]) {
    let rng = &mut Rng::with_seed(seed);
    let phantom = Phantom::new(rng, shape, spacing);
    let altitude = if shape[0] > 1 { (2.0 * rng.f64() - 1.0).acos().to_degrees() } else { 0.0 };
    let matrix = Transform::euler(360.0 * rng.f64(), altitude, 360.0 * rng.f64()).matrix();
    let shift = shape.map(|length| (rng.f64() - 0.5) * 0.15 * (length - 1) as f64);
    let moving = phantom.draw(device, rng, Transform::identity().matrix(), [0.0; 3]);
    let mut fixed = phantom.draw(device, rng, matrix, shift);
    fixed.multiply(30.0).unwrap();

    let mut shares = Vec::new();
    let alignment = aligner.align_with_progress(&moving, &fixed, |share| shares.push(share)).unwrap();
    assert!(shares.is_sorted() && shares.last() == Some(&1.0), "{shares:?}");
    let [azimuth, altitude, phi] = alignment.euler_degrees();
    let found = Transform::euler(azimuth, altitude, phi).matrix();
    let trace: f64 = found.as_flattened().iter().zip(matrix.as_flattened()).map(|(a, b)| a * b).sum();
    let degrees = ((trace - 1.0) / 2.0).clamp(-1.0, 1.0).acos().to_degrees();
    let voxels =
        (0..3).map(|axis| (alignment.shift_voxels()[axis] - shift[axis]).powi(2)).sum::<f64>().sqrt();
    println!("{shape:?}, seed {seed}: off by {degrees:.3}° and {voxels:.3} voxels");
    assert!(degrees < 1.0 && voxels < 0.2 && alignment.correlation() > 0.8, "seed {seed}: {alignment:?}");
}

pub fn an_image_is_aligned_in_its_plane(device: &Device) {
    check_random_pose(
        device,
        Aligner::new().with_step_degrees(30.0).with_candidates(3),
        71,
        [1, 90, 80],
        [1.0; 3],
    );
}

pub fn huge_searches_align_noisy_volumes(device: &Device) {
    check_random_pose(device, Aligner::new(), 72, [128; 3], [1.0; 3]);
    check_random_pose(device, Aligner::new(), 73, [36, 63, 60], [1.8, 1.0, 1.0]);
}

pub fn huge_searches_succeed_for_many_poses(device: &Device) {
    for seed in 100..112 {
        check_random_pose(device, Aligner::new(), seed, [128; 3], [1.0; 3]);
    }
}

pub fn bad_alignments_are_refused(device: &Device) {
    let mut grid = noise(&mut Rng::with_seed(74), [8; 3]);
    let (volume, aligner) = (upload(device, &grid), Aligner::new());
    let thin = volume.view_box([0; 3], [4, 8, 8]).unwrap();
    assert_refused(aligner.align(&volume, &volume.view_slice(0).unwrap()), ErrorKind::Mismatch, "an image");
    assert_refused(aligner.align(&thin, &thin), ErrorKind::InvalidInput, "too small");
    assert_refused(
        aligner.align(&volume, &Volume::zeros(device, [8; 3]).unwrap()),
        ErrorKind::InvalidInput,
        "fixed volume is flat",
    );
    assert_refused(aligner.with_step_degrees(0.1).align(&volume, &volume), ErrorKind::InvalidSetting, "step");
    grid.values[3] = f64::NAN;
    assert_refused(
        aligner.align(&upload(device, &grid), &volume),
        ErrorKind::InvalidInput,
        "moving volume holds NaN",
    );
}

pub fn huge_searches_try_both_hands_on_any_grid(device: &Device) {
    use beadvox::volume::{Placement, Resampler};

    let rng = &mut Rng::with_seed(21);
    let places: Vec<[f64; 3]> = (0..12).map(|_| [(); 3].map(|()| 16.0 * (rng.f64() - 0.5))).collect();
    let drawn = |side: usize, step: f64, hand: f64| {
        let grid = crate::reference::Grid::from_fn([side; 3], |index| {
            let [z, y, x] = index.map(|index| (index as f64 - (side / 2) as f64) * step);
            places
                .iter()
                .map(|at| {
                    (-((hand * z - at[0]).powi(2) + (y - at[1]).powi(2) + (x - at[2]).powi(2)) / 8.0).exp()
                })
                .sum()
        });
        let mut volume = crate::support::upload(device, &grid);
        volume.set_spacing([step; 3]).unwrap();
        volume
    };
    let (mut moving, mut fixed) = (drawn(27, 1.3, -1.0), drawn(32, 1.0, 1.0));
    let aligner = Aligner::new().with_step_degrees(30.0).with_candidates(8);
    let (found, mut aligned) = (aligner.align(&moving, &fixed).unwrap(), fixed.try_clone().unwrap());
    found
        .apply(
            &mut Resampler::new(beadvox::volume::Interpolation::Cubic, Default::default()),
            &moving,
            &mut aligned,
        )
        .unwrap();
    assert!(found.is_mirrored() && found.better_mirror_image().is_some());
    crate::support::assert_close(
        &crate::support::fetch(&aligned),
        &crate::support::fetch(&fixed),
        0.02,
        "mirrored",
    );

    // A patient's left and right are known. The second is stored with z reversed, so its object has the same hand.
    let oriented = |placement: Placement, up: f64| {
        placement.with_orientation([[up, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]).unwrap()
    };
    fixed.set_placement(oriented(fixed.placement(), 1.0));
    for (up, is_mirrored) in [(1.0, false), (-1.0, true)] {
        moving.set_placement(oriented(moving.placement(), up));
        let found = aligner.align(&moving, &fixed).unwrap();
        assert_eq!((found.is_mirrored(), found.better_mirror_image().is_none()), (is_mirrored, is_mirrored));
    }
}
