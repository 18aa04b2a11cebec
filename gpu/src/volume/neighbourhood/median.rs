//! Medians of boxes: by sorting networks for 3×3×3, and by bisection for any other. No value may be NaN.

use crate::Thread;
use crate::kernel::builtin_kernel;
use crate::volume::layout::{Divisor, Memory, Pitched, ReadOnly, Walk, item_index};

/// A number, or a vector of numbers that are ordered lane by lane.
pub trait Sortable: Copy {
    fn lesser(self, other: Self) -> Self;
    fn greater(self, other: Self) -> Self;
}

impl Sortable for f32 {
    #[inline(always)]
    fn lesser(self, other: Self) -> Self {
        self.min(other)
    }

    #[inline(always)]
    fn greater(self, other: Self) -> Self {
        self.max(other)
    }
}

/// A sorting network: for each pair of places in turn, the first gets the lesser value and the second the greater.
macro_rules! exchange {
    ($values:ident: $($low:literal $high:literal),+) => {$(
        ($values[$low], $values[$high]) = ($values[$low].lesser($values[$high]), $values[$low].greater($values[$high]));
    )+};
}

#[inline(always)]
fn sorted<V: Sortable>(mut values: [V; 9]) -> [V; 9] {
    exchange!(values: 0 3, 1 7, 2 5, 4 8, 0 7, 2 4, 3 8, 5 6, 0 2, 1 3, 4 5, 7 8, 1 4);
    exchange!(values: 3 6, 5 7, 0 1, 2 4, 3 5, 6 8, 2 3, 4 5, 6 7, 1 2, 3 4, 5 6);
    values
}

/// The middle ten of two sorted squares, by Batcher's merge. With nine values more, no other can be the median.
#[inline(always)]
fn middle_ten<V: Sortable>(a: [V; 9], b: [V; 9]) -> [V; 10] {
    let mut all = [
        a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], b[0], b[1], b[2], b[3], b[4], b[5], b[6], b[7],
        b[8],
    ];
    exchange!(all: 0 9, 8 17, 8 9, 4 13, 4 8, 13 9, 2 11, 6 15, 6 11, 2 4, 6 8, 11 13, 15 9, 1 10);
    exchange!(all: 5 14, 5 10, 3 12, 7 16, 7 12, 3 5, 7 10, 12 14, 3 4, 5 6, 7 8, 10 11, 12 13, 14 15);
    [all[4], all[5], all[6], all[7], all[8], all[10], all[11], all[12], all[13], all[14]]
}

/// The tenth of 19 values in two sorted lists: the least, over all ways to take ten from their starts, of the
/// greatest taken.
#[inline(always)]
fn median_of<V: Sortable>(ten: [V; 10], nine: [V; 9]) -> V {
    let mut median = ten[9];
    crate::unrolled!(index in [0, 1, 2, 3, 4, 5, 6, 7, 8] {
        median = median.lesser(nine[index].greater(ten[8 - index]));
    });
    median
}

/// Gives `take` the medians of `count` cubes along z, of which cube `i` consists of the squares `i` to `i + 2`.
///
/// Each square is sorted once for its three cubes, and two cubes share the merge of their common squares.
#[inline(always)]
pub fn medians_along_z<V: Sortable>(
    count: u32,
    square: impl Fn(u32) -> [V; 9],
    mut take: impl FnMut(u32, V),
) {
    let (mut first, mut second, mut cube) = (sorted(square(0)), sorted(square(1)), 0);
    while cube < count {
        let (third, fourth) = (square(cube + 2), square((cube + 3).min(count + 1)));
        let (third, fourth) = (sorted(third), sorted(fourth));
        let shared = middle_ten(second, third);
        take(cube, median_of(shared, first));
        if cube + 1 < count {
            take(cube + 1, median_of(shared, fourth));
        }
        (first, second, cube) = (third, fourth, cube + 2);
    }
}

/// The slices that a thread of [`MedianOfCubes`] takes.
pub const COLUMN_DEPTH: u32 = 32;

/// For one volume, with its edge repeated.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CubesParams {
    /// Over single columns: its slices are groups of [`COLUMN_DEPTH`].
    pub walk: Walk,
    pub source: Pitched,
    pub target: Pitched,
    pub shape: [u32; 3],
}

#[inline(always)]
unsafe fn median_of_cubes(thread: impl Thread, params: &CubesParams) {
    let run = params.walk.run(item_index(thread, 0, 1));
    if run.len == 0 {
        return;
    }
    let [depth, height, width] = params.shape;
    let (front, y, x) = (run.slice as u32 * COLUMN_DEPTH, run.y as u32, run.x as u32);
    let around = |index: u32, length: u32| [index.saturating_sub(1), index, (index + 1).min(length - 1)];
    let ([above, _, below], [left, _, right]) = (around(y, height), around(x, width));
    medians_along_z(
        COLUMN_DEPTH.min(depth - front),
        #[inline(always)]
        |square| {
            let z = (front + square).saturating_sub(1).min(depth - 1);
            // SAFETY: all three indices are clamped to the source, which is not the target.
            let at = |y, x| unsafe { thread.load_constant::<f32>(params.source.of_f32([z, y, x])) };
            [
                at(above, left),
                at(above, x),
                at(above, right),
                at(y, left),
                at(y, x),
                at(y, right),
                at(below, left),
                at(below, x),
                at(below, right),
            ]
        },
        // SAFETY: the column lies in the target, and belongs to this thread.
        |cube, median| unsafe { thread.store_global(params.target.of_f32([front + cube, y, x]), median) },
    );
}

/// The medians of any window, from a source with margins of its radius.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct WindowMedian {
    /// For a GPU: over the single voxels of the target, one for each thread.
    pub walk: Walk,
    pub target: Pitched,
    pub padded: Pitched,
    pub target_depth: Divisor,
    /// Odd lengths.
    pub sides: [u32; 3],
}

impl WindowMedian {
    /// Calls `take` with each voxel of the window of `index`, and those of the next windows along x.
    #[inline(always)]
    unsafe fn scan<const N: usize>(
        &self,
        memory: impl Memory,
        [slice, y, x]: [u32; 3],
        mut take: impl FnMut([f32; N]),
    ) where
        [f32; N]: bytemuck::Pod,
    {
        let front = slice + self.target_depth.divide_small(slice).0 * (self.sides[0] - 1);
        for z in front..front + self.sides[0] {
            for y in y..y + self.sides[1] {
                let start = self.padded.of_f32([z, y, x]);
                for step in 0..self.sides[2] {
                    // SAFETY: the margins hold the rest of each window.
                    take(unsafe { memory.load(start + 4 * u64::from(step)) });
                }
            }
        }
    }

    /// The medians of `N` neighbours along x. Each pass halves the range of values that holds the median, and
    /// then shrinks it to values of the window, so that it closes on one after about log₂ of their number.
    ///
    /// # Safety
    /// The padded source is live and not being written, and holds all `N` windows.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "loops over lanes vectorise best in this form")]
    pub unsafe fn bisect<const N: usize>(&self, memory: impl Memory, index: [u32; 3]) -> [f32; N]
    where
        [f32; N]: bytemuck::Pod,
    {
        let half = self.sides[0] * self.sides[1] * self.sides[2] / 2;
        let (mut low, mut high) = ([f32::INFINITY; N], [f32::NEG_INFINITY; N]);
        // Unlike `min` and `max`, these are one instruction on a CPU.
        let (lesser, greater) =
            (|a: f32, b: f32| if a < b { a } else { b }, |a: f32, b: f32| if a > b { a } else { b });
        // SAFETY: the caller vouches for the windows.
        unsafe {
            self.scan::<N>(
                memory,
                index,
                #[inline(always)]
                |values| {
                    for lane in 0..N {
                        (low[lane], high[lane]) =
                            (lesser(low[lane], values[lane]), greater(high[lane], values[lane]));
                    }
                },
            );
        }
        while (0..N).fold(false, |is_open, lane| is_open | (low[lane] < high[lane])) {
            let mut pivot = low;
            for lane in 0..N {
                let middle = 0.5 * low[lane] + 0.5 * high[lane];
                pivot[lane] = if middle < high[lane] { greater(middle, low[lane]) } else { low[lane] };
            }
            let (mut count, mut below, mut above) = ([0u32; N], low, high);
            // SAFETY: as above.
            unsafe {
                self.scan::<N>(
                    memory,
                    index,
                    #[inline(always)]
                    |values| {
                        for lane in 0..N {
                            let (value, is_below) = (values[lane], values[lane] <= pivot[lane]);
                            count[lane] += u32::from(is_below);
                            below[lane] =
                                greater(below[lane], if is_below { value } else { f32::NEG_INFINITY });
                            above[lane] = lesser(above[lane], if is_below { f32::INFINITY } else { value });
                        }
                    },
                );
            }
            for lane in 0..N {
                high[lane] = if count[lane] > half { below[lane] } else { high[lane] };
                low[lane] = if count[lane] > half { low[lane] } else { above[lane] };
            }
        }
        low
    }
}

#[inline(always)]
unsafe fn median_of_windows(thread: impl Thread, params: &WindowMedian) {
    let run = params.walk.run(item_index(thread, 0, 1));
    if run.len > 0 {
        let index = [run.slice as u32, run.y as u32, run.x as u32];
        // SAFETY: the padded source holds the window of each voxel of the target, and this one is this thread's.
        unsafe {
            thread.store_global(params.target.of_f32(index), params.bisect::<1>(ReadOnly(thread), index)[0])
        }
    }
}

builtin_kernel! {
    pub MedianOfCubes(CubesParams) = median_of_cubes;
    pub MedianOfWindows(WindowMedian) = median_of_windows;
}
