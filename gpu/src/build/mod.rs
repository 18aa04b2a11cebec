//! For build scripts: compiles kernels to PTX with rustc's own NVPTX backend.
//!
//! This takes a stable toolchain with its `rust-src` component, and nothing from NVIDIA. [`kernels`] is for a module of
//! portable kernels, and [`KernelCrate`] for a crate of low-level ones.

mod compiler;
mod module;
mod ptx;

pub use compiler::KernelCrate;
pub use module::kernels;

/// The folder of this package, where beadvox's build script finds its kernels.
#[doc(hidden)]
pub const PACKAGE_DIR: &str = env!("CARGO_MANIFEST_DIR");
