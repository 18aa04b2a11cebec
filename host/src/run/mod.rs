//! An experiment: frames go in, and rows come out.
//!
//! An [`Acquisition`] takes a camera's frames. It keeps each bead apart from its neighbours, follows it, searches for it
//! when it is lost, takes out the drift, and goes on with the CPU if the GPU fails. Under the feature `io` it also writes a
//! trace, and a `Run` does the same for a recording on disk. [`find_beads`] gives both their ROIs.
//!
//! The program, the Python module and the C library all call these, so they give the same rows.

mod acquisition;
mod batch;
mod beads;
#[cfg(feature = "io")]
pub(crate) mod recorded;
mod recorder;
mod rows;

#[cfg(feature = "cli")]
pub(crate) use acquisition::check_beads;
pub use acquisition::{Acquisition, AcquisitionSettings};
pub use beads::{Finding, find_beads};
#[cfg(feature = "io")]
pub use recorded::{Progress, RoiSource, Run};
pub use rows::{FrameRows, Summary, TrackedFrames};

use crate::Warning;

/// Where a part of the run leaves its warnings.
pub(crate) type Warn<'a> = &'a mut dyn FnMut(Warning);
