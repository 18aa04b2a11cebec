//! Sampling a texture between its voxels.

use crate::Thread;
use crate::math::{self, floor, fma};
use crate::volume::remap::Extension;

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
    /// 4×4×4 coefficients of a B-spline, in 16 squares of a layered texture.
    Cubic,
}

/// A volume's extent, and what lies outside it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Bounds {
    pub lengths: [f32; 3],
    /// Not `Wrap`.
    pub extension: Extension,
    pub constant: f32,
    /// Where the volume starts along each axis: at its first voxel's centre, or half a voxel before.
    pub start: f32,
}

impl Bounds {
    /// Whether the position takes the constant.
    #[inline(always)]
    pub fn excludes(&self, [z, y, x]: [f32; 3]) -> bool {
        let inside = |position: f32, length: f32| (position >= self.start) & (position < length + self.start);
        let [depth, height, width] = self.lengths;
        (self.extension == Extension::Constant) & !(inside(z, depth) & inside(y, height) & inside(x, width))
    }

    /// The position between the first and the last voxel that has the same value. NaN gives the first.
    #[inline(always)]
    pub fn fold(&self, position: f32, axis: usize) -> f32 {
        self.mirror(position, axis).max(0.0).min(self.lengths[axis] - 1.0)
    }

    /// How far a mirrored position lies beyond the last voxel, or if negative, before the first. [`fold`](Self::fold)
    /// takes that away, which changes no value but a spline's.
    #[inline(always)]
    pub fn overhang(&self, position: f32, axis: usize) -> f32 {
        let overhang = (self.mirror(position, axis) - self.fold(position, axis)).clamp(-0.5, 0.5);
        if self.extension == Extension::Mirror { overhang } else { 0.0 }
    }

    #[inline(always)]
    fn mirror(&self, position: f32, axis: usize) -> f32 {
        if self.extension != Extension::Mirror {
            return position;
        }
        let length = self.lengths[axis];
        let periods = floor(fma(position + 0.5, 0.5 / length, 0.5));
        (fma(-2.0 * length, periods, position) + 0.5).abs() - 0.5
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

/// The weights of the four B-spline coefficients around a position that is `fraction` past the second.
#[inline(always)]
pub fn spline_weights(fraction: f32) -> [f32; 4] {
    let outer = |nearness: f32| nearness * nearness * nearness * (1.0 / 6.0);
    let inner = |distance: f32| fma(distance * distance, fma(0.5, distance, -1.0), 2.0 / 3.0);
    [outer(1.0 - fraction), inner(fraction), inner(1.0 - fraction), outer(fraction)]
}

/// The same for a position that may have an [overhang](Bounds::overhang). Of the four coefficients around such a one,
/// the inner two mirror that on the face, and the outer two its neighbour.
#[inline(always)]
pub fn overhanging_spline_weights(fraction: f32, overhang: f32) -> [f32; 4] {
    let has_overhang = overhang.abs() > 0.0;
    let weights = spline_weights(if has_overhang { overhang.abs() } else { fraction });
    let (of_face, of_neighbour) = (weights[1] + weights[2], weights[0] + weights[3]);
    let [before, after] = if overhang > 0.0 { [of_neighbour, 0.0] } else { [0.0, of_neighbour] };
    if has_overhang { [before, of_face, after, 0.0] } else { weights }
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
        // SAFETY: the texture is live, and has the kind that each method needs.
        unsafe {
            if self.fetch == Fetch::Cubic {
                self.sample_spline(thread, position)
            } else {
                self.sample_cell(thread, position)
            }
        }
    }

    /// [`sample`](Self::sample) for a texture that is cubic.
    #[inline(always)]
    pub(super) unsafe fn sample_spline(&self, thread: impl Thread, position: [f32; 3]) -> f32 {
        if self.bounds.excludes(position) {
            return self.bounds.constant;
        }
        let cell_and_weights = |axis: usize| {
            let (folded, overhang) =
                (self.bounds.fold(position[axis], axis), self.bounds.overhang(position[axis], axis));
            (floor(folded), overhanging_spline_weights(folded - floor(folded), overhang))
        };
        let (z, along_z) = cell_and_weights(0);
        let (y, along_y) = cell_and_weights(1);
        let (x, along_x) = cell_and_weights(2);
        let (last_layer, mut sum) = (self.bounds.lengths[0] as u32 - 1, 0.0);
        unrolled!(for step in 0..4 {
            // The coefficients are those of the mirrored volume, so the one beyond a face equals the one on it.
            let layer = (z as u32 + step as u32).saturating_sub(1).min(last_layer);
            let mut of_layer = 0.0;
            unrolled!(for half in 0..2 {
                let top = y + 2.0 * half as f32;
                // SAFETY: the texture is live and layered. The hardware clamps indices.
                let (left, right) = unsafe {
                    (
                        thread.gather_texels(self.handle, layer, [top, x]),
                        thread.gather_texels(self.handle, layer, [top, x + 2.0]),
                    )
                };
                unrolled!(for row in 0..2 {
                    let of_left = fma(along_x[1], left[row][1], along_x[0] * left[row][0]);
                    let of_row = fma(along_x[3], right[row][1], fma(along_x[2], right[row][0], of_left));
                    of_layer = fma(along_y[2 * half + row], of_row, of_layer);
                });
            });
            sum = fma(along_z[step], of_layer, sum);
        });
        sum
    }

    /// [`sample`](Self::sample) for a texture that is not cubic.
    #[inline(always)]
    pub(super) unsafe fn sample_cell(&self, thread: impl Thread, position: [f32; 3]) -> f32 {
        // No branch, so that several samples can be in flight.
        // SAFETY: passed on to the caller.
        let inside = unsafe { self.interpolate(thread, position) };
        if self.bounds.excludes(position) { self.bounds.constant } else { inside }
    }

    /// Calls `work` with this texture, whose settings are constants to the compiler if they are the usual ones.
    #[inline(always)]
    pub(super) fn specialized<const CUBIC: bool>(self, work: impl Fn(Self)) {
        let bounds = Bounds { extension: Extension::Constant, ..self.bounds };
        match (self.fetch, self.bounds.extension) {
            (_, Extension::Constant) if CUBIC => work(Self { bounds, ..self }),
            _ if CUBIC => work(self),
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
                Fetch::Gathered | Fetch::Cubic => {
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
