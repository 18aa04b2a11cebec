//! The five kinds of kernel, and what they are given.

use super::drivers::{Compiled, kind};
use super::{Blend, Element, Parameter, Plain, Voxels};
use crate::volume::inlined;

/// Where a voxel lies in its volume or view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Index {
    /// The layer of a stack. It is 0 in a volume.
    pub layer: i32,
    /// The slice.
    pub z: i32,
    /// The row.
    pub y: i32,
    /// The column.
    pub x: i32,
}

impl Index {
    /// The voxel's centre as (z, y, x), for a [`Sampler`].
    #[inline(always)]
    pub fn position(self) -> [f32; 3] {
        [self.z as f32, self.y as f32, self.x as f32]
    }
}

/// Computes each voxel from its index, and from the voxels at that index in other volumes.
pub trait Map: Parameter + Compiled<kind::Map> {
    /// A voxel, a tuple with one of each source, or `()`.
    type Input: Voxels;
    /// A voxel, or a tuple with one for each target.
    type Output: Voxels;

    /// The result at one index. Name the index `_` if you need none, and packed volumes are walked as one long row.
    fn at(&self, index: Index, input: Self::Input) -> Self::Output;

    #[doc(hidden)]
    const USES_INDEX: bool = true;

    /// Calls `work` once, with a kernel that is the same in this layer. What it sets to a constant, the compiler takes
    /// out of the loop.
    #[doc(hidden)]
    #[inline(always)]
    fn specialized(&self, _layer: u32, mut work: impl FnMut(Self)) {
        work(*self)
    }
}

/// Computes each voxel from the [`Window`] around it.
pub trait Stencil: Parameter + Compiled<kind::Stencil> {
    /// A voxel, or a tuple with one of each source.
    type Input: Voxels;
    /// A voxel, or a tuple with one for each target.
    type Output: Voxels;
    /// How far the window reaches to either side along z, y and x: at most 3. For images, make the first 0.
    const RADIUS: [i32; 3] = [1; 3];

    /// The result in the middle of a window.
    fn at(&self, window: impl Window<Self::Input>) -> Self::Output;

    #[doc(hidden)]
    const USES_INDEX: bool = true;
}

/// The neighbours of a voxel, with the border beyond the faces of its layer. Only those that you ask for are read.
pub trait Window<T>: Copy {
    /// The [`Stencil::RADIUS`].
    const RADIUS: [i32; 3];

    /// The index of the middle.
    fn index(self) -> Index;

    /// The neighbour at an offset from the middle. It is fastest if the offsets are constants.
    ///
    /// # Panics
    /// If an offset exceeds the radius.
    #[track_caller]
    fn at(self, dz: i32, dy: i32, dx: i32) -> T;

    /// The voxel in the middle.
    #[inline(always)]
    fn centre(self) -> T {
        self.at(0, 0, 0)
    }

    /// Passes every offset and its voxel to `add`, with x running fastest. Unlike a loop, it is always unrolled.
    #[inline(always)]
    fn fold<S>(self, start: S, mut add: impl FnMut(S, [i32; 3], T) -> S) -> S {
        macro_rules! along {
            ($axis:literal, $start:expr, |$sum:ident, $offset:ident| $next:expr) => {{
                let (mut sum, mut step) = ($start, inlined(#[inline(always)] |$sum: S, $offset: i32| $next));
                crate::unrolled_below!(place in [0, 1, 2, 3, 4, 5, 6] below 2 * Self::RADIUS[$axis] + 1 => {
                    sum = step(sum, place as i32 - Self::RADIUS[$axis]);
                });
                sum
            }};
        }
        along!(0, start, |sum, dz| along!(1, sum, |sum, dy| along!(2, sum, |sum, dx| add(
            sum,
            [dz, dy, dx],
            self.at(dz, dy, dx)
        ))))
    }
}

/// Computes each voxel from any places of one source, which may have another shape than the target.
pub trait Gather: Parameter + Compiled<kind::Gather> {
    /// A voxel of the source.
    type Input: Element;
    /// A voxel, or a tuple with one for each target.
    type Output: Voxels;

    /// The result at an index of the target.
    fn at(&self, index: Index, source: impl Sampler<Self::Input>) -> Self::Output;

    #[doc(hidden)]
    const USES_INDEX: bool = true;

    /// See [`Map::specialized`].
    #[doc(hidden)]
    #[inline(always)]
    fn specialized(&self, mut work: impl FnMut(Self)) {
        work(*self)
    }
}

/// One layer of a source, with its border around it. Places are (z, y, x), and voxel centres are whole numbers.
pub trait Sampler<T>: Copy {
    /// Depth, height and width.
    fn shape(self) -> [i32; 3];

    /// One voxel as it is stored, or the border.
    fn voxel(self, index: [i32; 3]) -> T;

    /// The voxel that is nearest to an index, whatever the border. It takes no branch, so several reads can overlap.
    fn nearest_voxel(self, index: [i32; 3]) -> T;

    /// The value at any position, by the interpolation that the caller chose, as a `Texture` gives it.
    fn sample(self, position: [f32; 3]) -> T::Sample
    where
        T: Blend;
}

/// Combines a term from each voxel into one total.
pub trait Reduce: Parameter + Compiled<kind::Reduce> {
    /// A voxel, or a tuple with one of each source.
    type Input: Voxels;
    /// A number, or a tuple, an array or a struct of up to 128 numbers.
    type Total: Plain;
    /// The total of no voxels.
    const IDENTITY: Self::Total;

    /// The total of one voxel. Name the index `_` if you need none.
    fn term(&self, index: Index, input: Self::Input) -> Self::Total;

    /// The total of two sets of voxels. They come in any order and grouping, though always the same on one device.
    fn combine(a: Self::Total, b: Self::Total) -> Self::Total;

    /// A last step, on the device, for the total of all voxels.
    #[inline(always)]
    fn finish(&self, total: Self::Total) -> Self::Total {
        total
    }

    #[doc(hidden)]
    const USES_INDEX: bool = true;

    /// Adds a voxel to the total of some that come before it in memory.
    #[doc(hidden)]
    #[inline(always)]
    fn accumulate(&self, total: Self::Total, index: Index, input: Self::Input) -> Self::Total {
        Self::combine(total, self.term(index, input))
    }

    /// See [`Map::specialized`]. The layer is 0 if all are reduced together.
    #[doc(hidden)]
    #[inline(always)]
    fn specialized(&self, _layer: u32, mut work: impl FnMut(Self)) {
        work(*self)
    }
}

/// Adds a weight from each voxel to a bin.
pub trait Histogram: Parameter + Compiled<kind::Histogram> {
    /// A voxel, or a tuple with one of each source.
    type Input: Voxels;
    /// `u32` or `f32`.
    type Weight: Weight;

    /// The voxel's bin and weight, or `None` to leave it out. A bin beyond the last counts as a panic.
    fn bin(&self, index: Index, input: Self::Input) -> Option<(u32, Self::Weight)>;

    #[doc(hidden)]
    const USES_INDEX: bool = true;
}

/// What a [`Histogram`] adds up: `u32` into `u64`, or `f32` into `f64`.
///
/// Floats too are added as integers, with no rounding. So the order does not matter, and all devices agree.
pub trait Weight: Plain + crate::Sealed {
    /// The sum of a bin.
    type Sum;

    /// The integer counters of a bin.
    #[doc(hidden)]
    const COUNTERS: u32;
    /// Calls `add` with a counter and an amount for it.
    #[doc(hidden)]
    fn split(self, add: impl FnMut(u32, u32));
    #[doc(hidden)]
    fn sum(counters: &[u64]) -> Self::Sum;
}
