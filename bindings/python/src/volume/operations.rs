//! What can be done with a volume.

use beadvox::Effort;
use beadvox::for_bindings::stop_if_asked;
use beadvox::volume::{
    Aligner, Binning, Correlator, Fft, FourierResizer, GaussianBlur, Mask, MedianFilter, Padding, PeakSearch,
    Real, ShellCorrelator, Stack, Texture, VolumeView,
};
use pyo3::prelude::*;

use super::job::{Placement, VolumeJob};
use super::recipes::{self, Denoiser, Filter, Transform, WordOr};
use crate::array::{Array, Element};
use crate::device::Chooser;
use crate::failure::Outcome;

/// The minimum, the maximum and its position, the mean, the deviation and the edge mean.
type Statistics = (f64, f64, [usize; 3], f64, f64, f64);
/// The frequency and the correlation of each shell, and the resolution.
type Curve = (Vec<f64>, Vec<f64>, Option<f64>);
/// The matrix, the Euler angles, the shift and the correlation.
type Alignment = ([[f64; 3]; 3], [f64; 3], [f64; 3], f64);

fn statistics<T: Real>(_: &Placement, source: &VolumeView<T>) -> Outcome<Statistics> {
    let found = source.statistics()?;
    Ok((found.min, found.max, found.max_position, found.mean, found.deviation, source.edge_mean()?))
}

#[pymethods]
impl VolumeJob {
    #[new]
    fn new(chooser: Chooser, source: &Array, spacing: [f64; 3]) -> Self {
        Self { chooser, source: source.clone(), spacing }
    }

    fn statistics(&self, py: Python) -> Outcome<Statistics> {
        let workload = self.workload(Effort::OnePass, 1);
        match self.source.element.as_str() {
            u8::NAME => self.measure(py, workload, statistics::<u8>),
            i8::NAME => self.measure(py, workload, statistics::<i8>),
            u16::NAME => self.measure(py, workload, statistics::<u16>),
            i16::NAME => self.measure(py, workload, statistics::<i16>),
            f32::NAME => self.measure(py, workload, statistics::<f32>),
            _ => self.measure(py, workload, statistics::<f64>),
        }
    }

    fn normalize(&self, py: Python, target: &Array) -> Outcome {
        self.fill(py, Effort::OnePass, target, |source, target| {
            target.copy_from(source).and_then(|()| target.normalize_by_edge_mean())
        })
    }

    fn pad(&self, py: Python, target: &Array, border: WordOr<f64>) -> Outcome {
        let border = recipes::border(border)?;
        self.fill(py, Effort::OnePass, target, |source, target| {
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
        self.fill(py, Effort::Blur, target, |source, target| {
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
        self.run(py, self.workload(Effort::Blur, views.len()), |placement| {
            placement.fill(&self.source, target, |source, target| {
                let texture = Texture::new(source, interpolation, border)?;
                views.iter().enumerate().try_for_each(|(index, view)| {
                    stop_if_asked();
                    texture.project(&view.0, &mut target.view_slice_mut(index)?)
                })
            })
        })
    }

    fn gaussian(&self, py: Python, target: &Array, sigma_voxels: [f64; 3]) -> Outcome {
        self.fill(py, Effort::Blur, target, |source, target| {
            GaussianBlur::new(source.device(), sigma_voxels)?.apply(source, target)
        })
    }

    fn median(&self, py: Python, target: &Array, radius: [usize; 3]) -> Outcome {
        self.fill(py, Effort::Median, target, |source, target| {
            MedianFilter::new(source.device(), radius)?.apply(source, target)
        })
    }

    fn filter(&self, py: Python, target: &Array, filter: &Filter, is_stack: bool) -> Outcome {
        let filter = filter.0;
        self.fill(py, Effort::Fourier, target, |source, target| {
            let [depth, height, width] = source.shape();
            let count = if is_stack { depth } else { 1 };
            Fft::batched(source.device(), count, [depth / count, height, width])?
                .filter(source, &filter, target)
        })
    }

    fn denoise(&self, py: Python, target: &Array, denoiser: &Denoiser) -> Outcome {
        self.run(py, self.workload(Effort::Denoising, 1), |placement| {
            // The plan fetches tiles by itself, so arrays on the host stay there.
            placement.beside(&self.source).fill(&self.source, target, |source, target| {
                let mut plan = denoiser.0.plan(&placement.device, source.shape(), placement.spacing)?;
                plan.run_with_progress(source, target, None, |_| stop_if_asked()).map(drop)
            })
        })
    }

    fn resize(&self, py: Python, target: &Array) -> Outcome {
        self.fill(py, Effort::Fourier, target, |source, target| {
            FourierResizer::new(source.device(), 1, source.shape(), target.shape())?.apply(source, target)
        })
    }

    fn bin(&self, py: Python, target: &Array, block: [usize; 3]) -> Outcome {
        self.fill(py, Effort::OnePass, target, |source, target| Binning::new(block).apply(source, target))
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
        self.fill(py, Effort::OnePass, target, |source, target| mask.make(source, target))
    }

    fn threshold_mask(&self, py: Python, target: &Array, level: f64, grow: f64, edge: f64) -> Outcome {
        let mask = Mask::threshold(level).grown(grow).softened(edge);
        self.fill(py, Effort::Median, target, |source, target| mask.make(source, target))
    }

    fn fsc(&self, py: Python, other: &Array, threshold: f64) -> Outcome<Curve> {
        self.measure(py, self.workload(Effort::Fourier, 1), |placement, first| {
            let mut correlator = ShellCorrelator::new(&placement.device, 1, first.shape())?;
            let curve =
                placement.reading(other, |second| Ok(correlator.correlate(first, second)?))?.remove(0);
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
        let search = reach.into_iter().fold(PeakSearch::new(), PeakSearch::with_reach);
        self.measure(py, self.workload(Effort::Fourier, count), |placement, reference| {
            let mut correlator = Correlator::new(reference, count)?;
            let along_z = placement.reading(boxes, |boxes| Ok(boxes.to_device(&placement.device)?))?;
            let peaks = correlator.find_shifts(&Stack::from_volume(along_z, count)?, &search)?;
            Ok(peaks
                .iter()
                .map(|peak| if peak.value.is_nan() { [f64::NAN; 3] } else { peak.offset })
                .collect())
        })
    }

    fn align(&self, py: Python, fixed: &Array, step_degrees: f64, candidates: usize) -> Outcome<Alignment> {
        let aligner = Aligner::new().with_step_degrees(step_degrees).with_candidates(candidates);
        self.measure(py, self.workload(Effort::ManyRotations, 1), |placement, moving| {
            let found = placement.reading(fixed, |fixed| {
                Ok(aligner.align_with_progress(moving, fixed, |_| stop_if_asked())?)
            })?;
            Ok((found.transform().matrix(), found.euler_degrees(), found.shift_voxels(), found.correlation()))
        })
    }
}
