//! A folder with one image file per plane, or with the parts of a data set.

mod data_set;
mod listing;
mod names;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use data_set::Order;
use listing::ORDER_FILE;
use names::{CHANNEL_WORDS, NamedFile, Numbering, POSITION_WORDS, file_name, plain_name};

use super::selection::{Place, RecordingInfo, Request};
use super::{ImageFile, Plane, Storage, ValueScale};
use crate::Result;
use crate::error::ensure;
use crate::io::limits::MAX_PAGES;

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

/// The files of a folder that matter.
struct Contents {
    /// There is at least one.
    images: Vec<PathBuf>,
    /// A warning, if others are passed over for JPEG frames.
    passed_over: Option<String>,
    /// The user's list of their order.
    list: Option<PathBuf>,
}

fn contents_of(folder: &Path) -> Result<Contents> {
    let (mut paths, mut list) = (Vec::new(), None);
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if is_frame_file(&path) && !path.is_dir() {
            ensure!(paths.len() < MAX_PAGES, LimitExceeded, "a folder can hold at most {MAX_PAGES} frames");
            paths.push(path);
        } else if listing::is_list(&path) {
            list = Some(path);
        }
    }
    ensure!(!paths.is_empty(), InvalidInput, "the folder holds no PNG or TIFF file, and no JPEG");
    paths.sort();
    // Among lossless frames a JPEG is a preview, and among JPEG frames a PNG is a plot.
    let (jpegs, lossless): (Vec<_>, Vec<_>) =
        paths.into_iter().partition(|path| plain_name(path).ends_with(".jpg"));
    if jpegs.len() <= lossless.len() {
        return Ok(Contents { images: lossless, passed_over: None, list });
    }
    let passed_over =
        |path: &PathBuf| format!("its JPEG files are the frames, so {} is passed over", file_name(path));
    Ok(Contents { images: jpegs, passed_over: lossless.first().map(passed_over), list })
}

pub(super) fn open(folder: &Path, request: Request) -> Result<ImageFile> {
    let Contents { images, passed_over, list } = contents_of(folder)?;
    let listed = list.map(|list| listing::listed(&list, &images)).transpose()?;
    let mut warnings = Vec::from_iter(passed_over);
    if let Some(listed) = listed.as_ref().filter(|listed| listed.len() < images.len()) {
        warnings.push(format!("{ORDER_FILE} lists {} of its {} images", listed.len(), images.len()));
    }
    let is_in_order = listed.is_some();
    let paths = listed.unwrap_or(images);
    let first = ImageFile::open_file(&paths[0], request, true);
    let mut stack = if data_set::is_of_micro_manager(&paths[0]) || first.is_ok_and(|first| first.count > 1) {
        data_set::open(if is_in_order { Order::as_listed(paths) } else { Order::by_names(paths)? }, request)?
    } else if is_in_order {
        open_frames(paths, Vec::new(), request)?
    } else {
        let plain_names: Vec<_> = paths.iter().map(|path| plain_name(path)).collect();
        let files = names::in_order(&plain_names, paths)?;
        let places = places(&files, &mut warnings);
        open_frames(files.into_iter().map(|(_, path)| path).collect(), places, request)?
    };
    stack.warnings.extend(warnings);
    Ok(stack)
}

fn open_frames(paths: Vec<PathBuf>, places: Vec<Place>, request: Request) -> Result<ImageFile> {
    let ImageFile { plane, warnings, geometry, calibration, acquisition, .. } =
        open_frame(&paths[0], request, true).map_err(|error| error.context(file_name(&paths[0])))?;
    let acquisition = RecordingInfo { places, cycle: None, time_stamps_s: BTreeMap::new(), ..acquisition };
    let stack = ImageFile::new(plane, paths.len(), FrameFiles { paths, request, calibration });
    Ok(ImageFile { warnings, geometry, calibration, acquisition, ..stack })
}

/// The places that the names give: they count the frames, and perhaps channels or positions too.
fn places(files: &[NamedFile], warnings: &mut Vec<String>) -> Vec<Place> {
    // For each file, the rank of its number after one of these words.
    let ranks = |words: &[&str]| -> Vec<u64> {
        let slot = files[0].0.number_after(words);
        let numbers = files.iter().map(|(name, _)| slot.map(|slot| name.numbers[slot]));
        let sorted: Vec<_> = numbers.clone().collect::<BTreeSet<_>>().into_iter().collect();
        numbers.map(|number| sorted.partition_point(|&other| other < number) as u64).collect()
    };
    let mut movies = BTreeMap::<_, Vec<usize>>::new();
    for (index, movie) in ranks(&POSITION_WORDS).into_iter().zip(ranks(&CHANNEL_WORDS)).enumerate() {
        movies.entry(movie).or_default().push(index);
    }
    // With one file each, as in `pos1.png`, the number counts the frames.
    if movies.len() == files.len() {
        movies = BTreeMap::from([((0, 0), (0..files.len()).collect())]);
    }
    let mut places = vec![Place::default(); files.len()];
    for ((position, channel), indices) in movies {
        let mut times: Vec<_> = (0..indices.len() as u64).collect();
        match names::numbering(&indices.iter().map(|&index| &files[index]).collect::<Vec<_>>()) {
            Numbering::WithGaps(numbers) => times = numbers,
            Numbering::Uneven(warning) if (position, channel) == (0, 0) => warnings.push(warning),
            _ => {}
        }
        for (index, time) in indices.into_iter().zip(times) {
            places[index] = Place { position, time, slice: 0, channel };
        }
    }
    places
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
