//! The GPU's own instructions, one per function. This module stands where `cuda_std` would, and holds all
//! the inline assembly of the project.

use core::arch::{asm, global_asm, nvptx};
use core::mem::{MaybeUninit, transmute_copy};

use bytemuck::Pod;

use crate::{Addend, Thread};

global_asm!(".extern .shared .align 16 .b8 beadvox_shared[];");

/// The [`Thread`] of a real launch.
#[derive(Clone, Copy)]
pub struct GpuThread;

/// Loads a `V` in pieces as wide as its alignment.
macro_rules! load {
    ($opcode:literal, $register:ident: $integer:ty, $address:expr, $($option:ident),*) => {{
        let mut value = MaybeUninit::<V>::uninit();
        let width = align_of::<V>().min(16);
        for piece in 0..size_of::<V>() / width {
            let from = $address + (piece * width) as $integer;
            let to = value.as_mut_ptr().cast::<u8>().add(piece * width);
            let (a, b, c, d): (u32, u32, u32, u32);
            match width {
                1 => {
                    asm!(concat!($opcode, ".u8 {}, [{}];"), out(reg32) a, in($register) from, options($($option),*));
                    core::hint::assert_unchecked(a <= 0xff);
                    to.write(a as u8);
                }
                2 => {
                    asm!(concat!($opcode, ".u16 {}, [{}];"), out(reg32) a, in($register) from, options($($option),*));
                    core::hint::assert_unchecked(a <= 0xffff);
                    to.cast::<u16>().write(a as u16);
                }
                4 => {
                    asm!(concat!($opcode, ".b32 {}, [{}];"), out(reg32) a, in($register) from, options($($option),*));
                    to.cast::<u32>().write(a);
                }
                8 => {
                    asm!(concat!($opcode, ".v2.b32 {{{}, {}}}, [{}];"), out(reg32) a, out(reg32) b,
                        in($register) from, options($($option),*));
                    to.cast::<[u32; 2]>().write([a, b]);
                }
                _ => {
                    asm!(concat!($opcode, ".v4.b32 {{{}, {}, {}, {}}}, [{}];"), out(reg32) a, out(reg32) b,
                        out(reg32) c, out(reg32) d, in($register) from, options($($option),*));
                    to.cast::<[u32; 4]>().write([a, b, c, d]);
                }
            }
        }
        value.assume_init()
    }};
}

/// Stores a `V` in pieces as wide as its alignment.
macro_rules! store {
    ($opcode:literal, $register:ident: $integer:ty, $address:expr, $value:expr) => {{
        let width = align_of::<V>().min(16);
        for piece in 0..size_of::<V>() / width {
            let to = $address + (piece * width) as $integer;
            let from = (&raw const $value).cast::<u8>().add(piece * width);
            let word = |index: usize| from.cast::<u32>().add(index).read();
            match width {
                1 => asm!(concat!($opcode, ".u8 [{}], {};"), in($register) to, in(reg32) u32::from(from.read())),
                2 => asm!(concat!($opcode, ".u16 [{}], {};"), in($register) to, in(reg16) from.cast::<u16>().read()),
                4 => asm!(concat!($opcode, ".b32 [{}], {};"), in($register) to, in(reg32) word(0)),
                8 => asm!(concat!($opcode, ".v2.b32 [{}], {{{}, {}}};"), in($register) to, in(reg32) word(0),
                    in(reg32) word(1)),
                _ => asm!(concat!($opcode, ".v4.b32 [{}], {{{}, {}, {}, {}}};"), in($register) to,
                    in(reg32) word(0), in(reg32) word(1), in(reg32) word(2), in(reg32) word(3)),
            }
        }
    }};
}

/// Adds a `V` atomically in one space of memory.
macro_rules! atomic_add {
    ($space:literal, $register:ident, $address:expr, $value:expr) => {
        match (size_of::<V>(), V::IS_FLOAT) {
            (4, false) => atomic_add!(@ $space, "u32", reg32: u32, $register, $address, $value),
            (4, true) => atomic_add!(@ $space, "f32", reg32: f32, $register, $address, $value),
            (_, false) => atomic_add!(@ $space, "u64", reg64: u64, $register, $address, $value),
            (_, true) => atomic_add!(@ $space, "f64", reg64: f64, $register, $address, $value),
        }
    };
    (@ $space:literal, $suffix:literal, $holder:ident: $type:ty, $register:ident, $address:expr, $value:expr) => {{
        let before: $type;
        asm!(concat!("atom.", $space, ".add.", $suffix, " {}, [{}], {};"), out($holder) before, in($register) $address,
            in($holder) transmute_copy::<V, $type>(&$value));
        transmute_copy(&before)
    }};
}

impl crate::Sealed for GpuThread {}

impl Thread for GpuThread {
    /// From its own register, which the assembler reads again rather than keeping it.
    #[inline(always)]
    fn lane(self) -> u32 {
        let lane;
        // SAFETY: reads a special register, which is below the size of a warp. Blocks have one dimension.
        unsafe {
            asm!("mov.u32 {}, %laneid;", out(reg32) lane, options(nomem));
            core::hint::assert_unchecked(lane < crate::WARP_SIZE);
        }
        lane
    }

    #[inline(always)]
    fn index(self) -> u32 {
        let index;
        // SAFETY: reads a special register, which is below the largest block size. The read is not marked pure,
        // or LLVM would work out all that depends on it before an outer loop and run out of registers.
        unsafe {
            asm!("mov.u32 {}, %tid.x;", out(reg32) index, options(nomem));
            core::hint::assert_unchecked(index < 1024);
        }
        index
    }

    #[inline(always)]
    fn block_size(self) -> u32 {
        // SAFETY: reads a special register.
        unsafe { nvptx::_block_dim_x() as u32 }
    }

    #[inline(always)]
    fn block_index(self) -> [u32; 3] {
        // SAFETY: reads special registers.
        unsafe { [nvptx::_block_idx_x() as u32, nvptx::_block_idx_y() as u32, nvptx::_block_idx_z() as u32] }
    }

    #[inline(always)]
    fn grid_size(self) -> [u32; 3] {
        // SAFETY: reads special registers.
        unsafe { [nvptx::_grid_dim_x() as u32, nvptx::_grid_dim_y() as u32, nvptx::_grid_dim_z() as u32] }
    }

    #[inline(always)]
    fn sync_block(self) {
        // SAFETY: touches no memory. A barrier must not be copied into two branches (rust-lang/rust#137086): the
        // build turns rustc's jump threading off, and LLVM never copies this intrinsic, as it might assembly.
        unsafe { nvptx::_syncthreads() }
    }

    #[inline(always)]
    fn sync_warp(self) {
        // SAFETY: touches no memory.
        unsafe { asm!("bar.warp.sync -1;") }
    }

    #[inline(always)]
    fn shuffle_bits(self, bits: u32, source_lane: u32) -> u32 {
        let result;
        // SAFETY: moves registers only.
        unsafe {
            asm!("shfl.sync.idx.b32 {}, {}, {}, 31, -1;", out(reg32) result, in(reg32) bits,
                in(reg32) source_lane, options(nomem));
        }
        result
    }

    #[inline(always)]
    fn shuffle_xor_bits(self, bits: u32, lane_mask: u32) -> u32 {
        let result;
        // SAFETY: moves registers only.
        unsafe {
            asm!("shfl.sync.bfly.b32 {}, {}, {}, 31, -1;", out(reg32) result, in(reg32) bits,
                in(reg32) lane_mask, options(nomem));
        }
        result
    }

    #[inline(always)]
    fn ballot(self, vote: bool) -> u32 {
        let mask;
        // SAFETY: moves registers only. Rust has no predicate registers, so one is set in place.
        unsafe {
            asm!("{{ .reg .pred p; setp.ne.u32 p, {1}, 0; vote.sync.ballot.b32 {0}, p, -1; }}",
                out(reg32) mask, in(reg32) u32::from(vote), options(nomem));
        }
        mask
    }

    #[inline(always)]
    fn fence(self) {
        // SAFETY: only orders accesses.
        unsafe { asm!("fence.acq_rel.gpu;") }
    }

    #[inline(always)]
    fn shared_base(self) -> u32 {
        let address;
        // SAFETY: takes the address of the array declared above.
        unsafe { asm!("mov.u32 {}, beadvox_shared;", out(reg32) address, options(pure, nomem)) }
        address
    }

    #[inline(always)]
    unsafe fn load_shared<V: Pod>(self, address: u32) -> V {
        // SAFETY: the caller vouches for the address, and the pieces fill the `Pod` value.
        unsafe { load!("ld.shared", reg32: u32, address, readonly) }
    }

    #[inline(always)]
    unsafe fn store_shared<V: Pod>(self, address: u32, value: V) {
        // SAFETY: the caller vouches for the address, and the pieces lie inside the value.
        unsafe { store!("st.shared", reg32: u32, address, value) }
    }

    #[inline(always)]
    unsafe fn load_constant<V: Pod>(self, address: u64) -> V {
        // SAFETY: the caller vouches for the address, and the pieces fill the `Pod` value.
        unsafe { load!("ld.global.nc", reg64: u64, address, pure, readonly) }
    }

    #[inline(always)]
    unsafe fn load_global<V: Pod>(self, address: u64) -> V {
        // SAFETY: the caller vouches for the address, and the pieces fill the `Pod` value.
        unsafe { load!("ld.global", reg64: u64, address, readonly) }
    }

    #[inline(always)]
    unsafe fn store_global<V: Pod>(self, address: u64, value: V) {
        // SAFETY: the caller vouches for the address, and the pieces lie inside the value.
        unsafe { store!("st.global", reg64: u64, address, value) }
    }

    #[inline(always)]
    unsafe fn atomic_add<V: Addend>(self, address: u64, value: V) -> V {
        // SAFETY: the caller vouches for the address, and the instruction has the value's size.
        unsafe { atomic_add!("global", reg64, address, value) }
    }

    #[inline(always)]
    unsafe fn atomic_add_shared<V: Addend>(self, address: u32, value: V) -> V {
        // SAFETY: the caller vouches for the address, and the instruction has the value's size.
        unsafe { atomic_add!("shared", reg32, address, value) }
    }

    #[inline(always)]
    unsafe fn fetch_texel(self, texture: u64, [z, y, x]: [f32; 3]) -> f32 {
        let value;
        // SAFETY: the caller vouches for the texture.
        unsafe {
            asm!("tex.3d.v4.f32.f32 {{{0}, {1}, {2}, {3}}}, [{4}, {{{5}, {6}, {7}, {7}}}];", out(reg32) value,
                out(reg32) _, out(reg32) _, out(reg32) _, in(reg64) texture, in(reg32) x, in(reg32) y,
                in(reg32) z, options(pure, readonly));
        }
        value
    }

    #[inline(always)]
    unsafe fn gather_texels(self, texture: u64, layer: u32, [y, x]: [f32; 2]) -> [[f32; 2]; 2] {
        let (bottom_left, bottom_right, top_right, top_left);
        // SAFETY: the caller vouches for the texture.
        unsafe {
            asm!("tld4.r.a2d.v4.f32.f32 {{{0}, {1}, {2}, {3}}}, [{4}, {{{5}, {6}, {7}, {7}}}];",
                out(reg32) bottom_left, out(reg32) bottom_right, out(reg32) top_right, out(reg32) top_left,
                in(reg64) texture, in(reg32) layer, in(reg32) x, in(reg32) y, options(pure, readonly));
        }
        [[top_left, top_right], [bottom_left, bottom_right]]
    }

    #[inline(always)]
    unsafe fn store_texel(self, surface: u64, [layer, y, x]: [u32; 3], value: f32) {
        // SAFETY: the caller vouches for the surface. Its x is in bytes.
        unsafe {
            asm!("sust.b.a2d.b32.trap [{0}, {{{1}, {2}, {3}, {3}}}], {{{4}}};", in(reg64) surface, in(reg32) layer,
                in(reg32) 4 * x, in(reg32) y, in(reg32) value);
        }
    }
}

/// Defines functions that are one instruction on 32-bit registers.
macro_rules! instructions {
    ($($name:ident($($argument:ident: $type:ty),+) -> $result:ty = $text:literal;)+) => {$(
        #[inline(always)]
        pub(crate) fn $name($($argument: $type),+) -> $result {
            let result;
            // SAFETY: computes on registers only.
            unsafe { asm!($text, out(reg32) result, $(in(reg32) $argument,)+ options(pure, nomem)) }
            result
        }
    )+};
}

instructions! {
    add_rounding_down(a: f32, b: f32) -> f32 = "add.rm.f32 {}, {}, {};";
    fast_sqrt(x: f32) -> f32 = "sqrt.approx.ftz.f32 {}, {};";
    fast_recip(x: f32) -> f32 = "rcp.approx.ftz.f32 {}, {};";
    fast_rsqrt(x: f32) -> f32 = "rsqrt.approx.ftz.f32 {}, {};";
    exp2(x: f32) -> f32 = "ex2.approx.ftz.f32 {}, {};";
    log2(x: f32) -> f32 = "lg2.approx.ftz.f32 {}, {};";
    sin(x: f32) -> f32 = "sin.approx.ftz.f32 {}, {};";
    cos(x: f32) -> f32 = "cos.approx.ftz.f32 {}, {};";
    pick_bytes(low: u32, high: u32, selector: u32) -> u32 = "prmt.b32 {}, {}, {}, {};";
    multiply_add(a: u32, b: u32, c: u32) -> u32 = "mad.lo.u32 {}, {}, {}, {};";
    dot_halves(halves: u32, bytes: u32, sum: u32) -> u32 = "dp2a.lo.s32.u32 {}, {}, {}, {};";
    dot_bytes(a: u32, b: u32, sum: u32) -> u32 = "dp4a.u32.u32 {}, {}, {}, {};";
}

pub(crate) use core::intrinsics::{
    floorf32 as floor, floorf64 as floor_f64, fmaf32 as fma, fmaf64 as fma_f64, sqrtf32 as sqrt,
    sqrtf64 as sqrt_f64,
};

/// Yields briefly. It has no other effect, but the assembler must keep it, and whatever it depends on.
#[inline(always)]
pub(crate) fn pause() {
    // SAFETY: it touches no memory.
    unsafe { asm!("nanosleep.u32 0;", options(nomem)) }
}

/// Starts to bring global memory into the second-level cache.
#[inline(always)]
pub(crate) fn prefetch_to_l2(address: u64) {
    // SAFETY: it is a hint, which changes no value and cannot fault.
    unsafe { asm!("prefetch.global.L2 [{}];", in(reg64) address, options(nomem)) }
}

/// Keeps the assembler from unrolling the loop that this opens.
#[inline(always)]
pub(crate) fn keep_rolled() {
    // SAFETY: it is no instruction.
    unsafe { asm!(".pragma \"nounroll\";", options(nomem)) }
}

/// The block's shared memory.
#[inline(always)]
pub(crate) fn shared_size_bytes() -> u32 {
    let size_bytes;
    // SAFETY: reads a special register.
    unsafe { asm!("mov.u32 {}, %dynamic_smem_size;", out(reg32) size_bytes, options(pure, nomem)) }
    size_bytes
}

/// Ends this thread after a panic. Barriers and shuffles no longer wait for it. The build looks for the comment.
#[inline(always)]
pub(crate) fn end_thread() -> ! {
    // SAFETY: never returns.
    unsafe { asm!("exit; // after a panic", options(noreturn)) }
}

/// Leaves a comment for the build to find.
#[inline(always)]
pub(crate) fn note_fingerprint<const FINGERPRINT: u64>() {
    // SAFETY: the assembly is a comment.
    unsafe { asm!("// fingerprint {}", const FINGERPRINT, options(nomem)) }
}

/// Ends the launch with an error. The panic handler of a kernel crate calls it.
#[inline(always)]
pub fn trap() -> ! {
    // SAFETY: never returns.
    unsafe { nvptx::trap() }
}

/// `value`, but LLVM cannot tell, and so works out anew whatever depends on it.
#[inline(always)]
pub(crate) fn afresh(value: u32) -> u32 {
    let copy;
    // SAFETY: moves a register only.
    unsafe { asm!("mov.u32 {}, {};", out(reg32) copy, in(reg32) value, options(nomem)) }
    copy
}

/// `address`, but LLVM cannot spread what is added to it among the terms that it was made of.
#[inline(always)]
pub(crate) fn kept_whole(address: u64) -> u64 {
    let copy;
    // SAFETY: moves a register only.
    unsafe { asm!("mov.u64 {}, {};", out(reg64) copy, in(reg64) address, options(pure, nomem)) }
    copy
}
