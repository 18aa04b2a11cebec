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
/// an axis is π over its spacing. [`Fft::filter`](super::Fft::filter) applies a filter without storing it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Filter {
    radial: Radial,
    /// σ, the cutoff, the centre frequency or the B factor.
    size: f64,
    /// Where a soft edge starts, and its width.
    limit: Option<[f64; 2]>,
    bandwidth_octaves: f64,
    /// With its order.
    direction: Option<([f64; 3], u32)>,
    one_sided: bool,
}

impl Filter {
    fn radial(radial: Radial, size: f64) -> Self {
        Self { radial, size, limit: None, bandwidth_octaves: 1.0, direction: None, one_sided: false }
    }

    /// exp(-σ²ρ²/2): a blur of `sigma` in units of the spacing.
    pub fn gaussian(sigma: f64) -> Self {
        Self::radial(Radial::Gaussian, sigma)
    }

    /// cos²(πρ / 2 `cutoff`), and zero beyond the cutoff.
    pub fn low_pass(cutoff: f64) -> Self {
        Self::radial(Radial::LowPass, cutoff)
    }

    /// One minus the low pass.
    pub fn high_pass(cutoff: f64) -> Self {
        Self::radial(Radial::HighPass, cutoff)
    }

    /// 1 up to `cutoff`, and from there a raised cosine that reaches zero `edge_width` further out. This is the
    /// low pass of cryo-EM, where a resolution d is the cutoff 2π/d.
    pub fn flat_low_pass(cutoff: f64, edge_width: f64) -> Self {
        Self::b_factor_up_to(0.0, cutoff, edge_width)
    }

    /// One minus the flat low pass.
    pub fn flat_high_pass(cutoff: f64, edge_width: f64) -> Self {
        Self { radial: Radial::BeyondLimit, ..Self::flat_low_pass(cutoff, edge_width) }
    }

    /// exp(-B k²/4), where k = ρ/2π is in cycles per unit. A negative B sharpens.
    pub fn b_factor(b_factor: f64) -> Self {
        Self::radial(Radial::Limited, b_factor)
    }

    /// The [B factor](Self::b_factor) times the [flat low pass](Self::flat_low_pass).
    pub fn b_factor_up_to(b_factor: f64, cutoff: f64, edge_width: f64) -> Self {
        Self { limit: Some([cutoff, edge_width]), ..Self::b_factor(b_factor) }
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
        map(
            &Gains { response: self.response(target.shape(), target.spacing(), Part::Whole, 1.0)? },
            (),
            target,
        )
    }

    fn check_edge_and_gain(&self, shape: [usize; 3], spacing: [f64; 3]) -> Result<()> {
        /// A larger gain would overflow an `f32` with almost any volume.
        const MAX_GAIN: f64 = 1e30;
        let b_factor = self.size;
        ensure!(b_factor.is_finite(), InvalidSetting, "the B factor must be finite, not {b_factor}");
        let highest = |axis: usize| TAU * (shape[axis] / 2) as f64 / (shape[axis] as f64 * spacing[axis]);
        let mut reach = highest(0).hypot(highest(1)).hypot(highest(2));
        if let Some([cutoff, width]) = self.limit {
            ensure!(
                cutoff > 0.0 && cutoff.is_finite(),
                InvalidSetting,
                "the cutoff must be positive and finite, not {cutoff}"
            );
            ensure!(
                width >= 0.0 && width.is_finite(),
                InvalidSetting,
                "the edge's width must be finite and not negative, not {width}"
            );
            reach = reach.min(cutoff + width);
        }
        let gain = (-b_factor * (reach / TAU).powi(2) / 4.0).exp();
        ensure!(
            gain <= MAX_GAIN,
            InvalidSetting,
            "a B factor of {b_factor} would multiply the finest detail by {gain:.0e}; limit the resolution"
        );
        Ok(())
    }

    pub(in crate::volume) fn response(
        &self,
        shape: [usize; 3],
        spacing: [f64; 3],
        part: Part,
        gain: f64,
    ) -> Result<Response> {
        let Self { radial, size, limit, bandwidth_octaves: octaves, direction, one_sided } = *self;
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
            self.check_edge_and_gain(shape, spacing)?;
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
