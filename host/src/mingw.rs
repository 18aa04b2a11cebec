//! Fused multiply-adds for MinGW builds.
//!
//! Where the compiler may not use the instruction, `mul_add` calls the C library, and MinGW's functions round several times.
//! The kernels rely on one rounding, so these take their place in the whole program.

// SAFETY: it has the signature and the meaning of C's function.
#[unsafe(no_mangle)]
extern "C" fn fmaf(a: f32, b: f32, c: f32) -> f32 {
    libm::fmaf(a, b, c)
}

// SAFETY: likewise.
#[unsafe(no_mangle)]
extern "C" fn fma(a: f64, b: f64, c: f64) -> f64 {
    libm::fma(a, b, c)
}
