//! Experiments and their files.

mod acquisition;
mod recording;
mod trace;

use pyo3::prelude::*;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<acquisition::Acquisition>()?;
    module.add_class::<acquisition::RunSettings>()?;
    module.add_class::<recording::Recording>()?;
    module.add_function(wrap_pyfunction!(recording::track_recording, module)?)?;
    module.add_function(wrap_pyfunction!(trace::read_trace, module)?)?;
    module.add_function(wrap_pyfunction!(trace::write_trace, module)?)
}
