//! Compiles the kernels to PTX. This needs `rustup component add rust-src`.

use std::path::PathBuf;
use std::{env, fs, io};

use beadvox_gpu::build::KernelCrate;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=kernels");
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let ptx = KernelCrate::new("my-kernels", "kernels").compile(out_dir.join("kernels"))?;
    fs::write(out_dir.join("kernels.ptx"), ptx)
}
