//! The bytes of an input file, for reading at any offset from several threads.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use super::limits::MAX_DECOMPRESSED_BYTES;
use crate::Result;
use crate::error::{ensure, error};

/// How much is decompressed at a time.
const STEP_BYTES: u64 = 1 << 20;

pub(super) enum Source {
    File {
        file: File,
        size_bytes: u64,
    },
    /// What has been decompressed so far, and the stream until it ends.
    Expanded {
        bytes: Vec<u8>,
        rest: Option<Box<dyn Read + Send + Sync>>,
    },
}

impl Source {
    /// The file as it is.
    pub fn open(path: &Path) -> Result<Self> {
        let metadata = fs::metadata(path)?;
        ensure!(!metadata.is_dir(), InvalidInput, "this is a folder, where a file is needed");
        ensure!(metadata.is_file(), Unsupported, "this is a pipe or a device; save its data in a file first");
        Ok(Self::File { file: File::open(path)?, size_bytes: metadata.len() })
    }

    /// The file's content, which is decompressed on demand if the file is gzip or bzip2.
    pub fn open_expanded(path: &Path) -> Result<Self> {
        let mut source = Self::open(path)?;
        let rest: Box<dyn Read + Send + Sync> = match source.start(4)?[..] {
            // As the width of an MRC file, these bytes would mean over 500,000 pixels.
            [0x1f, 0x8b, 8, _] => Box::new(flate2::read::MultiGzDecoder::new(File::open(path)?)),
            [b'B', b'Z', b'h', b'1'..=b'9'] => Box::new(bzip2::read::MultiBzDecoder::new(File::open(path)?)),
            _ => return Ok(source),
        };
        Ok(Self::Expanded { bytes: Vec::new(), rest: Some(rest) })
    }

    /// The number of bytes that can be read now.
    pub fn known_bytes(&self) -> u64 {
        match self {
            Self::File { size_bytes, .. } => *size_bytes,
            Self::Expanded { bytes, .. } => bytes.len() as u64,
        }
    }

    /// Whether the content reaches as far as `end`. Memory grows only with what the file really holds.
    pub fn reaches(&mut self, end: u64) -> Result<bool> {
        if let Self::Expanded { bytes, rest } = self {
            ensure!(
                end <= MAX_DECOMPRESSED_BYTES,
                LimitExceeded,
                "it would expand to {end} bytes, and the limit is {MAX_DECOMPRESSED_BYTES}; decompress it first"
            );
            // Going a step past `end` lets the stream check its checksum.
            while let Some(stream) = rest.as_mut().filter(|_| (bytes.len() as u64) < end + STEP_BYTES) {
                bytes.try_reserve(STEP_BYTES as usize).map_err(|_| {
                    error!(
                        OutOfMemory,
                        "out of memory after expanding {} bytes; decompress it first",
                        bytes.len()
                    )
                })?;
                match stream.take(STEP_BYTES).read_to_end(bytes) {
                    Ok(0) => *rest = None,
                    Ok(_) => {}
                    Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => *rest = None,
                    Err(cause) => return Err(error!(Malformed, "the compressed data is damaged: {cause}")),
                }
            }
        }
        Ok(end <= self.known_bytes())
    }

    /// The first `size_bytes`, or all if there are fewer.
    pub fn start(&mut self, size_bytes: u64) -> Result<Vec<u8>> {
        self.reaches(size_bytes)?;
        self.bytes(0, size_bytes.min(self.known_bytes()), "its start")
    }

    /// A range of bytes, which is `what` in the error if the file ends first.
    pub fn bytes(&mut self, offset: u64, size_bytes: u64, what: &str) -> Result<Vec<u8>> {
        let whole = self.reaches(offset.saturating_add(size_bytes))?;
        ensure!(
            whole,
            Truncated,
            "the file is truncated: it ends at byte {}, within {what}",
            self.known_bytes()
        );
        let mut bytes = zeroed(size_bytes)?;
        self.read_at(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// Fills `buffer` from a range that the content [reaches](Self::reaches).
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        match self {
            Self::File { file, .. } => read_exact_at(file, offset, buffer)?,
            Self::Expanded { bytes, .. } => buffer.copy_from_slice(&bytes[offset as usize..][..buffer.len()]),
        }
        Ok(())
    }
}

/// The whole of a file of at most `limit_bytes`. It may be a pipe.
pub(super) fn read_whole(path: &Path, limit_bytes: u64) -> Result<Vec<u8>> {
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    let fits = file.metadata()?.len() <= limit_bytes
        && file.take(limit_bytes + 1).read_to_end(&mut bytes)? as u64 <= limit_bytes;
    ensure!(fits, LimitExceeded, "a file of this kind can have at most {limit_bytes} bytes");
    Ok(bytes)
}

/// `len` zeros, or an error where `vec!` would abort.
pub(super) fn zeroed<T: bytemuck::Zeroable>(len: u64) -> Result<Vec<T>> {
    let zeros = usize::try_from(len).ok().and_then(|len| bytemuck::try_zeroed_vec(len).ok());
    zeros.ok_or_else(|| {
        error!(OutOfMemory, "cannot allocate {} bytes", u128::from(len) * size_of::<T>() as u128)
    })
}

#[cfg(unix)]
fn read_exact_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset)
}

#[cfg(windows)]
fn read_exact_at(file: &File, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
    while !buffer.is_empty() {
        let count = std::os::windows::fs::FileExt::seek_read(file, buffer, offset)?;
        if count == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        offset += count as u64;
        buffer = &mut buffer[count..];
    }
    Ok(())
}
