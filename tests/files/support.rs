//! Test data, scratch files and checks of errors.

use std::env::var_os;
use std::fmt::Debug;
use std::path::{Path, PathBuf};

use beadvox::{ErrorKind, Result};

/// A file in `tests/data`.
pub fn data(name: &str) -> PathBuf {
    // Under Wine the folder lacks a drive.
    std::path::absolute(folder("BEADVOX_TEST_DATA", "tests/data").join(name)).unwrap()
}

/// A file among other people's data, which is not part of the repository.
pub fn shared(name: &str) -> PathBuf {
    folder("BEADVOX_SHARED", "../shared").join(name)
}

fn folder(variable: &str, default: &str) -> PathBuf {
    var_os(variable).map_or_else(|| Path::new(env!("CARGO_MANIFEST_DIR")).join(default), PathBuf::from)
}

/// A folder that is removed on drop.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

#[track_caller]
pub fn assert_fails(result: Result<impl Debug>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "expected {kind:?} `{words}`: {error:?}"
    );
}

/// An NPY file of version 1.
pub fn npy(dtype: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

/// A trace for an output to replace.
pub const OLD_TRACE: &str = "frame,bead,x,y\n0,0,1.5,2.5\n";
