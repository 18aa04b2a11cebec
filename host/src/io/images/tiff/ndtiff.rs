//! NDTiff, which Pycro-Manager saves: each image has axes of any names, which an index beside the files lists.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::directory::{DirectoryReader, tag};
use crate::Result;
use crate::error::error;
use crate::io::images::selection::Place;
use crate::io::source::read_whole;

/// The number at byte 8.
const MARK: u64 = 483_729;
const INDEX_NAME: &str = "NDTiff.index";
const MAX_INDEX_BYTES: u64 = 1 << 31;
/// After its axes and its file's name, an entry has eight words that the directories repeat.
const ENTRY_TAIL_BYTES: usize = 32;

type Axes = BTreeMap<String, Value>;

/// The place of each of the directories at these offsets, if the file is NDTiff.
pub(super) fn places(
    reader: &mut DirectoryReader,
    offsets: &[u64],
    path: &Path,
) -> Result<Option<Vec<Place>>> {
    let order = reader.order;
    if !reader.source.bytes(8, 4, "its header").is_ok_and(|word| order.unsigned(&word) == MARK) {
        return Ok(None);
    }
    let places = from_index(path, offsets.len()).or_else(|| from_records(reader, offsets));
    let unknown = || {
        error!(
            Malformed,
            "the axes of its images are not known; keep its {INDEX_NAME} beside it, and its name"
        )
    };
    places.map(Some).ok_or_else(unknown)
}

/// The index lists the images of all files as they were saved.
fn from_index(path: &Path, count: usize) -> Option<Vec<Place>> {
    let index = read_whole(&path.with_file_name(INDEX_NAME), MAX_INDEX_BYTES).ok()?;
    let (mut rest, mut grid, mut own) = (&index[..], Grid::default(), Vec::new());
    while let Some((axes, file)) = next_entry(&mut rest) {
        let coordinates = grid.add(axes);
        own.extend((file == path.file_name()?.as_encoded_bytes()).then_some(coordinates));
    }
    Some(grid.places(own.get(..count)?))
}

/// The axes and the file's name. The index of a killed acquisition ends in zeros.
fn next_entry<'a>(rest: &mut &'a [u8]) -> Option<(Axes, &'a [u8])> {
    let mut counted_bytes = || {
        let (length, after) = rest.split_first_chunk()?;
        let (bytes, after) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        *rest = after;
        Some(bytes)
    };
    let (axes, file) = (serde_json::from_slice(counted_bytes()?).ok()?, counted_bytes()?);
    *rest = rest.get(ENTRY_TAIL_BYTES..)?;
    Some((axes, file))
}

/// Each image's own record repeats its axes, which serves a file that was copied without the index.
fn from_records(reader: &mut DirectoryReader, offsets: &[u64]) -> Option<Vec<Place>> {
    #[derive(Deserialize)]
    struct Record {
        #[serde(rename = "Axes")]
        axes: Axes,
    }
    let mut grid = Grid::default();
    let coordinates_at = |&offset: &u64| {
        let directory = reader.directory(offset).ok()?;
        let json = reader.texts(&directory, tag::MICRO_MANAGER).ok()?.pop()?;
        Some(grid.add(serde_json::from_str::<Record>(json.trim_end_matches('\0')).ok()?.axes))
    };
    let coordinates: Vec<_> = offsets.iter().map(coordinates_at).collect::<Option<_>>()?;
    Some(grid.places(&coordinates))
}

/// Turns axes into the position, the time, the slice and the channel. Names count in the order in which they first occur.
#[derive(Default)]
struct Grid {
    names: [HashMap<String, i64>; 4],
    /// Along each of the four, if it is negative.
    least: [i64; 4],
}

impl Grid {
    fn add(&mut self, mut axes: Axes) -> [i64; 4] {
        let [mut time, slice, channel] = ["time", "z", "channel"].map(|name| {
            let key = axes.keys().find(|key| key.eq_ignore_ascii_case(name)).cloned();
            axes.remove(&key?)
        });
        // Any further axis sets movies apart, unless it is all that can count the frames.
        if time.is_none() && slice.is_none() && axes.len() == 1 && !axes.contains_key("position") {
            time = axes.pop_first().map(|(_, value)| value);
        }
        let position = match axes.len() {
            0 | 1 => axes.into_values().next(),
            _ => Some(Value::from_iter(axes)),
        };
        let values = [position, time, slice, channel];
        std::array::from_fn(|axis| {
            let Some(value) = &values[axis] else { return 0 };
            let names = &mut self.names[axis];
            let next = names.len() as i64;
            let coordinate =
                value.as_i64().unwrap_or_else(|| *names.entry(value.to_string()).or_insert(next));
            self.least[axis] = self.least[axis].min(coordinate);
            coordinate
        })
    }

    fn places(&self, coordinates: &[[i64; 4]]) -> Vec<Place> {
        let place = |own: &[i64; 4]| {
            let [position, time, slice, channel] =
                std::array::from_fn(|axis| own[axis].abs_diff(self.least[axis]));
            Place { position, time, slice, channel }
        };
        coordinates.iter().map(place).collect()
    }
}
