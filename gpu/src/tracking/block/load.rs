//! From camera bytes to the working image. Each thread converts four pixels at a time.

use super::pixels::small_to_float;
use super::{BlockStages, Memory, Raster};
use crate::math::pick_bytes;
use crate::tracking::pixels::{Format, Job};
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

crate::tracking::plain_data! {
    /// The levels of pixels that a calibration has changed, and what is needed of their raw values.
    pub struct Corrected {
        pub levels: Levels,
        pub highest_raw: f32,
        /// How many pixels have that value.
        pub highest_pixels: f32,
        pub unused: [u32; 2],
    }
}

impl Corrected {
    #[inline(always)]
    fn joined(self, other: Self) -> Self {
        let highest_raw = self.highest_raw.max(other.highest_raw);
        let pixels = |part: Self| if part.highest_raw == highest_raw { part.highest_pixels } else { 0.0 };
        Self {
            levels: self.levels.joined(other.levels),
            highest_raw,
            highest_pixels: pixels(self) + pixels(other),
            ..self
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
        let is_plain =
            plan.width.is_multiple_of(4) && plan.blank_pixels == 0 && source.calibration.is_empty();
        let raster = |first, stride| Raster::new(first, stride, plan.width.div_ceil(4));
        let is_clipped_at =
            |highest_raw: f32| plan.detects_clipping != 0 && Levels::is_full_scale(highest_raw);
        let levels = if is_plain {
            let share = |first, stride| {
                let at = raster(first, stride);
                // SAFETY: the ROI lies in the source.
                unsafe {
                    match source.format {
                        Format::U8 => self.load_integers::<5>(region, Format::U8, at),
                        Format::U16 => self.load_integers::<5>(region, Format::U16, at),
                        Format::F32 if !M::IS_NARROW => self.load_floats(region, at),
                        Format::Mono12p => self.load_integers::<3>(region, Format::Mono12p, at),
                        _ => self.load_integers::<3>(region, Format::Mono12Packed, at),
                    }
                }
            };
            let join = |a: Levels, b: Levels| Levels { saturated_pixels: 0.0, ..a.joined(b) };
            let mut levels = self.reduce_items(share, join);
            // Few ROIs have a saturated pixel, so those are counted in a pass of their own.
            let saturation_level =
                if is_clipped_at(levels.max) { levels.max } else { source.saturation_level };
            if levels.max >= saturation_level {
                [levels.saturated_pixels] =
                    self.sum_pixels(|_, _, value| [if value >= saturation_level { 1.0 } else { 0.0 }]);
            }
            levels
        } else {
            // SAFETY: the ROI lies in the source and in the calibration.
            let share = |first, stride| unsafe { self.load_corrected(region, raster(first, stride)) };
            let Corrected { mut levels, highest_raw, highest_pixels, .. } =
                self.reduce_items(share, Corrected::joined);
            if is_clipped_at(highest_raw) {
                levels.saturated_pixels = highest_pixels;
            }
            levels
        }
        .averaged(plan);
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
            let values @ [a, b, c, d] = bits.map(f32::from_bits);
            self.block.set_group(self.plan, group, values);
            let (min, max) = (a.min(b).min(c.min(d)), a.max(b).max(c.max(d)));
            levels = levels.joined(Levels { mean: (a + b) + (c + d), min, max, saturated_pixels: 0.0 });
        };
        // SAFETY: passed on to the caller.
        unsafe { self.for_each_group::<3>(region, Format::F32, at, take) };
        levels
    }

    /// Converts one thread's groups with blanking and calibration. A row's last pixel fills its last group.
    #[inline(always)]
    unsafe fn load_corrected(&self, region: Region, mut at: Raster) -> Corrected {
        let (plan, thread, Region { source, job, .. }) = (self.plan, self.block.thread, region);
        let mut loaded = Corrected { levels: Levels::EMPTY, ..Corrected::default() };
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
                    let levels = Levels::of_pixel(values[k], raw >= source.saturation_level);
                    loaded = loaded.joined(Corrected { levels, highest_raw: raw, highest_pixels: 1.0, unused: [0; 2] });
                } else {
                    values[k] = values[k.saturating_sub(1)];
                }
            });
            self.block.set_group(plan, self.group_index(at), values);
            at.advance();
        }
        loaded
    }
}
