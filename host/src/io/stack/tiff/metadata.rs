//! What ImageJ, OME, tifffile and MetaMorph say about a stack in its first directory.

use super::directory::{Directory, DirectoryReader, tag};
use crate::Result;
use crate::io::LengthUnit;
use crate::io::stack::{Calibration, Geometry};

pub(super) struct Metadata {
    pub geometry: Geometry,
    pub calibration: Calibration,
    /// The number of images, if it is stated.
    pub images: Option<u64>,
    /// Whether the writer puts all images after the first, with or without directories of their own.
    pub is_contiguous: bool,
    /// What tifffile states. Other programs copy that into files for which it is no longer true.
    tifffile_images: Option<u64>,
    pub warnings: Vec<String>,
}

impl Metadata {
    pub fn read(
        reader: &mut DirectoryReader,
        directory: &Directory,
        images_in_directory: usize,
    ) -> Result<Self> {
        let images = directory.count(tag::STK_PLANES);
        let mut metadata = Self {
            geometry: resolution(reader, directory)?,
            calibration: Calibration::NONE,
            images,
            is_contiguous: images.is_some(),
            tifffile_images: None,
            warnings: Vec::new(),
        };
        let descriptions = reader.texts(directory, tag::DESCRIPTION)?;
        let find = |marker: &str| descriptions.iter().find(|text| text.contains(marker));
        if let Some((_, pixels)) = find("OME").and_then(|xml| xml.split_once("Pixels ")) {
            metadata.read_ome(pixels.split('>').next().unwrap_or_default());
        } else if let Some(text) = find("ImageJ=") {
            let y_step = reader.reciprocal(directory, tag::Y_RESOLUTION)?;
            metadata.read_imagej(text, y_step, reader.reciprocal(directory, tag::X_RESOLUTION)?);
        } else if let Some(json) = find("\"shape\"") {
            metadata.tifffile_images = tifffile_images(json.trim_end_matches('\0'));
            if json.contains("\"truncated\": true") {
                metadata.trust_tifffile();
            }
        }
        if images_in_directory > 1 {
            metadata
                .warnings
                .push(format!("the {images_in_directory} channels of a page are read as so many images"));
        }
        Ok(metadata)
    }

    /// For a file that lacks its later directories, which tifffile puts after all the images.
    pub fn trust_tifffile(&mut self) {
        if self.tifffile_images.is_some() {
            (self.images, self.is_contiguous) = (self.tifffile_images, true);
        }
    }

    fn read_imagej(&mut self, text: &str, y_step: Option<f64>, x_step: Option<f64>) {
        let value = |key: &str| {
            text.split(['\n', '\0']).find_map(|line| Some(line.strip_prefix(key)?.strip_prefix('=')?.trim()))
        };
        let number = |key: &str| value(key).and_then(|text| text.parse::<f64>().ok());
        let count = |key| value(key).and_then(|text| text.parse::<u64>().ok());
        (self.images, self.is_contiguous) = (count("images"), true);
        self.warn_of_interleaving(["channels", "slices", "frames"].map(count));

        let steps = [number("spacing").map(f64::abs), y_step, x_step];
        let units = ["zunit", "yunit", "unit"].map(|key| value(key).or(value("unit")));
        // Without a unit, a step of 1 only stands in for one that is not known.
        let has_unit = units[2].is_some_and(|name| !["", "pixel", "pixels"].contains(&name));
        let is_stated = has_unit || steps.iter().flatten().any(|&step| step != 1.0);
        self.set_spacing(steps.map(|step| step.filter(|_| is_stated)), units);
        self.read_calibration(value("cf"), number("c0"), number("c1"));
        // ImageJ's origin is the pixel at which the coordinate is zero.
        let Geometry { spacing, unit, .. } = self.geometry;
        let zero_pixels = ["zorigin", "yorigin", "xorigin"].map(|key| number(key).unwrap_or(0.0));
        let origin = std::array::from_fn(|axis| -zero_pixels[axis] * spacing[axis]);
        self.geometry = Geometry::stated(self.geometry.spacing_or(0.0).map(Some), origin, unit);
    }

    /// ImageJ numbers the curves that it can fit, and 0 is the straight line.
    fn read_calibration(&mut self, curve: Option<&str>, intercept: Option<f64>, slope: Option<f64>) {
        match (curve, intercept, slope) {
            (None, ..) => {}
            (Some("0"), Some(intercept), Some(slope)) if intercept.is_finite() && slope.is_normal() => {
                self.calibration = Calibration { slope, intercept }
            }
            _ => self
                .warnings
                .push("its calibration is not a straight line, so the values are read as stored".into()),
        }
    }

    /// `attributes` are those of the element `Pixels`.
    fn read_ome(&mut self, attributes: &str) {
        let attributes = format!(" {}", attributes.replace('\'', "\"").replace(['\n', '\r', '\t'], " "));
        let value = |name: &str| Some(attributes.split_once(&format!(" {name}=\""))?.1.split_once('"')?.0);
        let counts = ["SizeC", "SizeZ", "SizeT"].map(|name| value(name).and_then(|text| text.parse().ok()));
        self.images = counts.iter().try_fold(1, |product: u64, &count| product.checked_mul(count?));
        self.warn_of_interleaving(counts);
        let axes = ["Z", "Y", "X"];
        let steps = axes.map(|axis| value(&format!("PhysicalSize{axis}")).and_then(|text| text.parse().ok()));
        self.set_spacing(steps, axes.map(|axis| value(&format!("PhysicalSize{axis}Unit")).or(Some("um"))));
    }

    /// Takes the steps along z, y and x, in the unit of x.
    fn set_spacing(&mut self, steps: [Option<f64>; 3], names: [Option<&str>; 3]) {
        let units = names.map(|name| name.and_then(|name| name.parse::<LengthUnit>().ok()));
        let scale = |axis: usize| units[axis].zip(units[2]).map_or(1.0, |(own, x)| own.in_units_of(x));
        let steps = std::array::from_fn(|axis| steps[axis].map(|step| step * scale(axis)));
        self.geometry = Geometry::stated(steps, [0.0; 3], units[2]);
        if let Some(name) =
            names[2].filter(|name| units[2].is_none() && !["", "pixel", "pixels"].contains(name))
        {
            self.warnings
                .push(format!("the unit {name:.20?} is unknown, so the spacing is taken as a plain number"));
        }
    }

    fn warn_of_interleaving(&mut self, counts: [Option<u64>; 3]) {
        let [channels, slices, frames] = counts.map(|count| count.unwrap_or(1));
        if channels > 1 || (slices > 1 && frames > 1) {
            self.warnings.push(format!(
                "its {channels} channels, {slices} slices and {frames} time points are read as one stack, in file order"
            ));
        }
    }
}

/// The pixel size in TIFF's own tags, unless it is what programs write when they know none.
fn resolution(reader: &mut DirectoryReader, directory: &Directory) -> Result<Geometry> {
    const DOTS_PER_INCH_OF_SCREENS_AND_PRINTERS: [f64; 7] = [1.0, 72.0, 96.0, 100.0, 150.0, 300.0, 600.0];
    /// Micro-Manager writes 1 µm for a camera that is not calibrated.
    const PLACEHOLDERS_PER_CENTIMETRE: [f64; 2] = [1.0, 1e4];
    let unit_um = match reader.number(directory, tag::RESOLUTION_UNIT) {
        Ok(Some(2)) => 25_400.0,
        Ok(Some(3)) => 10_000.0,
        _ => return Ok(Geometry::UNKNOWN),
    };
    let placeholders_um = (DOTS_PER_INCH_OF_SCREENS_AND_PRINTERS.map(|dots| 25_400.0 / dots).into_iter())
        .chain(PLACEHOLDERS_PER_CENTIMETRE.map(|pixels| 10_000.0 / pixels));
    let is_meant = |step_um: &f64| placeholders_um.clone().all(|usual| (step_um / usual - 1.0).abs() > 1e-3);
    let mut step_um =
        |tag| Ok::<_, crate::Error>(reader.reciprocal(directory, tag)?.map(|step| step * unit_um));
    let steps = [None, step_um(tag::Y_RESOLUTION)?, step_um(tag::X_RESOLUTION)?];
    if !steps.iter().flatten().any(is_meant) {
        return Ok(Geometry::UNKNOWN);
    }
    Ok(Geometry::stated(steps, [0.0; 3], Some(LengthUnit::Micrometre)))
}

/// The number of images in tifffile's `{"shape": [...]}`.
fn tifffile_images(json: &str) -> Option<u64> {
    let description: serde_json::Value = serde_json::from_str(json).ok()?;
    let shape = description.get("shape")?.as_array()?;
    let has_channel_axis = shape.len() > 3 && shape[shape.len() - 1] == 1;
    let mut leading = shape.iter().rev().skip(2 + usize::from(has_channel_axis));
    leading.try_fold(1, |product: u64, length| product.checked_mul(length.as_u64()?))
}
