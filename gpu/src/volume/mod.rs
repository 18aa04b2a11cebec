//! The volume kernels, and the arithmetic that they share with the CPU backend.

/// Runs the body for each index below a constant of at most 6, unrolled so that arrays stay in registers.
macro_rules! unrolled {
    (for $index:ident in 0..$count:tt $body:block) => {
        const { assert!($count <= 6) };
        unrolled!(@each $index $count $body 0 1 2 3 4 5)
    };
    (@each $index:ident $count:tt $body:block $($value:literal)+) => {{$(
        if let Some($index) = (0..$count as usize).nth($value) $body
    )+}};
}

/// Likewise for a constant of at most 8, or of at most 20. The body is compiled that many times.
macro_rules! for_each_below {
    ($count:expr, at most 8, $index:ident => $body:block) => {{
        const { assert!($count <= 8) };
        unrolled!(@each $index ($count) $body 0 1 2 3 4 5 6 7)
    }};
    ($count:expr, at most 32, $index:ident => $body:block) => {{
        const { assert!($count <= 32) };
        unrolled!(@each $index ($count) $body 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
    }};
}

pub mod elementary;
pub mod fourier;
pub mod layout;
pub mod measure;
pub mod neighbourhood;
pub mod remap;
pub mod sampling;
pub(crate) mod views;
pub mod voxel;
pub mod voxelwise;

/// Returns a closure as it is. Only as an argument can it be marked `#[inline(always)]`.
#[inline(always)]
pub(crate) fn inlined<F>(closure: F) -> F {
    closure
}
