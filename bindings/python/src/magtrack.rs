//! The profiles and the tables that MagScope stores.

use beadvox::tracking::peers;
use pyo3::prelude::*;

use crate::array::{Array, NewArray};
use crate::failure::Outcome;

#[pyfunction]
pub fn binned_profiles(py: Python, frames: &Array, centres: &Array, oversample: usize) -> Outcome<NewArray> {
    let centres = centres.values::<f64>()?.as_chunks().0;
    py.detach(|| {
        frames.with_frames(|frames| {
            Ok(peers::binned_profiles(&beadvox::Device::cpu(), frames, centres, oversample)?.into())
        })
    })
}

#[pyclass(frozen)]
pub struct BinnedTable(peers::BinnedTable);

#[pymethods]
impl BinnedTable {
    #[new]
    fn new(py: Python, plane_z: &Array, profiles: &Array) -> Outcome<Self> {
        py.detach(|| Ok(Self(peers::BinnedTable::new(plane_z.values()?, profiles.values()?)?)))
    }

    fn z_of(&self, py: Python, profiles: &Array) -> Outcome<NewArray> {
        py.detach(|| Ok(self.0.z_of(&beadvox::Device::cpu(), profiles.values()?)?.into()))
    }
}
