//! Compiles the kernel to PTX. This needs `rustup component add rust-src`.

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=kernels");
    let folder = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let kernels = beadvox_gpu::build::KernelCrate::new("camera-kernels", "kernels");
    std::fs::write(folder.join("kernels.ptx"), kernels.compile(folder.join("kernels"))?)
}
