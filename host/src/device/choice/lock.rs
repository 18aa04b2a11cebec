//! Advisory locks with which processes share out a machine's GPUs.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::error::error;
use crate::{Error, Result};

/// A folder that is the same for all users. The temporary one is not: on Windows each user has their own, and
/// batch systems give one to each job.
#[cfg_attr(not(feature = "cuda"), expect(dead_code))]
pub(in crate::device) fn machine_wide_folder() -> PathBuf {
    match cfg!(windows) {
        true => std::env::var_os("ProgramData").unwrap_or_else(|| r"C:\ProgramData".into()).into(),
        false => "/tmp".into(),
    }
}

/// Held by the operating system, which releases it when the file is closed or the process ends in any way.
pub(in crate::device) struct GpuLock {
    _file: File,
}

impl GpuLock {
    /// The empty file stays behind, because deleting it would race with the next process.
    #[cfg_attr(not(any(test, feature = "cuda")), expect(dead_code))]
    pub fn try_take(folder: &Path, uuid: u128) -> Result<Self> {
        let path = folder.join(format!("beadvox-gpu-{uuid:032x}.lock"));
        // Reading is enough to lock, and works on a file that another user made.
        let file = create_readable_by_all(&path).or_else(|cause| match cause.kind() {
            ErrorKind::AlreadyExists => File::open(&path),
            _ => Err(cause),
        });
        let failure = |cause| Error::from(cause).context(path.display());
        let file = file.map_err(failure)?;
        match file.try_lock() {
            Ok(()) => Ok(Self { _file: file }),
            Err(TryLockError::WouldBlock) => {
                Err(error!(DeviceUnavailable, "the GPU is taken: {} is locked", path.display()))
            }
            Err(TryLockError::Error(cause)) => Err(failure(cause)),
        }
    }
}

fn create_readable_by_all(path: &Path) -> std::io::Result<File> {
    let file = File::create_new(path)?;
    #[cfg(unix)]
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
    Ok(file)
}

#[test]
fn a_lock_excludes_others_and_its_file_alone_does_not() {
    let folder = std::env::temp_dir().join(format!("beadvox-lock-test-{}", std::process::id()));
    std::fs::create_dir_all(&folder).unwrap();
    let held = GpuLock::try_take(&folder, 1).unwrap();
    assert_eq!(GpuLock::try_take(&folder, 1).err().unwrap().kind(), crate::ErrorKind::DeviceUnavailable);
    GpuLock::try_take(&folder, 2).unwrap();
    drop(held);
    GpuLock::try_take(&folder, 1).unwrap();
    std::fs::remove_dir_all(&folder).unwrap();
}
