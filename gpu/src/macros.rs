//! Control over the code that a kernel compiles to.

/// Repeats a block for each listed constant. LLVM is reluctant to unroll loops that hold inline assembly, and
/// an array stays in registers only if every index is a constant.
#[macro_export]
macro_rules! unrolled {
    ($index:ident in [$($value:literal),+] $body:block) => {
        $({
            let $index: usize = $value;
            $body
        })+
    };
}

/// Caps the registers per thread of the kernel that this is inlined into, so that large blocks can launch.
///
/// rustc has no attribute for this. The macro leaves a comment, which the PTX build turns into `.maxnreg`.
#[macro_export]
macro_rules! limit_registers {
    ($count:literal) => {
        #[cfg(target_arch = "nvptx64")]
        // SAFETY: the assembly is a comment.
        unsafe {
            core::arch::asm!(concat!("// .maxnreg ", $count), options(nomem));
        }
    };
}

/// Lets the assembler fuse the `f32` products and sums of the kernel that this is inlined into, as `nvcc` does.
/// Its results then differ from the CPU's in the last bits. The macro works as [`limit_registers!`] does.
#[macro_export]
macro_rules! allow_fusing {
    () => {
        #[cfg(target_arch = "nvptx64")]
        // SAFETY: the assembly is a comment.
        unsafe {
            core::arch::asm!("// allow fusing", options(nomem));
        }
    };
}
