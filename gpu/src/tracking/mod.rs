//! Bead tracking. Internal to beadvox, and not covered by its promise of stability.
//!
//! The algorithms are written once, in `locate` and the modules it calls. The loops over pixels are the
//! [`Stages`], which a block of GPU threads implements here and the CPU backend implements with SIMD.

#![allow(missing_docs)]

mod block;
mod centre;
pub mod kernels;
pub mod locate;
mod measurement;
pub mod pixels;
mod plan;
pub mod staged;
mod stages;
mod team;
pub mod verdict;
mod z;

use crate::afresh;
pub use centre::{classic, gaussian, rings, start};
use centre::{defects, fit, iteration, shape};
pub use measurement::{Measurement, reason, status};
pub use plan::{
    Arrays, Bead, BeadTable, Depth, Levels, Method, PAD_COLUMNS, Plan, Point, PolarGrid, Preset, Rows,
};
pub use stages::{Stages, ZRows};
pub use team::{Array, ArrayLayout, Pair, Reduce, Sums, Team};
use z::{classic_depth, image_fit, peak};
pub use z::{depth, image_equations, image_model, mismatch};

/// Declares `repr(C)` structs of 32-bit fields as plain data.
macro_rules! plain_data {
    ($($(#[$attribute:meta])* pub struct $name:ident { $($(#[$doc:meta])* pub $field:ident: $type:ty,)+ })+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Default)]
        #[repr(C)]
        pub struct $name { $($(#[$doc])* pub $field: $type,)+ }

        const _: () = {
            const fn plain_size<V: bytemuck::Pod>() -> usize { size_of::<V>() }
            assert!(size_of::<$name>() == 0 $(+ plain_size::<$type>())+);
        };
        // SAFETY: every field is `Pod`, as checked above.
        unsafe impl bytemuck::Zeroable for $name {}
        // SAFETY: every field is `Pod` and there is no padding, as checked above.
        unsafe impl bytemuck::Pod for $name {}
    )+};
}
use plain_data;

/// Declares structs of `f32` fields that [`Reduce::total`] adds up field by field.
macro_rules! sums {
    ($($(#[$attribute:meta])* $visibility:vis struct $name:ident { $($field:ident),+ })+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Default)]
        $visibility struct $name { $(pub $field: f32,)+ }

        impl $crate::tracking::Sums for $name {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                Self { $($field: self.$field + other.$field,)+ }
            }

            #[inline(always)]
            fn over(self, team: impl $crate::tracking::Reduce) -> Self {
                let [$($field),+] = team.reduce([$(self.$field),+], $crate::tracking::team::add);
                Self { $($field),+ }
            }
        }
    )+};
}
use sums;
