//! Pixels that a camera or a program has clipped, at whatever level.

use super::limits::{PILE_UP_RATIO, SATURATED_SHARE};

/// Fewer pixels with one value may be chance, or a round pattern's symmetry.
const LEAST_PILE_PIXELS: f32 = 9.0;
/// Values within this share of a ROI's range below its highest lie just below it.
const NEAR_SHARE: f32 = 1.0 / 256.0;

crate::tracking::plain_data! {
    /// How many of a ROI's raw pixels lie at the top of their range.
    pub struct Pile {
        pub at_highest: f32,
        pub just_below: f32,
        /// The second highest value, which may lie farther down if the pixels take few.
        pub next_value: f32,
        pub at_next_value: f32,
    }
}

impl Pile {
    pub const EMPTY: Self =
        Self { at_highest: 0.0, just_below: 0.0, next_value: f32::NEG_INFINITY, at_next_value: 0.0 };

    /// Whether so many pixels at a ROI's highest value could make it saturated.
    #[inline(always)]
    pub fn may_matter(at_highest: f32, roi_pixels: f32) -> bool {
        at_highest >= LEAST_PILE_PIXELS && at_highest > SATURATED_SHARE * roi_pixels
    }

    #[inline(always)]
    pub fn of_pixel(raw: f32, [lowest, highest]: [f32; 2]) -> Self {
        if raw >= highest {
            return Self { at_highest: 1.0, ..Self::EMPTY };
        }
        let just_below = if highest - raw < NEAR_SHARE * (highest - lowest) { 1.0 } else { 0.0 };
        Self { at_highest: 0.0, just_below, next_value: raw, at_next_value: 1.0 }
    }

    #[inline(always)]
    pub fn joined(self, other: Self) -> Self {
        let next_value = self.next_value.max(other.next_value);
        let at_next = |part: Self| if part.next_value == next_value { part.at_next_value } else { 0.0 };
        Self {
            at_highest: self.at_highest + other.at_highest,
            just_below: self.just_below + other.just_below,
            next_value,
            at_next_value: at_next(self) + at_next(other),
        }
    }

    /// How many pixels are clipped. A pile that holds most of the ROI is the flat background of an image without noise, unless
    /// it lies where cameras clip.
    #[inline(always)]
    pub fn clipped_pixels(&self, highest: f32, roi_pixels: f32) -> f32 {
        let is_piled_up = self.at_highest > PILE_UP_RATIO * self.just_below.max(self.at_next_value)
            && 2.0 * self.at_highest < roi_pixels;
        let is_clipped =
            Self::may_matter(self.at_highest, roi_pixels) && (is_piled_up || is_full_scale(highest));
        if is_clipped { self.at_highest } else { 0.0 }
    }
}

/// Whether a camera of 10 to 16 bits, with its bits at either end of a word, ends at this value: within a thousandth below a
/// power of two.
#[inline(always)]
fn is_full_scale(raw: f32) -> bool {
    const TOP_OF_MANTISSA: u32 = 0x1ff << 14;
    (1023.0..=65_535.0).contains(&raw) && raw.to_bits() & TOP_OF_MANTISSA == TOP_OF_MANTISSA
}
