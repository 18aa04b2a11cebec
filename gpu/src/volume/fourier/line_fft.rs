//! Fourier transforms of a few lines at once, in a block's shared memory.
//!
//! Each stage works in place, so the forward transform leaves the bins in a scrambled order, and the inverse, which
//! runs the stages backward, takes them in that order. A filter between the two needs no other.

use super::butterfly::{Butterfly, product};
use crate::volume::voxel::Complex;
use crate::{Global, Packet, Shared, SharedLayout, Thread};

/// The transform of one length. Complex numbers are moved as `u64`s, which takes one access.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LinePlan {
    /// Each is a [`Stage`].
    pub stages: Global<Packet>,
    /// exp(-2πi k / `length`) for each k.
    pub twiddles: Global<u64>,
    pub length: u32,
    /// A block has 2 to this power lines.
    pub line_bits: u32,
}

/// Splits each part of a line into `radix` parts of `stride` values.
#[derive(Clone, Copy)]
pub struct Stage {
    radix: u32,
    stride: u32,
    /// The number of parts before the split.
    parts: u32,
    /// 2³¹ / `stride`, rounded up, which divides exactly for lines of up to 2¹⁵.
    reciprocal: u32,
}

impl Stage {
    pub fn packed(radix: u32, stride: u32, parts: u32) -> Packet {
        Packet([radix, stride, parts, (1u32 << 31).div_ceil(stride)])
    }
}

/// A line of complex numbers in global memory.
#[derive(Clone, Copy)]
pub struct GlobalLine {
    pub address: u64,
    pub pitch_bytes: u64,
}

impl GlobalLine {
    #[inline(always)]
    pub fn at(self, place: u32) -> u64 {
        self.address + u64::from(place) * self.pitch_bytes
    }
}

/// What a stage does besides working on shared memory.
#[derive(Clone, Copy)]
struct Pass {
    is_forward: bool,
    is_inverse: bool,
    /// Applies between the two directions, if the pass has both.
    gains: Global<f32>,
    /// Takes the place of shared memory, for the reads of a forward pass and the writes of an inverse one.
    outside: Option<GlobalLine>,
}

/// A thread's share of the work: the places or butterflies `first`, `first + step` and so on, of one line.
#[derive(Clone, Copy)]
pub struct Share {
    pub line: u32,
    pub first: u32,
    pub step: u32,
}

impl LinePlan {
    #[inline(always)]
    pub fn line_count(&self) -> u32 {
        1 << self.line_bits
    }

    /// Between the values of a line. The lines lie side by side, with a gap that spreads one line over all banks.
    #[inline(always)]
    pub fn pitch(&self) -> u32 {
        self.line_count() + 1
    }

    /// The block's lines, and their size in bytes.
    #[inline(always)]
    pub fn tile(&self) -> (Shared<u64>, u32) {
        let mut layout = SharedLayout::new();
        (layout.array(self.length.saturating_mul(self.pitch())), layout.size_bytes())
    }

    /// Neighbouring threads take neighbouring lines. A thread whose line is not among the first `used` gets nothing.
    #[inline(always)]
    pub fn share(&self, thread: impl Thread, used: u32) -> Share {
        let line = thread.index() & (self.line_count() - 1);
        let first = if line < used { thread.index() >> self.line_bits } else { self.length };
        Share { line, first, step: thread.block_size() >> self.line_bits }
    }

    /// Takes each line forward, multiplies it by `gains` in the scrambled order, and takes it back, unscaled. The line
    /// is `outside`, or else in the tile, where it ends up [`swapped`].
    ///
    /// # Safety
    /// Every thread calls it. The tables are live, and the lines are written and in no other use.
    #[inline(always)]
    pub unsafe fn convolve(
        &self,
        thread: impl Thread,
        share: Share,
        gains: Global<f32>,
        outside: Option<GlobalLine>,
    ) {
        let last = self.stages.len() as u32 - 1;
        for step in 0..2 * last + 1 {
            let stage = step.min(2 * last - step);
            let outside = outside.filter(|_| stage == 0);
            let pass = Pass { is_forward: step <= last, is_inverse: step >= last, gains, outside };
            thread.sync_block();
            // SAFETY: the stage exists, and the barrier stands between it and the one before.
            unsafe { self.run(thread, share, stage, pass) };
        }
    }

    /// Takes each line from the tile, where it lies [`swapped`] in the scrambled order, back to `target`, unscaled.
    ///
    /// # Safety
    /// As for [`convolve`](Self::convolve).
    #[inline(always)]
    pub unsafe fn invert(&self, thread: impl Thread, share: Share, target: GlobalLine) {
        for stage in (0..self.stages.len() as u32).rev() {
            let outside = (stage == 0).then_some(target);
            let pass = Pass { is_forward: false, is_inverse: true, gains: Global::EMPTY, outside };
            thread.sync_block();
            // SAFETY: the stage exists, and the barrier stands between it and the one before.
            unsafe { self.run(thread, share, stage, pass) };
        }
    }

    #[inline(always)]
    unsafe fn run(&self, thread: impl Thread, share: Share, stage: u32, pass: Pass) {
        // SAFETY: the caller names a stage of the table, and each call below has that stage's radix.
        unsafe {
            let Packet([radix, stride, parts, reciprocal]) = self.stages.get(thread, stage);
            let stage = Stage { radix, stride, parts, reciprocal };
            match stage.radix {
                8 => self.run_radix::<8>(thread, share, stage, pass),
                4 => self.run_radix::<4>(thread, share, stage, pass),
                2 => self.run_radix::<2>(thread, share, stage, pass),
                15 => self.run_radix::<15>(thread, share, stage, pass),
                9 => self.run_radix::<9>(thread, share, stage, pass),
                3 => self.run_radix::<3>(thread, share, stage, pass),
                5 => self.run_radix::<5>(thread, share, stage, pass),
                _ => self.run_radix::<7>(thread, share, stage, pass),
            }
        }
    }

    #[inline(always)]
    unsafe fn run_radix<const RADIX: usize>(
        &self,
        thread: impl Thread,
        share: Share,
        stage: Stage,
        pass: Pass,
    ) where
        [Complex; RADIX]: Butterfly,
    {
        let line = self.tile().0.skip(share.line);
        let mut butterfly = share.first;
        while butterfly < stage.parts * stage.stride {
            let stage = Stage { stride: crate::afresh(stage.stride), ..stage };
            let part = ((u64::from(butterfly) * u64::from(stage.reciprocal)) >> 31) as u32;
            let offset = butterfly - part * stage.stride;
            let first = part * RADIX as u32 * stage.stride + offset;
            let place = |leg: usize| first + leg as u32 * stage.stride;
            let mut values = [[0.0; 2]; RADIX];
            // SAFETY: the places lie in the line and belong to this butterfly, and the tables have the line's length.
            unsafe {
                match pass.outside.filter(|_| pass.is_forward) {
                    Some(source) => for_each_below!(RADIX, at most 32, leg => {
                        values[leg] = bytemuck::cast(thread.load_global::<u64>(source.at(place(leg))));
                    }),
                    None => for_each_below!(RADIX, at most 32, leg => {
                        values[leg] = bytemuck::cast(line.get(thread, place(leg) * self.pitch()));
                    }),
                }
                if pass.is_forward {
                    values = values.transformed();
                }
                // The inverse is the forward transform of values whose parts have changed places. They stay that way
                // from the gains to the last write.
                if pass.is_forward & pass.is_inverse {
                    for_each_below!(RADIX, at most 32, leg => {
                        let gain = pass.gains.get(thread, place(leg));
                        values[leg] = swapped(values[leg]).map(|part| gain * part);
                    });
                }
                if stage.stride > 1 {
                    for_each_below!(RADIX - 1, at most 32, before => {
                        let turn = (before as u32 + 1) * offset * stage.parts;
                        values[before + 1] = product(values[before + 1], bytemuck::cast(self.twiddles.get(thread, turn)));
                    });
                }
                if pass.is_inverse {
                    values = values.transformed();
                }
                // Keeping the addresses of the loads for the stores would take too many registers.
                let (first, stride) = (crate::afresh(first), crate::afresh(stage.stride));
                let place = |leg: usize| first + leg as u32 * stride;
                match pass.outside.filter(|_| pass.is_inverse) {
                    Some(target) => for_each_below!(RADIX, at most 32, leg => {
                        thread.store_global::<u64>(target.at(place(leg)), bytemuck::cast(swapped(values[leg])));
                    }),
                    None => for_each_below!(RADIX, at most 32, leg => {
                        line.set(thread, place(leg) * self.pitch(), bytemuck::cast(values[leg]));
                    }),
                }
            }
            butterfly += share.step;
        }
    }
}

/// How the tile holds a value on its way through an inverse transform, and after it.
#[inline(always)]
pub fn swapped([real, imaginary]: Complex) -> Complex {
    [imaginary, real]
}
