//! cuFFT's plans.

use std::ffi::c_int;
use std::sync::Arc;

use super::context::Context;
use super::cufft_library::{CUFFT_ALLOC_FAILED, CUFFT_C2C, Cufft, PlanHandle};
use super::sys::{self, Opaque};
use crate::driver::{FftEngine, FftKind, FftLayout};
use crate::{Error, ErrorKind, Result};

const CUFFT_R2C: c_int = 0x2a;
const CUFFT_C2R: c_int = 0x2c;
const CUFFT_FORWARD: c_int = -1;
const CUFFT_INVERSE: c_int = 1;

/// A plan with more elements than this takes only some lengths.
const MOST_ELEMENTS_OF_ANY_LENGTH: u64 = 1 << 32;
const LARGEST_PRIME_OF_HUGE_PLANS: u64 = 127;

pub(super) struct CufftPlan {
    cufft: Arc<Cufft>,
    context: Arc<Context>,
    stream: Opaque,
    handle: PlanHandle,
    layout: FftLayout,
    work_bytes: usize,
}

impl CufftPlan {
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
        let kind = match layout.kind {
            FftKind::Complex => CUFFT_C2C,
            FftKind::RealToComplex => CUFFT_R2C,
            FftKind::ComplexToReal => CUFFT_C2R,
        };
        let (mut handle, mut work_bytes) = (-1, 0);
        // SAFETY: the pointer is valid, the plan is new, and the caller vouches for the stream.
        unsafe {
            plan.call("plan", |cufft| (cufft.create)(&mut handle))?;
            plan.handle = handle;
            plan.call("plan", |cufft| (cufft.set_auto_allocation)(handle, 0))?;
            plan.call("plan", |cufft| {
                cufft.make_packed_plan(handle, &mut lengths, kind, layout.batch as i64, &mut work_bytes)
            })
            .map_err(|error| blame_size(error, layout))?;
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

/// Replaces a bare code of cuFFT with the rule for huge plans, if the layout breaks it.
fn blame_size(error: Error, layout: &FftLayout) -> Error {
    let FftLayout { kind, shape, batch } = layout;
    let is_huge = shape.iter().product::<u64>() * batch > MOST_ELEMENTS_OF_ANY_LENGTH;
    let has_odd_real_rows = *kind != FftKind::Complex && shape[shape.len() - 1] % 2 == 1;
    let breaks_rule = is_huge && (has_odd_real_rows || shape.iter().any(|&length| has_large_prime(length)));
    match error.driver_code() {
        Some(code) if breaks_rule && error.kind() == ErrorKind::Driver => {
            let rule = format!(
                "{error}; beyond 2³² elements cuFFT needs lengths without a prime factor above \
                 {LARGEST_PRIME_OF_HUGE_PLANS}, and real rows of even length, so pad the data or use the CPU"
            );
            Error::new(ErrorKind::LimitExceeded, rule).with_driver_code(code)
        }
        _ => error,
    }
}

fn has_large_prime(mut length: u64) -> bool {
    for factor in 2..=LARGEST_PRIME_OF_HUGE_PLANS {
        while length.is_multiple_of(factor) {
            length /= factor;
        }
    }
    length > 1
}

impl FftEngine for CufftPlan {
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

impl Drop for CufftPlan {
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

#[test]
fn the_rule_for_huge_plans_is_named_where_it_is_broken() {
    let is_blamed = |kind, shape: [u64; 3]| {
        let refusal = Error::new(ErrorKind::Driver, "cuFFT error 8").with_driver_code(8);
        let error = blame_size(refusal, &FftLayout { kind, shape: shape.into(), batch: 1 });
        error.kind() == ErrorKind::LimitExceeded && error.to_string().contains("above 127")
    };
    assert!(is_blamed(FftKind::Complex, [2048, 2048, 131 * 16]));
    assert!(is_blamed(FftKind::RealToComplex, [2048, 2048, 2025]));
    assert!(!is_blamed(FftKind::Complex, [2048, 2048, 2025]));
    assert!(!is_blamed(FftKind::RealToComplex, [2048, 2048, 127 * 16]));
    assert!(!is_blamed(FftKind::RealToComplex, [131; 3]));
}
