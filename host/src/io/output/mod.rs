//! Output files that replace older ones atomically, and never an input.

mod destination;
mod kind;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::images::is_frame_file;
use crate::Result;
use crate::error::ensure;
pub use destination::Destination;
use destination::{duplicate, folder_of, open_stream};
pub(crate) use kind::OutputKind;

/// Fails if writing `output` would overwrite `input` under any of its names, or add a frame to it if it is a
/// folder.
pub fn protect_input(input: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<()> {
    let (input, output) = (input.as_ref(), output.as_ref());
    // Comparing opens both, which would block on a pipe.
    let is_input = |path: &Path| {
        (path.is_file() && input.is_file() || path.is_dir() && input.is_dir())
            && same_file::is_same_file(input, path).unwrap_or(false)
    };
    let (input_name, output_name) = (input.display(), output.display());
    let destination = Destination::of(output).ok();
    let overwrites = match destination {
        Some(Destination::StandardOutput) => {
            input.is_file()
                && Handle::stdout().is_ok_and(|own| Handle::from_path(input).is_ok_and(|it| it == own))
        }
        _ => is_input(output),
    };
    ensure!(
        !overwrites,
        InvalidSetting,
        "{output_name} would overwrite the input {input_name}; choose another name"
    );
    ensure!(
        !matches!(destination, Some(Destination::File(file)) if is_frame_file(&file) && is_input(folder_of(&file))),
        InvalidSetting,
        "{output_name} would lie among the frames in {input_name}; choose another folder"
    );
    Ok(())
}

/// Writes a file whole or not at all: what `write` produces goes to `PATH.partial`, which then replaces `path`.
///
/// If `write` or the disk fails, an older file stays as it was. A link is followed, and a [`Destination`] that is
/// no file, such as a pipe or `-`, is written directly.
pub fn write_atomically(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let path = path.as_ref();
    let written = PartialFile::create(path).and_then(|mut partial| {
        let mut buffered = BufWriter::with_capacity(1 << 20, &partial.file);
        write(&mut buffered)?;
        buffered.flush()?;
        drop(buffered);
        partial.commit()
    });
    written.map_err(|error| error.context(format_args!("cannot write {}", path.display())))
}

/// A file on its way to replace `target`. Unless it is kept or committed, it is removed on drop.
#[derive(Debug)]
pub(super) struct PartialFile {
    pub file: File,
    target: PathBuf,
    /// `None` if the target is written directly, or has been replaced.
    own_path: Option<PathBuf>,
    pub keep: bool,
}

impl PartialFile {
    pub fn create(target: &Path) -> Result<Self> {
        let file = match Destination::of(target)? {
            Destination::File(target) => return Self::beside(target),
            Destination::Stream(path) => open_stream(&path)?,
            Destination::StandardOutput => duplicate(io::stdout())?,
            Destination::StandardError => duplicate(io::stderr())?,
        };
        Ok(Self { file, target: target.into(), own_path: None, keep: false })
    }

    fn beside(target: PathBuf) -> Result<Self> {
        let older = fs::metadata(&target).ok();
        let is_read_only = older.as_ref().is_some_and(|older| older.permissions().readonly());
        ensure!(!is_read_only, InvalidSetting, "it is read-only");
        // What an earlier run left behind may be the only copy of its results.
        for attempt in 1.. {
            let mut own_path = OsString::from(&target);
            own_path.push(if attempt == 1 { ".partial".into() } else { format!(".partial{attempt}") });
            match File::create_new(&own_path) {
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
                created => {
                    let partial =
                        Self { file: created?, target, own_path: Some(own_path.into()), keep: false };
                    if let Some(older) = older {
                        // Some file systems have no permissions to set.
                        partial.file.set_permissions(older.permissions()).ok();
                    }
                    return Ok(partial);
                }
            }
        }
        unreachable!("some name is free")
    }

    /// Where the data is now and where it will go, unless the target is written directly.
    pub fn paths(&self) -> Option<(&Path, &Path)> {
        Some((self.own_path.as_deref()?, &self.target))
    }

    pub fn commit(&mut self) -> Result<()> {
        if let Some(own_path) = &self.own_path {
            self.file.sync_data()?;
            fs::rename(own_path, &self.target)?;
            self.own_path = None;
        }
        Ok(())
    }
}

impl Drop for PartialFile {
    fn drop(&mut self) {
        if let Some(own_path) = self.own_path.as_ref().filter(|_| !self.keep) {
            fs::remove_file(own_path).ok();
        }
    }
}
