//! Devices.

use beadvox::{Device, DeviceChoice, DeviceChooser, Workload};
use pyo3::prelude::*;

use crate::call::{Warn, detached};
use crate::failure::Outcome;

#[pyclass(frozen, from_py_object)]
#[derive(Clone)]
pub struct Chooser(pub DeviceChooser);

/// What opens a device, its name, its memory in bytes, and why it is not usable.
type Listing = (String, String, Option<u64>, Option<String>);

impl Chooser {
    /// Call it without the GIL.
    pub fn device_for(&self, workload: Workload, warn: Warn) -> Outcome<Device> {
        let device = self.0.device_for(workload, warn)?;
        if device.is_gpu() {
            Python::attach(|py| py.import("beadvox._cufft")?.call_method0("load_from_wheel").map(drop))?;
        }
        Ok(device)
    }

    pub fn open(&self, py: Python) -> Outcome<Device> {
        detached(py, |warn| self.device_for(Workload::OPEN_ENDED, warn))
    }
}

#[pymethods]
impl Chooser {
    #[new]
    fn new(name: &str) -> Outcome<Self> {
        Ok(Self(DeviceChooser::new(name.parse()?)?))
    }

    /// The usual spelling of a name, or for `auto` of what the environment names.
    #[staticmethod]
    fn resolve(name: &str) -> Outcome<String> {
        Ok(name.parse::<DeviceChoice>()?.resolved()?.to_string())
    }

    #[staticmethod]
    fn listings(py: Python) -> Vec<Listing> {
        let devices = py.detach(Device::list).into_iter();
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

    /// The `CUstream` that an array's producer must make wait.
    fn stream(&self, py: Python) -> Outcome<Option<usize>> {
        Ok(self.open(py)?.default_stream().as_raw().map(|stream| stream as usize))
    }
}
