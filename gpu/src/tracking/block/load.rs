//! From camera bytes to the working image. Each thread converts four pixels at a time.

use super::{BlockStages, Memory, Raster};
use crate::math::pick_bytes;
use crate::tracking::pixels::{Format, Job};
use crate::tracking::{Levels, PAD_COLUMNS, Pair, Team};
use crate::{Global, Packet, Thread};

/// Groups of four pixels that a thread has in flight, which hides the latency of host memory.
const GROUPS_IN_FLIGHT: usize = 4;

/// Frames, in device memory or in mapped host memory.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Source {
    /// The aligned words that hold the frames.
    pub words: Global<u32>,
    /// Where the first frame starts in them. It wraps around if they begin at a later ROI.
    pub first_byte: u64,
    pub frame_stride_bytes: u64,
    pub row_stride_bytes: u64,
    /// The offset and gain of each pixel. Empty if there are none.
    pub calibration: Global<Pair>,
    pub calibration_stride: u32,
    pub saturation_level: f32,
    pub format: Format,
}

/// The bytes of four pixels, still at the alignment they have in the frame.
#[derive(Clone, Copy, Default)]
struct RawGroup {
    words: [u32; 5],
    misalignment_bytes: u32,
}

impl RawGroup {
    /// Loads only words that hold one of the `size_bytes` from `start` on.
    #[inline(always)]
    unsafe fn load(
        thread: impl Thread,
        source: &Source,
        format: Format,
        start: u64,
        size_bytes: u32,
    ) -> Self {
        let (words, misalignment_bytes) = (source.words.skip(start / 4), start as u32 % 4);
        let most_words = format.bits().div_ceil(8) + 1;
        let word = |index: u32| match index < most_words && 4 * index < misalignment_bytes + size_bytes {
            // SAFETY: the word holds a byte of the ROI.
            true => unsafe { words.get(thread, index) },
            false => 0,
        };
        Self { words: [word(0), word(1), word(2), word(3), word(4)], misalignment_bytes }
    }

    #[inline(always)]
    fn values(&self, format: Format, skipped_pixels: u32) -> [f32; 4] {
        let selector = 0x3210 + 0x1111 * self.misalignment_bytes;
        let word = |index: usize| pick_bytes(self.words[index], self.words[index + 1], selector);
        // An integer in the low bits of 2²³ needs only a subtraction to become a float.
        const BIAS: u32 = 0x4b00_0000;
        let float = |bits: u32| f32::from_bits(bits) - f32::from_bits(BIAS);
        let bytes = |index: usize, selector: u32| float(pick_bytes(word(index), BIAS, selector));
        match format {
            Format::U8 => [bytes(0, 0x7440), bytes(0, 0x7441), bytes(0, 0x7442), bytes(0, 0x7443)],
            Format::U16 => [bytes(0, 0x7410), bytes(0, 0x7432), bytes(1, 0x7410), bytes(1, 0x7432)],
            Format::F32 => [0, 1, 2, 3].map(|index| f32::from_bits(word(index))),
            Format::Mono12p | Format::Mono12Packed => {
                let [a, b] = format.unpack_pair(word(0));
                let [c, d] = format.unpack_pair(pick_bytes(word(0), word(1), 0x0543));
                let [e, _] = format.unpack_pair(pick_bytes(word(1), word(2), 0x0432));
                if skipped_pixels == 0 { [a, b, c, d] } else { [b, c, d, e] }.map(|value| float(value | BIAS))
            }
        }
    }
}

impl<T: Thread, M: Memory> BlockStages<'_, T, M> {
    /// Fills the working image with a ROI of a frame.
    ///
    /// # Safety
    /// The ROI lies in the source, and its calibration if there is one.
    #[inline(always)]
    pub unsafe fn load(&mut self, source: &Source, frame: u32, job: &Job) -> Levels {
        let start =
            source.first_byte.wrapping_add(u64::from(frame) * source.frame_stride_bytes + job.offset_bytes);
        // SAFETY: passed on to the caller.
        let share = |first, stride| unsafe {
            match source.format {
                Format::U8 => self.load_share(source, Format::U8, start, job, first, stride),
                Format::U16 => self.load_share(source, Format::U16, start, job, first, stride),
                Format::F32 => self.load_share(source, Format::F32, start, job, first, stride),
                Format::Mono12p => self.load_share(source, Format::Mono12p, start, job, first, stride),
                Format::Mono12Packed => {
                    self.load_share(source, Format::Mono12Packed, start, job, first, stride)
                }
            }
        };
        let totals = self.reduce_items(share, |a, b| Levels {
            mean: a.mean + b.mean,
            min: a.min.min(b.min),
            max: a.max.max(b.max),
            saturated_pixels: a.saturated_pixels + b.saturated_pixels,
        });
        Levels { mean: totals.mean / (self.plan.width * self.plan.height) as f32, ..totals }
    }

    /// Converts one thread's groups. The `mean` of the result is their sum.
    #[inline(always)]
    unsafe fn load_share(
        &self,
        source: &Source,
        format: Format,
        start: u64,
        job: &Job,
        first: u32,
        stride: u32,
    ) -> Levels {
        let plan = self.plan;
        let mut levels = Levels { min: f32::INFINITY, max: f32::NEG_INFINITY, ..Levels::default() };
        let fetch = |group: u32, y: u32| {
            let pixels = (plan.width - 4 * group).min(4) + job.skipped_pixels;
            let start = start + u64::from(y) * source.row_stride_bytes + u64::from(group * format.bits() / 2);
            // SAFETY: the group lies in the ROI.
            unsafe {
                RawGroup::load(self.block.thread, source, format, start, (pixels * format.bits()).div_ceil(8))
            }
        };
        let mut at = Raster::new(first, stride, plan.width.div_ceil(4));
        while at.y < plan.height {
            let mut ahead = at;
            let mut raw = [RawGroup::default(); GROUPS_IN_FLIGHT];
            crate::unrolled!(slot in [0, 1, 2, 3] {
                if ahead.y < plan.height {
                    raw[slot] = fetch(ahead.x, ahead.y);
                }
                ahead.advance();
            });
            for _ in 0..GROUPS_IN_FLIGHT {
                if at.y < plan.height {
                    let mut values = raw[0].values(format, job.skipped_pixels);
                    let mut rows = [at.y; 4];
                    if at.y == 0 && 4 * at.x < plan.blank_pixels {
                        let below = fetch(at.x, 1).values(format, job.skipped_pixels);
                        crate::unrolled!(k in [0, 1, 2, 3] {
                            if 4 * at.x + (k as u32) < plan.blank_pixels {
                                (values[k], rows[k]) = if plan.is_classic() { (0.0, 0) } else { (below[k], 1) };
                            }
                        });
                    }
                    // SAFETY: the group lies in the ROI.
                    unsafe { self.store_group(source, job, at, values, rows, &mut levels) };
                }
                raw = [raw[1], raw[2], raw[3], raw[3]];
                at.advance();
            }
        }
        levels
    }

    /// Calibrates, counts and stores a group, with the padding beside it. `rows` is where its pixels came from.
    #[inline(always)]
    unsafe fn store_group(
        &self,
        source: &Source,
        job: &Job,
        at: Raster,
        mut values: [f32; 4],
        rows: [u32; 4],
        levels: &mut Levels,
    ) {
        let (plan, x) = (self.plan, 4 * at.x);
        crate::unrolled!(k in [0, 1, 2, 3] {
            if k == 0 || x + (k as u32) < plan.width {
                levels.saturated_pixels += if values[k] >= source.saturation_level { 1.0 } else { 0.0 };
                if !source.calibration.is_empty() {
                    let index = job.calibration_index + rows[k] * source.calibration_stride + x + k as u32;
                    // SAFETY: the pixel lies in the ROI.
                    let Pair { first: offset, second: gain } = unsafe { source.calibration.get(self.block.thread, index) };
                    values[k] = (values[k] + offset) * gain;
                }
                levels.mean += values[k];
                (levels.min, levels.max) = (levels.min.min(values[k]), levels.max.max(values[k]));
            } else {
                values[k] = values[k.saturating_sub(1)];
            }
        });
        const { assert!(PAD_COLUMNS == 4) };
        let (image, index) = (plan.arrays.image.cast::<Packet>(), plan.pixel_index(x, at.y) / 4);
        self.block.set(image, index, Packet::pack(values));
        if at.x == 0 {
            self.block.set(image, index - 1, Packet::pack([values[0]; 4]));
        }
        if at.x == at.width - 1 {
            self.block.set(image, index + 1, Packet::pack([values[3]; 4]));
        }
    }
}
