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

#[cfg(doctest)]
/// This compiles, and those after it each have one mistake.
/// ```
/// use beadvox::{portable::*, volume::*};
/// kernels! {
///     pub struct Copied;
///     impl Stencil for Copied {
///         type Input = f32;
///         type Output = f32;
///         const RADIUS: [i32; 3] = [3; 3];
///         fn at(&self, window: impl Window<f32>) -> f32 { window.centre() }
///     }
/// }
/// fn run(a: &mut Volume<f32>, b: &mut Volume<f32>) { stencil(&Copied, &*a, Border::Edge, b).unwrap() }
/// ```
/// A window that is too wide:
/// ```compile_fail,E0080
/// use beadvox::{portable::*, volume::*};
/// kernels! {
///     pub struct Copied;
///     impl Stencil for Copied {
///         type Input = f32;
///         type Output = f32;
///         const RADIUS: [i32; 3] = [4; 3];
///         fn at(&self, window: impl Window<f32>) -> f32 { window.centre() }
///     }
/// }
/// fn run(a: &mut Volume<f32>, b: &mut Volume<f32>) { stencil(&Copied, &*a, Border::Edge, b).unwrap() }
/// ```
/// A source of another type:
/// ```compile_fail,E0277
/// use beadvox::{portable::*, volume::*};
/// kernels! {
///     pub struct Copied;
///     impl Stencil for Copied {
///         type Input = f32;
///         type Output = f32;
///         const RADIUS: [i32; 3] = [3; 3];
///         fn at(&self, window: impl Window<f32>) -> f32 { window.centre() }
///     }
/// }
/// fn run(a: &mut Volume<u8>, b: &mut Volume<f32>) { stencil(&Copied, &*a, Border::Edge, b).unwrap() }
/// ```
/// A stencil in place:
/// ```compile_fail,E0502
/// use beadvox::{portable::*, volume::*};
/// kernels! {
///     pub struct Copied;
///     impl Stencil for Copied {
///         type Input = f32;
///         type Output = f32;
///         const RADIUS: [i32; 3] = [3; 3];
///         fn at(&self, window: impl Window<f32>) -> f32 { window.centre() }
///     }
/// }
/// fn run(a: &mut Volume<f32>, b: &mut Volume<f32>) { stencil(&Copied, &*b, Border::Edge, &mut *b).unwrap() }
/// ```
/// A target that is only borrowed for reading:
/// ```compile_fail,E0277
/// use beadvox::{portable::*, volume::*};
/// kernels! {
///     pub struct Copied;
///     impl Stencil for Copied {
///         type Input = f32;
///         type Output = f32;
///         const RADIUS: [i32; 3] = [3; 3];
///         fn at(&self, window: impl Window<f32>) -> f32 { window.centre() }
///     }
/// }
/// fn run(a: &mut Volume<f32>, b: &mut Volume<f32>) { stencil(&Copied, &*a, Border::Edge, &*b).unwrap() }
/// ```
/// A reference among the parameters:
/// ```compile_fail,E0277
/// beadvox::portable::kernels! { pub struct Borrowing<'a> { pub values: &'a [f32] } }
/// ```
/// A number whose size depends on the device:
/// ```compile_fail,E0277
/// beadvox::portable::kernels! { pub struct Counting { pub count: usize } }
/// ```
/// A voxel with padding:
/// ```compile_fail,E0080
/// use beadvox::portable::*;
/// kernels! { pub struct Padded { pub a: u8, pub b: u32 } impl Element for Padded {} }
/// ```
/// A table that outlives its values:
/// ```compile_fail,E0515
/// use beadvox::portable::*;
/// fn table() -> Table<'static, u8> { LookupTable::new(&beadvox::Device::cpu(), &[1]).unwrap().table() }
/// ```
struct Misuse;
