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
            "edge_mean" => Ok(Border::EdgeMean),
            "edge" => Ok(Border::Edge),
            "mirror" => Ok(Border::Mirror),
            _ => not_one_of("border", &word, "a number, edge_mean, edge or mirror"),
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
    fn new(matrix: [[f64; 3]; 3], scale: f64, shift: [f64; 3], about: WordOr<[f64; 3]>) -> Outcome<Self> {
        Ok(Self(volume::Transform::linear(matrix).scaled(scale).shifted(shift).about(centre(about)?)))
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
    /// With an `edge_width` it is the flat filter.
    #[staticmethod]
    fn low_or_high_pass(is_low: bool, cutoff: f64, edge_width: Option<f64>) -> Self {
        Self(match (is_low, edge_width) {
            (true, None) => volume::Filter::low_pass(cutoff),
            (false, None) => volume::Filter::high_pass(cutoff),
            (true, Some(width)) => volume::Filter::flat_low_pass(cutoff, width),
            (false, Some(width)) => volume::Filter::flat_high_pass(cutoff, width),
        })
    }

    #[staticmethod]
    fn band_pass(centre: f64, bandwidth_octaves: f64) -> Self {
        Self(volume::Filter::band_pass(centre, bandwidth_octaves))
    }

    /// The limit is a cutoff and the width of its edge.
    #[staticmethod]
    fn b_factor(b_factor: f64, limit: Option<[f64; 2]>) -> Self {
        Self(match limit {
            Some([cutoff, width]) => volume::Filter::b_factor_up_to(b_factor, cutoff, width),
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
