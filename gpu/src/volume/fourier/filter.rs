//! Fourier filters, computed bin by bin where they are applied.

use core::f32::consts::FRAC_PI_2;

use crate::math::{fast_recip, fma, sqrt};
use crate::portable::{Complex32, Index, Map, builtin_kernels, builtin_parameters};
use crate::volume::elementary::{SoftEdge, cos, exp2, log2};
use crate::volume::voxel::Complex;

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
    /// 2⁻ˢ times the `edge` at ρ. A `scale` of zero makes it flat, and a negative one makes it rise.
    Limited,
    /// One minus the `edge`.
    BeyondLimit,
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
    pub edge: SoftEdge,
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

/// What a bin's frequency adds to the response: along one axis, or along several that were joined.
#[derive(Clone, Copy)]
pub struct Terms {
    pub rho_squared: f32,
    /// The component along the direction, and that of the opposite bin.
    pub along: f32,
    pub opposite: f32,
    /// What the taper took from the square of that.
    pub lost: f32,
    pub gain: f32,
}

impl Terms {
    #[inline(always)]
    pub fn join(self, other: Self) -> Self {
        Self {
            rho_squared: self.rho_squared + other.rho_squared,
            along: self.along + other.along,
            opposite: self.opposite + other.opposite,
            lost: self.lost + other.lost,
            gain: self.gain * other.gain,
        }
    }
}

impl Response {
    /// Whether the response is zero at this squared frequency and at all higher ones.
    pub fn has_ended_at(&self, rho_squared: f32) -> bool {
        /// Sums of the same terms in another order differ by less.
        const ROUNDING: f32 = 1.0 - 1e-5;
        match self.radial {
            Radial::LowPass => ROUNDING * self.scale * rho_squared > 1.0,
            Radial::Limited => ROUNDING * sqrt(rho_squared) > self.edge.end,
            Radial::One | Radial::Gaussian | Radial::HighPass | Radial::LogNormal | Radial::BeyondLimit => {
                false
            }
        }
    }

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
            Radial::Limited => {
                // Beyond the edge the power may overflow.
                let edge = self.edge.at(sqrt(rho_squared));
                if edge > 0.0 { edge * exp2(-s) } else { 0.0 }
            }
            Radial::BeyondLimit => 1.0 - self.edge.at(sqrt(rho_squared)),
            Radial::LogNormal => {
                let octaves = log2(s);
                if s > 0.0 { exp2(-self.sharpness * octaves * octaves) } else { 0.0 }
            }
        }
    }

    /// `along` is the frequency's component along the direction, and `lost` what a taper took from its square.
    #[inline(always)]
    fn angular_factor(&self, along: f32, lost: f32, inverse_rho_squared: f32) -> f32 {
        let square = fma(along, along, lost) * inverse_rho_squared;
        let mut power = square;
        if self.order > 1 {
            power = 1.0;
            unrolled!(for bit in 0..4 {
                power = power * power * if self.order << bit & 8 != 0 { square } else { 1.0 };
            });
        }
        if self.one_sided & (along < 0.0) { 0.0 } else { power }
    }

    /// The terms of a bin, in FFT order, along one axis.
    #[inline(always)]
    pub fn terms(&self, axis: usize, bin: i32) -> Terms {
        let length = self.lengths[axis];
        let signed = (if 2 * bin >= length { bin - length } else { bin }) as f32;
        let room = fma(signed.abs(), -2.0 / TAPER_WIDTH * fast_recip(length as f32), 1.0 / TAPER_WIDTH);
        let taper = if self.tapered & (room < 1.0) { room * room * fma(-2.0, room, 3.0) } else { 1.0 };
        let frequency = signed * self.steps[axis];
        let whole = frequency * self.direction[axis];
        let along = whole * taper;
        Terms {
            rho_squared: frequency * frequency,
            along,
            // The opposite of a Nyquist frequency is itself.
            opposite: if 2 * bin == length { along } else { -along },
            lost: (whole - along) * (whole + along),
            gain: if self.one_sided { taper } else { 1.0 },
        }
    }

    /// The part's value, from the terms of all three axes. For the odd part it is the factor of -i.
    #[inline(always)]
    pub fn at(&self, Terms { rho_squared, along, opposite, lost, gain }: Terms) -> f32 {
        let gain = self.gain * gain * self.radial_factor(rho_squared);
        if self.order == 0 {
            return if self.part == Part::Odd { 0.0 } else { gain };
        }
        let inverse = if rho_squared > 0.0 { fast_recip(rho_squared) } else { 0.0 };
        let here = self.angular_factor(along, lost, inverse);
        let there =
            if self.part == Part::Whole { here } else { self.angular_factor(opposite, lost, inverse) };
        0.5 * gain * if self.part == Part::Odd { here - there } else { here + there }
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

builtin_parameters!(Response);

impl Response {
    /// Calls `work` with this response. On the CPU its kind is then a constant, which leaves loops without branches.
    #[inline(always)]
    pub fn specialized(self, mut work: impl FnMut(Self)) {
        macro_rules! with_constants {
            ($($radial:ident $order:literal),+) => {
                match (self.radial, self.order) {
                    _ if cfg!(target_arch = "nvptx64") => work(self),
                    $((Radial::$radial, $order) => work(Self { radial: Radial::$radial, order: $order, ..self }),)+
                    _ => work(self),
                }
            };
        }
        with_constants!(Gaussian 0, LowPass 0, HighPass 0, Limited 0, BeyondLimit 0, HighPass 1, LogNormal 1)
    }

    #[inline(always)]
    fn at_bin(&self, Index { z, y, x, .. }: Index) -> f32 {
        self.at(self.terms(0, z).join(self.terms(1, y)).join(self.terms(2, x)))
    }
}

builtin_kernels! {
    /// Multiplies half spectra by a response.
    pub struct ApplyGains {
        pub response: Response,
    }

    impl Map for ApplyGains {
        type Input = Complex32;
        type Output = Complex32;

        fn at(&self, index: Index, bin: Complex32) -> Complex32 {
            let [real, imaginary] = self.response.apply([bin.re, bin.im], self.response.at_bin(index));
            Complex32::new(real, imaginary)
        }

        fn specialized(&self, _: u32, mut work: impl FnMut(Self)) {
            self.response.specialized(#[inline(always)] |response| work(Self { response }))
        }
    }

    /// Writes a response out.
    pub struct Gains {
        pub response: Response,
    }

    impl Map for Gains {
        type Input = ();
        type Output = f32;

        fn at(&self, index: Index, (): ()) -> f32 {
            self.response.at_bin(index)
        }

        fn specialized(&self, _: u32, mut work: impl FnMut(Self)) {
            self.response.specialized(#[inline(always)] |response| work(Self { response }))
        }
    }
}
