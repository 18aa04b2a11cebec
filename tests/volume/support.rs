//! Seeded inputs, boxes with poison around them, and comparisons.

use beadvox::volume::{Access, Complex32, Real, Stack, Volume, VolumeView, VolumeViewMut, Voxel};
use beadvox::{Device, ErrorKind, Result};
use fastrand::Rng;

use crate::reference::{Grid, indices};

/// 1-wide, odd, flat and longer than a block, and then random ones.
pub fn shapes(rng: &mut Rng) -> Vec<[usize; 3]> {
    let mut shapes = vec![[1, 1, 1], [5, 3, 1], [1, 7, 5], [3, 1, 9], [2, 2, 8], [4, 9, 131]];
    shapes.extend((0..4).map(|_| [rng.usize(1..8), rng.usize(1..12), rng.usize(1..40)]));
    shapes
}

pub fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

/// Normal values that an `f32` holds exactly.
pub fn noise(rng: &mut Rng, shape: [usize; 3]) -> Grid {
    Grid::from_fn(shape, |_| f64::from(normal(rng) as f32))
}

pub fn upload(device: &Device, grid: &Grid) -> Volume<f32> {
    Volume::from_vec(grid.shape, grid.to_f32()).unwrap().to_device(device).unwrap()
}

pub fn stack_of(device: &Device, layers: &[Grid]) -> Stack<f32> {
    let mut stack = Stack::zeros(device, layers.len(), layers[0].shape).unwrap();
    stack.as_volume_mut().write_from(&layers.iter().flat_map(Grid::to_f32).collect::<Vec<_>>()).unwrap();
    stack
}

pub fn fetch<T: Real>(volume: &Volume<T, impl Access>) -> Vec<f64> {
    volume.to_vec().unwrap().into_iter().map(Into::into).collect()
}

pub fn parts(values: &[Complex32]) -> Vec<f64> {
    values.iter().flat_map(|value| [value.re.into(), value.im.into()]).collect()
}

/// A box at a random place in a larger volume of 0xFF bytes, which are NaN as floats. Drop checks that they are
/// still there.
pub struct Poisoned<T: Voxel> {
    whole: Volume<T>,
    start: [usize; 3],
    shape: [usize; 3],
}

impl<T: Voxel> Poisoned<T> {
    pub fn blank(device: &Device, rng: &mut Rng, shape: [usize; 3]) -> Self {
        let packed = rng.usize(..4) == 0;
        let mut margins = || {
            if packed { [0; 3] } else { [rng.usize(..2), rng.usize(..3), rng.choice([0, 1, 3, 4]).unwrap()] }
        };
        let (start, after) = (margins(), margins());
        let whole_shape = [0, 1, 2].map(|axis| start[axis] + shape[axis] + after[axis]);
        let allocate = if rng.bool() || packed {
            Volume::zeros_packed(device, whole_shape)
        } else {
            Volume::zeros(device, whole_shape)
        };
        let mut whole = allocate.unwrap();
        let mut poison = vec![T::zeroed(); whole.voxel_count()];
        bytemuck::cast_slice_mut::<T, u8>(&mut poison).fill(0xff);
        whole.write_from(&poison).unwrap();
        Self { whole, start, shape }
    }

    pub fn new(device: &Device, rng: &mut Rng, shape: [usize; 3], values: &[T]) -> Self {
        let mut poisoned = Self::blank(device, rng, shape);
        poisoned.view_mut().write_from(values).unwrap();
        poisoned
    }

    pub fn view(&self) -> VolumeView<'_, T> {
        self.whole.view_box(self.start, self.shape).unwrap()
    }

    pub fn view_mut(&mut self) -> VolumeViewMut<'_, T> {
        self.whole.view_box_mut(self.start, self.shape).unwrap()
    }
}

impl Poisoned<f32> {
    pub fn of(device: &Device, rng: &mut Rng, grid: &Grid) -> Self {
        Self::new(device, rng, grid.shape, &grid.to_f32())
    }
}

impl<T: Voxel> Drop for Poisoned<T> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        for (index, voxel) in indices(self.whole.shape()).zip(self.whole.to_vec().unwrap()) {
            let inside = (0..3).all(|axis| index[axis].wrapping_sub(self.start[axis]) < self.shape[axis]);
            assert!(
                inside || bytemuck::bytes_of(&voxel).iter().all(|&byte| byte == 0xff),
                "{index:?} was overwritten"
            );
        }
    }
}

/// Within `tolerance` times the largest expected magnitude. NaN matches only NaN.
#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, what: impl std::fmt::Debug) {
    assert_eq!(found.len(), expected.len(), "{what:?}");
    let largest =
        expected.iter().filter(|value| value.is_finite()).fold(0.0, |most, value| value.abs().max(most));
    for (index, (&found, &expected)) in found.iter().zip(expected).enumerate() {
        let same = found == expected || found.is_nan() && expected.is_nan();
        assert!(
            same || (found - expected).abs() <= tolerance * largest,
            "{what:?}: value {index} is {found}, not {expected}"
        );
    }
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, kind: ErrorKind, cause: &str) {
    let Err(error) = result else { panic!("no error about `{cause}`") };
    assert!(error.kind() == kind && error.to_string().contains(cause), "{:?}: {error}", error.kind());
}
