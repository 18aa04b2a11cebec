//! What runs a portable kernel on a GPU: one driver for each kind. The CPU's are in beadvox, and share the parameters.

pub mod channel;
pub mod cover;
pub mod gather;
pub mod histogram;
pub mod map;
pub mod numbers;
pub mod panic;
pub mod reduce;
pub mod stencil;

use core::marker::PhantomData;

pub use bytemuck;

use crate::{Kernel, Thread};

/// The threads of a block, for every kind.
pub const BLOCK_THREADS: u32 = 256;

/// The most bytes of parameters in a kernel. A GPU takes 4 KB, of which the driver needs some.
const MAX_PARAMETER_BYTES: usize = 3072;

/// The kinds of kernel as types.
pub mod kind {
    pub struct Map;
    pub struct Stencil;
    pub struct Gather;
    pub struct Reduce;
    pub struct Histogram;
}

/// Runs the kernels `K` of one kind.
pub trait Driver<K> {
    type Params: Copy;
    /// Stands for all that the host and the GPU must agree on.
    const FINGERPRINT: u64;

    /// # Safety
    /// The volumes are live, have the stated types and shapes, and no target overlaps another volume, unless it is the
    /// same as a source of a map. The geometry is the one that the parameters state.
    unsafe fn run(thread: impl Thread, params: &Self::Params);
}

/// The fingerprint of a kernel, from those of what it takes and gives.
const fn fingerprint_of<K: super::Parameter>(parts: [u64; 3]) -> u64 {
    assert!(size_of::<K>() <= MAX_PARAMETER_BYTES, "a kernel holds at most 3,072 bytes; use a `Table`");
    numbers::fingerprint("kernel", &[K::FINGERPRINT, parts[0], parts[1], parts[2]])
}

/// Where a kernel's PTX is.
#[derive(Clone, Copy)]
pub enum GpuCode {
    BuiltIn,
    Own {
        ptx: &'static str,
        /// What the build has found in the entry point: its fingerprint, and then `panics` if it can.
        entry: Option<&'static str>,
        /// Why the build has made no PTX at all.
        why_absent: Option<&'static str>,
    },
}

/// A kernel that has an entry point.
///
/// # Safety
/// The code's entry point of this name runs the kind's driver on this kernel.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no entry point for a GPU",
    note = "put the struct and its `impl` inside `kernels! {{ }}`"
)]
pub unsafe trait Compiled<Kind> {
    const ENTRY_NAME: &'static str;

    fn gpu_code() -> GpuCode;
}

/// The argument of an entry point.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Launch<P> {
    /// The address of a zeroed [`panic::Record`], if the kernel can panic. The launch then has
    /// [`panic::SHARED_BYTES`] more shared memory.
    pub panic_record: u64,
    pub params: P,
}

/// A portable kernel as one that can be launched.
pub struct Entry<Kind, K>(PhantomData<(Kind, K)>);

impl<Kind: Driver<K>, K: Compiled<Kind>> Kernel for Entry<Kind, K> {
    type Params = Launch<Kind::Params>;
    const NAME: &'static str = K::ENTRY_NAME;
    const SURVIVES_PANICS: bool = true;

    unsafe fn run<T: Thread>(thread: T, launch: &Self::Params) {
        // SAFETY: the requirements of this kernel are the driver's.
        unsafe { Kind::run(thread, &launch.params) }
    }
}

/// The body of an entry point. It leaves the fingerprint in the PTX, for the build to find.
///
/// # Safety
/// As for [`Driver::run`].
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub unsafe fn enter<Kind: Driver<K>, K, const FINGERPRINT: u64>(launch: &Launch<Kind::Params>) {
    crate::hardware::note_fingerprint::<FINGERPRINT>();
    // SAFETY: a launch with a record has the shared memory for it, and the caller vouches for the rest.
    unsafe {
        if cfg!(not(feature = "entry-points")) && launch.panic_record != 0 {
            panic::prepare(launch.panic_record);
        }
        Kind::run(crate::hardware::GpuThread, &launch.params)
    }
}
