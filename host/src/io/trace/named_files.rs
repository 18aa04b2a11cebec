//! The files that settings name: their checksums, and where they are after their folder has moved.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use twox_hash::XxHash64;

use crate::error::ensure;
use crate::{Error, Result};

/// A CRC would not do: a Z table ends with its own, so that of the whole file is always the same.
pub(crate) fn checksum_of_file(path: &Path) -> Result<String> {
    // A pipe could not be read again, and a device may never end.
    ensure!(!path.exists() || path.is_file(), InvalidInput, "{} is not a plain file", path.display());
    let hash = || -> io::Result<_> {
        let mut file = BufReader::new(File::open(path)?);
        let mut hasher = XxHash64::default();
        while let bytes @ [_, ..] = file.fill_buf()? {
            hasher.write(bytes);
            let count = bytes.len();
            file.consume(count);
        }
        Ok(hasher.finish())
    };
    hash().map(as_text).map_err(|cause| Error::from(cause).context(path.display()))
}

pub(crate) fn checksum_of_bytes(bytes: &[u8]) -> String {
    as_text(XxHash64::oneshot(0, bytes))
}

fn as_text(hash: u64) -> String {
    format!("xxh64:{hash:016x}")
}

/// Where the file is that settings in `folder` name as `stored`.
///
/// Settings store absolute paths, so that they can be moved on their own. If they have moved together with the file, the
/// end of its path leads to it from their folder, or from one above. Its checksum tells it from others of its name.
pub(super) fn locate(stored: &Path, folder: &Path, checksum: Option<&String>) -> PathBuf {
    let named = folder.join(stored);
    let text = stored.to_string_lossy();
    // The path may be that of another operating system.
    let parts: Vec<_> = text.split(['/', '\\']).filter(|part| !part.is_empty()).collect();
    let is_absolute =
        text.starts_with(['/', '\\']) || parts.first().is_some_and(|drive| drive.ends_with(':'));
    let Some(folder) = std::path::absolute(folder.join(".")).ok().filter(|_| is_absolute) else {
        return named;
    };
    let under = |base: &Path| -> Vec<PathBuf> {
        let ends = (0..parts.len()).map(|first| base.join(parts[first..].iter().collect::<PathBuf>()));
        ends.filter(|file| file.is_file() && !same_file::is_same_file(file, &named).unwrap_or(false))
            .collect()
    };
    let moved: Vec<_> = folder.ancestors().flat_map(under).collect();
    let is_unchanged = |file: &Path| checksum.is_some() && checksum_of_file(file).ok().as_ref() == checksum;
    if moved.is_empty() || is_unchanged(&named) {
        return named;
    }
    // A file beside the settings that has changed is still the one that is meant. Its reader warns of the change.
    let beside = || under(&folder).into_iter().next().filter(|_| !named.exists());
    moved.into_iter().find(|file| is_unchanged(file)).or_else(beside).unwrap_or(named)
}
