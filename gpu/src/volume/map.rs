//! Kernels that apply a [`Formula`] to volumes.

use super::formula::{Arithmetic, Formula};
use super::layout::{Typed, Walk, item_index};
use super::voxel::Complex;
use crate::Thread;
use crate::kernel::builtin_kernel;

/// `target = formula(first, second)`. `first` may be the target, and a null `second` stands for the constant.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MapParams {
    pub walk: Walk,
    pub target: Typed,
    pub first: Typed,
    pub second: Typed,
    pub formula: Formula,
}

/// Quads for each thread of [`MapF32`]. The other kernels take one.
pub const F32_QUADS: usize = 2;

#[inline(always)]
unsafe fn map<W: Arithmetic, const QUADS: usize>(thread: impl Thread, params: &MapParams) {
    let mut runs = [params.walk.run(item_index(thread, 0, QUADS)); QUADS];
    let mut a = [[W::constant(&params.formula); 4]; QUADS];
    let mut b = a;
    // SAFETY: all three volumes have the walk's shape, and each run belongs to one thread.
    unsafe {
        unrolled!(for quad in 0..QUADS {
            runs[quad] = params.walk.run(item_index(thread, quad, QUADS));
            a[quad] = W::load(thread, params.first, runs[quad]);
            if params.second.rows.address != 0 {
                b[quad] = W::load(thread, params.second, runs[quad]);
            }
        });
        unrolled!(for quad in 0..QUADS {
            W::apply(&params.formula, &mut a[quad], &b[quad]);
            W::store(thread, params.target, runs[quad], a[quad]);
        });
    }
}

builtin_kernel! {
    pub MapF32(MapParams) = map::<f32, F32_QUADS>;
    pub MapF64(MapParams) = map::<f64, 1>;
    pub MapComplex(MapParams) = map::<Complex, 1>;
}
