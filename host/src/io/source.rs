//! The bytes of an input file, for reading at any offset from several threads.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use super::compressed::{Codec, Compressed};
use crate::Result;
use crate::error::{ensure, error};

pub(super) enum Source {
    File { file: File, size_bytes: u64 },
    InMemory(Vec<u8>),
    Compressed(Box<Compressed>),
}

impl Source {
    /// The file as it is.
    pub fn open(path: &Path) -> Result<Self> {
        let metadata = fs::metadata(path)?;
        ensure!(!metadata.is_dir(), InvalidInput, "this is a folder, where a file is needed");
        ensure!(metadata.is_file(), Unsupported, "this is a pipe or a device; save its data in a file first");
        Ok(Self::File { file: File::open(path)?, size_bytes: metadata.len() })
    }

    /// The file's content, which is decompressed on demand if the file is gzip or bzip2. See [`Compressed::open`].
    pub fn open_expanded(path: &Path, is_streamed: bool) -> Result<Self> {
        let mut source = Self::open(path)?;
        match Codec::of(&source.start(4)?) {
            Some(codec) => Ok(Self::Compressed(Box::new(Compressed::open(path, codec, is_streamed)?))),
            None => Ok(source),
        }
    }

    pub fn is_compressed(path: &Path) -> bool {
        Self::open(path).and_then(|mut source| source.start(4)).is_ok_and(|start| Codec::of(&start).is_some())
    }

    /// The number of bytes that can be read now.
    pub fn known_bytes(&self) -> u64 {
        match self {
            Self::File { size_bytes, .. } => *size_bytes,
            Self::InMemory(bytes) => bytes.len() as u64,
            Self::Compressed(content) => content.known_bytes,
        }
    }

    /// Whether the content reaches as far as `end`.
    pub fn reaches(&mut self, end: u64) -> Result<bool> {
        if let Self::Compressed(content) = self {
            content.explore(end)?;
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
            Self::InMemory(bytes) => buffer.copy_from_slice(&bytes[offset as usize..][..buffer.len()]),
            Self::Compressed(content) => content.read_at(offset, buffer)?,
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
