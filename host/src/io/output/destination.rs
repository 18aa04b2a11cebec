//! Where the name of an output leads.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::error::{ensure, error};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// Where an output goes, once the links in its name are followed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    /// A regular file, which is replaced whole. It need not exist yet.
    File(PathBuf),
    /// A pipe, a device, or an open descriptor such as `/dev/fd/3`. Data is appended to it as it comes.
    Stream(PathBuf),
    /// Named as `-`, or by its descriptor, as in `/dev/stdout`.
    StandardOutput,
    /// Named by its descriptor, as in `/dev/stderr`.
    StandardError,
}

impl Destination {
    /// Follows `path` without opening it.
    ///
    /// # Errors
    /// If it is a folder, if its folder does not exist, or if its links run in a circle.
    pub fn of(path: impl AsRef<Path>) -> Result<Self> {
        let mut path = path.as_ref().to_owned();
        if path.as_os_str() == "-" {
            return Ok(Self::StandardOutput);
        }
        for _ in 0..MAX_LINKS {
            ensure!(!path.is_dir(), InvalidSetting, "it is a folder");
            let is_stream = fs::metadata(&path).is_ok_and(|metadata| !metadata.is_file());
            let folder = folder_of(&path);
            let real_folder = match folder.canonicalize() {
                Ok(real_folder) => real_folder,
                // Windows' pipes and some of its network drives have no canonical name.
                Err(_) if is_stream || folder.is_dir() => folder.into(),
                Err(cause) => return Err(crate::Error::from(cause).context(folder.display())),
            };
            // A descriptor looks like a link to its file, but replacing that would lose what it already holds.
            if real_folder == Path::new("/dev/fd")
                || real_folder.starts_with("/proc") && real_folder.ends_with("fd")
            {
                return Ok(Self::of_descriptor(path, &real_folder));
            }
            match fs::read_link(&path) {
                Ok(target) => path = folder.join(target),
                Err(_) if is_stream => return Ok(Self::Stream(path)),
                Err(_) => return Ok(Self::File(path)),
            }
        }
        Err(error!(InvalidSetting, "its links run in a circle"))
    }

    fn of_descriptor(path: PathBuf, real_folder: &Path) -> Self {
        let is_own = real_folder.starts_with("/dev")
            || fs::canonicalize("/proc/self").is_ok_and(|own| real_folder.starts_with(own));
        match path.file_name().and_then(|number| number.to_str()) {
            Some("1") if is_own => Self::StandardOutput,
            Some("2") if is_own => Self::StandardError,
            _ => Self::Stream(path),
        }
    }
}

pub(in crate::io) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Opens a [`Destination::Stream`].
pub(in crate::io) fn open_stream(path: &Path) -> Result<File> {
    // A descriptor's link has the permissions with which it was opened, and opening it anew would ignore them.
    let is_for_reading = path.is_symlink() && fs::symlink_metadata(path)?.permissions().readonly();
    ensure!(!is_for_reading, InvalidSetting, "it is open for reading only");
    Ok(File::options().write(true).append(path.is_file()).open(path)?)
}

/// A second handle of a standard stream. It shares the stream's position, so the shell can go on after it.
#[cfg(unix)]
pub(in crate::io) fn duplicate(stream: impl std::os::fd::AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

#[cfg(windows)]
pub(in crate::io) fn duplicate(stream: impl std::os::windows::io::AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}
