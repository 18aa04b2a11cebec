//! `beadvox._native`, the private half of the Python module. The package around it checks and converts arguments, and
//! holds the documentation. `_native.pyi` declares what is here.

// Python passes these by name.
#![allow(clippy::too_many_arguments)]

mod array;
mod call;
mod device;
mod dlpack;
mod failure;
mod magtrack;
mod run;
mod tracking;
mod volume;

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
    py.detach(|| beadvox::cli::exit_status(arguments))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(run_program, module)?)?;
    module.add_class::<array::Array>()?;
    module.add_class::<device::Chooser>()?;
    magtrack::register(module)?;
    run::register(module)?;
    tracking::register(module)?;
    volume::register(module)
}
