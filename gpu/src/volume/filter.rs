//! Fourier filters, computed bin by bin where they are applied.

use core::f32::consts::FRAC_PI_2;

use super::elementary::{cos, exp2, log2};
use super::layout::{Divisor, Pitched, Walk, item_index};
use super::voxel::Complex;
use crate::Thread;
use crate::kernel::builtin_kernel;
use crate::math::{fast_recip, fma, sqrt};

/// The factor that depends on the radial frequency ρ alone. `scale` multiplies ρ² to give s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Radial {
    One,
    /// 2⁻ˢ.
    Gaussian,
    /// cos²(√s π/2) up to s = 1.
    LowPass,
    /// One minus that.
    HighPass,
    /// 2^(-`sharpness` log₂² s).
    LogNormal,
}

/// A real volume's response to a filter H is complex. Each part of it is a real transform of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Part {
    /// H itself.
    Whole,
    /// (H\[k] + H\[-k]) / 2, for the real part.
    Even,
    /// (H\[k] - H\[-k]) / 2i, for the imaginary part.
    Odd,
}

/// The highest power of the squared cosine.
pub const MAX_ORDER: u32 = 15;

/// The share of each axis's band, next to its Nyquist frequency, over which a taper acts.
const TAPER_WIDTH: f32 = 0.3;

/// A filter on the frequencies of one shape and spacing.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Response {
    pub lengths: [i32; 3],
    /// The angular frequency of bin 1.
    pub steps: [f32; 3],
    pub radial: Radial,
    pub scale: f32,
    pub sharpness: f32,
    /// A unit vector.
    pub direction: [f32; 3],
    /// The power of the squared cosine to the direction, or zero for none.
    pub order: u32,
    pub one_sided: bool,
    /// Fades out what would jump at a Nyquist frequency, so that the filter's reach in space is short.
    pub tapered: bool,
    pub part: Part,
    pub gain: f32,
}

#[inline(always)]
fn dot(a: [f32; 3], b: [f32; 3]) -> f32 {
    fma(a[0], b[0], fma(a[1], b[1], a[2] * b[2]))
}

#[inline(always)]
fn per_axis<V>(value: impl Fn(usize) -> V) -> [V; 3] {
    [value(0), value(1), value(2)]
}

impl Response {
    #[inline(always)]
    fn radial_factor(&self, rho_squared: f32) -> f32 {
        let s = self.scale * rho_squared;
        match self.radial {
            Radial::One => 1.0,
            Radial::Gaussian => exp2(-s),
            Radial::LowPass | Radial::HighPass => {
                let cosine = if s < 1.0 { cos(FRAC_PI_2 * sqrt(s)) } else { 0.0 };
                if self.radial == Radial::LowPass { cosine * cosine } else { fma(-cosine, cosine, 1.0) }
            }
            Radial::LogNormal => {
                let octaves = log2(s);
                if s > 0.0 { exp2(-self.sharpness * octaves * octaves) } else { 0.0 }
            }
        }
    }

    /// `along` is the frequency's component along the direction, and `lost` what a taper took from its square.
    #[inline(always)]
    fn angular_factor(&self, along: f32, lost: f32, inverse_rho_squared: f32) -> f32 {
        let (square, mut power) = (fma(along, along, lost) * inverse_rho_squared, 1.0);
        unrolled!(for bit in 0..4 {
            power = power * power * if self.order << bit & 8 != 0 { square } else { 1.0 };
        });
        if self.one_sided & (along < 0.0) { 0.0 } else { power }
    }

    /// The part's value at a bin, in FFT order. For the odd part it is the factor of -i.
    #[inline(always)]
    pub fn at(&self, bin: [i32; 3]) -> f32 {
        let lengths = self.lengths;
        let signed = per_axis(|axis| {
            (bin[axis] - if 2 * bin[axis] >= lengths[axis] { lengths[axis] } else { 0 }) as f32
        });
        let frequency = per_axis(|axis| signed[axis] * self.steps[axis]);
        let rho_squared = dot(frequency, frequency);
        let mut gain = self.gain * self.radial_factor(rho_squared);
        if self.order == 0 {
            return if self.part == Part::Odd { 0.0 } else { gain };
        }
        let (mut terms, mut lost) = (per_axis(|axis| frequency[axis] * self.direction[axis]), 0.0);
        if self.tapered {
            let taper = per_axis(|axis| {
                let slope = -2.0 / TAPER_WIDTH * fast_recip(lengths[axis] as f32);
                let room = fma(signed[axis].abs(), slope, 1.0 / TAPER_WIDTH);
                if room < 1.0 { room * room * fma(-2.0, room, 3.0) } else { 1.0 }
            });
            let whole = dot(terms, terms);
            terms = per_axis(|axis| terms[axis] * taper[axis]);
            lost = whole - dot(terms, terms);
            gain *= if self.one_sided { taper[0] * taper[1] * taper[2] } else { 1.0 };
        }
        // The opposite of a Nyquist frequency is itself.
        let opposite =
            per_axis(|axis| if 2 * bin[axis] == lengths[axis] { terms[axis] } else { -terms[axis] });
        let inverse = if rho_squared > 0.0 { fast_recip(rho_squared) } else { 0.0 };
        let here = self.angular_factor(terms[0] + terms[1] + terms[2], lost, inverse);
        let there = self.angular_factor(opposite[0] + opposite[1] + opposite[2], lost, inverse);
        let [of_here, of_there] = match self.part {
            Part::Whole => [1.0, 0.0],
            Part::Even => [0.5, 0.5],
            Part::Odd => [0.5, -0.5],
        };
        gain * fma(of_here, here, of_there * there)
    }

    /// A bin times the value from [`at`](Self::at).
    #[inline(always)]
    pub fn apply(&self, [real, imaginary]: Complex, value: f32) -> Complex {
        if self.part == Part::Odd {
            [value * imaginary, -value * real]
        } else {
            [value * real, value * imaginary]
        }
    }
}

/// The walk is over single bins. For [`FilterSpectrum`] both volumes are packed, and may be the same.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FilterParams {
    pub walk: Walk,
    pub depth: Divisor,
    pub source_address: u64,
    pub target: Pitched,
    pub response: Response,
}

/// Bins for each thread of [`FilterSpectrum`].
pub const BINS: usize = 4;

impl FilterParams {
    #[inline(always)]
    fn value(&self, index: u64) -> f32 {
        let run = self.walk.run(index);
        let z = if run.slice < self.depth.value { run.slice } else { self.depth.divide(run.slice).1 };
        self.response.at([z as i32, run.y as i32, run.x as i32])
    }
}

#[inline(always)]
unsafe fn filter_spectrum(thread: impl Thread, params: &FilterParams) {
    let (mut values, mut bins) = ([0.0; BINS], [0u64; BINS]);
    // SAFETY: indices are checked, and each belongs to one thread.
    unsafe {
        unrolled!(for item in 0..BINS {
            let index = item_index(thread, item, BINS);
            values[item] = params.value(index.min(params.walk.run_count - 1));
            // Most of a low pass is zero, which needs no reading.
            if index < params.walk.run_count && values[item] != 0.0 {
                bins[item] = thread.load_global(params.source_address + 8 * index);
            }
        });
        unrolled!(for item in 0..BINS {
            let index = item_index(thread, item, BINS);
            if index < params.walk.run_count {
                let product = params.response.apply(bytemuck::cast(bins[item]), values[item]);
                thread.store_global::<u64>(params.target.address + 8 * index, bytemuck::cast(product));
            }
        });
    }
}

#[inline(always)]
unsafe fn tabulate_filter(thread: impl Thread, params: &FilterParams) {
    let index = item_index(thread, 0, 1);
    if index < params.walk.run_count {
        // SAFETY: the target has the walk's shape.
        unsafe { thread.store_global(params.target.at(params.walk.run(index), 4), params.value(index)) }
    }
}

builtin_kernel! {
    pub FilterSpectrum(FilterParams) = filter_spectrum;
    pub TabulateFilter(FilterParams) = tabulate_filter;
}
