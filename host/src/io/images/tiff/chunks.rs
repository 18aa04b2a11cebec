//! Decoding an image that is stored in strips or tiles.

use std::io::Cursor;

use ::tiff::decoder::{Decoder, Limits};
use weezl::BitOrder;
use weezl::decode::Configuration;

use super::directory::{DirectoryWriter, Value, tag};
use super::page::{location_tags, sample_entries};
use crate::Result;
use crate::error::{ensure, error};
use crate::io::SampleType;
use crate::io::images::Plane;
use crate::io::images::colour::Colours;
use crate::io::sample::ByteOrder;
use crate::io::source::{Source, zeroed};

pub(super) const UNCOMPRESSED: u64 = 1;
pub(super) const LZW: u64 = 5;

/// An image in strips or tiles.
pub(super) struct Chunks {
    pub tiled: bool,
    pub width: u64,
    pub height: u64,
    pub colours: Colours,
    /// The size of a sample that does not fill whole bytes. Each row starts at a byte, with the highest bit.
    pub packed_bits: Option<u32>,
    pub compression: u16,
    pub predictor: u16,
    pub offsets: Vec<u64>,
    pub sizes: Vec<u64>,
}

impl Chunks {
    /// What `width` pixels take up before compression.
    pub fn row_bytes(&self, width: u64, sample_type: SampleType) -> u64 {
        let bits = self.packed_bits.map_or(8 * sample_type.size_bytes() as u64, u64::from);
        (width * self.colours.samples_per_pixel as u64 * bits).div_ceil(8)
    }

    pub fn read(&self, source: &Source, order: ByteOrder, plane: Plane, samples: &mut [u8]) -> Result<()> {
        ensure!(
            plane.sample_type != SampleType::Complex32,
            Unsupported,
            "complex samples must be uncompressed"
        );
        let file = self.as_file(source, order, plane)?;
        let decode = |pixels: &mut [u8]| {
            let decoder =
                Decoder::new(Cursor::new(&file)).map(|decoder| decoder.with_limits(Limits::unlimited()));
            let decoded = decoder.and_then(|mut decoder| decoder.read_image_bytes(pixels));
            decoded.map_err(|cause| error!(Malformed, "its data is damaged: {cause}"))
        };
        if self.colours.samples_per_pixel == 1 && self.packed_bits.is_none() {
            return decode(samples);
        }
        let row_bytes = self.row_bytes(plane.width as u64, plane.sample_type);
        let mut pixels = zeroed(row_bytes * plane.height as u64)?;
        decode(&mut pixels)?;
        let Some(bits) = self.packed_bits else {
            return self.colours.reduce(&pixels, plane.sample_type, samples);
        };
        let rows = samples.chunks_mut(plane.size_bytes() / plane.height);
        pixels.chunks(row_bytes as usize).zip(rows).for_each(|(packed, row)| unpack(packed, bits, row));
        Ok(())
    }

    /// A TIFF file of this image alone, tagged so that a decoder leaves the samples as they are. Packed samples
    /// pass as rows of bytes. LZW is undone here, since the decoder's own version of it fails on some valid tiles.
    fn as_file(&self, source: &Source, order: ByteOrder, plane: Plane) -> Result<Vec<u8>> {
        let is_lzw = u64::from(self.compression) == LZW;
        let plain_bytes = |index: u64| {
            let rows = if self.tiled {
                self.height
            } else {
                self.height.min(plane.height as u64 - index * self.height)
            };
            rows * self.row_bytes(self.width, plane.sample_type)
        };
        let sizes =
            if is_lzw { (0..self.sizes.len() as u64).map(plain_bytes).collect() } else { self.sizes.clone() };
        let mut file = DirectoryWriter::new(order, true);
        let total_bytes = sizes.iter().sum::<u64>() as usize;
        file.bytes
            .try_reserve(total_bytes)
            .map_err(|_| error!(OutOfMemory, "cannot allocate {total_bytes} bytes"))?;
        let mut offsets = Vec::with_capacity(self.offsets.len());
        for (index, &offset) in self.offsets.iter().enumerate() {
            let start = file.bytes.len();
            offsets.push(start as u64);
            file.bytes.resize(start + sizes[index] as usize, 0);
            if is_lzw {
                let mut compressed = zeroed(self.sizes[index])?;
                source.read_at(offset, &mut compressed)?;
                expand_lzw(&compressed, &mut file.bytes[start..])?;
            } else {
                source.read_at(offset, &mut file.bytes[start..])?;
            }
        }

        let mut widths = [plane.width as u64, self.width];
        let mut sample_type = plane.sample_type;
        if self.packed_bits.is_some() {
            widths = widths.map(|width| self.row_bytes(width, sample_type));
            sample_type = SampleType::U8;
        }
        let [width, chunk_width] = widths.map(|width| [width]);
        let [height, chunk_height] = [[plane.height as u64], [self.height]];
        let [offsets_tag, sizes_tag] = location_tags(self.tiled);
        let compression = if is_lzw { UNCOMPRESSED as u16 } else { self.compression };
        let mut entries = sample_entries(sample_type, self.colours.samples_per_pixel as u16, compression);
        entries.extend([
            (tag::WIDTH, Value::Words(&width)),
            (tag::HEIGHT, Value::Words(&height)),
            (if self.tiled { tag::TILE_HEIGHT } else { tag::ROWS_PER_STRIP }, Value::Words(&chunk_height)),
            (tag::PREDICTOR, Value::Short(self.predictor)),
            (offsets_tag, Value::Words(&offsets)),
            (sizes_tag, Value::Words(&sizes)),
        ]);
        entries.extend(self.tiled.then_some((tag::TILE_WIDTH, Value::Words(&chunk_width))));
        file.push(entries);
        Ok(file.bytes)
    }
}

/// Fills `plain`. Writers need not end their data with a code that says so.
fn expand_lzw(mut compressed: &[u8], mut plain: &mut [u8]) -> Result<()> {
    let mut decoder =
        Configuration::with_tiff_size_switch(BitOrder::Msb, 8).with_yield_on_full_buffer(true).build();
    while !plain.is_empty() {
        let step = decoder.decode_bytes(compressed, plain);
        (compressed, plain) = (&compressed[step.consumed_in..], &mut plain[step.consumed_out..]);
        let goes_on = step.status.is_ok() && step.consumed_in + step.consumed_out > 0;
        ensure!(goes_on || plain.is_empty(), Malformed, "its data is damaged: a strip or tile ends early");
    }
    Ok(())
}

/// Spreads samples of `bits` over a row of bytes, or if they are larger, of 16-bit words.
fn unpack(packed: &[u8], bits: u32, row: &mut [u8]) {
    let mut bytes = packed.iter();
    let (mut held, mut held_bits) = (0_u32, 0);
    for sample in row.chunks_mut(bits.div_ceil(8) as usize) {
        while held_bits < bits {
            held = held << 8 | bytes.next().copied().map_or(0, u32::from);
            held_bits += 8;
        }
        held_bits -= bits;
        let value = held >> held_bits & ((1 << bits) - 1);
        match sample {
            [byte] => *byte = value as u8,
            word => word.copy_from_slice(&(value as u16).to_ne_bytes()),
        }
    }
}
