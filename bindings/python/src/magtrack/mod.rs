//! The profiles and the tables that MagScope stores.

mod bins;

use pyo3::prelude::*;

use crate::array::{Array, NewArray};
use crate::call::stoppable;
use crate::failure::{Outcome, ensure};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("LEAST_TABLE_PLANES", beadvox::for_bindings::LEAST_SMOOTHED_PLANES)?;
    module.add_class::<BinnedTable>()?;
    module.add_function(wrap_pyfunction!(binned_profiles, module)?)
}

#[pyfunction]
fn binned_profiles(py: Python, frames: &Array, centres: &Array, oversample: usize) -> Outcome<NewArray<f64>> {
    ensure!(!frames.is_on_gpu(), "the frames must be on the host");
    let centres = centres.values::<f64>()?.as_chunks().0;
    stoppable(py, |_| {
        frames.with_frames(|frames| bins::binned_profiles(frames, centres, oversample).map(NewArray))
    })
}

#[pyclass(frozen)]
struct BinnedTable(bins::BinnedTable);

#[pymethods]
impl BinnedTable {
    #[new]
    fn new(py: Python, plane_z: &Array, profiles: &Array) -> Outcome<Self> {
        py.detach(|| bins::BinnedTable::new(plane_z.values()?, profiles.values()?).map(Self))
    }

    fn z_of(&self, py: Python, profiles: &Array) -> Outcome<NewArray<f64>> {
        stoppable(py, |_| self.0.z_of(profiles.values()?).map(NewArray))
    }
}
