//! Filters that act along one axis while its lines are being transformed, which saves the adaptive filter a pass over
//! memory for each.

use super::filter::{Part, Radial, Response};
use super::line_fft::{GlobalLine, LinePlan, Share, swapped};
use crate::kernel::builtin_kernel;
use crate::volume::inlined;
use crate::volume::layout::Divisor;
use crate::volume::voxelwise::tensor::magnitude;
use crate::{Global, Thread, WARP_SIZE, limit_registers};

/// The lines along z or y of a volume of complex numbers. They are numbered along x first.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Columns {
    pub address: u64,
    /// Between the values of a line.
    pub pitch_bytes: u64,
    /// Between lines along the axis that is neither theirs nor x.
    pub outer_pitch_bytes: u64,
    pub width: Divisor,
    pub count: u32,
}

impl Columns {
    /// The thread's share, its line, and that line's index along the outer axis and x.
    #[inline(always)]
    fn of_thread(&self, thread: impl Thread, plan: &LinePlan) -> (Share, GlobalLine, [u32; 2]) {
        let first = thread.block_index()[0] << plan.line_bits;
        let share = plan.share(thread, self.count - first);
        let (outer, x) = self.width.divide_small(first + share.line);
        let address = self.address + u64::from(outer) * self.outer_pitch_bytes + 8 * u64::from(x);
        (share, GlobalLine { address, pitch_bytes: self.pitch_bytes }, [outer, x])
    }
}

/// Multiplies a half spectrum by a response, and transforms it back along z.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct InvertParams {
    pub plan: LinePlan,
    /// The bin at each place of the scrambled order.
    pub bins: Global<u32>,
    /// It has the target's layout, and is apart from it.
    pub source_address: u64,
    pub target: Columns,
    /// For [`InvertBothParts`]: where the odd part goes, in the same layout. The target then takes the even one.
    pub odd_target_address: u64,
    pub response: Response,
}

/// With `BOTH_PARTS`, a block reads half as many lines, and the second half of its tile takes their odd parts. The two
/// share their loads and most of their response.
#[inline(always)]
unsafe fn invert_filtered<const BOTH_PARTS: bool>(thread: impl Thread, params: &InvertParams) {
    /// The loads that a thread has in flight.
    const BATCH: usize = 16;
    limit_registers!(80);
    let plan = &params.plan;
    let read_lines = LinePlan { line_bits: plan.line_bits - u32::from(BOTH_PARTS), ..*plan };
    let (share, target, [y, x]) = params.target.of_thread(thread, &read_lines);
    let in_volume_at =
        |address: u64| GlobalLine { address: address + (target.address - params.target.address), ..target };
    let source = in_volume_at(params.source_address);
    let line = plan.tile().0.skip(share.line);

    let mut first = share.first;
    while first < plan.length {
        let place = |item: usize| first + item as u32 * share.step;
        let mut values = [0u64; BATCH];
        // SAFETY: the places lie in the line, and in the tile they belong to this thread.
        unsafe {
            for_each_below!(BATCH, at most 32, item => {
                let bin = params.bins.get(thread, place(item).min(plan.length - 1));
                values[item] = thread.load_constant(source.at(bin));
            });
            for_each_below!(BATCH, at most 32, item => {
                if place(item) < plan.length {
                    line.set(thread, place(item) * plan.pitch(), values[item]);
                }
            });
        }
        first = place(BATCH);
    }

    let across = params.response.terms(1, y as i32).join(params.response.terms(2, x as i32));
    let multiply = inlined(
        #[inline(always)]
        |response: Response| {
            let mut place = share.first;
            while place < plan.length {
                // SAFETY: these are the places that this thread wrote above, and the same in the second half.
                unsafe {
                    let terms = across.join(response.terms(0, params.bins.get(thread, place) as i32));
                    let bin = bytemuck::cast(line.get(thread, place * plan.pitch()));
                    let filtered =
                        |response: Response| bytemuck::cast(swapped(response.apply(bin, response.at(terms))));
                    if BOTH_PARTS {
                        let odd_place = place * plan.pitch() + read_lines.line_count();
                        line.set(
                            thread,
                            place * plan.pitch(),
                            filtered(Response { part: Part::Even, ..response }),
                        );
                        line.set(thread, odd_place, filtered(Response { part: Part::Odd, ..response }));
                    } else {
                        line.set(thread, place * plan.pitch(), filtered(response));
                    }
                }
                place += share.step;
            }
        },
    );
    // Constants in place of these fields leave loops without branches.
    let usual =
        if BOTH_PARTS { (Radial::LogNormal, 1, Part::Even) } else { (Radial::HighPass, 1, Part::Even) };
    if (params.response.radial, params.response.order, params.response.part) == usual {
        multiply(Response { radial: usual.0, order: usual.1, part: usual.2, ..params.response });
    } else {
        multiply(params.response);
    }

    // In either half of the tile, a thread's line comes from the column that it read.
    let has_column = (thread.block_index()[0] << read_lines.line_bits) + share.line < params.target.count;
    let share = plan.share(thread, if has_column { plan.line_count() } else { 0 });
    let is_odd = share.line >= read_lines.line_count();
    // SAFETY: the tile is filled, and the targets' lines belong to this block.
    unsafe {
        plan.invert(thread, share, if is_odd { in_volume_at(params.odd_target_address) } else { target })
    }
}

/// A periodic convolution along z or y, in place. The gains are real and even, so two real neighbours along x can pass
/// for one complex number.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ColumnsParams {
    pub plan: LinePlan,
    /// In the scrambled order.
    pub gains: Global<f32>,
    pub columns: Columns,
}

#[inline(always)]
unsafe fn convolve_columns(thread: impl Thread, params: &ColumnsParams) {
    limit_registers!(80);
    let (share, line, _) = params.columns.of_thread(thread, &params.plan);
    // SAFETY: the lines belong to this block.
    unsafe { params.plan.convolve(thread, share, params.gains, Some(line)) }
}

/// The same along x, of the magnitudes of a real and an imaginary volume. The result replaces the real one. Two rows
/// make one line, and an odd last row pairs with itself.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RowsParams {
    pub plan: LinePlan,
    pub gains: Global<f32>,
    pub real_address: u64,
    pub imaginary_address: u64,
    /// Of both, whose slices follow each other without a gap.
    pub row_pitch_bytes: u64,
    pub row_count: u32,
}

#[inline(always)]
unsafe fn convolve_magnitudes(thread: impl Thread, params: &RowsParams) {
    /// The places of which a thread has loads in flight.
    const BATCH: usize = 8;
    limit_registers!(80);
    let (plan, tile) = (&params.plan, params.plan.tile().0);
    let first_line = thread.block_index()[0] << plan.line_bits;
    let used = (params.row_count.div_ceil(2) - first_line).min(plan.line_count());
    let row_offsets = |line: u32| {
        [0, 1].map(|row| {
            u64::from((2 * (first_line + line) + row).min(params.row_count - 1)) * params.row_pitch_bytes
        })
    };

    // A warp takes a line at a time, so that it moves along the rows.
    let mut line = thread.warp();
    while line < used {
        let (offsets, mut first) = (row_offsets(line), thread.lane());
        while first < plan.length {
            let x = |item: usize| first + item as u32 * WARP_SIZE;
            let mut parts = [[[0f32; 2]; 2]; BATCH];
            // SAFETY: the places lie in rows of this block, and in the tile they belong to this thread.
            unsafe {
                for_each_below!(BATCH, at most 8, item => {
                    unrolled!(for row in 0..2 {
                        let offset = offsets[row] + 4 * u64::from(x(item).min(plan.length - 1));
                        parts[item][row] = [
                            thread.load_global(params.real_address + offset),
                            thread.load_global(params.imaginary_address + offset),
                        ];
                    });
                });
                for_each_below!(BATCH, at most 8, item => {
                    if x(item) < plan.length {
                        let magnitudes = parts[item].map(|[real, imaginary]| magnitude(real, imaginary));
                        tile.set(thread, x(item) * plan.pitch() + line, bytemuck::cast(magnitudes));
                    }
                });
            }
            first = x(BATCH);
        }
        line += thread.warp_count();
    }

    // SAFETY: the used lines of the tile are filled.
    unsafe { plan.convolve(thread, plan.share(thread, used), params.gains, None) };
    thread.sync_block();

    let mut line = thread.warp();
    while line < used {
        let (offsets, mut x) = (row_offsets(line), thread.lane());
        while x < plan.length {
            // SAFETY: the barrier follows the last stage, and the two voxels belong to this thread.
            unsafe {
                let values = swapped(bytemuck::cast(tile.get(thread, x * plan.pitch() + line)));
                unrolled!(for row in 0..2 {
                    thread.store_global(params.real_address + offsets[row] + 4 * u64::from(x), values[row]);
                });
            }
            x += WARP_SIZE;
        }
        line += thread.warp_count();
    }
}

builtin_kernel! {
    pub InvertFiltered(InvertParams) = invert_filtered::<false>;
    pub InvertBothParts(InvertParams) = invert_filtered::<true>;
    pub ConvolveColumns(ColumnsParams) = convolve_columns;
    pub ConvolveMagnitudes(RowsParams) = convolve_magnitudes;
}
