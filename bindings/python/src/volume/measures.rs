//! The operations that give numbers.

use beadvox::Effort;
use beadvox::for_bindings::stop_if_asked;
use beadvox::volume::{Aligner, Correlator, FscCurve, PeakSearch, Real, ShellCorrelator, Stack, VolumeView};
use pyo3::prelude::*;

use super::job::{VolumeJob, Workplace};
use crate::array::{Array, Element};
use crate::failure::Outcome;

/// The minimum, the maximum and its position, the mean, the deviation, the edge mean and the count.
type Statistics = (f64, f64, [usize; 3], f64, f64, f64, u64);
/// The width of a shell; the correlations, and with a mask then the masked and the unmasked ones; and the resolution.
type Curves = (f64, Vec<Vec<f64>>, Option<f64>);
/// The matrix, the Euler angles, the shift, the correlation, and whether it is mirrored.
type Alignment = ([[f64; 3]; 3], [f64; 3], [f64; 3], f64, bool);

/// Evaluates an expression with the job's source as a volume of its own type.
macro_rules! measure_as_stored {
    ($job:ident, $py:ident, |$workplace:pat_param, $source:ident| $work:expr) => {
        measure_as_stored!($job, $py, |$workplace, $source| $work, u8 i8 u16 i16 u32 i32 f32)
    };
    ($job:ident, $py:ident, |$workplace:pat_param, $source:ident| $work:expr, $($type:ty)+) => {{
        let workload = $job.workload(Effort::OnePass, 1);
        match $job.source.element.as_str() {
            $(<$type>::NAME => $job.measure($py, workload, |$workplace, $source: &VolumeView<$type>| $work),)+
            _ => $job.measure($py, workload, |$workplace, $source: &VolumeView<f64>| $work),
        }
    }};
}

fn statistics<T: Real>(
    workplace: &Workplace,
    source: &VolumeView<T>,
    mask: Option<&Array>,
) -> Outcome<Statistics> {
    let found = match mask {
        Some(mask) => workplace.reading::<f32, _>(mask, |mask| Ok(source.statistics_within(mask)?))?,
        None => source.statistics()?,
    };
    Ok((
        found.min,
        found.max,
        found.max_position,
        found.mean,
        found.deviation,
        source.edge_mean()?,
        found.count,
    ))
}

/// Of the two, and if there is a mask, first the corrected curve, then the masked and the unmasked.
fn correlate(
    workplace: &Workplace,
    first: &VolumeView<f32>,
    second: &VolumeView<f32>,
    mask: Option<&Array>,
) -> Outcome<Vec<FscCurve>> {
    let mut correlator = ShellCorrelator::new(&workplace.device, 1, first.shape())?;
    let Some(mask) = mask else { return Ok(correlator.correlate(first, second)?) };
    let found =
        workplace.reading(mask, |mask| Ok(correlator.correlate_masked(first, second, mask)?))?.remove(0);
    Ok(vec![found.corrected, found.masked, found.unmasked])
}

/// A job for numbers. It is a class of its own, since a class has only one block of methods.
#[pyclass(frozen)]
pub struct Measuring(Py<VolumeJob>);

#[pymethods]
impl Measuring {
    #[new]
    fn new(job: Py<VolumeJob>) -> Self {
        Self(job)
    }

    fn statistics(&self, py: Python, mask: Option<&Array>) -> Outcome<Statistics> {
        let job = self.0.get();
        measure_as_stored!(job, py, |workplace, source| statistics(workplace, source, mask))
    }

    fn histogram(&self, py: Python, bins: usize, range: Option<[f64; 2]>) -> Outcome<(Vec<u64>, [f64; 2])> {
        let job = self.0.get();
        measure_as_stored!(job, py, |_, source| {
            let range = range.map_or_else(|| source.histogram_range(), Ok)?;
            Ok((source.histogram(bins, range)?, range))
        })
    }

    fn percentiles(&self, py: Python, percents: Vec<f64>) -> Outcome<Vec<f64>> {
        let job = self.0.get();
        measure_as_stored!(job, py, |_, source| Ok(source.percentiles(&percents)?))
    }

    fn centre_of_mass(&self, py: Python, background: Option<f64>) -> Outcome<[f64; 3]> {
        let job = self.0.get();
        measure_as_stored!(job, py, |_, source| Ok(
            source.centre_of_mass(background.map_or_else(|| source.background(), Ok)?)?
        ))
    }

    fn holds_labels(&self, py: Python) -> Outcome<bool> {
        let job = self.0.get();
        measure_as_stored!(job, py, |_, source| Ok(source.holds_labels()?))
    }

    fn fsc(&self, py: Python, other: &Array, mask: Option<&Array>, threshold: f64) -> Outcome<Curves> {
        let job = self.0.get();
        job.measure(py, job.workload(Effort::Fourier, 1), |workplace, first| {
            let curves = workplace.reading(other, |second| correlate(workplace, first, second, mask))?;
            let correlations = curves.iter().map(|curve| curve.correlations().to_vec()).collect();
            Ok((curves[0].frequency(1), correlations, curves[0].resolution(threshold)))
        })
    }

    /// The width of a shell, and the powers.
    fn power_spectrum(&self, py: Python) -> Outcome<(f64, Vec<f64>)> {
        let job = self.0.get();
        job.measure(py, job.workload(Effort::Fourier, 1), |workplace, source| {
            let spectrum =
                ShellCorrelator::new(&workplace.device, 1, source.shape())?.power_spectra(source)?.remove(0);
            Ok((spectrum.frequency(1), spectrum.powers().to_vec()))
        })
    }

    fn b_factor(
        &self,
        py: Python,
        coarsest: f64,
        finest: f64,
        other_half: Option<&Array>,
        mask: Option<&Array>,
    ) -> Outcome<f64> {
        let job = self.0.get();
        job.measure(py, job.workload(Effort::Fourier, 1), |workplace, source: &VolumeView<f32>| {
            let mut sum = source.try_clone()?;
            let with_half = |half| {
                workplace.reading(half, |second| {
                    sum.add(second)?;
                    Ok(correlate(workplace, source, second, mask)?.remove(0))
                })
            };
            let curve = other_half.map(with_half).transpose()?;
            let spectra = ShellCorrelator::new(&workplace.device, 1, source.shape())?.power_spectra(&sum)?;
            Ok(spectra[0].b_factor(coarsest, finest, curve.as_ref())?)
        })
    }

    /// The source is the reference, and `boxes` holds `count` of its shape.
    fn find_shifts(
        &self,
        py: Python,
        boxes: &Array,
        count: usize,
        reach: Option<[usize; 3]>,
    ) -> Outcome<Vec<[f64; 3]>> {
        let search = reach.into_iter().fold(PeakSearch::new(), PeakSearch::with_reach);
        let job = self.0.get();
        job.measure(py, job.workload(Effort::Fourier, count), |workplace, reference| {
            let mut correlator = Correlator::new(reference, count)?;
            let along_z = workplace.reading(boxes, |boxes| Ok(boxes.to_device(&workplace.device)?))?;
            let peaks = correlator.find_shifts(&Stack::from_volume(along_z, count)?, &search)?;
            Ok(peaks
                .iter()
                .map(|peak| if peak.value.is_nan() { [f64::NAN; 3] } else { peak.offset })
                .collect())
        })
    }

    fn align(
        &self,
        py: Python,
        fixed: &Array,
        fixed_spacing: [f64; 3],
        step_degrees: f64,
        candidates: usize,
        keeps_hand: bool,
    ) -> Outcome<Alignment> {
        let (job, aligner) =
            (self.0.get(), Aligner::new().with_step_degrees(step_degrees).with_candidates(candidates));
        let aligner = if keeps_hand { aligner.with_one_hand() } else { aligner };
        job.measure(py, job.workload(Effort::ManyRotations, 1), |workplace, moving| {
            let of_fixed = Workplace { device: workplace.device.clone(), spacing: fixed_spacing };
            let found = of_fixed.reading(fixed, |fixed| {
                Ok(aligner.align_with_progress(moving, fixed, |_| stop_if_asked())?)
            })?;
            Ok((
                found.transform().matrix(),
                found.euler_degrees(),
                found.shift_voxels(),
                found.correlation(),
                found.is_mirrored(),
            ))
        })
    }
}
