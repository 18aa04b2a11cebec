//! How a camera lays out a frame in memory.

use beadvox_gpu::tracking::pixels::Format;

use crate::Result;
use crate::error::ensure;

/// How pixels are stored. Values of several bytes are little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PixelFormat {
    /// One byte.
    U8,
    /// Two bytes, of which a camera may use fewer bits: see `Settings::with_saturation_level`.
    U16,
    /// A 32-bit float.
    F32,
    /// GenICam's two 12-bit pixels in three bytes, lowest bits first. Hex 12 34 56 is 412, 563.
    Mono12p,
    /// GigE Vision's two 12-bit pixels in three bytes, low bits in the middle. Hex 12 34 56 is 124, 563.
    Mono12Packed,
}

impl PixelFormat {
    pub(crate) fn code(self) -> Format {
        match self {
            Self::U8 => Format::U8,
            Self::U16 => Format::U16,
            Self::F32 => Format::F32,
            Self::Mono12p => Format::Mono12p,
            Self::Mono12Packed => Format::Mono12Packed,
        }
    }

    /// The bytes that hold `pixels` from the start of a row.
    pub(crate) fn size_bytes(self, pixels: usize) -> usize {
        (pixels * self.code().bits() as usize).div_ceil(8)
    }

    /// The byte at which the pixel or its packed pair starts, and the pixels of the pair before it.
    pub(crate) fn locate(self, x: usize) -> (usize, usize) {
        let skipped = if self.code().bits() == 12 { x % 2 } else { 0 };
        (self.size_bytes(x - skipped), skipped)
    }

    pub(crate) fn saturation_level(self) -> f32 {
        match self {
            Self::F32 => f32::INFINITY,
            _ => ((1u32 << self.code().bits()) - 1) as f32,
        }
    }

    /// Converts the pixels of `bytes` that follow the first `skipped`, which only packed formats have.
    #[inline(always)]
    pub(crate) fn convert(self, bytes: &[u8], skipped: usize, values: &mut [f32]) {
        /// Whole vectors at a time; the last one overlaps the one before.
        #[inline(always)]
        fn plain<const BYTES: usize>(bytes: &[u8], values: &mut [f32], value: impl Fn([u8; BYTES]) -> f32) {
            const RUN: usize = 16;
            let pixels = &bytes.as_chunks::<BYTES>().0[..values.len()];
            let Some(last) = values.len().checked_sub(RUN) else {
                return values.iter_mut().zip(pixels).for_each(|(place, &pixel)| *place = value(pixel));
            };
            for start in (0..values.len()).step_by(RUN).map(|start| start.min(last)) {
                let run: [[u8; BYTES]; RUN] =
                    pixels[start..start + RUN].try_into().expect("the run is whole");
                for (place, pixel) in values[start..start + RUN].iter_mut().zip(run) {
                    *place = value(pixel);
                }
            }
        }
        match self {
            Self::U8 => plain(bytes, values, |[byte]| byte.into()),
            Self::U16 => plain(bytes, values, |bytes| u16::from_le_bytes(bytes).into()),
            Self::F32 => plain(bytes, values, f32::from_le_bytes),
            Self::Mono12p | Self::Mono12Packed => {
                let unpack = |[a, b, c]: [u8; 3]| {
                    self.code().unpack_pair(u32::from_le_bytes([a, b, c, 0])).map(|value| value as f32)
                };
                let (triples, (leading, rest)) = (bytes.as_chunks::<3>().0, values.split_at_mut(skipped));
                if let [first] = leading {
                    *first = unpack(triples[0])[1];
                }
                let (pairs, trailing) = rest.as_chunks_mut::<2>();
                pairs.iter_mut().zip(&triples[skipped..]).for_each(|(pair, &triple)| *pair = unpack(triple));
                if let [last] = trailing {
                    let start = 3 * (skipped + pairs.len());
                    *last = unpack([bytes[start], bytes[start + 1], 0])[0];
                }
            }
        }
    }
}

mod sealed {
    pub trait Sealed {
        /// The nearest value that the type holds.
        fn from_level(level: f64) -> Self;
    }
}

/// A Rust type that is a pixel: `u8`, `u16` or `f32`.
pub trait Pixel: bytemuck::Pod + Send + Sync + sealed::Sealed {
    /// The format of a slice of this type.
    const FORMAT: PixelFormat;
}

macro_rules! pixels {
    ($($type:ty = $format:ident, $rounding:literal;)+) => {$(
        impl sealed::Sealed for $type {
            fn from_level(level: f64) -> Self {
                (level + $rounding) as Self
            }
        }

        impl Pixel for $type {
            const FORMAT: PixelFormat = PixelFormat::$format;
        }
    )+};
}

pixels! { u8 = U8, 0.5; u16 = U16, 0.5; f32 = F32, 0.0; }

/// The format and size of a frame. Every row starts on a whole byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameLayout {
    format: PixelFormat,
    width: usize,
    height: usize,
    row_stride_bytes: usize,
}

impl FrameLayout {
    /// The greatest width and height.
    pub const MAX_SIDE_PX: usize = 1 << 24;
    const MAX_ROW_STRIDE_BYTES: usize = 1 << 30;

    /// Rows with no padding between them.
    pub fn new(format: PixelFormat, width: usize, height: usize) -> Result<Self> {
        ensure!(width > 0 && height > 0, InvalidInput, "a frame of {width}×{height} pixels is empty");
        let most = Self::MAX_SIDE_PX;
        ensure!(
            width.max(height) <= most,
            LimitExceeded,
            "a frame of {width}×{height} pixels has a side above {most}"
        );
        Self { format, width, height, row_stride_bytes: 0 }.with_row_stride_bytes(format.size_bytes(width))
    }

    /// The same frame with rows that start `row_stride_bytes` apart.
    pub fn with_row_stride_bytes(self, row_stride_bytes: usize) -> Result<Self> {
        let (row_bytes, width) = (self.row_bytes(), self.width);
        ensure!(
            row_stride_bytes >= row_bytes,
            Mismatch,
            "a row of {width} pixels takes {row_bytes} bytes, more than the stride of {row_stride_bytes}"
        );
        let fits = row_stride_bytes <= Self::MAX_ROW_STRIDE_BYTES
            && row_stride_bytes.checked_mul(self.height).is_some();
        ensure!(fits, LimitExceeded, "a row stride of {row_stride_bytes} bytes is too large");
        Ok(Self { row_stride_bytes, ..self })
    }

    /// How pixels are stored.
    pub fn format(&self) -> PixelFormat {
        self.format
    }

    /// Pixels in a row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Rows in a frame.
    pub fn height(&self) -> usize {
        self.height
    }

    /// From the start of one row to the start of the next.
    pub fn row_stride_bytes(&self) -> usize {
        self.row_stride_bytes
    }

    /// From the start of one frame to the start of the next.
    pub fn frame_bytes(&self) -> usize {
        self.row_stride_bytes * self.height
    }

    pub(crate) fn row_bytes(&self) -> usize {
        self.format.size_bytes(self.width)
    }
}
