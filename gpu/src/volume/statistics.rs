//! Extremes and moments of one volume, and sums over two.

use super::inlined;
use super::layout::{Memory, Run, Typed, Walk};
use super::peak::Highest;
use super::reduce::{ReduceParams, Reduction, reduce, strided};
use super::voxel::Working;
use crate::kernel::builtin_kernel;
use crate::{Packet, Thread};

/// Sums are of the differences from a pivot, so that a large offset costs the deviation no accuracy.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Moments {
    pub min: f64,
    pub max: Highest,
    pub sum: f64,
    pub sum_of_squares: f64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Summary {
    pub min: f64,
    pub max: Highest,
    pub sum: f64,
    pub mean: f64,
    /// The sum of squared differences from the mean.
    pub scatter: f64,
}

plain_data!(Moments, Summary);

/// Reduces a layer, which the walk covers, to its [`Summary`], comparing in `f32` or `f64`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Summarize<const F32: bool> {
    pub walk: Walk,
    pub volume: Typed,
    pub layer_pitch_bytes: u64,
    pub voxel_count: u64,
}

/// What [`Summarize`] compares in.
pub trait Ordered: Working + From<f32> + Into<f64> + PartialOrd + Send {
    const NAN: Self;
    /// Both skip NaN.
    fn lesser(self, other: Self) -> Self;
    fn greater(self, other: Self) -> Self;
}

macro_rules! ordered {
    ($($type:ty),+) => {$(
        impl Ordered for $type {
            const NAN: Self = <$type>::NAN;
            #[inline(always)]
            fn lesser(self, other: Self) -> Self { self.min(other) }
            #[inline(always)]
            fn greater(self, other: Self) -> Self { self.max(other) }
        }
    )+};
}

ordered!(f32, f64);

impl<const F32: bool> Summarize<F32> {
    #[inline(always)]
    pub fn layer(&self, layer: u64) -> Typed {
        let mut volume = self.volume;
        volume.rows.address += layer * self.layer_pitch_bytes;
        volume
    }

    /// The layer's first voxel, if it is finite.
    ///
    /// # Safety
    /// The volume is live, and has this layer.
    #[inline(always)]
    pub unsafe fn pivot(&self, memory: impl Memory, layer: u64) -> f64 {
        // SAFETY: no layer is empty.
        let first = unsafe { self.layer(layer).real(memory, [0; 3]) };
        if first.is_finite() { first } else { 0.0 }
    }

    #[inline(always)]
    unsafe fn gather_as<W: Ordered, const QUADS: usize>(
        &self,
        thread: impl Thread,
        layer: u64,
        mut first: u64,
        stride: u64,
    ) -> Moments {
        crate::limit_registers!(128);
        // SAFETY: passed on to the caller.
        let (volume, pivot) = (self.layer(layer), unsafe { self.pivot(thread, layer) });
        let (mut min, mut max, mut run_of_max, mut total) = (W::NAN, W::NAN, 0, Self::EMPTY);
        let mut take = inlined(
            #[inline(always)]
            |run_index: u64, quad: [W; 4], len: u32| {
                if len > 0 {
                    let [a, b, c, d] = quad;
                    min = min.lesser(a.lesser(b).lesser(c.lesser(d)));
                    let highest = max.greater(a.greater(b).greater(c.greater(d)));
                    if highest != max {
                        (max, run_of_max) = (highest, run_index);
                    }
                }
                unrolled!(for lane in 0..4 {
                    if (lane as u32) < len {
                        let difference = quad[lane].into() - pivot;
                        total.sum += difference;
                        total.sum_of_squares += difference * difference;
                    }
                });
            },
        );

        // Packed and aligned `f32`s need no tests between their loads, so many can be in flight.
        const PACKETS: usize = 8;
        let is_packed = self.walk.width == self.voxel_count && volume.rows.address.is_multiple_of(16);
        let whole_quads = if F32 && is_packed { self.voxel_count / 4 } else { 0 };
        while first + (PACKETS as u64 - 1) * stride < whole_quads {
            let mut quads = [[0f32; 4]; PACKETS];
            for_each_below!(PACKETS, at most 8, quad => {
                let address = volume.rows.address + 16 * (first + quad as u64 * stride);
                // SAFETY: the quad lies in the layer.
                quads[quad] = unsafe { thread.load_constant::<Packet>(address) }.unpack();
            });
            for_each_below!(PACKETS, at most 8, quad => {
                take(first + quad as u64 * stride, quads[quad].map(W::from), 4);
            });
            first += PACKETS as u64 * stride;
        }
        for start in strided(first, stride * QUADS as u64, self.walk.run_count) {
            let (mut quads, mut lens) = ([[W::NAN; 4]; QUADS], [0; QUADS]);
            unrolled!(for quad in 0..QUADS {
                let run = self.walk.run(start + quad as u64 * stride);
                // SAFETY: the walk covers the layer.
                (quads[quad], lens[quad]) = (unsafe { W::load(thread, volume, run) }, run.len);
            });
            unrolled!(for quad in 0..QUADS {
                take(start + quad as u64 * stride, quads[quad], lens[quad]);
            });
        }
        if !max.into().is_nan() {
            let run = self.walk.run(run_of_max);
            // SAFETY: the run was read above.
            let [a, b, c, _] = unsafe { W::load(thread, volume, run) }.map(|value| u64::from(value != max));
            let index = self.walk.flat_index(run) + a * (1 + b * (1 + c));
            total.max = Highest { value: max.into(), index: index as f64 };
        }
        Moments { min: min.into(), ..total }
    }
}

impl<const F32: bool> Reduction for Summarize<F32> {
    type Partial = Moments;
    type Output = Summary;
    const EMPTY: Moments = Moments { min: f64::NAN, max: Highest::NONE, sum: 0.0, sum_of_squares: 0.0 };

    fn item_count(&self) -> u64 {
        self.walk.run_count
    }

    #[inline(always)]
    unsafe fn gather(&self, thread: impl Thread, layer: u64, first: u64, stride: u64) -> Moments {
        // SAFETY: passed on to the caller.
        unsafe {
            match F32 {
                true => self.gather_as::<f32, 4>(thread, layer, first, stride),
                false => self.gather_as::<f64, 1>(thread, layer, first, stride),
            }
        }
    }

    #[inline(always)]
    fn combine(a: Moments, b: Moments) -> Moments {
        let (sum, sum_of_squares) = (a.sum + b.sum, a.sum_of_squares + b.sum_of_squares);
        Moments { min: a.min.min(b.min), max: a.max.higher(b.max), sum, sum_of_squares }
    }

    #[inline(always)]
    unsafe fn finish(&self, memory: impl Memory, layer: u64, total: Moments) -> Summary {
        // SAFETY: passed on to the caller.
        let (pivot, count) = (unsafe { self.pivot(memory, layer) }, self.voxel_count as f64);
        let (sum, offset) = (total.sum + pivot * count, total.sum / count);
        let scatter = total.sum_of_squares - total.sum * offset;
        let scatter = if scatter < 0.0 { 0.0 } else { scatter };
        Summary { min: total.min, max: total.max, sum, mean: pivot + offset, scatter }
    }
}

/// Reduces two volumes to the sums of their products, absolute differences and squared differences.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Compare {
    pub walk: Walk,
    pub volumes: [Typed; 2],
}

impl Compare {
    #[inline(always)]
    pub fn terms(a: f64, b: f64) -> [f64; 3] {
        [a * b, (a - b).abs(), (a - b) * (a - b)]
    }
}

impl Reduction for Compare {
    type Partial = [f64; 3];
    type Output = [f64; 3];
    const EMPTY: [f64; 3] = [0.0; 3];

    fn item_count(&self) -> u64 {
        self.walk.run_count
    }

    #[inline(always)]
    unsafe fn gather(&self, thread: impl Thread, _: u64, first: u64, stride: u64) -> [f64; 3] {
        let mut total = Self::EMPTY;
        for index in strided(first, stride, self.walk.run_count) {
            let run: Run = self.walk.run(index);
            // SAFETY: the walk covers both volumes.
            let (a, b) =
                unsafe { (f64::load(thread, self.volumes[0], run), f64::load(thread, self.volumes[1], run)) };
            unrolled!(for lane in 0..4 {
                if (lane as u32) < run.len {
                    total = Self::combine(total, Self::terms(a[lane], b[lane]));
                }
            });
        }
        total
    }

    #[inline(always)]
    fn combine(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
        [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
    }

    #[inline(always)]
    unsafe fn finish(&self, _: impl Memory, _: u64, total: [f64; 3]) -> [f64; 3] {
        total
    }
}

builtin_kernel! {
    pub SummarizeF32(ReduceParams<Summarize<true>>) = reduce;
    pub SummarizeF64(ReduceParams<Summarize<false>>) = reduce;
    pub CompareVolumes(ReduceParams<Compare>) = reduce;
}
