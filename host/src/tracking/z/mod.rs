//! Z tables: measured by a builder, stored as measured, and turned into a lookup when a tracker takes them.

mod background;
mod bias;
mod builder;
mod check;
mod images;
mod legs;
mod lookup;
mod numbers;
mod profiles;
mod resampling;
mod smoothing;
mod table;
mod turning;
mod twins;

pub use background::{Background, BackgroundLearner};
pub use builder::ZTableBuilder;
pub(crate) use images::{ImageModel, dot};
pub use images::{ImageReport, ModelImage};
pub(super) use lookup::Lookup;
pub(crate) use smoothing::{LEAST_PLANES, Smoother};
#[cfg(feature = "io")]
pub(crate) use table::Notes;
pub use table::{ZTable, ZTableReport};

/// Gives `values` zero mean and unit variance by `weights`. Constant values become NaN. Returns the deviation that they had.
pub(crate) fn normalise(values: &mut [f32], weights: &[f32]) -> f32 {
    let total: f64 = weights.iter().map(|&weight| f64::from(weight)).sum();
    let mean_of = |values: &[f32], term: &dyn Fn(f64) -> f64| {
        values
            .iter()
            .zip(weights)
            .map(|(&value, &weight)| f64::from(weight) * term(value.into()))
            .sum::<f64>()
            / total
    };
    let mean = mean_of(values, &|value| value);
    let deviation = mean_of(values, &|value| (value - mean).powi(2)).sqrt();
    values.iter_mut().for_each(|value| *value = ((f64::from(*value) - mean) / deviation) as f32);
    deviation as f32
}

/// The value at a fractional `index`, by straight lines that go on past both ends.
fn interpolate(values: &[f64], index: f64) -> f64 {
    let cell = (index as usize).min(values.len() - 2);
    values[cell] + (index - cell as f64) * (values[cell + 1] - values[cell])
}
