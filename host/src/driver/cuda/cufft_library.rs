//! Finding a cuFFT that the installed driver can run.

use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use super::context::Context;
use super::discovery::CudaVersion;
use super::library::{self, cause_of};
use super::sys::{self, Opaque};
use crate::Result;
use crate::error::{ensure, error};

/// Newest first, each with the major version of the CUDA that it belongs to.
const LIBRARIES: [(&str, c_int); 3] = match cfg!(windows) {
    true => [("cufft64_12.dll", 13), ("cufft64_11.dll", 12), ("cufft64_10.dll", 11)],
    false => [("libcufft.so.12", 13), ("libcufft.so.11", 12), ("libcufft.so.10", 11)],
};
const SEARCH_PATH: &str = if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" };

pub(super) const CUFFT_SUCCESS: c_int = 0;
pub(super) const CUFFT_ALLOC_FAILED: c_int = 2;
pub(super) const CUFFT_C2C: c_int = 0x29;

pub(super) type PlanHandle = c_int;

macro_rules! functions {
    ($($field:ident = $symbol:literal ($($argument:ty),*);)+) => {
        /// The loaded library.
        pub(super) struct Cufft {
            $(pub $field: unsafe extern "system" fn($($argument),*) -> c_int,)+
        }

        impl Cufft {
            fn open(name: &str) -> Result<Self, libloading::Error> {
                // Never unloaded: cuFFT registers handlers that run when the process ends.
                let library = ManuallyDrop::new(library::open(name)?);
                // SAFETY: the signatures are those of cufft.h.
                unsafe { Ok(Self { $($field: *library.get($symbol)?,)+ }) }
            }
        }
    };
}

functions! {
    create = "cufftCreate"(*mut PlanHandle);
    destroy = "cufftDestroy"(PlanHandle);
    set_auto_allocation = "cufftSetAutoAllocation"(PlanHandle, c_int);
    set_stream = "cufftSetStream"(PlanHandle, Opaque);
    set_work_area = "cufftSetWorkArea"(PlanHandle, u64);
    make_plan = "cufftMakePlanMany64"(PlanHandle, c_int, *mut i64, *mut i64, i64, i64, *mut i64, i64, i64, c_int, i64, *mut usize);
    complex_to_complex = "cufftExecC2C"(PlanHandle, u64, u64, c_int);
    real_to_complex = "cufftExecR2C"(PlanHandle, u64, u64);
    complex_to_real = "cufftExecC2R"(PlanHandle, u64, u64);
}

impl Cufft {
    /// The newest that the driver is new enough for, and that can make a plan.
    pub fn load(context: &Context) -> Result<Self> {
        let driver = CudaVersion::of_driver()?;
        let mut problems = Vec::new();
        for (name, cuda_major) in LIBRARIES {
            if cuda_major > driver.major {
                problems.push(format!("{name} would need a driver for CUDA {cuda_major}"));
                continue;
            }
            match Self::open(name) {
                Err(failure) => problems.push(format!("{name} does not load ({})", cause_of(&failure))),
                Ok(cufft) => match cufft.try_small_plan(context)? {
                    CUFFT_SUCCESS => return Ok(cufft),
                    code => problems.push(format!("{name} fails with cuFFT error {code}")),
                },
            }
        }
        Err(error!(
            DeviceUnavailable,
            "no cuFFT is usable, which Fourier transforms on the GPU need; install a toolkit up to {driver} and put \
             its libraries on {SEARCH_PATH}: {}",
            problems.join("; ")
        ))
    }

    /// cuFFT's result. An error means that the GPU is at fault, and not this library.
    fn try_small_plan(&self, context: &Context) -> Result<c_int> {
        let mut code = CUFFT_SUCCESS;
        // SAFETY: the pointers are valid for the calls, and only a plan that was created is used and destroyed.
        context.call("start cuFFT", || unsafe {
            let mut plan = 0;
            code = (self.create)(&mut plan);
            if code == CUFFT_SUCCESS {
                code = self.make_packed_plan(plan, &mut [16], CUFFT_C2C, 1, &mut 0);
                (self.destroy)(plan);
            }
            sys::CUDA_SUCCESS
        })?;
        ensure!(code != CUFFT_ALLOC_FAILED, OutOfMemory, "cannot start cuFFT: the GPU is out of memory");
        Ok(code)
    }

    /// Sets up `batch` transforms of data without gaps.
    ///
    /// # Safety
    /// `plan` was just created, and its context is current.
    pub unsafe fn make_packed_plan(
        &self,
        plan: PlanHandle,
        lengths: &mut [i64],
        kind: c_int,
        batch: i64,
        work_bytes: &mut usize,
    ) -> c_int {
        let rank = lengths.len() as c_int;
        let packed = null_mut();
        // SAFETY: there is a length for each axis, and null layouts mean packed data.
        unsafe {
            (self.make_plan)(
                plan,
                rank,
                lengths.as_mut_ptr(),
                packed,
                1,
                0,
                packed,
                1,
                0,
                kind,
                batch,
                work_bytes,
            )
        }
    }
}
