//! A folder with one PNG or TIFF file per plane, in the order of the numbers in their names.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Calibration, Plane, Stack, Storage};
use crate::Result;
use crate::error::{ensure, error};
use crate::io::limits::MAX_PAGES;

/// The files, and the calibration that they share.
struct Folder(Vec<PathBuf>, Calibration);

/// Whether a file of this name would count as a frame. Hidden files do not.
pub(in crate::io) fn is_frame_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    !name.starts_with('.') && [".png", ".tif", ".tiff"].iter().any(|extension| name.ends_with(extension))
}

/// A file name as a pattern with `#` for each run of digits, and those numbers.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Name {
    pattern: String,
    numbers: Vec<u128>,
}

impl Name {
    fn of(path: &Path) -> Self {
        let text =
            path.file_name().unwrap_or_default().to_string_lossy().to_lowercase().replace(".tiff", ".tif");
        let mut name = Self { pattern: String::new(), numbers: Vec::new() };
        for run in text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
            let run = String::from_utf8_lossy(run);
            match run.parse() {
                Ok(number) if run.starts_with(|first: char| first.is_ascii_digit()) => {
                    name.pattern.push('#');
                    name.numbers.push(number);
                }
                _ => name.pattern.push_str(&run),
            }
        }
        name
    }
}

pub(super) fn open(folder: &Path) -> Result<Stack> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if is_frame_file(&path) && !path.is_dir() {
            ensure!(files.len() < MAX_PAGES, LimitExceeded, "a folder can hold at most {MAX_PAGES} frames");
            files.push((Name::of(&path), path));
        }
    }
    files.sort();
    let (first_name, first_path) =
        files.first().ok_or_else(|| error!(InvalidInput, "the folder holds no PNG or TIFF file"))?;
    if let Some((_, stray)) = files.iter().find(|(name, _)| name.pattern != first_name.pattern) {
        let (first, stray) = (file_name(first_path), file_name(stray));
        return Err(error!(
            InvalidInput,
            "{first} and {stray} do not belong to one numbered series; leave only the frames in the folder"
        ));
    }
    let first = open_frame(first_path).map_err(|error| error.context(file_name(first_path)))?;
    let warnings = first.warnings.into_iter().chain(irregular_numbering(&files)).collect();
    let paths: Vec<_> = files.into_iter().map(|(_, path)| path).collect();
    let stack = Stack::new(first.plane, paths.len(), Folder(paths, first.calibration));
    Ok(Stack { warnings, geometry: first.geometry, calibration: first.calibration, ..stack })
}

/// A warning if the one number that changes from name to name does so in unequal steps.
fn irregular_numbering(files: &[(Name, PathBuf)]) -> Option<String> {
    let (first, last) = (&files.first()?.0.numbers, &files.last()?.0.numbers);
    let counter = first.iter().zip(last).position(|(first, last)| first != last)?;
    let step = |pair: &[(Name, PathBuf)]| {
        Some(pair[1].0.numbers.get(counter)?.abs_diff(*pair[0].0.numbers.get(counter)?))
    };
    let least = files.windows(2).filter_map(step).min();
    let pair = files.windows(2).find(|pair| step(pair) != least)?;
    let (before, after) = (file_name(&pair[0].1), file_name(&pair[1].1));
    Some(format!("the numbering jumps from {before} to {after}, but frames are counted without gaps"))
}

fn file_name(path: &Path) -> impl std::fmt::Display {
    path.file_name().unwrap_or_default().display()
}

fn open_frame(path: &Path) -> Result<Stack> {
    let stack = Stack::open_file(path)?;
    stack.check_complete()?;
    let count = stack.count;
    let single = count == 1 && stack.axes == Stack::STORED_IN_ORDER;
    ensure!(single, Unsupported, "it holds {count} images, but each file of a folder must hold one");
    Ok(stack)
}

impl Storage for Folder {
    fn read(&self, plane: Plane, first: usize, samples: &mut [u8]) -> Result<()> {
        let path = &self.0[first];
        let read = open_frame(path).and_then(|file| {
            ensure!(file.plane == plane, Mismatch, "it is {}, but the first frame is {plane}", file.plane);
            ensure!(
                file.calibration == self.1,
                Mismatch,
                "its values have another calibration than the first frame's"
            );
            file.storage.read(plane, 0, samples)
        });
        read.map_err(|error| error.context(file_name(path)))
    }
}
