//! Where the images of a file belong in an acquisition, and picking those of one stage position and channel.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{ImageFile, Plane, Storage};
use crate::Result;
use crate::error::ensure;
use crate::io::limits::MAX_PAGES;
use crate::warning::counted;

/// How the warning ends that a recording has several movies.
pub(in crate::io) const NOT_CHOSEN: &str = "is chosen";

/// Which images to read of a file that has several stage positions or channels. Both count from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Selection {
    /// The stage position, which OME calls an image and Bio-Formats a series.
    pub position: Option<usize>,
    /// The channel. In a colour image 0, 1 and 2 are red, green and blue; without one, it is read as grey.
    pub channel: Option<usize>,
}

impl Selection {
    /// With this stage position, if one is given.
    #[must_use]
    pub fn with_position(self, position: Option<usize>) -> Self {
        Self { position: position.or(self.position), ..self }
    }

    /// With this channel, if one is given.
    #[must_use]
    pub fn with_channel(self, channel: Option<usize>) -> Self {
        Self { channel: channel.or(self.channel), ..self }
    }
}

/// What a file is opened for.
#[derive(Clone, Copy, Default)]
pub(in crate::io) struct Request {
    pub selection: Selection,
    /// A movie has one position and one channel, and the camera's own values. A volume keeps all images.
    pub is_movie: bool,
}

/// The coordinates of an image, in the order by which images are sorted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub position: u64,
    pub time: u64,
    pub slice: u64,
    pub channel: u64,
}

/// Images in ImageJ's order: the channel changes fastest, then the slice, then the time. No count is 0.
#[derive(Clone, Copy)]
pub(super) struct Cycle {
    pub channels: u64,
    pub slices: u64,
}

impl Cycle {
    pub const PLAIN: Self = Self { channels: 1, slices: 1 };

    pub fn place(self, index: usize) -> Place {
        let (round, channel) = (index as u64 / self.channels, index as u64 % self.channels);
        Place { position: 0, time: round / self.slices, slice: round % self.slices, channel }
    }
}

/// What a file says about how its images were taken.
#[derive(Clone, Default)]
pub(in crate::io) struct RecordingInfo {
    /// One for each plane, or none.
    pub(super) places: Vec<Place>,
    /// The order of the planes, for want of `places`.
    pub(super) cycle: Option<Cycle>,
    /// The number of images in all files of the data set.
    pub(super) stated_images: Option<u64>,
    /// Whether each image has colours, of which the storage already picks the wanted one.
    pub(super) is_in_colour: bool,
    /// The size of a sample that is stored in fewer bits than its type has.
    pub packed_bits: Option<u32>,
    pub frame_interval_s: Option<f64>,
    /// When the images at these places were taken.
    pub(super) time_stamps_s: BTreeMap<Place, f64>,
    /// Once the planes are arranged: the rising number of each, or none if they count from 0 without a gap.
    pub frame_numbers: Vec<u64>,
    /// Likewise the time stamp of each, or none.
    pub frame_times_s: Vec<f64>,
}

/// Some planes of another storage, in another order.
struct Picked {
    storage: Box<dyn Storage>,
    order: Vec<usize>,
}

impl Storage for Picked {
    fn read(&self, plane: Plane, first: usize, samples: &mut [u8]) -> Result<()> {
        self.storage.read(plane, self.order[first], samples)
    }
}

impl ImageFile {
    /// The requested planes in the order in which they were taken.
    pub(super) fn arranged(mut self, request: Request) -> Result<Self> {
        let count = self.count;
        let is_whole = self.truncation.is_none();
        if let Some(images) =
            self.acquisition.stated_images.filter(|&images| images > count as u64 && is_whole)
        {
            self.warnings.push(format!(
                "the description counts {images} images, but there are {count}; for a data set of several files, \
                 give a folder that holds them all"
            ));
        }
        let mut places = std::mem::take(&mut self.acquisition.places);
        if let Some(cycle) = self.acquisition.cycle.filter(|_| places.is_empty()) {
            ensure!(count <= MAX_PAGES, LimitExceeded, "a hyperstack can have at most {MAX_PAGES} images");
            places = (0..count).map(|index| cycle.place(index)).collect();
        }
        let Selection { position, channel } = request.selection;
        let channel = channel.filter(|_| !self.acquisition.is_in_colour);
        let mut order: Vec<_> = (0..places.len()).collect();
        let position_of: fn(&Place) -> u64 = |place| place.position;
        for (name, wanted, coordinate) in
            [("position", position, position_of), ("channel", channel, |place| place.channel)]
        {
            let present = distinct(&places, &order, coordinate);
            let (first, last) = (present.first().copied().unwrap_or(0), present.last().copied().unwrap_or(0));
            let chosen = match wanted.map(|wanted| wanted as u64) {
                Some(wanted) => {
                    let exists = wanted == first || present.contains(&wanted);
                    ensure!(
                        exists,
                        InvalidSetting,
                        "there is no {name} {wanted}; the {name}s are {first} to {last}"
                    );
                    wanted
                }
                None if request.is_movie && first != last => {
                    self.warnings.push(format!(
                        "it has the {name}s {first} to {last}, which are not one movie; {first} is read, since no \
                         {name} {NOT_CHOSEN}"
                    ));
                    first
                }
                None => continue,
            };
            order.retain(|&index| coordinate(&places[index]) == chosen);
        }
        if places.is_empty() {
            return Ok(self);
        }
        self.sort(&places, &mut order, request);
        if order.iter().copied().eq(0..count) {
            return Ok(self);
        }
        Ok(Self { count: order.len(), storage: Box::new(Picked { storage: self.storage, order }), ..self })
    }

    /// Sorts by time and slice, and enters the frames' numbers and times.
    fn sort(&mut self, places: &[Place], order: &mut [usize], request: Request) {
        let positions = distinct(places, order, |place| place.position).len();
        let channels = distinct(places, order, |place| place.channel).len();
        let slices = distinct(places, order, |place| place.slice).len();
        let times = distinct(places, order, |place| place.time).len();
        if positions > 1 || channels > 1 {
            return self.warnings.push(format!(
                "its {positions} positions, {channels} channels, {slices} slices and {times} time points are read as \
                 one stack, in file order"
            ));
        }
        order.sort_by_key(|&index| places[index]);
        if slices > 1 && times > 1 {
            self.warnings.push(format!(
                "its {slices} slices and {times} time points are read as one stack, one time point after another"
            ));
        }
        let sorted = || order.iter().map(|&index| places[index]);
        let stamps = std::mem::take(&mut self.acquisition.time_stamps_s);
        let times_s: Option<Vec<_>> = sorted().map(|place| stamps.get(&place).copied()).collect();
        // Some programs write zeros for the times that they do not know.
        self.acquisition.frame_times_s =
            times_s.filter(|times| times.first() < times.last()).unwrap_or_default();

        let slices_each = sorted().map(|place| place.slice.saturating_add(1)).max().unwrap_or(1);
        let number = |place: Place| match (times, slices) {
            (1, 1) => 0,
            (_, 1) => place.time,
            (1, _) => place.slice,
            _ => place.time.saturating_mul(slices_each).saturating_add(place.slice),
        };
        let numbers: Vec<_> = sorted().map(number).collect();
        if !numbers.is_sorted_by(|a, b| a < b) {
            return self.warnings.push("some of its images were taken twice, and all are read".into());
        }
        if let Some(pair) = numbers.windows(2).find(|pair| pair[1] - pair[0] > 1) {
            let missing = (numbers[numbers.len() - 1] - numbers[0]) as usize - (numbers.len() - 1);
            let (noun, others) =
                if request.is_movie { ("frame", "keep their numbers") } else { ("plane", "are closed up") };
            self.warnings.push(format!(
                "it lacks {}, first after {noun} {}; the others {others}",
                counted(missing, noun),
                pair[0]
            ));
        }
        if numbers.last().is_some_and(|&last| last >= numbers.len() as u64) {
            self.acquisition.frame_numbers = numbers;
        }
    }
}

/// The values that a coordinate takes among the `chosen` places.
fn distinct(places: &[Place], chosen: &[usize], coordinate: fn(&Place) -> u64) -> BTreeSet<u64> {
    chosen.iter().map(|&index| coordinate(&places[index])).collect()
}
