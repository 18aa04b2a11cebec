//! Which device does a job, and when the CPU takes over.

mod chooser;
mod listing;
pub(super) mod lock;
mod workload;

pub use chooser::DeviceChooser;
#[cfg(not(feature = "cuda"))]
pub(super) use listing::built_without_cuda;
pub use listing::{DeviceChoice, DeviceInfo};
pub use workload::{Effort, Workload};
