//! Where the samples of one TIFF image lie, and fetching them.

use std::io::Cursor;

use ::tiff::decoder::{Decoder, Limits};

use super::directory::{Directory, DirectoryReader, DirectoryWriter, Value, tag};
use crate::Result;
use crate::error::{ensure, error};
use crate::io::SampleType;
use crate::io::limits::MAX_PLANE_BYTES;
use crate::io::sample::ByteOrder;
use crate::io::source::{Source, zeroed};
use crate::io::stack::{MAX_COMPRESSION_RATIO, Plane, keep_grey};

const UNCOMPRESSED: u64 = 1;
/// LZW, deflate, PackBits and deflate's former code.
const COMPRESSIONS: [u64; 4] = [5, 8, 32773, 32946];

/// TIFF's sample formats by numpy's letter for them.
const SAMPLE_FORMATS: [(char, u16); 4] = [('u', 1), ('i', 2), ('f', 3), ('c', 6)];

pub(super) enum Page {
    /// The rows follow each other as they are.
    Plain {
        offset: u64,
    },
    Chunked(Box<Chunks>),
}

/// An image in strips or tiles.
#[derive(Clone)]
pub(super) struct Chunks {
    tiled: bool,
    width: u64,
    height: u64,
    channels: u16,
    compression: u16,
    predictor: u16,
    offsets: Vec<u64>,
    sizes: Vec<u64>,
}

impl Page {
    /// The image of a directory, or its images if it stores channels one after another.
    pub fn describe(reader: &mut DirectoryReader, directory: &Directory) -> Result<(Plane, Vec<Self>)> {
        let mut number = |tag, default| reader.number(directory, tag).map(|number| number.unwrap_or(default));
        let (bits, format) = (number(tag::BITS_PER_SAMPLE, 1)?, number(tag::SAMPLE_FORMAT, 1)?);
        let kind =
            SAMPLE_FORMATS.iter().find(|&&(_, code)| u64::from(code) == format).filter(|_| bits % 8 == 0);
        let sample_type = kind
            .and_then(|&(kind, _)| SampleType::from_kind(kind, (bits / 8) as usize))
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
        ensure!(
            images > 0 && [1, 3, 4].contains(&channels),
            Unsupported,
            "it has {samples} samples per pixel"
        );

        let tiled = directory.count(tag::TILE_OFFSETS).is_some();
        let (chunk_width, chunk_height) = match tiled {
            true => (number(tag::TILE_WIDTH, 0)?, number(tag::TILE_HEIGHT, 0)?),
            false => (width, number(tag::ROWS_PER_STRIP, height)?.min(height)),
        };
        Plane::new(chunk_height, chunk_width, sample_type)
            .map_err(|error| error.context("its strips or tiles"))?;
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
                channels: channels as u16,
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
        let is_plain = (chunks.tiled, chunks.channels, chunks.predictor) == (false, 1, 1)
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
        let row_bytes = chunks.width * u64::from(chunks.channels) * plane.sample_type.size_bytes() as u64;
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
        let chunks = match self {
            Self::Chunked(chunks) => chunks,
            Self::Plain { offset } => {
                source.read_at(*offset, samples)?;
                plane.sample_type.reorder(samples, order);
                return Ok(());
            }
        };
        ensure!(
            plane.sample_type != SampleType::Complex32,
            Unsupported,
            "complex samples must be uncompressed"
        );
        let file = chunks.as_file(source, order, plane)?;
        let decode = |pixels: &mut [u8]| {
            let decoder =
                Decoder::new(Cursor::new(&file)).map(|decoder| decoder.with_limits(Limits::unlimited()));
            let decoded = decoder.and_then(|mut decoder| decoder.read_image_bytes(pixels));
            decoded.map_err(|cause| error!(Malformed, "its data is damaged: {cause}"))
        };
        if chunks.channels == 1 {
            return decode(samples);
        }
        let mut pixels = zeroed(samples.len() as u64 * u64::from(chunks.channels))?;
        decode(&mut pixels)?;
        keep_grey(&pixels, chunks.channels.into(), plane.sample_type, samples)
    }
}

impl Chunks {
    /// A TIFF file of this image alone, tagged so that a decoder leaves the samples as they are.
    fn as_file(&self, source: &Source, order: ByteOrder, plane: Plane) -> Result<Vec<u8>> {
        let mut file = DirectoryWriter::new(order, true);
        let total_bytes = self.sizes.iter().sum::<u64>() as usize;
        file.bytes
            .try_reserve(total_bytes)
            .map_err(|_| error!(OutOfMemory, "cannot allocate {total_bytes} bytes"))?;
        let mut offsets = Vec::with_capacity(self.offsets.len());
        for (&offset, &size) in self.offsets.iter().zip(&self.sizes) {
            let start = file.bytes.len();
            offsets.push(start as u64);
            file.bytes.resize(start + size as usize, 0);
            source.read_at(offset, &mut file.bytes[start..])?;
        }
        let sides = [plane.width as u64, plane.height as u64, self.width, self.height].map(|side| [side]);
        let [offsets_tag, sizes_tag] = location_tags(self.tiled);
        let mut entries = sample_entries(plane.sample_type, self.channels, self.compression);
        entries.extend([
            (tag::WIDTH, Value::Words(&sides[0])),
            (tag::HEIGHT, Value::Words(&sides[1])),
            (if self.tiled { tag::TILE_HEIGHT } else { tag::ROWS_PER_STRIP }, Value::Words(&sides[3])),
            (tag::PREDICTOR, Value::Short(self.predictor)),
            (offsets_tag, Value::Words(&offsets)),
            (sizes_tag, Value::Words(&self.sizes)),
        ]);
        entries.extend(self.tiled.then_some((tag::TILE_WIDTH, Value::Words(&sides[2]))));
        file.push(entries);
        Ok(file.bytes)
    }
}

fn location_tags(tiled: bool) -> [u16; 2] {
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
