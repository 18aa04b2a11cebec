//! OME's XML: the size of a pixel, and which directory holds which image.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde::Deserialize;

use super::directory::{DirectoryReader, tag};
use crate::Result;
use crate::error::error;
use crate::io::images::selection::Place;
use crate::io::limits::MAX_TEXT_BYTES;
use crate::io::source::{Source, read_whole};
use crate::io::text;
use crate::unit::{in_seconds, seconds_in};

#[derive(Deserialize)]
pub(super) struct Ome {
    /// That of the file which holds this XML.
    #[serde(rename = "@UUID")]
    uuid: Option<String>,
    #[serde(rename = "BinaryOnly")]
    binary_only: Option<BinaryOnly>,
    #[serde(rename = "Image", default)]
    images: Vec<OmeImage>,
    #[serde(rename = "StructuredAnnotations", default)]
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "$value", default)]
    all: Vec<AnyAnnotation>,
}

#[derive(Deserialize)]
enum AnyAnnotation {
    #[serde(rename = "XMLAnnotation")]
    Xml(Annotation),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Annotation {
    #[serde(rename = "@ID", default)]
    id: String,
    #[serde(rename = "Value")]
    value: Option<AnnotationValue>,
}

#[derive(Deserialize)]
struct AnnotationValue {
    #[serde(rename = "Modulo")]
    modulo: Option<Modulo>,
}

/// Further axes, which OME folds into the time or the slices. They change faster than those.
#[derive(Deserialize)]
struct Modulo {
    #[serde(rename = "ModuloAlongT")]
    in_time: Option<FoldedAxis>,
    #[serde(rename = "ModuloAlongZ")]
    in_slices: Option<FoldedAxis>,
}

#[derive(Deserialize)]
struct FoldedAxis {
    #[serde(rename = "@Start")]
    start: Option<f64>,
    #[serde(rename = "@Step")]
    step: Option<f64>,
    #[serde(rename = "@End")]
    end: Option<f64>,
    #[serde(rename = "Label", default)]
    labels: Vec<String>,
}

impl FoldedAxis {
    fn length(&self) -> u64 {
        let steps = (self.end.unwrap_or(0.0) - self.start.unwrap_or(0.0)) / self.step.unwrap_or(1.0);
        u64::from(steps.round() as u16).saturating_add(1).max(self.labels.len().min(u16::MAX.into()) as u64)
    }
}

#[derive(Deserialize)]
struct Reference {
    #[serde(rename = "@ID", default)]
    id: String,
}

/// Says that the XML is in another file of the data set.
#[derive(Deserialize)]
struct BinaryOnly {
    #[serde(rename = "@MetadataFile")]
    file: String,
}

#[derive(Deserialize)]
struct OmeImage {
    #[serde(rename = "Pixels")]
    pixels: Pixels,
    #[serde(rename = "AnnotationRef", default)]
    annotations: Vec<Reference>,
}

#[derive(Deserialize)]
pub(super) struct Pixels {
    #[serde(rename = "@DimensionOrder", default)]
    order: String,
    #[serde(rename = "@SizeC", default)]
    channels: u32,
    #[serde(rename = "@SizeZ", default)]
    slices: u32,
    #[serde(rename = "@SizeT", default)]
    times: u32,
    #[serde(rename = "@PhysicalSizeX")]
    x_step: Option<String>,
    #[serde(rename = "@PhysicalSizeY")]
    y_step: Option<String>,
    #[serde(rename = "@PhysicalSizeZ")]
    z_step: Option<String>,
    #[serde(rename = "@PhysicalSizeXUnit")]
    x_unit: Option<String>,
    #[serde(rename = "@PhysicalSizeYUnit")]
    y_unit: Option<String>,
    #[serde(rename = "@PhysicalSizeZUnit")]
    z_unit: Option<String>,
    #[serde(rename = "@TimeIncrement")]
    pub time_step: Option<String>,
    #[serde(rename = "@TimeIncrementUnit")]
    pub time_unit: Option<String>,
    #[serde(rename = "TiffData", default)]
    runs: Vec<PlaneRun>,
    #[serde(rename = "Plane", default)]
    stamps: Vec<Stamp>,
}

/// When an image was taken.
#[derive(Deserialize)]
struct Stamp {
    #[serde(rename = "@TheC", default)]
    channel: u32,
    #[serde(rename = "@TheZ", default)]
    slice: u32,
    #[serde(rename = "@TheT", default)]
    time: u32,
    #[serde(rename = "@DeltaT")]
    elapsed: Option<String>,
    #[serde(rename = "@DeltaTUnit")]
    unit: Option<String>,
}

/// Directories that follow each other, and hold images that do.
#[derive(Deserialize)]
struct PlaneRun {
    #[serde(rename = "@IFD")]
    first_directory: Option<u32>,
    #[serde(rename = "@PlaneCount", alias = "@NumPlanes")]
    count: Option<u32>,
    #[serde(rename = "@FirstC", default)]
    channel: u32,
    #[serde(rename = "@FirstZ", default)]
    slice: u32,
    #[serde(rename = "@FirstT", default)]
    time: u32,
    #[serde(rename = "UUID")]
    file: Option<FileReference>,
}

#[derive(Deserialize, PartialEq, Eq, Hash)]
struct FileReference {
    #[serde(rename = "@FileName")]
    name: Option<String>,
    #[serde(rename = "$text")]
    uuid: Option<String>,
}

pub(super) fn is_ome(description: &str) -> bool {
    description.contains("<OME") || description.contains(":OME")
}

impl Ome {
    pub fn parse(xml: &str) -> Result<Self> {
        text::from_xml(xml.trim_end_matches('\0'))
    }

    /// Fetches the description from the file beside `path` that has it, if this XML only names that.
    pub fn complete(self, path: &Path) -> Result<Self> {
        let Some(BinaryOnly { file }) = &self.binary_only else { return Ok(self) };
        let name = file.rsplit(['/', '\\']).next().unwrap_or_default();
        let read = || {
            let other = path.with_file_name(name);
            let source = Source::open(&other)?;
            if !name.to_lowercase().contains(".tif") {
                return Self::parse(&text::decode(&read_whole(&other, MAX_TEXT_BYTES)?));
            }
            let (mut reader, offset) = DirectoryReader::new(source)?;
            let directory = reader.directory(offset)?;
            let xml = reader.texts(&directory, tag::DESCRIPTION)?.into_iter().find(|text| is_ome(text));
            Self::parse(&xml.ok_or_else(|| error!(Malformed, "it has no OME description"))?)
        };
        let whole = read().map_err(|error| error.context(format_args!("{name:.80}")))?;
        Ok(Self { uuid: self.uuid, ..whole })
    }

    pub fn pixels(&self, position: usize) -> Option<&Pixels> {
        self.images.get(position).map(|image| &image.pixels)
    }

    /// The number of directories in the whole data set, if each has `samples` of the channels.
    pub fn directories(&self, samples: u64) -> u64 {
        let of_image =
            |image: &OmeImage| image.pixels.sizes(samples).into_iter().fold(1, u64::saturating_mul);
        self.images.iter().map(of_image).fold(0, u64::saturating_add)
    }

    /// Makes channels of the axes that are folded into an image's time and slices.
    fn unfolding(&self, image: &OmeImage) -> impl Fn(Place) -> Place + use<> {
        let modulo = self.annotations.all.iter().find_map(|any| match any {
            AnyAnnotation::Xml(Annotation { id, value }) => {
                value.as_ref()?.modulo.as_ref().filter(|_| image.annotations.iter().any(|own| own.id == *id))
            }
            AnyAnnotation::Other => None,
        });
        let length = |axis: &Option<FoldedAxis>| axis.as_ref().map_or(1, FoldedAxis::length);
        let (in_time, in_slices) =
            modulo.map_or((1, 1), |own| (length(&own.in_time), length(&own.in_slices)));
        move |Place { position, time, slice, channel }| Place {
            position,
            time: time / in_time,
            slice: slice / in_slices,
            channel: (channel * in_time + time % in_time)
                .saturating_mul(in_slices)
                .saturating_add(slice % in_slices),
        }
    }

    /// When the images were taken, as far as that is stated.
    pub fn time_stamps_s(&self) -> BTreeMap<Place, f64> {
        let mut times_s = BTreeMap::new();
        for (image, position) in self.images.iter().zip(0..) {
            let unfolded = self.unfolding(image);
            times_s.extend(image.pixels.stamps.iter().filter_map(|stamp| {
                let [time, slice, channel] = [stamp.time, stamp.slice, stamp.channel].map(u64::from);
                let elapsed =
                    stamp.elapsed.as_ref()?.trim().parse::<f64>().ok().filter(|it| it.is_finite())?;
                let unit_s = seconds_in(stamp.unit.as_deref().unwrap_or("s"))?;
                Some((unfolded(Place { position, time, slice, channel }), in_seconds(elapsed, unit_s)))
            }));
        }
        times_s
    }

    /// The place of each of the `count` directories in the file `name`, if all have one.
    pub fn places(&self, name: &str, count: usize, samples: u64) -> Option<Vec<Place>> {
        let files: HashSet<_> = self
            .images
            .iter()
            .flat_map(|image| &image.pixels.runs)
            .filter_map(|run| run.file.as_ref())
            .collect();
        // Files get renamed, so the name counts last.
        let own_file = (files.iter().find(|file| file.uuid.is_some() && file.uuid == self.uuid))
            .or(files.iter().find(|file| file.name.as_deref() == Some(name)))
            .or(files.iter().next().filter(|_| files.len() == 1));
        let mut places = vec![None; count];
        let mut next_directory = 0;
        for (image, position) in self.images.iter().zip(0..) {
            let (pixels, unfolded) = (&image.pixels, self.unfolding(image));
            let planes = pixels.sizes(samples).into_iter().fold(1, u64::saturating_mul);
            let whole_image =
                [PlaneRun { first_directory: None, count: None, channel: 0, slice: 0, time: 0, file: None }];
            let runs = if pixels.runs.is_empty() { &whole_image[..] } else { &pixels.runs };
            for run in runs.iter().filter(|run| run.file.is_none() || run.file.as_ref() == own_file.copied())
            {
                let first = run
                    .first_directory
                    .map_or(if run.file.is_some() { 0 } else { next_directory }, |at| at as usize);
                let length =
                    run.count.map_or(if run.first_directory.is_some() { 1 } else { planes }, u64::from);
                for (slot, step) in places.iter_mut().skip(first).zip(0..length) {
                    if slot
                        .replace(unfolded(Place { position, ..pixels.place(run, step, samples)? }))
                        .is_some()
                    {
                        return None;
                    }
                    next_directory = first + step as usize + 1;
                }
            }
        }
        places.into_iter().collect()
    }
}

impl Pixels {
    /// The steps along z, y and x, and their units.
    pub fn steps(&self) -> ([Option<f64>; 3], [Option<&str>; 3]) {
        let steps = [&self.z_step, &self.y_step, &self.x_step].map(|step| step.as_ref()?.trim().parse().ok());
        (steps, [&self.z_unit, &self.y_unit, &self.x_unit].map(|unit| unit.as_deref().or(Some("um"))))
    }

    /// The number of directories along the channels, the slices and the time.
    fn sizes(&self, samples: u64) -> [u64; 3] {
        [u64::from(self.channels) / samples, self.slices.into(), self.times.into()].map(|size| size.max(1))
    }

    /// The place of the image that comes `step` after the first of `run`, if the sizes have room for it.
    fn place(&self, run: &PlaneRun, step: u64, samples: u64) -> Option<Place> {
        let sizes = self.sizes(samples);
        let mut coordinates = [run.channel, run.slice, run.time].map(u64::from);
        let mut fastest_first = [0, 1, 2];
        fastest_first.sort_by_key(|&axis| self.order.find(['C', 'Z', 'T'][axis]));
        let mut carry = step;
        for axis in fastest_first {
            let sum = coordinates[axis] + carry;
            (coordinates[axis], carry) = (sum % sizes[axis], sum / sizes[axis]);
        }
        let [channel, slice, time] = coordinates;
        (carry == 0).then_some(Place { position: 0, time, slice, channel })
    }
}
