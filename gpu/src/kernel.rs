//! Declaring kernels.

use crate::Thread;

/// A kernel, tied to the type of its one argument so that launches are type-checked. See
/// [`kernel!`](crate::kernel!).
pub trait Kernel {
    /// The argument, passed by value. It must be `repr(C)` and hold no host references.
    type Params: Copy;
    /// The name of the entry point in the PTX.
    const NAME: &'static str;
    /// Whether a panic ends only its thread, and not the whole device.
    #[doc(hidden)]
    const SURVIVES_PANICS: bool = false;

    /// Runs one thread.
    ///
    /// # Safety
    /// `params` and the launch geometry meet the requirements of the kernel's function.
    unsafe fn run<T: Thread>(thread: T, params: &Self::Params);
}

/// Declares a [`Kernel`] type and, when compiling for the GPU, its entry point.
///
/// The crate needs `#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]`.
///
/// ```
/// use beadvox_gpu::{GlobalMut, Thread, kernel};
///
/// unsafe fn double(thread: impl Thread, values: &GlobalMut<f32>) {
///     let index = thread.global_index();
///     if index < values.len() {
///         // SAFETY: the index is in range, and no other thread has it.
///         unsafe { values.set(thread, index, 2.0 * values.get(thread, index)) }
///     }
/// }
///
/// kernel! {
///     /// Doubles every value.
///     pub Double(GlobalMut<f32>) = double;
/// }
/// ```
#[macro_export]
macro_rules! kernel {
    ($($(#[$doc:meta])* $visibility:vis $name:ident($params:ty) = $function:expr;)+) => {
        $crate::kernel! { @when (target_arch = "nvptx64") $($(#[$doc])* $visibility $name($params) = $function;)+ }
    };
    (@when $condition:tt $($(#[$doc:meta])* $visibility:vis $name:ident($params:ty) = $function:expr;)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        $visibility struct $name;

        impl $crate::Kernel for $name {
            type Params = $params;
            const NAME: &'static str = stringify!($name);

            #[inline(always)]
            unsafe fn run<T: $crate::Thread>(thread: T, params: &$params) {
                let function: unsafe fn(T, &$params) = $function;
                // SAFETY: the caller meets the function's requirements.
                unsafe { function(thread, params) }
            }
        }

        #[cfg $condition]
        const _: () = {
            #[unsafe(export_name = stringify!($name))]
            unsafe extern "ptx-kernel" fn entry(params: $params) {
                // SAFETY: whoever launches the kernel meets its requirements.
                unsafe { <$name as $crate::Kernel>::run($crate::hardware::GpuThread, &params) }
            }
        };
    )+};
}

/// [`kernel!`] for beadvox's own kernels, whose entry points stay out of users' PTX.
macro_rules! builtin_kernel {
    ($($declarations:tt)+) => {
        $crate::kernel! { @when (all(target_arch = "nvptx64", feature = "entry-points")) $($declarations)+ }
    };
}
pub(crate) use builtin_kernel;
