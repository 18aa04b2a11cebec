//! TIFF's directories of tagged values: reading and writing them.
//!
//! The crate `tiff` only decompresses for us. Its decoder owns one reader, so threads could not read pages at once, and it
//! has no place for the stacks of ImageJ that describe all their pages in one directory.

use crate::Result;
use crate::error::{ensure, error};
use crate::io::sample::ByteOrder;
use crate::io::source::Source;
use crate::io::text::decode;

pub(super) mod tag {
    pub const SUBFILE_TYPE: u16 = 254;
    pub const WIDTH: u16 = 256;
    pub const HEIGHT: u16 = 257;
    pub const BITS_PER_SAMPLE: u16 = 258;
    pub const COMPRESSION: u16 = 259;
    pub const PHOTOMETRIC: u16 = 262;
    pub const FILL_ORDER: u16 = 266;
    pub const DESCRIPTION: u16 = 270;
    pub const STRIP_OFFSETS: u16 = 273;
    pub const ORIENTATION: u16 = 274;
    pub const SAMPLES_PER_PIXEL: u16 = 277;
    pub const ROWS_PER_STRIP: u16 = 278;
    pub const STRIP_BYTE_COUNTS: u16 = 279;
    pub const X_RESOLUTION: u16 = 282;
    pub const Y_RESOLUTION: u16 = 283;
    pub const PLANAR_CONFIGURATION: u16 = 284;
    pub const RESOLUTION_UNIT: u16 = 296;
    pub const PREDICTOR: u16 = 317;
    pub const TILE_WIDTH: u16 = 322;
    pub const TILE_HEIGHT: u16 = 323;
    pub const TILE_OFFSETS: u16 = 324;
    pub const TILE_BYTE_COUNTS: u16 = 325;
    pub const SAMPLE_FORMAT: u16 = 339;
    /// MetaMorph's record of each plane of an STK file.
    pub const STK_PLANES: u16 = 33629;
    /// Micro-Manager's record of each image, as JSON.
    pub const MICRO_MANAGER: u16 = 51123;
}

const BYTE: u16 = 1;
const ASCII: u16 = 2;
const SHORT: u16 = 3;
const LONG: u16 = 4;
const RATIONAL: u16 = 5;
const LONG8: u16 = 16;

const MAX_ENTRIES: u64 = 4096;

struct Entry {
    tag: u16,
    kind: u16,
    count: u64,
    /// The values if they fit, or else their offset.
    field: [u8; 8],
}

pub(super) struct Directory {
    entries: Vec<Entry>,
    /// The offset of the next directory, or 0.
    pub next: u64,
}

impl Directory {
    fn entry(&self, tag: u16) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.tag == tag)
    }

    /// The number of values of `tag`, if it is present.
    pub fn count(&self, tag: u16) -> Option<u64> {
        self.entry(tag).map(|entry| entry.count)
    }
}

pub(super) struct DirectoryReader {
    pub source: Source,
    pub order: ByteOrder,
    /// The size of an offset: 8 in BigTIFF, else 4.
    word_bytes: usize,
    /// Bounds the work on a file whose directories overlap.
    bytes_read: u64,
}

impl DirectoryReader {
    /// The reader, and the offset of the first directory.
    pub fn new(mut source: Source) -> Result<(Self, u64)> {
        let start = source.bytes(0, 4, "its header")?;
        let order = if start[0] == b'I' { ByteOrder::Little } else { ByteOrder::Big };
        let word_bytes = if order.unsigned(&start[2..]) == 43 { 8 } else { 4 };
        let first = order.unsigned(&source.bytes(word_bytes as u64, word_bytes as u64, "its header")?);
        Ok((Self { source, order, word_bytes, bytes_read: 0 }, first))
    }

    fn bytes(&mut self, offset: u64, size_bytes: u64) -> Result<Vec<u8>> {
        let bytes = self.source.bytes(offset, size_bytes, "the page's directory")?;
        self.bytes_read += size_bytes;
        ensure!(self.bytes_read / 4 <= self.source.known_bytes(), Malformed, "the directories overlap");
        Ok(bytes)
    }

    pub fn directory(&mut self, offset: u64) -> Result<Directory> {
        let (order, word) = (self.order, self.word_bytes);
        let count_bytes = if word == 8 { 8 } else { 2 };
        let count = order.unsigned(&self.bytes(offset, count_bytes)?);
        ensure!(count <= MAX_ENTRIES, Malformed, "its directory claims {count} entries");
        let entry_bytes = 4 + 2 * word;
        let bytes = self.bytes(offset + count_bytes, count * entry_bytes as u64 + word as u64)?;
        let (entries, next) = bytes.split_at(bytes.len() - word);
        // A writer that reserves its file in advance leaves zeros where it is killed.
        let is_written =
            entries.rchunks(entry_bytes).next().is_some_and(|last| last.iter().any(|&byte| byte != 0));
        ensure!(is_written, Truncated, "the file is truncated: the page's directory was never written");
        let entries = entries.chunks_exact(entry_bytes).map(|entry| {
            let mut field = [0; 8];
            field[..word].copy_from_slice(&entry[4 + word..]);
            let [tag, kind] = [0, 2].map(|at| order.unsigned(&entry[at..at + 2]) as u16);
            Entry { tag, kind, count: order.unsigned(&entry[4..4 + word]), field }
        });
        Ok(Directory { entries: entries.collect(), next: order.unsigned(next) })
    }

    fn values(&mut self, entry: &Entry, value_bytes: usize) -> Result<Vec<u8>> {
        match entry.count.saturating_mul(value_bytes as u64) {
            size_bytes if size_bytes <= self.word_bytes as u64 => {
                Ok(entry.field[..size_bytes as usize].to_vec())
            }
            size_bytes => self.bytes(self.order.unsigned(&entry.field[..self.word_bytes]), size_bytes),
        }
    }

    /// The whole numbers of `tag`; none if it is absent.
    pub fn numbers(&mut self, directory: &Directory, tag: u16) -> Result<Vec<u64>> {
        let Some(entry) = directory.entry(tag) else { return Ok(Vec::new()) };
        let value_bytes = match entry.kind {
            BYTE => 1,
            SHORT => 2,
            LONG => 4,
            LONG8 => 8,
            kind => {
                return Err(error!(
                    Malformed,
                    "tag {tag} has the type {kind}, where whole numbers are needed"
                ));
            }
        };
        Ok(self
            .values(entry, value_bytes)?
            .chunks(value_bytes)
            .map(|value| self.order.unsigned(value))
            .collect())
    }

    /// The one value of `tag`, which may be repeated for each channel.
    pub fn number(&mut self, directory: &Directory, tag: u16) -> Result<Option<u64>> {
        let numbers = self.numbers(directory, tag)?;
        ensure!(
            numbers.windows(2).all(|pair| pair[0] == pair[1]),
            Unsupported,
            "the channels differ in tag {tag}"
        );
        Ok(numbers.first().copied())
    }

    /// The reciprocal of the fraction in `tag`.
    pub fn reciprocal(&mut self, directory: &Directory, tag: u16) -> Result<Option<f64>> {
        let entry = directory.entry(tag).filter(|entry| entry.kind == RATIONAL && entry.count == 1);
        let bytes = entry.map(|entry| self.values(entry, 8)).transpose()?;
        Ok(bytes
            .map(|bytes| self.order.unsigned(&bytes[4..]) as f64 / self.order.unsigned(&bytes[..4]) as f64))
    }

    /// The text of every entry with this tag.
    pub fn texts(&mut self, directory: &Directory, tag: u16) -> Result<Vec<String>> {
        let entries = directory.entries.iter().filter(|entry| entry.tag == tag && entry.kind == ASCII);
        entries.map(|entry| self.values(entry, 1).map(|bytes| decode(&bytes))).collect()
    }
}

/// A value to be written.
pub(super) enum Value<'a> {
    Short(u16),
    /// Offsets or sizes, as wide as the file's offsets.
    Words(&'a [u64]),
    Fraction(u32, u32),
    Text(&'a str),
}

/// The start of a TIFF file, being written.
pub(super) struct DirectoryWriter {
    pub bytes: Vec<u8>,
    order: ByteOrder,
    word_bytes: usize,
    /// Where the offset of the next directory belongs.
    link: usize,
}

impl DirectoryWriter {
    pub fn new(order: ByteOrder, big_tiff: bool) -> Self {
        let mut bytes = if order == ByteOrder::Little { b"II" } else { b"MM" }.to_vec();
        let (words, word_bytes): (&[u64], _) = if big_tiff { (&[43, 8, 0], 8) } else { (&[42], 4) };
        words.iter().for_each(|&word| order.push(&mut bytes, word, 2));
        order.push(&mut bytes, 0, word_bytes);
        Self { bytes, order, word_bytes, link: word_bytes }
    }

    /// Appends a directory, followed by those of its values that are too long for it.
    pub fn push(&mut self, mut entries: Vec<(u16, Value)>) {
        let Self { bytes, order, word_bytes: word, link } = self;
        let (order, word) = (*order, *word);
        entries.sort_by_key(|&(tag, _)| tag);
        bytes.resize(bytes.len().next_multiple_of(2), 0);
        let mut own_offset = Vec::new();
        order.push(&mut own_offset, bytes.len() as u64, word);
        bytes[*link..][..word].copy_from_slice(&own_offset);

        order.push(bytes, entries.len() as u64, if word == 8 { 8 } else { 2 });
        *link = bytes.len() + entries.len() * (4 + 2 * word);
        let mut long_values = Vec::new();
        for (tag, value) in entries {
            let (kind, count, numbers, number_bytes) = match value {
                Value::Short(value) => (SHORT, 1, vec![value.into()], 2),
                Value::Words(values) => {
                    (if word == 8 { LONG8 } else { LONG }, values.len(), values.to_vec(), word)
                }
                Value::Fraction(above, below) => (RATIONAL, 1, vec![above.into(), below.into()], 4),
                Value::Text(text) => {
                    (ASCII, text.len() + 1, text.bytes().chain([0]).map(u64::from).collect(), 1)
                }
            };
            let mut field = Vec::new();
            numbers.into_iter().for_each(|number| order.push(&mut field, number, number_bytes));
            order.push(bytes, tag.into(), 2);
            order.push(bytes, kind.into(), 2);
            order.push(bytes, count as u64, word);
            field.resize(field.len().next_multiple_of(word), 0);
            if field.len() == word {
                bytes.extend(field);
            } else {
                order.push(bytes, (*link + word + long_values.len()) as u64, word);
                long_values.extend(field);
            }
        }
        order.push(bytes, 0, word);
        bytes.extend(long_values);
    }
}
