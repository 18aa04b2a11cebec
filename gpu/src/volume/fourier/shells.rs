//! Sums over the shells of two half spectra, for their Fourier shell correlation.
//!
//! Along a row the radius only grows, so a shell is one run of its bins. A thread keeps to one shell and finds that
//! run in row after row. This needs no atomics, and its order is fixed.

use crate::kernel::builtin_kernel;
use crate::math::sqrt_f64;
use crate::volume::layout::{Divisor, Memory, Pitched, ReadOnly};
use crate::volume::voxel::Complex;
use crate::{Global, GlobalMut, Thread, WARP_SIZE, warp};

/// The sums of Re(a b*), |a|² and |b|².
pub type Sums = [f64; 3];

#[inline(always)]
pub fn add(a: Sums, b: Sums) -> Sums {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

/// A line is the up to four rows (±z, ±y), which have the same radii.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shells {
    pub spectra: [Pitched; 2],
    pub lines_per_slice: Divisor,
    /// The size of a bin along z and y, in shells.
    pub bin_sizes: [f64; 2],
    pub bins_per_shell_along_x: f64,
    /// Of the real boxes.
    pub shape: [u32; 3],
    pub count: u32,
}

/// The rows of a line in both spectra.
pub struct Line {
    rows: [[u64; 2]; 4],
    /// Below 1 where rows are their own opposites, and so appear twice.
    weight: f64,
    /// Of its first bin, in shells.
    squared_radius: f64,
}

impl Shells {
    #[inline(always)]
    pub fn line_count(&self) -> u64 {
        u64::from(self.shape[0] / 2 + 1) * self.lines_per_slice.value
    }

    #[inline(always)]
    pub fn line(&self, layer: u64, index: u64) -> Line {
        let (z, y) = self.lines_per_slice.divide(index);
        let (depth, height) = (u64::from(self.shape[0]), u64::from(self.shape[1]));
        let opposite = |bin: u64, length: u64| if bin == 0 { 0 } else { length - bin };
        let (minus_z, minus_y) = (opposite(z, depth), opposite(y, height));
        let row = |z: u64, y: u64| {
            [self.spectra[0].row(layer * depth + z, y), self.spectra[1].row(layer * depth + z, y)]
        };
        let (along_z, along_y) =
            (f64::from(z as u32) * self.bin_sizes[0], f64::from(y as u32) * self.bin_sizes[1]);
        Line {
            rows: [row(z, y), row(z, minus_y), row(minus_z, y), row(minus_z, minus_y)],
            weight: if z == minus_z { 0.5 } else { 1.0 } * if y == minus_y { 0.5 } else { 1.0 },
            squared_radius: along_z * along_z + along_y * along_y,
        }
    }

    /// The first bin of a line whose radius rounds to `shell` or more.
    #[inline(always)]
    pub fn first_bin(&self, line: &Line, shell: u32) -> u32 {
        let inner = f64::from(shell) - 0.5;
        let rest = inner * inner - line.squared_radius;
        if shell == 0 || rest <= 0.0 {
            return 0;
        }
        let place = sqrt_f64(rest) * self.bins_per_shell_along_x;
        let floor = (place as u32).min(self.shape[2]);
        (floor + u32::from(f64::from(floor) < place)).min(self.shape[2] / 2 + 1)
    }

    /// The sums over some bins of a line, and over their opposites, which a half spectrum leaves out.
    ///
    /// # Safety
    /// The spectra are live and not being written, and the bins lie in their rows.
    #[inline(always)]
    pub unsafe fn sum(&self, memory: impl Memory, line: &Line, bins: core::ops::Range<u32>) -> Sums {
        let mut total = [0.0; 3];
        for x in bins {
            let mut pairs = [[0u64; 2]; 4];
            unrolled!(for row in 0..4 {
                let [a, b] = line.rows[row];
                // SAFETY: the bin lies in both rows.
                pairs[row] =
                    unsafe { [memory.load(a + 8 * u64::from(x)), memory.load(b + 8 * u64::from(x))] };
            });
            let mut sums = [0.0; 3];
            unrolled!(for row in 0..4 {
                let [a, b] = pairs[row].map(|bits| bytemuck::cast::<u64, Complex>(bits).map(f64::from));
                sums = add(
                    sums,
                    [a[0] * b[0] + a[1] * b[1], a[0] * a[0] + a[1] * a[1], b[0] * b[0] + b[1] * b[1]],
                );
            });
            let weight = if x == 0 || 2 * x == self.shape[2] { line.weight } else { 2.0 * line.weight };
            total = add(total, [weight * sums[0], weight * sums[1], weight * sums[2]]);
        }
        total
    }
}

/// The lines of each layer are dealt out to groups. A group has a thread for each shell.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct GatherParams {
    pub shells: Shells,
    /// The number of shells, rounded up to whole warps.
    pub group_size: Divisor,
    pub groups: Divisor,
    /// By layer, shell and group.
    pub partials: GlobalMut<Sums>,
    pub layers: u64,
}

#[inline(always)]
unsafe fn gather_shells(thread: impl Thread, params: &GatherParams) {
    let shells = &params.shells;
    let (rest, shell) = params.group_size.divide(thread.global_index());
    let (layer, group) = params.groups.divide(rest);
    if layer >= params.layers || shell >= shells.count.into() {
        return;
    }
    let mut total = [0.0; 3];
    // SAFETY: the layer and the lines are in range, runs end within their rows, and each partial has one thread.
    unsafe {
        for index in strided(group, params.groups.value, shells.line_count()) {
            let line = shells.line(layer, index);
            let bins = shells.first_bin(&line, shell as u32)..shells.first_bin(&line, shell as u32 + 1);
            total = add(total, shells.sum(ReadOnly(thread), &line, bins));
        }
        params.partials.set(
            thread,
            (layer * u64::from(shells.count) + shell) * params.groups.value + group,
            total,
        );
    }
}

/// Each total has a warp.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TotalParams {
    /// `groups` for each total.
    pub partials: Global<Sums>,
    pub totals: GlobalMut<Sums>,
    pub groups: u64,
}

#[inline(always)]
unsafe fn total_shells(thread: impl Thread, params: &TotalParams) {
    let index = thread.global_index() / u64::from(WARP_SIZE);
    if index >= params.totals.len() {
        return;
    }
    let mut total = [0.0; 3];
    // SAFETY: the partials of this total are in range, and one lane writes it.
    unsafe {
        for group in strided(thread.lane().into(), WARP_SIZE.into(), params.groups) {
            total = add(total, params.partials.get(thread, index * params.groups + group));
        }
        total = warp::reduce(thread, total, add);
        if thread.lane() == 0 {
            params.totals.set(thread, index, total);
        }
    }
}

builtin_kernel! {
    pub GatherShells(GatherParams) = gather_shells;
    pub TotalShells(TotalParams) = total_shells;
}

/// `(first..end).step_by(stride)`, without its division.
#[inline(always)]
fn strided(mut first: u64, stride: u64, end: u64) -> impl Iterator<Item = u64> {
    core::iter::from_fn(move || {
        let index = first;
        first += stride;
        (index < end).then_some(index)
    })
}
