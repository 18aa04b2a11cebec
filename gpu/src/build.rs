//! For build scripts: compiles a crate of kernels to PTX with rustc's own NVPTX backend.
//!
//! This takes a stable toolchain with its `rust-src` component, and nothing from NVIDIA.

use std::path::{Path, PathBuf};
use std::prelude::rust_2024::*;
use std::process::Command;
use std::{env, format, fs, io};

/// The folder of this package, where beadvox's build script finds its kernels.
#[doc(hidden)]
pub const PACKAGE_DIR: &str = env!("CARGO_MANIFEST_DIR");

const TARGET: &str = "nvptx64-nvidia-cuda";

/// sm_75 is the oldest architecture of CUDA 13. Jump threading would copy barriers into branches. A call that
/// is not inlined passes its arguments, and a closure all that it captures, through slow local memory. Loops
/// of unknown length are left for `ptxas` to unroll, because it knows how many registers there are.
const RUSTFLAGS: &str = "-Ctarget-cpu=sm_75 -Zmir-enable-passes=-JumpThreading -Cllvm-args=--inline-threshold=100000 -Cllvm-args=--unroll-runtime=false";

const WRAPPER_SOURCE: &str = "#![no_std]
#![feature(stdarch_nvptx)]
extern crate kernels;

#[panic_handler]
fn trap(_: &core::panic::PanicInfo) -> ! {
    unsafe { core::arch::nvptx::trap() }
}
";

/// A `no_std` library package whose kernels are to be compiled.
///
/// ```no_run
/// let ptx = beadvox_gpu::build::KernelCrate::new("my-kernels", "kernels").compile("target/ptx")?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct KernelCrate {
    package: String,
    folder: PathBuf,
    features: Vec<String>,
}

impl KernelCrate {
    /// The package named `package`, whose manifest is in `folder`.
    pub fn new(package: &str, folder: impl Into<PathBuf>) -> Self {
        Self { package: package.into(), folder: folder.into(), features: Vec::new() }
    }

    /// Turns on one of the package's features.
    #[must_use]
    pub fn feature(mut self, name: &str) -> Self {
        self.features.push(name.into());
        self
    }

    /// Builds in `work_folder`, usually one inside `OUT_DIR`, and returns the PTX.
    ///
    /// # Errors
    /// If `rust-src` is missing or the crate does not compile. The message holds the remedy or rustc's output.
    pub fn compile(&self, work_folder: impl AsRef<Path>) -> io::Result<String> {
        require_rust_src()?;
        let work_folder = std::path::absolute(work_folder)?;
        fs::create_dir_all(&work_folder)?;
        fs::write(work_folder.join("Cargo.toml"), self.wrapper_manifest()?)?;
        fs::write(work_folder.join("lib.rs"), WRAPPER_SOURCE)?;
        let ptx_path = work_folder.join("kernels.ptx");
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo
            .current_dir(&work_folder)
            .args(["rustc", "--release", "-Zbuild-std=core", "--target", TARGET, "--target-dir", "target"])
            .args(["--", &format!("--emit=asm={}", ptx_path.display())])
            .env("RUSTC_BOOTSTRAP", "1")
            .env("RUSTFLAGS", RUSTFLAGS);
        for inherited in ["CARGO_ENCODED_RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_BUILD_DIR"] {
            cargo.env_remove(inherited);
        }
        let output = cargo.output()?;
        if !output.status.success() {
            let log = String::from_utf8_lossy(&output.stderr);
            return Err(io::Error::other(format!("compiling {} to PTX failed:\n{log}", self.package)));
        }
        fs::read_to_string(ptx_path).map(|ptx| apply_markers(&ptx))
    }

    fn wrapper_manifest(&self) -> io::Result<String> {
        let Self { package, features, .. } = self;
        let folder = std::path::absolute(&self.folder)?;
        Ok(format!(
            r#"[workspace]
[package]
name = "ptx-wrapper"
edition = "2024"
[lib]
path = "lib.rs"
crate-type = ["staticlib"]
[dependencies]
kernels = {{ package = {package:?}, path = {folder:?}, features = {features:?} }}
[profile.release]
lto = "fat"
codegen-units = 1
panic = "abort"
"#
        ))
    }
}

/// Carries out the comments that [`limit_registers!`](crate::limit_registers) and
/// [`allow_fusing!`](crate::allow_fusing) leave in an entry.
fn apply_markers(ptx: &str) -> String {
    const ENTRY: &str = "\n.visible .entry ";
    let with_limit = |entry: &str| match entry.lines().find(|line| line.trim().starts_with("// .maxnreg ")) {
        Some(comment) => entry.replacen("\n{", &format!("\n{}\n{{", &comment.trim()[3..]), 1),
        None => entry.into(),
    };
    // An explicit rounding mode is what forbids fusing.
    let with_fusing = |entry: String| match entry.contains("// allow fusing") {
        true => ["add", "sub", "mul"]
            .iter()
            .fold(entry, |entry, name| entry.replace(&format!("{name}.rn.f32"), &format!("{name}.f32"))),
        false => entry,
    };
    ptx.split(ENTRY).map(with_limit).map(with_fusing).collect::<Vec<_>>().join(ENTRY)
}

fn require_rust_src() -> io::Result<()> {
    let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
    let output = Command::new(rustc).args(["--print", "sysroot"]).output()?;
    let sysroot = PathBuf::from(String::from_utf8_lossy(&output.stdout).trim());
    if sysroot.join("lib/rustlib/src/rust/library/core").is_dir() {
        return Ok(());
    }
    Err(io::Error::new(
        io::ErrorKind::NotFound,
        "compiling kernels to PTX needs the standard library's source: run `rustup component add rust-src`",
    ))
}
