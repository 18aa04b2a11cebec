//! The content of a gzip or bzip2 file, of which only the start and the latest part need be in memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::limits::MAX_DECOMPRESSED_BYTES;
use crate::Result;
use crate::error::{ensure, error};

/// How much is decompressed at a time.
const STEP_BYTES: u64 = 1 << 20;
/// The steps that a streamed file keeps. Reading anything earlier decompresses it again from its start.
const STREAMED_STEPS: usize = 32;
/// A file that must start again so often is not read in order, and is then held whole.
const MOST_RESTARTS: u32 = 16;

#[derive(Clone, Copy)]
pub(super) enum Codec {
    Gzip,
    Bzip2,
}

impl Codec {
    /// From a file's first four bytes.
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            // As the width of an MRC file, these bytes would mean over 500,000 pixels.
            [0x1f, 0x8b, 8, _] => Some(Self::Gzip),
            [b'B', b'Z', b'h', b'1'..=b'9'] => Some(Self::Bzip2),
            _ => None,
        }
    }

    fn open(self, path: &Path) -> Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(File::open(path)?)),
            Self::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(File::open(path)?)),
        })
    }
}

pub(super) struct Compressed {
    /// How far the content is known to reach.
    pub known_bytes: u64,
    has_ended: bool,
    window: Mutex<Window>,
}

struct Window {
    path: PathBuf,
    codec: Codec,
    is_streamed: bool,
    stream: Box<dyn Read + Send>,
    /// The steps that `stream` has given.
    step_count: u64,
    first_step: Vec<u8>,
    /// The latest of the others.
    later_steps: VecDeque<Vec<u8>>,
    restarts: u32,
}

impl Window {
    /// Only the last step is short, and those after it are empty.
    fn step(&mut self, number: u64) -> Result<&[u8]> {
        if number > 0 && number + (self.later_steps.len() as u64) < self.step_count {
            (self.stream, self.step_count) = (self.codec.open(&self.path)?, 0);
            self.later_steps.clear();
            self.restarts += 1;
            self.is_streamed = self.restarts < MOST_RESTARTS;
        }
        while self.step_count <= number {
            self.advance()?;
        }
        Ok(match number {
            0 => &self.first_step,
            _ => &self.later_steps[self.later_steps.len() - (self.step_count - number) as usize],
        })
    }

    fn advance(&mut self) -> Result<()> {
        let is_full = self.is_streamed && self.later_steps.len() == STREAMED_STEPS;
        let mut bytes = is_full.then(|| self.later_steps.pop_front()).flatten().unwrap_or_default();
        bytes.clear();
        bytes.try_reserve_exact(STEP_BYTES as usize).map_err(|_| {
            error!(
                OutOfMemory,
                "out of memory after expanding {} bytes; decompress it first",
                self.step_count * STEP_BYTES
            )
        })?;
        match self.stream.by_ref().take(STEP_BYTES).read_to_end(&mut bytes) {
            Err(cause) if cause.kind() != io::ErrorKind::UnexpectedEof => {
                return Err(error!(Malformed, "the compressed data is damaged: {cause}"));
            }
            _ if self.step_count == 0 => self.first_step = bytes,
            _ => self.later_steps.push_back(bytes),
        }
        self.step_count += 1;
        Ok(())
    }
}

impl Compressed {
    /// A file that `is_streamed` should be read in order, by one thread. Any other is held whole.
    pub fn open(path: &Path, codec: Codec, is_streamed: bool) -> Result<Self> {
        let window = Window {
            path: path.into(),
            codec,
            is_streamed,
            stream: codec.open(path)?,
            step_count: 0,
            first_step: Vec::new(),
            later_steps: VecDeque::new(),
            restarts: 0,
        };
        Ok(Self { known_bytes: 0, has_ended: false, window: Mutex::new(window) })
    }

    /// Learns whether the content reaches as far as `end`. Memory grows only with what the file really holds.
    pub fn explore(&mut self, end: u64) -> Result<()> {
        let window = self.window.get_mut().unwrap_or_else(PoisonError::into_inner);
        ensure!(
            window.is_streamed || end <= MAX_DECOMPRESSED_BYTES,
            LimitExceeded,
            "it would expand to {end} bytes, and the limit is {MAX_DECOMPRESSED_BYTES}; decompress it first"
        );
        // Going a step past `end` lets the stream check its checksum, before any frame is believed.
        while !self.has_ended && self.known_bytes < end.saturating_add(STEP_BYTES) {
            let size_bytes = window.step(self.known_bytes / STEP_BYTES)?.len() as u64;
            (self.known_bytes, self.has_ended) = (self.known_bytes + size_bytes, size_bytes < STEP_BYTES);
        }
        Ok(())
    }

    /// Fills `buffer` from within the known bytes.
    pub fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> Result<()> {
        let mut window = self.window.lock().unwrap_or_else(PoisonError::into_inner);
        while !buffer.is_empty() {
            let step = window.step(offset / STEP_BYTES)?;
            let count = step.get((offset % STEP_BYTES) as usize..).unwrap_or_default().read(buffer)?;
            ensure!(count > 0, Truncated, "the file has become shorter while it was read");
            (offset, buffer) = (offset + count as u64, &mut buffer[count..]);
        }
        Ok(())
    }
}
