//! The data that can pass between the host and a GPU.

use bytemuck::Pod;

use super::Complex32;
use super::drivers::numbers::{Number, Visitor, filled_with, fingerprint};
use crate::volume::voxel::VoxelType;

/// What a kernel can hold: numbers, `bool`, [`Complex32`], a [`Table`](super::Table), arrays of these, and the structs
/// and enums of [`kernels!`](crate::kernels).
///
/// # Safety
/// Only that macro implements it. The layout must be the same on every target, and no field may point into the host.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not plain data, so a kernel cannot hold it",
    note = "kernels take numbers of a fixed size, `bool`, arrays, and the structs and enums of `kernels!`",
    note = "in place of a slice or a `Vec`, use a `Table`"
)]
pub unsafe trait Parameter: Copy + Sync {
    /// Differs between types whose bytes mean something else.
    #[doc(hidden)]
    const FINGERPRINT: u64;
    /// Whether it has no padding, and any bytes are a value.
    #[doc(hidden)]
    const IS_POD: bool;

    /// Calls `visit` with the owner of each table in it.
    #[doc(hidden)]
    fn for_each_table(&self, _visit: &mut dyn FnMut(u64)) {}
}

/// What a reduction can return: numbers, `bool`, [`Complex32`], and arrays, tuples and structs of these.
///
/// # Safety
/// Only [`kernels!`](crate::kernels) implements it. `visit` must pass on exactly `NUMBERS` numbers.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the total of a reduction",
    note = "use numbers, `bool`, arrays, tuples, or a struct of these that is declared in `kernels!`"
)]
pub unsafe trait Plain: Copy + Send + Sync + 'static {
    #[doc(hidden)]
    const NUMBERS: usize;

    /// Lets the visitor read or replace each number in it, always in the same order.
    #[doc(hidden)]
    fn visit(&mut self, visitor: &mut impl Visitor);
}

/// A type of voxel: a number, [`Complex32`], an array of these, or a struct for which you write
/// `impl Element for Name {}` in [`kernels!`](crate::kernels).
///
/// # Safety
/// Only that macro implements it. `NUMBER_TYPE` must be that of every number in it.
pub unsafe trait Element: Pod + Plain + Parameter {
    /// The type of all its numbers, if it can be [blended](Blend).
    #[doc(hidden)]
    const NUMBER_TYPE: Option<VoxelType> = None;

    /// The voxel of a constant border.
    #[doc(hidden)]
    fn of_border(value: f64) -> Self {
        filled_with(value)
    }
}

/// A voxel that can be interpolated.
///
/// # Safety
/// Only beadvox implements it. `Sample` must hold an `f32` for each of the voxel's numbers.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot be interpolated", note = "read it with `voxel`")]
pub unsafe trait Blend: Element {
    /// The same with `f32` for each number.
    type Sample: Element;

    #[doc(hidden)]
    fn to_sample(self) -> Self::Sample;
}

macro_rules! numbers {
    ($($type:ident $(as $voxel_type:ident)?),+) => {$(
        // SAFETY: a number of a fixed size is the same everywhere.
        unsafe impl Parameter for $type {
            const FINGERPRINT: u64 = fingerprint(stringify!($type), &[]);
            const IS_POD: bool = true;
        }

        // SAFETY: it is one number.
        unsafe impl Plain for $type {
            const NUMBERS: usize = 1;

            #[inline(always)]
            fn visit(&mut self, visitor: &mut impl Visitor) {
                visitor.visit(self)
            }
        }

        // SAFETY: the voxel type is this number's.
        unsafe impl Element for $type {
            $(const NUMBER_TYPE: Option<VoxelType> = Some(VoxelType::$voxel_type);)?
        }
    )+};
}

numbers!(
    u8 as U8, i8 as I8, u16 as U16, i16 as I16, u32 as U32, i32 as I32, u64, i64, f32 as F32, f64 as F64
);

macro_rules! blended_numbers {
    ($($type:ty),+) => {$(
        // SAFETY: one number becomes one `f32`.
        unsafe impl Blend for $type {
            type Sample = f32;

            #[inline(always)]
            fn to_sample(self) -> f32 {
                self as f32
            }
        }
    )+};
}

blended_numbers!(u8, i8, u16, i16, u32, i32, f32, f64);

// SAFETY: it is one byte everywhere.
unsafe impl Parameter for bool {
    const FINGERPRINT: u64 = fingerprint("bool", &[]);
    const IS_POD: bool = false;
}

// SAFETY: it passes for one number.
unsafe impl Plain for bool {
    const NUMBERS: usize = 1;

    #[inline(always)]
    fn visit(&mut self, visitor: &mut impl Visitor) {
        let mut number = u8::from(*self);
        visitor.visit(&mut number);
        *self = number != 0;
    }
}

// SAFETY: it is two `f32`s in C's layout.
unsafe impl Parameter for Complex32 {
    const FINGERPRINT: u64 = fingerprint("Complex32", &[]);
    const IS_POD: bool = true;
}

// SAFETY: it has two numbers.
unsafe impl Plain for Complex32 {
    const NUMBERS: usize = 2;

    #[inline(always)]
    fn visit(&mut self, visitor: &mut impl Visitor) {
        visitor.visit(&mut self.re);
        visitor.visit(&mut self.im);
    }
}

// SAFETY: both parts are `f32`s.
unsafe impl Element for Complex32 {
    const NUMBER_TYPE: Option<VoxelType> = Some(VoxelType::F32);

    fn of_border(value: f64) -> Self {
        Self::new(f32::nearest(value), 0.0)
    }
}

// SAFETY: both parts are `f32`s already.
unsafe impl Blend for Complex32 {
    type Sample = Self;

    #[inline(always)]
    fn to_sample(self) -> Self {
        self
    }
}

// SAFETY: an array adds nothing to its items.
unsafe impl<T: Parameter, const N: usize> Parameter for [T; N] {
    const FINGERPRINT: u64 = fingerprint("array", &[T::FINGERPRINT, N as u64]);
    const IS_POD: bool = T::IS_POD;

    fn for_each_table(&self, visit: &mut dyn FnMut(u64)) {
        self.iter().for_each(|item| item.for_each_table(visit));
    }
}

// SAFETY: each item is visited once.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {
    const NUMBERS: usize = N * T::NUMBERS;

    #[inline(always)]
    fn visit(&mut self, visitor: &mut impl Visitor) {
        for item in self {
            item.visit(visitor);
        }
    }
}

// SAFETY: its numbers are those of its items.
unsafe impl<T: Element, const N: usize> Element for [T; N] {
    const NUMBER_TYPE: Option<VoxelType> = T::NUMBER_TYPE;

    fn of_border(value: f64) -> Self {
        [T::of_border(value); N]
    }
}

// SAFETY: each item becomes its own sample.
unsafe impl<T: Blend, const N: usize> Blend for [T; N] {
    type Sample = [T::Sample; N];

    #[inline(always)]
    fn to_sample(self) -> Self::Sample {
        self.map(T::to_sample)
    }
}

macro_rules! plain_tuples {
    ($(($($type:ident $place:tt),+))+) => {$(
        // SAFETY: each field is visited once.
        unsafe impl<$($type: Plain),+> Plain for ($($type,)+) {
            const NUMBERS: usize = 0 $(+ $type::NUMBERS)+;

            #[inline(always)]
            fn visit(&mut self, visitor: &mut impl Visitor) {
                $(self.$place.visit(visitor);)+
            }
        }
    )+};
}

plain_tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}
