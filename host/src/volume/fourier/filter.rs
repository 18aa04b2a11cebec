//! Filters in physical units.

use std::f64::consts::{LOG2_E, PI, TAU};

use beadvox_gpu::volume::elementary::SoftEdge;
use beadvox_gpu::volume::fourier::filter::{Gains, MAX_ORDER, Part, Radial, Response};
use beadvox_gpu::volume::voxelwise::tensor::DIRECTIONS;

use crate::Result;
use crate::error::ensure;
use crate::portable::map;
use crate::volume::{Volume, Writable};

/// A gain for each spatial frequency: a function of its length ρ, times one of its direction.
///
/// Frequencies are in radians per unit of spacing, so a wavelength λ has ρ = 2π/λ, and the Nyquist frequency of
/// an axis is π over its spacing. The constructors with `resolution` in their names take a wavelength instead.
/// [`Fft::filter`](super::Fft::filter) applies a filter without storing it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Filter {
    radial: Radial,
    /// σ, the cutoff, the centre frequency or the B factor.
    size: f64,
    /// Where a soft edge starts, and its width.
    limit: Option<[f64; 2]>,
    /// Whether that width still counts shells of the box that is to come.
    is_edge_in_shells: bool,
    bandwidth_octaves: f64,
    /// With its order.
    direction: Option<([f64; 3], u32)>,
    one_sided: bool,
}

impl Filter {
    fn radial(radial: Radial, size: f64) -> Self {
        Self {
            radial,
            size,
            limit: None,
            is_edge_in_shells: false,
            bandwidth_octaves: 1.0,
            direction: None,
            one_sided: false,
        }
    }

    /// exp(-σ²ρ²/2): a blur of `sigma` in units of the spacing.
    pub fn gaussian(sigma: f64) -> Self {
        Self::radial(Radial::Gaussian, sigma)
    }

    /// cos²(πρ / 2 `cutoff_radians`), and zero beyond the cutoff.
    pub fn low_pass(cutoff_radians: f64) -> Self {
        Self::radial(Radial::LowPass, cutoff_radians)
    }

    /// One minus the low pass.
    pub fn high_pass(cutoff_radians: f64) -> Self {
        Self::radial(Radial::HighPass, cutoff_radians)
    }

    /// Keeps all that is coarser than `resolution`, a wavelength in the unit of the spacing. From there it falls to zero over
    /// `edge_shells` Fourier voxels, of which 3 suit most maps.
    pub fn low_pass_at_resolution(resolution: f64, edge_shells: f64) -> Self {
        Self::b_factor_up_to_resolution(0.0, resolution, edge_shells)
    }

    /// One minus that.
    pub fn high_pass_at_resolution(resolution: f64, edge_shells: f64) -> Self {
        Self { radial: Radial::BeyondLimit, ..Self::low_pass_at_resolution(resolution, edge_shells) }
    }

    /// 1 up to `cutoff_radians`, and from there a raised cosine that reaches zero `edge_radians` further out.
    pub fn flat_low_pass(cutoff_radians: f64, edge_radians: f64) -> Self {
        Self::b_factor_up_to(0.0, cutoff_radians, edge_radians)
    }

    /// One minus the flat low pass.
    pub fn flat_high_pass(cutoff_radians: f64, edge_radians: f64) -> Self {
        Self { radial: Radial::BeyondLimit, ..Self::flat_low_pass(cutoff_radians, edge_radians) }
    }

    /// exp(-B k²/4), where k = ρ/2π is in cycles per unit. A negative B sharpens. As in RELION, that removes what lies beyond
    /// the Nyquist frequency, in the corners of the spectrum.
    pub fn b_factor(b_factor: f64) -> Self {
        Self::radial(Radial::Limited, b_factor)
    }

    /// The [B factor](Self::b_factor) times the [flat low pass](Self::flat_low_pass).
    pub fn b_factor_up_to(b_factor: f64, cutoff_radians: f64, edge_radians: f64) -> Self {
        Self { limit: Some([cutoff_radians, edge_radians]), ..Self::b_factor(b_factor) }
    }

    /// The [B factor](Self::b_factor) times the [low pass at a resolution](Self::low_pass_at_resolution).
    pub fn b_factor_up_to_resolution(b_factor: f64, resolution: f64, edge_shells: f64) -> Self {
        Self { is_edge_in_shells: true, ..Self::b_factor_up_to(b_factor, TAU / resolution, edge_shells) }
    }

    /// exp(-4 ln²(ρ/`centre`) / (`bandwidth_octaves`² ln 2)): the log-normal band of a quadrature filter.
    pub fn band_pass(centre: f64, bandwidth_octaves: f64) -> Self {
        Self { bandwidth_octaves, ..Self::radial(Radial::LogNormal, centre) }
    }

    /// The directional weight alone. See [`along`](Self::along).
    pub fn directional(direction: [f64; 3], order: u32) -> Self {
        Self::radial(Radial::One, 1.0).along(direction, order)
    }

    /// Knutsson's quadrature filter: a [band pass](Self::band_pass), [along](Self::along) a direction and
    /// [one-sided](Self::one_sided).
    pub fn quadrature(direction: [f64; 3], order: u32, centre: f64, bandwidth_octaves: f64) -> Self {
        Self::band_pass(centre, bandwidth_octaves).along(direction, order).one_sided()
    }

    /// Weights the filter by the squared cosine between the frequency and `direction`, to the power `order`,
    /// which is 1 to 15. The weight at frequency zero is zero.
    #[must_use]
    pub fn along(self, direction: [f64; 3], order: u32) -> Self {
        Self { direction: Some((direction, order)), ..self }
    }

    /// Makes a filter that has a direction zero for frequencies that point away from it.
    #[must_use]
    pub fn one_sided(self) -> Self {
        Self { one_sided: true, ..self }
    }

    /// The six unit vectors along which the adaptive filter measures and filters.
    pub fn directions() -> [[f64; 3]; 6] {
        DIRECTIONS.map(|direction| direction.map(f64::from))
    }

    /// Writes the gains for the target's own shape and spacing into it, with frequency zero first.
    pub fn tabulate(&self, target: &mut Volume<f32, impl Writable>) -> Result<()> {
        let (shape, spacing) = (target.shape(), target.placement().assumed_spacing());
        map(
            &Gains { response: self.fitted(shape, spacing)?.response(shape, spacing, Part::Whole, 1.0)? },
            (),
            target,
        )
    }

    /// The filter for a box, with its limit in radians. It then holds for that box with margins too.
    pub(super) fn fitted(&self, shape: [usize; 3], spacing: [f64; 3]) -> Result<Self> {
        let least = |length: &dyn Fn(usize) -> f64| {
            (0..3).filter(|&axis| shape[axis] > 1).map(length).reduce(f64::min).unwrap_or(length(2))
        };
        // The margin keeps the bins that rounding puts just beyond it.
        let nyquist = PI / least(&|axis| spacing[axis]) * (1.0 + 1e-5);
        let mut limit = self.limit;
        if let Some([cutoff, width]) = &mut limit {
            let (name, given) =
                if self.is_edge_in_shells { ("resolution", TAU / *cutoff) } else { ("cutoff", *cutoff) };
            ensure!(
                given > 0.0 && given.is_finite(),
                InvalidSetting,
                "the {name} must be positive and finite, not {given}"
            );
            ensure!(
                *width >= 0.0 && width.is_finite(),
                InvalidSetting,
                "the edge's width must be finite and not negative, not {width}"
            );
            ensure!(
                self.is_edge_in_shells || *cutoff <= 3f64.sqrt() * nyquist,
                InvalidSetting,
                "a cutoff of {cutoff} radians lies beyond the whole spectrum; for a wavelength, take a filter with `resolution` in its name"
            );
            *width *= if self.is_edge_in_shells {
                TAU / least(&|axis| shape[axis] as f64 * spacing[axis])
            } else {
                1.0
            };
        }
        if self.radial == Radial::Limited && self.size < 0.0 {
            let [cutoff, width] = limit.unwrap_or([nyquist, 0.0]);
            limit = Some([cutoff.min(nyquist), width.min(nyquist - cutoff).max(0.0)]);
        }
        Ok(Self { limit, is_edge_in_shells: false, ..*self })
    }

    /// About how far a step in a volume still shows after filtering, in the unit of the spacing.
    pub(super) fn reach(&self) -> f64 {
        /// Wavelengths, or σ.
        const PERIODS: f64 = 6.0;
        let of_limit = self.limit.map_or(0.0, |[cutoff, _]| TAU / cutoff);
        PERIODS
            * match self.radial {
                _ if self.direction.is_some() => f64::INFINITY,
                Radial::Gaussian => self.size,
                Radial::LogNormal => TAU / self.size * self.bandwidth_octaves.exp2(),
                Radial::Limited => of_limit.max(self.size.abs().sqrt() / PI),
                Radial::BeyondLimit => of_limit,
                Radial::One | Radial::LowPass | Radial::HighPass => TAU / self.size,
            }
    }

    fn check_gain(&self, shape: [usize; 3], spacing: [f64; 3]) -> Result<()> {
        /// A larger gain would overflow an `f32` with almost any volume.
        const MAX_GAIN: f64 = 1e30;
        let b_factor = self.size;
        ensure!(b_factor.is_finite(), InvalidSetting, "the B factor must be finite, not {b_factor}");
        let highest = |axis: usize| TAU * (shape[axis] / 2) as f64 / (shape[axis] as f64 * spacing[axis]);
        let end = self.limit.map_or(f64::INFINITY, |[cutoff, width]| cutoff + width);
        let reach = highest(0).hypot(highest(1)).hypot(highest(2)).min(end);
        let gain = (-b_factor * (reach / TAU).powi(2) / 4.0).exp();
        ensure!(
            gain <= MAX_GAIN,
            InvalidSetting,
            "a B factor of {b_factor} would multiply the finest detail by {gain:.0e}; limit the resolution"
        );
        Ok(())
    }

    /// A filter with a limit must have been [fitted](Self::fitted).
    pub(in crate::volume) fn response(
        &self,
        shape: [usize; 3],
        spacing: [f64; 3],
        part: Part,
        gain: f64,
    ) -> Result<Response> {
        let Self { radial, size, limit, bandwidth_octaves: octaves, direction, one_sided, .. } = *self;
        let name = match radial {
            Radial::Gaussian => "σ",
            Radial::LogNormal => "the centre frequency",
            _ => "the cutoff",
        };
        let positive = size > 0.0 || size == 0.0 && radial == Radial::Gaussian;
        let has_edge = matches!(radial, Radial::Limited | Radial::BeyondLimit);
        ensure!(
            has_edge || positive && size.is_finite(),
            InvalidSetting,
            "{name} must be positive and finite, not {size}"
        );
        ensure!(
            octaves > 0.0 && octaves.is_finite(),
            InvalidSetting,
            "the bandwidth must be positive and finite, not {octaves}"
        );
        ensure!(direction.is_some() || !one_sided, InvalidSetting, "a one-sided filter needs a direction");
        let (vector, order) = direction.unwrap_or(([1.0, 0.0, 0.0], 1));
        let length = vector[0].hypot(vector[1]).hypot(vector[2]);
        ensure!(length > 0.0 && length.is_finite(), InvalidSetting, "{vector:?} is not a direction");
        ensure!(
            (1..=MAX_ORDER).contains(&order),
            InvalidSetting,
            "the order must be 1 to {MAX_ORDER}, not {order}"
        );
        // Lengths are in the finest spacing, so that no unit is too large or too small for an `f32`.
        let unit = spacing.into_iter().fold(f64::INFINITY, f64::min);
        let scale = if radial == Radial::Gaussian {
            0.5 * LOG2_E * (size / unit).powi(2)
        } else if has_edge {
            self.check_gain(shape, spacing)?;
            LOG2_E * size / (4.0 * PI * unit).powi(2)
        } else {
            (size * unit).powi(-2)
        };
        let [edge_start, edge_width] = limit.unwrap_or([f64::INFINITY, 0.0]);
        Ok(Response {
            lengths: shape.map(|length| length as i32),
            steps: std::array::from_fn(|axis| (TAU * unit / (shape[axis] as f64 * spacing[axis])) as f32),
            radial,
            scale: scale.clamp(-1e30, 1e30) as f32,
            edge: SoftEdge {
                start: (edge_start * unit) as f32,
                end: ((edge_start + edge_width) * unit) as f32,
            },
            sharpness: octaves.powi(-2).min(1e30) as f32,
            direction: vector.map(|component| (component / length) as f32),
            order: direction.map_or(0, |_| order),
            one_sided,
            tapered: false,
            part,
            gain: gain as f32,
        })
    }
}
