//! `beadvox._native`, the private half of the Python module. The package around it checks and converts arguments, and
//! holds the documentation. `_native.pyi` declares what is here.

// Python passes these by name.
#![allow(clippy::too_many_arguments)]

mod analysis;
mod array;
mod device;
mod dlpack;
mod failure;
mod following;
mod interrupt;
mod magtrack;
mod pipeline;
mod rows;
mod simulation;
mod tracker;
mod volume;
mod z_table;

use std::ffi::OsString;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;

/// Call it without the GIL, which the thread that holds the lock may need. It locks also after a panic, which the call
/// that met it has raised.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[pyfunction]
fn run_program(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| beadvox_program::exit_status(arguments))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(run_program, module)?)?;
    module.add_class::<array::Array>()?;
    module.add_class::<array::NewArray>()?;
    module.add_class::<device::Device>()?;
    module.add_class::<following::BeadSet>()?;
    module.add_class::<magtrack::BinnedTable>()?;
    module.add_class::<pipeline::Pipeline>()?;
    module.add_class::<rows::Rows>()?;
    module.add_class::<simulation::BeadShape>()?;
    module.add_class::<simulation::Scene>()?;
    module.add_class::<tracker::Tracker>()?;
    module.add_class::<z_table::ZTable>()?;
    module.add_class::<z_table::ZTableBuilder>()?;
    module.add_function(wrap_pyfunction!(magtrack::binned_profiles, module)?)?;
    analysis::register(module)?;
    volume::register(module)
}
