//! cuFFT, loaded when the first plan needs it.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::Arc;

use libloading::Library;

use super::context::Context;
use super::sys::{self, Opaque};
use crate::driver::{FftEngine, FftKind, FftLayout};
use crate::error::error;
use crate::{Error, ErrorKind, Result};

/// Those of CUDA 13, 12 and 11.
const LIBRARY_NAMES: [&str; 3] = match cfg!(windows) {
    true => ["cufft64_12.dll", "cufft64_11.dll", "cufft64_10.dll"],
    false => ["libcufft.so.12", "libcufft.so.11", "libcufft.so.10"],
};

const CUFFT_ALLOC_FAILED: c_int = 2;
const CUFFT_R2C: c_int = 0x2a;
const CUFFT_C2R: c_int = 0x2c;
const CUFFT_C2C: c_int = 0x29;
const CUFFT_FORWARD: c_int = -1;
const CUFFT_INVERSE: c_int = 1;

type PlanHandle = c_int;

macro_rules! functions {
    ($($field:ident = $symbol:literal ($($argument:ty),*);)+) => {
        /// The loaded library.
        pub(super) struct Cufft {
            $($field: unsafe extern "system" fn($($argument),*) -> c_int,)+
            /// Never unloaded: cuFFT registers handlers that run when the process ends.
            _library: std::mem::ManuallyDrop<Library>,
        }

        impl Cufft {
            fn bind(library: Library) -> Result<Self, libloading::Error> {
                // SAFETY: the signatures are those of cufft.h, and the library stays loaded.
                unsafe { Ok(Self { $($field: *library.get($symbol)?,)+ _library: std::mem::ManuallyDrop::new(library) }) }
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
    pub fn load() -> Result<Self> {
        // SAFETY: loading runs NVIDIA's initialisers, which have no preconditions.
        let library = LIBRARY_NAMES.iter().find_map(|name| unsafe { Library::new(*name) }.ok());
        let library = library.ok_or_else(|| {
            error!(
                DeviceUnavailable,
                "this operation needs cuFFT, but none of {} could be loaded; install the CUDA toolkit and put \
                 its libraries on the search path (LD_LIBRARY_PATH, or PATH on Windows)",
                LIBRARY_NAMES.join(", ")
            )
        })?;
        Self::bind(library).map_err(|cause| error!(DeviceUnavailable, "cuFFT lacks a function: {cause}"))
    }
}

pub(super) struct Plan {
    cufft: Arc<Cufft>,
    context: Arc<Context>,
    stream: Opaque,
    handle: PlanHandle,
    layout: FftLayout,
    work_bytes: usize,
}

impl Plan {
    /// # Safety
    /// `stream` belongs to `context` and outlives the plan.
    pub unsafe fn new(
        cufft: Arc<Cufft>,
        context: Arc<Context>,
        stream: Opaque,
        layout: &FftLayout,
    ) -> Result<Self> {
        let mut plan = Self { cufft, context, stream, handle: -1, layout: layout.clone(), work_bytes: 0 };
        let mut lengths: Vec<i64> = layout.shape.iter().map(|&length| length as i64).collect();
        let (rank, batch) = (lengths.len() as c_int, layout.batch as i64);
        let kind = match layout.kind {
            FftKind::Complex => CUFFT_C2C,
            FftKind::RealToComplex => CUFFT_R2C,
            FftKind::ComplexToReal => CUFFT_C2R,
        };
        let (mut handle, mut work_bytes) = (-1, 0);
        // SAFETY: the pointers are valid for the calls, and null layouts mean packed data.
        unsafe {
            plan.call("plan", |cufft| (cufft.create)(&mut handle))?;
            plan.handle = handle;
            plan.call("plan", |cufft| (cufft.set_auto_allocation)(handle, 0))?;
            plan.call("plan", |cufft| {
                let (lengths, packed) = (lengths.as_mut_ptr(), null_mut());
                (cufft.make_plan)(
                    handle,
                    rank,
                    lengths,
                    packed,
                    1,
                    0,
                    packed,
                    1,
                    0,
                    kind,
                    batch,
                    &mut work_bytes,
                )
            })?;
            plan.call("plan", |cufft| (cufft.set_stream)(handle, stream))?;
        }
        plan.work_bytes = work_bytes;
        Ok(plan)
    }

    fn call(&self, verb: &str, call: impl FnOnce(&Cufft) -> c_int) -> Result<()> {
        let FftLayout { shape, batch, .. } = &self.layout;
        let request = format_args!("{verb} {batch} Fourier transforms of shape {shape:?}");
        let mut code = 0;
        self.context.call(request, || {
            code = call(&self.cufft);
            // cuFFT does not say when the cause is a lost context; the stream does.
            // SAFETY: the stream outlives the plan.
            if code == 0 { sys::CUDA_SUCCESS } else { unsafe { sys::cuStreamSynchronize(self.stream) } }
        })?;
        let kind = match code {
            0 => return Ok(()),
            CUFFT_ALLOC_FAILED => ErrorKind::OutOfMemory,
            _ => ErrorKind::Driver,
        };
        Err(Error::new(kind, format!("cannot {request}: cuFFT error {code}")).with_driver_code(code))
    }
}

impl FftEngine for Plan {
    fn work_bytes(&self) -> u64 {
        self.work_bytes as u64
    }

    unsafe fn execute(&mut self, input: u64, output: u64, work: u64, inverse: bool) -> Result<()> {
        let direction = if inverse { CUFFT_INVERSE } else { CUFFT_FORWARD };
        // SAFETY: the plan is live and ours alone, and the caller vouches for the addresses.
        unsafe {
            if self.work_bytes > 0 {
                self.call("run", |cufft| (cufft.set_work_area)(self.handle, work))?;
            }
            self.call("run", |cufft| match self.layout.kind {
                FftKind::Complex => (cufft.complex_to_complex)(self.handle, input, output, direction),
                FftKind::RealToComplex => (cufft.real_to_complex)(self.handle, input, output),
                FftKind::ComplexToReal => (cufft.complex_to_real)(self.handle, input, output),
            })
        }
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        if self.handle != -1 {
            // SAFETY: the stream outlives the plan, and has finished with it before it is destroyed.
            self.context.release(|| unsafe {
                let status = sys::cuStreamSynchronize(self.stream);
                (self.cufft.destroy)(self.handle);
                status
            });
        }
    }
}
