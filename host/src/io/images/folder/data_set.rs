//! An acquisition that is split over files of many images each.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::check_alike;
use super::listing::ORDER_FILE;
use super::names::{self, Name, Numbering, file_name, plain_name};
use crate::error::{ensure, error};
use crate::io::images::selection::{Cycle, Place, RecordingInfo, Request};
use crate::io::images::{ImageFile, Plane, Storage};
use crate::io::limits::MAX_PAGES;
use crate::{ErrorKind, Result};

/// In Micro-Manager's names, this stands between the data set's name and the label of the stage position.
const MICRO_MANAGER_MARK: &str = "_mmstack";

struct Part {
    path: PathBuf,
    /// The stage position, as far as the name tells.
    position: u64,
    /// The number of planes in the parts before it.
    start: usize,
    stack: ImageFile,
}

struct Parts(Vec<Part>);

pub(super) fn is_of_micro_manager(path: &Path) -> bool {
    plain_name(path).contains(MICRO_MANAGER_MARK)
}

/// The sequence of the parts.
pub(super) struct Order {
    /// Each with its stage position.
    files: Vec<(u64, PathBuf)>,
    /// The first file that follows a missing one.
    after_gap: Option<PathBuf>,
    /// Whether the names or the user say that the files belong together.
    is_named_as_one: bool,
}

impl Order {
    pub fn as_listed(paths: Vec<PathBuf>) -> Self {
        Self {
            files: paths.into_iter().map(|path| (0, path)).collect(),
            after_gap: None,
            is_named_as_one: true,
        }
    }

    /// The files that continue `a.tif` are `a_1.tif`, `a_2.tif` and so on.
    pub fn by_names(paths: Vec<PathBuf>) -> Result<Self> {
        let stem =
            |path: &PathBuf| plain_name(path).trim_end_matches(".tif").trim_end_matches(".ome").to_owned();
        let stems: Vec<_> = paths.iter().map(stem).collect();
        let known: HashSet<_> = stems.iter().map(String::as_str).collect();
        let series_and_parts = stems.iter().map(|stem| {
            let continued = stem.rsplit_once('_').filter(|(series, _)| known.contains(series));
            continued
                .and_then(|(series, part)| Some((series, part.parse::<u64>().ok()?)))
                .unwrap_or((stem, 0))
        });
        let Some((data_set, _)) = stems[0].split_once(MICRO_MANAGER_MARK) else {
            let numbered: Vec<_> =
                series_and_parts.map(|(series, part)| format!("{series}_{part}")).collect();
            let files = names::in_order(&numbered, paths)?;
            let after_gap = match names::numbering(&files.iter().collect::<Vec<_>>()) {
                Numbering::WithGaps(numbers) => {
                    numbers.into_iter().zip(0..).position(|(number, due)| number != due)
                }
                _ => None,
            };
            let after_gap = after_gap.map(|index| files[index].1.clone());
            let is_named_as_one = files.len() == 1;
            return Ok(Self {
                files: files.into_iter().map(|(_, path)| (0, path)).collect(),
                after_gap,
                is_named_as_one,
            });
        };
        let prefix = format!("{data_set}{MICRO_MANAGER_MARK}");
        if let Some(stray) = stems.iter().position(|stem| !stem.starts_with(&prefix)) {
            return Err(names::not_one_series(&paths[0], &paths[stray]));
        }
        let mut files: Vec<_> =
            series_and_parts.map(|(series, part)| (Name::of(series), part)).zip(paths).collect();
        files.sort();
        let mut order = Self { files: Vec::new(), after_gap: None, is_named_as_one: true };
        for (series, position) in files.chunk_by(|a, b| a.0.0 == b.0.0).zip(0..) {
            if let Some((((_, _), path), _)) =
                series.iter().zip(0..).find(|(((_, part), _), due)| part != due)
            {
                order.after_gap.get_or_insert_with(|| path.clone());
            }
            order.files.extend(series.iter().map(|(_, path)| (position, path.clone())));
        }
        Ok(order)
    }
}

pub(super) fn open(
    Order { files, after_gap, is_named_as_one }: Order,
    request: Request,
) -> Result<ImageFile> {
    let (mut warnings, mut truncation) = (Vec::new(), None);
    let mut parts = Vec::<Part>::new();
    let mut count = 0;
    let mut cut_position = None;
    for (position, path) in files {
        // What follows a cut would get wrong frame numbers.
        if cut_position == Some(position) {
            continue;
        }
        let opened = open_part(&path, request, parts.first().map(|first| &first.stack));
        let is_cut = match &opened {
            Ok(stack) => stack.truncation.is_some(),
            Err(error) => error.kind() == ErrorKind::Truncated && !parts.is_empty(),
        };
        if is_cut {
            truncation.get_or_insert(format!("its part {} ends early", file_name(&path)));
            cut_position = Some(position);
        }
        match opened {
            Ok(stack) => {
                let start = count;
                count += stack.count;
                ensure!(count <= MAX_PAGES, LimitExceeded, "a folder can hold at most {MAX_PAGES} frames");
                parts.push(Part { path, position, start, stack });
            }
            Err(_) if is_cut => {}
            Err(error) => return Err(error.context(file_name(&path))),
        }
    }

    let first = &parts[0].stack;
    let listed = listed_places(&parts);
    if let Some(path) = after_gap.filter(|_| listed.is_none()) {
        return Err(error!(
            InvalidInput,
            "a file before {} is missing, and the others do not say which frames they hold; to join them all the same, \
             list them in {ORDER_FILE}, in the folder",
            file_name(&path)
        ));
    }
    if !(is_named_as_one || listed.is_some() || first.acquisition.stated_images == Some(count as u64)) {
        warnings.push(format!(
            "its {} files of several images are joined in the order of their names, though they do not say that they \
             belong together",
            parts.len()
        ));
    }
    for warning in parts.iter().flat_map(|part| &part.stack.warnings) {
        if !warnings.contains(warning) {
            warnings.push(warning.clone());
        }
    }
    let stamps =
        parts.iter().filter(|_| listed.is_some()).flat_map(|part| &part.stack.acquisition.time_stamps_s);
    let time_stamps_s = stamps.map(|(&place, &time_s)| (place, time_s)).collect();
    let places = listed.unwrap_or_else(|| places_in_file_order(&parts));
    let acquisition = RecordingInfo { places, time_stamps_s, ..first.acquisition.clone() };
    let ImageFile { plane, geometry, calibration, .. } = *first;
    Ok(ImageFile {
        warnings,
        truncation,
        geometry,
        calibration,
        acquisition,
        ..ImageFile::new(plane, count, Parts(parts))
    })
}

fn open_part(path: &Path, request: Request, first: Option<&ImageFile>) -> Result<ImageFile> {
    let stack = ImageFile::open_file(path, request, true)?;
    ensure!(
        stack.axes == ImageFile::STORED_IN_ORDER,
        Unsupported,
        "its images are not stored one after another"
    );
    first.map_or(Ok(()), |first| check_alike(&stack, first.plane, first.calibration))?;
    Ok(stack)
}

/// The places that the files state, if they all do and no two are the same.
fn listed_places(parts: &[Part]) -> Option<Vec<Place>> {
    let places: Vec<_> =
        parts.iter().flat_map(|part| part.stack.acquisition.places.iter().copied()).collect();
    let count: usize = parts.iter().map(|part| part.stack.count).sum();
    (places.iter().collect::<BTreeSet<_>>().len() == count).then_some(places)
}

/// The places if each file goes on where the one before it, of the same stage position, has ended.
fn places_in_file_order(parts: &[Part]) -> Vec<Place> {
    let mut places = Vec::<Place>::new();
    for series in parts.chunk_by(|a, b| a.position == b.position) {
        let cycle = series[0].stack.acquisition.cycle.unwrap_or(Cycle::PLAIN);
        let is_one_of_several = series.len() < parts.len();
        let mut next_time = 0;
        for Part { position, start, stack, .. } in series {
            let own = &stack.acquisition.places;
            let first_time = own.iter().map(|place| place.time).min().unwrap_or(0);
            places.extend((0..stack.count).map(|index| {
                let place = match own.get(index) {
                    Some(&place) => {
                        Place { time: (place.time - first_time).saturating_add(next_time), ..place }
                    }
                    None => cycle.place(start - series[0].start + index),
                };
                if is_one_of_several { Place { position: *position, ..place } } else { place }
            }));
            next_time =
                places[*start..].iter().map(|place| place.time.saturating_add(1)).max().unwrap_or(next_time);
        }
    }
    places
}

impl Storage for Parts {
    fn read(&self, plane: Plane, first: usize, samples: &mut [u8]) -> Result<()> {
        let part = &self.0[self.0.partition_point(|part| part.start <= first) - 1];
        let read = part.stack.storage.read(plane, first - part.start, samples);
        read.map_err(|error| error.context(file_name(&part.path)))
    }
}
