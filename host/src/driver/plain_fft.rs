//! A stand-in for cuFFT on host memory, for the emulator and for a GPU without it. It spoils what cuFFT may spoil.

use std::slice;

use rustfft::num_complex::Complex32;
use rustfft::{FftDirection, FftPlanner};

use crate::Result;
use crate::driver::{FftEngine, FftKind, FftLayout};

pub(crate) struct PlainPlan {
    layout: FftLayout,
    planner: FftPlanner<f32>,
}

impl PlainPlan {
    pub fn new(layout: &FftLayout) -> Self {
        Self { layout: layout.clone(), planner: FftPlanner::new() }
    }

    /// Transforms lines of `length` values that lie `stride` apart.
    fn transform_axis(
        &mut self,
        values: &mut [Complex32],
        length: usize,
        stride: usize,
        direction: FftDirection,
    ) {
        let fft = self.planner.plan_fft(length, direction);
        let mut scratch = vec![Complex32::ZERO; fft.get_inplace_scratch_len()];
        let mut line = Vec::with_capacity(length);
        for block in values.chunks_exact_mut(length * stride) {
            for start in 0..stride {
                line.extend(block[start..].iter().step_by(stride));
                fft.process_with_scratch(&mut line, &mut scratch);
                block[start..]
                    .iter_mut()
                    .step_by(stride)
                    .zip(line.drain(..))
                    .for_each(|(place, value)| *place = value);
            }
        }
    }

    /// Transforms every axis but the last, whose stored length is `row_length`.
    fn transform_outer_axes(&mut self, values: &mut [Complex32], row_length: usize, direction: FftDirection) {
        let mut stride = row_length;
        for &length in self.layout.shape.clone().iter().rev().skip(1) {
            self.transform_axis(values, length as usize, stride, direction);
            stride *= length as usize;
        }
    }
}

impl FftEngine for PlainPlan {
    fn work_bytes(&self) -> u64 {
        0
    }

    unsafe fn execute(&mut self, input: u64, output: u64, _: u64, inverse: bool) -> Result<()> {
        let width = self.layout.shape[self.layout.shape.len() - 1] as usize;
        let count = (self.layout.shape.iter().product::<u64>() * self.layout.batch) as usize;
        let (half, rows) = (width / 2 + 1, count / width);
        // SAFETY: the caller passes buffers of the layout's sizes, which are host memory here. No two slices
        // of them are alive at once.
        unsafe {
            let complex = |address: u64, count| slice::from_raw_parts_mut(address as *mut Complex32, count);
            let pitch = if input == output { 2 * half } else { width };
            let real = |address: u64| {
                let values = slice::from_raw_parts_mut(address as *mut f32, rows * pitch);
                values.chunks_mut(pitch).flat_map(|row| &mut row[..width])
            };
            match self.layout.kind {
                FftKind::Complex => {
                    let direction = if inverse { FftDirection::Inverse } else { FftDirection::Forward };
                    let mut values = complex(input, count).to_vec();
                    self.transform_axis(&mut values, width, 1, direction);
                    self.transform_outer_axes(&mut values, width, direction);
                    complex(output, count).copy_from_slice(&values);
                }
                FftKind::RealToComplex => {
                    let mut values: Vec<Complex32> =
                        real(input).map(|value| Complex32::from(*value)).collect();
                    self.transform_axis(&mut values, width, 1, FftDirection::Forward);
                    let mut halves: Vec<_> =
                        values.chunks(width).flat_map(|row| &row[..half]).copied().collect();
                    self.transform_outer_axes(&mut halves, half, FftDirection::Forward);
                    complex(output, rows * half).copy_from_slice(&halves);
                }
                FftKind::ComplexToReal => {
                    let halves = complex(input, rows * half);
                    self.transform_outer_axes(halves, half, FftDirection::Inverse);
                    let at =
                        |row: &[Complex32], k: usize| if k < half { row[k] } else { row[width - k].conj() };
                    let mut values: Vec<_> =
                        halves.chunks(half).flat_map(|row| (0..width).map(move |k| at(row, k))).collect();
                    halves.fill(Complex32::new(f32::NAN, f32::NAN));
                    self.transform_axis(&mut values, width, 1, FftDirection::Inverse);
                    real(output).zip(values).for_each(|(place, value)| *place = value.re);
                }
            }
        }
        Ok(())
    }
}
