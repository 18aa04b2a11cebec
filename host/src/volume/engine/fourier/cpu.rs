//! Multidimensional transforms on the CPU's threads, from rustfft's one-dimensional ones.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use beadvox_gpu::volume::fourier::filter::{Response, Terms};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x4};
use rustfft::{Fft, FftDirection, FftPlanner};

use super::axis_terms::AxisTerms;
use super::transformer::check_sums;
use crate::volume::Complex32;
use crate::volume::engine::Layout;
use crate::volume::engine::tuning::{CPU_FFT_LINES as LINES, CPU_LANES, CPU_TASK_VOXELS};
use crate::volume::engine::{for_each_task, host_slice, host_slice_mut, vectorized};
use crate::{Device, Result};

pub(super) struct CpuPlans {
    device: Device,
    /// Forward and inverse, for each axis.
    plans: [[Arc<dyn Fft<f32>>; 2]; 3],
}

/// Two addresses.
type RowPair = [u64; 2];

/// A few lines, gathered from wherever they lie, and what their transform needs.
struct Lines<'a> {
    plan: &'a dyn Fft<f32>,
    values: Vec<Complex32>,
    scratch: Vec<Complex32>,
    gains: Vec<f32>,
}

impl Lines<'_> {
    fn transform(&mut self, count: usize) {
        self.plan.process_with_scratch(&mut self.values[..count * self.plan.len()], &mut self.scratch);
    }

    /// Multiplies lines by a response. `terms` gives those of the other two axes for each line.
    fn multiply(
        &mut self,
        count: usize,
        along: &AxisTerms,
        response: Response,
        terms: &dyn Fn(usize) -> Terms,
    ) {
        let length = self.plan.len();
        self.gains.resize(length.next_multiple_of(CPU_LANES), 0.0);
        vectorized(
            #[inline(always)]
            || {
                for (line, bins) in self.values.chunks_exact_mut(length).take(count).enumerate() {
                    along.respond(terms(line), &mut self.gains, response);
                    bins.iter_mut().zip(&self.gains).for_each(|(bin, gain)| *bin *= gain);
                }
            },
        );
    }
}

/// Neighbouring lines along z or y, in packed values.
#[derive(Clone, Copy)]
struct Bundle {
    start: *mut Complex32,
    length: usize,
    /// Between the values of a line.
    stride: usize,
    /// The first line's place within the stride, and the number of lines.
    first: usize,
    count: usize,
}

impl Bundle {
    /// Gathers the lines, calls `work`, and puts them back.
    ///
    /// # Safety
    /// They are live and in no other use, and `lines` has room for them.
    unsafe fn work_on(self, lines: &mut Lines, work: impl FnOnce(&mut Lines)) {
        let Self { start, length, stride, count, .. } = self;
        // SAFETY: both sides hold `count` lines of this length, and `lines` is memory of its own.
        unsafe {
            transpose(start, stride, lines.values.as_mut_ptr(), length, [length, count]);
            work(lines);
            transpose(lines.values.as_ptr(), length, start, stride, [count, length]);
        }
    }

    /// # Safety
    /// The lines are live and in no other use.
    unsafe fn clear(self) {
        for place in 0..self.length {
            // SAFETY: these are the values of all lines at one place, and zero bits are the number 0.
            unsafe { self.start.add(place * self.stride).write_bytes(0, self.count) };
        }
    }
}

impl CpuPlans {
    pub(super) fn new(device: &Device, shape: [usize; 3]) -> Self {
        let mut planner = FftPlanner::new();
        let both =
            |length| [FftDirection::Forward, FftDirection::Inverse].map(|way| planner.plan_fft(length, way));
        Self { device: device.clone(), plans: shape.map(both) }
    }

    /// Calls `work` for each of `groups` groups of at most `lines` lines along an axis.
    fn for_each_group(
        &self,
        axis: usize,
        inverse: bool,
        [groups, lines]: [usize; 2],
        work: &(dyn Fn(&mut Lines, usize) + Sync),
    ) {
        let plan = &*self.plans[axis][usize::from(inverse)];
        let scratch_len =
            self.plans[axis].iter().map(|plan| plan.get_inplace_scratch_len()).fold(0, usize::max);
        let per_task = (CPU_TASK_VOXELS as usize / 2).div_ceil(lines * plan.len());
        for_each_task(&self.device, groups.div_ceil(per_task), &|task| {
            let zeros = |len| vec![Complex32::ZERO; len];
            let mut lines = Lines {
                plan,
                values: zeros(lines * plan.len()),
                scratch: zeros(scratch_len),
                gains: Vec::new(),
            };
            (task * per_task..groups.min((task + 1) * per_task)).for_each(|group| work(&mut lines, group));
        });
    }

    /// Transforms packed complex values in place along z or y.
    fn outer_axis(&self, data: &Layout, axis: usize, inverse: bool) {
        if data.shape[axis] > 1 {
            self.for_each_bundle(data, axis, inverse, &|lines, bundle| {
                // SAFETY: the bundle lies in the data, and belongs to this call.
                unsafe { bundle.work_on(lines, |lines| lines.transform(bundle.count)) }
            });
        }
    }

    fn outer_axes(&self, data: &Layout, inverse: bool) {
        self.outer_axis(data, 1, inverse);
        self.outer_axis(data, 0, inverse);
    }

    /// Calls `work` for each bundle of neighbouring lines along z or y.
    fn for_each_bundle(
        &self,
        data: &Layout,
        axis: usize,
        inverse: bool,
        work: &(dyn Fn(&mut Lines, Bundle) + Sync),
    ) {
        let (length, stride) = (data.shape[axis], data.shape[axis + 1..].iter().product::<usize>());
        let (blocks, per_block) = (data.voxel_count() / (length * stride), stride.div_ceil(LINES));
        self.for_each_group(axis, inverse, [blocks * per_block, LINES.min(stride)], &|lines, group| {
            let (block, first) = (group / per_block, group % per_block * LINES);
            let start = (data.address as *mut Complex32).wrapping_add(block * length * stride + first);
            work(lines, Bundle { start, length, stride, first, count: LINES.min(stride - first) });
        });
    }

    /// Filters `source` into `target`, unless it holds a voxel that is not finite. `scratch` is a half spectrum, and
    /// the response is not the odd part.
    ///
    /// Lines on which the response is zero are not transformed. Along the last axis, a line goes forward, through the
    /// filter and back while it is in the cache.
    pub(super) fn filter(
        &self,
        source: &Layout,
        response: Response,
        scratch: &Layout,
        target: &Layout,
    ) -> Result<()> {
        let [depth, height, half] = scratch.shape;
        let has_ended = |&bin: &usize| response.has_ended_at(response.terms(2, bin as i32).rho_squared);
        let width = (1..half).find(has_ended).unwrap_or(half);
        let row_bytes = (width * size_of::<Complex32>()) as u64;
        let spectrum = &Layout { shape: [depth, height, width], ..scratch.clone() }
            .with_pitches(row_bytes, row_bytes * height as u64);
        let last_axis = if depth > 1 { 0 } else { 1 };

        self.forward_rows(source, spectrum);
        if last_axis == 0 {
            self.outer_axis(spectrum, 1, false);
        }
        let along_last = AxisTerms::new(&response, last_axis, spectrum.shape[last_axis]);
        let is_finite = AtomicBool::new(true);
        self.for_each_bundle(spectrum, last_axis, false, &|lines, bundle| {
            let terms = |line: usize| {
                let (outer, x) = ((bundle.first + line) / width, (bundle.first + line) % width);
                response.terms(1 - last_axis, outer as i32).join(response.terms(2, x as i32))
            };
            if (0..bundle.count).all(|line| response.has_ended_at(terms(line).rho_squared)) {
                // SAFETY: the bundle lies in the spectrum, and belongs to this call.
                return unsafe { bundle.clear() };
            }
            let there_and_back = |lines: &mut Lines| {
                lines.transform(bundle.count);
                // The first bin is the sum of a box.
                if bundle.first == 0 && !lines.values[0].is_finite() {
                    is_finite.store(false, Ordering::Relaxed);
                }
                lines.multiply(bundle.count, &along_last, response, &terms);
                let values = &mut lines.values[..bundle.count * bundle.length];
                self.plans[last_axis][1].process_with_scratch(values, &mut lines.scratch);
            };
            // SAFETY: as above.
            unsafe { bundle.work_on(lines, there_and_back) }
        });
        check_sums(is_finite.into_inner())?;
        if last_axis == 0 {
            self.outer_axis(spectrum, 1, true);
        }
        self.inverse_rows(spectrum, target);
        Ok(())
    }

    /// In place, on packed values.
    pub(super) fn complex(&self, data: &Layout, inverse: bool) {
        let (rows, width) = (data.row_count(), data.shape[2]);
        self.for_each_group(2, inverse, [rows, 1], &|lines, row| {
            // SAFETY: the row lies in the data, and belongs to this group.
            let values = unsafe { host_slice_mut(data.address + (8 * row * width) as u64, width) };
            lines.plan.process_with_scratch(values, &mut lines.scratch);
        });
        self.outer_axes(data, inverse);
    }

    /// Calls `work` with a line and the addresses of two real rows and their spectra, which share that line as
    /// its real and imaginary part. An odd last row pairs with itself.
    fn for_each_row_pair(
        &self,
        real: &Layout,
        spectrum: &Layout,
        inverse: bool,
        work: &(dyn Fn(&mut Lines, RowPair, RowPair) + Sync),
    ) {
        let (rows, height) = (real.row_count(), real.shape[1]);
        self.for_each_group(2, inverse, [rows.div_ceil(2), 1], &|lines, pair| {
            let pair = [2 * pair, (2 * pair + 1).min(rows - 1)].map(|row| [row / height, row % height, 0]);
            work(lines, pair.map(|row| real.address_of(row)), pair.map(|row| spectrum.address_of(row)));
        });
    }

    /// `real` may be the spectrum's own rows.
    pub(super) fn forward_real(&self, real: &Layout, spectrum: &Layout) {
        self.forward_rows(real, spectrum);
        self.outer_axes(spectrum, false);
    }

    /// Along x only. It keeps as many bins as the spectrum is wide.
    fn forward_rows(&self, real: &Layout, spectrum: &Layout) {
        let (width, half) = (real.shape[2], spectrum.shape[2]);
        self.for_each_row_pair(real, spectrum, false, &|lines, rows, spectra| {
            // SAFETY: the rows belong to this pair, and are read before their spectra are written, one at a time.
            vectorized(
                #[inline(always)]
                || unsafe {
                    let [a, b] = rows.map(|row| host_slice::<f32>(row, width));
                    for (value, (&a, &b)) in lines.values.iter_mut().zip(a.iter().zip(b)) {
                        *value = Complex32::new(a, b);
                    }
                    lines.transform(1);
                    let line = &lines.values;
                    split(line, host_slice_mut(spectra[1], half), |up, down| {
                        Complex32::new(up.im + down.im, down.re - up.re)
                    });
                    split(line, host_slice_mut(spectra[0], half), |up, down| up + down.conj());
                },
            );
        });
    }

    /// Spoils the spectrum. `real` may be its own rows.
    pub(super) fn inverse_real(&self, spectrum: &Layout, real: &Layout) {
        self.outer_axes(spectrum, true);
        self.inverse_rows(spectrum, real);
    }

    /// Along x only. Bins beyond the spectrum's width count as zero.
    fn inverse_rows(&self, spectrum: &Layout, real: &Layout) {
        let (width, half) = (real.shape[2], spectrum.shape[2]);
        self.for_each_row_pair(real, spectrum, true, &|lines, rows, spectra| {
            // SAFETY: the spectra belong to this pair, and are read before their rows are written, one at a time.
            vectorized(
                #[inline(always)]
                || unsafe {
                    let [a, b] = spectra.map(|row| host_slice::<Complex32>(row, half));
                    let (low, high) = lines.values.split_at_mut(half);
                    for (value, (a, b)) in low.iter_mut().zip(a.iter().zip(b)) {
                        *value = Complex32::new(a.re - b.im, a.im + b.re);
                    }
                    for (value, (a, b)) in high.iter_mut().rev().zip(a[1..].iter().zip(&b[1..])) {
                        *value = Complex32::new(a.re + b.im, b.re - a.im);
                    }
                    let missing = high.len().saturating_sub(half - 1);
                    high[..missing].fill(Complex32::ZERO);
                    // These bins are their own opposites, so they have no imaginary part.
                    for bin in [0, if 2 * (half - 1) == width { half - 1 } else { 0 }] {
                        low[bin] = Complex32::new(a[bin].re, b[bin].re);
                    }
                    lines.transform(1);
                    host_slice_mut(rows[1], width)
                        .iter_mut()
                        .zip(&lines.values)
                        .for_each(|(b, value)| *b = value.im);
                    host_slice_mut(rows[0], width)
                        .iter_mut()
                        .zip(&lines.values)
                        .for_each(|(a, value)| *a = value.re);
                },
            );
        });
    }
}

/// Sets each bin to half of `combine` on the line's values at that frequency and at its opposite.
#[inline(always)]
fn split(line: &[Complex32], bins: &mut [Complex32], combine: impl Fn(Complex32, Complex32) -> Complex32) {
    bins[0] = 0.5 * combine(line[0], line[0]);
    for (bin, (&up, &down)) in bins[1..].iter_mut().zip(line[1..].iter().zip(line.iter().rev())) {
        *bin = 0.5 * combine(up, down);
    }
}

/// Copies a matrix of `rows` × `columns` to its transpose, in squares that fit in registers.
///
/// # Safety
/// Both matrices lie in live memory with these distances between rows, are apart, and are not in other use.
#[inline(never)]
unsafe fn transpose(
    from: *const Complex32,
    from_stride: usize,
    to: *mut Complex32,
    to_stride: usize,
    [rows, columns]: [usize; 2],
) {
    let (from, to) = (from.cast::<f64>(), to.cast::<f64>());
    let (whole_rows, whole_columns) = (rows / SIDE * SIDE, columns / SIDE * SIDE);
    // SAFETY: every access lies in its matrix.
    dispatch!(Level::new(), simd => unsafe {
        // The short side is the inner loop, so that each cache line of the volume is visited once.
        for outer in (0..whole_rows.max(whole_columns)).step_by(SIDE) {
            for inner in (0..whole_rows.min(whole_columns)).step_by(SIDE) {
                let (row, column) = if rows >= columns { (outer, inner) } else { (inner, outer) };
                let (from, to) = (from.add(row * from_stride + column), to.add(column * to_stride + row));
                transpose_square(simd, from, from_stride, to, to_stride);
            }
        }
        for row in 0..rows {
            for column in if row < whole_rows { whole_columns } else { 0 }..columns {
                let value = from.add(row * from_stride + column).read_unaligned();
                to.add(column * to_stride + row).write_unaligned(value);
            }
        }
    });
}

const SIDE: usize = 4;

/// Each `f64` is the bits of a complex number.
///
/// # Safety
/// As for [`transpose`].
#[inline(always)]
unsafe fn transpose_square<S: Simd>(
    simd: S,
    from: *const f64,
    from_stride: usize,
    to: *mut f64,
    to_stride: usize,
) {
    let mut rows = [f64x4::splat(simd, 0.0); SIDE];
    for (index, row) in rows.iter_mut().enumerate() {
        // SAFETY: passed on to the caller.
        *row = f64x4::simd_from(simd, unsafe {
            from.add(index * from_stride).cast::<[f64; SIDE]>().read_unaligned()
        });
    }
    for _ in 0..2 {
        let ((a, b), (c, d)) = (rows[0].interleave(rows[2]), rows[1].interleave(rows[3]));
        rows = [a, b, c, d];
    }
    for (index, row) in rows.into_iter().enumerate() {
        // SAFETY: passed on to the caller.
        unsafe { to.add(index * to_stride).cast::<[f64; SIDE]>().write_unaligned(row.into()) }
    }
}
