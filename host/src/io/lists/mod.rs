//! The lists that people write: of ROIs, stage positions, values for each frame, and directions.

mod angles;
mod frame_values;
mod rois;
mod stage_positions;

pub use angles::{AngleList, EulerConvention};
pub use frame_values::FrameValues;
pub use rois::{ListedRoi, RoiList};
pub use stage_positions::StagePositions;
