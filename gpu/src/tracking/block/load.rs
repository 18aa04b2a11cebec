//! From camera bytes to the working image. Each thread converts four pixels at a time.

use super::pixels::small_to_float;
use super::{BlockStages, Memory, Raster};
use crate::math::pick_bytes;
use crate::tracking::pixels::{Format, Job};
use crate::tracking::verdict::clipping::Pile;
use crate::tracking::{Levels, PAD_COLUMNS, Pair, Plan, Team};
use crate::{Global, Thread};

/// Frames, in device memory or in mapped host memory.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Source {
    /// The aligned words that hold the frames.
    pub words: Global<u32>,
    /// Where the first frame starts in them. It wraps around if they begin at a later ROI.
    pub first_byte: u64,
    pub frame_stride_bytes: u64,
    /// The offset and gain of each pixel. Empty if there are none.
    pub calibration: Global<Pair>,
    pub calibration_stride: u32,
    pub row_stride_bytes: u32,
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

    /// The four pixels, or for `f32` their bits.
    #[inline(always)]
    fn integers(&self, format: Format, skipped_pixels: u32) -> [u32; 4] {
        let selector = 0x3210 + 0x1111 * self.misalignment_bytes;
        let word = |index: usize| pick_bytes(self.words[index], self.words[index + 1], selector);
        match format {
            Format::U8 => [0x4440, 0x4441, 0x4442, 0x4443].map(|selector| pick_bytes(word(0), 0, selector)),
            Format::U16 => [word(0) & 0xffff, word(0) >> 16, word(1) & 0xffff, word(1) >> 16],
            Format::F32 => [0, 1, 2, 3].map(word),
            Format::Mono12p | Format::Mono12Packed => {
                let [a, b] = format.unpack_pair(word(0));
                let [c, d] = format.unpack_pair(pick_bytes(word(0), word(1), 0x0543));
                let [e, _] = format.unpack_pair(pick_bytes(word(1), word(2), 0x0432));
                if skipped_pixels == 0 { [a, b, c, d] } else { [b, c, d, e] }
            }
        }
    }

    #[inline(always)]
    fn values(&self, format: Format, skipped_pixels: u32) -> [f32; 4] {
        let integers = self.integers(format, skipped_pixels);
        if format == Format::F32 { integers.map(f32::from_bits) } else { integers.map(small_to_float) }
    }
}

/// A ROI in its source.
#[derive(Clone, Copy)]
struct Region<'a> {
    source: &'a Source,
    job: &'a Job,
    start: u64,
}

impl Region<'_> {
    /// # Safety
    /// The `pixels` from column `4 * group` on lie in the ROI, and so does the row.
    #[inline(always)]
    unsafe fn fetch(self, thread: impl Thread, format: Format, group: u32, y: u32, pixels: u32) -> RawGroup {
        let row = u64::from(y) * u64::from(self.source.row_stride_bytes);
        let skipped = if format.bits() == 12 { self.job.skipped_pixels } else { 0 };
        let (start, size_bytes) = (
            self.start + row + u64::from(group * format.bits() / 2),
            ((pixels + skipped) * format.bits()).div_ceil(8),
        );
        // SAFETY: passed on to the caller.
        unsafe { RawGroup::load(thread, self.source, format, start, size_bytes) }
    }
}

impl Levels {
    /// While loading, `mean` holds the sum.
    pub(super) const EMPTY: Self =
        Self { mean: 0.0, min: f32::INFINITY, max: f32::NEG_INFINITY, saturated_pixels: 0.0 };

    #[inline(always)]
    pub(super) fn of_pixel(value: f32, saturated: bool) -> Self {
        Self { mean: value, min: value, max: value, saturated_pixels: if saturated { 1.0 } else { 0.0 } }
    }

    #[inline(always)]
    fn of_group([a, b, c, d]: [f32; 4]) -> Self {
        Self {
            mean: (a + b) + (c + d),
            min: a.min(b).min(c.min(d)),
            max: a.max(b).max(c.max(d)),
            saturated_pixels: 0.0,
        }
    }

    #[inline(always)]
    pub(super) fn averaged(self, plan: &Plan) -> Self {
        Self { mean: self.mean / (plan.width * plan.height) as f32, ..self }
    }

    #[inline(always)]
    pub(super) fn joined(self, other: Self) -> Self {
        Self {
            mean: self.mean + other.mean,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            saturated_pixels: self.saturated_pixels + other.saturated_pixels,
        }
    }
}

/// Fewer threads than this hold fewer clipped pixels than can make a ROI saturated.
const LEAST_THREADS_AT_PILE: f32 = 3.0;

crate::tracking::plain_data! {
    /// The levels of loaded pixels, and what is needed of their raw values.
    pub struct Loaded {
        pub levels: Levels,
        /// The lowest and the highest.
        pub raw_range: [f32; 2],
        pub threads_at_highest: f32,
        pub unused: f32,
    }
}

impl Loaded {
    #[inline(always)]
    fn of_thread(levels: Levels, raw_range: [f32; 2]) -> Self {
        Self { levels, raw_range, threads_at_highest: 1.0, unused: 0.0 }
    }

    #[inline(always)]
    fn joined(self, other: Self) -> Self {
        let highest = self.raw_range[1].max(other.raw_range[1]);
        let threads = |part: Self| if part.raw_range[1] == highest { part.threads_at_highest } else { 0.0 };
        Self {
            levels: self.levels.joined(other.levels),
            raw_range: [self.raw_range[0].min(other.raw_range[0]), highest],
            threads_at_highest: threads(self) + threads(other),
            unused: 0.0,
        }
    }
}

impl<T: Thread, M: Memory> BlockStages<'_, T, M> {
    /// Fills `image` with a ROI of a frame, and `bead` and `levels`.
    ///
    /// # Safety
    /// The ROI lies in the source, and its calibration if there is one. A narrow image takes neither `f32` nor a
    /// calibration.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub unsafe fn load(&mut self, source: &Source, frame: u32, job: &Job) -> Levels {
        let (block, plan) = (self.block, self.plan);
        block.set_once(plan.arrays.bead, job.bead);
        let start =
            source.first_byte.wrapping_add(u64::from(frame) * source.frame_stride_bytes + job.offset_bytes);
        let region = Region { source, job, start };
        let is_plain = plan.width.is_multiple_of(4) && plan.blank_pixels == 0;
        let raster = |first, stride| Raster::new(first, stride, plan.width.div_ceil(4));
        let loaded = if is_plain {
            let share = |first, stride| {
                let at = raster(first, stride);
                // SAFETY: the ROI lies in the source.
                let levels = unsafe {
                    match source.format {
                        Format::U8 => self.load_integers::<5>(region, Format::U8, at),
                        Format::U16 => self.load_integers::<5>(region, Format::U16, at),
                        Format::F32 if !M::IS_NARROW => self.load_floats(region, at),
                        Format::Mono12p => self.load_integers::<3>(region, Format::Mono12p, at),
                        _ => self.load_integers::<3>(region, Format::Mono12Packed, at),
                    }
                };
                [levels.mean, levels.min, levels.max, 1.0]
            };
            let join = |[sum_a, min_a, max_a, threads_a]: [f32; 4],
                        [sum_b, min_b, max_b, threads_b]: [f32; 4]| {
                let threads = if max_a == max_b {
                    threads_a + threads_b
                } else if max_a > max_b {
                    threads_a
                } else {
                    threads_b
                };
                [sum_a + sum_b, min_a.min(min_b), max_a.max(max_b), threads]
            };
            let [mean, min, max, threads_at_highest] = self.reduce_items(share, join);
            let mut levels = Levels { mean, min, max, saturated_pixels: 0.0 };
            // Few ROIs have a saturated pixel, so those are counted in a pass of their own.
            if max >= source.saturation_level {
                [levels.saturated_pixels] =
                    self.sum_pixels(|_, _, value| [if value >= source.saturation_level { 1.0 } else { 0.0 }]);
            }
            if !M::IS_NARROW && !source.calibration.is_empty() {
                // SAFETY: the ROI lies in the calibration.
                let share = |first, stride| unsafe { self.correct(region, raster(first, stride)) };
                levels = Levels {
                    saturated_pixels: levels.saturated_pixels,
                    ..self.reduce_items(share, Levels::joined)
                };
            }
            Loaded { threads_at_highest, ..Loaded::of_thread(levels, [min, max]) }
        } else {
            // SAFETY: the ROI lies in the source and in the calibration.
            let share = |first, stride| unsafe { self.load_corrected(region, raster(first, stride)) };
            self.reduce_items(share, Loaded::joined)
        };
        let mut levels = loaded.levels.averaged(plan);
        if plan.detects_clipping != 0 && loaded.threads_at_highest >= LEAST_THREADS_AT_PILE {
            // SAFETY: the ROI lies in the source.
            let share =
                |first, stride| unsafe { self.count_pile(region, raster(first, stride), loaded.raw_range) };
            let clipped_pixels = self
                .reduce_items(share, Pile::joined)
                .clipped_pixels(loaded.raw_range[1], (plan.width * plan.height) as f32);
            levels.saturated_pixels = levels.saturated_pixels.max(clipped_pixels);
        }
        block.set_once(plan.arrays.levels, levels);

        const { assert!(PAD_COLUMNS == 4) };
        block.for_each(2 * plan.height, |task| {
            let first = plan.pixel_index(0, task / 2);
            let (edge, pad) = if task % 2 == 0 {
                (first, first - 4)
            } else {
                (first + plan.width - 1, first + plan.pitch - 8)
            };
            block.set_group(plan, pad / 4, [block.pixel(plan, edge); 4]);
        });
        block.sync();
        levels
    }

    /// Gives `take` one thread's groups, which are whole and need no correction. It has up to five in flight, which
    /// hides the latency of host memory.
    #[inline(always)]
    unsafe fn for_each_group<const IN_FLIGHT: usize>(
        &self,
        region: Region,
        format: Format,
        mut at: Raster,
        mut take: impl FnMut(u32, [u32; 4]),
    ) {
        let last_row = self.plan.height - 1;
        while at.y <= last_row {
            let mut groups = [(at, RawGroup::default()); 5];
            crate::unrolled!(slot in [0, 1, 2, 3, 4] {
                if slot < IN_FLIGHT {
                    // SAFETY: the group lies in the ROI. Past the end it is one of the last row, which is not used.
                    groups[slot] = (at, unsafe { region.fetch(self.block.thread, format, at.x, at.y.min(last_row), 4) });
                    at.advance();
                }
            });
            crate::unrolled!(slot in [0, 1, 2, 3, 4] {
                let (at, raw) = groups[slot];
                if slot < IN_FLIGHT && at.y <= last_row {
                    take(self.group_index(at), raw.integers(format, region.job.skipped_pixels));
                }
            });
        }
    }

    /// A thread has at most 512 pixels, so their sum fits.
    #[inline(always)]
    unsafe fn load_integers<const IN_FLIGHT: usize>(
        &self,
        region: Region,
        format: Format,
        at: Raster,
    ) -> Levels {
        let (mut sum, mut min, mut max) = (0, u32::from(u16::MAX), 0);
        let take = |group: u32, pixels @ [a, b, c, d]: [u32; 4]| {
            self.block.set_integer_group(self.plan, group, pixels);
            (sum, min, max) =
                (sum + a + b + c + d, min.min(a).min(b).min(c).min(d), max.max(a).max(b).max(c).max(d));
        };
        // SAFETY: passed on to the caller.
        unsafe { self.for_each_group::<IN_FLIGHT>(region, format, at, take) };
        Levels { mean: sum as f32, min: small_to_float(min), max: small_to_float(max), saturated_pixels: 0.0 }
    }

    #[inline(always)]
    unsafe fn load_floats(&self, region: Region, at: Raster) -> Levels {
        let mut levels = Levels::EMPTY;
        let take = |group: u32, bits: [u32; 4]| {
            let values = bits.map(f32::from_bits);
            self.block.set_group(self.plan, group, values);
            levels = levels.joined(Levels::of_group(values));
        };
        // SAFETY: passed on to the caller.
        unsafe { self.for_each_group::<3>(region, Format::F32, at, take) };
        levels
    }

    /// Calibrates one thread's whole groups in the image. It has four in flight, which hides the latency of memory.
    #[inline(always)]
    unsafe fn correct(&self, Region { source, job, .. }: Region, mut at: Raster) -> Levels {
        let (plan, mut levels) = (self.plan, Levels::EMPTY);
        while at.y < plan.height {
            let mut groups = [(at, [Pair::default(); 4]); 4];
            crate::unrolled!(slot in [0, 1, 2, 3] {
                let first = job.calibration_index + at.y.min(plan.height - 1) * source.calibration_stride + 4 * at.x;
                // SAFETY: the pixels lie in the ROI. Past the end they are some of the last row, which are not used.
                groups[slot] = (at, [0, 1, 2, 3].map(|k| unsafe { source.calibration.get(self.block.thread, first + k) }));
                at.advance();
            });
            crate::unrolled!(slot in [0, 1, 2, 3] {
                let (at, pairs) = groups[slot];
                if at.y < plan.height {
                    let raw = self.block.group(plan, self.group_index(at));
                    let values = [0, 1, 2, 3].map(|k| (raw[k] + pairs[k].first) * pairs[k].second);
                    self.block.set_group(plan, self.group_index(at), values);
                    levels = levels.joined(Levels::of_group(values));
                }
            });
        }
        levels
    }

    /// One thread's part of the raw pixels at the top of their range. It leaves out those that are blanked.
    #[inline(always)]
    unsafe fn count_pile(&self, region: Region, mut at: Raster, raw_range: [f32; 2]) -> Pile {
        let (plan, format, mut pile) = (self.plan, region.source.format, Pile::EMPTY);
        while at.y < plan.height {
            let x = 4 * at.x;
            // SAFETY: the pixels lie in the ROI.
            let values =
                unsafe { region.fetch(self.block.thread, format, at.x, at.y, (plan.width - x).min(4)) }
                    .values(format, region.job.skipped_pixels);
            crate::unrolled!(k in [0, 1, 2, 3] {
                let column = x + k as u32;
                if column < plan.width && (at.y > 0 || column >= plan.blank_pixels) {
                    pile = pile.joined(Pile::of_pixel(values[k], raw_range));
                }
            });
            at.advance();
        }
        pile
    }

    /// Converts one thread's groups with blanking and calibration. A row's last pixel fills its last group.
    #[inline(always)]
    unsafe fn load_corrected(&self, region: Region, mut at: Raster) -> Loaded {
        let (plan, thread, Region { source, job, .. }) = (self.plan, self.block.thread, region);
        let (mut levels, mut raw_range) = (Levels::EMPTY, [f32::INFINITY, f32::NEG_INFINITY]);
        while at.y < plan.height {
            let x = 4 * at.x;
            let row = |y| {
                // SAFETY: the pixels lie in the ROI.
                unsafe { region.fetch(thread, source.format, at.x, y, (plan.width - x).min(4)) }
                    .values(source.format, job.skipped_pixels)
            };
            let mut values = row(at.y);
            let stand_ins = if at.y == 0 && x < plan.blank_pixels && plan.blanks_are_zero == 0 {
                row(1)
            } else {
                [0.0; 4]
            };
            crate::unrolled!(k in [0, 1, 2, 3] {
                let column = x + k as u32;
                if column < plan.width {
                    let is_blank = at.y == 0 && column < plan.blank_pixels;
                    let (raw, y) = if is_blank { (stand_ins[k], u32::from(plan.blanks_are_zero == 0)) } else { (values[k], at.y) };
                    values[k] = raw;
                    if !M::IS_NARROW && !source.calibration.is_empty() {
                        let index = job.calibration_index + y * source.calibration_stride + column;
                        // SAFETY: the pixel lies in the ROI.
                        let Pair { first: offset, second: gain } = unsafe { source.calibration.get(thread, index) };
                        values[k] = (raw + offset) * gain;
                    }
                    levels = levels.joined(Levels::of_pixel(values[k], raw >= source.saturation_level));
                    raw_range = [raw_range[0].min(raw), raw_range[1].max(raw)];
                } else {
                    values[k] = values[k.saturating_sub(1)];
                }
            });
            self.block.set_group(plan, self.group_index(at), values);
            at.advance();
        }
        Loaded::of_thread(levels, raw_range)
    }
}
