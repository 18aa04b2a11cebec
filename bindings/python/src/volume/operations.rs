//! What can be done with a volume.

use beadvox::volume::{
    Aligner, Binning, Correlator, Fft, FourierResizer, GaussianBlur, Mask, MedianFilter, Padding, PeakSearch,
    Real, ShellCorrelator, Stack, Texture, VolumeView,
};
use pyo3::prelude::*;

use super::job::VolumeJob;
use super::recipes::{self, Denoiser, Filter, Transform, WordOr};
use crate::array::{Array, Element};
use crate::device::Device;
use crate::failure::Outcome;
use crate::interrupt::Caller;

/// The minimum, the maximum and its position, the mean, the deviation and the edge mean.
type Statistics = (f64, f64, [usize; 3], f64, f64, f64);
/// The frequency and the correlation of each shell, and the resolution.
type Curve = (Vec<f64>, Vec<f64>, Option<f64>);
/// The matrix, the Euler angles, the shift and the correlation.
type Alignment = ([[f64; 3]; 3], [f64; 3], [f64; 3], f64);

fn statistics<T: Real>(_: &VolumeJob, source: &VolumeView<T>, _: &Caller) -> Outcome<Statistics> {
    let found = source.statistics()?;
    Ok((found.min, found.max, found.max_position, found.mean, found.deviation, source.edge_mean()?))
}

#[pymethods]
impl VolumeJob {
    #[new]
    fn new(device: &Device, source: &Array, spacing: [f64; 3]) -> Self {
        Self { device: device.0.clone(), source: source.clone(), spacing }
    }

    fn statistics(&self, py: Python) -> Outcome<Statistics> {
        match self.source.element.as_str() {
            u8::NAME => self.measure(py, statistics::<u8>),
            i8::NAME => self.measure(py, statistics::<i8>),
            u16::NAME => self.measure(py, statistics::<u16>),
            i16::NAME => self.measure(py, statistics::<i16>),
            f32::NAME => self.measure(py, statistics::<f32>),
            _ => self.measure(py, statistics::<f64>),
        }
    }

    fn normalize(&self, py: Python, target: &Array) -> Outcome {
        self.fill(py, target, |source, target, _| {
            target.copy_from(source).and_then(|()| target.normalize_by_edge_mean())
        })
    }

    fn pad(&self, py: Python, target: &Array, border: WordOr<f64>) -> Outcome {
        let border = recipes::border(border)?;
        self.fill(py, target, move |source, target, _| {
            Padding::centred(source.shape(), target.shape(), border)?.apply(source, target)
        })
    }

    fn transform(
        &self,
        py: Python,
        target: &Array,
        by: Transform,
        interpolation: &str,
        border: WordOr<f64>,
    ) -> Outcome {
        let (interpolation, border) = (recipes::interpolation(interpolation)?, recipes::border(border)?);
        self.fill(py, target, move |source, target, _| {
            Texture::new(source, interpolation, border)?.resample(&by.0, target)
        })
    }

    /// Each slice of the target gets one projection.
    fn project(
        &self,
        py: Python,
        target: &Array,
        views: Vec<Transform>,
        interpolation: &str,
        border: WordOr<f64>,
    ) -> Outcome {
        let (interpolation, border) = (recipes::interpolation(interpolation)?, recipes::border(border)?);
        self.fill(py, target, move |source, target, caller| {
            let texture = Texture::new(source, interpolation, border)?;
            views.iter().enumerate().try_for_each(|(index, view)| {
                caller.stop_if_gone();
                texture.project(&view.0, &mut target.view_slice_mut(index)?)
            })
        })
    }

    fn gaussian(&self, py: Python, target: &Array, sigma_voxels: [f64; 3]) -> Outcome {
        self.fill(py, target, move |source, target, _| {
            GaussianBlur::new(source.device(), sigma_voxels)?.apply(source, target)
        })
    }

    fn median(&self, py: Python, target: &Array, radius: [usize; 3]) -> Outcome {
        self.fill(py, target, move |source, target, _| {
            MedianFilter::new(source.device(), radius)?.apply(source, target)
        })
    }

    fn filter(&self, py: Python, target: &Array, filter: &Filter, is_stack: bool) -> Outcome {
        let filter = filter.0;
        self.fill(py, target, move |source, target, _| {
            let [depth, height, width] = source.shape();
            let count = if is_stack { depth } else { 1 };
            Fft::batched(source.device(), count, [depth / count, height, width])?
                .filter(source, &filter, target)
        })
    }

    fn denoise(&self, py: Python, target: &Array, denoiser: &Denoiser) -> Outcome {
        let (filter, job, target) = (denoiser.0, self.clone(), target.clone());
        // The plan fetches tiles by itself, so arrays on the host stay there.
        let on_own_device = Self { device: self.device_of(&self.source), ..self.clone() };
        on_own_device.fill(py, &target, move |source, target, caller| {
            let mut plan = filter.plan(&job.device, source.shape(), job.spacing)?;
            plan.run_with_progress(source, target, None, |_| caller.stop_if_gone()).map(drop)
        })
    }

    fn resize(&self, py: Python, target: &Array) -> Outcome {
        self.fill(py, target, |source, target, _| {
            FourierResizer::new(source.device(), 1, source.shape(), target.shape())?.apply(source, target)
        })
    }

    fn bin(&self, py: Python, target: &Array, block: [usize; 3]) -> Outcome {
        self.fill(py, target, move |source, target, _| Binning::new(block).apply(source, target))
    }

    fn sphere_mask(
        &self,
        py: Python,
        target: &Array,
        centre: WordOr<[f64; 3]>,
        radius: f64,
        edge: f64,
    ) -> Outcome {
        let mask = Mask::sphere(recipes::centre(centre)?, radius).softened(edge);
        self.fill(py, target, move |source, target, _| mask.make(source, target))
    }

    fn threshold_mask(&self, py: Python, target: &Array, level: f64, grow: f64, edge: f64) -> Outcome {
        let mask = Mask::threshold(level).grown(grow).softened(edge);
        self.fill(py, target, move |source, target, _| mask.make(source, target))
    }

    fn fsc(&self, py: Python, other: &Array, threshold: f64) -> Outcome<Curve> {
        let other = other.clone();
        self.measure(py, move |job, first, _| {
            let mut correlator = ShellCorrelator::new(&job.device, 1, first.shape())?;
            let curve = job.reading(&other, |second| Ok(correlator.correlate(first, second)?))?.remove(0);
            let frequencies = (0..curve.correlations().len()).map(|shell| curve.frequency(shell)).collect();
            Ok((frequencies, curve.correlations().to_vec(), curve.resolution(threshold)))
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
        let (boxes, search) =
            (boxes.clone(), reach.into_iter().fold(PeakSearch::new(), PeakSearch::with_reach));
        self.measure(py, move |job, reference, _| {
            let mut correlator = Correlator::new(reference, count)?;
            let along_z = job.reading(&boxes, |boxes| Ok(boxes.to_device(&job.device)?))?;
            let peaks = correlator.find_shifts(&Stack::from_volume(along_z, count)?, &search)?;
            Ok(peaks
                .iter()
                .map(|peak| if peak.value.is_nan() { [f64::NAN; 3] } else { peak.offset })
                .collect())
        })
    }

    fn align(&self, py: Python, fixed: &Array, step_degrees: f64, candidates: usize) -> Outcome<Alignment> {
        let fixed = fixed.clone();
        let aligner = Aligner::new().with_step_degrees(step_degrees).with_candidates(candidates);
        self.measure(py, move |job, moving, caller| {
            let found = job.reading(&fixed, |fixed| {
                Ok(aligner.align_with_progress(moving, fixed, |_| caller.stop_if_gone())?)
            })?;
            Ok((found.transform().matrix(), found.euler_degrees(), found.shift_voxels(), found.correlation()))
        })
    }
}
