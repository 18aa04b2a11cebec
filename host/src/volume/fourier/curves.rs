//! What is measured over the shells of a spectrum.

use crate::Result;
use crate::error::ensure;

/// What a [`ShellCorrelator`](super::ShellCorrelator) finds.
#[derive(Clone, Debug, PartialEq)]
pub struct FscCurve {
    pub(super) shell_width: f64,
    pub(super) correlations: Vec<f64>,
    pub(super) is_corrected: bool,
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
    ///
    /// A [corrected](MaskedFsc::corrected) curve gives the last shell above the threshold instead, as RELION does. That is up to
    /// one shell coarser.
    pub fn resolution(&self, threshold: f64) -> Option<f64> {
        let at = |shell: usize| match self.correlations[shell] {
            _ if shell == 0 => 1.0,
            correlation if correlation.is_nan() => 0.0,
            correlation => correlation,
        };
        let below = (1..self.correlations.len()).find(|&shell| at(shell) < threshold)?;
        if self.is_corrected && below > 1 {
            return Some(self.frequency(below - 1).recip());
        }
        let share = ((at(below - 1) - threshold) / (at(below - 1) - at(below))).max(0.0);
        Some((self.frequency(below - 1) + share * self.shell_width).recip())
    }

    /// If the curve comes back above `threshold` for three shells or more, the wavelength of the last of those.
    pub fn resolution_after_dip(&self, threshold: f64) -> Option<f64> {
        let is_above = |shell: usize| self.correlations[shell] >= threshold;
        let below = (1..self.correlations.len()).find(|&shell| !is_above(shell))?;
        let last = (below + 3..self.correlations.len()).rfind(|&shell| (shell - 2..=shell).all(is_above))?;
        Some(self.frequency(last).recip())
    }
}

/// The curves of two masked volumes. A mask correlates them by itself, so quote the corrected one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MaskedFsc {
    /// The masked curve, less what the mask adds.
    pub corrected: FscCurve,
    /// That of the volumes times the mask.
    pub masked: FscCurve,
    /// That of the volumes as they are.
    pub unmasked: FscCurve,
    /// The masked curve with random phases from the first shell on whose unmasked correlation is below 0.8. What it has
    /// there is the mask's doing.
    pub randomized: FscCurve,
}

impl MaskedFsc {
    /// The first shell whose phases are made random.
    pub(super) fn first_random_shell(unmasked: &FscCurve) -> usize {
        let shells = unmasked.correlations.len();
        (1..shells).find(|&shell| unmasked.correlations[shell] < 0.8).unwrap_or(shells)
    }

    /// By the formula of Chen et al., Ultramicroscopy 135 (2013). The mask smears the true phases two shells outwards.
    pub(super) fn new(unmasked: FscCurve, masked: FscCurve, randomized: FscCurve) -> Self {
        let mut corrected = FscCurve { is_corrected: true, ..masked.clone() };
        let shells = corrected.correlations.iter_mut().zip(&randomized.correlations);
        for (correlation, of_mask) in shells.skip(Self::first_random_shell(&unmasked) + 2) {
            *correlation = (*correlation - of_mask) / (1.0 - of_mask);
        }
        Self { corrected, masked, unmasked, randomized }
    }
}

/// The mean power in each shell of a volume's spectrum.
#[derive(Clone, Debug, PartialEq)]
pub struct PowerSpectrum {
    pub(super) shell_width: f64,
    pub(super) powers: Vec<f64>,
}

impl PowerSpectrum {
    /// From frequency zero on, the mean of |F|² for the unscaled transform F.
    pub fn powers(&self) -> &[f64] {
        &self.powers
    }

    /// The frequency of a shell, in cycles per unit of the spacing.
    pub fn frequency(&self, shell: usize) -> f64 {
        shell as f64 * self.shell_width
    }

    /// The B factor that makes the spectrum flat between two resolutions, after Rosenthal and Henderson (2003). It is
    /// negative for a blurred map. For a protein, start at 10 Å and end at the map's resolution.
    ///
    /// With the `fsc` of the half maps whose average this is, noise is left out of the powers, as RELION does.
    ///
    /// # Errors
    /// If fewer than three shells with some signal lie between the two, or the curve has other shells.
    pub fn b_factor(
        &self,
        coarsest_resolution: f64,
        finest_resolution: f64,
        fsc: Option<&FscCurve>,
    ) -> Result<f64> {
        ensure!(
            fsc.is_none_or(|curve| curve.correlations.len() == self.powers.len()),
            Mismatch,
            "the FSC has other shells than the spectrum"
        );
        let signal_share = |shell: usize| {
            fsc.map_or(1.0, |curve| {
                2.0 * curve.correlations[shell].max(0.0) / (1.0 + curve.correlations[shell])
            })
        };
        let is_fitted = |&shell: &usize| {
            (finest_resolution..=coarsest_resolution).contains(&self.frequency(shell).recip())
        };
        let point = |shell: usize| {
            (self.frequency(shell).powi(2), 0.5 * (self.powers[shell] * signal_share(shell)).ln())
        };
        let points: Vec<_> =
            (1..self.powers.len()).filter(is_fitted).map(point).filter(|point| point.1.is_finite()).collect();
        ensure!(
            points.len() >= 3,
            InvalidInput,
            "a B factor needs three shells between the resolutions {} and {}, but there are {}",
            coarsest_resolution as f32,
            finest_resolution as f32,
            points.len()
        );
        let middle = points.iter().map(|point| point.0).sum::<f64>() / points.len() as f64;
        let covariance: f64 = points
            .iter()
            .map(|(squared_frequency, log_amplitude)| (squared_frequency - middle) * log_amplitude)
            .sum();
        Ok(4.0 * covariance / points.iter().map(|point| (point.0 - middle).powi(2)).sum::<f64>())
    }
}
