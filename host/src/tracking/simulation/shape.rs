//! What a bead does to the light around it.

use rustfft::num_complex::Complex64;

use super::Optics;

/// A bead's pattern, which widens with its defocus z. Only a [`sphere`](Self::sphere) is seen through real optics.
/// The others are round, and their useful z run from about 1.5 to 7.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BeadShape {
    pub(super) model: Model,
    pub(super) contrast: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Model {
    Round(RoundShape),
    Sphere { radius_um: f64, optics: Optics },
}

/// A pattern that a formula gives for each radius.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct RoundShape {
    kind: Kind,
    size_px: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// The field that a Gaussian object takes from the light.
    Hologram(Complex64),
    Rings,
    Spot,
    Disc,
}

impl BeadShape {
    /// The hologram of an absorbing Gaussian object of this radius: a dark core in rings that get finer outward.
    /// z is in units of the wavenumber times the radius squared.
    pub fn dark(radius_px: f64) -> Self {
        Self::round(Kind::Hologram(Complex64::new(1.0, 1.5)), radius_px)
    }

    /// The hologram of a refracting object, with a bright core.
    pub fn bright(radius_px: f64) -> Self {
        Self::round(Kind::Hologram(Complex64::new(0.0, -1.0)), radius_px)
    }

    /// Evenly spaced, fading rings that move outward with z.
    pub fn rings(period_px: f64) -> Self {
        Self::round(Kind::Rings, period_px)
    }

    /// A Gaussian spot whose standard deviation at z = 0 is `sigma_px`, and whose peak then doubles the light.
    pub fn spot(sigma_px: f64) -> Self {
        Self::round(Kind::Spot, sigma_px)
    }

    /// An evenly bright disc with a soft rim, as a fluorescent bead makes far from the focus. At z = 0 it has this radius,
    /// and doubles the light.
    pub fn disc(radius_px: f64) -> Self {
        Self::round(Kind::Disc, radius_px)
    }

    /// A magnetic bead in water, imaged in bright field through `optics` by scalar diffraction. z is in µm, and 0 in
    /// focus. Common beads have radii of 0.5 and 1.4 µm.
    pub fn sphere(radius_um: f64, optics: Optics) -> Self {
        Self { model: Model::Sphere { radius_um, optics }, contrast: 1.0 }
    }

    fn round(kind: Kind, size_px: f64) -> Self {
        Self { model: Model::Round(RoundShape { kind, size_px }), contrast: 1.0 }
    }

    /// Multiplies the pattern's departure from the background. A negative factor inverts it.
    #[must_use]
    pub fn with_contrast(self, contrast: f64) -> Self {
        Self { contrast, ..self }
    }
}

impl RoundShape {
    fn envelope_px(&self, z: f64) -> f64 {
        self.size_px.abs()
            * match self.kind {
                Kind::Hologram(_) => z.hypot(1.0),
                Kind::Rings => 0.8 + 0.1 * z.abs(),
                Kind::Spot | Kind::Disc => (0.3 * z).hypot(1.0),
            }
    }

    /// Beyond this distance the pattern is below a ten-thousandth of its peak.
    pub(super) fn reach_px(&self, z: f64) -> f64 {
        4.5 * self.envelope_px(z)
    }

    /// What the bead adds to the light at `radius_px` from the centre, as a share of the background.
    pub(super) fn departure(&self, radius_px: f64, z: f64) -> f64 {
        let bell = (-0.5 * (radius_px / self.envelope_px(z)).powi(2)).exp();
        match self.kind {
            Kind::Hologram(strength) => {
                let spread = Complex64::new(1.0, z);
                (1.0 - strength / spread * (-0.5 * (radius_px / self.size_px).powi(2) / spread).exp())
                    .norm_sqr()
                    - 1.0
            }
            Kind::Rings => {
                0.6 * bell * (std::f64::consts::TAU * radius_px.hypot(1.0) / self.size_px - 0.7 * z).cos()
            }
            Kind::Spot => bell * (self.size_px / self.envelope_px(z)).powi(2),
            Kind::Disc => {
                let rim = 1.0 + (1.5 * (radius_px - self.envelope_px(z))).exp();
                (self.size_px / self.envelope_px(z)).powi(2) / rim
            }
        }
    }
}
