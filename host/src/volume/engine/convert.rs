//! Moving runs between their voxel type and a working type, on the CPU.

use beadvox_gpu::volume::layout::{Run, Typed};
use beadvox_gpu::volume::voxel::{Complex, FromF64, VoxelType};
use beadvox_gpu::with_real_type;

use super::{host_slice, host_slice_mut};

/// The CPU's side of `Working`. In each method the run lies in a live volume in host memory, whose type suits
/// this one, and no other thread is writing it.
pub trait HostWorking: Copy {
    const TYPE: VoxelType;

    /// # Safety
    /// See the trait. `values` is as long as the run.
    unsafe fn convert_from(from: Typed, run: Run, values: &mut [Self]);
    /// # Safety
    /// See the trait. `values` is as long as the run, which no other thread is reading.
    unsafe fn convert_to(to: Typed, run: Run, values: &[Self]);

    /// The run itself if it has this type, or else a converted copy in `spare`.
    ///
    /// # Safety
    /// See the trait.
    #[inline(always)]
    unsafe fn read(from: Typed, run: Run, spare: &mut [Self]) -> &[Self] {
        let len = run.len as usize;
        // SAFETY: passed on to the caller.
        unsafe {
            if from.voxel_type == Self::TYPE {
                return host_slice(from.at(run), len);
            }
            Self::convert_from(from, run, &mut spare[..len]);
        }
        &spare[..len]
    }
}

/// # Safety
/// As for [`HostWorking::convert_from`], with voxels of type `T`.
#[inline(always)]
unsafe fn read_as<T: Copy, W>(from: Typed, run: Run, values: &mut [W], convert: impl Fn(T) -> W) {
    // SAFETY: passed on to the caller.
    let voxels = unsafe { host_slice::<T>(from.at(run), values.len()) };
    for (value, &voxel) in values.iter_mut().zip(voxels) {
        *value = convert(voxel);
    }
}

/// # Safety
/// As for [`HostWorking::convert_to`], with voxels of type `T`.
#[inline(always)]
unsafe fn write_as<T, W: Copy>(to: Typed, run: Run, values: &[W], convert: impl Fn(W) -> T) {
    // SAFETY: passed on to the caller.
    let voxels = unsafe { host_slice_mut::<T>(to.at(run), values.len()) };
    for (voxel, &value) in voxels.iter_mut().zip(values) {
        *voxel = convert(value);
    }
}

macro_rules! host_working {
    ($($type:ty = $name:ident, |$volume:ident, $run:ident, $values:ident| $read:expr, $write:expr;)+) => {$(
        impl HostWorking for $type {
            const TYPE: VoxelType = VoxelType::$name;

            #[inline(always)]
            unsafe fn convert_from($volume: Typed, $run: Run, $values: &mut [Self]) {
                // SAFETY: passed on to the caller.
                unsafe { $read }
            }

            #[inline(always)]
            unsafe fn convert_to($volume: Typed, $run: Run, $values: &[Self]) {
                // SAFETY: passed on to the caller.
                unsafe { $write }
            }
        }
    )+};
}

host_working! {
    f32 = F32, |volume, run, values|
        read_as(volume, run, values, |voxel: f32| voxel),
        write_as(volume, run, values, |value| value);
    f64 = F64, |volume, run, values|
        with_real_type!(volume.voxel_type, T => read_as::<T, _>(volume, run, values, f64::from)),
        with_real_type!(volume.voxel_type, T => write_as(volume, run, values, T::nearest));
    Complex = Complex32, |volume, run, values|
        match volume.voxel_type {
            VoxelType::F32 => read_as(volume, run, values, |real| [real, 0.0]),
            _ => read_as(volume, run, values, |voxel: Complex| voxel),
        },
        write_as(volume, run, values, |[real, _]| real);
}
