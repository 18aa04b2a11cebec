//! A volume knows where it is: grids, rigid motions, and what comes in from outside.

use beadvox::Device;
use beadvox::ErrorKind::{InvalidInput, Mismatch};
use beadvox::volume::{
    Border, Centre, Fft, Filter, GaussianBlur, Interpolation, LengthUnit, Mask, Placement, Resampler,
    Transform, Volume,
};
use fastrand::Rng;

use crate::reference::Grid;
use crate::support::{assert_close, assert_refused, fetch, noise, upload};

const RAS: [[f64; 3]; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
const LAS: [[f64; 3]; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, -1.0]];

fn placed(device: &Device, grid: &Grid, placement: Placement) -> Volume<f32> {
    let mut volume = upload(device, grid);
    volume.set_placement(placement);
    volume
}

fn transformed(source: &Volume<f32>, transform: &Transform) -> Volume<f32> {
    let mut target =
        Volume::zeros(source.device(), transform.target_shape(source.shape(), [1.0; 3])).unwrap();
    Resampler::default().apply(source, transform, &mut target).unwrap();
    target
}

pub fn other_grids_are_paired_only_when_told(device: &Device) {
    let grid = noise(&mut Rng::with_seed(1), [2, 3, 4]);
    let own =
        Placement::new([10.0; 3]).unwrap().with_unit(LengthUnit::Angstrom).with_orientation(RAS).unwrap();
    let mut volume = placed(device, &grid, own);
    for (other, cause) in [
        (own.with_spacing([10.0, 10.0, 11.0]).unwrap(), "spacings"),
        (own.with_unit(LengthUnit::Nanometre), "spacings"),
        (own.with_origin([0.0, 6.0, 0.0]).unwrap(), "origins"),
        (own.with_orientation(LAS).unwrap(), "LAS"),
        (own.with_orientation([[1.0, 0.1, 0.0], [-0.1, 1.0, 0.0], RAS[2]]).unwrap(), "tilted by 5.7"),
    ] {
        let other = placed(device, &grid, other);
        assert_refused(volume.add(&other), Mismatch, cause);
        assert_refused(volume.compare(&other), Mismatch, cause);
        assert_refused(volume.statistics_within(&other), Mismatch, cause);
        assert_eq!(volume.compare(&other.by_index()).unwrap().l1_distance, 0.0);
    }
    let in_nanometres = Placement::new([1.0; 3]).unwrap().with_unit(LengthUnit::Nanometre);
    volume.subtract(&placed(device, &grid, in_nanometres)).unwrap();
    assert_eq!((fetch(&volume), volume.try_clone().unwrap().placement()), (vec![0.0; 24], own));
}

pub fn a_volume_goes_onto_any_grid(device: &Device) {
    // Linear in the scanner's space, so that interpolation is exact.
    let at = |placement: Placement, index: [usize; 3], millimetres: f64| {
        let along = |axis: usize| {
            millimetres * (placement.origin()[axis] + index[axis] as f64 * placement.spacing()[axis])
        };
        let slope = |axis: usize| {
            placement.orientation().unwrap()[axis]
                .iter()
                .zip([3.0, -2.0, 1.0])
                .map(|(a, b)| a * b)
                .sum::<f64>()
        };
        (0..3).map(|axis| slope(axis) * along(axis)).sum::<f64>()
    };
    let from = Placement::new([3.0, 1.0, 1.0]).unwrap().with_unit(LengthUnit::Millimetre);
    let from = from.with_origin([-12.0; 3]).unwrap().with_orientation(LAS).unwrap();
    let to = Placement::new([0.1, 0.2, 0.15])
        .unwrap()
        .with_unit(LengthUnit::Centimetre)
        .with_origin([-0.3; 3])
        .unwrap();
    let to = to.with_orientation([[0.8, 0.6, 0.0], [-0.6, 0.8, 0.0], RAS[2]]).unwrap();
    let source = placed(device, &Grid::from_fn([9, 25, 25], |index| at(from, index, 1.0)), from);
    let expected = Grid::from_fn([5, 4, 6], |index| at(to, index, 10.0));
    let mut target = placed(device, &expected.map(|_| 0.0), to);
    Resampler::default().onto(&source, &mut target).unwrap();
    assert_close(&fetch(&target), &expected.values, 1e-5, "another unit, hand and tilt");
    assert_eq!(target.placement(), to);

    target.set_origin([50.0; 3]).unwrap();
    assert_refused(Resampler::default().onto(&source, &mut target), Mismatch, "do not overlap");
    assert_refused(Resampler::default().onto(&source.by_index(), &mut target), InvalidInput, "only one");
}

pub fn mirrors_and_quarter_turns_lose_no_voxel(device: &Device) {
    let rng = &mut Rng::with_seed(2);
    let turns = [
        Transform::identity().mirrored(),
        Transform::euler(0.0, 90.0, 0.0),
        Transform::relion(180.0, 90.0, -90.0),
    ];
    for (shape, spacing) in [([4, 6, 5], [3.0, 1.0, 2.0]), ([6; 3], [1.0; 3]), ([5; 3], [1.0; 3])] {
        let grid = noise(rng, shape);
        let source = placed(device, &grid, Placement::new(spacing).unwrap());
        for turn in turns {
            let turned = transformed(&source, &turn);
            let found = Grid { shape: turned.shape(), values: fetch(&turned) };
            for index in crate::reference::indices(shape) {
                let place = turn.apply_to_point(index.map(|index| index as f64), shape, [1.0; 3]);
                assert_eq!(
                    found.wrapped(place.map(|place| place as isize)),
                    grid.at(index),
                    "{shape:?} by {turn:?}"
                );
            }
            let back = transformed(&turned, &turn.inverse().unwrap());
            assert_eq!((fetch(&back), back.placement()), (grid.values.clone(), source.placement()));
        }
    }
    assert_eq!(turns[2].apply_to_point([3.0; 3], [6; 3], [1.0; 3]), [3.0; 3], "a particle stays centred");
    assert_eq!(turns[0].apply_to_point([1.0; 3], [4, 6, 8], [1.0; 3]), [1.0, 1.0, 6.0], "as numpy.flip");
}

pub fn air_comes_in_from_outside(device: &Device) {
    // A body that fills most of the first and the last slice.
    let scan = Grid::from_fn([6, 12, 12], |[z, y, x]| {
        if (1..11).contains(&y) && (1..11).contains(&x) { 40.0 + z as f64 } else { -1000.0 }
    });
    let source = upload(device, &scan);
    assert_eq!(source.background().unwrap(), -1000.0);
    for voxels in [0.001, -0.001] {
        let nudged = transformed(&source, &Transform::identity().shifted([voxels; 3]));
        assert_close(&fetch(&nudged), &scan.values, 3e-3, "no face is lost");
    }
    let moved = fetch(&transformed(&source, &Transform::identity().shifted([2.0, 0.0, 0.0])));
    assert_eq!((&moved[..288], &moved[288..]), (&[-1000.0; 288][..], &scan.values[..576]));
    assert_eq!(upload(device, &scan.map(|_| 1.0)).background().unwrap(), 0.0);
}

pub fn spheres_stay_round_in_long_voxels(device: &Device) {
    let (shape, spacing) = ([9, 25, 25], [3.0, 1.0, 1.0]);
    let radius = |index: [usize; 3]| {
        (0..3)
            .map(|axis| ((index[axis] as f64 - (shape[axis] / 2) as f64) * spacing[axis]).powi(2))
            .sum::<f64>()
            .sqrt()
    };
    let blob = Grid::from_fn(shape, |index| (-radius(index).powi(2) / 50.0).exp());
    let source = placed(device, &blob, Placement::new(spacing).unwrap());
    assert_close(
        &fetch(&transformed(&source, &Transform::euler(20.0, 70.0, 0.0))),
        &blob.values,
        0.07,
        "rigid",
    );

    let mut mask = Volume::zeros(device, shape).unwrap();
    Mask::sphere(Centre::Voxel, 7.5).make(&source, &mut mask).unwrap();
    assert_eq!(fetch(&mask), Grid::from_fn(shape, |index| f64::from(radius(index) <= 7.5)).values);
}

pub fn the_images_of_a_stack_are_not_mixed(device: &Device) {
    let stack =
        placed(device, &noise(&mut Rng::with_seed(3), [4, 6, 6]), Placement::default().with_stack(true));
    let (mut target, filter) = (Volume::zeros(device, [4, 6, 6]).unwrap(), Filter::low_pass(1.0));
    assert_refused(
        GaussianBlur::new(device, [1.0; 3]).unwrap().apply(&stack, &mut target),
        Mismatch,
        "mix the images",
    );
    assert_refused(
        Fft::new(device, [4, 6, 6]).unwrap().filter(&stack, &filter, &mut target),
        Mismatch,
        "mix the images",
    );
    assert_refused(
        Resampler::default().apply(&stack, &Transform::euler(0.0, 9.0, 0.0), &mut target),
        Mismatch,
        "their plane",
    );
    Fft::batched(device, 4, [1, 6, 6]).unwrap().filter(&stack, &filter, &mut target).unwrap();
    assert!(target.placement().is_stack());
}

pub fn labels_are_told_from_measurements(device: &Device) {
    let rng = &mut Rng::with_seed(4);
    let holds_labels = |value: &mut dyn FnMut([usize; 3]) -> u8| {
        let grid = Grid::from_fn([2, 9, 40], value);
        Volume::from_vec(grid.shape, grid.values).unwrap().to_device(device).unwrap().holds_labels().unwrap()
    };
    assert!(holds_labels(&mut |[_, y, x]| [0, 7, 2][(x + y) / 6 % 3]));
    assert!(!holds_labels(&mut |_| rng.u8(..3)));
    assert!(!holds_labels(&mut |_| u8::from(rng.u8(..) < 9)), "single counts");
    assert!(!holds_labels(&mut |[.., x]| (20 * x.clamp(15, 25) - 300) as u8), "a blurred edge");

    let mut spoilt = upload(device, &Grid::from_fn([3; 3], |[.., x]| if x == 0 { f64::NAN } else { 1.0 }));
    let mut cubic = Resampler::new(Interpolation::Cubic, Border::Edge);
    assert_refused(
        cubic.apply(&spoilt.try_clone().unwrap(), &Transform::euler(0.0, 9.0, 0.0), &mut spoilt),
        InvalidInput,
        "NaN",
    );
}

#[test]
fn transforms_are_joined_and_undone_in_any_voxels() {
    let (shape, spacing, point) = ([9, 20, 31], [3.0, 1.0, 0.7], [1.0, 2.5, 30.0]);
    let first = Transform::euler(10.0, 50.0, -70.0).scaled(1.5).shifted([1.0, -2.0, 3.0]);
    let second = Transform::relion(5.0, 100.0, 33.0).mirrored().shifted([0.5, 4.0, 0.0]);
    let moved = |transform: &Transform, point| transform.apply_to_point(point, shape, spacing);
    let both = first.then(&second).unwrap();
    assert_close(&moved(&both, point), &moved(&second, moved(&first, point)), 1e-12, "joined");
    assert_close(&moved(&both.inverse().unwrap(), moved(&both, point)), &point, 1e-12, "undone");
    assert_refused(first.then(&second.about(Centre::Middle)), Mismatch, "one centre");
}
