//! Moving the voxels of one volume between memory and a kernel's function.

use core::mem::transmute_copy;

use bytemuck::Pod;

use super::cover::Quad;
use super::numbers::Number;
use crate::portable::{Complex32, Element};
use crate::volume::layout::{Memory, Run, Typed};
use crate::volume::voxel::VoxelType;
use crate::{Packet, Thread, with_real_type};

/// Voxels that the CPU takes at a time. The results of six volumes stay in its first-level cache.
pub const CPU_RUN: usize = 512;

/// What a kernel sees of one volume: its voxels, or these [`Converted`].
///
/// # Safety
/// Each `unsafe` method touches only the voxels that it is given. For each, these lie in a live volume that the channel
/// [takes](Self::takes), and no other thread writes them, or reads those that are written.
pub unsafe trait Channel: Copy + Send + Sync + 'static {
    const FINGERPRINT: u64;

    /// Whether it can convert voxels of this type. An element takes only itself, which the compiler sees to.
    fn takes(_voxel_type: VoxelType) -> bool {
        true
    }
    fn zero() -> Self;
    fn of_constant(value: f64) -> Self;

    /// # Safety
    /// See the trait. The index is (slice, y, x).
    unsafe fn load_one(memory: impl Memory, volume: Typed, index: [u64; 3]) -> Self;
    /// # Safety
    /// See the trait.
    unsafe fn store_one(thread: impl Thread, volume: Typed, index: [u64; 3], value: Self);
    /// # Safety
    /// See the trait. A wide quad is read whole.
    unsafe fn load_four(memory: impl Memory, volume: Typed, quad: Quad) -> [Self; 4];
    /// # Safety
    /// See the trait. A wide quad is written whole.
    unsafe fn store_four(thread: impl Thread, volume: Typed, quad: Quad, values: [Self; 4]);
    /// The run where it lies, or a converted copy in `spare`.
    ///
    /// # Safety
    /// See the trait. The volume is in host memory, and `spare` has room for the run.
    unsafe fn read(volume: Typed, run: Run, spare: *mut Self) -> *const Self;
    /// # Safety
    /// See the trait. The volume is in host memory, and there is a value for each voxel of the run.
    unsafe fn write(volume: Typed, run: Run, values: *const Self);
}

/// Whether four voxels of this size can be moved at once, if they are aligned.
pub const fn can_be_wide(voxel_bytes: usize) -> bool {
    matches!(voxel_bytes, 1 | 2 | 4 | 8)
}

/// Whether a voxel of eight bytes, such as a complex one, is better aligned than its type promises.
#[inline(always)]
fn moves_as_u64<T>(volume: Typed) -> bool {
    size_of::<T>() == 8 && align_of::<T>() < 8 && volume.rows.is_aligned(8)
}

// SAFETY: each method works out the addresses of the given voxels, and touches only those.
unsafe impl<T: Element> Channel for T {
    const FINGERPRINT: u64 = <T as crate::portable::Parameter>::FINGERPRINT;

    #[inline(always)]
    fn zero() -> Self {
        T::zeroed()
    }

    fn of_constant(value: f64) -> Self {
        T::of_border(value)
    }

    #[inline(always)]
    unsafe fn load_one(memory: impl Memory, volume: Typed, [slice, y, x]: [u64; 3]) -> Self {
        // SAFETY: the voxel is live.
        unsafe { memory.load_item(volume.rows.row(slice, y), x) }
    }

    #[inline(always)]
    unsafe fn store_one(thread: impl Thread, volume: Typed, [slice, y, x]: [u64; 3], value: Self) {
        let address = volume.rows.row(slice, y) + x * size_of::<T>() as u64;
        // SAFETY: the voxel is this thread's, and it is stored as a `u64` only if it has that size and alignment.
        unsafe {
            match moves_as_u64::<T>(volume) {
                true => thread.store_global::<u64>(address, transmute_copy(&value)),
                false => thread.store_global(address, value),
            }
        }
    }

    #[inline(always)]
    unsafe fn load_four(memory: impl Memory, volume: Typed, quad: Quad) -> [Self; 4] {
        let address = quad.address_in(volume.rows, size_of::<T>());
        // SAFETY: a wide quad is aligned and live as a whole, and each wide type has its size. Of another, only the lanes
        // that exist are read.
        unsafe {
            if quad.is_wide && can_be_wide(size_of::<T>()) {
                return match size_of::<T>() {
                    _ if quad.len == 0 => [T::zeroed(); 4],
                    1 => transmute_copy(&memory.load::<u32>(address)),
                    2 => transmute_copy(&memory.load::<u64>(address)),
                    4 => transmute_copy(&memory.load::<Packet>(address)),
                    _ => transmute_copy(&memory.load::<[Packet; 2]>(address)),
                };
            }
            match moves_as_u64::<T>(volume) {
                true => transmute_copy(&load_lanes::<u64>(memory, address, quad)),
                false => load_lanes(memory, address, quad),
            }
        }
    }

    #[inline(always)]
    unsafe fn store_four(thread: impl Thread, volume: Typed, quad: Quad, values: [Self; 4]) {
        let address = quad.address_in(volume.rows, size_of::<T>());
        // SAFETY: as in `load_four`, and the quad is this thread's.
        unsafe {
            if quad.is_wide && can_be_wide(size_of::<T>()) {
                return match size_of::<T>() {
                    _ if quad.len == 0 => {}
                    1 => thread.store_global::<u32>(address, transmute_copy(&values)),
                    2 => thread.store_global::<u64>(address, transmute_copy(&values)),
                    4 => thread.store_global::<Packet>(address, transmute_copy(&values)),
                    _ => thread.store_global::<[Packet; 2]>(address, transmute_copy(&values)),
                };
            }
            match moves_as_u64::<T>(volume) {
                true => store_lanes::<u64>(thread, address, quad, transmute_copy(&values)),
                false => store_lanes(thread, address, quad, values),
            }
        }
    }

    #[inline(always)]
    unsafe fn read(volume: Typed, run: Run, _: *mut Self) -> *const Self {
        volume.rows.at(run, size_of::<T>()) as *const T
    }

    #[inline(always)]
    unsafe fn write(volume: Typed, run: Run, values: *const Self) {
        // SAFETY: the run is the caller's, and the values lie apart from the volume.
        unsafe {
            values.copy_to_nonoverlapping(volume.rows.at(run, size_of::<T>()) as *mut T, run.len as usize)
        }
    }
}

/// # Safety
/// The quad's lanes are live, with the first at `address`.
#[inline(always)]
unsafe fn load_lanes<T: Pod>(memory: impl Memory, address: u64, quad: Quad) -> [T; 4] {
    let mut values = [T::zeroed(); 4];
    crate::unrolled!(lane in [0, 1, 2, 3] {
        if (lane as u32) < quad.len {
            // SAFETY: the lane exists.
            values[lane] = unsafe { memory.load_item(address, (lane as u32 * quad.step).into()) };
        }
    });
    values
}

/// # Safety
/// The quad's lanes are live and this thread's, with the first at `address`.
#[inline(always)]
unsafe fn store_lanes<T: Pod>(thread: impl Thread, address: u64, quad: Quad, values: [T; 4]) {
    crate::unrolled!(lane in [0, 1, 2, 3] {
        if (lane as u32) < quad.len {
            let offset_bytes = lane as u32 * quad.step * size_of::<T>() as u32;
            // SAFETY: the lane exists.
            unsafe { thread.store_global(address + u64::from(offset_bytes), values[lane]) };
        }
    });
}

/// A voxel whose type is known only at run time, so that one kernel serves many: any real one as an `f64`, or a complex
/// or `f32` one as a [`Complex32`].
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Converted<W>(pub W);

/// A voxel that can be converted to `W` and back.
trait Convert<W>: Element {
    fn widen(self) -> Converted<W>;
    fn narrow(value: Converted<W>) -> Self;
}

impl<T: Element + Number + Into<f64>> Convert<f64> for T {
    #[inline(always)]
    fn widen(self) -> Converted<f64> {
        Converted(self.into())
    }

    #[inline(always)]
    fn narrow(value: Converted<f64>) -> Self {
        T::nearest(value.0)
    }
}

impl Convert<Complex32> for f32 {
    #[inline(always)]
    fn widen(self) -> Converted<Complex32> {
        Converted(Complex32::new(self, 0.0))
    }

    #[inline(always)]
    fn narrow(value: Converted<Complex32>) -> Self {
        value.0.re
    }
}

impl Convert<Complex32> for Complex32 {
    #[inline(always)]
    fn widen(self) -> Converted<Complex32> {
        Converted(self)
    }

    #[inline(always)]
    fn narrow(value: Converted<Complex32>) -> Self {
        value.0
    }
}

macro_rules! with_complex_type {
    ($voxel_type:expr, $alias:ident => $body:expr) => {
        if $voxel_type == VoxelType::F32 {
            type $alias = f32;
            $body
        } else {
            type $alias = Complex32;
            $body
        }
    };
}

macro_rules! converted {
    ($($working:ident as $own_type:ident: $with_type:ident for [$taken:pat];)+) => {$(
        // SAFETY: each method hands the same voxels to the channel of the volume's own type.
        unsafe impl Channel for Converted<$working> {
            const FINGERPRINT: u64 = !<$working as Channel>::FINGERPRINT;

            fn takes(voxel_type: VoxelType) -> bool {
                use VoxelType::*;
                matches!(voxel_type, $taken)
            }

            #[inline(always)]
            fn zero() -> Self {
                Self(bytemuck::Zeroable::zeroed())
            }

            fn of_constant(value: f64) -> Self {
                Self($working::of_border(value))
            }

            #[inline(always)]
            unsafe fn load_one(memory: impl Memory, volume: Typed, index: [u64; 3]) -> Self {
                // SAFETY: `T` is the volume's type.
                $with_type!(volume.voxel_type, T => unsafe { T::load_one(memory, volume, index) }.widen())
            }

            #[inline(always)]
            unsafe fn store_one(thread: impl Thread, volume: Typed, index: [u64; 3], value: Self) {
                // SAFETY: `T` is the volume's type.
                $with_type!(volume.voxel_type, T => unsafe { T::store_one(thread, volume, index, T::narrow(value)) })
            }

            #[inline(always)]
            unsafe fn load_four(memory: impl Memory, volume: Typed, quad: Quad) -> [Self; 4] {
                // SAFETY: `T` is the volume's type.
                $with_type!(volume.voxel_type, T => unsafe { T::load_four(memory, volume, quad) }.map(T::widen))
            }

            #[inline(always)]
            unsafe fn store_four(thread: impl Thread, volume: Typed, quad: Quad, values: [Self; 4]) {
                // SAFETY: `T` is the volume's type.
                $with_type!(volume.voxel_type, T => unsafe { T::store_four(thread, volume, quad, values.map(T::narrow)) })
            }

            #[inline(always)]
            unsafe fn read(volume: Typed, run: Run, spare: *mut Self) -> *const Self {
                if volume.voxel_type == VoxelType::$own_type {
                    return volume.at(run) as *const Self;
                }
                $with_type!(volume.voxel_type, T => {
                    let voxels = volume.at(run) as *const T;
                    for place in 0..run.len as usize {
                        // SAFETY: the place lies in the run, for which there is room.
                        unsafe { spare.add(place).write(voxels.add(place).read().widen()) };
                    }
                });
                spare
            }

            #[inline(always)]
            unsafe fn write(volume: Typed, run: Run, values: *const Self) {
                $with_type!(volume.voxel_type, T => {
                    let voxels = volume.at(run) as *mut T;
                    for place in 0..run.len as usize {
                        // SAFETY: the place lies in the run, which is the caller's.
                        unsafe { voxels.add(place).write(T::narrow(values.add(place).read())) };
                    }
                })
            }
        }
    )+};
}

converted! {
    f64 as F64: with_real_type for [U8 | I8 | U16 | I16 | U32 | I32 | F32 | F64];
    Complex32 as Complex32: with_complex_type for [F32 | Complex32];
}
