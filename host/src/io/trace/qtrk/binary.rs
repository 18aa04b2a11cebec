//! qtrk's binary traces, which are little-endian.
//!
//! The header has four `i32`: the version, the beads, the info columns, and the offset of the first record. The names of
//! the info follow, each ended by a zero. A record has the frame as `u32`, the time as `f64`, the info as `f32`, and then
//! for all beads in turn: x, y and z as `f32`; from version 2 the error flags as `u32`; from version 3 the image means.

use std::io::{Cursor, Read, Write};

use super::grouping::for_each_record;
use super::{Record, columns};
use crate::Result;
use crate::error::{ensure, error};
use crate::io::text;
use crate::io::trace::batch::RowBatch;
use crate::io::trace::input::{Bytes, Decoder, Input, Opened};
use crate::io::trace::name;
use crate::io::trace::precision::Precision;

const VERSION: usize = 3;
const WORD_BYTES: usize = 4;
const MAX_HEADER_BYTES: u64 = 1 << 18;
/// Some files have this in place of the offset, and the offset in place of the number of info columns.
const FAULTY_OFFSET: usize = 1234;
/// What qtrk's own viewer assumes of those files.
const FAULTY_INFO_COLUMNS: usize = 7;

struct Header {
    /// 1 for a file from before there was a word for it.
    version: usize,
    beads: usize,
    info: Vec<String>,
    size_bytes: usize,
}

impl Header {
    /// The first reading of `start` in which the names fit before the records.
    fn parse(start: &[u8]) -> Option<Self> {
        let word = |index: usize| {
            Some(u32::from_le_bytes(*start.get(index * WORD_BYTES..)?.first_chunk()?) as usize)
        };
        let reading = |version, words: usize, beads, info: Option<usize>, size_bytes| {
            let names = start.get(words * WORD_BYTES..size_bytes)?.split_inclusive(|&letter| letter == 0);
            let mut names: Vec<_> =
                names.map(|name| name.strip_suffix(&[0]).map(text::decode)).collect::<Option<_>>()?;
            if names.is_empty() && info.is_none() {
                names = vec![String::new(); FAULTY_INFO_COLUMNS];
            }
            (beads > 0 && info.is_none_or(|count| count == names.len())).then_some(Self {
                version,
                beads,
                info: names,
                size_bytes,
            })
        };
        let versioned = || {
            let version = word(0).filter(|version| (2..=VERSION).contains(version))?;
            let is_faulty = word(3)? == FAULTY_OFFSET;
            reading(version, 4, word(1)?, word(2), word(3)?)
                .or_else(|| reading(version, 4, word(1)?, None, word(2)?).filter(|_| is_faulty))
        };
        versioned().or_else(|| reading(1, 3, word(0)?, word(1), word(2)?))
    }

    /// The columns that each bead has after its position.
    fn last_columns(&self) -> &'static [&'static str] {
        &[name::ERROR_FLAGS, name::IMAGE_MEAN][..self.version - 1]
    }

    fn record_bytes(&self) -> usize {
        WORD_BYTES * (3 + self.info.len() + self.beads * (3 + self.last_columns().len()))
    }
}

struct Records {
    header: Header,
    bytes: Bytes,
    record_bytes: Vec<u8>,
    last_frame: Option<u64>,
}

pub(in crate::io::trace) fn open_binary(mut bytes: Bytes) -> Result<Opened> {
    let mut start = Vec::new();
    bytes.by_ref().take(MAX_HEADER_BYTES).read_to_end(&mut start)?;
    let header = Header::parse(&start).ok_or_else(|| {
        error!(Malformed, "this is not a trace: neither text, nor Arrow, nor a binary one of qtrk's")
    })?;
    let batch = columns(header.beads, &header.info, header.last_columns(), Precision::Single)?;
    let bytes = Box::new(Cursor::new(start.split_off(header.size_bytes)).chain(bytes));
    Ok(Opened::new(batch, Records { header, bytes, record_bytes: Vec::new(), last_frame: None }))
}

impl Records {
    fn parse(&self) -> Record {
        let float = |word: &[u8; WORD_BYTES]| f64::from(f32::from_le_bytes(*word));
        let (words, _) = self.record_bytes.as_chunks::<WORD_BYTES>();
        let (info, of_beads) = words[3..].split_at(self.header.info.len());
        let (positions, rest) = of_beads.split_at(3 * self.header.beads);
        let (error_flags, image_means) = rest.split_at(self.header.beads.min(rest.len()));
        Record {
            frame: u32::from_le_bytes(words[0]).into(),
            time: f64::from_le_bytes(bytemuck::cast([words[1], words[2]])),
            info: info.iter().map(float).collect(),
            positions: positions
                .as_chunks::<3>()
                .0
                .iter()
                .map(|position| position.each_ref().map(float))
                .collect(),
            error_flags: error_flags.iter().map(|word| u32::from_le_bytes(*word)).collect(),
            image_means: image_means.iter().map(float).collect(),
        }
    }
}

impl Decoder for Records {
    fn append(&mut self, batch: &mut RowBatch, warnings: &mut Vec<String>) -> Result<bool> {
        let size_bytes = self.header.record_bytes();
        self.record_bytes.clear();
        let found_bytes = self.bytes.by_ref().take(size_bytes as u64).read_to_end(&mut self.record_bytes)?;
        if found_bytes < size_bytes {
            warnings.extend((found_bytes > 0).then(|| "its last frame is cut short, and is left out".into()));
            return Ok(false);
        }
        let record = self.parse();
        if let Some(before) = self.last_frame.replace(record.frame) {
            ensure!(
                record.frame > before,
                Malformed,
                "frame {} follows frame {before}; it is damaged",
                record.frame
            );
        }
        record.push_to(batch);
        Ok(true)
    }
}

pub(in crate::io::trace) fn write_binary(input: &mut Input, file: &mut dyn Write) -> Result<()> {
    let mut has_header = false;
    let mut bytes = Vec::new();
    for_each_record(input, &[name::ERROR_FLAGS, name::IMAGE_MEAN], |info, record| {
        bytes.clear();
        if !std::mem::replace(&mut has_header, true) {
            let names: Vec<u8> =
                info.iter().flat_map(|name| name.bytes().filter(|&letter| letter != 0).chain([0])).collect();
            let words = [VERSION, record.positions.len(), info.len(), 4 * WORD_BYTES + names.len()];
            bytes.extend(words.into_iter().flat_map(|word| (word as u32).to_le_bytes()).chain(names));
        }
        let frame =
            u32::try_from(record.frame).map_err(|_| error!(LimitExceeded, "a frame's number exceeds 2³²"))?;
        let float = |value: &f64| (*value as f32).to_le_bytes();
        bytes.extend(frame.to_le_bytes().into_iter().chain(record.time.to_le_bytes()));
        bytes.extend(record.info.iter().chain(record.positions.as_flattened()).flat_map(float));
        bytes.extend(record.error_flags.iter().flat_map(|flags| flags.to_le_bytes()));
        bytes.extend(record.image_means.iter().flat_map(float));
        Ok(file.write_all(&bytes)?)
    })
}
