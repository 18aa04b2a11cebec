//! Squared distances to the nearest voxel that reaches a level. They add up over the axes, so a pass along each gives
//! the Euclidean distance.

use crate::kernel::builtin_kernel;
use crate::volume::elementary::SoftEdge;
use crate::volume::layout::{Divisor, Pitched, Walk, item_index};
use crate::{Thread, WARP_SIZE};

/// How far a pass looks along its axis.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reach {
    /// What is further away may not be seen.
    pub voxels: u32,
    /// The length of a voxel.
    pub step: f32,
}

impl Reach {
    #[inline(always)]
    pub fn squared_distance(self, offset: i32) -> f32 {
        let distance = offset as f32 * self.step;
        distance * distance
    }
}

/// The voxels of a row that a warp takes, as four words with a bit for each.
pub const STRETCH: u32 = 4 * WARP_SIZE;

/// The first pass, along x. The walk is over stretches, one for each warp.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SeedParams {
    pub walk: Walk,
    pub source: Pitched,
    pub target: Pitched,
    pub level: f32,
    pub reach: Reach,
}

#[inline(always)]
unsafe fn measure_along_rows(thread: impl Thread, params: &SeedParams) {
    /// The place of a seed that is not there.
    const FAR: i32 = 1 << 29;
    const WORD: i32 = WARP_SIZE as i32;
    let run = params.walk.run(item_index(thread, 0, 1) / u64::from(WARP_SIZE));
    if run.len == 0 {
        return;
    }
    let (row, start, lane) = (params.source.row(run.slice, run.y), run.x as i32, thread.lane());
    let value = |first: i32| {
        let x = (first + lane as i32) as u32;
        if u64::from(x) < params.walk.width {
            // SAFETY: the voxel lies in the source's row.
            unsafe { thread.load_constant(row + 4 * u64::from(x)) }
        } else {
            f32::NAN
        }
    };
    let seeds = |value: f32| thread.ballot(value >= params.level);
    let last_of = |word: u32, first: i32, otherwise: i32| {
        if word == 0 { otherwise } else { first + WORD - 1 - word.leading_zeros() as i32 }
    };
    let first_of = |word: u32, first: i32, otherwise: i32| {
        if word == 0 { otherwise } else { first + word.trailing_zeros() as i32 }
    };

    // The stretch, with a word on either side.
    let (mut values, mut words) = ([0.0; 6], [0; 6]);
    let start_of = |word: usize| start + (word as i32 - 1) * WORD;
    unrolled!(for word in 0..6 {
        values[word] = value(start_of(word))
    });
    unrolled!(for word in 0..6 {
        words[word] = seeds(values[word])
    });
    let (mut before, mut after) =
        (last_of(words[0], start_of(0), -FAR), first_of(words[5], start_of(5), FAR));
    let mut seen = WORD;
    while (seen as u32) < params.reach.voxels && (before == -FAR || after == FAR) {
        let (left, right) = (start_of(0) - seen, start_of(5) + seen);
        before = before.max(last_of(seeds(value(left)), left, -FAR));
        after = after.min(first_of(seeds(value(right)), right, FAR));
        seen += WORD;
    }

    // For each word of the stretch, the nearest seeds outside it.
    let (mut befores, mut afters) = ([before; 4], [after; 4]);
    unrolled!(for own in 0..3 {
        befores[own + 1] = last_of(words[own + 1], start_of(own + 1), befores[own])
    });
    unrolled!(for back in 0..3 {
        afters[2 - back] = first_of(words[4 - back], start_of(4 - back), afters[3 - back])
    });
    unrolled!(for own in 0..4 {
        let (word, first) = (words[own + 1], start_of(own + 1));
        let x = first + lane as i32;
        let to_the_left = x - last_of(word & u32::MAX >> (31 - lane), first, befores[own]);
        let offset = to_the_left.min(first_of(word & u32::MAX << lane, first, afters[own]) - x);
        let squared = if offset < FAR / 2 { params.reach.squared_distance(offset) } else { f32::INFINITY };
        if (x as u64) < params.walk.width {
            // SAFETY: the voxel lies in the target, and belongs to this thread.
            unsafe { thread.store_global(params.target.row(run.slice, run.y) + 4 * x as u64, squared) };
        }
    });
}

/// The rows of a column that a thread takes.
pub const STRIP: usize = 8;

/// A pass across rows. For one along z, pass pitches that make slices of the rows.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SpreadParams {
    /// Over slices, strips and single columns, one for each thread.
    pub walk: Walk,
    pub source: Pitched,
    pub target: Pitched,
    pub slices_per_layer: Divisor,
    /// Of the source and of the target.
    pub layer_pitches_bytes: [u64; 2],
    pub height: u32,
    pub reach: Reach,
    /// Nonzero in the last pass, which stores the edge at each distance.
    pub is_last: u32,
    pub edge: SoftEdge,
}

#[inline(always)]
unsafe fn spread_across_rows(thread: impl Thread, params: &SpreadParams) {
    /// Loads in flight.
    const BATCH: usize = 4;
    let run = params.walk.run(item_index(thread, 0, 1));
    if run.len == 0 {
        return;
    }
    let (layer, slice) = params.slices_per_layer.divide(run.slice);
    let column =
        |rows: Pitched, layer_pitch_bytes: u64| rows.row(slice, 0) + layer * layer_pitch_bytes + 4 * run.x;
    let source = column(params.source, params.layer_pitches_bytes[0]);
    let (top, last) = (run.y as u32 * STRIP as u32, params.height - 1);
    let end = params.height.min(top + STRIP as u32 + params.reach.voxels);
    let (mut first, mut least) = (top.saturating_sub(params.reach.voxels), [f32::INFINITY; STRIP]);
    // The squared distances of the batch's rows from the strip's, which slide along with it.
    let mut squares = [0.0; STRIP + BATCH - 1];
    let square = |first: u32, place: usize| {
        params.reach.squared_distance((first + place as u32 + 1) as i32 - (top + STRIP as u32) as i32)
    };
    for_each_below!(STRIP - 1, at most 8, place => { squares[place] = square(first, place) });
    while first < end {
        crate::keep_rolled();
        let mut values = [0f32; BATCH];
        unrolled!(for item in 0..BATCH {
            // Past the end the last row counts again. For the rows that exist, that distance is too great to win.
            let row = (first + item as u32).min(last);
            // SAFETY: the row lies in the source.
            values[item] =
                unsafe { thread.load_constant(source + u64::from(row) * params.source.row_pitch_bytes) };
            squares[STRIP - 1 + item] = square(first, STRIP - 1 + item);
        });
        unrolled!(for item in 0..BATCH {
            for_each_below!(STRIP, at most 8, row => {
                least[row] = least[row].min(values[item] + squares[STRIP - 1 + item - row]);
            });
        });
        for_each_below!(STRIP - 1, at most 8, place => { squares[place] = squares[place + BATCH] });
        first += BATCH as u32;
    }
    let target = column(params.target, params.layer_pitches_bytes[1]);
    for_each_below!(STRIP, at most 8, row => {
        let y = top + row as u32;
        if y <= last {
            let value = if params.is_last != 0 { params.edge.at_root_of(least[row]) } else { least[row] };
            // SAFETY: the voxel lies in the target, and belongs to this thread.
            unsafe { thread.store_global(target + u64::from(y) * params.target.row_pitch_bytes, value) };
        }
    });
}

builtin_kernel! {
    pub MeasureAlongRows(SeedParams) = measure_along_rows;
    pub SpreadAcrossRows(SpreadParams) = spread_across_rows;
}
