//! Portable kernels for the tests and the benchmarks.

#![forbid(unsafe_code)]

mod kernels;

use beadvox_gpu::portable::{Index, Map};
pub use kernels::timed::*;
pub use kernels::*;

beadvox_gpu::kernels! {
    /// It stands outside the module that is compiled for the GPU.
    pub struct Stray;

    impl Map for Stray {
        type Input = ();
        type Output = u8;

        fn at(&self, _: Index, (): ()) -> u8 {
            7
        }
    }
}
