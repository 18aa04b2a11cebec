//! With the feature `cuda`, puts the kernels' PTX in `OUT_DIR` for the library to embed.
//!
//! The shipped `ptx/kernels.ptx` is used while its first line holds the hash of `gpu/src`. Otherwise, or with
//! `BEADVOX_PTX=compile`, the kernels are compiled. `BEADVOX_PTX=update` also replaces the shipped copy.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use beadvox_gpu::build::{KernelCrate, PACKAGE_DIR};

const SHIPPED_PTX: &str = "ptx/kernels.ptx";

fn main() {
    println!("cargo::rerun-if-env-changed=BEADVOX_PTX");
    let has_cuda = env::var_os("CARGO_FEATURE_CUDA").is_some();
    println!("cargo::metadata=cuda={has_cuda}");
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    if let Err(error) =
        allow_kernels_in_docs(&out_dir).and_then(|()| if has_cuda { provide_ptx(&out_dir) } else { Ok(()) })
    {
        eprintln!("{error}");
        std::process::exit(1);
    }
}

/// The manual's portable kernels are tested on the CPU, for which empty PTX will do.
fn allow_kernels_in_docs(out_dir: &Path) -> io::Result<()> {
    let path = out_dir.join("empty.ptx");
    println!("cargo::rustc-env=BEADVOX_KERNELS_PTX={}", path.display());
    fs::write(path, "")
}

fn provide_ptx(out_dir: &Path) -> io::Result<()> {
    let sources = Path::new(PACKAGE_DIR).join("src");
    println!("cargo::rerun-if-changed={}", sources.display());
    println!("cargo::rerun-if-changed={SHIPPED_PTX}");
    let stamp = format!("// Compiled from gpu/src with hash {:032x}", hash_folder(&sources, FNV_OFFSET)?);
    let request = env::var("BEADVOX_PTX").unwrap_or_default();
    if !["", "compile", "update"].contains(&request.as_str()) {
        return Err(io::Error::other(format!("BEADVOX_PTX is `{request}`; it can be `compile` or `update`")));
    }

    let mut ptx = fs::read_to_string(SHIPPED_PTX).unwrap_or_default().replace('\r', "");
    if !request.is_empty() || !ptx.starts_with(&stamp) {
        let kernels = KernelCrate::new("beadvox-gpu", PACKAGE_DIR).feature("entry-points");
        ptx = format!("{stamp}\n{}", kernels.compile(out_dir.join("kernels"))?);
    }
    if request == "update" {
        fs::write(SHIPPED_PTX, &ptx)?;
    }
    fs::write(out_dir.join("kernels.ptx"), ptx)
}

const FNV_OFFSET: u128 = 0x6c62272e07bb014262b821756295c58d;
const FNV_PRIME: u128 = 0x0000000001000000000000000000013b;

/// FNV-1a over the names and text of the Rust files, in order of name and whatever their line endings.
fn hash_folder(folder: &Path, mut hash: u128) -> io::Result<u128> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if path.is_dir() {
            hash = hash_folder(&path, hash)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let bytes = entry.file_name().into_encoded_bytes().into_iter().chain(fs::read(path)?);
            for byte in bytes.filter(|&byte| byte != b'\r') {
                hash = (hash ^ u128::from(byte)).wrapping_mul(FNV_PRIME);
            }
        }
    }
    Ok(hash)
}
