//! The input and the outputs of a volume command.

use std::path::PathBuf;

use beadvox::Device;
use beadvox::io::{LengthUnit, SampleType, VolumeFile, VolumeFormat, write_volume};
use beadvox::volume::{Scalar, Volume};
use clap::Args;

use crate::console::{file_name, note, spinner, warn, warn_about};
use crate::outputs::{self, Kind};
use crate::picture::slices::{self, Slices};
use crate::values::Bytes;
use crate::{Outcome, values};

/// Evaluates an expression with `$T` as the type of voxel that holds a `SampleType` best. With `real`, that is
/// never complex.
macro_rules! with_voxel_type {
    (real $sample_type:expr, $T:ident => $body:expr) => {
        with_voxel_type!(@ $sample_type, $T => $body; U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, F16 f32, F32 f32)
    };
    (@ $sample_type:expr, $T:ident => $body:expr; $($name:ident $type:ty),+) => {
        match $sample_type {
            $(beadvox::io::SampleType::$name => {
                type $T = $type;
                $body
            })+
            _ => {
                type $T = f64;
                $body
            }
        }
    };
    ($sample_type:expr, $T:ident => $body:expr) => {
        match $sample_type {
            beadvox::io::SampleType::Complex32 => {
                type $T = beadvox::volume::Complex32;
                $body
            }
            real => with_voxel_type!(real real, $T => $body),
        }
    };
}

pub(super) use with_voxel_type;

#[derive(Args)]
pub struct Input {
    /// An MRC, CCP4, TIFF or NPY file, or a folder of images
    #[arg(value_name = "IN")]
    pub path: PathBuf,
    /// The distance between voxels, in place of the file's
    #[arg(long, value_name = "Z,Y,X", value_parser = values::each::<f64, 3>, allow_hyphen_values = true)]
    spacing: Option<[f64; 3]>,
    /// The unit of the spacing, in place of the file's: angstrom, nm, um, mm, cm or m
    #[arg(long)]
    unit: Option<LengthUnit>,
    /// How to read 8-bit voxels, in place of what the file says
    #[arg(long)]
    bytes: Option<Bytes>,
}

/// An open input, with the options applied.
pub struct Opened {
    file: VolumeFile,
    spacing: Option<[f64; 3]>,
    pub unit: Option<LengthUnit>,
}

impl Input {
    pub fn open(&self) -> Outcome<Opened> {
        let mut file = VolumeFile::open(&self.path)?;
        warn_about(&self.path, file.warnings());
        if matches!(file.sample_type(), SampleType::I64 | SampleType::U64) {
            warn("64-bit integers are read as float64, which rounds those beyond 2⁵³");
        }
        if let Some(bytes) = self.bytes {
            file = file.with_signed_bytes(bytes == Bytes::Signed);
        }
        Ok(Opened { unit: self.unit.or(file.unit()), spacing: self.spacing, file })
    }

    pub fn caption(&self) -> String {
        file_name(&self.path)
    }
}

impl Opened {
    pub fn sample_type(&self) -> SampleType {
        self.file.sample_type()
    }

    pub fn read<T: Scalar>(&self, device: &Device) -> Outcome<Volume<T>> {
        let _spinner = spinner("Reading");
        let mut volume = self.file.read(device)?;
        self.spacing.map_or(Ok(()), |spacing| volume.set_spacing(spacing))?;
        Ok(volume)
    }
}

#[derive(Args)]
pub struct Files {
    #[command(flatten)]
    pub input: Input,
    /// The volume to write: .mrc, .tif or .npy
    #[arg(value_name = "OUT")]
    pub output: PathBuf,
    /// Draw slices of the volume before and after
    #[arg(long, value_name = "PNG")]
    picture: Option<PathBuf>,
}

impl Files {
    /// Opens the input, once the outputs are known to be possible.
    pub fn open(&self) -> Outcome<Opened> {
        self.open_with(None)
    }

    pub fn open_with(&self, second_volume: Option<&PathBuf>) -> Outcome<Opened> {
        let volumes = [&self.output].into_iter().chain(second_volume);
        volumes.clone().try_for_each(|path| VolumeFormat::of_path(path).map(drop))?;
        outputs::check([&self.input.path], &[Kind::Volume.at(volumes), Kind::Picture.at(&self.picture)])?;
        self.input.open()
    }

    /// Reads the input as `f32`, and writes what `operation` makes of it.
    pub fn process(
        &self,
        device: &Device,
        same_shades: bool,
        operation: impl FnOnce(Volume<f32>) -> Outcome<Volume<f32>>,
    ) -> Outcome {
        let input = self.open()?;
        let volume = input.read(device)?;
        let spinner = spinner("Computing");
        let result = operation(volume)?;
        drop(spinner);
        self.finish(&input, &result, same_shades)
    }

    /// Writes the result, and then the picture from the two files.
    pub fn finish<T: Scalar>(&self, input: &Opened, result: &Volume<T>, same_shades: bool) -> Outcome {
        let spinner = spinner("Writing");
        write_volume(&self.output, result, input.unit)?;
        drop(spinner);
        let other_unit = input.unit.filter(|&unit| unit != LengthUnit::Angstrom);
        if let (Some(unit), VolumeFormat::Mrc) = (other_unit, VolumeFormat::of_path(&self.output)?) {
            note(format_args!("The spacing was converted from {unit} to angstrom, the unit of MRC files."));
        }
        let Some(picture) = &self.picture else { return Ok(()) };
        let before = Slices::of(&input.read(&Device::cpu())?, format!("Before: {}", self.input.caption()))?;
        let mut written = VolumeFile::open(&self.output)?.read(&Device::cpu())?;
        written.set_spacing(result.spacing())?;
        written.set_origin(result.origin())?;
        let after = Slices::of(&written, format!("After: {}", file_name(&self.output)))?;
        Ok(slices::draw(&[before, after], input.unit, same_shades).save(picture)?)
    }
}
