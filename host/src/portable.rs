//! Portable kernels: write one safe function, and run it on the CPU and on a GPU.
//!
//! | To compute | Implement | And call |
//! |---|---|---|
//! | Each voxel from those at its index | [`Map`] | [`map`] |
//! | Each voxel from its neighbours | [`Stencil`] | [`stencil`] |
//! | Each voxel from any places of a source | [`Gather`] | [`gather`] |
//! | One total of all voxels, or of each layer | [`Reduce`] | [`reduce`], [`reduce_each`] |
//! | Sums in bins | [`Histogram`] | [`histogram`] |
//!
//! The kernels stand inside [`kernels!`], in a module that your `build.rs` names. `docs/portable-kernels.md` teaches it.

pub use beadvox_gpu::portable::*;

pub use crate::volume::engine::portable::{
    InPlace, LookupTable, MAX_BINS, Sources, Targets, gather, histogram, map, reduce, reduce_each, stencil,
};
