//! Trackers, their tables and their results.

mod analysis;
mod background;
mod following;
mod pipeline;
mod rows;
mod simulation;
mod tracker;
mod z_table;

use pyo3::prelude::*;
pub use rows::Rows;
pub use tracker::{Tracker, TrackerChange};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("STATUS_CHARACTERS", rows::STATUS_CHARACTERS)?;
    module.add("REASON_CHARACTERS", rows::REASON_CHARACTERS)?;
    module.add_class::<background::BackgroundLearner>()?;
    module.add_class::<following::BeadSet>()?;
    module.add_class::<pipeline::Pipeline>()?;
    module.add_class::<Rows>()?;
    module.add_class::<simulation::BeadShape>()?;
    module.add_class::<simulation::Scene>()?;
    module.add_class::<Tracker>()?;
    module.add_class::<TrackerChange>()?;
    module.add_class::<z_table::ZTable>()?;
    module.add_class::<z_table::ZTableBuilder>()?;
    analysis::register(module)
}
