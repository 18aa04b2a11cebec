//! Textures of `f32` as a driver sees them. Positions are in texels, and are clamped to the edge.

use super::Handle;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TextureKind {
    /// A stack of 2D images, from which squares of texels are gathered.
    Layered,
    /// 3D, returning the nearest texel.
    Nearest,
    /// 3D, filtered by the hardware.
    Linear,
}

/// The same on every GPU from sm_75 on.
const MAX_LAYERED_SHAPE: [usize; 3] = [2048, 32_768, 32_768];
const MAX_3D_SHAPE: [usize; 3] = [16_384; 3];

impl TextureKind {
    pub fn max_shape(self) -> [usize; 3] {
        if self == Self::Layered { MAX_LAYERED_SHAPE } else { MAX_3D_SHAPE }
    }

    pub fn holds(self, shape: [usize; 3]) -> bool {
        shape.iter().zip(self.max_shape()).all(|(&length, most)| length <= most)
    }
}

#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(any(feature = "cuda", feature = "emulator")), expect(dead_code))]
pub(crate) struct RawTexture {
    /// The memory.
    pub array: Handle,
    /// What kernels name.
    pub object: u64,
    /// What kernels name to write it, if it is layered.
    pub surface: Option<u64>,
    pub shape: [usize; 3],
}
