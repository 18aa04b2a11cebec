//! The operations that give a new volume.

use beadvox::Effort;
use beadvox::for_bindings::stop_if_asked;
use beadvox::volume::{
    Binning, Faces, Fft, FourierResizer, GaussianBlur, Mask, MedianFilter, Padding, Placement, Resampler,
    Texture,
};
use pyo3::prelude::*;

use super::job::VolumeJob;
use super::recipes::{self, Denoiser, Filter, Transform, WordOr};
use crate::array::Array;
use crate::device::Chooser;
use crate::failure::Outcome;

fn faces(mirror: Option<usize>) -> Faces {
    mirror.map_or(Faces::Auto, Faces::Mirrored)
}

#[pymethods]
impl VolumeJob {
    #[new]
    fn new(chooser: Chooser, source: &Array, spacing: [f64; 3]) -> Self {
        Self { chooser, source: source.clone(), spacing }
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
            Resampler::new(interpolation, border).apply(source, &by.0, target)
        })
    }

    /// The source has the first origin, and the target the spacing and the second.
    fn onto(
        &self,
        py: Python,
        target: &Array,
        spacing: [f64; 3],
        origins: [[f64; 3]; 2],
        interpolation: &str,
        border: WordOr<f64>,
    ) -> Outcome {
        let (interpolation, border) = (recipes::interpolation(interpolation)?, recipes::border(border)?);
        self.fill(py, Effort::Blur, target, |source, target| {
            let mut source = source.view();
            source.set_origin(origins[0])?;
            target.set_placement(Placement::new(spacing)?.with_origin(origins[1])?);
            Resampler::new(interpolation, border).onto(&source, target)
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
        self.run(py, self.workload(Effort::Blur, views.len()), |workplace| {
            workplace.fill(&self.source, target, |source, target| {
                let views: Vec<_> = views.iter().map(|view| view.0).collect();
                Texture::new(source, interpolation, border)?.project_each(&views, target)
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

    fn filter(
        &self,
        py: Python,
        target: &Array,
        filter: &Filter,
        is_stack: bool,
        mirror: Option<usize>,
    ) -> Outcome {
        let filter = filter.0;
        self.fill(py, Effort::Fourier, target, |source, target| {
            let [depth, height, width] = source.shape();
            let count = if is_stack { depth } else { 1 };
            Fft::batched(source.device(), count, [depth / count, height, width])?
                .with_faces(faces(mirror))
                .filter(source, &filter, target)
        })
    }

    fn denoise(&self, py: Python, target: &Array, denoiser: &Denoiser) -> Outcome {
        self.run(py, self.workload(Effort::Denoising, 1), |workplace| {
            // The plan fetches tiles by itself, so arrays on the host stay there.
            workplace.beside(&self.source).fill(&self.source, target, |source, target| {
                let mut plan = denoiser.0.plan(&workplace.device, source.shape(), workplace.spacing)?;
                plan.run_with_progress(source, target, None, |_| stop_if_asked()).map(drop)
            })
        })
    }

    /// Without an interpolation it goes through the spectrum.
    fn resize(
        &self,
        py: Python,
        target: &Array,
        interpolation: Option<&str>,
        mirror: Option<usize>,
    ) -> Outcome {
        let interpolation = interpolation.map(recipes::interpolation).transpose()?;
        self.fill(py, Effort::Fourier, target, |source, target| match interpolation {
            Some(interpolation) => Resampler::new(interpolation, Default::default()).resize(source, target),
            None => FourierResizer::new(source.device(), 1, source.shape(), target.shape())?
                .with_faces(faces(mirror))
                .apply(source, target),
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
}
