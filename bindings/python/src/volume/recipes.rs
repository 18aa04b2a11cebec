//! The settings of operations.

use beadvox::volume::{self, AdaptiveFilter, Border, Centre, Interpolation, Padding, Thresholds};
use pyo3::prelude::*;

use crate::failure::{Failure, Outcome};

fn not_one_of<T>(what: &str, word: &str, choices: &str) -> Outcome<T> {
    Err(Failure::of_input(format!("{what} must be {choices}, not {word:?}")))
}

#[derive(FromPyObject)]
pub enum WordOr<T> {
    Word(String),
    Value(T),
}

pub fn border(given: WordOr<f64>) -> Outcome<Border> {
    match given {
        WordOr::Value(value) => Ok(Border::Constant(value)),
        WordOr::Word(word) => match word.as_str() {
            "background" => Ok(Border::Background),
            "edge_mean" => Ok(Border::EdgeMean),
            "edge" => Ok(Border::Edge),
            "mirror" => Ok(Border::Mirror),
            _ => not_one_of("border", &word, "background, a number, edge_mean, edge or mirror"),
        },
    }
}

pub fn centre(given: WordOr<[f64; 3]>) -> Outcome<Centre> {
    match given {
        WordOr::Value(position) => Ok(Centre::At(position)),
        WordOr::Word(word) => match word.as_str() {
            "voxel" => Ok(Centre::Voxel),
            "middle" => Ok(Centre::Middle),
            _ => not_one_of("centre", &word, "a position, voxel or middle"),
        },
    }
}

pub fn interpolation(word: &str) -> Outcome<Interpolation> {
    match word {
        "nearest" => Ok(Interpolation::Nearest),
        "linear" => Ok(Interpolation::Linear),
        "cubic" => Ok(Interpolation::Cubic),
        _ => not_one_of("interpolation", word, "nearest, linear or cubic"),
    }
}

#[pyclass(frozen, from_py_object)]
#[derive(Clone)]
pub struct Transform(pub volume::Transform);

#[pymethods]
impl Transform {
    #[new]
    fn new(
        matrix: [[f64; 3]; 3],
        scale: f64,
        shift: [f64; 3],
        about: Option<WordOr<[f64; 3]>>,
    ) -> Outcome<Self> {
        let moved = volume::Transform::linear(matrix).scaled(scale).shifted(shift);
        Ok(Self(about.map(centre).transpose()?.into_iter().fold(moved, volume::Transform::about)))
    }

    #[staticmethod]
    fn view(convention: &str, degrees: [f64; 3], image_shape: [usize; 2]) -> Outcome<Self> {
        Ok(Self(match convention {
            "relion" => volume::Transform::relion_view(degrees, image_shape),
            _ => volume::Transform::linear(Self::rotation(convention, degrees)?),
        }))
    }

    fn target_shape(&self, shape: [usize; 3], spacing: [f64; 3]) -> [usize; 3] {
        self.0.target_shape(shape, spacing)
    }

    #[staticmethod]
    fn rotation(convention: &str, degrees: [f64; 3]) -> Outcome<[[f64; 3]; 3]> {
        let [first, second, third] = degrees;
        match convention {
            "eman" => Ok(volume::Transform::euler(first, second, third).matrix()),
            "relion" => Ok(volume::Transform::relion(first, second, third).matrix()),
            _ => not_one_of("convention", convention, "eman or relion"),
        }
    }
}

#[pyclass(frozen)]
pub struct Filter(pub volume::Filter);

#[pymethods]
impl Filter {
    #[staticmethod]
    fn at_cutoff(is_low: bool, cutoff_radians: f64) -> Self {
        Self(if is_low { volume::Filter::low_pass } else { volume::Filter::high_pass }(cutoff_radians))
    }

    #[staticmethod]
    fn at_resolution(is_low: bool, resolution: f64, edge_shells: f64) -> Self {
        let make = if is_low {
            volume::Filter::low_pass_at_resolution
        } else {
            volume::Filter::high_pass_at_resolution
        };
        Self(make(resolution, edge_shells))
    }

    #[staticmethod]
    fn band_pass(centre: f64, bandwidth_octaves: f64) -> Self {
        Self(volume::Filter::band_pass(centre, bandwidth_octaves))
    }

    #[staticmethod]
    fn b_factor(b_factor: f64, resolution: Option<f64>, edge_shells: f64) -> Self {
        Self(match resolution {
            Some(resolution) => volume::Filter::b_factor_up_to_resolution(b_factor, resolution, edge_shells),
            None => volume::Filter::b_factor(b_factor),
        })
    }
}

#[pyclass(frozen)]
pub struct Denoiser(pub AdaptiveFilter);

#[pymethods]
impl Denoiser {
    #[new]
    fn new(
        preset: &str,
        thresholds: Option<[f64; 2]>,
        thresholds_in: &str,
        mirror: Option<usize>,
        memory_budget_bytes: Option<u64>,
    ) -> Outcome<Self> {
        let mut filter = match preset {
            "default" => AdaptiveFilter::new(),
            "conrad" => AdaptiveFilter::conrad(),
            _ => return not_one_of("preset", preset, "default or conrad"),
        };
        if let Some([low, high]) = thresholds {
            filter = filter.with_thresholds(match thresholds_in {
                "intensity" => Thresholds::Absolute { low, high },
                "medians" => Thresholds::TimesMedian { low, high },
                "percentiles" => Thresholds::Percentiles { low, high },
                _ => return not_one_of("thresholds_in", thresholds_in, "intensity, medians or percentiles"),
            });
        }
        if let Some(margin) = mirror {
            filter = filter.with_padding(Padding::uniform(margin, Border::Mirror));
        }
        Ok(Self(memory_budget_bytes.into_iter().fold(filter, AdaptiveFilter::with_memory_budget_bytes)))
    }
}
