//! The highest voxel near the origin of a periodic map, and its position between voxels.

use super::layout::{Memory, Typed, Walk};
use super::reduce::{ReduceParams, Reduction, reduce, strided};
use super::remap::Extension;
use crate::Thread;
use crate::kernel::builtin_kernel;

/// The highest value so far, and the first place where it stands.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Highest {
    pub value: f64,
    /// A whole number.
    pub index: f64,
}

plain_data!(Highest);

impl Highest {
    pub const NONE: Self = Self { value: f64::NAN, index: 0.0 };

    /// NaN never wins, and of equal values the first does.
    #[inline(always)]
    pub fn higher(self, other: Self) -> Self {
        let earlier = other.value == self.value && other.index < self.index;
        let first_number = self.value.is_nan() && !other.value.is_nan();
        if other.value > self.value || earlier || first_number { other } else { self }
    }
}

/// How a peak is placed between voxels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u32)]
pub enum Refinement {
    /// It stays on the highest voxel.
    None,
    /// At the top of a parabola through that voxel and its two neighbours, axis by axis. A constant background
    /// has no effect.
    #[default]
    Parabola,
    /// At the centre of mass of the positive values in the 5×5×5 voxels around it, as in EMAN2. A positive
    /// background pulls it to the voxel.
    CentreOfMass,
}

/// Reduces a layer to the signed position (z, y, x) and the value of its peak.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct WrappedPeak {
    /// Single voxels of the window.
    window: Walk,
    volume: Typed,
    shape: [u32; 3],
    reach: [u32; 3],
    refinement: Refinement,
}

impl WrappedPeak {
    pub fn new(volume: Typed, shape: [u32; 3], reach: [u32; 3], refinement: Refinement) -> Self {
        let window = Walk::new(reach.map(|reach| 2 * u64::from(reach) + 1), 1);
        Self { window, volume, shape, reach, refinement }
    }

    #[inline(always)]
    fn position(&self, index: u64) -> [i32; 3] {
        let (run, reach) = (self.window.run(index), self.reach.map(|reach| reach as i32));
        [run.slice as i32 - reach[0], run.y as i32 - reach[1], run.x as i32 - reach[2]]
    }

    #[inline(always)]
    unsafe fn value(&self, memory: impl Memory, layer: u64, [z, y, x]: [i32; 3]) -> f64 {
        let wrap = |index: i32, length: u32| {
            let index = if index < 0 { index + length as i32 } else { index };
            u64::from(Extension::Wrap.source(index, length).unwrap_or(0))
        };
        let [depth, height, width] = self.shape;
        // SAFETY: wrapped indices lie in the layer.
        unsafe {
            self.volume
                .real(memory, [layer * u64::from(depth) + wrap(z, depth), wrap(y, height), wrap(x, width)])
        }
    }

    /// # Safety
    /// The volume is live, and has this layer.
    #[inline(always)]
    pub unsafe fn search(
        &self,
        memory: impl Memory,
        layer: u64,
        indices: impl Iterator<Item = u64>,
    ) -> Highest {
        let mut highest = Highest::NONE;
        for index in indices {
            // SAFETY: passed on to the caller.
            let value = unsafe { self.value(memory, layer, self.position(index)) };
            highest = highest.higher(Highest { value, index: index as f64 });
        }
        highest
    }
}

/// The offset of the top from the middle of three values, or zero unless they bend down.
#[inline(always)]
fn parabola_top(before: f64, middle: f64, after: f64) -> f64 {
    let bend = 2.0 * middle - before - after;
    if bend > 0.0 && bend.is_finite() { (0.5 * (after - before) / bend).clamp(-0.5, 0.5) } else { 0.0 }
}

#[inline(always)]
fn centre_of_mass(value_at: impl Fn([i32; 3]) -> f64) -> [f64; 3] {
    let (mut mass, mut moments) = (0.0, [0.0; 3]);
    for index in 0..125 {
        let offset = [index / 25 - 2, index / 5 % 5 - 2, index % 5 - 2];
        let weight = value_at(offset).max(0.0);
        mass += weight;
        moments = [0, 1, 2].map(|axis| moments[axis] + weight * f64::from(offset[axis]));
    }
    if mass > 0.0 && mass.is_finite() { moments.map(|moment| moment / mass) } else { [0.0; 3] }
}

impl Reduction for WrappedPeak {
    type Partial = Highest;
    type Output = [f64; 4];
    const EMPTY: Highest = Highest::NONE;

    fn item_count(&self) -> u64 {
        self.window.run_count
    }

    #[inline(always)]
    unsafe fn gather(&self, thread: impl Thread, layer: u64, first: u64, stride: u64) -> Highest {
        // SAFETY: passed on to the caller.
        unsafe { self.search(thread, layer, strided(first, stride, self.window.run_count)) }
    }

    #[inline(always)]
    fn combine(a: Highest, b: Highest) -> Highest {
        a.higher(b)
    }

    #[inline(always)]
    unsafe fn finish(&self, memory: impl Memory, layer: u64, Highest { value, index }: Highest) -> [f64; 4] {
        if value.is_nan() {
            return [0.0, 0.0, 0.0, value];
        }
        let [z, y, x] = self.position(index as u64);
        // SAFETY: passed on to the caller.
        let value_at =
            |[dz, dy, dx]: [i32; 3]| unsafe { self.value(memory, layer, [z + dz, y + dy, x + dx]) };
        let mut offset = [0.0; 3];
        match self.refinement {
            Refinement::None => {}
            Refinement::CentreOfMass => offset = centre_of_mass(value_at),
            Refinement::Parabola => {
                unrolled!(for axis in 0..3 {
                    let step = [0, 1, 2].map(|other| i32::from(other == axis));
                    offset[axis] = parabola_top(value_at(step.map(|step| -step)), value, value_at(step));
                });
            }
        }
        let refined = |index: i32, axis: usize| {
            f64::from(index) + if self.shape[axis] > 1 { offset[axis] } else { 0.0 }
        };
        [refined(z, 0), refined(y, 1), refined(x, 2), value]
    }
}

builtin_kernel! {
    pub FindWrappedPeak(ReduceParams<WrappedPeak>) = reduce;
}
