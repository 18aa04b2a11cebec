//! Explains a missing CUDA library.
//!
//! The check lives here because this script has no dependencies, so Cargo runs it before the script of
//! `cust`, which fails without a remedy.

use std::env;
use std::path::PathBuf;

fn main() {
    for name in ["CUDA_LIBRARY_PATH", "CUDA_PATH", "DOCS_RS"] {
        println!("cargo::rerun-if-env-changed={name}");
    }
    let wanted =
        env::var_os("CARGO_FEATURE_CHECK_CUDA_LIBRARY").is_some() && env::var_os("DOCS_RS").is_none();
    if wanted && !has_cuda_library() {
        println!(
            "cargo::error=the feature `cust` links against the CUDA driver library, which was not found. \
             Install the CUDA toolkit, or on Linux set CUDA_LIBRARY_PATH to a folder whose lib64/ holds \
             libcuda.so (the toolkit's stub will do), or on Windows set CUDA_PATH to the toolkit. \
             beadvox itself uses a GPU without this feature."
        );
    }
}

/// Looks where `cust` looks.
fn has_cuda_library() -> bool {
    if cfg!(windows) {
        let roots = ["CUDA_PATH", "CUDA_ROOT", "CUDA_TOOLKIT_ROOT_DIR"].into_iter().filter_map(env::var_os);
        return roots.map(PathBuf::from).chain(["C:/CUDA".into()]).any(|root| root.join("lib/x64").is_dir());
    }
    let listed = env::var_os("CUDA_LIBRARY_PATH").unwrap_or_default();
    let installed = std::fs::read_dir("/usr/local").into_iter().flatten().flatten();
    env::split_paths(&listed)
        .chain(["/opt/cuda".into()])
        .chain(installed.filter(|e| e.file_name().to_string_lossy().starts_with("cuda")).map(|e| e.path()))
        .any(|root| root.join("lib64").is_dir() || root.join("targets/x86_64-linux/include/cuda.h").is_file())
}
