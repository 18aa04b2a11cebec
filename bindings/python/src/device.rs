//! Devices.

use beadvox::DeviceChoice;
use pyo3::prelude::*;

use crate::failure::Outcome;

#[pyclass(frozen)]
pub struct Device(pub beadvox::Device);

/// What opens a device, its name, its memory in bytes, and why it is not usable.
type Listing = (String, String, Option<u64>, Option<String>);

#[pymethods]
impl Device {
    #[new]
    fn new(py: Python, name: &str) -> Outcome<Self> {
        py.detach(|| Ok(Self(beadvox::Device::open(name.parse()?)?)))
    }

    /// The usual spelling of a name, or for `auto` of what the environment names.
    #[staticmethod]
    fn resolve(name: &str) -> Outcome<String> {
        Ok(name.parse::<DeviceChoice>()?.resolved()?.to_string())
    }

    #[staticmethod]
    fn listings(py: Python) -> Vec<Listing> {
        let devices = py.detach(beadvox::Device::list).into_iter();
        devices
            .map(|info| {
                (
                    info.choice.to_string(),
                    info.name,
                    info.memory_bytes,
                    info.problem.map(|why| why.to_string()),
                )
            })
            .collect()
    }

    fn with_threads(&self, threads: usize) -> Outcome<Self> {
        Ok(Self(self.0.clone().with_threads(threads)?))
    }

    fn check_fft(&self, py: Python) -> Outcome {
        Ok(py.detach(|| self.0.check_fft())?)
    }

    #[getter]
    fn is_gpu(&self) -> bool {
        self.0.is_gpu()
    }

    /// The `CUstream` that an array's producer must make wait.
    #[getter]
    fn stream(&self) -> Option<usize> {
        self.0.default_stream().as_raw().map(|stream| stream as usize)
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}
