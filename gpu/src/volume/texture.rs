//! Sampling a texture between its voxels.

use super::remap::Extension;
use crate::Thread;
use crate::math::{self, floor, fma};

/// How a texture is stored and read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Fetch {
    /// One texel of a 3D texture.
    Nearest,
    /// Two squares of texels of a layered texture, blended here.
    Gathered,
    /// Eight texels of a 3D texture, blended here.
    EightTexels,
    /// A 3D texture that the hardware filters.
    Filtered,
}

/// A volume's extent, and what lies outside it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Bounds {
    pub lengths: [f32; 3],
    /// Not `Wrap`.
    pub extension: Extension,
    pub constant: f32,
}

impl Bounds {
    /// Whether the position takes the constant.
    #[inline(always)]
    pub fn excludes(&self, [z, y, x]: [f32; 3]) -> bool {
        let inside = |position: f32, length: f32| (position >= 0.0) & (position < length);
        let [depth, height, width] = self.lengths;
        (self.extension == Extension::Constant) & !(inside(z, depth) & inside(y, height) & inside(x, width))
    }

    /// The position between the first and the last voxel that has the same value. NaN gives the first.
    #[inline(always)]
    pub fn fold(&self, mut position: f32, axis: usize) -> f32 {
        let length = self.lengths[axis];
        if self.extension == Extension::Mirror {
            let periods = floor(fma(position + 0.5, 0.5 / length, 0.5));
            position = (fma(-2.0 * length, periods, position) + 0.5).abs() - 0.5;
        }
        position.max(0.0).min(length - 1.0)
    }
}

/// A neighbour whose weight is zero is left out, so that it cannot pass on a NaN or an infinity.
#[inline(always)]
fn lerp(from: f32, to: f32, fraction: f32) -> f32 {
    if fraction == 0.0 { from } else { math::lerp(from, to, fraction) }
}

/// Blends the corners of a cell, which are indexed by z, y and x.
#[inline(always)]
pub fn blend(corners: [[[f32; 2]; 2]; 2], [z, y, x]: [f32; 3]) -> f32 {
    let square =
        |[top, bottom]: [[f32; 2]; 2]| lerp(lerp(top[0], top[1], x), lerp(bottom[0], bottom[1], x), y);
    lerp(square(corners[0]), square(corners[1]), z)
}

/// A texture, as a kernel's argument. `Texture::kernel_view` in beadvox makes one.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TextureRef {
    handle: u64,
    pub(super) bounds: Bounds,
    fetch: Fetch,
}

impl TextureRef {
    #[doc(hidden)]
    pub fn new(handle: u64, bounds: Bounds, fetch: Fetch) -> Self {
        Self { handle, bounds, fetch }
    }

    /// Depth, height and width.
    #[inline(always)]
    pub fn shape(&self) -> [u64; 3] {
        self.bounds.lengths.map(|length| length as u64)
    }

    /// The value at (z, y, x), with the texture's interpolation and border. Voxel centres are whole numbers.
    ///
    /// # Safety
    /// The texture is live, and is not being updated.
    #[inline(always)]
    pub unsafe fn sample(&self, thread: impl Thread, position: [f32; 3]) -> f32 {
        // No branch, so that several samples can be in flight.
        // SAFETY: passed on to the caller.
        let inside = unsafe { self.interpolate(thread, position) };
        if self.bounds.excludes(position) { self.bounds.constant } else { inside }
    }

    /// Calls `work` with this texture, whose settings are constants to the compiler if they are the usual ones.
    #[inline(always)]
    pub(super) fn specialized(self, work: impl Fn(Self)) {
        let bounds = Bounds { extension: Extension::Constant, ..self.bounds };
        match (self.fetch, self.bounds.extension) {
            (Fetch::Gathered, Extension::Constant) => work(Self { fetch: Fetch::Gathered, bounds, ..self }),
            (Fetch::Filtered, Extension::Constant) => work(Self { fetch: Fetch::Filtered, bounds, ..self }),
            _ => work(self),
        }
    }

    #[inline(always)]
    unsafe fn interpolate(&self, thread: impl Thread, position: [f32; 3]) -> f32 {
        let fold = |axis: usize| self.bounds.fold(position[axis], axis);
        let position = [fold(0), fold(1), fold(2)];
        let cell @ [z, y, x] = position.map(floor);
        let fractions = [position[0] - z, position[1] - y, position[2] - x];
        // SAFETY: the handle is live, and has the kind that `fetch` states. The hardware clamps indices.
        unsafe {
            let texel = |at: [f32; 3]| thread.fetch_texel(self.handle, at.map(|index| index + 0.5));
            match self.fetch {
                Fetch::Gathered => {
                    let (near, last) = (z as u32, self.bounds.lengths[0] as u32 - 1);
                    let square = |layer: u32| thread.gather_texels(self.handle, layer, [y + 1.0, x + 1.0]);
                    blend([square(near), square((near + 1).min(last))], fractions)
                }
                Fetch::EightTexels => {
                    let row = |z: f32, y: f32| [texel([z, y, x]), texel([z, y, x + 1.0])];
                    blend([[row(z, y), row(z, y + 1.0)], [row(z + 1.0, y), row(z + 1.0, y + 1.0)]], fractions)
                }
                Fetch::Nearest => {
                    texel([0, 1, 2].map(|axis| cell[axis] + f32::from(u8::from(fractions[axis] >= 0.5))))
                }
                Fetch::Filtered => texel(position),
            }
        }
    }
}
