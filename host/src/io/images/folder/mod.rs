//! A folder with one image file per plane, or with the parts of a data set.

mod data_set;
mod names;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use names::{Name, file_name, plain_name};

use super::selection::{Place, RecordingInfo, Request};
use super::{ImageFile, Plane, Storage, ValueScale};
use crate::Result;
use crate::error::ensure;
use crate::io::limits::MAX_PAGES;

/// What Micro-Manager, Bio-Formats and cameras' programs put before these numbers in a name.
const CHANNEL_WORDS: [&str; 3] = ["channel", "ch", "c"];
const POSITION_WORDS: [&str; 3] = ["position", "pos", "xy"];

struct FrameFiles {
    paths: Vec<PathBuf>,
    request: Request,
    calibration: ValueScale,
}

/// Whether a file of this name would count as a frame. Hidden files do not.
pub(in crate::io) fn is_frame_file(path: &Path) -> bool {
    let name = plain_name(path);
    !name.starts_with('.') && [".png", ".tif", ".jpg"].iter().any(|extension| name.ends_with(extension))
}

/// The image files, of which there is at least one, and a warning if others are passed over for JPEG frames.
fn image_files(folder: &Path) -> Result<(Vec<PathBuf>, Option<String>)> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if is_frame_file(&path) && !path.is_dir() {
            ensure!(paths.len() < MAX_PAGES, LimitExceeded, "a folder can hold at most {MAX_PAGES} frames");
            paths.push(path);
        }
    }
    ensure!(!paths.is_empty(), InvalidInput, "the folder holds no PNG or TIFF file, and no JPEG");
    paths.sort();
    // Among lossless frames a JPEG is a preview, and among JPEG frames a PNG is a plot.
    let (jpegs, lossless): (Vec<_>, Vec<_>) =
        paths.into_iter().partition(|path| plain_name(path).ends_with(".jpg"));
    if jpegs.len() <= lossless.len() {
        return Ok((lossless, None));
    }
    let passed_over =
        |path: &PathBuf| format!("its JPEG files are the frames, so {} is passed over", file_name(path));
    Ok((jpegs, lossless.first().map(passed_over)))
}

pub(super) fn open(folder: &Path, request: Request) -> Result<ImageFile> {
    let (paths, passed_over) = image_files(folder)?;
    let first = ImageFile::open_file(&paths[0], request, true);
    if data_set::is_of_micro_manager(&paths[0]) || first.is_ok_and(|first| first.count > 1) {
        return data_set::open(paths, request);
    }
    let plain_names: Vec<_> = paths.iter().map(|path| plain_name(path)).collect();
    let files = names::in_order(&plain_names, paths)?;
    let first =
        open_frame(&files[0].1, request, true).map_err(|error| error.context(file_name(&files[0].1)))?;

    let places = places(&files);
    let is_in_first_series = |&index: &usize| {
        places
            .get(index)
            .is_none_or(|place| (place.position, place.channel) == (places[0].position, places[0].channel))
    };
    let first_series: Vec<_> =
        (0..files.len()).filter(is_in_first_series).map(|index| &files[index]).collect();
    let warnings = first
        .warnings
        .into_iter()
        .chain(passed_over)
        .chain(names::irregular_numbering(&first_series))
        .collect();
    let acquisition = RecordingInfo { places, cycle: None, ..first.acquisition };
    let paths: Vec<_> = files.into_iter().map(|(_, path)| path).collect();
    let calibration = first.calibration;
    let stack = ImageFile::new(first.plane, paths.len(), FrameFiles { paths, request, calibration });
    Ok(ImageFile { warnings, geometry: first.geometry, calibration, acquisition, ..stack })
}

/// The places of files whose names count channels or positions besides the frames, or else none.
fn places(files: &[(Name, PathBuf)]) -> Vec<Place> {
    // For each file, the rank of its number after one of these words.
    let ranks = |words: &[&str]| -> Vec<u64> {
        let slot = files[0].0.number_after(words);
        let numbers = files.iter().map(|(name, _)| slot.map(|slot| name.numbers[slot]));
        let sorted: Vec<_> = numbers.clone().collect::<BTreeSet<_>>().into_iter().collect();
        numbers.map(|number| sorted.partition_point(|&other| other < number) as u64).collect()
    };
    let mut lengths = BTreeMap::new();
    let place = |(position, channel)| {
        let length = lengths.entry((position, channel)).or_insert(0);
        *length += 1;
        Place { position, channel, time: *length - 1, slice: 0 }
    };
    let places = ranks(&POSITION_WORDS).into_iter().zip(ranks(&CHANNEL_WORDS)).map(place).collect();
    // With one file each, as in `pos1.png`, the number counts the frames.
    if lengths.len() == 1 || lengths.len() == files.len() { Vec::new() } else { places }
}

fn open_frame(path: &Path, request: Request, with_ome: bool) -> Result<ImageFile> {
    let stack = ImageFile::open_file(path, request, with_ome)?;
    stack.check_complete()?;
    let count = stack.count;
    let single = count == 1 && stack.axes == ImageFile::STORED_IN_ORDER;
    ensure!(single, Unsupported, "it holds {count} images, but the folder's first file holds one");
    Ok(stack)
}

/// A later file must hold images like those of the first.
fn check_alike(file: &ImageFile, plane: Plane, calibration: ValueScale) -> Result<()> {
    ensure!(file.plane == plane, Mismatch, "it is {}, but the first frame is {plane}", file.plane);
    ensure!(
        file.calibration == calibration,
        Mismatch,
        "its values have another calibration than the first frame's"
    );
    Ok(())
}

impl Storage for FrameFiles {
    fn read(&self, plane: Plane, first: usize, samples: &mut [u8]) -> Result<()> {
        let path = &self.paths[first];
        let read = open_frame(path, self.request, false).and_then(|file| {
            check_alike(&file, plane, self.calibration)?;
            file.storage.read(plane, 0, samples)
        });
        read.map_err(|error| error.context(file_name(path)))
    }
}
