//! Operations on volumes. Python makes each result's array, so that it is of the caller's library.

mod job;
mod measures;
mod operations;
mod recipes;

use pyo3::prelude::*;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<job::VolumeJob>()?;
    module.add_class::<measures::Measuring>()?;
    module.add_class::<recipes::Denoiser>()?;
    module.add_class::<recipes::Filter>()?;
    module.add_class::<recipes::Transform>()
}
