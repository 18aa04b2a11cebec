//! cuFFT plans, each bound to a stream.

use super::{Buffer, Stream};
use crate::Result;
use crate::driver::{FftEngine, FftKind, FftLayout};
use crate::error::{ensure, error};

/// A batch of transforms on a GPU. The caller supplies the work area, so plans can share one.
pub(crate) struct FftPlan {
    /// Dropped before the stream.
    engine: Box<dyn FftEngine>,
    stream: Stream,
    input_bytes: u64,
    output_bytes: u64,
    kind: FftKind,
}

impl FftPlan {
    pub fn new(stream: &Stream, layout: &FftLayout) -> Result<Self> {
        let FftLayout { kind, shape, batch } = layout;
        let valid = (1..=3).contains(&shape.len()) && !shape.contains(&0) && *batch > 0;
        ensure!(valid, InvalidSetting, "cannot plan {batch} Fourier transforms of shape {shape:?}");
        let (width, outer) = (shape[shape.len() - 1], &shape[..shape.len() - 1]);
        let complex_bytes =
            (shape.iter().chain([batch]).try_fold(8u64, |bytes, &length| bytes.checked_mul(length)))
                .ok_or_else(|| {
                    error!(LimitExceeded, "{batch} transforms of shape {shape:?} exceed the address space")
                })?;
        let half_bytes = outer.iter().product::<u64>() * batch * (width / 2 + 1) * 8;
        let (input_bytes, output_bytes) = match kind {
            FftKind::Complex => (complex_bytes, complex_bytes),
            FftKind::RealToComplex => (complex_bytes / 2, half_bytes),
            FftKind::ComplexToReal => (half_bytes, complex_bytes / 2),
        };
        // SAFETY: the plan holds the stream, and drops the engine first.
        let engine = unsafe { stream.device().driver().plan_fft(stream.handle(), layout) }?;
        Ok(Self { engine, stream: stream.clone(), input_bytes, output_bytes, kind: *kind })
    }

    pub fn work_bytes(&self) -> u64 {
        self.engine.work_bytes()
    }

    /// Queues the transform. Only a complex one may run in place, and only there does `inverse` count.
    pub fn execute(&mut self, input: &Buffer, output: &Buffer, work: &Buffer, inverse: bool) -> Result<()> {
        for (buffer, needed_bytes) in
            [(input, self.input_bytes), (output, self.output_bytes), (work, self.work_bytes())]
        {
            let size_bytes = buffer.size_bytes();
            ensure!(
                size_bytes >= needed_bytes,
                Mismatch,
                "a transform needs {needed_bytes} bytes, not {size_bytes}"
            );
        }
        let input = match self.kind {
            FftKind::ComplexToReal => input.for_writing::<u8>(&self.stream)?.address(),
            _ => input.for_reading::<u8>(&self.stream)?.address(),
        };
        let output = output.for_writing::<u8>(&self.stream)?.address();
        ensure!(
            input != output || self.kind == FftKind::Complex,
            Mismatch,
            "a real transform cannot run in place"
        );
        // SAFETY: the sizes were checked, and each buffer waits for the stream before it is freed.
        unsafe { self.execute_at(input, output, work, inverse) }
    }

    /// [`execute`](Self::execute) on addresses, which may be equal for every kind.
    ///
    /// # Safety
    /// Both are aligned to 8 bytes and hold the layout until the stream has finished. `work` is large enough.
    pub unsafe fn execute_at(&mut self, input: u64, output: u64, work: &Buffer, inverse: bool) -> Result<()> {
        let work = work.for_writing::<u8>(&self.stream)?.address();
        // SAFETY: passed on to the caller.
        unsafe { self.engine.execute(input, output, work, inverse) }
    }
}
