//! The correlation of two profiles with their mirror images, by one complex transform each way.

use std::sync::Arc;

use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

pub(super) struct Correlator {
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
    values: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl Correlator {
    /// `length` is even.
    pub fn new(length: usize) -> Self {
        let mut planner = FftPlanner::new();
        let (forward, inverse) = (planner.plan_fft_forward(length), planner.plan_fft_inverse(length));
        let scratch =
            vec![Complex32::ZERO; forward.get_inplace_scratch_len().max(inverse.get_inplace_scratch_len())];
        Self { forward, inverse, values: vec![Complex32::ZERO; length], scratch }
    }

    /// Takes the x and y profile by index, and yields both correlations from the most negative lag on.
    ///
    /// The correlation of a profile with its reverse is its convolution with itself. x rides in the real part
    /// and y in the imaginary.
    #[inline(always)]
    pub fn with_mirror(&mut self, profiles: impl Fn(u32) -> [f32; 2]) -> impl Iterator<Item = [f32; 2]> {
        let length = self.values.len();
        for (index, value) in (0..).zip(&mut self.values) {
            let [x, y] = profiles(index);
            *value = Complex32::new(x, y);
        }
        self.forward.process_with_scratch(&mut self.values, &mut self.scratch);
        for bin in 0..=length / 2 {
            let opposite = if bin == 0 { 0 } else { length - bin };
            let (own, mirrored) = (self.values[bin], self.values[opposite].conj());
            // Twice the spectrum of x, and 2i times that of y.
            let (x, y) = (own + mirrored, own - mirrored);
            let (x_squared, y_squared) = (x * x * 0.25, y * y * -0.25);
            self.values[bin] = x_squared + Complex32::I * y_squared;
            self.values[opposite] = x_squared.conj() + Complex32::I * y_squared.conj();
        }
        self.inverse.process_with_scratch(&mut self.values, &mut self.scratch);
        let (later, first) = self.values.split_at(length / 2 - 1);
        first.iter().chain(later).map(|value| [value.re, value.im])
    }
}
