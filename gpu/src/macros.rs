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

/// [`unrolled!`] for those of the listed constants that are below a limit. rustc itself drops the others, which spares
/// LLVM much work where bodies nest.
macro_rules! unrolled_below {
    ($index:ident in [$($value:literal),+] below $limit:expr => $body:block) => {
        $(if const { $value < $limit } {
            let $index: usize = $value;
            $body
        })+
    };
}
pub(crate) use unrolled_below;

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

/// Keeps a GPU's assembler from unrolling the loop that this opens.
#[inline(always)]
pub(crate) fn keep_rolled() {
    #[cfg(target_arch = "nvptx64")]
    crate::hardware::keep_rolled();
}
