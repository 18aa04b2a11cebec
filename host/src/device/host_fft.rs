//! Fourier transforms for a GPU without cuFFT: the data goes to the host and back.

use num_complex::Complex32;

use super::Stream;
use crate::Result;
use crate::driver::{FftEngine, FftLayout, Place, Transfer, plain_fft};
use crate::error::error;

pub(super) struct HostFft {
    stream: Stream,
    plan: plain_fft::Plan,
    input_bytes: u64,
    output_bytes: u64,
}

impl HostFft {
    /// The sizes are those of a transform that is not in place.
    pub fn new(stream: &Stream, layout: &FftLayout, input_bytes: u64, output_bytes: u64) -> Self {
        Self { stream: stream.clone(), plan: plain_fft::Plan::new(layout), input_bytes, output_bytes }
    }

    /// # Safety
    /// `address` leads to `size_bytes` of device memory.
    unsafe fn download(&self, address: u64, size_bytes: u64) -> Result<Vec<Complex32>> {
        let mut values = room_for(size_bytes)?;
        let transfer = Transfer::linear(Place::device(address), Place::host(values.as_mut_ptr()), size_bytes);
        // SAFETY: both sides hold `size_bytes`.
        unsafe { self.stream.copy_and_wait(transfer) }?;
        Ok(values)
    }

    /// # Safety
    /// `values` holds `size_bytes`, and so does the device memory at `address`.
    unsafe fn upload(&self, values: &[Complex32], address: u64, size_bytes: u64) -> Result<()> {
        let transfer = Transfer::linear(Place::host(values.as_ptr()), Place::device(address), size_bytes);
        // SAFETY: both sides hold `size_bytes`.
        unsafe { self.stream.copy_and_wait(transfer) }
    }
}

fn room_for(size_bytes: u64) -> Result<Vec<Complex32>> {
    bytemuck::try_zeroed_vec((size_bytes as usize).div_ceil(size_of::<Complex32>())).map_err(|()| {
        error!(OutOfMemory, "cannot allocate {size_bytes} bytes of host memory for a transform")
    })
}

impl FftEngine for HostFft {
    fn work_bytes(&self) -> u64 {
        0
    }

    unsafe fn execute(&mut self, input: u64, output: u64, _: u64, inverse: bool) -> Result<()> {
        // SAFETY: the caller's buffers have the layout's sizes, and so have their copies on the host.
        unsafe {
            if input == output {
                // Real rows are then padded to the size of complex ones.
                let size_bytes = self.input_bytes.max(self.output_bytes);
                let mut values = self.download(input, size_bytes)?;
                let address = values.as_mut_ptr() as u64;
                self.plan.execute(address, address, 0, inverse)?;
                self.upload(&values, output, size_bytes)
            } else {
                let mut source = self.download(input, self.input_bytes)?;
                let mut target = room_for(self.output_bytes)?;
                self.plan.execute(source.as_mut_ptr() as u64, target.as_mut_ptr() as u64, 0, inverse)?;
                self.upload(&target, output, self.output_bytes)
            }
        }
    }
}
