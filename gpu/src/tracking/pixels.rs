//! Pixel formats, and the ROIs of a batch of frames.

use super::Bead;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Format {
    U8,
    U16,
    F32,
    Mono12p,
    Mono12Packed,
}

impl Format {
    #[inline(always)]
    pub const fn bits(self) -> u32 {
        match self {
            Self::U8 => 8,
            Self::U16 => 16,
            Self::F32 => 32,
            Self::Mono12p | Self::Mono12Packed => 12,
        }
    }

    /// The two 12-bit pixels in the low three bytes of `bits`.
    #[inline(always)]
    pub fn unpack_pair(self, bits: u32) -> [u32; 2] {
        let first = match self {
            Self::Mono12Packed => (bits & 0xff) << 4 | (bits >> 8 & 0xf),
            _ => bits & 0xfff,
        };
        [first, bits >> 12 & 0xfff]
    }
}

super::plain_data! {
    /// One ROI of every frame.
    #[repr(align(16))]
    pub struct Job {
        pub bead: Bead,
        /// From the start of the frame to the byte that holds the first pixel, or in a packed format its pair.
        pub offset_bytes: u64,
        /// 1 if the first pixel is the second of a packed pair.
        pub skipped_pixels: u32,
        /// The first pixel's place in the calibration.
        pub calibration_index: u32,
    }
}
