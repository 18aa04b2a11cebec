//! Where the samples of one TIFF image lie.

use super::chunks::{Chunks, LZW, UNCOMPRESSED};
use super::directory::{Directory, DirectoryReader, Value, tag};
use crate::Result;
use crate::error::{ensure, error};
use crate::io::SampleType;
use crate::io::images::colour::Colours;
use crate::io::images::selection::Request;
use crate::io::images::{MAX_COMPRESSION_RATIO, Plane};
use crate::io::limits::MAX_PLANE_BYTES;
use crate::io::sample::ByteOrder;
use crate::io::source::Source;

/// LZW, deflate, PackBits and deflate's former code.
const COMPRESSIONS: [u64; 4] = [LZW, 8, 32773, 32946];

/// TIFF's sample formats by numpy's letter for them.
const SAMPLE_FORMATS: [(char, u16); 4] = [('u', 1), ('i', 2), ('f', 3), ('c', 6)];

pub(super) enum Page {
    /// The rows follow each other as they are.
    Plain {
        offset: u64,
    },
    Chunked(Box<Chunks>),
}

impl Page {
    /// The image of a directory, or its images if it stores channels one after another.
    pub fn describe(
        reader: &mut DirectoryReader,
        directory: &Directory,
        request: Request,
    ) -> Result<(Plane, Vec<Self>)> {
        let mut number = |tag, default| reader.number(directory, tag).map(|number| number.unwrap_or(default));
        let (bits, format) = (number(tag::BITS_PER_SAMPLE, 1)?, number(tag::SAMPLE_FORMAT, 1)?);
        // Whole numbers without a sign may be packed, and are read as the next larger type.
        let packed_bits = (format == 1 && (1..16).contains(&bits) && bits != 8).then_some(bits as u32);
        let kind = SAMPLE_FORMATS.iter().find(|&&(_, code)| u64::from(code) == format);
        let sample_type = kind
            .filter(|_| bits % 8 == 0 || packed_bits.is_some())
            .and_then(|&(kind, _)| SampleType::from_kind(kind, bits.div_ceil(8) as usize))
            .ok_or_else(|| {
                error!(
                    Unsupported,
                    "samples of {bits} bits in format {format} are not supported; save 8, 16 or 32 bits"
                )
            })?;
        let plane = Plane::new(number(tag::HEIGHT, 0)?, number(tag::WIDTH, 0)?, sample_type)?;
        let (width, height) = (plane.width as u64, plane.height as u64);

        let (compression, predictor) = (number(tag::COMPRESSION, UNCOMPRESSED)?, number(tag::PREDICTOR, 1)?);
        ensure!(
            compression == UNCOMPRESSED || COMPRESSIONS.contains(&compression),
            Unsupported,
            "compression {compression} is not supported; save with none, LZW, deflate or PackBits"
        );
        ensure!((1..=3).contains(&predictor), Unsupported, "predictor {predictor} is not supported");
        ensure!(number(tag::FILL_ORDER, 1)? != 2, Unsupported, "reversed bit order is not supported");
        let samples = number(tag::SAMPLES_PER_PIXEL, 1)?;
        let (images, channels) =
            if number(tag::PLANAR_CONFIGURATION, 1)? == 2 { (samples, 1) } else { (1, samples) };
        ensure!(images > 0 && (1..=4).contains(&channels), Unsupported, "it has {samples} samples per pixel");

        ensure!(
            packed_bits.is_none() || (channels, predictor) == (1, 1),
            Unsupported,
            "samples of {bits} bits are supported only in grey images without a predictor"
        );

        let tiled = directory.count(tag::TILE_OFFSETS).is_some();
        let (chunk_width, chunk_height) = match tiled {
            true => (number(tag::TILE_WIDTH, 0)?, number(tag::TILE_HEIGHT, 0)?),
            false => (width, number(tag::ROWS_PER_STRIP, height)?.min(height)),
        };
        Plane::new(chunk_height, chunk_width, sample_type)
            .map_err(|error| error.context("its strips or tiles"))?;
        let are_tiles_whole_bytes = !tiled || (chunk_width * bits).is_multiple_of(8);
        ensure!(are_tiles_whole_bytes, Malformed, "its tiles cannot be {chunk_width} pixels wide");
        let [offsets_tag, sizes_tag] = location_tags(tiled);
        let (offsets, sizes) =
            (reader.numbers(directory, offsets_tag)?, reader.numbers(directory, sizes_tag)?);
        let per_image = width.div_ceil(chunk_width) * height.div_ceil(chunk_height);
        ensure!(
            offsets.len() == sizes.len() && Some(offsets.len() as u64) == per_image.checked_mul(images),
            Malformed,
            "it lists {} offsets and {} sizes of strips or tiles, but needs {per_image} per image",
            offsets.len(),
            sizes.len()
        );

        let mut pages = Vec::new();
        for (offsets, sizes) in offsets.chunks(per_image as usize).zip(sizes.chunks(per_image as usize)) {
            let chunks = Chunks {
                tiled,
                width: chunk_width,
                height: chunk_height,
                colours: Colours::new(channels as usize, request)?,
                packed_bits,
                compression: compression as u16,
                predictor: predictor as u16,
                offsets: offsets.to_vec(),
                sizes: sizes.to_vec(),
            };
            pages.push(Self::within(&mut reader.source, plane, chunks)?);
        }
        Ok((plane, pages))
    }

    /// The page, once it is known to lie within the file.
    fn within(source: &mut Source, plane: Plane, chunks: Chunks) -> Result<Self> {
        let Chunks { offsets, sizes, .. } = &chunks;
        let strip_bytes = chunks.height * chunks.width * plane.sample_type.size_bytes() as u64;
        let stored_bytes = sizes.iter().fold(0, |sum: u64, &size| sum.saturating_add(size));
        let is_plain = (chunks.tiled, chunks.colours.samples_per_pixel, chunks.predictor) == (false, 1, 1)
            && chunks.packed_bits.is_none()
            && u64::from(chunks.compression) == UNCOMPRESSED
            && stored_bytes >= plane.size_bytes() as u64
            && offsets.windows(2).all(|pair| pair[0].checked_add(strip_bytes) == Some(pair[1]));
        let end = match is_plain {
            true => offsets[0].saturating_add(plane.size_bytes() as u64),
            false => {
                offsets.iter().zip(sizes).fold(0, |end, (offset, &size)| offset.saturating_add(size).max(end))
            }
        };
        let whole = source.reaches(end)?;
        ensure!(
            whole,
            Truncated,
            "the file is truncated: it ends at byte {}, within an image of {plane}",
            source.known_bytes()
        );
        if is_plain {
            return Ok(Self::Plain { offset: offsets[0] });
        }
        let ratio = if u64::from(chunks.compression) == UNCOMPRESSED { 1 } else { MAX_COMPRESSION_RATIO };
        let padded_rows =
            if chunks.tiled { offsets.len() as u64 * chunks.height } else { plane.height as u64 };
        let row_bytes = chunks.row_bytes(chunks.width, plane.sample_type);
        ensure!(
            padded_rows.saturating_mul(row_bytes) / ratio <= stored_bytes
                && stored_bytes <= source.known_bytes().min(8 * MAX_PLANE_BYTES),
            Malformed,
            "strips or tiles of {stored_bytes} bytes in all cannot be an image of {plane}"
        );
        Ok(Self::Chunked(Box::new(chunks)))
    }

    /// The least that the page takes up in a file.
    pub fn least_bytes(&self, plane: Plane) -> u64 {
        plane.size_bytes() as u64 / if matches!(self, Self::Plain { .. }) { 1 } else { MAX_COMPRESSION_RATIO }
    }

    pub fn read(&self, source: &Source, order: ByteOrder, plane: Plane, samples: &mut [u8]) -> Result<()> {
        match self {
            Self::Chunked(chunks) => chunks.read(source, order, plane, samples),
            Self::Plain { offset } => {
                source.read_at(*offset, samples)?;
                plane.sample_type.reorder(samples, order);
                Ok(())
            }
        }
    }

    pub fn chunks(&self) -> Option<&Chunks> {
        match self {
            Self::Chunked(chunks) => Some(chunks),
            Self::Plain { .. } => None,
        }
    }
}

pub(super) fn location_tags(tiled: bool) -> [u16; 2] {
    if tiled {
        [tag::TILE_OFFSETS, tag::TILE_BYTE_COUNTS]
    } else {
        [tag::STRIP_OFFSETS, tag::STRIP_BYTE_COUNTS]
    }
}

/// The entries that describe grey samples.
pub(super) fn sample_entries<'a>(
    sample_type: SampleType,
    channels: u16,
    compression: u16,
) -> Vec<(u16, Value<'a>)> {
    const BLACK_IS_ZERO: u16 = 1;
    let (_, format) =
        SAMPLE_FORMATS.into_iter().find(|&(kind, _)| kind == sample_type.kind()).expect("all are listed");
    vec![
        (tag::BITS_PER_SAMPLE, Value::Short(8 * sample_type.size_bytes() as u16)),
        (tag::COMPRESSION, Value::Short(compression)),
        (tag::PHOTOMETRIC, Value::Short(BLACK_IS_ZERO)),
        (tag::SAMPLES_PER_PIXEL, Value::Short(channels)),
        (tag::SAMPLE_FORMAT, Value::Short(format)),
    ]
}
