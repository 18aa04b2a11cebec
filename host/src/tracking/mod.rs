//! Tracking microscope beads: x and y to thousandths of a pixel, and z from a lookup table.
//!
//! Make a [`Tracker`] from [`Settings`], and give it [`Frames`] and [`Roi`]s; it returns a [`Localization`] for
//! each bead in each frame. A [`ZTable`] adds z, a [`BeadSet`] follows drifting beads, and a [`Pipeline`]
//! overlaps tracking with acquisition.
//!
//! x grows with the column and y with the row. The centre of a frame's first pixel is (0, 0).

mod analysis;
mod beads;
mod cpu;
mod gpu;
mod input;
mod inspection;
mod localization;
mod parts;
mod pipeline;
mod plan;
mod reasons;
mod settings;
pub mod simulation;
pub(crate) mod statistics;
mod tracker;
mod tuning;
mod vectors;
mod work;
pub(crate) mod z;
mod z_match;

pub use analysis::{
    AllanPoint, BeadFinder, Drift, FoundBead, PowerSpectrum, RowUse, allan_deviation, drift_by_frame,
    power_spectrum,
};
use beads::{following, lookahead, lost_beads};
pub use calibration::Calibration;
pub use following::BeadSet;
pub(crate) use following::distance_px;
pub use foreign::DeviceFramesView;
pub use frames::{DeviceFrames, Frames};
use input::{calibration, corrections, foreign, frames, layout, roi};
pub use inspection::QiIteration;
pub use layout::{FrameLayout, Pixel, PixelFormat};
pub use localization::{Localization, Status};
pub use lookahead::Lookahead;
pub use lost_beads::LostBeadSearch;
pub use pipeline::{Collected, Pipeline, Slot, SlotWatch};
pub use reasons::Reasons;
pub use roi::Roi;
pub use settings::{GpuPath, Method, Preset, Sampling, Settings, ZWeights};
pub use tracker::Tracker;
pub use z::{Background, BackgroundLearner, ImageReport, ModelImage, ZTable, ZTableBuilder, ZTableReport};
#[cfg(feature = "io")]
pub(crate) use z::{ImageModel, Notes};
pub use z_match::ZMatch;
