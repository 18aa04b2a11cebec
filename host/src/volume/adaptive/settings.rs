//! The adaptive filter's parameters.

use beadvox_gpu::volume::voxelwise::tensor::Steering;

use super::{AdaptivePlan, Thresholds};
use crate::error::ensure;
use crate::volume::engine::fourier::{fast_complex_length, fast_length};
use crate::volume::{Access, Border, Filter, Padding, Sigmoid, Volume};
use crate::{Result, Stream};

/// How much of the input is mixed back into the filtered volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Blend {
    /// None, as in the textbook.
    None,
    /// More and more as the norm goes from the upper threshold to four times that, so that structure far above
    /// the noise stays sharp.
    StrongStructure,
    /// The same share as of the detail, as in CONRAD.
    Conrad,
}

/// A denoiser that smooths along edges, sheets and tubes but not across them.
///
/// Six quadrature filters measure a structure tensor at each voxel. The result is a low pass of the input, plus the
/// detail in the directions in which the tensor says that the volume varies, as far as its norm stands out from
/// the noise. The [default](Self::new) needs no tuning, in any unit of intensity or length.
///
/// ```
/// use beadvox::volume::{AdaptiveFilter, Volume};
///
/// let edge = (0..16 * 16 * 16).map(|index| if index % 16 < 8 { -1000.0 } else { 40.0 }).collect();
/// let denoised = AdaptiveFilter::new().apply(&Volume::from_vec([16; 3], edge)?)?;
/// assert_eq!(denoised.shape(), [16; 3]);
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AdaptiveFilter {
    pub(super) thresholds: Thresholds,
    levels: [f64; 2],
    exponent: f64,
    blend: Blend,
    /// These three follow the spacing unless they are set.
    cutoff: Option<f64>,
    centre_frequency: Option<f64>,
    tensor_sigma: Option<f64>,
    bandwidth_octaves: f64,
    order: u32,
    pub(super) off_diagonal_gain: f64,
    pub(super) tapered: bool,
    padding: Option<Padding>,
    pub(super) memory_budget_bytes: Option<u64>,
}

/// The filters for one spacing.
pub(super) struct Bank {
    pub quadratures: [Filter; 6],
    pub high_passes: [Filter; 6],
    pub smoothing: Filter,
    /// How far a voxel's influence reaches, in the unit of the spacing.
    pub reach: f64,
}

/// The least margin of the default padding.
const DEFAULT_MARGIN: usize = 4;

impl Default for AdaptiveFilter {
    fn default() -> Self {
        Self::new()
    }
}

impl AdaptiveFilter {
    /// The default. Each setter states its value.
    pub fn new() -> Self {
        Self {
            thresholds: Thresholds::TimesMedian { low: 1.0, high: 3.0 },
            levels: [0.0, 1.0],
            exponent: 2.0,
            blend: Blend::StrongStructure,
            cutoff: None,
            centre_frequency: None,
            tensor_sigma: None,
            bandwidth_octaves: 2.0,
            order: 1,
            off_diagonal_gain: 1.0,
            tapered: true,
            padding: None,
            memory_budget_bytes: None,
        }
    }

    /// CONRAD's filter with the defaults of its projection filter, which suit a spacing near 1: absolute
    /// thresholds 0.77 and 1, cutoff and centre frequency 1.5, σ 1, an off-diagonal gain of 2, its blend, no
    /// taper, and a mirrored margin of 2. No rows are cut, since CONRAD cannot crop its own default of 3.
    pub fn conrad() -> Self {
        Self::new()
            .with_thresholds(Thresholds::Absolute { low: 0.77, high: 1.0 })
            .with_cutoff(1.5)
            .with_centre_frequency(1.5)
            .with_tensor_sigma(1.0)
            .with_off_diagonal_gain(2.0)
            .with_blend(Blend::Conrad)
            .with_tapered(false)
            .with_padding(Padding::uniform(2, Border::Mirror))
    }

    /// The tensor norms between which detail fades in. Default: 1 and 3 times the median.
    #[must_use]
    pub fn with_thresholds(self, thresholds: Thresholds) -> Self {
        Self { thresholds, ..self }
    }

    /// The share of the detail that is kept below and above the thresholds. Default: 0 and 1.
    #[must_use]
    pub fn with_levels(self, at_low: f64, at_high: f64) -> Self {
        Self { levels: [at_low, at_high], ..self }
    }

    /// The [exponent](Sigmoid::with_exponent) of the step between the thresholds. Default: 2.
    #[must_use]
    pub fn with_exponent(self, exponent: f64) -> Self {
        Self { exponent, ..self }
    }

    /// Default: [`Blend::StrongStructure`].
    #[must_use]
    pub fn with_blend(self, blend: Blend) -> Self {
        Self { blend, ..self }
    }

    /// The cutoff of the [low pass](Filter::low_pass) that is always kept. Default: 1.7 over the finest spacing.
    #[must_use]
    pub fn with_cutoff(self, cutoff: f64) -> Self {
        Self { cutoff: Some(cutoff), ..self }
    }

    /// The centre of the [quadrature filters](Filter::quadrature). Default: 1.1 over the finest spacing.
    #[must_use]
    pub fn with_centre_frequency(self, centre: f64) -> Self {
        Self { centre_frequency: Some(centre), ..self }
    }

    /// The bandwidth of the quadrature filters. Default: 2.
    #[must_use]
    pub fn with_bandwidth_octaves(self, bandwidth_octaves: f64) -> Self {
        Self { bandwidth_octaves, ..self }
    }

    /// The [order](Filter::along) of the quadrature filters. Default: 1, the only one that treats all directions
    /// alike.
    #[must_use]
    pub fn with_order(self, order: u32) -> Self {
        Self { order, ..self }
    }

    /// The σ with which the tensor is smoothed, in the unit of the spacing. Default: the finest spacing.
    #[must_use]
    pub fn with_tensor_sigma(self, sigma: f64) -> Self {
        Self { tensor_sigma: Some(sigma), ..self }
    }

    /// Multiplies the tensor's off-diagonal entries. Default: 1, the only one that treats all directions alike.
    #[must_use]
    pub fn with_off_diagonal_gain(self, off_diagonal_gain: f64) -> Self {
        Self { off_diagonal_gain, ..self }
    }

    /// Whether the filters' dependence on direction fades out near the Nyquist frequencies. Without that they
    /// jump there, and ring far along the axes. Default: true.
    #[must_use]
    pub fn with_tapered(self, tapered: bool) -> Self {
        Self { tapered, ..self }
    }

    /// What is put around the volume, which the filter takes as periodic, and cropped afterwards. Default: a
    /// mirrored margin of at least 4 voxels, up to a size that transforms fast.
    #[must_use]
    pub fn with_padding(self, padding: Padding) -> Self {
        Self { padding: Some(padding), ..self }
    }

    /// The most that the filter may allocate. A volume that needs more is processed in overlapping tiles. On a GPU
    /// the limit is never above 90% of the free memory; on the CPU there is none by default.
    #[must_use]
    pub fn with_memory_budget_bytes(self, budget_bytes: u64) -> Self {
        Self { memory_budget_bytes: Some(budget_bytes), ..self }
    }

    /// Checks the settings and lays out the work for volumes of one shape and spacing. It allocates no volume.
    pub fn plan(&self, on: impl Into<Stream>, shape: [usize; 3], spacing: [f64; 3]) -> Result<AdaptivePlan> {
        AdaptivePlan::new(*self, on.into(), shape, spacing)
    }

    /// Filters one volume on its own device. A [plan](Self::plan) offers more, and can be reused.
    pub fn apply(&self, source: &Volume<f32, impl Access>) -> Result<Volume<f32>> {
        let mut target = Volume::zeros(source.stream(), source.shape())?;
        self.plan(source.stream(), source.shape(), source.spacing())?.run(source, &mut target, None)?;
        Ok(target)
    }

    pub(super) fn padding_for(&self, shape: [usize; 3]) -> Result<Padding> {
        let padded = std::array::from_fn(|axis| match (shape[axis], axis) {
            (1, _) => 1,
            (length, 2) => fast_length(length + 2 * DEFAULT_MARGIN),
            (length, _) => fast_complex_length(length + 2 * DEFAULT_MARGIN),
        });
        self.padding.map_or_else(|| Padding::centred(shape, padded, Border::Mirror), Ok)
    }

    pub(super) fn bank(&self, shape: [usize; 3], spacing: [f64; 3]) -> Bank {
        // The spacing along an axis of one voxel means nothing.
        let in_use = (0..3).filter(|&axis| shape[axis] > 1).map(|axis| spacing[axis]);
        let finest = in_use.reduce(f64::min).unwrap_or(spacing[2]);
        let (cutoff, centre) =
            (self.cutoff.unwrap_or(1.7 / finest), self.centre_frequency.unwrap_or(1.1 / finest));
        let (sigma, octaves) = (self.tensor_sigma.unwrap_or(finest), self.bandwidth_octaves);
        Bank {
            quadratures: Filter::directions()
                .map(|along| Filter::quadrature(along, self.order, centre, octaves)),
            high_passes: Filter::directions().map(|along| Filter::high_pass(cutoff).along(along, 1)),
            smoothing: Filter::gaussian(sigma),
            reach: (19.0 / cutoff).max(14.0 / centre * (2.0 / octaves).max(1.0)) + 3.0 * sigma,
        }
    }

    /// For thresholds in the unit of the norms that it will see.
    pub(super) fn steering(&self, [low, high]: [f64; 2]) -> Result<Steering> {
        let gain = self.off_diagonal_gain;
        ensure!(gain.abs() <= 1e3, InvalidSetting, "the off-diagonal gain must be within ±1000, not {gain}");
        let detail =
            Sigmoid::new(low, high).with_levels(self.levels[0], self.levels[1]).with_exponent(self.exponent);
        let blend = match self.blend {
            Blend::None => detail.with_levels(0.0, 0.0),
            Blend::StrongStructure => Sigmoid::new(high, high + 3.0 * high.abs().max(high - low)),
            Blend::Conrad => detail,
        };
        Ok(Steering { off_diagonal_gain: gain as f32, detail: detail.step()?, blend: blend.step()? })
    }
}
