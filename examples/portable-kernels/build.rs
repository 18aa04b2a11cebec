fn main() -> std::io::Result<()> {
    beadvox_gpu::build::kernels("src/kernels.rs")
}
