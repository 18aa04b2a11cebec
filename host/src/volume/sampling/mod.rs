//! Rotating, resampling and projecting.

mod resampler;
mod texture;
pub(super) mod transform;

pub use resampler::Resampler;
pub use texture::{Interpolation, Texture};
pub use transform::{Centre, Transform};
