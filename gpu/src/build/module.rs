//! Compiling a module of portable kernels, and handing its PTX to the package that is being built.

use std::path::{Path, PathBuf};
use std::prelude::rust_2024::*;
use std::{env, format, fs, io, println};

use super::PACKAGE_DIR;
use super::compiler::{Wrapper, lock_file, require_rust_src, rust_src_folder};
use super::ptx::{PortableEntry, portable_entries};

/// A window stays in registers only if the loops over it are unrolled. The host's build reports the warnings.
const FLAGS: &str = "-Cllvm-args=--unroll-threshold=4000 --cap-lints=allow";

/// Compiles a module of [portable kernels](crate::portable) for the GPU. It is all that their package's `build.rs` needs:
///
/// ```no_run
/// fn main() -> std::io::Result<()> {
///     beadvox_gpu::build::kernels("src/kernels.rs")
/// }
/// ```
///
/// The module and its submodules can use `core` and `beadvox::portable`, and nothing else of the package. Without
/// `rust-src`, or if beadvox lacks the feature `cuda`, nothing is compiled and the kernels run on the CPU only.
///
/// # Errors
/// If the module does not compile for the GPU. The message is rustc's.
pub fn kernels(module: impl AsRef<Path>) -> io::Result<()> {
    let module = module.as_ref();
    let out_dir =
        env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("only a build script can compile kernels"))?;
    let work_folder = Path::new(&out_dir).join("beadvox-kernels");
    fs::metadata(module)
        .map_err(|cause| io::Error::new(cause.kind(), format!("{}: {cause}", module.display())))?;
    rerun_if_changed(module);

    let ptx = if beadvox_lacks_cuda() {
        println!("cargo::rustc-env=BEADVOX_KERNELS_ABSENT=it was built without beadvox's feature `cuda`");
        String::new()
    } else if let Err(remedy) = require_rust_src() {
        println!("cargo::warning=the kernels will run on the CPU only, because {remedy}");
        println!("cargo::rustc-env=BEADVOX_KERNELS_ABSENT={remedy}, and build again");
        // rustup lists its components beside the folder `src`.
        rust_src_folder()?
            .ancestors()
            .nth(4)
            .map(|folder| folder.join("components"))
            .iter()
            .for_each(rerun_if_changed);
        String::new()
    } else {
        compile(module, &work_folder)?
    };
    for PortableEntry { name, fingerprint, can_panic } in portable_entries(&ptx) {
        println!(
            "cargo::rustc-env=BEADVOX_KERNEL_{name}={fingerprint}{}",
            if can_panic { " panics" } else { "" }
        );
    }
    let ptx_path = work_folder.with_extension("ptx");
    println!("cargo::rustc-env=BEADVOX_KERNELS_PTX={}", ptx_path.display());
    fs::write(ptx_path, ptx)
}

/// Cargo would run the script every time for a file that does not exist.
fn rerun_if_changed(path: impl AsRef<Path>) {
    if path.as_ref().exists() {
        println!("cargo::rerun-if-changed={}", path.as_ref().display());
    }
}

/// beadvox's own build script tells that to those of the packages that depend on it.
fn beadvox_lacks_cuda() -> bool {
    let is_ours = |name: &str| name.starts_with("DEP_BEADVOX_") && name.ends_with("_CUDA");
    env::vars_os().any(|(name, value)| name.to_str().is_some_and(is_ours) && value == "false")
}

fn compile(module: &Path, work_folder: &Path) -> io::Result<String> {
    let wrapper = Wrapper {
        subject: &module.display().to_string(),
        dependency: &format!("beadvox-gpu = {{ path = {PACKAGE_DIR:?} }}"),
        source: &wrapper_source(&std::path::absolute(module)?)?,
        flags: FLAGS,
    };
    let ptx = wrapper.compile(work_folder)?;
    lock_file().iter().for_each(rerun_if_changed);
    let listing =
        fs::read_to_string(work_folder.join("target/nvptx64-nvidia-cuda/release/libptx_wrapper.d"))?;
    source_files(&listing).filter(|path| !path.starts_with(work_folder)).for_each(rerun_if_changed);
    Ok(ptx)
}

/// A crate that has the module under its own name, with its submodules where rustc would look for them.
fn wrapper_source(module: &Path) -> io::Result<String> {
    let named = if module.ends_with("mod.rs") { module.parent().unwrap_or(module) } else { module };
    let (Some(folder), Some(name)) = (named.parent(), named.file_stem().and_then(|name| name.to_str()))
    else {
        return Err(io::Error::other(format!("{} is not the file of a module", module.display())));
    };
    Ok(format!(
        "#![no_std]
#![feature(abi_ptx)]
extern crate beadvox_gpu as beadvox;

#[path = {folder:?}]
mod package {{
    pub mod {name};
}}
pub use package::{name};

#[panic_handler]
fn report(panic: &core::panic::PanicInfo) -> ! {{
    unsafe {{ beadvox_gpu::portable::drivers::panic::report(panic) }}
}}
"
    ))
}

/// The files that a rule in Make's syntax depends on.
fn source_files(rule: &str) -> impl Iterator<Item = PathBuf> {
    let files = rule.split_once(": ").map_or("", |(_, files)| files).replace("\\ ", "\0");
    files
        .split_whitespace()
        .map(|path| PathBuf::from(path.replace('\0', " ")))
        .collect::<Vec<_>>()
        .into_iter()
}

#[test]
fn paths_with_spaces_stay_whole() {
    let files: Vec<_> = source_files("/my\\ target/lib.a: /my\\ crate/a.rs /b.rs\n").collect();
    assert_eq!(files, [Path::new("/my crate/a.rs"), Path::new("/b.rs")]);
}
