//! Fourier shell correlation.

use std::fmt;

use beadvox_gpu::volume::fourier::shells::Sums;

use crate::error::ensure;
use crate::volume::access::sealed::TOKEN;
use crate::volume::engine::fourier::{ShellSummer, Transformer};
use crate::volume::engine::{Source, Storage};
use crate::volume::{Boxes, Complex32};
use crate::{Result, Stream};

/// The Fourier shell correlation of two volumes, or the ring correlation of two images. It keeps its plans and
/// scratch space between calls.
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

/// What a [`ShellCorrelator`] finds.
#[derive(Clone, Debug, PartialEq)]
pub struct FscCurve {
    shell_width: f64,
    correlations: Vec<f64>,
}

impl FscCurve {
    /// One for each shell, from frequency zero on. It is NaN where either volume has no power.
    pub fn correlations(&self) -> &[f64] {
        &self.correlations
    }

    /// The frequency of a shell, in cycles per unit of the spacing.
    pub fn frequency(&self, shell: usize) -> f64 {
        shell as f64 * self.shell_width
    }

    /// The wavelength at which the curve first falls below `threshold`, interpolated between shells, or `None` if
    /// it never does. Frequency zero counts as correlated, since it holds only the means. NaN counts as 0.
    pub fn resolution(&self, threshold: f64) -> Option<f64> {
        let at = |shell: usize| match self.correlations[shell] {
            _ if shell == 0 => 1.0,
            correlation if correlation.is_nan() => 0.0,
            correlation => correlation,
        };
        let below = (1..self.correlations.len()).find(|&shell| at(shell) < threshold)?;
        let share = ((at(below - 1) - threshold) / (at(below - 1) - at(below))).max(0.0);
        Some((self.frequency(below - 1) + share * self.shell_width).recip())
    }
}

impl ShellCorrelator {
    /// For `count` pairs of boxes of `shape` at a time.
    pub fn new(on: impl Into<Stream>, count: usize, shape: [usize; 3]) -> Result<Self> {
        let transformer = Transformer::new(on.into(), count, shape)?;
        ensure!(shape != [1; 3], InvalidInput, "a single voxel has no shells");
        let spectrum = || transformer.new_buffer(transformer.half_shape());
        Ok(Self { spectra: [spectrum()?, spectrum()?], transformer, summer: ShellSummer::default() })
    }

    /// A curve for each pair of boxes. The boxes count as periodic, so mask them first.
    ///
    /// # Errors
    /// Different shapes or spacings are refused, and so is a voxel that is NaN or infinite.
    pub fn correlate(&mut self, first: &impl Boxes<f32>, second: &impl Boxes<f32>) -> Result<Vec<FscCurve>> {
        self.correlate_boxes([first.source(TOKEN), second.source(TOKEN)])
    }

    fn correlate_boxes(&mut self, boxes: [Source<f32>; 2]) -> Result<Vec<FscCurve>> {
        boxes[0].check_same_grid(&boxes[1])?;
        let (shape, spacing) = (self.transformer.shape(), boxes[0].placement.spacing);
        for (real, spectrum) in boxes.into_iter().zip(&mut self.spectra) {
            self.transformer.forward_real(Some(real), spectrum.target())?;
        }
        let extents: [f64; 3] = std::array::from_fn(|axis| shape[axis] as f64 * spacing[axis]);
        let axes = || (0..3).filter(|&axis| shape[axis] > 1);
        let shortest = axes().map(|axis| extents[axis]).fold(f64::INFINITY, f64::min);
        // The margin keeps a shell that rounding puts just beyond the Nyquist frequency.
        let last_shell = axes().map(|axis| (0.5 * shortest / spacing[axis] + 1e-3) as u32).min().unwrap_or(0);
        let sums = self.summer.sum(
            self.spectra.each_ref().map(Storage::source),
            shape[2],
            extents,
            shortest,
            last_shell + 1,
        )?;
        ensure!(
            sums.as_flattened().iter().all(|sum| sum.is_finite()),
            InvalidInput,
            "a volume holds NaN or infinite voxels, or its sum exceeds an f32"
        );
        let curve = |sums: &[Sums]| FscCurve {
            shell_width: shortest.recip(),
            correlations: sums
                .iter()
                .map(|[product, first, second]| product / (first * second).sqrt())
                .collect(),
        };
        Ok(sums.chunks(last_shell as usize + 1).map(curve).collect())
    }
}

impl fmt::Debug for ShellCorrelator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ShellCorrelator({})", self.transformer)
    }
}
