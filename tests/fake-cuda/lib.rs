//! Stands in for NVIDIA's driver and for cuFFT, so that tests can show machines that we do not have.
//!
//! Device memory is host memory. Copies work, but kernels and transforms do nothing. Like a driver of CUDA 11.0,
//! it lacks `cuDeviceGetUuid_v2`.

// The functions have the names, the arguments and the requirements of those in cuda.h and cufft.h.
#![allow(non_snake_case)]

mod cufft;
mod driver;
mod memory;
mod settings;

/// Exports functions that log their call, and return the code that the settings give them. If that is success
/// they run their body, which may return another. Arguments after the last one that is used are left out.
macro_rules! export {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $body:block)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "system" fn $name($($argument: $type),*) -> i32 {
            let code = $crate::settings::begin_call(stringify!($name));
            if code == 0 {
                // SAFETY: the caller passes pointers that are valid, as NVIDIA's headers demand.
                #[allow(unused_unsafe)]
                unsafe { $body }
            }
            code
        }
    )+};
}

use export;
