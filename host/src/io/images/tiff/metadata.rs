//! What ImageJ, OME, Micro-Manager, tifffile and MetaMorph say about a stack in its first directory.

use std::path::Path;

use super::directory::{Directory, DirectoryReader, tag};
use super::micro_manager;
use super::ome::{Ome, is_ome};
use super::tifffile::Shaped;
use super::write::STACK_KEY;
use crate::io::LengthUnit;
use crate::io::images::ValueScale;
use crate::io::images::selection::{Cycle, Place};
use crate::unit::seconds_in;
use crate::volume::Placement;
use crate::{ErrorKind, Result};

pub(super) struct Metadata {
    pub geometry: Placement,
    pub calibration: ValueScale,
    /// The number of images, if it is stated.
    pub images: Option<u64>,
    /// Whether the writer puts all images after the first, with or without directories of their own.
    pub is_contiguous: bool,
    /// What tifffile states. Other programs copy that into files for which it is no longer true.
    tifffile: Option<Shaped>,
    pub ome: Option<Ome>,
    pub cycle: Option<Cycle>,
    pub frame_interval_s: Option<f64>,
    pub samples_per_pixel: u64,
    pub warnings: Vec<String>,
}

/// The size of a pixel in TIFF's own tags.
#[derive(Clone, Copy)]
struct Resolution {
    /// Along y and x.
    steps: [Option<f64>; 2],
    is_per_centimetre: bool,
}

impl Metadata {
    /// OME's description is read only with the file's `path`, since it may lie in a file beside that. Its scales are
    /// those of this stage `position`.
    pub fn read(
        reader: &mut DirectoryReader,
        directory: &Directory,
        path: Option<&Path>,
        position: usize,
    ) -> Result<Self> {
        const CENTIMETRE: u64 = 3;
        let images = directory.count(tag::STK_PLANES);
        let mut metadata = Self {
            geometry: Placement::UNKNOWN,
            calibration: ValueScale::NONE,
            images,
            is_contiguous: images.is_some(),
            tifffile: None,
            ome: None,
            cycle: None,
            frame_interval_s: None,
            samples_per_pixel: reader.number(directory, tag::SAMPLES_PER_PIXEL)?.unwrap_or(1),
            warnings: unapplied_tags(reader, directory),
        };
        let resolution = Resolution {
            steps: [tag::Y_RESOLUTION, tag::X_RESOLUTION]
                .map(|tag| reader.reciprocal(directory, tag).ok().flatten()),
            is_per_centimetre: reader
                .number(directory, tag::RESOLUTION_UNIT)
                .is_ok_and(|unit| unit == Some(CENTIMETRE)),
        };
        let descriptions = match reader.texts(directory, tag::DESCRIPTION) {
            // OME's comes after the images, which are then whole.
            Err(error) if error.kind() == ErrorKind::Truncated => {
                let warning =
                    "its description is cut short, so all images are read in file order, without a scale";
                metadata.warnings.push(warning.into());
                Vec::new()
            }
            texts => texts?,
        };
        let find = |marker: &str| descriptions.iter().find(|text| text.contains(marker) && !is_ome(text));
        let xml = descriptions.iter().find(|text| is_ome(text));
        if let Some(text) = find("ImageJ=") {
            metadata.read_imagej(text, resolution);
            metadata.is_contiguous = xml.is_none();
        } else if let Some(json) = find("\"shape\"") {
            metadata.tifffile = Shaped::parse(json);
            if metadata.tifffile.as_ref().is_some_and(|shaped| shaped.truncated) {
                metadata.trust_tifffile();
            }
        }
        match xml.zip(path).map(|(xml, path)| Ome::parse(xml)?.complete(path)) {
            Some(Ok(ome)) => metadata.read_ome(ome, position),
            Some(Err(error)) => metadata.warnings.push(format!("OME's description is not used: {error}")),
            None => {}
        }
        if metadata.geometry == Placement::UNKNOWN {
            match micro_manager::pixel_size_um(reader, directory) {
                Some(size) => metadata.set_spacing([None, Some(size), Some(size)], [Some("um"); 3]),
                None if find("ImageJ=").is_none() => metadata.geometry = plain_resolution(reader, directory)?,
                None => {}
            }
        }
        Ok(metadata)
    }

    /// For a file that lacks its later directories, which tifffile puts after all the images.
    pub fn trust_tifffile(&mut self) {
        if let Some(images) = self.tifffile.as_ref().and_then(Shaped::images) {
            (self.images, self.is_contiguous) = (Some(images), true);
        }
    }

    /// The place of each directory, if tifffile's description names the axes and still holds.
    pub fn tifffile_places(&self, directories: usize) -> Option<Vec<Place>> {
        let images = self.images.unwrap_or(directories as u64);
        let holds = |shaped: &&Shaped| shaped.images() == Some(images);
        self.tifffile.as_ref().filter(holds)?.places(directories)
    }

    fn read_imagej(&mut self, text: &str, resolution: Resolution) {
        let value = |key: &str| {
            text.split(['\n', '\0']).find_map(|line| Some(line.strip_prefix(key)?.strip_prefix('=')?.trim()))
        };
        let number = |key: &str| value(key).and_then(|text| text.parse::<f64>().ok());
        let count = |key| value(key).and_then(|text| text.parse::<u64>().ok());
        (self.images, self.is_contiguous) = (count("images"), true);
        let [channels, slices, frames] =
            ["channels", "slices", "frames"].map(|key| count(key).unwrap_or(1).max(1));
        self.cycle = (channels > 1 || slices > 1 && frames > 1).then_some(Cycle { channels, slices });
        self.set_frame_interval(value("finterval"), value("tunit"));

        // Micro-Manager names micrometres here, but counts pixels per centimetre: 1 if it does not know.
        let units = ["zunit", "yunit", "unit"].map(|key| value(key).or(value("unit")));
        let in_own_unit = |axis: usize| {
            let step = resolution.steps[axis - 1]?;
            match units[axis].and_then(|name| name.parse().ok()) {
                Some(unit) if resolution.is_per_centimetre && unit != LengthUnit::Centimetre => {
                    (step < 1.0).then(|| step * LengthUnit::Centimetre.in_units_of(unit))
                }
                _ => Some(step),
            }
        };
        // Without a unit, a step of 1 only stands in for one that is not known.
        let has_unit = units[2].is_some_and(|name| !["", "pixel", "pixels"].contains(&name));
        // ImageJ leaves out a step of 1 along z. Other programs, which all sign as its version 1.11a, leave out an unknown one.
        let omits_one =
            has_unit && slices > 1 && value("ImageJ") != Some("1.11a") && !resolution.is_per_centimetre;
        let steps =
            [number("spacing").map(f64::abs).or(omits_one.then_some(1.0)), in_own_unit(1), in_own_unit(2)];
        let is_stated = has_unit || steps.iter().flatten().any(|&step| step != 1.0);
        self.set_spacing(steps.map(|step| step.filter(|_| is_stated)), units);
        self.read_calibration(value("cf"), number("c0"), number("c1"));
        if in_own_unit(2).is_none() && resolution.is_per_centimetre {
            self.geometry.unit = None;
        }
        // ImageJ's origin is the pixel at which the coordinate is zero.
        let Placement { spacing, unit, .. } = self.geometry;
        let zero_pixels = ["zorigin", "yorigin", "xorigin"].map(|key| number(key).unwrap_or(0.0));
        let origin = std::array::from_fn(|axis| -zero_pixels[axis] * spacing[axis]);
        self.geometry = Placement::stated(self.geometry.spacing_or(0.0).map(Some), origin, unit)
            .with_stack(value(STACK_KEY) == Some("true"));
    }

    /// ImageJ numbers the curves that it can fit, and 0 is the straight line.
    fn read_calibration(&mut self, curve: Option<&str>, intercept: Option<f64>, slope: Option<f64>) {
        match (curve, intercept, slope) {
            (None, ..) => {}
            (Some("0"), Some(intercept), Some(slope)) if intercept.is_finite() && slope.is_normal() => {
                self.calibration = ValueScale { slope, intercept }
            }
            _ => self
                .warnings
                .push("its calibration is not a straight line, so the values are read as stored".into()),
        }
    }

    fn read_ome(&mut self, ome: Ome, position: usize) {
        let Some(pixels) = ome.pixels(position).or(ome.pixels(0)) else { return };
        let (steps, units) = pixels.steps();
        if steps.iter().any(Option::is_some) {
            self.set_spacing(steps, units);
        }
        self.set_frame_interval(pixels.time_step.as_deref(), pixels.time_unit.as_deref());
        self.images = Some(ome.directories(self.samples_per_pixel));
        self.ome = Some(ome);
    }

    fn set_frame_interval(&mut self, interval: Option<&str>, unit: Option<&str>) {
        let seconds = || Some(interval?.parse::<f64>().ok()? * seconds_in(unit.unwrap_or("s"))?);
        self.frame_interval_s =
            seconds().filter(|seconds| seconds.is_normal() && *seconds > 0.0).or(self.frame_interval_s);
    }

    /// Takes the steps along z, y and x, in the unit of x.
    fn set_spacing(&mut self, steps: [Option<f64>; 3], names: [Option<&str>; 3]) {
        let units = names.map(|name| name.and_then(|name| name.parse::<LengthUnit>().ok()));
        let scale = |axis: usize| units[axis].zip(units[2]).map_or(1.0, |(own, x)| own.in_units_of(x));
        let steps = std::array::from_fn(|axis| steps[axis].map(|step| step * scale(axis)));
        self.geometry = Placement::stated(steps, [0.0; 3], units[2]);
        if let Some(name) =
            names[2].filter(|name| units[2].is_none() && !["", "pixel", "pixels"].contains(name))
        {
            self.warnings
                .push(format!("the unit {name:.20?} is unknown, so the spacing is taken as a plain number"));
        }
    }
}

/// Warnings of the tags with which a viewer would show something else than the samples that we read.
fn unapplied_tags(reader: &mut DirectoryReader, directory: &Directory) -> Vec<String> {
    let mut number = |tag| reader.number(directory, tag).ok().flatten();
    let values = match number(tag::PHOTOMETRIC) {
        Some(0) => Some("it shows 0 as white, but its samples are read as stored".into()),
        Some(3) => Some("it has a palette, but its samples are read as stored".into()),
        Some(code @ 5..=10) => {
            Some(format!("its colours are in the model {code}, but are read as red, green and blue"))
        }
        _ => None,
    };
    let orientation = number(tag::ORIENTATION).filter(|code| (2..=8).contains(code)).map(|code| {
        format!("it is to be shown turned or mirrored (orientation {code}), but is read as stored")
    });
    values.into_iter().chain(orientation).collect()
}

/// The pixel size in TIFF's own tags, unless it is what programs write when they know none.
fn plain_resolution(reader: &mut DirectoryReader, directory: &Directory) -> Result<Placement> {
    const DOTS_PER_INCH_OF_SCREENS_AND_PRINTERS: [f64; 7] = [1.0, 72.0, 96.0, 100.0, 150.0, 300.0, 600.0];
    /// Micro-Manager writes 1 µm for a camera that is not calibrated.
    const PLACEHOLDERS_PER_CENTIMETRE: [f64; 2] = [1.0, 1e4];
    let unit_um = match reader.number(directory, tag::RESOLUTION_UNIT) {
        Ok(Some(2)) => 25_400.0,
        Ok(Some(3)) => 10_000.0,
        _ => return Ok(Placement::UNKNOWN),
    };
    let placeholders_um = (DOTS_PER_INCH_OF_SCREENS_AND_PRINTERS.map(|dots| 25_400.0 / dots).into_iter())
        .chain(PLACEHOLDERS_PER_CENTIMETRE.map(|pixels| 10_000.0 / pixels));
    let is_meant = |step_um: &f64| placeholders_um.clone().all(|usual| (step_um / usual - 1.0).abs() > 1e-3);
    let mut step_um =
        |tag| Ok::<_, crate::Error>(reader.reciprocal(directory, tag)?.map(|step| step * unit_um));
    let steps = [None, step_um(tag::Y_RESOLUTION)?, step_um(tag::X_RESOLUTION)?];
    if !steps.iter().flatten().any(is_meant) {
        return Ok(Placement::UNKNOWN);
    }
    Ok(Placement::stated(steps, [0.0; 3], Some(LengthUnit::Micrometre)))
}
