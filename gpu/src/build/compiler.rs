//! Having Cargo compile a package for the GPU.

use std::path::{Path, PathBuf};
use std::prelude::rust_2024::*;
use std::process::Command;
use std::{env, fmt, format, fs, io, write};

use super::ptx::{apply_markers, unresolved_calls};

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
        let Self { package, features, .. } = self;
        let folder = std::path::absolute(&self.folder)?;
        let wrapper = Wrapper {
            subject: package,
            dependency: &format!(
                "kernels = {{ package = {package:?}, path = {folder:?}, features = {features:?} }}"
            ),
            source: WRAPPER_SOURCE,
            flags: "",
        };
        wrapper.compile(work_folder.as_ref())
    }
}

/// A package that is made up to hold kernels and a panic handler.
pub(super) struct Wrapper<'a> {
    /// What is being compiled, for messages.
    pub subject: &'a str,
    /// A line of its manifest.
    pub dependency: &'a str,
    pub source: &'a str,
    /// For rustc, on this package alone.
    pub flags: &'a str,
}

impl Wrapper<'_> {
    pub fn compile(&self, work_folder: &Path) -> io::Result<String> {
        require_rust_src()?;
        let work_folder = std::path::absolute(work_folder)?;
        fs::create_dir_all(&work_folder)?;
        fs::write(work_folder.join("Cargo.toml"), self.manifest())?;
        fs::write(work_folder.join("lib.rs"), self.source)?;
        // Cargo keeps the versions in it, and drops the packages that it does not need.
        if let Some(lock_file) = lock_file() {
            fs::write(work_folder.join("Cargo.lock"), fs::read(lock_file)?)?;
        }
        let ptx_path = work_folder.join("kernels.ptx");
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo
            .current_dir(&work_folder)
            .args([
                "rustc",
                "--quiet",
                "--release",
                "-Zbuild-std=core",
                "--target",
                TARGET,
                "--target-dir",
                "target",
            ])
            .args(["--", &format!("--emit=asm={}", ptx_path.display())])
            .args(self.flags.split_whitespace())
            .env("RUSTC_BOOTSTRAP", "1")
            .env("RUSTFLAGS", RUSTFLAGS);
        for inherited in ["CARGO_ENCODED_RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_BUILD_DIR"] {
            cargo.env_remove(inherited);
        }
        let output = cargo.output()?;
        if !output.status.success() {
            return Err(self.failure(&String::from_utf8_lossy(&output.stderr)));
        }
        let ptx = fs::read_to_string(ptx_path)?;
        let missing = unresolved_calls(&ptx).join("`, `");
        if !missing.is_empty() {
            return Err(self.failure(&format!(
                "error: a kernel calls `{missing}`, which a GPU does not have\n\
                 note: comparing slices or arrays of integers calls `memcmp`; compare their items instead"
            )));
        }
        Ok(apply_markers(&ptx))
    }

    fn failure(&self, log: &str) -> io::Error {
        io::Error::other(Verbatim(format!(
            "{} does not compile for the GPU:\n\n{}\n\n\
             note: a GPU has only `core`. For `sqrt`, `exp` and the like, call those of `portable::math`",
            self.subject,
            log.trim_end()
        )))
    }

    fn manifest(&self) -> String {
        let dependency = self.dependency;
        format!(
            r#"[workspace]
[package]
name = "ptx-wrapper"
edition = "2024"
[lib]
path = "lib.rs"
crate-type = ["staticlib"]
[dependencies]
{dependency}
[profile.release]
lto = "fat"
codegen-units = 1
panic = "abort"
"#
        )
    }
}

/// A message that keeps its lines when `main` returns it.
struct Verbatim(String);

impl fmt::Display for Verbatim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Verbatim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n\n{}\n\n", self.0)
    }
}

impl std::error::Error for Verbatim {}

/// The lock file of the build that runs this script. Cargo does not name it, so this is the first that lists the package:
/// above the build's folder, above where Cargo was started, or above the package.
pub(super) fn lock_file() -> Option<PathBuf> {
    let entry = format!("name = {:?}", env::var("CARGO_PKG_NAME").ok()?);
    let lists_package =
        |path: &PathBuf| fs::read_to_string(path).is_ok_and(|text| text.lines().any(|line| line == entry));
    let mut starts = ["OUT_DIR", "PWD", "CARGO_MANIFEST_DIR"].into_iter().filter_map(env::var_os);
    starts.find_map(|start| {
        Path::new(&start).ancestors().map(|folder| folder.join("Cargo.lock")).find(lists_package)
    })
}

/// The folder that the standard library's source has if it is installed.
pub(super) fn rust_src_folder() -> io::Result<PathBuf> {
    let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
    let output = Command::new(rustc).args(["--print", "sysroot"]).output()?;
    Ok(Path::new(String::from_utf8_lossy(&output.stdout).trim()).join("lib/rustlib/src/rust/library/core"))
}

pub(super) fn require_rust_src() -> io::Result<()> {
    if rust_src_folder()?.is_dir() {
        return Ok(());
    }
    Err(io::Error::new(
        io::ErrorKind::NotFound,
        "compiling kernels to PTX needs the standard library's source: run `rustup component add rust-src`",
    ))
}
