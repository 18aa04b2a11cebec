//! Portable kernels: safe functions on voxels, which run on the CPU and on a GPU.
//!
//! A kernel is a struct of parameters that implements [`Map`], [`Stencil`], [`Gather`], [`Reduce`] or [`Histogram`]
//! inside [`kernels!`]. `beadvox::portable` has all that is here, and the functions that run a kernel.

#[doc(hidden)]
#[allow(missing_docs)]
pub mod drivers;
mod kinds;
mod macros;
pub mod math;
mod plain;
mod table;
mod voxels;

pub use kinds::{Gather, Histogram, Index, Map, Reduce, Sampler, Stencil, Weight, Window};
pub(crate) use macros::{builtin_kernels, builtin_parameters};
pub use num_complex::Complex32;
pub use plain::{Blend, Element, Parameter, Plain};
pub use table::Table;
pub use voxels::Voxels;

pub use crate::kernels;
