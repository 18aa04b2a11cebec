//! Moving the voxels of several volumes at once, between memory and a kernel's function.

use core::mem::MaybeUninit;

use super::drivers::channel::{CPU_RUN, Channel};
use super::drivers::cover::Quad;
use super::drivers::numbers::fingerprint;
use crate::Thread;
use crate::volume::layout::{Memory, Run, Typed};

/// What a kernel takes or gives for one index: an [`Element`](super::Element), a tuple of up to six, or `()`.
///
/// # Safety
/// Only beadvox implements it. Each `unsafe` method does for all volumes what that of `Channel` does for one, and has
/// its conditions.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a voxel, nor a tuple of voxels",
    note = "voxels are numbers, `Complex32`, arrays of these, and structs with `impl Element` in `kernels!`"
)]
pub unsafe trait Voxels: Copy + Send + Sync + 'static {
    /// An array with an item for each volume.
    #[doc(hidden)]
    type Each<X: Copy + Sync>: Copy + Sync + AsRef<[X]>;
    /// Room for a run of each volume.
    #[doc(hidden)]
    type Buffers;
    /// The start of a run of each volume.
    #[doc(hidden)]
    type Pointers: Copy;
    /// The same voxels in C's layout, which a tuple does not have.
    #[doc(hidden)]
    type Fields: Copy + Sync;
    #[doc(hidden)]
    const FINGERPRINT: u64;

    #[doc(hidden)]
    fn each<X: Copy + Sync>(item: impl FnMut(usize) -> X) -> Self::Each<X>;
    #[doc(hidden)]
    fn zeros() -> Self;
    /// The voxels of a constant border, from a value for each volume.
    #[doc(hidden)]
    fn of_borders(values: &[f64]) -> Self::Fields;
    #[doc(hidden)]
    fn from_fields(fields: Self::Fields) -> Self;

    #[doc(hidden)]
    unsafe fn load(memory: impl Memory, volumes: &Self::Each<Typed>, index: [u64; 3]) -> Self;
    #[doc(hidden)]
    unsafe fn store(self, thread: impl Thread, volumes: &Self::Each<Typed>, index: [u64; 3]);
    #[doc(hidden)]
    unsafe fn load_quad(memory: impl Memory, volumes: &Self::Each<Typed>, quad: Quad) -> [Self; 4];
    #[doc(hidden)]
    unsafe fn store_quad(thread: impl Thread, volumes: &Self::Each<Typed>, quad: Quad, values: [Self; 4]);

    #[doc(hidden)]
    unsafe fn read_run(volumes: &Self::Each<Typed>, run: Run, spare: *mut Self::Buffers) -> Self::Pointers;
    #[doc(hidden)]
    unsafe fn write_run(volumes: &Self::Each<Typed>, run: Run, values: *mut Self::Buffers);
    #[doc(hidden)]
    unsafe fn pointers(buffers: *mut Self::Buffers) -> Self::Pointers;
    /// The voxels at a place of a run that has been read.
    #[doc(hidden)]
    unsafe fn get(run: Self::Pointers, place: usize) -> Self;
    /// Puts the voxels at a place below `CPU_RUN`.
    #[doc(hidden)]
    unsafe fn set(self, buffers: *mut Self::Buffers, place: usize);
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Fields<A = (), B = (), C = (), D = (), E = (), F = ()>(A, B, C, D, E, F);

/// `$field` leads from `Self` to the voxel of the volume with the number `$place`. The `$spare` places have no volume.
macro_rules! voxels {
    ($($count:literal: $make:ident $self:ty = [$($type:ident $place:tt $(. $field:tt)?),*] [$($spare:tt)*];)+) => {$(
        // SAFETY: each method does its work once for each volume, with that volume's type.
        #[allow(unused_variables, unused_unsafe, clippy::unused_unit)]
        unsafe impl<$($type: Channel),*> Voxels for $self {
            type Each<X: Copy + Sync> = [X; $count];
            type Buffers = ($([MaybeUninit<$type>; CPU_RUN],)*);
            type Pointers = ($(*const $type,)*);
            type Fields = Fields<$($type),*>;
            const FINGERPRINT: u64 = fingerprint("voxels", &[$(<$type as Channel>::FINGERPRINT),*]);

            fn each<X: Copy + Sync>(item: impl FnMut(usize) -> X) -> [X; $count] {
                core::array::from_fn(item)
            }

            #[inline(always)]
            fn zeros() -> Self {
                $make!($($type::zero()),*)
            }

            fn of_borders(values: &[f64]) -> Self::Fields {
                Fields { $($place: $type::of_constant(values[$place]),)* $($spare: (),)* }
            }

            #[inline(always)]
            fn from_fields(fields: Self::Fields) -> Self {
                $make!($(fields.$place),*)
            }

            #[inline(always)]
            unsafe fn load(memory: impl Memory, volumes: &[Typed; $count], index: [u64; 3]) -> Self {
                // SAFETY: the caller vouches for every volume.
                unsafe { $make!($($type::load_one(memory, volumes[$place], index)),*) }
            }

            #[inline(always)]
            unsafe fn store(self, thread: impl Thread, volumes: &[Typed; $count], index: [u64; 3]) {
                // SAFETY: the caller vouches for every volume.
                unsafe { $($type::store_one(thread, volumes[$place], index, self$(.$field)?);)* }
            }

            #[inline(always)]
            unsafe fn load_quad(memory: impl Memory, volumes: &[Typed; $count], quad: Quad) -> [Self; 4] {
                // SAFETY: the caller vouches for every volume.
                let loaded = unsafe { ($($type::load_four(memory, volumes[$place], quad),)*) };
                [
                    $make!($(loaded.$place[0]),*),
                    $make!($(loaded.$place[1]),*),
                    $make!($(loaded.$place[2]),*),
                    $make!($(loaded.$place[3]),*),
                ]
            }

            #[inline(always)]
            unsafe fn store_quad(thread: impl Thread, volumes: &[Typed; $count], quad: Quad, values: [Self; 4]) {
                let [a, b, c, d] = values;
                // SAFETY: the caller vouches for every volume.
                unsafe {$(
                    $type::store_four(thread, volumes[$place], quad, [a$(.$field)?, b$(.$field)?, c$(.$field)?, d$(.$field)?]);
                )*}
            }

            #[inline(always)]
            unsafe fn read_run(volumes: &[Typed; $count], run: Run, spare: *mut Self::Buffers) -> Self::Pointers {
                // SAFETY: the caller vouches for every volume, and each has its own buffer.
                unsafe { ($($type::read(volumes[$place], run, (&raw mut (*spare).$place).cast()),)*) }
            }

            #[inline(always)]
            unsafe fn write_run(volumes: &[Typed; $count], run: Run, values: *mut Self::Buffers) {
                // SAFETY: the caller vouches for every volume, and each has its own buffer.
                unsafe { $($type::write(volumes[$place], run, (&raw const (*values).$place).cast());)* }
            }

            #[inline(always)]
            unsafe fn pointers(buffers: *mut Self::Buffers) -> Self::Pointers {
                // SAFETY: the buffers are live.
                unsafe { ($((&raw const (*buffers).$place).cast::<$type>(),)*) }
            }

            #[inline(always)]
            unsafe fn get(run: Self::Pointers, place: usize) -> Self {
                // SAFETY: the place lies in the run.
                unsafe { $make!($(run.$place.add(place).read()),*) }
            }

            #[inline(always)]
            unsafe fn set(self, buffers: *mut Self::Buffers, place: usize) {
                // SAFETY: the place lies in the buffers.
                unsafe { $((&raw mut (*buffers).$place).cast::<$type>().add(place).write(self$(.$field)?);)* }
            }
        }
    )+};
}

macro_rules! alone {
    ($voxel:expr) => {
        $voxel
    };
}

macro_rules! tuple {
    ($($voxel:expr),*) => { ($($voxel,)*) };
}

voxels! {
    0: tuple () = [] [0 1 2 3 4 5];
    1: alone A = [A 0] [1 2 3 4 5];
    2: tuple (A, B) = [A 0 .0, B 1 .1] [2 3 4 5];
    3: tuple (A, B, C) = [A 0 .0, B 1 .1, C 2 .2] [3 4 5];
    4: tuple (A, B, C, D) = [A 0 .0, B 1 .1, C 2 .2, D 3 .3] [4 5];
    5: tuple (A, B, C, D, E) = [A 0 .0, B 1 .1, C 2 .2, D 3 .3, E 4 .4] [5];
    6: tuple (A, B, C, D, E, F) = [A 0 .0, B 1 .1, C 2 .2, D 3 .3, E 4 .4, F 5 .5] [];
}
