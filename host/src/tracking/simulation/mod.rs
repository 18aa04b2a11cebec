//! Simulated beads with known positions, and the best precision that any tracker could reach on them.
//!
//! ```
//! use beadvox::tracking::simulation::{BeadShape, Scene};
//!
//! let scene = Scene::new(64, 64)?.with_photons(5000.0).with_bead(BeadShape::dark(2.0), [31.3, 32.6, 3.0]);
//! let pixels: Vec<u8> = scene.render(150.0, 7);
//! let [x_px, _, _] = scene.cramer_rao_bound(0)?;
//! assert!(pixels.len() == 64 * 64 && x_px < 0.01);
//! # Ok::<(), beadvox::Error>(())
//! ```

mod bound;
mod dirt;
mod noise;
mod optics;
mod scene;
mod shape;

pub(crate) use noise::ShotNoise;
pub use optics::Optics;
pub use scene::Scene;
pub use shape::BeadShape;
