//! Fourier shell correlation.

use std::fmt;

use beadvox_gpu::volume::fourier::phases::RandomPhases;
use beadvox_gpu::volume::fourier::shells::Sums;
use beadvox_gpu::volume::voxelwise::arithmetic::Operation;

use super::{FscCurve, MaskedFsc, PowerSpectrum};
use crate::error::ensure;
use crate::portable::{InPlace, LookupTable, map};
use crate::volume::access::sealed::TOKEN;
use crate::volume::engine::arithmetic::{NO_SECOND, Second, compute, formula, weighted_sum};
use crate::volume::engine::fourier::{ShellSummer, Transformer};
use crate::volume::engine::remap::fill;
use crate::volume::engine::{Source, Storage};
use crate::volume::{Boxes, Complex32};
use crate::{Result, Stream};

/// The Fourier shell correlation of two volumes, or the ring correlation of two images, and their power spectra. It
/// keeps its plans and scratch space between calls.
///
/// A bin belongs to the shell that its radius rounds to. A shell is one Fourier voxel wide, by the axis on which
/// those are widest, and the last lies at the lowest Nyquist frequency.
///
/// ```
/// use beadvox::volume::{ShellCorrelator, Volume};
///
/// let half_map = Volume::from_vec([8; 3], (0..512).map(|index| (index * index % 17) as f32).collect())?;
/// let mut correlator = ShellCorrelator::new(half_map.device(), 1, half_map.shape())?;
/// let curve = &correlator.correlate(&half_map, &half_map)?[0];
/// assert_eq!((curve.frequency(4), curve.correlations()[4]), (0.5, 1.0));
/// assert_eq!(curve.resolution(0.143), None);
/// # Ok::<(), beadvox::Error>(())
/// ```
pub struct ShellCorrelator {
    transformer: Transformer,
    spectra: [Storage<Complex32>; 2],
    summer: ShellSummer,
}

impl ShellCorrelator {
    /// For `count` pairs of boxes of `shape` at a time.
    pub fn new(on: impl Into<Stream>, count: usize, shape: [usize; 3]) -> Result<Self> {
        let transformer = Transformer::new(on.into(), count, shape)?;
        ensure!(shape != [1; 3], InvalidInput, "a single voxel has no shells");
        let spectrum = || transformer.new_buffer(transformer.half_shape());
        Ok(Self { spectra: [spectrum()?, spectrum()?], transformer, summer: ShellSummer::default() })
    }

    /// A curve for each pair of boxes, which count as periodic.
    ///
    /// # Errors
    /// Different grids are refused, and so is a voxel that is NaN or infinite.
    pub fn correlate(&mut self, first: &impl Boxes<f32>, second: &impl Boxes<f32>) -> Result<Vec<FscCurve>> {
        let spacing = self.transform(&[first.source(TOKEN), second.source(TOKEN)])?;
        self.curves(spacing)
    }

    /// The curves of each pair of boxes within its mask, corrected for that by random phases, as in RELION. Each box's mean
    /// is taken out first, or it would be correlated in the shape of the mask.
    pub fn correlate_masked(
        &mut self,
        first: &impl Boxes<f32>,
        second: &impl Boxes<f32>,
        masks: &impl Boxes<f32>,
    ) -> Result<Vec<MaskedFsc>> {
        let (pair, shape) = ([first.source(TOKEN), second.source(TOKEN)], self.transformer.shape());
        pair.iter().try_for_each(|boxes| boxes.check_same_grid(&masks.source(TOKEN)))?;
        let masks = self.transformer.adopt(masks.source(TOKEN), shape)?;
        let spacing = self.transform(&pair)?;
        let unmasked = self.curves(spacing)?;
        self.mask_spectra(masks.source())?;
        let masked = self.curves(spacing)?;

        self.transform(&pair)?;
        let radii: Vec<_> =
            unmasked.iter().map(|curve| MaskedFsc::first_random_shell(curve) as f32).collect();
        let radii = LookupTable::new(self.transformer.stream(), &radii)?;
        let (extents, shortest) = extents(shape, spacing);
        for (spectrum, seed) in self.spectra.iter_mut().zip(1..) {
            let kernel = RandomPhases {
                shape: shape.map(|length| length as i32),
                bin_sizes: extents.map(|extent| (shortest / extent) as f32),
                first_radii: radii.table(),
                seed,
            };
            map(&kernel, InPlace, spectrum.target())?;
        }
        self.mask_spectra(masks)?;
        let curves = unmasked.into_iter().zip(masked).zip(self.curves(spacing)?);
        Ok(curves
            .map(|((unmasked, masked), randomized)| MaskedFsc::new(unmasked, masked, randomized))
            .collect())
    }

    /// The radial power spectrum of each box.
    pub fn power_spectra(&mut self, boxes: &impl Boxes<f32>) -> Result<Vec<PowerSpectrum>> {
        let spacing = self.transform(&[boxes.source(TOKEN)])?;
        // The power of these ones counts the bins.
        fill(self.spectra[1].target(), Complex32::new(1.0, 0.0))?;
        let (shell_width, means) = self.of_each_shell(spacing, |[_, power, bins]| power / bins)?;
        Ok(means.into_iter().map(|powers| PowerSpectrum { shell_width, powers }).collect())
    }

    /// Fills the spectra from one or two sources, and returns their spacing.
    fn transform(&mut self, sources: &[Source<f32>]) -> Result<[f64; 3]> {
        for (source, spectrum) in sources.iter().zip(&mut self.spectra) {
            sources[0].check_same_grid(source)?;
            let boxes = self.transformer.adopt(source.source(), self.transformer.shape())?;
            boxes.check_may_mix_slices("a spectrum in three dimensions")?;
            self.transformer.forward_real(Some(boxes), spectrum.target())?;
        }
        Ok(sources[0].placement.assumed_spacing())
    }

    /// Replaces each spectrum with that of its box, less the mean and times the mask.
    fn mask_spectra(&mut self, masks: Source<f32>) -> Result<()> {
        for spectrum in &mut self.spectra {
            fill(spectrum.target().start_of_each_layer(1), Complex32::new(0.0, 0.0))?;
            compute(
                spectrum.target().numbers(),
                None,
                NO_SECOND,
                weighted_sum(self.transformer.inverse_scale(), 0.0),
            )?;
            self.transformer.inverse_real(spectrum.target(), None)?;
            let boxes = self.transformer.real_rows(spectrum.target()).numbers();
            compute(boxes, None, Second::Volume(masks.source().numbers()), formula(Operation::Multiply))?;
            self.transformer.forward_real(None, spectrum.target())?;
        }
        Ok(())
    }

    fn curves(&mut self, spacing: [f64; 3]) -> Result<Vec<FscCurve>> {
        let (shell_width, curves) =
            self.of_each_shell(spacing, |[product, first, second]| product / (first * second).sqrt())?;
        Ok(curves
            .into_iter()
            .map(|correlations| FscCurve { shell_width, correlations, is_corrected: false })
            .collect())
    }

    /// The width of a shell, and for each box a `figure` from the sums of each of its shells.
    fn of_each_shell(&mut self, spacing: [f64; 3], figure: fn(Sums) -> f64) -> Result<(f64, Vec<Vec<f64>>)> {
        let shape = self.transformer.shape();
        let (extents, shortest) = extents(shape, spacing);
        // The margin keeps a shell that rounding puts just beyond the Nyquist frequency.
        let last_shells =
            (0..3).filter(|&axis| shape[axis] > 1).map(|axis| (0.5 * shortest / spacing[axis] + 1e-3) as u32);
        let shells = last_shells.min().unwrap_or(0) + 1;
        let sums = self.summer.sum(
            self.spectra.each_ref().map(Storage::source),
            shape[2],
            extents,
            shortest,
            shells,
        )?;
        ensure!(
            sums.as_flattened().iter().all(|sum| sum.is_finite()),
            InvalidInput,
            "a volume holds NaN or infinite voxels, or its sum exceeds an f32"
        );
        Ok((
            shortest.recip(),
            sums.chunks(shells as usize).map(|sums| sums.iter().copied().map(figure).collect()).collect(),
        ))
    }
}

/// The length of a box along each axis, and the shortest among the axes that have more than one voxel.
fn extents(shape: [usize; 3], spacing: [f64; 3]) -> ([f64; 3], f64) {
    let extents: [f64; 3] = std::array::from_fn(|axis| shape[axis] as f64 * spacing[axis]);
    (extents, (0..3).filter(|&axis| shape[axis] > 1).map(|axis| extents[axis]).fold(f64::INFINITY, f64::min))
}

impl fmt::Debug for ShellCorrelator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ShellCorrelator({})", self.transformer)
    }
}
